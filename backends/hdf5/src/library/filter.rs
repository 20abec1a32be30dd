//! The list of filters that a dataset records.

use std::ffi::CStr;
use std::ptr;

use hdf5_sys::h5p::{H5Pget_filter2, H5Pget_nfilters, H5Pset_filter};
use hdf5_sys::h5z::{H5Z_FLAG_MANDATORY, H5Z_FLAG_OPTIONAL, H5Zfilter_avail};

use super::{Failure, Id, Outcome, check, locked};
use crate::filters::FLETCHER32;

/// More than any filter of ours has.
const MAX_PARAMETERS: usize = 32;

#[derive(Clone)]
pub(crate) struct Filter {
    pub(crate) number: i32,
    name: String,
    /// HDF5's `cd_values`.
    pub(crate) parameters: Vec<u32>,
}

impl Filter {
    pub(crate) fn new(number: i32, parameters: impl Into<Vec<u32>>) -> Self {
        Self { number, name: String::new(), parameters: parameters.into() }
    }

    /// Fails unless the library can undo the filter.
    pub(crate) fn require(&self) -> Outcome<()> {
        // SAFETY: the call takes no pointers.
        if locked(|| unsafe { H5Zfilter_avail(self.number) }) > 0 {
            return Ok(());
        }
        let name = if self.name.is_empty() { String::new() } else { format!(" ({})", self.name) };
        Err(Failure::Unsupported(format!(
            "it needs HDF5 filter {}{name}; set HDF5_PLUGIN_PATH to a folder with that plugin",
            self.number
        )))
    }

    /// The filters in a dataset's creation `list`.
    pub(super) fn all(list: &Id) -> Outcome<Vec<Self>> {
        let filter = |position| {
            let (mut name, mut words, mut count) = ([0u8; 64], [0; MAX_PARAMETERS], MAX_PARAMETERS);
            let (text, to, none) = (name.as_mut_ptr().cast(), words.as_mut_ptr(), ptr::null_mut());
            // SAFETY: `name` and `words` have the lengths that are given, and the other results are optional.
            let number = check(unsafe {
                H5Pget_filter2(list.0, position, none, &raw mut count, to, name.len(), text, none)
            })?;
            let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
            Ok(Self { number, name, parameters: words[..count.min(MAX_PARAMETERS)].into() })
        };
        // SAFETY: the call takes no pointers.
        (0..check(unsafe { H5Pget_nfilters(list.0) })? as u32).map(filter).collect()
    }

    /// The library records an optional filter as it is given, even if it lacks it or the plugin declines the type.
    pub(super) fn add_to(&self, list: &Id) -> Outcome<()> {
        let flags = if self.number == FLETCHER32 { H5Z_FLAG_MANDATORY } else { H5Z_FLAG_OPTIONAL };
        let words = &self.parameters;
        // SAFETY: the list of parameters has the length that is given.
        check(unsafe { H5Pset_filter(list.0, self.number, flags, words.len(), words.as_ptr()) }).map(drop)
    }
}
