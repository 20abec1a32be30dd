//! The library's errors as Python exceptions.

use openpmd::Error;
use pyo3::exceptions::{
    PyFileExistsError, PyFileNotFoundError, PyIndexError, PyMemoryError, PyOSError, PyTypeError,
};
use pyo3::marker::Ungil;
use pyo3::prelude::*;

mod own {
    pyo3::import_exception!(openpmd._errors, DamagedFileError);
    pyo3::import_exception!(openpmd._errors, Error);
    pyo3::import_exception!(openpmd._errors, ErrorBackendConfigSchema);
    pyo3::import_exception!(openpmd._errors, ErrorIllegalInOpenPMDStandard);
    pyo3::import_exception!(openpmd._errors, ErrorNoSuchAttribute);
    pyo3::import_exception!(openpmd._errors, ErrorOperationUnsupportedInBackend);
    pyo3::import_exception!(openpmd._errors, ErrorWrongAPIUsage);
    pyo3::import_exception!(openpmd._errors, UnknownNameError);
    pyo3::import_exception!(openpmd._errors, UnwrittenCellsError);
}

/// Turns a result of the library into one for Python.
pub(crate) trait Raise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for openpmd::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

/// Calls the library while other Python threads run.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    call: impl FnOnce() -> openpmd::Result<T> + Ungil,
) -> PyResult<T> {
    py.detach(call).or_raise()
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Io { path, cause } => match cause.raw_os_error() {
            // With a number, `OSError` picks its subclass.
            Some(number) => PyOSError::new_err((number, cause.to_string(), path.into_os_string())),
            None => PyOSError::new_err(message),
        },
        Error::NoSeries { .. } => PyFileNotFoundError::new_err(message),
        Error::AlreadyExists { .. } => PyFileExistsError::new_err(message),
        Error::OutOfBounds { .. } => PyIndexError::new_err(message),
        Error::WrongType { .. } => PyTypeError::new_err(message),
        Error::TooLarge { .. } => PyMemoryError::new_err(message),
        Error::Damaged { .. } => own::DamagedFileError::new_err(message),
        Error::Unsupported { .. } => own::ErrorOperationUnsupportedInBackend::new_err(message),
        Error::UnknownName { kind: "attribute", .. } => own::ErrorNoSuchAttribute::new_err(message),
        Error::UnknownName { .. } => own::UnknownNameError::new_err(message),
        Error::Unwritten { .. } => {
            own::UnwrittenCellsError::new_err(format!("{message}: load(fill=...) or load(masked=True)"))
        }
        Error::InvalidOption { .. } => own::ErrorBackendConfigSchema::new_err(message),
        Error::IllegalName { .. } | Error::InvalidAttribute { .. } => {
            own::ErrorIllegalInOpenPMDStandard::new_err(message)
        }
        Error::Collective { .. } | Error::Unclosed { .. } => own::Error::new_err(message),
        _ => own::ErrorWrongAPIUsage::new_err(message),
    }
}
