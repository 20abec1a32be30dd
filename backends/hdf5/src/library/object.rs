//! Groups, links and comments.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use hdf5_sys::h5::{H5_index_t, H5_iter_order_t, herr_t};
use hdf5_sys::h5f::H5Fget_vfd_handle;
use hdf5_sys::h5g::H5Gcreate2;
use hdf5_sys::h5i::{H5I_type_t, H5Iget_file_id, H5Iget_type, hid_t};
use hdf5_sys::h5l::{H5L_TYPE_HARD, H5L_TYPE_SOFT, H5L_info_t, H5Lexists, H5Lget_val, H5Literate};
use hdf5_sys::h5o::{H5Oget_comment, H5Oopen};
use hdf5_sys::h5p::H5P_DEFAULT;
#[cfg(not(hdf5_1_12))]
use hdf5_sys::h5r::H5R_OBJECT as OBJECT;
#[cfg(hdf5_1_12)]
use hdf5_sys::h5r::H5R_OBJECT1 as OBJECT;
use hdf5_sys::h5r::H5Rcreate;

use super::file::Settings;
use super::{Id, Outcome, c_string, check, locked};
use crate::image::Image;
use crate::structures::{Link, Target};

/// A link's name, its kind, and the address of its object or the length of its value.
type Listed = (CString, c_int, u64);

/// An open group, dataset or named type.
pub(crate) struct Object(pub(super) Id);

impl Object {
    pub(super) fn open(parent: &Id, path: &str) -> Outcome<Self> {
        let path = c_string(path)?;
        // SAFETY: the path is a C string.
        locked(|| Id::new(unsafe { H5Oopen(parent.0, path.as_ptr(), H5P_DEFAULT) })).map(Self)
    }

    pub(super) fn find(parent: &Id, path: &str) -> Outcome<Option<Self>> {
        let name = c_string(path)?;
        // SAFETY: the name is a C string.
        let is_missing = || locked(|| unsafe { H5Lexists(parent.0, name.as_ptr(), H5P_DEFAULT) } == 0);
        Self::open(parent, path)
            .map(Some)
            .or_else(|failure| if is_missing() { Ok(None) } else { Err(failure) })
    }

    pub(crate) fn is_group(&self) -> bool {
        self.kind() == H5I_type_t::H5I_GROUP
    }

    pub(crate) fn is_dataset(&self) -> bool {
        self.kind() == H5I_type_t::H5I_DATASET
    }

    fn kind(&self) -> H5I_type_t {
        // SAFETY: the call takes no pointers.
        locked(|| unsafe { H5Iget_type(self.0.0) })
    }

    /// Where the object's header is, counted from the superblock.
    pub(crate) fn address(&self) -> Outcome<u64> {
        let mut address = 0u64;
        locked(|| {
            // SAFETY: a reference to an object is its address, and the name is a C string.
            check(unsafe { H5Rcreate((&raw mut address).cast(), self.0.0, c".".as_ptr(), OBJECT, -1) })
        })?;
        Ok(address)
    }

    /// The names of a group's links, in no order.
    pub(crate) fn links(&self) -> Outcome<Vec<String>> {
        Ok(self.list()?.iter().map(|(name, ..)| name.to_string_lossy().into()).collect())
    }

    /// A group's links as they are stored. None is followed.
    pub(crate) fn links_with_targets(&self) -> Outcome<Vec<Link>> {
        let link = |(name, kind, number): Listed| {
            let target = if kind == H5L_TYPE_HARD as c_int {
                Target::Object(number)
            } else {
                let mut value = vec![0u8; (number as usize).min(1 << 16)];
                // SAFETY: the name is a C string, and the library writes at most the given number of bytes.
                locked(|| unsafe {
                    check(H5Lget_val(
                        self.0.0,
                        name.as_ptr(),
                        value.as_mut_ptr().cast(),
                        value.len(),
                        H5P_DEFAULT,
                    ))
                })?;
                // A path is stored without its NUL.
                value.pop_if(|_| kind == H5L_TYPE_SOFT as c_int);
                Target::Path(kind as u8, value)
            };
            Ok(Link { name: name.into_bytes(), target })
        };
        self.list()?.into_iter().map(link).collect()
    }

    fn list(&self) -> Outcome<Vec<Listed>> {
        unsafe extern "C" fn collect(
            _: hid_t,
            name: *const c_char,
            info: *const H5L_info_t,
            all: *mut c_void,
        ) -> herr_t {
            // SAFETY: the library passes a C string, a valid entry, and the list given below. The kind may be one that
            // the enum lacks, and each member of the union begins with an address or a length.
            unsafe {
                let (kind, number) = ((&raw const (*info).type_).cast(), (&raw const (*info).u).cast());
                (*all.cast::<Vec<Listed>>()).push((
                    CStr::from_ptr(name).into(),
                    ptr::read(kind),
                    ptr::read(number),
                ));
            }
            0
        }
        let mut all = Vec::<Listed>::new();
        let (index, order) = (H5_index_t::H5_INDEX_NAME, H5_iter_order_t::H5_ITER_NATIVE);
        // SAFETY: `collect` is given the list that it expects.
        locked(|| unsafe {
            check(H5Literate(self.0.0, index, order, ptr::null_mut(), Some(collect), (&raw mut all).cast()))
        })?;
        Ok(all)
    }

    pub(crate) fn create_group(&self, name: &str) -> Outcome<Self> {
        let (name, settings) = (c_string(name)?, Settings::get()?);
        locked(|| {
            // SAFETY: the name is a C string.
            Id::new(unsafe {
                H5Gcreate2(self.0.0, name.as_ptr(), H5P_DEFAULT, settings.group.0, H5P_DEFAULT)
            })
        })
        .map(Self)
    }

    /// Empty if the object has none.
    pub(crate) fn comment(&self) -> Outcome<String> {
        let read = |text: &mut [u8]| {
            // SAFETY: the library writes at most the given number of bytes.
            locked(|| check(unsafe { H5Oget_comment(self.0.0, text.as_mut_ptr().cast(), text.len()) }))
        };
        let mut text = vec![0u8; 128];
        let length = read(&mut text)? as usize;
        if length >= text.len() {
            text.resize(length + 1, 0);
            read(&mut text)?;
        }
        Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into())
    }

    #[allow(deprecated, reason = "other programs would list and copy an attribute")]
    pub(crate) fn set_comment(&self, text: &str) -> Outcome<()> {
        let text = c_string(text)?;
        // SAFETY: the text is a C string.
        locked(|| check(unsafe { hdf5_sys::h5o::H5Oset_comment(self.0.0, text.as_ptr()) }).map(drop))
    }

    /// The file that holds the object, which after an external link is not the one that was opened.
    pub(crate) fn image(&self) -> Outcome<Arc<Image>> {
        let mut image: *const Arc<Image> = ptr::null();
        // SAFETY: linked files inherit our driver, whose handle points to an image while the file is open.
        locked(|| unsafe {
            let file = Id::new(H5Iget_file_id(self.0.0))?;
            check(H5Fget_vfd_handle(file.0, H5P_DEFAULT, (&raw mut image).cast()))?;
            image.as_ref().cloned().ok_or_else(|| "the library has lost the file".into())
        })
    }
}
