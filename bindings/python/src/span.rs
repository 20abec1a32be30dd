//! Spans, and the arrays over them, which turn read-only when writing to them would be in vain.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use numpy::PyUntypedArray;
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE};
use openpmd::backend::engine::lock;
use pyo3::prelude::*;

use crate::arrays::{self, Array};
use crate::errors::Raise;

/// Memory for a box of a component. What it holds at the next flush, or when the iteration is closed, is stored.
#[pyclass(frozen, name = "Dynamic_Memory_View", module = "openpmd")]
pub(crate) struct Span {
    memory: openpmd_compat::Span,
    /// The arrays that were handed out. They refer to this object, so the list is emptied when the span ends.
    arrays: Arc<Mutex<Vec<Py<PyUntypedArray>>>>,
}

impl Span {
    pub(crate) fn new(memory: openpmd_compat::Span) -> Self {
        let arrays = Arc::<Mutex<Vec<_>>>::default();
        let at_end = arrays.clone();
        memory.on_end(move || std::mem::take(&mut *lock(&at_end)).iter().for_each(freeze));
        Self { memory, arrays }
    }
}

#[pymethods]
impl Span {
    /// The memory, as an array that starts out as zeros. Fill it before the next flush, which makes it read-only.
    fn current_buffer<'py>(this: &Bound<'py, Self>) -> PyResult<Array<'py>> {
        let Self { memory, arrays } = this.get();
        let (owner, start) = (this.clone().into_any(), memory.as_mut_ptr());
        // SAFETY: a span's memory is aligned, has this type and extent, and lives as long as the span.
        let array = unsafe { arrays::over(owner, start, memory.datatype(), memory.extent()) }?;
        // Checked under the lock, so that no array is listed after the end.
        let mut arrays = lock(arrays);
        let is_pending = memory.check_pending();
        // A loop may ask for each cell, while its variable still has the array of the round before.
        let recent = arrays.len().saturating_sub(2)..;
        // SAFETY: the list keeps the array alive.
        let is_unused = |old: &mut Py<_>| unsafe { pyo3::ffi::Py_REFCNT(old.as_ptr()) } == 1;
        let unused: Vec<_> = arrays.extract_if(recent, is_unused).collect();
        arrays.extend(is_pending.is_ok().then(|| array.clone().unbind()));
        drop((arrays, unused));
        is_pending.or_raise().map(|()| array)
    }
}

/// Makes an array read-only, without waiting for the interpreter: the thread that has that may wait for the series.
fn freeze(array: &Py<PyUntypedArray>) {
    // SAFETY: the reference keeps the array alive. No other thread may use it while its span is being stored.
    let flags = unsafe {
        AtomicI32::from_ptr(&raw mut (*npyffi::_PyArray_GET_ITEM_DATA(array.as_ptr().cast())).flags)
    };
    flags.fetch_and(!NPY_ARRAY_WRITEABLE, Relaxed);
}
