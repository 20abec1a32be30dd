//! `NumPy`'s basic indexing: integers, slices, `...` and `None`.

use openpmd::backend::Dims;
use pyo3::exceptions::{PyIndexError, PyOverflowError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PySlice, PyTuple};
use smallvec::SmallVec;

/// The cells that an index picks, in ascending order along each axis of the component.
#[derive(Default)]
pub(crate) struct Picked {
    pub(crate) offset: Dims,
    pub(crate) counts: Dims,
    pub(crate) steps: Dims,
    /// That of the result, which lacks the axes of integers and has those of `None`.
    pub(crate) shape: Dims,
    /// The axes of the result that run backwards.
    pub(crate) reversed: Dims,
}

impl Picked {
    pub(crate) fn new(key: &Bound<'_, PyAny>, shape: &[usize]) -> PyResult<Self> {
        let items: SmallVec<[_; 4]> = key
            .cast::<PyTuple>()
            .map_or_else(|_| [key.clone()].into_iter().collect(), |all| all.iter().collect());
        let ellipses = items.iter().filter(|item| item.is_instance_of::<PyEllipsis>()).count();
        let used = items.iter().filter(|item| !item.is_none()).count() - ellipses;
        if used > shape.len() || ellipses > 1 {
            return Err(PyIndexError::new_err(format!("too many indices for {} axes", shape.len())));
        }
        let mut picked = Self::default();
        for item in &items {
            let axis = picked.offset.len();
            if item.is_none() {
                picked.shape.push(1);
            } else if item.is_instance_of::<PyEllipsis>() {
                picked.take_whole(&shape[axis..axis + shape.len() - used]);
            } else if let Ok(slice) = item.cast::<PySlice>() {
                let slice = slice.indices(isize::try_from(shape[axis])?)?;
                let (count, step) = (slice.slicelength, slice.step.unsigned_abs());
                let first = if slice.step < 0 {
                    slice.start + slice.step * (count as isize - 1)
                } else {
                    slice.start
                };
                picked.reversed.extend((slice.step < 0 && count > 1).then_some(picked.shape.len()));
                picked.take(
                    if count == 0 { 0 } else { first as usize },
                    count,
                    if count > 1 { step } else { 1 },
                );
                picked.shape.push(count);
            } else {
                picked.take(position(item, axis, shape[axis])?, 1, 1);
            }
        }
        picked.take_whole(&shape[picked.offset.len()..]);
        Ok(picked)
    }

    pub(crate) fn is_box(&self) -> bool {
        self.steps.iter().all(|&step| step == 1)
    }

    fn take(&mut self, first: usize, count: usize, step: usize) {
        self.offset.push(first);
        self.counts.push(count);
        self.steps.push(step);
    }

    fn take_whole(&mut self, sides: &[usize]) {
        for &side in sides {
            self.take(0, side, 1);
            self.shape.push(side);
        }
    }

    /// Turns the axes round that run backwards.
    pub(crate) fn orient<'py>(&self, array: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if self.reversed.is_empty() {
            return Ok(array);
        }
        let py = array.py();
        py.import("numpy")?.call_method1("flip", (array, PyTuple::new(py, &self.reversed)?))
    }
}

fn position(index: &Bound<'_, PyAny>, axis: usize, side: usize) -> PyResult<usize> {
    let outside =
        || PyIndexError::new_err(format!("index {index} is out of bounds for axis {axis} with size {side}"));
    match index.extract::<isize>() {
        Ok(number) if !index.is_instance_of::<PyBool>() => {
            let position = if number < 0 { side.checked_add_signed(number) } else { Some(number as usize) };
            position.filter(|&position| position < side).ok_or_else(outside)
        }
        Err(error) if error.is_instance_of::<PyOverflowError>(index.py()) => Err(outside()),
        _ => Err(PyIndexError::new_err(
            "an index is made of integers, slices, ... and None; for arrays and masks, index the loaded array",
        )),
    }
}
