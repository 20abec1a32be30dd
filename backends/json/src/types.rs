//! The names of element types in a file.

use openpmd_core::Datatype;

/// Each name with its type and size on x86-64 Linux. A type is written under the first of its names.
pub(crate) const NAMES: [(&str, Datatype); 18] = [
    ("BOOL", Datatype::Bool),
    ("CHAR", Datatype::Char),
    ("SCHAR", Datatype::I8),
    ("SHORT", Datatype::I16),
    ("INT", Datatype::I32),
    ("LONG", Datatype::I64),
    ("LONGLONG", Datatype::I64),
    ("UCHAR", Datatype::U8),
    ("USHORT", Datatype::U16),
    ("UINT", Datatype::U32),
    ("ULONG", Datatype::U64),
    ("ULONGLONG", Datatype::U64),
    ("FLOAT", Datatype::F32),
    ("DOUBLE", Datatype::F64),
    ("LONG_DOUBLE", Datatype::LongDouble),
    ("CFLOAT", Datatype::ComplexF32),
    ("CDOUBLE", Datatype::ComplexF64),
    ("CLONG_DOUBLE", Datatype::ComplexLongDouble),
];

/// The type that stands for `datatype` in a file, which has no half floats.
pub(crate) fn stored(datatype: Datatype) -> Datatype {
    if datatype == Datatype::F16 { Datatype::F32 } else { datatype }
}

pub(crate) fn name(datatype: Datatype) -> &'static str {
    let known = NAMES.iter().find(|(_, known)| *known == stored(datatype));
    known.expect("every stored type has a name").0
}

/// `has_narrow_long`: the file comes from a system whose `long` has 32 bits.
pub(crate) fn parse(name: &str, has_narrow_long: bool) -> Result<Datatype, String> {
    match name {
        "LONG" if has_narrow_long => Ok(Datatype::I32),
        "ULONG" if has_narrow_long => Ok(Datatype::U32),
        _ => (NAMES.iter().find(|(known, _)| *known == name).map(|&(_, datatype)| datatype))
            .ok_or_else(|| format!("the datatype {name:?} is unknown")),
    }
}
