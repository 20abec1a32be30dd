//! Attributes that hold strings of variable length.
//!
//! The library trusts the heap that those lie in. So it only tells us where they are, through a conversion that
//! leaves the stored references as they are, and we read them.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::OnceLock;

use hdf5_sys::h5::{H5free_memory, herr_t};
use hdf5_sys::h5a::H5Aread;
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5t::{
    H5T_cdata_t, H5T_class_t, H5T_cmd_t, H5T_pers_t, H5Tcreate, H5Tget_tag, H5Tregister, H5Tset_tag,
};

use super::attribute::room;
use super::{Id, Outcome, check, locked};
use crate::image::Image;

/// Marks the type that we ask for. Other users of the library may convert strings to opaque types of their own.
const TAG: &CStr = c"openpmd: stored reference";

/// The `count` strings of an attribute in `image`, whose type is `stored`. A null string is empty.
pub(super) fn read(image: &Image, attribute: &Id, stored: &Id, count: usize) -> Outcome<Vec<CString>> {
    if image.is_being_changed() {
        return read_from_library(attribute, stored, count);
    }
    let size = image.raw()?.format.string_reference_size();
    let (target, mut references) = (reference_type(stored, size)?, room::<u8>(count, size)?);
    // SAFETY: the buffer has room for all cells in the type that is asked for.
    locked(|| check(unsafe { H5Aread(attribute.0, target.0, references.as_mut_ptr().cast()) }))?;
    let string = |reference| {
        let mut bytes = image.string(reference)?;
        bytes.push(0);
        Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().into())
    };
    references.chunks(size).map(string).collect()
}

/// For strings that the library has just made, and that only it knows.
fn read_from_library(attribute: &Id, stored: &Id, count: usize) -> Outcome<Vec<CString>> {
    let mut pointers: Vec<*mut c_char> = room(count, 1)?;
    // SAFETY: the buffer has room for all cells. Each becomes null, or a C string that is ours to free.
    locked(|| unsafe {
        check(H5Aread(attribute.0, stored.0, pointers.as_mut_ptr().cast()))?;
        Ok(pointers.into_iter().map(|pointer| take(pointer)).collect())
    })
}

/// # Safety
/// `pointer` is null, or a C string from the library that nobody else frees.
unsafe fn take(pointer: *mut c_char) -> CString {
    // SAFETY: as the caller promises.
    unsafe {
        let text = if pointer.is_null() { c"" } else { CStr::from_ptr(pointer) }.into();
        H5free_memory(pointer.cast());
        text
    }
}

/// A type of `size` bytes, as which a `string` reads as its stored reference.
fn reference_type(string: &Id, size: usize) -> Outcome<Id> {
    static IS_REGISTERED: OnceLock<()> = OnceLock::new();
    // SAFETY: the tag is a C string, and `keep` has the signature of a conversion.
    locked(|| unsafe {
        let target = Id::new(H5Tcreate(H5T_class_t::H5T_OPAQUE, size))?;
        check(H5Tset_tag(target.0, TAG.as_ptr()))?;
        if IS_REGISTERED.get().is_none() {
            // It holds for all types of these two classes.
            check(H5Tregister(H5T_pers_t::H5T_PERS_SOFT, TAG.as_ptr(), string.0, target.0, Some(keep)))?;
            let _ = IS_REGISTERED.set(());
        }
        Ok(target)
    })
}

/// Converts in place, by doing nothing. It declines any target but ours.
extern "C" fn keep(
    _: hid_t,
    target: hid_t,
    state: *mut H5T_cdata_t,
    _: usize,
    _: usize,
    _: usize,
    _: *mut c_void,
    _: *mut c_void,
    _: hid_t,
) -> herr_t {
    // SAFETY: the library passes a valid state, and to begin with an opaque type, whose tag is ours to free.
    let is_declined =
        unsafe { (*state).command == H5T_cmd_t::H5T_CONV_INIT && *take(H5Tget_tag(target)) != *TAG };
    -herr_t::from(is_declined)
}
