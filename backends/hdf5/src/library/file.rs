//! Opening and creating files, and the settings that all of them share.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::{Arc, OnceLock};

use hdf5_sys::h5d::{H5D_alloc_time_t, H5D_fill_time_t};
use hdf5_sys::h5f::{
    H5F_ACC_RDONLY, H5F_ACC_RDWR, H5F_ACC_TRUNC, H5F_LIBVER_LATEST, H5F_fspace_strategy_t, H5F_libver_t,
    H5Fclose, H5Fcreate, H5Fget_create_plist, H5Fopen,
};
use hdf5_sys::h5g::H5Gcreate_anon;
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5o::H5Oincr_refcount;
use hdf5_sys::h5p::{
    H5P_CLS_DATASET_CREATE, H5P_CLS_FILE_ACCESS, H5P_CLS_FILE_CREATE, H5P_CLS_GROUP_CREATE, H5P_DEFAULT,
    H5Pcreate, H5Pget_file_space_strategy, H5Pget_shared_mesg_nindexes, H5Pset_alloc_time,
    H5Pset_attr_phase_change, H5Pset_driver, H5Pset_fill_time, H5Pset_libver_bounds,
    H5Pset_link_phase_change, H5Pset_obj_track_times,
};
use openpmd_core::Storage;

use super::{Failure, Id, Object, Outcome, check, driver, locked};
use crate::image::Image;

/// Up to this many attributes or links stay in an object's header, which is faster than an index.
pub(crate) const MAX_COMPACT: u32 = 128;

/// Property lists, which take as long to make as the objects that they describe.
pub(super) struct Settings {
    access: Id,
    file: Id,
    pub(super) group: Id,
    pub(super) contiguous: Id,
    pub(super) chunked: Id,
}

impl Settings {
    pub(super) fn get() -> Outcome<&'static Self> {
        static SETTINGS: OnceLock<Settings> = OnceLock::new();
        locked(|| SETTINGS.get().map_or_else(|| Self::new().map(|new| SETTINGS.get_or_init(|| new)), Ok))
    }

    fn new() -> Outcome<Self> {
        // SAFETY: the classes exist once the library is open, and the driver takes no settings.
        unsafe {
            let for_objects = |class: hid_t| {
                let list = Id::new(H5Pcreate(class))?;
                check(H5Pset_obj_track_times(list.0, 0))?;
                check(H5Pset_attr_phase_change(list.0, MAX_COMPACT, MAX_COMPACT))?;
                Ok::<_, Failure>(list)
            };
            let settings = Self {
                access: Id::new(H5Pcreate(*H5P_CLS_FILE_ACCESS))?,
                file: for_objects(*H5P_CLS_FILE_CREATE)?,
                group: for_objects(*H5P_CLS_GROUP_CREATE)?,
                contiguous: for_objects(*H5P_CLS_DATASET_CREATE)?,
                chunked: for_objects(*H5P_CLS_DATASET_CREATE)?,
            };
            let driver = driver::register()?;
            check(H5Pset_driver(settings.access.0, driver.0, ptr::null()))?;
            check(H5Pset_libver_bounds(settings.access.0, H5F_libver_t::H5F_LIBVER_V18, H5F_LIBVER_LATEST))?;
            check(H5Pset_link_phase_change(settings.group.0, MAX_COMPACT, MAX_COMPACT))?;
            // The values are in place before the dataset is created.
            check(H5Pset_alloc_time(settings.contiguous.0, H5D_alloc_time_t::H5D_ALLOC_TIME_EARLY))?;
            check(H5Pset_fill_time(settings.contiguous.0, H5D_fill_time_t::H5D_FILL_TIME_NEVER))?;
            Ok(settings)
        }
    }
}

pub(crate) struct File(Id);

impl File {
    pub(crate) fn open(image: &Arc<Image>) -> Outcome<Self> {
        Self::with_flags(image, H5F_ACC_RDONLY)
    }

    /// Opens an image to change it. An empty one becomes a new file.
    pub(crate) fn edit(image: &Arc<Image>) -> Outcome<Self> {
        Self::with_flags(image, if image.length == 0 { H5F_ACC_TRUNC } else { H5F_ACC_RDWR })
    }

    fn with_flags(image: &Arc<Image>, flags: u32) -> Outcome<Self> {
        // The library looks for linked files beside this name.
        let name = CString::new(image.file.path().as_os_str().as_bytes()).unwrap_or_default();
        let Settings { access, file, .. } = Settings::get()?;
        // SAFETY: the name is a C string.
        driver::opening(image, || unsafe {
            Id::new(match flags {
                H5F_ACC_TRUNC => H5Fcreate(name.as_ptr(), flags, file.0, access.0),
                _ => H5Fopen(name.as_ptr(), flags, access.0),
            })
        })
        .map(Self)
    }

    pub(crate) fn object(&self, path: &str) -> Outcome<Object> {
        Object::open(&self.0, path)
    }

    /// The object at `path`, whose parent is a group; none if there is no such link.
    pub(crate) fn find(&self, path: &str) -> Outcome<Option<Object>> {
        Object::find(&self.0, path)
    }

    /// Whether the file has tables of its free space or of shared messages, which any addition has to change in place.
    pub(crate) fn has_global_tables(&self) -> Outcome<bool> {
        let (mut strategy, mut persists, mut shared) =
            (H5F_fspace_strategy_t::H5F_FSPACE_STRATEGY_NONE, 0, 0);
        // SAFETY: each pointer is to one value, and the threshold is optional.
        locked(|| unsafe {
            let list = Id::new(H5Fget_create_plist(self.0.0))?;
            check(H5Pget_file_space_strategy(list.0, &raw mut strategy, &raw mut persists, ptr::null_mut()))?;
            check(H5Pget_shared_mesg_nindexes(list.0, &raw mut shared))
        })?;
        Ok(strategy == H5F_fspace_strategy_t::H5F_FSPACE_STRATEGY_PAGE || persists != 0 || shared > 0)
    }

    /// A group that stays in the file, although the library knows of no link to it.
    pub(crate) fn create_unnamed_group(&self) -> Outcome<Object> {
        let settings = Settings::get()?;
        // SAFETY: the calls take no pointers.
        locked(|| unsafe {
            let group = Id::new(H5Gcreate_anon(self.0.0, settings.group.0, H5P_DEFAULT))?;
            check(H5Oincr_refcount(group.0))?;
            Ok(Object(group))
        })
    }

    /// Hands all changes to the image. The file's objects have been dropped.
    pub(crate) fn close(self) -> Outcome<()> {
        let id = std::mem::ManuallyDrop::new(self.0);
        // SAFETY: the identifier is not closed again.
        locked(|| check(unsafe { H5Fclose(id.0) }).map(drop))
    }
}
