//! Looking at a file through the page cache, for reads that need a small share of the bytes they span.

use std::fs::File;
use std::ops::{Deref, Range};

use memmap2::{Advice, Mmap, MmapOptions};

use super::memory::HUGE_PAGE;

/// Bytes of a file, mapped for the short time that it takes to pick values out of them.
pub struct Mapping {
    pages: Mmap,
    wanted: Range<usize>,
}

impl Mapping {
    /// None if anything fails. An ordinary read then either works or names the cause.
    pub(crate) fn new(file: &File, range: Range<u64>) -> Option<Self> {
        Self::unloaded(file, range).filter(Self::load)
    }

    /// Brings a range into the page cache, in huge pages if it can, and nothing beyond them.
    pub(crate) fn touch(file: &File, range: Range<u64>) {
        #[cfg(target_os = "linux")]
        if let Some(mapping) = Self::unloaded(file, range) {
            let _ = [Advice::HugePage, Advice::Random].map(|advice| mapping.pages.advise(advice));
            mapping.load();
        }
    }

    fn unloaded(file: &File, range: Range<u64>) -> Option<Self> {
        let file_length =
            file.metadata().ok().map(|metadata| metadata.len()).filter(|&length| length >= range.end)?;
        // Whole huge pages take one page-table entry each.
        let start = range.start - range.start % HUGE_PAGE as u64;
        let end = range.end.next_multiple_of(HUGE_PAGE as u64).min(file_length);
        // SAFETY: committed blocks are never rewritten, and the bytes are only copied out as plain numbers.
        // The file has just been seen to hold them. If another program cuts it in the microseconds that the
        // mapping lives, the process gets SIGBUS; `docs/limits.md` says so.
        let pages = unsafe { MmapOptions::new().offset(start).len((end - start) as usize).map(file) }.ok()?;
        let wanted = (range.start - start) as usize..(range.end - start) as usize;
        Some(Self { pages, wanted })
    }

    /// Brings the pages in now, when a failing disk gives an error and not a signal.
    fn load(&self) -> bool {
        #[cfg(target_os = "linux")]
        return self.pages.advise_range(Advice::PopulateRead, self.wanted.start, self.wanted.len()).is_ok();
        #[cfg(not(target_os = "linux"))]
        false
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.pages[self.wanted.clone()]
    }
}
