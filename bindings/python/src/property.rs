//! The attributes of the standard, as properties.

use openpmd::{Attribute, Error};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::attributes::to_python;
use crate::errors::Raise;
use crate::object::Attributable;

/// How an attribute shows, whatever its stored type.
#[derive(Clone, Copy)]
enum Form {
    Number,
    Numbers,
    Text,
    Texts,
    Bits,
    /// Seven numbers, of which a dict sets some.
    Unit,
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
    fn new(name: String, form: &str, doc: String) -> PyResult<Self> {
        let form = match form {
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
            Form::Numbers | Form::Unit => value.numbers::<f64>().map(|all| all.into_bound_py_any(py)),
            Form::Text => value.text().map(|text| text.into_bound_py_any(py)),
            Form::Texts => value.texts().map(|texts| texts.into_bound_py_any(py)),
            Form::Bits => None,
        };
        formed.unwrap_or_else(|| to_python(py, &value))
    }

    fn __set__(&self, object: &Bound<'_, Attributable>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let handle = &object.get().handle;
        let numbers = || value.try_iter()?.map(|item| item?.extract()).collect::<PyResult<Vec<f64>>>();
        let value: Attribute = match self.form {
            Form::Number => value.extract::<f64>()?.into(),
            Form::Numbers => numbers()?.into(),
            Form::Text => value.cast::<PyString>()?.to_str()?.into(),
            Form::Texts => value.extract::<Vec<String>>()?.into(),
            Form::Bits => value.extract::<u32>()?.into(),
            Form::Unit => {
                if let Ok(powers) = value.cast::<PyDict>() {
                    let powers = powers.iter().map(|(base, power)| Ok((base.extract()?, power.extract()?)));
                    return handle.set_unit_powers(powers.collect::<PyResult<Vec<_>>>()?).or_raise();
                }
                let wrong = |_| Error::invalid_attribute(handle, &self.name, "has 7 powers");
                <[f64; 7]>::try_from(numbers()?).map_err(wrong).or_raise()?.into()
            }
        };
        handle.set_attribute(&self.name, value).or_raise()
    }
}
