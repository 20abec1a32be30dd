//! Zeroed memory for spans. Boxes of the usual sizes are too small for huge pages of their own, and touching
//! small ones would cost more than storing the values. So they are cut from larger slabs.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::Arc;

use openpmd::backend::engine::zeroed_array;
use openpmd::ndarray::Array1;

/// Aligned for every element type.
type Word = UnsafeCell<u128>;

const SLAB_BYTES: usize = 16 << 20;

/// The lengths that share slabs. Each keeps its whole slab alive.
const SHARING: Range<usize> = 32 << 10..SLAB_BYTES / 4;

struct Slab(Array1<Word>);

// SAFETY: safe code only reads the words. Whoever writes through `Plot::as_mut_ptr` has to keep clear of that.
unsafe impl Sync for Slab {}

/// Bytes that are handed out only once.
pub(super) struct Plot {
    slab: Arc<Slab>,
    start: usize,
    pub(super) length: usize,
}

impl Plot {
    fn alone(length: usize) -> Option<Self> {
        Some(Self {
            slab: Arc::new(Slab(zeroed_array(length.div_ceil(size_of::<Word>()))?)),
            start: 0,
            length,
        })
    }

    pub(super) fn as_mut_ptr(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.slab.0.as_ptr()).cast::<u8>().wrapping_add(self.start)
    }
}

/// What is left of the newest slab.
#[derive(Default)]
pub(crate) struct Arena(Option<Plot>);

impl Arena {
    /// None if the memory cannot be had.
    pub(super) fn take(&mut self, length: usize) -> Option<Plot> {
        if !SHARING.contains(&length) {
            return Plot::alone(length);
        }
        let room = length.next_multiple_of(size_of::<Word>());
        let rest = self.0.take().filter(|rest| rest.length >= room).or_else(|| Plot::alone(SLAB_BYTES))?;
        self.0 = Some(Plot { slab: rest.slab.clone(), start: rest.start + room, length: rest.length - room });
        Some(Plot { length, ..rest })
    }
}
