//! The rules for converting between element types.

use crate::{Char, Complex, LongDouble, f16};

/// The value of an element, apart from its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer, a character or a bool, exactly.
    Integer(i128),
    /// A real number; a long double is rounded.
    Real(f64),
    /// A real and an imaginary part.
    Complex(f64, f64),
}

impl Number {
    /// The real and imaginary parts.
    #[inline]
    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Integer(value) => (value as f64, 0.0),
            Self::Real(value) => (value, 0.0),
            Self::Complex(re, im) => (re, im),
        }
    }

    /// The value, unless it has an imaginary part.
    #[inline]
    pub fn real(self) -> Option<f64> {
        let (re, im) = self.parts();
        (im == 0.0).then_some(re)
    }

    #[inline]
    fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            _ => self.real().filter(|value| value.fract() == 0.0).map(|value| value as i128),
        }
    }

    /// The value times a real factor.
    #[inline]
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        match self {
            Self::Complex(re, im) => Self::Complex(re * factor, im * factor),
            _ => Self::Real(self.parts().0 * factor),
        }
    }
}

/// The methods behind [`Element`](crate::Element). The trait cannot be named outside the crate, which keeps
/// the set of elements closed.
pub trait Numeric: Copy + 'static {
    /// Reads one element from exactly its bytes.
    fn from_bytes(bytes: &[u8]) -> Self;

    /// The value, apart from its type.
    fn to_number(self) -> Number;

    /// Floats round to the nearest. None where the number overflows, or would lose a fraction or an
    /// imaginary part.
    fn from_number(number: Number) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Numeric for $type {
            #[inline]
            fn from_bytes(bytes: &[u8]) -> Self {
                bytemuck::pod_read_unaligned(bytes)
            }

            #[inline]
            fn to_number(self) -> Number {
                Number::Integer(self.into())
            }

            #[inline]
            fn from_number(number: Number) -> Option<Self> {
                number.integer()?.try_into().ok()
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($type:ty: $narrow:expr),*) => {$(
        impl Numeric for $type {
            #[inline]
            fn from_bytes(bytes: &[u8]) -> Self {
                bytemuck::pod_read_unaligned(bytes)
            }

            #[inline]
            fn to_number(self) -> Number {
                Number::Real(self.into())
            }

            #[inline]
            fn from_number(number: Number) -> Option<Self> {
                let wide = number.real()?;
                let narrow: Self = $narrow(wide);
                (narrow.is_finite() || !wide.is_finite()).then_some(narrow)
            }
        }
    )*};
}
floats!(f16: f16::from_f64, f32: |wide| wide as f32, f64: |wide| wide);

impl Numeric for bool {
    #[inline]
    fn from_bytes(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }

    #[inline]
    fn to_number(self) -> Number {
        Number::Integer(self.into())
    }

    #[inline]
    fn from_number(number: Number) -> Option<Self> {
        number.integer().filter(|value| matches!(value, 0 | 1)).map(|value| value == 1)
    }
}

impl Numeric for Char {
    fn from_bytes(bytes: &[u8]) -> Self {
        Self(i8::from_bytes(bytes))
    }

    fn to_number(self) -> Number {
        self.0.to_number()
    }

    fn from_number(number: Number) -> Option<Self> {
        i8::from_number(number).map(Self)
    }
}

impl Numeric for LongDouble {
    fn from_bytes(bytes: &[u8]) -> Self {
        bytemuck::pod_read_unaligned::<Self>(bytes).without_padding()
    }

    fn to_number(self) -> Number {
        self.to_integer().map_or_else(|| Number::Real(self.to_f64()), Number::Integer)
    }

    fn from_number(number: Number) -> Option<Self> {
        match number {
            Number::Integer(value) => Some(Self::from_integer(value)),
            _ => number.real().map(Self::from),
        }
    }
}

impl<T: Numeric> Numeric for Complex<T> {
    #[inline]
    fn from_bytes(bytes: &[u8]) -> Self {
        let (re, im) = bytes.split_at(size_of::<T>());
        Self::new(T::from_bytes(re), T::from_bytes(im))
    }

    #[inline]
    fn to_number(self) -> Number {
        Number::Complex(self.re.to_number().parts().0, self.im.to_number().parts().0)
    }

    #[inline]
    fn from_number(number: Number) -> Option<Self> {
        let (re, im) = number.parts();
        Some(Self::new(T::from_number(Number::Real(re))?, T::from_number(Number::Real(im))?))
    }
}
