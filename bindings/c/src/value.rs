//! Element types, and the lists that the library hands out.

use std::ffi::{CString, c_char, c_int, c_void};

use openpmd::backend::engine::zeroed;
use openpmd::{Attribute, Datatype, Element, Error, Scalar, Values};

use crate::arguments::{Owning, Text, constant, give, required, slice};
use crate::status::{Failure, OPENPMD_ERROR_TYPE, OPENPMD_ERROR_UNSUPPORTED, Result, Status};

/// The type of the elements of a component or attribute.
pub type Type = c_int;

/// The type of a component that has no dataset.
pub const OPENPMD_NO_TYPE: Type = 0;
/// bool
pub const OPENPMD_BOOL: Type = 1;
/// char
pub const OPENPMD_CHAR: Type = 2;
/// int8_t
pub const OPENPMD_INT8: Type = 3;
/// int16_t
pub const OPENPMD_INT16: Type = 4;
/// int32_t
pub const OPENPMD_INT32: Type = 5;
/// int64_t
pub const OPENPMD_INT64: Type = 6;
/// uint8_t
pub const OPENPMD_UINT8: Type = 7;
/// uint16_t
pub const OPENPMD_UINT16: Type = 8;
/// uint32_t
pub const OPENPMD_UINT32: Type = 9;
/// uint64_t
pub const OPENPMD_UINT64: Type = 10;
/// _Float16
pub const OPENPMD_FLOAT16: Type = 11;
/// float
pub const OPENPMD_FLOAT32: Type = 12;
/// double
pub const OPENPMD_FLOAT64: Type = 13;
/// The long double of x86-64.
pub const OPENPMD_LONG_DOUBLE: Type = 14;
/// A pair of floats.
pub const OPENPMD_COMPLEX64: Type = 15;
/// A pair of doubles.
pub const OPENPMD_COMPLEX128: Type = 16;
/// A pair of OPENPMD_LONG_DOUBLE.
pub const OPENPMD_COMPLEX_LONG_DOUBLE: Type = 17;
/// const char *, for attributes and names.
pub const OPENPMD_STRING: Type = 18;

const NUMBERS: [(Type, Datatype); Datatype::ALL.len()] = [
    (OPENPMD_BOOL, Datatype::Bool),
    (OPENPMD_CHAR, Datatype::Char),
    (OPENPMD_INT8, Datatype::I8),
    (OPENPMD_INT16, Datatype::I16),
    (OPENPMD_INT32, Datatype::I32),
    (OPENPMD_INT64, Datatype::I64),
    (OPENPMD_UINT8, Datatype::U8),
    (OPENPMD_UINT16, Datatype::U16),
    (OPENPMD_UINT32, Datatype::U32),
    (OPENPMD_UINT64, Datatype::U64),
    (OPENPMD_FLOAT16, Datatype::F16),
    (OPENPMD_FLOAT32, Datatype::F32),
    (OPENPMD_FLOAT64, Datatype::F64),
    (OPENPMD_LONG_DOUBLE, Datatype::LongDouble),
    (OPENPMD_COMPLEX64, Datatype::ComplexF32),
    (OPENPMD_COMPLEX128, Datatype::ComplexF64),
    (OPENPMD_COMPLEX_LONG_DOUBLE, Datatype::ComplexLongDouble),
];

pub(crate) fn datatype_of(code: Type) -> Result<Datatype> {
    constant(&NUMBERS, code, "datatype")
}

pub(crate) fn code_of(datatype: Datatype) -> Type {
    NUMBERS.iter().find(|(_, known)| *known == datatype).map_or(OPENPMD_NO_TYPE, |(code, _)| *code)
}

/// Numbers or strings from the library. Free them with openpmd_free_value().
#[repr(C)]
pub struct Value {
    /// The type of the elements.
    pub datatype: Type,
    /// False for a single value, as opposed to a list of one.
    pub is_list: bool,
    /// The number of elements.
    pub count: usize,
    /// The elements.
    pub data: *mut c_void,
}

/// Strings, and the list of their addresses.
struct Strings {
    _texts: Vec<CString>,
    starts: Vec<*const c_char>,
}

// SAFETY: the addresses point into the strings that go with them.
unsafe impl Send for Strings {}

impl Value {
    pub(crate) fn of_numbers<T: Element + 'static>(mut numbers: Vec<T>) -> *mut Self {
        let (count, data) = (numbers.len(), numbers.as_mut_ptr().cast());
        Owning::leak(Self { datatype: code_of(T::DATATYPE), is_list: true, count, data }, numbers)
    }

    /// `count` elements that begin with `bytes` and go on with zeros. None if the memory cannot be had.
    pub(crate) fn allocate(
        datatype: Datatype,
        count: usize,
        bytes: &[u8],
        is_list: bool,
    ) -> Option<*mut Self> {
        // These words are aligned for every type.
        let mut words = zeroed::<u128>(count.checked_mul(datatype.size())?.div_ceil(size_of::<u128>()))?;
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        let data = words.as_mut_ptr().cast();
        Some(Owning::leak(Self { datatype: code_of(datatype), is_list, count, data }, words))
    }

    pub(crate) fn of_texts(texts: &[impl AsRef<str>], is_list: bool) -> Result<*mut Self> {
        let texts: Vec<CString> = texts.iter().map(|text| c_string(text.as_ref())).collect::<Result<_>>()?;
        let mut strings = Strings { starts: texts.iter().map(|text| text.as_ptr()).collect(), _texts: texts };
        let (count, data) = (strings.starts.len(), strings.starts.as_mut_ptr().cast());
        Ok(Owning::leak(Self { datatype: OPENPMD_STRING, is_list, count, data }, strings))
    }

    pub(crate) fn of_attribute(attribute: &Attribute) -> Result<*mut Self> {
        let is_list = matches!(attribute, Attribute::Array(_) | Attribute::Texts(_));
        match attribute.raw() {
            Some((datatype, bytes)) => Self::of_bytes(datatype, bytes, is_list),
            None => Self::of_texts(attribute.texts().unwrap_or_default(), is_list),
        }
    }

    pub(crate) fn of_bytes(datatype: Datatype, bytes: &[u8], is_list: bool) -> Result<*mut Self> {
        let count = bytes.len() / datatype.size();
        let too_large = || Error::too_large("a value", &[count]).into();
        Self::allocate(datatype, count, bytes, is_list).ok_or_else(too_large)
    }
}

fn c_string(text: &str) -> Result<CString> {
    let refusal = |_| Failure::new(OPENPMD_ERROR_UNSUPPORTED, format_args!("{text:?} holds a zero byte"));
    CString::new(text).map_err(refusal)
}

/// # Safety
/// `value` is null, or points to one number of that type.
pub(crate) unsafe fn scalar(datatype: Datatype, value: *const c_void) -> Result<Scalar> {
    // SAFETY: the caller's promise.
    unsafe { slice(value.cast(), datatype.size(), "value") }.map(|bytes| Scalar::from_bytes(datatype, bytes))
}

/// # Safety
/// `values` is null, or points to `count` elements of that type.
pub(crate) unsafe fn list(code: Type, values: *const c_void, count: usize) -> Result<Attribute> {
    if code == OPENPMD_STRING {
        // SAFETY: the caller's promise.
        let texts = unsafe { slice(values.cast::<Text>(), count, "values") }?;
        let texts = texts.iter().map(|text| text.get("values").map(String::from));
        return texts.collect::<Result<_>>().map(Attribute::Texts);
    }
    let datatype = datatype_of(code)?;
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice(values.cast::<u8>(), count.saturating_mul(datatype.size()), "values") }?;
    required(Values::from_bytes(datatype, bytes.into()), "values").map(Attribute::Array)
}

/// Gives the same numbers in another type. Floats round, and any other loss is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_convert_value(
    value: Option<&Value>,
    datatype: Type,
    result: Option<&mut *mut Value>,
) -> Status {
    give(result, || {
        let (value, datatype) = (required(value, "value")?, datatype_of(datatype)?);
        // SAFETY: a value describes its elements.
        let given = unsafe { list(value.datatype, value.data, value.count) }?;
        let misfit = || Failure::new(OPENPMD_ERROR_TYPE, format_args!("{given} does not fit in {datatype}"));
        let mut bytes = Vec::new();
        for number in given.scalars().ok_or_else(misfit)? {
            bytes.extend(Scalar::from_number(datatype, number.to_number()).ok_or_else(misfit)?.as_bytes());
        }
        Value::of_bytes(datatype, &bytes, value.is_list)
    })
}

/// Frees a value that the library gave. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_free_value(value: *mut Value) {
    // SAFETY: the library makes every value that way.
    unsafe { Owning::free(value) }
}
