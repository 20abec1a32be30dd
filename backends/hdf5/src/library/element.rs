//! The element of a dataset: a number, or an `H5T_ARRAY` of numbers, which may be nested.

use hdf5_sys::h5t::{H5T_class_t, H5Tarray_create2, H5Tcopy, H5Tget_array_dims2, H5Tget_class, H5Tget_super};
use openpmd_core::{Dims, MAX_RANK};

use super::types::Reading;
use super::{Failure, Id, Outcome, check, locked};

pub(super) struct Element {
    pub(super) number: Reading,
    /// Whether the stored bytes need no conversion.
    pub(super) is_verbatim: bool,
    /// The shape of each array, the outermost first.
    nesting: Vec<Dims>,
}

impl Element {
    pub(super) fn of(mut stored: Id) -> Outcome<Self> {
        let (mut nesting, mut sides) = (Vec::new(), [0usize; MAX_RANK]);
        // SAFETY: the library allows an array no more axes than `sides` has.
        locked(|| unsafe {
            while H5Tget_class(stored.0) == H5T_class_t::H5T_ARRAY {
                let rank = check(H5Tget_array_dims2(stored.0, sides.as_mut_ptr().cast()))? as usize;
                if sides[..rank].contains(&0) {
                    return Err("its elements are empty arrays".into());
                }
                nesting.push(Dims::from_slice(&sides[..rank]));
                stored = Id::new(H5Tget_super(stored.0))?;
            }
            let unknown = || Failure::Unsupported("its elements are not numbers or arrays of them".into());
            let number = Reading::of(&stored)?.ok_or_else(unknown)?;
            Ok(Self { is_verbatim: number.is_verbatim(&stored)?, number, nesting })
        })
    }

    /// Empty for a number.
    pub(super) fn shape(&self) -> Dims {
        self.nesting.iter().flatten().copied().collect()
    }

    /// The type to ask the library for.
    pub(super) fn memory(&self) -> Outcome<Id> {
        let number = array_of(self.number.memory()?, &[])?;
        self.nesting.iter().rev().try_fold(number, |inner, shape| array_of(&inner, shape))
    }
}

/// Without axes it is `inner` itself.
pub(super) fn array_of(inner: &Id, shape: &[usize]) -> Outcome<Id> {
    // SAFETY: the list has one 64-bit number for each axis.
    locked(|| unsafe {
        Id::new(match shape.len() {
            0 => H5Tcopy(inner.0),
            rank => H5Tarray_create2(inner.0, rank as u32, shape.as_ptr().cast()),
        })
    })
}
