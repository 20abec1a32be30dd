//! Borrowed arrays of any strides, with their element type erased.

use std::marker::PhantomData;

use bytemuck::Pod;
use ndarray::{ArrayView, ArrayViewMut, ArrayViewMut3, Dimension, ShapeBuilder};
use smallvec::{SmallVec, smallvec};

use super::Buffer;
use super::strided::{self, Axis};
use crate::region::copied;
use crate::{Datatype, Dims, Element, Region, Result, Scalar};

type Strides = SmallVec<[isize; 3]>;

/// Invariant: each index within `extent` addresses an initialised element in the memory that the view borrows.
struct Layout {
    start: *mut u8,
    datatype: Datatype,
    extent: Dims,
    /// In bytes.
    strides: Strides,
}

impl Clone for Layout {
    fn clone(&self) -> Self {
        Self { extent: copied(&self.extent), strides: copied(&self.strides), ..*self }
    }
}

impl Layout {
    fn of<T: Element>(start: *const T, extent: &[usize], strides: &[isize]) -> Self {
        // An axis of one element may have any stride.
        let mut strides = copied(strides);
        strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(size_of::<T>() as isize));
        Self { start: start.cast_mut().cast(), datatype: T::DATATYPE, extent: copied(extent), strides }
    }

    /// The leading corner `extent` of a C-order array of shape `outer`, in the `length` bytes at `start`.
    fn within(start: *mut u8, length: usize, datatype: Datatype, outer: &[usize], extent: &[usize]) -> Self {
        assert_eq!(outer.len(), extent.len(), "a box has the rank of its array");
        let mut strides: Strides = smallvec![0; extent.len()];
        let (mut stride, mut needed) = (datatype.size(), datatype.size());
        for ((slot, &side), &count) in strides.iter_mut().zip(outer).zip(extent).rev() {
            *slot = stride as isize;
            needed = needed.saturating_add(count.saturating_sub(1).saturating_mul(stride));
            stride = stride.saturating_mul(side);
        }
        assert!(needed <= length || extent.contains(&0), "the bytes are too few for the box");
        Self { start, datatype, extent: copied(extent), strides }
    }

    fn part(&self, region: &Region) -> Self {
        assert!(region.is_within(&self.extent), "the part lies outside the view");
        let steps = region.offset().iter().zip(&self.strides);
        let skipped = steps
            .fold(0isize, |bytes, (&index, stride)| bytes.wrapping_add(stride.wrapping_mul(index as isize)));
        Self {
            start: self.start.wrapping_offset(skipped),
            datatype: self.datatype,
            extent: copied(region.extent()),
            strides: copied(&self.strides),
        }
    }

    /// The number of bytes, if they follow each other in C order.
    fn contiguous_length(&self) -> Option<usize> {
        let mut axes = self.extent.iter().zip(&self.strides).rev();
        axes.try_fold(self.datatype.size(), |bytes, (&count, &stride)| {
            (count == 1 || (count > 0 && stride == bytes as isize)).then(|| bytes * count)
        })
    }
}

/// Values to read, at any strides.
#[derive(Clone)]
pub struct View<'a>(Layout, PhantomData<&'a [u8]>);

// SAFETY: a view is a shared borrow of plain numbers.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for View<'a> {
    fn from(array: ArrayView<'a, T, D>) -> Self {
        Self(Layout::of(array.as_ptr(), array.shape(), array.strides()), PhantomData)
    }
}

impl<'a> View<'a> {
    /// The box of size `extent` whose first cell is at the start of `bytes`, within a C-order array of shape
    /// `outer`.
    ///
    /// # Panics
    /// If `bytes` ends before the box does.
    pub fn from_bytes(bytes: &'a [u8], datatype: Datatype, outer: &[usize], extent: &[usize]) -> Self {
        Self(Layout::within(bytes.as_ptr().cast_mut(), bytes.len(), datatype, outer, extent), PhantomData)
    }

    /// One value in every cell.
    pub fn repeat(value: &'a Scalar, extent: &[usize]) -> Self {
        let (start, strides) = (value.as_bytes().as_ptr().cast_mut(), smallvec![0; extent.len()]);
        Self(Layout { start, datatype: value.datatype(), extent: copied(extent), strides }, PhantomData)
    }

    /// The element type.
    pub fn datatype(&self) -> Datatype {
        self.0.datatype
    }

    /// The number of cells along each axis.
    pub fn extent(&self) -> &[usize] {
        &self.0.extent
    }

    /// The number of bytes that the values take when packed.
    pub fn packed_length(&self) -> usize {
        self.0.extent.iter().fold(self.0.datatype.size(), |bytes, &count| bytes.saturating_mul(count))
    }

    /// The same values with the order of the axes reversed.
    #[must_use]
    pub fn reversed_axes(mut self) -> Self {
        self.0.extent.reverse();
        self.0.strides.reverse();
        self
    }

    /// A box of the values.
    ///
    /// # Panics
    /// If it reaches outside the view.
    #[must_use]
    pub fn part(&self, region: &Region) -> Self {
        Self(self.0.part(region), PhantomData)
    }

    /// The bytes, if they are packed in C order already.
    pub fn as_packed(&self) -> Option<&'a [u8]> {
        // SAFETY: contiguous elements leave no gap, and element types have no uninitialised bytes.
        self.0.contiguous_length().map(|length| unsafe { std::slice::from_raw_parts(self.0.start, length) })
    }

    /// Calls `consume` with the values packed in C order and aligned, copying them only if they are not.
    pub fn with_packed<T>(&self, consume: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let alignment = crate::with_element!(self.datatype(), T => align_of::<T>());
        if let Some(bytes) = self.as_packed().filter(|bytes| bytes.as_ptr().addr().is_multiple_of(alignment))
        {
            return consume(bytes);
        }
        let mut bytes = Buffer::new(self.packed_length())?;
        self.pack_into(&mut bytes);
        consume(&bytes)
    }

    /// Whether packing has to transpose, and so works best on thick slabs.
    pub(super) fn is_transposed(&self) -> bool {
        let mut strides = self.0.strides.iter().zip(&self.0.extent).filter(|(_, count)| **count > 1);
        let last = strides.next_back().map_or(0, |(stride, _)| stride.unsigned_abs());
        strides.any(|(stride, _)| stride.unsigned_abs() < last)
    }

    /// Copies the values to the start of `bytes`, in C order.
    ///
    /// # Panics
    /// If `bytes` is too short.
    pub fn pack_into(&self, bytes: &mut [u8]) {
        self.place_into(bytes, self.extent());
    }

    /// Copies the values into a C-order array of shape `outer`, the first of them to the start of `bytes`.
    ///
    /// # Panics
    /// If `bytes` is too short.
    pub fn place_into(&self, bytes: &mut [u8], outer: &[usize]) {
        let layout = Layout::within(bytes.as_mut_ptr(), bytes.len(), self.datatype(), outer, self.extent());
        ViewMut(layout, PhantomData).assign(self);
    }
}

/// An array for the engine to fill, at any strides.
///
/// It can be written only with valid elements: not every byte is a `bool`.
pub struct ViewMut<'a>(Layout, PhantomData<&'a mut [u8]>);

// SAFETY: a mutable view is an exclusive borrow of plain numbers.
unsafe impl Send for ViewMut<'_> {}
// SAFETY: a shared one allows no access but through the unsafe `part`.
unsafe impl Sync for ViewMut<'_> {}

impl<'a, T: Element, D: Dimension> From<ArrayViewMut<'a, T, D>> for ViewMut<'a> {
    fn from(mut array: ArrayViewMut<'a, T, D>) -> Self {
        Self(Layout::of(array.as_mut_ptr(), array.shape(), array.strides()), PhantomData)
    }
}

impl<'a> ViewMut<'a> {
    /// A packed C-order array at the start of `bytes`.
    ///
    /// # Panics
    /// If `bytes` is too short.
    pub fn from_bytes(bytes: &'a mut [u8], datatype: Datatype, extent: &[usize]) -> Self {
        Self(Layout::within(bytes.as_mut_ptr(), bytes.len(), datatype, extent, extent), PhantomData)
    }

    /// The element type.
    pub fn datatype(&self) -> Datatype {
        self.0.datatype
    }

    /// The number of cells along each axis.
    pub fn extent(&self) -> &[usize] {
        &self.0.extent
    }

    /// The array with its type, if that is `T`, and it has three axes that run forwards with packed rows.
    pub fn as_volume<T: Element + Pod>(&mut self) -> Option<ArrayViewMut3<'_, T>> {
        let (extent, start) = (<[usize; 3]>::try_from(self.extent()).ok()?, self.0.start.cast::<T>());
        let strides =
            <[isize; 3]>::try_from(&self.0.strides[..]).ok()?.map(|bytes| bytes / size_of::<T>() as isize);
        let is_suited = self.datatype() == T::DATATYPE && start.is_aligned() && !extent.contains(&0);
        (is_suited && strides[0] > 0 && strides[1] > 0 && strides[2] == 1).then(|| {
            // SAFETY: the layout is valid for elements of this type, and the borrow is exclusive.
            unsafe { ArrayViewMut3::from_shape_ptr(extent.strides(strides.map(isize::unsigned_abs)), start) }
        })
    }

    /// A box of the array, for one of several threads.
    ///
    /// # Safety
    /// Parts that are alive at the same time must not share a cell.
    pub(super) unsafe fn part(&self, region: &Region) -> ViewMut<'_> {
        ViewMut(self.0.part(region), PhantomData)
    }

    /// The bytes, if they are packed in C order and any value of them is valid.
    pub fn into_packed(self) -> Option<&'a mut [u8]> {
        let length = self.0.contiguous_length().filter(|_| self.datatype() != Datatype::Bool)?;
        // SAFETY: contiguous elements leave no gap, the borrow is exclusive, and bools were ruled out.
        Some(unsafe { std::slice::from_raw_parts_mut(self.0.start, length) })
    }

    pub(super) fn assign(&mut self, values: &View<'_>) {
        let (to, from) = (&self.0, &values.0);
        assert!(to.extent == from.extent && to.datatype.is_stored_like(from.datatype), "the arrays differ");
        let axes = (to.extent.iter().zip(&to.strides).zip(&from.strides))
            .map(|((&length, &to), &from)| Axis { length, to, from });
        // SAFETY: both layouts are valid over this extent, and an exclusive borrow overlaps no other.
        unsafe { strided::copy(to.start, from.start, to.datatype.size(), axes) }
    }
}
