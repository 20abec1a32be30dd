//! Reading and writing attributes.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

use bytemuck::Zeroable;
use hdf5_sys::h5::{H5_index_t, H5_iter_order_t, herr_t};
use hdf5_sys::h5a::{H5Acreate2, H5Aget_space, H5Aget_type, H5Aiterate2, H5Aopen, H5Aread, H5Awrite};
#[cfg(not(hdf5_1_12))]
use hdf5_sys::h5d::H5Dvlen_reclaim as reclaim;
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::H5P_DEFAULT;
#[cfg(hdf5_1_12)]
use hdf5_sys::h5t::H5Treclaim as reclaim;
use hdf5_sys::h5t::{
    H5T_C_S1, H5T_class_t, H5T_str_t, H5Tcopy, H5Tget_class, H5Tget_size, H5Tget_strpad, H5Tis_variable_str,
    H5Tset_size,
};
use openpmd_core::engine::zeroed;
use openpmd_core::{Attribute, Attributes, Dims, Scalar, Values, volume};

use super::space::Space;
use super::types::{Reading, native};
use super::{Id, Object, Outcome, c_string, check, locked, strings};

impl Object {
    /// The attributes that hold numbers or text. `path` is for the warning about others.
    pub(crate) fn attributes(&self, path: &str) -> Outcome<Attributes> {
        let mut attributes = Attributes::new();
        // SAFETY: the names are C strings.
        locked(|| unsafe {
            for name in self.attribute_names()? {
                if let Some(value) = read(self, &Id::new(H5Aopen(self.0.0, name.as_ptr(), H5P_DEFAULT))?)? {
                    attributes.insert(name.to_string_lossy().into_owned().into(), value);
                } else {
                    tracing::warn!(
                        "attribute {name:?} of {path} holds neither numbers nor text, and is left out"
                    );
                }
            }
            Ok(attributes)
        })
    }

    /// Adds an attribute that the object does not have.
    pub(crate) fn add_attribute(&self, name: &str, value: &Attribute) -> Outcome<()> {
        let name = c_string(name)?;
        let write = |datatype: &Id, count: usize, bytes: &[u8]| {
            let is_list = matches!(value, Attribute::Array(_) | Attribute::Texts(_));
            let space = Space::new(&[count][..is_list.into()], false)?;
            // SAFETY: each caller below passes `count` elements of the type.
            unsafe { self.write_attribute(&name, datatype, &space, bytes.as_ptr().cast()) }
        };
        locked(|| {
            if let Some((datatype, bytes)) = value.raw() {
                return write(native(datatype)?, bytes.len() / datatype.size(), bytes);
            }
            // Strings of variable length break yt, the viewer and the standard's validator.
            let texts = value.texts().unwrap_or_default();
            let width = texts.iter().map(String::len).max().unwrap_or(0) + 1;
            let mut bytes = room(texts.len(), width)?;
            for (slot, text) in bytes.chunks_mut(width).zip(texts) {
                slot[..text.len()].copy_from_slice(text.as_bytes());
            }
            write(&string_type(width)?, texts.len(), &bytes)
        })
    }

    /// Adds the attributes of `source` that are `wanted`, whatever their type and shape.
    pub(crate) fn copy_attributes(&self, source: &Self, wanted: impl Fn(&str) -> bool) -> Outcome<()> {
        // SAFETY: the name is a C string, and the buffer has room for all cells, aligned. What the library has
        // allocated for cells of variable length is freed once.
        let copy = |name: &CString| unsafe {
            let old = Id::new(H5Aopen(source.0.0, name.as_ptr(), H5P_DEFAULT))?;
            let (stored, space) = (Id::new(H5Aget_type(old.0))?, Space(Id::new(H5Aget_space(old.0))?));
            // The stored type may be a named one, which belongs to the other file.
            let datatype = Id::new(H5Tcopy(stored.0))?;
            let count = space.shape()?.map_or(0, |shape| volume(&shape).unwrap_or(usize::MAX));
            if check(H5Tis_variable_str(stored.0))? > 0 {
                let texts = strings::read(&*source.image()?, &old, &stored, count)?;
                let pointers: Vec<_> = texts.iter().map(|text| text.as_ptr()).collect();
                return self.write_attribute(name, &datatype, &space, pointers.as_ptr().cast());
            }
            let mut cells: Vec<u64> = room(count, H5Tget_size(datatype.0).div_ceil(8))?;
            check(H5Aread(old.0, datatype.0, cells.as_mut_ptr().cast()))?;
            let written = self.write_attribute(name, &datatype, &space, cells.as_ptr().cast());
            reclaim(datatype.0, space.0.0, H5P_DEFAULT, cells.as_mut_ptr().cast());
            written
        };
        locked(|| {
            source.attribute_names()?.iter().filter(|name| wanted(&name.to_string_lossy())).try_for_each(copy)
        })
    }

    /// # Safety
    /// `cells` points to an element of `datatype` for each cell of `space`.
    unsafe fn write_attribute(
        &self,
        name: &CStr,
        datatype: &Id,
        space: &Space,
        cells: *const c_void,
    ) -> Outcome<()> {
        // SAFETY: the name is a C string, and the caller vouches for the cells.
        locked(|| unsafe {
            let id = Id::new(H5Acreate2(
                self.0.0,
                name.as_ptr(),
                datatype.0,
                space.0.0,
                H5P_DEFAULT,
                H5P_DEFAULT,
            ))?;
            check(H5Awrite(id.0, datatype.0, cells)).map(drop)
        })
    }

    fn attribute_names(&self) -> Outcome<Vec<CString>> {
        unsafe extern "C" fn collect<Info>(
            _: hid_t,
            name: *const c_char,
            _: *const Info,
            names: *mut c_void,
        ) -> herr_t {
            // SAFETY: the library passes a C string, and the list given below.
            unsafe { (*names.cast::<Vec<CString>>()).push(CStr::from_ptr(name).into()) };
            0
        }
        let mut names = Vec::<CString>::new();
        let (index, order) = (H5_index_t::H5_INDEX_NAME, H5_iter_order_t::H5_ITER_NATIVE);
        // SAFETY: `collect` is given the list that it expects.
        locked(|| unsafe {
            check(H5Aiterate2(
                self.0.0,
                index,
                order,
                ptr::null_mut(),
                Some(collect),
                (&raw mut names).cast(),
            ))
        })?;
        Ok(names)
    }
}

fn string_type(width: usize) -> Outcome<Id> {
    // SAFETY: the calls take no pointers.
    unsafe {
        let id = Id::new(H5Tcopy(*H5T_C_S1))?;
        check(H5Tset_size(id.0, width))?;
        Ok(id)
    }
}

pub(super) fn room<T: Zeroable>(count: usize, width: usize) -> Outcome<Vec<T>> {
    count.checked_mul(width).and_then(zeroed).ok_or_else(|| "an attribute is too large".into())
}

/// Arrays of several axes become lists.
fn read(owner: &Object, attribute: &Id) -> Outcome<Option<Attribute>> {
    // SAFETY: the buffer has room for all cells in the type that is asked for.
    unsafe {
        let stored = Id::new(H5Aget_type(attribute.0))?;
        let shape = Space(Id::new(H5Aget_space(attribute.0))?).shape()?;
        let is_scalar = shape.as_ref().is_some_and(Dims::is_empty);
        let count = shape.map_or(0, |shape| volume(&shape).unwrap_or(usize::MAX));
        if H5Tget_class(stored.0) == H5T_class_t::H5T_STRING {
            let mut texts = read_texts(owner, attribute, &stored, count)?;
            return Ok(Some(texts.pop_if(|_| is_scalar).map_or(Attribute::Texts(texts), Attribute::Text)));
        }
        let Some(reading) = Reading::of(&stored)? else { return Ok(None) };
        let mut bytes: Vec<u8> = room(count, reading.datatype.size())?;
        check(H5Aread(attribute.0, reading.memory()?.0, bytes.as_mut_ptr().cast()))?;
        Ok(if is_scalar {
            Some(Scalar::from_bytes(reading.datatype, &bytes).into())
        } else {
            Values::from_bytes(reading.datatype, bytes).map(Attribute::Array)
        })
    }
}

fn read_texts(owner: &Object, attribute: &Id, stored: &Id, count: usize) -> Outcome<Vec<String>> {
    // SAFETY: the buffer has room for all cells.
    unsafe {
        if check(H5Tis_variable_str(stored.0))? > 0 {
            let texts = strings::read(&*owner.image()?, attribute, stored, count)?;
            return Ok(texts.iter().map(|text| text.to_string_lossy().into()).collect());
        }
        let width = H5Tget_size(stored.0).max(1);
        let padding: &[char] =
            if H5Tget_strpad(stored.0) == H5T_str_t::H5T_STR_SPACEPAD { &[' '] } else { &[] };
        let mut bytes: Vec<u8> = room(count, width)?;
        check(H5Aread(attribute.0, stored.0, bytes.as_mut_ptr().cast()))?;
        let text = |slot: &[u8]| {
            let used = CStr::from_bytes_until_nul(slot).map_or(slot, CStr::to_bytes);
            String::from_utf8_lossy(used).trim_end_matches(padding).into()
        };
        Ok(bytes.chunks(width).map(text).collect())
    }
}
