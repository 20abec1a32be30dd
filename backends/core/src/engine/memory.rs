//! Memory for results and for scratch work. Touching fresh pages costs more than filling them, so results get
//! huge pages and scratch buffers are reused.

mod recycled;

use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use bytemuck::Zeroable;
use ndarray::{Array1, Axis};
#[cfg(target_os = "linux")]
use rustix::mm::Advice;

pub use self::recycled::Recycled;
use super::lock;
use crate::{Error, Result, Storage};

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// `length` zeros whose pages are not touched yet; none if the memory cannot be had.
pub fn zeroed<T: Zeroable>(length: usize) -> Option<Vec<T>> {
    if length.saturating_mul(size_of::<T>()) < 2 * HUGE_PAGE {
        return bytemuck::try_zeroed_vec(length).ok();
    }
    // Spare capacity lets the last values lie in a huge page too.
    let mut values = bytemuck::try_zeroed_vec(length.checked_add(HUGE_PAGE / size_of::<T>())?).ok()?;
    #[cfg(target_os = "linux")]
    advise(&mut values, HUGE_PAGE, Advice::LinuxHugepage);
    values.truncate(length);
    Some(values)
}

/// Like [`zeroed`], but from the start of a huge page on. A few megabytes are then filled several times faster.
pub fn zeroed_array<T: Zeroable>(length: usize) -> Option<Array1<T>> {
    if length.saturating_mul(size_of::<T>()) < HUGE_PAGE / 2 {
        return zeroed(length).map(Array1::from_vec);
    }
    let per_page = HUGE_PAGE / size_of::<T>();
    let values = zeroed::<T>(length.max(per_page).checked_add(per_page)?)?;
    let skipped = values.as_ptr().cast::<u8>().align_offset(HUGE_PAGE).div_ceil(size_of::<T>());
    Some(Array1::from_vec(values).slice_axis_move(Axis(0), (skipped..skipped + length).into()))
}

const PAGE: usize = 4096;

/// Has the system provide the pages of `values` now, in one call.
pub(super) fn populate<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    if size_of_val(values) >= 16 * PAGE {
        advise(values, PAGE, Advice::LinuxPopulateWrite);
    }
}

/// For the whole pages of that size within `values`. Only `LinuxFree` may change them, to zeros, until they are written.
#[cfg(target_os = "linux")]
fn advise<T>(values: &mut [T], page: usize, advice: Advice) {
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(page);
    let length = size_of_val(values).saturating_sub(skipped) / page * page;
    // SAFETY: the range lies within `values`. What is freed is not read again before it is written.
    let _ = unsafe { rustix::mm::madvise(start.wrapping_add(skipped).cast(), length, advice) };
}

/// Asks for `length` bytes to be brought into the cache. They need not exist.
#[inline]
pub(super) fn prefetch(start: *const u8, length: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..length).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it never faults.
        unsafe { _mm_prefetch(start.wrapping_add(line).cast(), _MM_HINT_T1) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (start, length);
}

/// Whether the kernel copies slowly between two addresses or file positions. On AMD processors it is five
/// times slower when the destination lies just after the source within a page.
pub(super) fn copies_slowly(from: usize, to: usize) -> bool {
    (1..32).contains(&(to.wrapping_sub(from) % PAGE))
}

/// Aligned for every element type.
type Word = u128;

/// The most bytes kept for reuse by the process.
const MAX_SPARE: usize = 32 << 20;

static SPARE: Mutex<Vec<Vec<Word>>> = Mutex::new(Vec::new());

/// Scratch bytes, aligned for every element type, with whatever an earlier user left in them.
pub struct Buffer {
    words: Vec<Word>,
    used: Range<usize>,
}

impl Buffer {
    /// Takes a spare buffer, or allocates one.
    pub fn new(length: usize) -> Result<Self> {
        let needed = length.div_ceil(size_of::<Word>());
        let mut spare = lock(&SPARE);
        // The newest that fits is the likeliest to be in cache.
        let fits = spare.iter().rposition(|words| (needed..=needed.max(4096) * 8).contains(&words.len()));
        let reused = fits.map(|position| spare.remove(position));
        drop(spare);
        let words = reused.or_else(|| zeroed(needed.next_multiple_of(256)));
        let too_large = || Error::too_large("a block", &[length]);
        Ok(Self { words: words.ok_or_else(too_large)?, used: 0..length })
    }

    /// The `length` bytes of `storage` from `offset` on.
    pub fn read(storage: &dyn Storage, offset: u64, length: usize) -> Result<Self> {
        let mut buffer = Self::new(length.saturating_add(PAGE))?;
        // Half a page away from the source, the copy is at its fastest.
        let start = (offset as usize).wrapping_sub(buffer.as_ptr().addr() + PAGE / 2) % PAGE;
        let start = start - start % size_of::<Word>();
        buffer.used = start..start + length;
        storage.read_at(offset, &mut buffer)?;
        Ok(buffer)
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
        &bytemuck::cast_slice(&self.words)[self.used.clone()]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[self.used.clone()]
    }
}
