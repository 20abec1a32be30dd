//! Memory for results and for scratch work. Touching fresh pages costs more than filling them, so results get
//! huge pages and scratch buffers are reused.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytemuck::Zeroable;

use super::lock;

/// `length` zeros whose pages are not touched yet; none if the memory cannot be had.
pub fn zeroed<T: Zeroable>(length: usize) -> Option<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(length).ok()?;
    prefer_huge_pages(&mut values);
    Some(values)
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(values).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `values`, and this advice does not change what memory holds.
        let _ = unsafe {
            rustix::mm::madvise(start.add(skipped).cast(), length, rustix::mm::Advice::LinuxHugepage)
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}

/// Aligned for every element type.
type Word = u128;

/// The most bytes kept for reuse by the process.
const MAX_SPARE: usize = 32 << 20;

static SPARE: Mutex<Vec<Vec<Word>>> = Mutex::new(Vec::new());

/// Scratch bytes, aligned for every element type, with whatever an earlier user left in them.
pub struct Buffer {
    words: Vec<Word>,
    length: usize,
}

impl Buffer {
    /// Takes a spare buffer, or allocates one.
    pub fn new(length: usize) -> crate::Result<Self> {
        let needed = length.div_ceil(size_of::<Word>());
        let mut spare = lock(&SPARE);
        // The newest that fits is the likeliest to be in cache.
        let fits = spare.iter().rposition(|words| (needed..=needed.max(4096) * 8).contains(&words.len()));
        let reused = fits.map(|position| spare.remove(position));
        drop(spare);
        let words = reused.or_else(|| zeroed(needed.next_multiple_of(256)));
        let too_large = || crate::Error::TooLarge { object: "a block".into(), shape: vec![length] };
        Ok(Self { words: words.ok_or_else(too_large)?, length })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut spare = lock(&SPARE);
        spare.push(std::mem::take(&mut self.words));
        while spare.len() > 256
            || spare.iter().map(|words| size_of_val(&words[..])).sum::<usize>() > MAX_SPARE
        {
            spare.remove(0);
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length]
    }
}
