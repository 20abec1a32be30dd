//! The type codes of BP3 and BP4.

use openpmd_core::Datatype;

use crate::bytes::{Malformed, Parsed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Number(Datatype),
    Text,
    /// For attributes only.
    Texts,
}

const CODES: [(u8, Type); 16] = [
    (6, Type::Number(Datatype::F64)),
    (9, Type::Text),
    (54, Type::Number(Datatype::U64)),
    (12, Type::Texts),
    (5, Type::Number(Datatype::F32)),
    (0, Type::Number(Datatype::I8)),
    (1, Type::Number(Datatype::I16)),
    (2, Type::Number(Datatype::I32)),
    (4, Type::Number(Datatype::I64)),
    (50, Type::Number(Datatype::U8)),
    (51, Type::Number(Datatype::U16)),
    (52, Type::Number(Datatype::U32)),
    (7, Type::Number(Datatype::LongDouble)),
    (10, Type::Number(Datatype::ComplexF32)),
    (11, Type::Number(Datatype::ComplexF64)),
    (55, Type::Number(Datatype::Char)),
];

impl Type {
    pub(super) fn of_code(code: u8) -> Parsed<Self> {
        CODES.iter().find(|entry| entry.0 == code).map(|entry| entry.1).ok_or(Malformed("a type is unknown"))
    }

    /// ADIOS2's "unknown" for the types that [`flatten`](crate::flatten) keeps out of a file.
    pub(super) fn code(self) -> u8 {
        CODES.iter().find(|entry| entry.1 == self).map_or(u8::MAX, |entry| entry.0)
    }
}
