//! Safe calls into the HDF5 library. All `unsafe` of this crate is here.
//!
//! Every call is made inside [`locked`], with identifiers that an [`Id`] keeps open. The safety comments name
//! only what a call needs beyond that.

mod attribute;
mod dataset;
mod driver;
mod element;
mod file;
mod filter;
mod object;
mod space;
mod strings;
mod types;

use std::cell::Cell;
use std::ffi::{CStr, CString, c_uint, c_void};
use std::ptr;

use hdf5_sys::h5::{H5dont_atexit, H5open, herr_t};
use hdf5_sys::h5e::{H5E_DEFAULT, H5E_direction_t, H5E_error2_t, H5Eset_auto2, H5Ewalk2};
use hdf5_sys::h5i::{H5Idec_ref, hid_t};
use openpmd_core::Error;

pub(crate) use self::dataset::{Description, Layout, NewLayout, StoredChunk};
pub(crate) use self::file::{File, MAX_COMPACT};
pub(crate) use self::filter::Filter;
pub(crate) use self::object::Object;

pub(crate) enum Failure {
    /// Damage, in the library's words or ours.
    Library(String),
    /// Valid HDF5 that we cannot read.
    Unsupported(String),
    /// The system could not read the file.
    Storage(Box<Error>),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Storage(error.into())
    }
}

impl From<&str> for Failure {
    fn from(reason: &str) -> Self {
        Self::Library(reason.into())
    }
}

pub(crate) type Outcome<T> = Result<T, Failure>;

/// Runs `action` under the lock that all Rust users of the library share. It may be taken again inside.
pub(crate) fn locked<T>(action: impl FnOnce() -> T) -> T {
    thread_local!(static IS_PREPARED: Cell<bool> = const { Cell::new(false) });
    let _guard = hdf5_sys::LOCK.lock();
    if !IS_PREPARED.replace(true) {
        // SAFETY: these take no pointers but a null one, and may be repeated.
        unsafe {
            // Other threads may still hold identifiers when the process exits.
            H5dont_atexit();
            H5open();
            // Printing errors is a setting of each thread.
            H5Eset_auto2(H5E_DEFAULT, None, ptr::null_mut());
        }
    }
    action()
}

/// Turns the negative result of the last call into its failure.
fn check<T: Copy + Default + PartialOrd>(status: T) -> Outcome<T> {
    if status < T::default() { Err(last_failure()) } else { Ok(status) }
}

fn last_failure() -> Failure {
    unsafe extern "C" fn collect(_: c_uint, error: *const H5E_error2_t, reasons: *mut c_void) -> herr_t {
        // SAFETY: the library passes a valid entry, and the list given below.
        unsafe {
            if !(*error).desc.is_null() {
                (*reasons.cast::<Vec<String>>()).push(CStr::from_ptr((*error).desc).to_string_lossy().into());
            }
        }
        0
    }
    let mut reasons = Vec::<String>::new();
    // SAFETY: `collect` is given the list that it expects.
    unsafe {
        H5Ewalk2(H5E_DEFAULT, H5E_direction_t::H5E_WALK_DOWNWARD, Some(collect), (&raw mut reasons).cast())
    };
    // The first says what was tried and the last why it failed.
    if reasons.len() > 2 {
        reasons.drain(1..reasons.len() - 1);
    }
    Failure::Library(reasons.join(": "))
}

/// An identifier that is closed when dropped.
struct Id(hid_t);

impl Id {
    fn new(id: hid_t) -> Outcome<Self> {
        check(id).map(Self)
    }
}

impl Drop for Id {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that the value owns.
        locked(|| unsafe { H5Idec_ref(self.0) });
    }
}

fn c_string(text: &str) -> Outcome<CString> {
    CString::new(text).map_err(|_| Failure::Unsupported("HDF5 allows no NUL character in a name".into()))
}
