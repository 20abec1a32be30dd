//! Checking the pointers that callers give, and handing results back.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use openpmd::backend::MAX_RANK;

use crate::status::{Failure, Result, Status, guard};

/// A string argument. Only a C caller can make one, and promises that it is null or ends with a zero byte.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    fn bytes(&self, name: &str) -> Result<&[u8]> {
        // SAFETY: it is a C string, which lives as long as the call.
        required((!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes()), name)
    }

    pub(crate) fn get(&self, name: &str) -> Result<&str> {
        std::str::from_utf8(self.bytes(name)?).map_err(|_| Failure::argument(name, "is not UTF-8"))
    }

    /// Null stands for no options.
    pub(crate) fn options(&self) -> Result<&str> {
        if self.0.is_null() { Ok("{}") } else { self.get("options") }
    }

    pub(crate) fn path(&self) -> Result<&Path> {
        self.bytes("path").map(|bytes| Path::new(OsStr::from_bytes(bytes)))
    }
}

pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Failure::argument(name, "is NULL"))
}

/// # Safety
/// `start` is null, or has `count` elements for `'a`.
pub(crate) unsafe fn slice<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if start.is_null() || !start.is_aligned() {
        return Err(Failure::argument(name, "is NULL, or not aligned"));
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::argument(name, "is longer than any array"));
    }
    // SAFETY: the caller has promised what was not checked.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}

/// A number for each axis.
///
/// # Safety
/// As for [`slice`].
pub(crate) unsafe fn sides<'a>(start: *const u64, rank: usize, name: &str) -> Result<&'a [usize]> {
    if rank > MAX_RANK {
        return Err(Failure::argument(name, format_args!("has {rank} axes, and the most is {MAX_RANK}")));
    }
    // SAFETY: the caller's promise.
    unsafe { slice(start, rank, name) }.map(bytemuck::cast_slice)
}

/// The item that a constant stands for.
pub(crate) fn constant<T: Copy>(table: &[(i32, T)], code: i32, name: &str) -> Result<T> {
    let found = table.iter().find(|(known, _)| *known == code).map(|(_, item)| *item);
    found.ok_or_else(|| Failure::argument(name, format_args!("cannot be {code}")))
}

/// Runs a call that has a plain result.
pub(crate) fn answer<T>(result: Option<&mut T>, body: impl FnOnce() -> Result<T>) -> Status {
    guard(|| {
        let result = required(result, "result")?;
        body().map(|value| *result = value)
    })
}

/// Runs a call whose result the caller will own.
pub(crate) fn give<T>(result: Option<&mut *mut T>, body: impl FnOnce() -> Result<*mut T>) -> Status {
    guard(|| {
        let result = required(result, "result")?;
        *result = std::ptr::null_mut();
        body().map(|value| *result = value)
    })
}

/// A struct that C reads, followed by the memory that it points into.
#[repr(C)]
pub(crate) struct Owning<T> {
    shown: T,
    _memory: Box<dyn Send>,
}

impl<T> Owning<T> {
    pub(crate) fn leak(shown: T, memory: impl Send + 'static) -> *mut T {
        Box::into_raw(Box::new(Self { shown, _memory: Box::new(memory) })).cast()
    }

    /// # Safety
    /// `shown` is null, or came from [`leak`](Self::leak) and is not used again.
    pub(crate) unsafe fn free(shown: *mut T) {
        if !shown.is_null() {
            // SAFETY: it is the first field of such a box.
            drop(unsafe { Box::from_raw(shown.cast::<Self>()) });
        }
    }
}
