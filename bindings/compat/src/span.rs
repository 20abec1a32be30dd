//! Buffers that the caller fills, and that are stored at the next flush.

mod arena;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use openpmd::backend::engine::{View, lock};
use openpmd::backend::{Dims, volume};
use openpmd::{Datatype, Error, Result};

pub(crate) use self::arena::Arena;
use self::arena::Plot;
use crate::Strided;

/// Values that are stored at the next flush.
pub(crate) enum Pending {
    Span(Span),
    /// The caller's own array, with what keeps it alive.
    Lent {
        values: Strided<'static>,
        _owner: Box<dyn Send>,
    },
}

impl Pending {
    pub(crate) fn view(&self) -> View<'_> {
        match self {
            Self::Span(span) => span.view(),
            Self::Lent { values, .. } => values.view(),
        }
    }

    pub(crate) fn extent(&self) -> &[usize] {
        match self {
            Self::Span(span) => span.extent(),
            Self::Lent { values, .. } => values.extent(),
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Self::Span(span) = self {
            span.0.is_over.store(true, Relaxed);
            if let Some(call) = lock(&span.0.on_end).take() {
                call();
            }
        }
    }
}

/// Zeroed memory for a box of values in C order, from [`Handle::store_span`](crate::Handle::store_span).
///
/// The next flush, or closing the iteration, stores what it then holds. The memory stays valid, and in one place,
/// until then and for as long as any clone is alive.
#[derive(Clone)]
pub struct Span(Arc<Memory>);

struct Memory {
    bytes: Plot,
    datatype: Datatype,
    extent: Dims,
    is_over: AtomicBool,
    on_end: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Span").field(&self.datatype()).field(&self.extent()).finish()
    }
}

impl Span {
    pub(crate) fn new(datatype: Datatype, extent: &[usize], arena: &mut Arena) -> Result<Self> {
        let length = volume(extent).and_then(|cells| cells.checked_mul(datatype.size()));
        let bytes =
            length.and_then(|length| arena.take(length)).ok_or_else(|| Error::too_large("a span", extent))?;
        let (is_over, on_end) = Default::default();
        Ok(Self(Arc::new(Memory { bytes, datatype, extent: extent.into(), is_over, on_end })))
    }

    pub(crate) fn copy_of(values: &View<'_>, arena: &mut Arena) -> Result<Self> {
        let span = Self::new(values.datatype(), values.extent(), arena)?;
        // SAFETY: the span is new, so nothing else uses its memory, which has at least this length.
        values
            .pack_into(unsafe { std::slice::from_raw_parts_mut(span.as_mut_ptr(), values.packed_length()) });
        Ok(span)
    }

    /// The first byte. Nobody may write through it during a flush, or while the iteration is being closed.
    pub fn as_mut_ptr(&self) -> *mut u8 {
        self.0.bytes.as_mut_ptr()
    }

    /// Fails once the span is stored or given up, since what is written to it then would be lost.
    pub fn check_pending(&self) -> Result<()> {
        let reason = "it ended with a flush, or with its iteration; fill it before that";
        if self.0.is_over.load(Relaxed) { Err(Error::invalid_use("the span", reason)) } else { Ok(()) }
    }

    /// Sets what is called when the span ends, unless it has. That may be on any thread, while the series is locked.
    pub fn on_end(&self, call: impl FnOnce() + Send + 'static) {
        *lock(&self.0.on_end) = Some(Box::new(call));
    }

    /// The element type.
    pub fn datatype(&self) -> Datatype {
        self.0.datatype
    }

    /// The number of cells along each axis.
    pub fn extent(&self) -> &[usize] {
        &self.0.extent
    }

    pub(crate) fn view(&self) -> View<'_> {
        // SAFETY: the bytes are initialised, and their writer waits while they are stored.
        let bytes = unsafe { std::slice::from_raw_parts(self.as_mut_ptr(), self.0.bytes.length) };
        View::from_bytes(bytes, self.datatype(), self.extent(), self.extent())
    }
}
