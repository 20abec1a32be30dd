//! Opening and closing a series.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use openpmd::backend::engine::lock;
use openpmd::{Arrival, Communicator, Encoding, Options};
use openpmd_compat::{Access, Handle, Series};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::{Raise, detached};
use crate::object::{Attributable, wrap};

/// Owns the files of a series, and finishes them when it is dropped.
#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct Owner(Series);

#[pymethods]
impl Owner {
    /// `communicator` is a Fortran handle.
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        access: usize,
        options: &str,
        communicator: Option<i32>,
        resume_from: Option<u64>,
    ) -> PyResult<Self> {
        openpmd_compat::print_warnings(true);
        let access =
            *Access::ALL.get(access).ok_or_else(|| PyValueError::new_err("there is no such access"))?;
        detached(py, || match resume_from {
            Some(first) => Series::resume(path, first, options, ranks(communicator)?).map(Self),
            None => Series::open(path, access, options, ranks(communicator)?).map(Self),
        })
    }

    fn root(&self) -> Attributable {
        Attributable { handle: Handle::clone(&self.0) }
    }

    fn set_encoding(&self, py: Python<'_>, encoding: usize) -> PyResult<()> {
        let all = [Encoding::FileBased, Encoding::GroupBased, Encoding::VariableBased];
        let encoding =
            *all.get(encoding).ok_or_else(|| PyValueError::new_err("there is no such encoding"))?;
        detached(py, || self.0.set_encoding(encoding))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.close())
    }

    fn abandon(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.abandon())
    }

    /// As dropping it, or after a failure as abandoning it. Errors are printed.
    fn finish(&self, py: Python<'_>, has_failed: bool) {
        py.detach(|| self.0.finish(has_failed));
    }
}

/// Finishes the series that were dropped while objects of theirs live on.
#[pyfunction]
pub(crate) fn finish_dropped_series(py: Python<'_>, has_failed: bool) {
    py.detach(|| openpmd_compat::finish_dropped_series(has_failed));
}

pub(crate) fn ranks(fortran_handle: Option<i32>) -> openpmd::Result<Option<Arc<dyn Communicator>>> {
    // SAFETY: the package passes only what `py2f` gives for a live mpi4py communicator.
    fortran_handle.map(|handle| unsafe { openpmd_compat::communicator(handle) }).transpose()
}

/// Gives each iteration of a running writer when it is whole.
#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct Stream {
    arrivals: Mutex<openpmd::Stream>,
    path: PathBuf,
    timeout: Duration,
}

/// How long a wait can keep Ctrl-C from being noticed.
const PATIENCE: Duration = Duration::from_millis(100);

#[pymethods]
impl Stream {
    #[new]
    fn new(path: PathBuf, timeout: f64, options: &str) -> PyResult<Self> {
        openpmd_compat::print_warnings(true);
        let timeout = Duration::try_from_secs_f64(timeout.min(1e18))
            .map_err(|it| PyValueError::new_err(it.to_string()))?;
        let arrivals =
            Options::new().with_text(options).and_then(|it| it.follow(&path, timeout.min(PATIENCE)));
        Ok(Self { arrivals: Mutex::new(arrivals.or_raise()?), path: std::path::absolute(path)?, timeout })
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let start = Instant::now();
        loop {
            match detached(py, || lock(&self.arrivals).next().transpose())? {
                Some(Arrival::Iteration(it)) => {
                    return wrap(py, Handle::of_iteration(it, &self.path)).map(Some);
                }
                Some(_) if start.elapsed() < self.timeout => py.check_signals()?,
                Some(_) => {
                    let message =
                        format!("no iteration of {} came in {:?}", self.path.display(), self.timeout);
                    return Err(pyo3::exceptions::PyTimeoutError::new_err(message));
                }
                None => return Ok(None),
            }
        }
    }
}

/// Lays one option string, JSON or TOML, over another, and gives JSON.
#[pyfunction]
#[pyo3(signature = (default_value = "{}", overwrite = "{}"))]
pub(crate) fn merge_json(default_value: &str, overwrite: &str) -> PyResult<String> {
    openpmd_compat::merge_options(default_value, overwrite).or_raise()
}
