//! The closed set of element types.

use std::fmt::{self, Debug, Display};

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::number::Numeric;
use crate::{Complex, LongDouble, f16};

/// A Rust type that components and attributes can hold. There is one for each [`Datatype`].
pub trait Element: Numeric + NoUninit + Zeroable + PartialEq + Debug + Send + Sync {
    /// The run-time name of this type.
    const DATATYPE: Datatype;
}

/// C's `char`, which files tell apart from `signed char`. Components of either load as the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Char(pub i8);

macro_rules! datatypes {
    ($($variant:ident, $type:ty, $name:literal;)*) => {
        /// The element type of a component or attribute.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, borsh::BorshSerialize, borsh::BorshDeserialize)]
        pub enum Datatype {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
        }

        impl Datatype {
            /// Every element type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Bytes per element.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }

            /// The name in messages and listings.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        $(impl Element for $type { const DATATYPE: Datatype = Datatype::$variant; })*
    };
}

datatypes! {
    Bool, bool, "bool";
    Char, Char, "char";
    I8, i8, "int8";
    I16, i16, "int16";
    I32, i32, "int32";
    I64, i64, "int64";
    U8, u8, "uint8";
    U16, u16, "uint16";
    U32, u32, "uint32";
    U64, u64, "uint64";
    F16, f16, "float16";
    F32, f32, "float32";
    F64, f64, "float64";
    LongDouble, LongDouble, "longdouble";
    ComplexF32, Complex<f32>, "complex64";
    ComplexF64, Complex<f64>, "complex128";
    ComplexLongDouble, Complex<LongDouble>, "clongdouble";
}

/// Evaluates an expression with `$T` standing for the [`Element`] of a run-time [`Datatype`].
///
/// ```
/// # use openpmd_core::{Datatype, with_element};
/// assert_eq!(with_element!(Datatype::F32, T => size_of::<T>()), 4);
/// ```
#[macro_export]
macro_rules! with_element {
    ($datatype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@arms $datatype, $T, $body;
            Bool bool, Char $crate::Char, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F16 $crate::f16, F32 f32, F64 f64, LongDouble $crate::LongDouble,
            ComplexF32 $crate::Complex<f32>, ComplexF64 $crate::Complex<f64>,
            ComplexLongDouble $crate::Complex<$crate::LongDouble>)
    };
    (@arms $datatype:expr, $T:ident, $body:expr; $($variant:ident $type:ty),*) => {
        match $datatype {
            $($crate::Datatype::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}

impl Datatype {
    /// The type of this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|datatype| datatype.name() == name)
    }

    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::LongDouble)
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF32 | Self::ComplexF64 | Self::ComplexLongDouble)
    }

    /// Whether the bytes of one type mean the same numbers in the other.
    pub fn is_stored_like(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Char, Self::I8) | (Self::I8, Self::Char))
    }
}

impl Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Datatype {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
