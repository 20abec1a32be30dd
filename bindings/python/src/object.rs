//! The base class of all objects of a series.

use std::path::PathBuf;

use openpmd::Datatype;
use openpmd::backend::engine::View;
use openpmd_compat::{Access, Handle, Kind};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};

use crate::arrays::{self, Source};
use crate::attributes;
use crate::errors::{Raise, detached};
use crate::fields::{Field, Hierarchy};

/// The Python class of each [`Kind`].
static CLASSES: PyOnceLock<Vec<Py<PyType>>> = PyOnceLock::new();

/// Tells which class to make for each kind of object.
#[pyfunction]
pub(crate) fn register_classes(py: Python<'_>, classes: Vec<Py<PyType>>) {
    CLASSES.get_or_init(py, || classes);
}

/// An instance of the handle's class.
pub(crate) fn wrap(py: Python<'_>, handle: Handle) -> PyResult<Bound<'_, PyAny>> {
    let class = CLASSES.get(py).and_then(|classes| classes.get(handle.kind() as usize));
    class
        .ok_or_else(|| PyRuntimeError::new_err("import openpmd first"))?
        .bind(py)
        .call1((Attributable { handle },))
}

/// Any object of a series. All of them have attributes.
#[pyclass(frozen, subclass, module = "openpmd._native")]
pub(crate) struct Attributable {
    pub(crate) handle: Handle,
}

impl Attributable {
    /// The handle, with its iteration open. That may take a while, so other threads run meanwhile.
    pub(crate) fn opened(&self, py: Python<'_>) -> PyResult<&Handle> {
        if !self.handle.is_opened() {
            detached(py, || self.handle.open())?;
        }
        Ok(&self.handle)
    }
}

#[pymethods]
impl Attributable {
    #[new]
    pub(crate) fn new(other: &Bound<'_, Self>) -> Self {
        Self { handle: other.get().handle.clone() }
    }

    /// The names of the attributes.
    #[getter]
    fn attributes(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.opened(py)?.attribute_names().or_raise()
    }

    /// The element type of each attribute. That of text is int8.
    #[getter]
    fn attribute_dtypes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let types = PyDict::new(py);
        for (name, value) in self.opened(py)?.attributes().or_raise()? {
            types.set_item(name, arrays::descr(py, value.datatype().unwrap_or(Datatype::Char))?)?;
        }
        Ok(types)
    }

    /// An attribute, as a number, a string, or a new list of either.
    fn get_attribute<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyAny>> {
        attributes::to_python(py, &self.opened(py)?.blurred_attribute(key).or_raise()?)
    }

    /// Whether there is an attribute of this name.
    fn contains_attribute(&self, py: Python<'_>, key: &str) -> PyResult<bool> {
        Ok(self.opened(py)?.find_attribute(key).or_raise()?.is_some())
    }

    /// Sets an attribute, and tells whether it replaced one. Arrays and their scalars keep their type, and Python's
    /// numbers get 64 bits, unless `datatype` is given.
    #[pyo3(signature = (key, value, datatype = None))]
    fn set_attribute(
        &self,
        key: &str,
        value: &Bound<'_, PyAny>,
        datatype: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<bool> {
        let value = attributes::from_python(value, datatype)?;
        let existed = self.handle.find_attribute(key).or_raise()?.is_some();
        self.handle.set_attribute(key, value).or_raise().map(|()| existed)
    }

    /// Removes an attribute, and tells whether it had been set.
    fn delete_attribute(&self, key: &str) -> PyResult<bool> {
        self.handle.delete_attribute(key).or_raise()
    }

    /// Stores the spans of the series. Nothing else waits for a flush.
    #[pyo3(signature = (backend_config = "{}"))]
    fn series_flush(&self, py: Python<'_>, backend_config: &str) -> PyResult<()> {
        if self.handle.access().is_read_only() {
            return self.handle.flush(backend_config).or_raise();
        }
        detached(py, || self.handle.flush(backend_config))
    }

    #[pyo3(name = "_child")]
    fn child<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyAny>> {
        wrap(py, self.opened(py)?.child(key).or_raise()?)
    }

    fn _meshes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.child(py, "meshes")
    }

    fn _particles<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.child(py, "particles")
    }

    fn _keys(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.opened(py)?.keys().or_raise()
    }

    fn _count(&self) -> PyResult<usize> {
        self.handle.key_count().or_raise()
    }

    fn _contains(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        key.extract::<&str>().map_or(Ok(false), |key| self.handle.contains(key).or_raise())
    }

    fn _remove(&self, key: &str) -> PyResult<bool> {
        self.handle.remove(key).or_raise()
    }

    fn _assign(&self, other: &Bound<'_, Self>) -> PyResult<()> {
        self.handle.assign(&other.get().handle).or_raise()
    }

    fn _is_scalar(&self) -> PyResult<bool> {
        self.handle.is_scalar().or_raise()
    }

    fn _iterations<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        wrap(py, self.handle.iterations())
    }

    fn _indices(&self) -> PyResult<Vec<u64>> {
        self.handle.indices().or_raise()
    }

    fn _iteration_count(&self) -> PyResult<usize> {
        self.handle.iteration_count().or_raise()
    }

    fn _has_iteration(&self, index: &Bound<'_, PyAny>) -> PyResult<bool> {
        index.extract().map_or(Ok(false), |index| self.handle.has_iteration(index).or_raise())
    }

    fn _iteration<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        wrap(index.py(), self.handle.iteration(iteration_number(index)?).or_raise()?)
    }

    fn _write_iteration<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, index) = (index.py(), iteration_number(index)?);
        wrap(py, detached(py, || self.handle.write_iteration(index))?)
    }

    fn _current_iteration<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.handle.current_iteration().or_raise()?.map(|iteration| wrap(py, iteration)).transpose()
    }

    fn _open(&self, py: Python<'_>) -> PyResult<()> {
        self.opened(py).map(drop)
    }

    fn _close_iteration(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.handle.close_iteration())
    }

    fn _abandon_iteration(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.handle.abandon_iteration())
    }

    fn _append(&self, py: Python<'_>, columns: Vec<(String, Bound<'_, PyAny>)>) -> PyResult<()> {
        let arrays: Vec<_> =
            columns.iter().map(|(_, values)| Source::new(values)).collect::<PyResult<_>>()?;
        let views = columns.iter().zip(&arrays).map(|((path, _), array)| Ok((path.as_str(), array.view()?)));
        let views: Vec<(&str, View<'_>)> = views.collect::<PyResult<_>>()?;
        detached(py, || self.handle.append_rows(&views))
    }

    fn _field(&self, py: Python<'_>, path: &str) -> PyResult<Field> {
        detached(py, || self.handle.stored_iteration()?.field(path)).map(Field)
    }

    fn _hierarchy(&self, py: Python<'_>, path: &str) -> PyResult<Hierarchy> {
        detached(py, || self.handle.stored_iteration()?.hierarchy(path)).map(Hierarchy)
    }

    /// What is wrong with the series, or with this one iteration.
    fn _verify(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let found = detached(py, || match self.handle.kind() {
            Kind::Series => Ok(self.handle.stored_series()?.verify()),
            _ => Ok(self.handle.stored_iteration()?.verify()),
        })?;
        let skipped = found.skipped.iter().map(ToString::to_string);
        Ok(skipped.chain(found.faults.iter().map(ToString::to_string)).collect())
    }

    fn _set_checkpoint_state(&self, state: &[u8], rank_state: &[u8]) -> PyResult<()> {
        self.handle.set_checkpoint_state(state.into(), rank_state.into()).or_raise()
    }

    fn _is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    fn _index(&self) -> Option<u64> {
        self.handle.index()
    }

    fn _path(&self) -> String {
        self.handle.path()
    }

    fn _location(&self) -> PathBuf {
        self.handle.location().into()
    }

    fn _name(&self) -> &std::ffi::OsStr {
        self.handle.location().file_stem().unwrap_or_default()
    }

    fn _is_linear(&self) -> bool {
        matches!(self.handle.access(), Access::CreateLinear | Access::AppendLinear)
    }

    fn _access(&self) -> u8 {
        self.handle.access() as u8
    }

    fn _backend(&self) -> PyResult<&'static str> {
        self.handle.backend().or_raise()
    }

    fn _encoding(&self) -> PyResult<&'static str> {
        Ok(self.handle.encoding().or_raise()?.name())
    }

    /// What was left out when the series was opened.
    fn _skipped(&self) -> PyResult<Vec<String>> {
        Ok(self.handle.stored_series().or_raise()?.skipped().iter().map(ToString::to_string).collect())
    }

    /// What another process needs to find this again: the options, and what sets this opening apart from others.
    fn _origin(&self) -> PyResult<(&str, u128)> {
        let handle = &self.handle;
        let is_root = matches!(handle.kind(), Kind::Series | Kind::Iterations);
        if !handle.access().is_read_only() && (is_root || handle.is_written_here()) && !handle.is_closed() {
            return Err(PyValueError::new_err(format!("{handle} is being written, and cannot be pickled")));
        }
        Ok((handle.options(), handle.opening()))
    }
}

fn iteration_number(index: &Bound<'_, PyAny>) -> PyResult<u64> {
    index.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(index.py()) {
            pyo3::exceptions::PyIndexError::new_err(format!(
                "iterations go by their number, which cannot be {index}"
            ))
        } else {
            error
        }
    })
}
