//! Dataspaces: shapes, and boxes within them.

use std::ptr;

use hdf5_sys::h5s::{
    H5S_UNLIMITED, H5S_class_t, H5S_seloper_t, H5Screate, H5Screate_simple, H5Sget_simple_extent_dims,
    H5Sget_simple_extent_type, H5Sselect_hyperslab,
};
use openpmd_core::{Dims, MAX_RANK, Region};

use super::{Id, Outcome, check, locked};

pub(super) struct Space(pub(super) Id);

impl Space {
    /// Without axes it is a scalar.
    pub(super) fn new(shape: &[usize], can_grow: bool) -> Outcome<Self> {
        let unlimited = vec![H5S_UNLIMITED; if can_grow { shape.len() } else { 0 }];
        let limits = if can_grow { unlimited.as_ptr() } else { ptr::null() };
        // SAFETY: both lists have one 64-bit number for each axis.
        locked(|| unsafe {
            Id::new(match shape.len() {
                0 => H5Screate(H5S_class_t::H5S_SCALAR),
                rank => H5Screate_simple(rank as i32, shape.as_ptr().cast(), limits),
            })
        })
        .map(Self)
    }

    /// None for a null space, which has no cells and no axes.
    pub(super) fn shape(&self) -> Outcome<Option<Dims>> {
        let mut sides = [0usize; MAX_RANK];
        // SAFETY: the library allows no more axes than we do.
        locked(|| unsafe {
            let rank =
                check(H5Sget_simple_extent_dims(self.0.0, sides.as_mut_ptr().cast(), ptr::null_mut()))?;
            let is_null = rank == 0 && H5Sget_simple_extent_type(self.0.0) == H5S_class_t::H5S_NULL;
            Ok((!is_null).then(|| Dims::from_slice(&sides[..rank as usize])))
        })
    }

    pub(super) fn select(&self, region: &Region) -> Outcome<()> {
        if self.shape()?.is_none_or(|shape| !region.is_within(&shape)) {
            return Err("the dataset has changed its shape".into());
        }
        if region.rank() > 0 {
            let (offset, extent) = (region.offset().as_ptr().cast(), region.extent().as_ptr().cast());
            let set = H5S_seloper_t::H5S_SELECT_SET;
            locked(|| {
                // SAFETY: the region has the rank of the space.
                check(unsafe { H5Sselect_hyperslab(self.0.0, set, offset, ptr::null(), extent, ptr::null()) })
            })?;
        }
        Ok(())
    }
}
