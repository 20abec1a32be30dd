//! The file driver through which the library reaches an [`Image`].
//!
//! The library calls these functions under its lock, each with a handle that `open` made.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};
use std::{ptr, slice};

use hdf5_sys::h5::{haddr_t, herr_t, hsize_t};
use hdf5_sys::h5f::{H5F_close_degree_t, H5F_mem_t};
use hdf5_sys::h5fd::H5FDregister;
use hdf5_sys::h5i::hid_t;
use openpmd_core::engine::lock;

use super::{Id, Outcome, locked};
use crate::image::{Image, Purpose};

const METADATA: c_int = H5F_mem_t::H5FD_MEM_SUPER as c_int;
const TREE_NODE: c_int = H5F_mem_t::H5FD_MEM_BTREE as c_int;
const HEADER: c_int = H5F_mem_t::H5FD_MEM_OHDR as c_int;
const VALUES: c_int = H5F_mem_t::H5FD_MEM_DRAW as c_int;

/// `H5FD_class_t`, which the bindings do not have right. The arrays are callbacks and sizes that stay null.
#[repr(C)]
struct Class {
    #[cfg(hdf5_1_14)]
    version_and_number: [c_uint; 2],
    name: *const c_char,
    max_address: haddr_t,
    close_degree: H5F_close_degree_t,
    superblock_and_properties: [usize; 11],
    open: unsafe extern "C" fn(*const c_char, c_uint, hid_t, haddr_t) -> *mut Handle,
    close: unsafe extern "C" fn(*mut Handle) -> herr_t,
    compare_query_and_type_map: [usize; 3],
    allocate: extern "C" fn(&Handle, c_int, hid_t, hsize_t) -> haddr_t,
    free: [usize; 1],
    get_end: extern "C" fn(&Handle, c_int) -> haddr_t,
    set_end: extern "C" fn(&Handle, c_int, haddr_t) -> herr_t,
    get_length: extern "C" fn(&Handle, c_int) -> haddr_t,
    get_image: extern "C" fn(&Handle, hid_t, &mut *const Arc<Image>) -> herr_t,
    read: unsafe extern "C" fn(&Handle, c_int, hid_t, haddr_t, usize, *mut c_void) -> herr_t,
    write: unsafe extern "C" fn(&Handle, c_int, hid_t, haddr_t, usize, *const c_void) -> herr_t,
    #[cfg(hdf5_1_14)]
    vectors_and_selections: [usize; 4],
    flush_truncate_and_locks: [usize; 4],
    #[cfg(hdf5_1_14)]
    delete_and_control: [usize; 2],
    free_lists: [c_int; 7],
}

#[repr(C)]
struct Handle {
    /// Room for the library's `H5FD_t`, which has at most 10 words.
    header: [u64; 32],
    image: Arc<Image>,
}

pub(super) fn register() -> Outcome<Id> {
    let class = Class {
        #[cfg(hdf5_1_14)]
        version_and_number: [1, 0x4f50],
        name: c"openpmd".as_ptr(),
        max_address: i64::MAX as haddr_t,
        close_degree: H5F_close_degree_t::H5F_CLOSE_WEAK,
        superblock_and_properties: [0; _],
        open,
        close,
        compare_query_and_type_map: [0; _],
        allocate,
        free: [0; _],
        get_end,
        set_end,
        get_length,
        get_image,
        read,
        write,
        #[cfg(hdf5_1_14)]
        vectors_and_selections: [0; _],
        flush_truncate_and_locks: [0; _],
        #[cfg(hdf5_1_14)]
        delete_and_control: [0; _],
        // Space that metadata gives up is never offered for values.
        free_lists: [METADATA, METADATA, METADATA, VALUES, VALUES, METADATA, METADATA],
    };
    // SAFETY: the class has the layout of this version of the library, which copies it.
    locked(|| Id::new(unsafe { H5FDregister((&raw const class).cast()) }))
}

static OPENING: Mutex<Option<Arc<Image>>> = Mutex::new(None);

/// Runs `action`, in which the library opens a file, so that it gets `image`.
pub(super) fn opening<T>(image: &Arc<Image>, action: impl FnOnce() -> T) -> T {
    locked(|| {
        *lock(&OPENING) = Some(image.clone());
        let result = action();
        *lock(&OPENING) = None;
        result
    })
}

/// A buffer for a chunk that moves no bytes: the driver only [notes the place](Image::sight).
pub(super) fn decoy() -> *mut c_void {
    static DECOY: u8 = 0;
    (&raw const DECOY).cast_mut().cast()
}

unsafe extern "C" fn open(name: *const c_char, _: c_uint, _: hid_t, _: haddr_t) -> *mut Handle {
    // The library opens files of its own accord for external links and virtual datasets.
    // SAFETY: the library passes a C string.
    let linked = || Image::linked(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).as_ref());
    let image = lock(&OPENING).clone().or_else(linked);
    image.map_or(ptr::null_mut(), |image| Box::into_raw(Box::new(Handle { header: [0; _], image })))
}

unsafe extern "C" fn close(handle: *mut Handle) -> herr_t {
    // SAFETY: the handle came from `open`, and the library is done with it.
    drop(unsafe { Box::from_raw(handle) });
    0
}

extern "C" fn allocate(handle: &Handle, kind: c_int, _: hid_t, length: hsize_t) -> haddr_t {
    handle.image.allocate(length, kind == VALUES)
}

extern "C" fn get_end(handle: &Handle, _: c_int) -> haddr_t {
    handle.image.end()
}

extern "C" fn set_end(handle: &Handle, _: c_int, end: haddr_t) -> herr_t {
    handle.image.set_end(end);
    0
}

extern "C" fn get_length(handle: &Handle, _: c_int) -> haddr_t {
    handle.image.length
}

extern "C" fn get_image(handle: &Handle, _: hid_t, image: &mut *const Arc<Image>) -> herr_t {
    *image = &raw const handle.image;
    0
}

unsafe extern "C" fn read(
    handle: &Handle,
    kind: c_int,
    _: hid_t,
    at: haddr_t,
    length: usize,
    to: *mut c_void,
) -> herr_t {
    if to == decoy() {
        handle.image.sight(at..at.saturating_add(length as u64));
        return 0;
    }
    // SAFETY: any other buffer has room for `length` bytes, which are initialised before they are borrowed.
    let buffer = unsafe {
        to.cast::<u8>().write_bytes(0, length);
        slice::from_raw_parts_mut(to.cast(), length)
    };
    let purpose = match kind {
        METADATA => Purpose::Superblock,
        HEADER => Purpose::Header,
        TREE_NODE => Purpose::TreeNode,
        _ => Purpose::Other,
    };
    if handle.image.read(purpose, at, buffer) { 0 } else { -1 }
}

unsafe extern "C" fn write(
    handle: &Handle,
    _: c_int,
    _: hid_t,
    at: haddr_t,
    length: usize,
    from: *const c_void,
) -> herr_t {
    if from != decoy() {
        // SAFETY: any other buffer holds `length` bytes.
        handle.image.write(at, unsafe { slice::from_raw_parts(from.cast(), length) });
    }
    0
}
