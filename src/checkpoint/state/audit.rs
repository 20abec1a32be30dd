//! Finds the values that CBOR would take and not give back, while the run can still be told.

use serde::de::value::Error;
use serde::ser::{self, Error as _, Serialize, Serializer};

/// The decoder goes 256 deep, and counts a variant with fields twice.
const MAX_DEPTH: usize = 128;

pub(super) fn check<T: Serialize + ?Sized>(state: &T) -> Result<(), Error> {
    state.serialize(Audit { depth: 0, is_in_some: false })
}

/// A serializer that writes nothing.
#[derive(Clone, Copy)]
struct Audit {
    depth: usize,
    is_in_some: bool,
}

impl Audit {
    fn inside(self) -> Result<Self, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::custom(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        Ok(Self { depth: self.depth + 1, is_in_some: false })
    }

    fn null(self) -> Result<(), Error> {
        if self.is_in_some {
            return Err(Error::custom("Some(None) and Some(()) would come back as None; use an enum"));
        }
        Ok(())
    }
}

macro_rules! methods {
    ($this:ident -> $result:ty, $body:expr; $($name:ident($($argument:ty),*))*) => {$(
        fn $name($this, $(_: $argument),*) -> Result<$result, Error> {
            $body
        }
    )*};
}

type Name = &'static str;

impl Serializer for Audit {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    methods! { self -> (), Ok(());
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_f32(f32) serialize_f64(f64) serialize_char(char) serialize_str(&str)
        serialize_bytes(&[u8]) serialize_unit_variant(Name, u32, Name)
    }
    methods! { self -> (), self.null(); serialize_none() serialize_unit() serialize_unit_struct(Name) }
    methods! { self -> Self, self.inside();
        serialize_seq(Option<usize>) serialize_tuple(usize) serialize_map(Option<usize>)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(Self { is_in_some: true, ..self })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.inside()?)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compounds {
    ($($compound:ident { $($name:ident($($key:ty)?))* })*) => {$(
        impl ser::$compound for Audit {
            type Ok = ();
            type Error = Error;

            $(fn $name<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Result<(), Error> {
                value.serialize(*self)
            })*

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
