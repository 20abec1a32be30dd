//! Element types: ours as the library describes them, and which of ours a stored one is.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use hdf5_sys::h5::H5free_memory;
use hdf5_sys::h5t::{
    H5T_IEEE_F32LE, H5T_IEEE_F64LE, H5T_STD_I8LE, H5T_STD_I16LE, H5T_STD_I32LE, H5T_STD_I64LE, H5T_STD_U8LE,
    H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE, H5T_class_t, H5T_norm_t, H5T_sign_t, H5Tcopy, H5Tcreate,
    H5Tenum_create, H5Tenum_insert, H5Tequal, H5Tget_class, H5Tget_ebias, H5Tget_fields, H5Tget_member_name,
    H5Tget_member_type, H5Tget_nmembers, H5Tget_offset, H5Tget_precision, H5Tget_sign, H5Tget_size,
    H5Tget_super, H5Tinsert, H5Tset_ebias, H5Tset_fields, H5Tset_norm, H5Tset_precision, H5Tset_size,
};
use openpmd_core::Datatype;

use super::{Id, Outcome, check, last_failure, locked};

/// The complex types, each with the type of its parts.
const COMPLEX: [(Datatype, Datatype); 3] = [
    (Datatype::ComplexF32, Datatype::F32),
    (Datatype::ComplexF64, Datatype::F64),
    (Datatype::ComplexLongDouble, Datatype::LongDouble),
];

const HALF_BIAS: usize = 15;

/// How a type lies in our memory and in our files.
pub(super) fn native(datatype: Datatype) -> Outcome<&'static Id> {
    static TYPES: [OnceLock<Id>; Datatype::ALL.len()] = [const { OnceLock::new() }; _];
    let slot = &TYPES[datatype as usize];
    locked(|| slot.get().map_or_else(|| build(datatype).map(|new| slot.get_or_init(|| new)), Ok))
}

fn build(datatype: Datatype) -> Outcome<Id> {
    // SAFETY: the standard types exist once the library is open, and each enum value is one byte.
    unsafe {
        let copy = |standard: &i64| Id::new(H5Tcopy(*standard));
        match datatype {
            Datatype::Char | Datatype::I8 => copy(H5T_STD_I8LE),
            Datatype::I16 => copy(H5T_STD_I16LE),
            Datatype::I32 => copy(H5T_STD_I32LE),
            Datatype::I64 => copy(H5T_STD_I64LE),
            Datatype::U8 => copy(H5T_STD_U8LE),
            Datatype::U16 => copy(H5T_STD_U16LE),
            Datatype::U32 => copy(H5T_STD_U32LE),
            Datatype::U64 => copy(H5T_STD_U64LE),
            Datatype::F32 => copy(H5T_IEEE_F32LE),
            Datatype::F64 => copy(H5T_IEEE_F64LE),
            Datatype::Bool => {
                let id = Id::new(H5Tenum_create(*H5T_STD_I8LE))?;
                // openPMD-api takes them in this order only.
                for (name, value) in [(c"TRUE", 1i8), (c"FALSE", 0)] {
                    check(H5Tenum_insert(id.0, name.as_ptr(), (&raw const value).cast()))?;
                }
                Ok(id)
            }
            Datatype::F16 => {
                let id = copy(H5T_IEEE_F32LE)?;
                check(H5Tset_fields(id.0, 15, 10, 5, 0, 10))?;
                check(H5Tset_size(id.0, 2))?;
                check(H5Tset_ebias(id.0, HALF_BIAS))?;
                Ok(id)
            }
            Datatype::LongDouble => {
                let id = copy(H5T_IEEE_F64LE)?;
                check(H5Tset_size(id.0, 16))?;
                check(H5Tset_precision(id.0, 80))?;
                check(H5Tset_fields(id.0, 79, 64, 15, 0, 64))?;
                check(H5Tset_ebias(id.0, 16383))?;
                check(H5Tset_norm(id.0, H5T_norm_t::H5T_NORM_NONE))?;
                Ok(id)
            }
            Datatype::ComplexF32 => pair(Datatype::F32, [c"r", c"i"]),
            Datatype::ComplexF64 => pair(Datatype::F64, [c"r", c"i"]),
            Datatype::ComplexLongDouble => pair(Datatype::LongDouble, [c"r", c"i"]),
        }
    }
}

fn pair(part: Datatype, names: [&CStr; 2]) -> Outcome<Id> {
    // SAFETY: the names are C strings.
    unsafe {
        let id = Id::new(H5Tcreate(H5T_class_t::H5T_COMPOUND, 2 * part.size()))?;
        for (position, name) in names.into_iter().enumerate() {
            check(H5Tinsert(id.0, name.as_ptr(), position * part.size(), native(part)?.0))?;
        }
        Ok(id)
    }
}

/// How to read a stored type as one of ours.
pub(super) struct Reading {
    pub(super) datatype: Datatype,
    /// The library matches the members of compounds by name, so these need a type of their own.
    own: Option<Id>,
}

impl Reading {
    /// None unless `stored` is a number.
    pub(super) fn of(stored: &Id) -> Outcome<Option<Self>> {
        let plain = |datatype| Some(Self { datatype, own: None });
        let complex = |part, own| {
            let found = COMPLEX.into_iter().find(|&(_, known)| known == part);
            found.map(|(datatype, _)| Self { datatype, own: Some(own) })
        };
        // SAFETY: the calls take no pointers.
        locked(|| unsafe {
            let size = H5Tget_size(stored.0);
            let class = H5Tget_class(stored.0);
            if matches!(class, H5T_class_t::H5T_INTEGER | H5T_class_t::H5T_FLOAT)
                && !has_sound_bits(stored, class, size)
            {
                return Err("the bits of a type do not fit its size".into());
            }
            Ok(match class {
                H5T_class_t::H5T_INTEGER => {
                    let candidates = match H5Tget_sign(stored.0) {
                        H5T_sign_t::H5T_SGN_NONE => {
                            [Datatype::U8, Datatype::U16, Datatype::U32, Datatype::U64]
                        }
                        _ => [Datatype::I8, Datatype::I16, Datatype::I32, Datatype::I64],
                    };
                    candidates.into_iter().find(|datatype| datatype.size() >= size).and_then(plain)
                }
                H5T_class_t::H5T_FLOAT => plain(match size {
                    2 if H5Tget_ebias(stored.0) == HALF_BIAS => Datatype::F16,
                    ..=4 => Datatype::F32,
                    5..=8 => Datatype::F64,
                    _ => Datatype::LongDouble,
                }),
                H5T_class_t::H5T_ENUM => match two_members(stored)? {
                    Some([a, b]) if [c"TRUE", c"FALSE"].iter().all(|name| [&*a, &*b].contains(name)) => {
                        plain(Datatype::Bool)
                    }
                    _ => Self::of(&Id::new(H5Tget_super(stored.0))?)?,
                },
                H5T_class_t::H5T_COMPOUND => {
                    let Some([re, im]) = two_members(stored)?.filter(names_parts) else { return Ok(None) };
                    let part = |member| {
                        Ok(Self::of(&Id::new(H5Tget_member_type(stored.0, member))?)?
                            .map(|part| part.datatype))
                    };
                    let parts: [Outcome<_>; 2] = [part(0), part(1)];
                    match parts {
                        [Ok(Some(part)), Ok(Some(other))] if part == other => {
                            complex(part, pair(part, [&re, &im])?)
                        }
                        _ => None,
                    }
                }
                #[cfg(hdf5_2)]
                H5T_class_t::H5T_COMPLEX => match Self::of(&Id::new(H5Tget_super(stored.0))?)? {
                    Some(part) => {
                        complex(part.datatype, Id::new(hdf5_sys::h5t::H5Tcomplex_create(part.memory()?.0))?)
                    }
                    None => None,
                },
                _ => None,
            })
        })
    }

    /// The type to ask the library for.
    pub(super) fn memory(&self) -> Outcome<&Id> {
        self.own.as_ref().map_or_else(|| native(self.datatype), Ok)
    }

    /// Whether the stored bytes need no conversion.
    pub(super) fn is_verbatim(&self, stored: &Id) -> Outcome<bool> {
        let memory = self.memory()?;
        // SAFETY: the call takes no pointers.
        Ok(locked(|| check(unsafe { H5Tequal(stored.0, memory.0) }))? > 0)
    }
}

/// Whether the bits of a number lie within its bytes. The library converts it without asking.
fn has_sound_bits(stored: &Id, class: H5T_class_t, size: usize) -> bool {
    let [mut sign, mut exponent, mut exponent_bits, mut mantissa, mut mantissa_bits] = [0usize; 5];
    // SAFETY: each pointer is to one number.
    unsafe {
        let (offset, precision) = (H5Tget_offset(stored.0) as usize, H5Tget_precision(stored.0));
        if precision == 0 || offset.saturating_add(precision) > size.saturating_mul(8) {
            return false;
        }
        class != H5T_class_t::H5T_FLOAT
            || (size <= 16
                && H5Tget_fields(
                    stored.0,
                    &raw mut sign,
                    &raw mut exponent,
                    &raw mut exponent_bits,
                    &raw mut mantissa,
                    &raw mut mantissa_bits,
                ) >= 0
                && (1..32).contains(&exponent_bits)
                && mantissa_bits > 0
                && (sign + 1).max(exponent + exponent_bits).max(mantissa + mantissa_bits) <= 8 * size)
    }
}

fn names_parts(names: &[CString; 2]) -> bool {
    let spelt = names.each_ref().map(|name| name.to_string_lossy().to_lowercase());
    [["r", "i"], ["re", "im"], ["real", "imag"]].iter().any(|known| spelt == *known)
}

/// The names of the members of an enum or compound that has two.
fn two_members(stored: &Id) -> Outcome<Option<[CString; 2]>> {
    // SAFETY: each name is a C string that is ours to free.
    unsafe {
        let name = |member| {
            let text = H5Tget_member_name(stored.0, member);
            if text.is_null() {
                return Err(last_failure());
            }
            let name = CString::from(CStr::from_ptr(text));
            H5free_memory(text.cast());
            Ok(name)
        };
        Ok(if check(H5Tget_nmembers(stored.0))? == 2 { Some([name(0)?, name(1)?]) } else { None })
    }
}
