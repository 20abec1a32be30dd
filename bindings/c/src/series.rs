//! Opening a series, its iterations, and finishing it.

use std::ffi::{c_char, c_int};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use openpmd::Communicator;
use openpmd_compat as compat;

use crate::arguments::{Text, answer, constant, give};
use crate::object::{Object, handle, series_of};
use crate::status::{Result, Status, guard};
use crate::value::Value;

/// How a series is opened.
pub type Access = c_int;

/// Reads the iterations that exist.
pub const OPENPMD_READ: Access = 0;
/// Reads the stored iterations, which cannot change, and adds new ones.
pub const OPENPMD_READ_WRITE: Access = 1;
/// Replaces a single file once the new one has an iteration. With %T, replaces only the iterations that it writes.
pub const OPENPMD_CREATE: Access = 2;
/// Adds iterations, and refuses those that exist. A missing series is created.
pub const OPENPMD_APPEND: Access = 3;

const ACCESSES: [(Access, compat::Access); 4] = [
    (OPENPMD_READ, compat::Access::ReadOnly),
    (OPENPMD_READ_WRITE, compat::Access::ReadWrite),
    (OPENPMD_CREATE, compat::Access::Create),
    (OPENPMD_APPEND, compat::Access::Append),
];

/// How the iterations are stored.
pub type Encoding = c_int;

/// A file for each iteration; the name has %T.
pub const OPENPMD_FILE_BASED: Encoding = 0;
/// One file, with a group for each iteration.
pub const OPENPMD_GROUP_BASED: Encoding = 1;
/// One BP file, with a step for each iteration.
pub const OPENPMD_VARIABLE_BASED: Encoding = 2;

const ENCODINGS: [(Encoding, openpmd::Encoding); 3] = [
    (OPENPMD_FILE_BASED, openpmd::Encoding::FileBased),
    (OPENPMD_GROUP_BASED, openpmd::Encoding::GroupBased),
    (OPENPMD_VARIABLE_BASED, openpmd::Encoding::VariableBased),
];

/// A series that gives up its open iterations when it is dropped: in C, that is the path of an error.
pub(crate) struct OpenSeries {
    pub(crate) series: compat::Series,
    is_finished: AtomicBool,
}

impl Drop for OpenSeries {
    fn drop(&mut self) {
        // Other handles of a series that is only read stay usable.
        if !self.is_finished.load(Relaxed)
            && !self.series.access().is_read_only()
            && let Err(error) = self.series.abandon()
        {
            eprintln!("openpmd: {} could not be finished: {error}", *self.series);
        }
    }
}

impl OpenSeries {
    fn leak(series: compat::Series) -> *mut Object {
        Object::Series(Self { series, is_finished: false.into() }).leak()
    }
}

type Ranks = openpmd::Result<Option<Arc<dyn Communicator>>>;

fn open(path: Text, access: Access, options: Text, ranks: impl FnOnce() -> Ranks) -> Result<*mut Object> {
    compat::print_warnings(false);
    let (path, access, options) = (path.path()?, constant(&ACCESSES, access, "access")?, options.options()?);
    Ok(OpenSeries::leak(compat::Series::open(path, access, options, ranks()?)?))
}

fn resume(path: Text, first: u64, options: Text, ranks: impl FnOnce() -> Ranks) -> Result<*mut Object> {
    compat::print_warnings(false);
    Ok(OpenSeries::leak(compat::Series::resume(path.path()?, first, options.options()?, ranks()?)?))
}

/// The version of the library.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The extensions of the files that this build reads, without a dot.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_file_extensions(result: Option<&mut *mut Value>) -> Status {
    give(result, || Value::of_texts(compat::FILE_EXTENSIONS, true))
}

/// Lays one option string over another, and gives JSON. Tables are merged, and null removes a key.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_merge_options(
    defaults: Text,
    overrides: Text,
    result: Option<&mut *mut Value>,
) -> Status {
    give(result, || {
        Value::of_texts(&[compat::merge_options(defaults.options()?, overrides.options()?)?], false)
    })
}

/// Opens a file or a pattern such as "run_%06T.bp5". `options` is JSON, TOML, "@file" or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_open(
    path: Text,
    access: Access,
    options: Text,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || open(path, access, options, || Ok(None)))
}

/// Opens a series on all ranks of an MPI communicator, which is given by its Fortran handle: MPI_Comm_c2f(comm) in C.
///
/// These are then collective: opening and ending the series, setting its encoding, the first lookup of a new
/// iteration, and closing or abandoning one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_open_parallel(
    path: Text,
    access: Access,
    options: Text,
    communicator: c_int,
    result: Option<&mut *mut Object>,
) -> Status {
    // SAFETY: the caller gives the handle of a communicator.
    give(result, || open(path, access, options, || unsafe { compat::communicator(communicator) }.map(Some)))
}

/// Opens a series as OPENPMD_APPEND does, after a restart. Its iterations from `first` on belong to the abandoned run,
/// and go all at once when the first new one is closed, or the series is closed with none.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_resume(
    path: Text,
    first: u64,
    options: Text,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || resume(path, first, options, || Ok(None)))
}

/// As openpmd_resume(), on all ranks of a communicator; see openpmd_open_parallel().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_resume_parallel(
    path: Text,
    first: u64,
    options: Text,
    communicator: c_int,
    result: Option<&mut *mut Object>,
) -> Status {
    // SAFETY: the caller gives the handle of a communicator.
    give(result, || resume(path, first, options, || unsafe { compat::communicator(communicator) }.map(Some)))
}

/// As openpmd_close() on a series, for a destructor: a failure is printed, and a new series that has no iteration
/// does not replace an old one.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_finish(series: Option<&Object>) -> Status {
    guard(|| {
        let open = series_of(series)?;
        open.is_finished.store(true, Relaxed);
        open.series.finish(false);
        Ok(())
    })
}

/// Stores what openpmd_store_deferred() was given for any iteration of the object's series. It involves no other
/// rank, and publishes nothing. `options` may be NULL; they are checked, and have no effect.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_flush(object: Option<&Object>, options: Text) -> Status {
    guard(|| Ok(handle(object)?.flush(options.options()?)?))
}

/// The backend of the object's series: "ADIOS2", "HDF5", "JSON" or "TOML".
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_backend(object: Option<&Object>, result: Option<&mut *mut Value>) -> Status {
    give(result, || Value::of_texts(&[handle(object)?.backend()?], false))
}

/// The encoding of the object's series.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_get_encoding(object: Option<&Object>, result: Option<&mut Encoding>) -> Status {
    answer(result, || {
        Ok(match handle(object)?.encoding()? {
            openpmd::Encoding::FileBased => OPENPMD_FILE_BASED,
            openpmd::Encoding::GroupBased => OPENPMD_GROUP_BASED,
            openpmd::Encoding::VariableBased => OPENPMD_VARIABLE_BASED,
        })
    })
}

/// Changes the encoding of a new series, before its first iteration.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_set_encoding(series: Option<&Object>, encoding: Encoding) -> Status {
    guard(|| Ok(series_of(series)?.series.set_encoding(constant(&ENCODINGS, encoding, "encoding")?)?))
}

/// The numbers of the iterations, ascending, as uint64_t. A new series lists only its own.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_iterations(series: Option<&Object>, result: Option<&mut *mut Value>) -> Status {
    give(result, || Ok(Value::of_numbers(handle(series)?.indices()?)))
}

/// Whether the series has that iteration.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_has_iteration(
    series: Option<&Object>,
    index: u64,
    result: Option<&mut bool>,
) -> Status {
    answer(result, || Ok(handle(series)?.has_iteration(index)?))
}

/// The iteration of that number. When writing, a missing one is created, and any number can be open.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_iteration(
    series: Option<&Object>,
    index: u64,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || Ok(Object::Part(handle(series)?.iteration(index)?).leak()))
}

/// As openpmd_iteration(), after closing the one that the previous call gave, if that is another.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_write_iteration(
    series: Option<&Object>,
    index: u64,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || Ok(Object::Part(handle(series)?.write_iteration(index)?).leak()))
}

/// Reads the description of a stored iteration now. Otherwise its first use does.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_open_iteration(iteration: Option<&Object>) -> Status {
    guard(|| Ok(handle(iteration)?.open()?))
}
