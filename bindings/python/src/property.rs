//! The attributes of the standard, as properties.

use openpmd::{Attribute, Datatype, Error};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use pyo3::{IntoPyObjectExt, intern};
use smallvec::SmallVec;

use crate::attributes::to_python;
use crate::errors::Raise;
use crate::object::Attributable;

/// How an attribute shows, whatever its stored type.
enum Form {
    Number,
    Numbers,
    Text,
    Texts,
    Bits,
    /// Seven numbers, of which a dict sets some.
    Unit,
    /// A member of an enumeration, from this dict by its name. Any other name is `other`, or begins with `other:`.
    Choice(Py<PyDict>),
}

/// A property that reads and sets one attribute.
#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct Property {
    name: String,
    form: Form,
    #[pyo3(get, name = "__doc__")]
    doc: String,
}

#[pymethods]
impl Property {
    #[new]
    fn new(name: String, form: &Bound<'_, PyAny>, doc: String) -> PyResult<Self> {
        if let Ok(members) = form.cast::<PyDict>() {
            return Ok(Self { name, form: Form::Choice(members.clone().unbind()), doc });
        }
        let form = match form.extract()? {
            "number" => Form::Number,
            "numbers" => Form::Numbers,
            "text" => Form::Text,
            "texts" => Form::Texts,
            "bits" => Form::Bits,
            "unit" => Form::Unit,
            _ => return Err(PyValueError::new_err(format!("there is no form {form:?}"))),
        };
        Ok(Self { name, form, doc })
    }

    fn __get__<'py>(
        this: &Bound<'py, Self>,
        object: Option<&Bound<'py, Attributable>>,
        _class: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, Self { name, form, .. }) = (this.py(), this.get());
        let Some(object) = object else { return Ok(this.clone().into_any()) };
        let value = object.get().opened(py)?.attribute(name).or_raise()?;
        let formed = match form {
            Form::Number => value.number::<f64>().map(|number| number.into_bound_py_any(py)),
            Form::Numbers | Form::Unit => match value.raw() {
                // Straight from the bytes, as nearly all of these lists are stored.
                Some((Datatype::F64, bytes)) => {
                    let all = bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
                    Some(PyList::new(py, all).map(Bound::into_any))
                }
                _ => value.numbers::<f64>().map(|all| all.into_bound_py_any(py)),
            },
            Form::Text => value.text().map(|text| text.into_bound_py_any(py)),
            Form::Texts => value.texts().map(|texts| texts.into_bound_py_any(py)),
            Form::Choice(members) => value.text().map(|text| {
                let members = members.bind(py);
                members.get_item(text)?.map_or_else(|| members.as_any().get_item("other"), Ok)
            }),
            Form::Bits => None,
        };
        formed.unwrap_or_else(|| to_python(py, &value))
    }

    fn __set__(&self, object: &Bound<'_, Attributable>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, handle) = (object.py(), &object.get().handle);
        let numbers = || -> PyResult<SmallVec<[f64; 7]>> {
            match value.cast::<PyList>() {
                Ok(list) => list.iter().map(|item| item.extract()).collect(),
                Err(_) => value.try_iter()?.map(|item| item?.extract()).collect(),
            }
        };
        let value: Attribute = match &self.form {
            Form::Number => value.extract::<f64>()?.into(),
            Form::Numbers => numbers()?[..].into(),
            Form::Text => value.cast::<PyString>()?.to_str()?.into(),
            Form::Texts => value.extract::<Vec<String>>()?.into(),
            Form::Bits => value.extract::<u32>()?.into(),
            Form::Choice(members) => match value.cast::<PyString>() {
                Ok(name) if members.bind(py).contains(name)? || name.to_str()?.starts_with("other:") => {
                    name.to_str()?.into()
                }
                Ok(name) => format!("other:{name}").into(),
                Err(_) => value.getattr(intern!(py, "_name_"))?.cast::<PyString>()?.to_str()?.into(),
            },
            Form::Unit => {
                if let Ok(powers) = value.cast::<PyDict>() {
                    // A member's own `__index__` is a function in Python, and slow.
                    let position = |base: Bound<'_, PyAny>| {
                        base.getattr(intern!(py, "_value_")).unwrap_or(base).extract::<usize>()
                    };
                    let powers = powers.iter().map(|(base, power)| Ok((position(base)?, power.extract()?)));
                    return handle
                        .set_unit_powers(powers.collect::<PyResult<SmallVec<[_; 7]>>>()?)
                        .or_raise();
                }
                let wrong = |_| Error::invalid_attribute(handle, &self.name, "has 7 powers");
                <[f64; 7]>::try_from(&numbers()?[..]).map_err(wrong).or_raise()?.into()
            }
        };
        handle.set_attribute(&self.name, value).or_raise()
    }
}
