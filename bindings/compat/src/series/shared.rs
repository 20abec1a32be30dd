//! The reading and the writing side of an open series, behind their locks.

use std::ops::RangeBounds;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::UNIX_EPOCH;

use openpmd::backend::engine::lock;
use openpmd::{Error, Options, Result};

use crate::Access;
use crate::options::says_nothing;
use crate::process::Process;
use crate::reading::{Reading, Stored};
use crate::writing::Writing;

/// What all handles of a series have in common. Locks are taken in the order `writing`, a tree, `reading`.
pub(crate) struct Shared {
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
    pub(crate) option_text: String,
    pub(super) opening: u128,
    process: Process,
    /// For reading on this rank alone.
    options: Options,
    /// When writing, it is opened to read back.
    pub(super) reading: Mutex<Option<Reading>>,
    pub(super) writing: Option<Mutex<Writing>>,
    is_closed: AtomicBool,
    /// The last options of a flush, which were found valid.
    flush_options: Mutex<String>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // Dropping it would remove the parent's unfinished files.
            std::mem::forget(self.writing.take());
        }
        self.finish(false);
    }
}

impl Shared {
    pub(crate) fn new(path: PathBuf, access: Access, option_text: &str, options: Options) -> Self {
        let (reading, is_closed, flush_options) = Default::default();
        let (option_text, opening) =
            (option_text.into(), UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let process = Process::current();
        Self {
            path,
            access,
            option_text,
            opening,
            process,
            options,
            reading,
            writing: None,
            is_closed,
            flush_options,
        }
    }

    pub(crate) fn of_checkpoint(path: &Path, writing: Writing) -> Self {
        let mut this = Self::new(path.into(), Access::Append, "{}", Options::new());
        this.writing = Some(Mutex::new(writing));
        this
    }

    /// The writing side, unless it belongs to the parent of this process.
    pub(super) fn own_writing(&self) -> Option<&Mutex<Writing>> {
        self.writing.as_ref().filter(|_| !self.is_inherited())
    }

    pub(crate) fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }

    pub(crate) fn check_process(&self) -> Result<()> {
        self.process.check(self.path.display())
    }

    pub(super) fn finish(&self, has_failed: bool) {
        if self.own_writing().is_none() {
            return;
        }
        let end = if std::thread::panicking() {
            Writing::abandon_all
        } else if has_failed {
            Writing::close_after_failure
        } else {
            Writing::close_unasked
        };
        if let Err(error) = self.close(end) {
            eprintln!("openpmd: {} could not be finished: {error}", self.path.display());
        }
    }

    pub(super) fn close(&self, end: fn(&mut Writing) -> Result<()>) -> Result<()> {
        if self.is_closed.swap(true, Relaxed) {
            return Ok(());
        }
        *lock(&self.reading) = None;
        self.own_writing().map_or(Ok(()), |writing| end(&mut lock(writing)))
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        if self.is_closed() { Err(Error::Closed { object: self.path.display().to_string() }) } else { Ok(()) }
    }

    /// The writing side, with its files open.
    pub(crate) fn writing(&self) -> Result<MutexGuard<'_, Writing>> {
        let read_only = || Error::invalid_use(self.path.display(), "it is open for reading only");
        let writing = self.writing.as_ref().ok_or_else(read_only)?;
        self.check_process()?;
        let mut writing = lock(writing);
        self.check_open()?;
        if !writing.is_active() {
            // The HDF5 library refuses to write a file that it has open for reading.
            *lock(&self.reading) = None;
            writing.output()?;
        }
        Ok(writing)
    }

    /// The writing side, if its files are open.
    pub(crate) fn active_writing(&self) -> Option<MutexGuard<'_, Writing>> {
        self.writing.as_ref().map(lock).filter(|writing| writing.is_active())
    }

    pub(crate) fn read<T>(&self, call: impl FnOnce(&mut Reading) -> Result<T>) -> Result<T> {
        let mut reading = lock(&self.reading);
        match &mut *reading {
            Some(reading) => call(reading),
            // A writer's handles have no other way to their values, and keep the files open as a reader's do.
            None if self.is_closed() && self.writing.is_none() => {
                call(&mut Reading::new(self.options.open(&self.path)?))
            }
            none => call(none.insert(Reading::new(self.options.open(&self.path)?))),
        }
    }

    /// Lets go of what was opened to read back, if any of these iterations has been stored since.
    pub(super) fn refresh(&self, indices: impl RangeBounds<u64>) {
        if let Some(mut writing) = self.writing.as_ref().map(lock)
            && writing.unread.range(indices).next().is_some()
        {
            writing.unread.clear();
            *lock(&self.reading) = None;
        }
    }

    pub(crate) fn stored_iteration(&self, index: u64) -> Result<Arc<Stored>> {
        self.refresh(index..=index);
        let (recent, series) = self.read(|reading| Ok((reading.recent(index), reading.series.clone())))?;
        if let Some(iteration) = recent {
            return Ok(iteration);
        }
        // Opened without the lock, so that threads can open several at once.
        let iteration = Stored::of_iteration(series.iteration(index)?);
        lock(&self.reading).iter_mut().for_each(|reading| reading.remember(iteration.clone()));
        Ok(iteration)
    }

    pub(crate) fn forget_iteration(&self, index: u64) {
        lock(&self.reading).iter_mut().for_each(|reading| reading.forget(index));
    }

    pub(crate) fn check_flush_options(&self, text: &str) -> Result<()> {
        if !says_nothing(text) && *lock(&self.flush_options) != text {
            drop(Options::new().with_text(text)?);
            text.clone_into(&mut lock(&self.flush_options));
        }
        Ok(())
    }
}
