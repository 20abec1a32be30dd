//! Status codes, messages, and the guard around every call.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use openpmd::Error;

/// The outcome of a call: OPENPMD_OK, or an OPENPMD_ERROR code.
pub type Status = c_int;

/// Success.
pub const OPENPMD_OK: Status = 0;
/// A NULL, an unknown constant, or text that is not UTF-8.
pub const OPENPMD_ERROR_ARGUMENT: Status = 1;
/// The call does not fit the object, the standard or an earlier call.
pub const OPENPMD_ERROR_USAGE: Status = 2;
/// There is no iteration, object or attribute of that name.
pub const OPENPMD_ERROR_NOT_FOUND: Status = 3;
/// There is no series, or no checkpoint, at the path.
pub const OPENPMD_ERROR_NO_SERIES: Status = 4;
/// Something would be replaced unasked.
pub const OPENPMD_ERROR_EXISTS: Status = 5;
/// The operating system refused or failed.
pub const OPENPMD_ERROR_IO: Status = 6;
/// A file is cut short, fails its checksum or breaks its format.
pub const OPENPMD_ERROR_DAMAGED: Status = 7;
/// The request is beyond this backend or this build.
pub const OPENPMD_ERROR_UNSUPPORTED: Status = 8;
/// An option is misspelt, or has a value that it cannot take.
pub const OPENPMD_ERROR_OPTION: Status = 9;
/// A load met cells that nobody wrote.
pub const OPENPMD_ERROR_UNWRITTEN: Status = 10;
/// The element type is wrong, or a value does not fit in it.
pub const OPENPMD_ERROR_TYPE: Status = 11;
/// The memory cannot be had.
pub const OPENPMD_ERROR_MEMORY: Status = 12;
/// A collective call failed, on every rank alike.
pub const OPENPMD_ERROR_COLLECTIVE: Status = 13;
/// A fault in the library.
pub const OPENPMD_ERROR_INTERNAL: Status = 14;

pub(crate) struct Failure {
    status: Status,
    message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn new(status: Status, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// `reason` continues the sentence "the argument x …".
    pub(crate) fn argument(name: &str, reason: impl Display) -> Self {
        Self::new(OPENPMD_ERROR_ARGUMENT, format_args!("the argument `{name}` {reason}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::UnknownName { .. } => OPENPMD_ERROR_NOT_FOUND,
            Error::NoSeries { .. } | Error::AmbiguousSeries { .. } => OPENPMD_ERROR_NO_SERIES,
            Error::AlreadyExists { .. } => OPENPMD_ERROR_EXISTS,
            Error::Io { .. } => OPENPMD_ERROR_IO,
            Error::Damaged { .. } => OPENPMD_ERROR_DAMAGED,
            Error::Unsupported { .. } => OPENPMD_ERROR_UNSUPPORTED,
            Error::InvalidOption { .. } => OPENPMD_ERROR_OPTION,
            Error::Unwritten { .. } => OPENPMD_ERROR_UNWRITTEN,
            Error::WrongType { .. } | Error::Unrepresentable { .. } => OPENPMD_ERROR_TYPE,
            Error::TooLarge { .. } => OPENPMD_ERROR_MEMORY,
            Error::Collective { .. } => OPENPMD_ERROR_COLLECTIVE,
            _ => OPENPMD_ERROR_USAGE,
        };
        Self::new(status, error)
    }
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs the body of a call, and lets no panic out.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Failure::new(OPENPMD_ERROR_INTERNAL, format_args!("a fault in openpmd: {}", text.unwrap_or("?"))))
    });
    crate::loan::return_finished();
    let Err(Failure { status, message }) = outcome else { return OPENPMD_OK };
    let text = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // The destructors of C++'s static objects run after those of thread-local ones.
    if MESSAGE.try_with(|last| last.replace(text)).is_err() {
        eprintln!("openpmd: {message}");
    }
    status
}

/// The message of this thread's last failure, which is valid until its next one.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_error_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"see the standard error stream".as_ptr())
}
