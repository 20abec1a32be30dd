//! ADIOS2's type codes, and the FFS names of single values.

use openpmd_core::Datatype;

pub(super) const STRING: u8 = 14;

const CODES: [(u8, Datatype); 14] = [
    (1, Datatype::I8),
    (2, Datatype::I16),
    (3, Datatype::I32),
    (4, Datatype::I64),
    (5, Datatype::U8),
    (6, Datatype::U16),
    (7, Datatype::U32),
    (8, Datatype::U64),
    (9, Datatype::F32),
    (10, Datatype::F64),
    (11, Datatype::LongDouble),
    (12, Datatype::ComplexF32),
    (13, Datatype::ComplexF64),
    (15, Datatype::Char),
];

pub(super) fn datatype(code: u8) -> Option<Datatype> {
    CODES.iter().find(|entry| entry.0 == code).map(|entry| entry.1)
}

/// 0, ADIOS2's "none", for the types that [`flatten`](crate::flatten) keeps out of a file.
pub(super) fn code(datatype: Datatype) -> u8 {
    CODES.iter().find(|entry| entry.1 == datatype).map_or(0, |entry| entry.0)
}

pub(super) fn of_ffs(name: &str, size: usize) -> Option<Datatype> {
    let candidates: &[Datatype] = match name {
        "integer" => &[Datatype::I8, Datatype::I16, Datatype::I32, Datatype::I64],
        "unsigned integer" => &[Datatype::U8, Datatype::U16, Datatype::U32, Datatype::U64],
        "float" => &[Datatype::F32, Datatype::F64, Datatype::LongDouble],
        "complex4" | "complex8" => &[Datatype::ComplexF32, Datatype::ComplexF64],
        "char" => &[Datatype::Char],
        _ => &[],
    };
    candidates.iter().copied().find(|datatype| datatype.size() == size)
}
