//! The type and shape of a component, before it is given to one.

use openpmd::backend::Dims;
use openpmd::{Datatype, JOINED};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::arrays::{self, Descr};

/// The element type and shape of a record component, and options for storing it.
///
/// With only a shape, the component keeps its type. `options` is JSON, TOML or a dict.
#[pyclass(module = "openpmd")]
pub(crate) struct Dataset {
    pub(crate) datatype: Option<Datatype>,
    pub(crate) shape: Dims,
    pub(crate) options: String,
}

fn option_text(options: &Bound<'_, PyAny>) -> PyResult<String> {
    if options.is_instance_of::<PyString>() {
        return options.extract();
    }
    options.py().import("json")?.call_method1("dumps", (options,))?.extract()
}

#[pymethods]
impl Dataset {
    /// In a shape: the axis grows with each store, which needs no offset.
    #[classattr]
    const JOINED_DIMENSION: usize = JOINED;

    #[new]
    #[pyo3(signature = (dtype = None, extent = None, options = None))]
    fn new(
        dtype: Option<&Bound<'_, PyAny>>,
        extent: Option<&Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let (dtype, extent) = match (dtype, extent) {
            (dtype, Some(extent)) => (dtype, extent),
            (Some(extent), None) => (None, extent),
            (None, None) => return Err(PyTypeError::new_err("a dataset needs an extent")),
        };
        Ok(Self {
            datatype: dtype.map(arrays::parse_datatype).transpose()?,
            shape: arrays::dims(extent)?,
            options: options.map_or_else(|| Ok("{}".into()), option_text)?,
        })
    }

    /// The element type.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Option<Descr<'py>>> {
        self.datatype.map(|datatype| arrays::descr(py, datatype)).transpose()
    }

    /// The number of cells along each axis.
    #[getter]
    fn extent(&self) -> &[usize] {
        &self.shape
    }

    /// The number of axes.
    #[getter]
    fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The axis that grows with each store, if there is one.
    #[getter]
    fn joined_dimension(&self) -> Option<usize> {
        self.shape.iter().position(|&side| side == JOINED)
    }

    /// The option string.
    #[getter]
    fn options(&self) -> &str {
        &self.options
    }

    #[setter]
    fn set_options(&mut self, options: &Bound<'_, PyAny>) -> PyResult<()> {
        option_text(options).map(|text| self.options = text)
    }

    /// Makes the extent larger, and returns this dataset.
    fn extend<'py>(
        mut this: PyRefMut<'py, Self>,
        extent: &Bound<'_, PyAny>,
    ) -> PyResult<PyRefMut<'py, Self>> {
        let shape = arrays::dims(extent)?;
        if shape.len() != this.shape.len() || shape.iter().zip(&this.shape).any(|(new, old)| new < old) {
            return Err(PyValueError::new_err(format!("{:?} cannot grow to {shape:?}", this.shape)));
        }
        this.shape = shape;
        Ok(this)
    }

    fn __repr__(&self) -> String {
        format!("<openpmd.Dataset {} {:?}>", self.datatype.map_or("of any type", Datatype::name), self.shape)
    }
}
