//! Attributes as Python values.

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use openpmd::{Attribute, Datatype, Scalar, Values};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyList, PyString};

use crate::arrays::{self, Source};

/// Plain numbers, strings and lists of them, as openPMD-api gives.
pub(crate) fn to_python<'py>(py: Python<'py>, attribute: &Attribute) -> PyResult<Bound<'py, PyAny>> {
    let element = |value: &Scalar| match value.as_bytes() {
        &[byte] if value.datatype() == Datatype::Char => char::from(byte).into_bound_py_any(py),
        _ => arrays::number(py, value),
    };
    match attribute {
        Attribute::Scalar(value) => element(value),
        Attribute::Array(values) => {
            values.iter().map(|value| element(&value)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Attribute::Text(text) => text.into_bound_py_any(py),
        Attribute::Texts(texts) => texts.into_bound_py_any(py),
    }
}

/// Numbers get `dtype` if it is given. Arrays of several axes are flattened.
pub(crate) fn from_python(value: &Bound<'_, PyAny>, dtype: Option<&Bound<'_, PyAny>>) -> PyResult<Attribute> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    if let Ok(bytes) = value.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    }
    if let Some(number) = arrays::plain_number(value)?.filter(|_| dtype.is_none()) {
        return Ok(number.into());
    }
    if let Some(list) = value.cast::<PyList>().ok().filter(|list| !list.is_empty()) {
        if list.iter().any(|item| item.is_instance_of::<PyString>()) {
            return Ok(Attribute::Texts(list.extract()?));
        }
        if dtype.is_none() && list.iter().all(|item| item.is_exact_instance_of::<PyFloat>()) {
            return Ok(list.extract::<Vec<f64>>()?.into());
        }
    }
    let array = arrays::as_array(value, None)?;
    if matches!(array.dtype().kind(), b'U' | b'T') {
        let array = if array.ndim() > 1 { array.call_method0("ravel")? } else { array.into_any() };
        return from_python(&array.call_method0("tolist")?, None);
    }
    let array = if dtype.is_some() { arrays::as_array(value, dtype)? } else { array };
    let (datatype, bytes) = arrays::packed(&Source::new(&array)?)?;
    if array.ndim() == 0 {
        return Ok(Scalar::from_bytes(datatype, &bytes).into());
    }
    // openPMD-api has no list of booleans, and would not open the file.
    let datatype = if datatype == Datatype::Bool { Datatype::U8 } else { datatype };
    Values::from_bytes(datatype, bytes)
        .map(Attribute::Array)
        .ok_or_else(|| PyValueError::new_err("not an array"))
}
