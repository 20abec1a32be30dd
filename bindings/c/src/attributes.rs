//! Attributes.

use std::ffi::c_void;

use openpmd::Attribute;

use crate::arguments::{Text, answer, give};
use crate::object::{Object, handle};
use crate::status::{Result, Status, guard};
use crate::value::{Type, Value, datatype_of, list, scalar};

fn set(object: Option<&Object>, name: Text, value: impl FnOnce() -> Result<Attribute>) -> Status {
    guard(|| Ok(handle(object)?.set_attribute(name.get("name")?, value()?)?))
}

/// Sets an attribute to a string, at any time before the object's iteration or series is closed.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_set_text(object: Option<&Object>, name: Text, text: Text) -> Status {
    set(object, name, || text.get("text").map(Attribute::from))
}

/// Sets an attribute to one number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_set_number(
    object: Option<&Object>,
    name: Text,
    datatype: Type,
    value: *const c_void,
) -> Status {
    // SAFETY: the caller gives a number of that type.
    set(object, name, || unsafe { scalar(datatype_of(datatype)?, value) }.map(Attribute::from))
}

/// Sets an attribute to a list of numbers or strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_set_list(
    object: Option<&Object>,
    name: Text,
    datatype: Type,
    values: *const c_void,
    count: usize,
) -> Status {
    // SAFETY: the caller gives as many elements of that type.
    set(object, name, || unsafe { list(datatype, values, count) })
}

/// Sets one power in a record's unitDimension. From 0 to 6, `base` is length, mass, time, current, temperature, amount
/// and luminous intensity.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_set_unit_power(record: Option<&Object>, base: usize, power: f64) -> Status {
    guard(|| Ok(handle(record)?.set_unit_powers([(base, power)])?))
}

/// An attribute in its stored type; see openpmd_convert_value(). An object being written has the standard's defaults.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_attribute(
    object: Option<&Object>,
    name: Text,
    result: Option<&mut *mut Value>,
) -> Status {
    give(result, || Value::of_attribute(&handle(object)?.attribute(name.get("name")?)?))
}

/// Whether the object has that attribute.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_has_attribute(
    object: Option<&Object>,
    name: Text,
    result: Option<&mut bool>,
) -> Status {
    answer(result, || Ok(handle(object)?.find_attribute(name.get("name")?)?.is_some()))
}

/// The names of the attributes, sorted.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_attributes(object: Option<&Object>, result: Option<&mut *mut Value>) -> Status {
    give(result, || Value::of_texts(&handle(object)?.attribute_names()?, true))
}

/// Removes an attribute, and tells whether it had been set. One that the standard requires returns to its default.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_remove_attribute(
    object: Option<&Object>,
    name: Text,
    result: Option<&mut bool>,
) -> Status {
    answer(result, || Ok(handle(object)?.delete_attribute(name.get("name")?)?))
}
