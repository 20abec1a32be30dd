//! Memory for large results that serves the next one. A loop of loads then saves the system clearing fresh pages,
//! which is a third of each.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use ndarray::Array1;

use super::{HUGE_PAGE, Word, zeroed_array};
use crate::engine::lock;

/// The memory that was dropped last. The system may take its pages back at any time.
static SPARE: Mutex<Option<Array1<Word>>> = Mutex::new(None);

/// Bytes that are aligned for every element type. Each has to be written before it is read.
pub struct Recycled(Array1<Word>);

impl Recycled {
    /// The lengths for which this is worth it, and for which keeping one does no harm.
    pub const LENGTHS: RangeInclusive<usize> = 2 * HUGE_PAGE..=1 << 30;

    /// None if the memory cannot be had.
    pub fn new(length: usize) -> Option<Self> {
        let needed = length.div_ceil(size_of::<Word>());
        let spare = lock(&SPARE).take().filter(|words| (needed..=needed + needed / 2).contains(&words.len()));
        // Species grow from one iteration to the next, and untouched pages cost nothing.
        spare.or_else(|| zeroed_array(needed + needed / 8)).map(Self)
    }

    /// The first byte.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for Recycled {
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        if let Some(words) = self.0.as_slice_mut() {
            super::advise(words, HUGE_PAGE, super::Advice::LinuxFree);
            *lock(&SPARE) = Some(std::mem::take(&mut self.0));
        }
    }
}
