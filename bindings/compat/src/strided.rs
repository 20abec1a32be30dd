//! Arrays in another language's memory.

use std::marker::PhantomData;

use openpmd::backend::engine::View;
use openpmd::backend::{Dims, MAX_RANK, volume};
use openpmd::ndarray::{ArrayViewD, ArrayViewMutD, Axis, IxDyn, ShapeBuilder, StrideShape};
use openpmd::{Datatype, Element, Error, Result, with_element};
use smallvec::SmallVec;

/// A borrowed array of any element type and strides, to store from or load into.
#[derive(Debug)]
pub struct Strided<'a> {
    start: *mut u8,
    datatype: Datatype,
    extent: Dims,
    /// In elements. None for C order.
    strides: Option<SmallVec<[isize; 3]>>,
    memory: PhantomData<&'a mut [u8]>,
}

// SAFETY: it is a borrow of plain numbers.
unsafe impl Send for Strided<'_> {}

impl<'a> Strided<'a> {
    /// The array whose first cell is at `start`, with strides in bytes, or none for C order.
    ///
    /// # Errors
    /// If the elements are not aligned, or the strides are no multiples of their size.
    ///
    /// # Safety
    /// For `'a`, every cell is valid to read and nothing else writes to it. For a load, every cell is also valid to
    /// write, no two share an address, and nothing else reads them.
    pub unsafe fn new(
        start: *mut u8,
        datatype: Datatype,
        extent: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        let refuse = |reason| Err(Error::invalid_use("the array", reason));
        let (size, alignment) = (datatype.size() as isize, with_element!(datatype, T => align_of::<T>()));
        let nonzero: Dims = extent.iter().map(|&side| side.max(1)).collect();
        let bytes = volume(&nonzero).and_then(|cells| isize::try_from(cells).ok()?.checked_mul(size));
        if bytes.is_none() || extent.len() > MAX_RANK || strides.is_some_and(|all| all.len() != extent.len())
        {
            return refuse("its shape is impossible");
        }
        let mut this = Self { start, datatype, extent: extent.into(), strides: None, memory: PhantomData };
        if extent.contains(&0) {
            this.start = std::ptr::dangling_mut::<u128>().cast();
            return Ok(this);
        }
        // An axis of one cell may have any stride.
        let used =
            || strides.into_iter().flatten().zip(extent).map(|(&s, &side)| if side > 1 { s } else { 0 });
        if start.is_null() || !start.addr().is_multiple_of(alignment) || used().any(|s| s % size != 0) {
            return refuse("it is null, or its elements are not aligned");
        }
        this.strides = strides.map(|_| used().map(|stride| stride / size).collect());
        Ok(this)
    }

    /// The element type.
    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    /// The number of cells along each axis.
    pub fn extent(&self) -> &[usize] {
        &self.extent
    }

    /// The values, for a store.
    pub fn view(&self) -> View<'a> {
        if self.strides.is_none() {
            let length = self.extent.iter().product::<usize>() * self.datatype.size();
            // SAFETY: in C order the cells leave no gap, and `new` was promised that they can be read.
            let bytes = unsafe { std::slice::from_raw_parts(self.start, length) };
            return View::from_bytes(bytes, self.datatype, &self.extent, &self.extent);
        }
        with_element!(self.datatype, T => {
            let (shape, start) = self.ascending::<T>();
            // SAFETY: `new` was promised that the cells can be read for `'a`, and has found them aligned.
            let mut array = unsafe { ArrayViewD::from_shape_ptr(shape, start) };
            self.reversed().for_each(|axis| array.invert_axis(Axis(axis)));
            array.into()
        })
    }

    /// The cells, for a load.
    pub(crate) fn into_target<T: Element>(self) -> ArrayViewMutD<'a, T> {
        let (shape, start) = self.ascending::<T>();
        // SAFETY: `new` was promised that a load has the cells to itself, and has found them aligned.
        let mut array = unsafe { ArrayViewMutD::from_shape_ptr(shape, start) };
        self.reversed().for_each(|axis| array.invert_axis(Axis(axis)));
        array
    }

    /// The bytes, for a load, if they are in C order.
    pub(crate) fn into_packed(self) -> Option<&'a mut [u8]> {
        let length = self.view().as_packed()?.len();
        // SAFETY: packed cells leave no gap, and `new` was promised that a load has them to itself.
        Some(unsafe { std::slice::from_raw_parts_mut(self.start, length) })
    }

    /// ndarray takes no negative strides, so such axes are given from their other end, to be turned round after.
    fn ascending<T: Element>(&self) -> (StrideShape<IxDyn>, *mut T) {
        assert_eq!(T::DATATYPE, self.datatype);
        let (shape, start) = (IxDyn(&self.extent), self.start.cast::<T>());
        let Some(strides) = &self.strides else { return (shape.into(), start) };
        let lowest: isize =
            self.reversed().map(|axis| strides[axis] * (self.extent[axis] as isize - 1)).sum();
        let steps: Dims = strides.iter().map(|stride| stride.unsigned_abs()).collect();
        (shape.strides(IxDyn(&steps)), start.wrapping_offset(lowest))
    }

    fn reversed(&self) -> impl Iterator<Item = usize> {
        self.strides.iter().flatten().enumerate().filter(|(_, stride)| **stride < 0).map(|(axis, _)| axis)
    }
}

impl<'a, T: Element> From<ArrayViewMutD<'a, T>> for Strided<'a> {
    fn from(mut array: ArrayViewMutD<'a, T>) -> Self {
        Self {
            start: array.as_mut_ptr().cast(),
            datatype: T::DATATYPE,
            extent: array.shape().into(),
            strides: (!array.is_empty()).then(|| array.strides().into()),
            memory: PhantomData,
        }
    }
}
