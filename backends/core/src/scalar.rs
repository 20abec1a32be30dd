//! Single values whose type is known at run time.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::number::Numeric;
use crate::{Complex, Datatype, Element, Number, with_element};

/// One value of any [`Datatype`]. Scalars are equal when their types and bits are, so a NaN equals itself.
#[derive(Clone, Copy, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub struct Scalar {
    datatype: Datatype,
    bytes: [u8; 32],
}

impl Scalar {
    /// The value in the first bytes of `bytes`.
    ///
    /// # Panics
    /// If `bytes` is shorter than one element.
    pub fn from_bytes(datatype: Datatype, bytes: &[u8]) -> Self {
        with_element!(datatype, T => T::from_bytes(&bytes[..size_of::<T>()]).into())
    }

    /// `number` in the given type, unless it overflows or would lose a fraction or an imaginary part.
    pub fn from_number(datatype: Datatype, number: Number) -> Option<Self> {
        with_element!(datatype, T => T::from_number(number).map(Self::from))
    }

    /// The zero of a type.
    pub fn zero(datatype: Datatype) -> Self {
        Self { datatype, bytes: [0; 32] }
    }

    /// The stored type.
    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    /// The little-endian bytes of the value.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.datatype.size()]
    }

    /// The value, apart from its type.
    pub fn to_number(&self) -> Number {
        with_element!(self.datatype, T => T::from_bytes(self.as_bytes()).to_number())
    }

    /// The value as a `T`, converted as by [`from_number`](Self::from_number) if that is another type.
    pub fn to<T: Element>(&self) -> Option<T> {
        if T::DATATYPE == self.datatype {
            Some(T::from_bytes(self.as_bytes()))
        } else {
            T::from_number(self.to_number())
        }
    }
}

impl<T: Element> From<T> for Scalar {
    fn from(value: T) -> Self {
        let mut scalar = Self::zero(T::DATATYPE);
        // The round trip clears the padding of a long double, so that equal values have equal bytes.
        let value = T::from_bytes(bytemuck::bytes_of(&value));
        scalar.bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        scalar
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.datatype, self.to_number()) {
            (Datatype::Bool, _) => write!(f, "{}", bool::from_bytes(&self.bytes)),
            // Printed at their own width, lest 0.1 show as 0.10000000149011612.
            (Datatype::F16 | Datatype::F32, Number::Real(value)) => write!(f, "{:?}", value as f32),
            (Datatype::ComplexF32, _) => {
                let Complex { re, im } = Complex::<f32>::from_bytes(self.as_bytes());
                write!(f, "{re:?}{im:+?}j")
            }
            (_, Number::Integer(value)) => write!(f, "{value}"),
            (_, Number::Real(value)) => write!(f, "{value:?}"),
            (_, Number::Complex(re, im)) => write!(f, "{re:?}{im:+?}j"),
        }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.datatype)
    }
}

/// Complex numbers become `[re, im]`, and floats that JSON lacks become `"NaN"`, `"inf"` and `"-inf"`.
impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.to_number() {
            Number::Integer(value) if self.datatype == Datatype::Bool => {
                serializer.serialize_bool(value != 0)
            }
            Number::Integer(value) => serializer.serialize_i128(value),
            Number::Real(value) if value.is_finite() => serializer.serialize_f64(value),
            Number::Real(value) => serializer.collect_str(&value),
            Number::Complex(re, im) => [Self::from(re), Self::from(im)].serialize(serializer),
        }
    }
}

/// The least and the greatest value in a block, NaNs aside.
#[derive(Clone, Copy, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub struct ValueRange {
    datatype: Datatype,
    // Half the size of two scalars, since block tables hold many of these.
    bounds: [[u8; 16]; 2],
}

impl ValueRange {
    /// None unless both are of one real type and `min <= max`.
    pub fn new(min: Scalar, max: Scalar) -> Option<Self> {
        let datatype = min.datatype;
        (datatype == max.datatype && is_ordered(&min, &max)).then(|| Self {
            datatype,
            bounds: [min, max].map(|bound| std::array::from_fn(|i| bound.bytes[i])),
        })
    }

    /// The least value.
    pub fn min(&self) -> Scalar {
        Scalar::from_bytes(self.datatype, &self.bounds[0])
    }

    /// The greatest value.
    pub fn max(&self) -> Scalar {
        Scalar::from_bytes(self.datatype, &self.bounds[1])
    }

    /// The range that spans both, which are of one type.
    #[must_use]
    pub fn union(mut self, other: Self) -> Self {
        if is_ordered(&other.min(), &self.min()) {
            self.bounds[0] = other.bounds[0];
        }
        if is_ordered(&self.max(), &other.max()) {
            self.bounds[1] = other.bounds[1];
        }
        self
    }
}

fn is_ordered(low: &Scalar, high: &Scalar) -> bool {
    if low.datatype == Datatype::LongDouble {
        return low.to::<crate::LongDouble>() <= high.to();
    }
    match (low.to_number(), high.to_number()) {
        (Number::Integer(low), Number::Integer(high)) => low <= high,
        (Number::Real(low), Number::Real(high)) => low <= high,
        _ => false,
    }
}

impl fmt::Debug for ValueRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..={}", self.min(), self.max())
    }
}

impl Serialize for ValueRange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("ValueRange", 2)?;
        fields.serialize_field("min", &self.min())?;
        fields.serialize_field("max", &self.max())?;
        fields.end()
    }
}
