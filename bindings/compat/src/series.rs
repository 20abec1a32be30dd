//! Opening a series, and who finishes it.

use std::ops::{Deref, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::UNIX_EPOCH;

use openpmd::backend::IoContext;
use openpmd::backend::engine::lock;
use openpmd::{Communicator, Encoding, Error, Options, Result};

use crate::handle::Node;
use crate::options::{backend_name, says_nothing, with_real_extension};
use crate::process::Process;
use crate::reading::{Reading, Stored};
use crate::writing::Writing;
use crate::{Handle, Kind};

/// How a series is opened. Iterations can be taken in any order in all modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Access {
    /// Reads the iterations that exist when the series is opened.
    ReadOnly,
    /// The same.
    ReadLinear,
    /// Reads the stored iterations, which cannot change, and adds new ones.
    ReadWrite,
    /// With `%T`, replaces the iterations that it writes and leaves other files alone. A single file is replaced
    /// once the new one has an iteration, or is closed.
    Create,
    /// As `Create`, for callers that go on by [`Handle::write_iteration`](crate::Handle::write_iteration).
    CreateLinear,
    /// Adds iterations, and refuses those that exist. A missing series is created.
    Append,
    /// As `Append`, likewise.
    AppendLinear,
}

impl Access {
    /// All modes, each at the position of its number.
    pub const ALL: [Self; 7] = [
        Self::ReadOnly,
        Self::ReadLinear,
        Self::ReadWrite,
        Self::Create,
        Self::CreateLinear,
        Self::Append,
        Self::AppendLinear,
    ];

    /// Whether nothing can be written.
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::ReadOnly | Self::ReadLinear)
    }

    pub(crate) fn creates(self) -> bool {
        matches!(self, Self::Create | Self::CreateLinear)
    }
}

/// An open series. It dereferences to the [`Handle`] of its root.
///
/// Dropping the last clone finishes the output as [`close`](Self::close) does, and prints any error. If no iteration
/// has been given anything by then, that is left to the last handle.
///
/// In a forked child, every change is refused, and flushing, closing, abandoning and dropping leave the files alone.
#[derive(Clone, Debug)]
pub struct Series(Arc<Owner>);

#[derive(Debug)]
struct Owner(Handle);

/// What all handles of a series have in common. Locks are taken in the order `writing`, a tree, `reading`.
pub(crate) struct Shared {
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
    pub(crate) option_text: String,
    opening: u128,
    process: Process,
    /// For reading on this rank alone.
    options: Options,
    /// When writing, it is opened to read back.
    reading: Mutex<Option<Reading>>,
    writing: Option<Mutex<Writing>>,
    is_closed: AtomicBool,
    /// The last options of a flush, which were found valid.
    flush_options: Mutex<String>,
}

impl Series {
    /// Opens a file or a `%T` pattern, with an [option string](Options::with_text).
    ///
    /// With a communicator, these are collective: opening and closing the series, the first lookup of a new
    /// iteration, and closing or abandoning one.
    pub fn open(
        path: impl AsRef<Path>,
        access: Access,
        options: &str,
        communicator: Option<Arc<dyn Communicator>>,
    ) -> Result<Self> {
        Self::start(path.as_ref(), access, None, options, communicator)
    }

    /// Opens a series as [`Access::Append`] does, after a restart: the iterations from `first` on give way to the
    /// new ones, as with [`openpmd::Series::resume`].
    pub fn resume(
        path: impl AsRef<Path>,
        first: u64,
        options: &str,
        communicator: Option<Arc<dyn Communicator>>,
    ) -> Result<Self> {
        Self::start(path.as_ref(), Access::Append, Some(first), options, communicator)
    }

    fn start(
        path: &Path,
        access: Access,
        resumed: Option<u64>,
        options: &str,
        communicator: Option<Arc<dyn Communicator>>,
    ) -> Result<Self> {
        let mut path = std::path::absolute(path).at(path)?;
        if !access.is_read_only() && access != Access::ReadWrite {
            path = with_real_extension(path, options)?;
        }
        let alone = if says_nothing(options) { Options::new() } else { Options::new().with_text(options)? };
        let is_parallel = communicator.is_some();
        let together = communicator.map_or_else(|| alone.clone(), |ranks| alone.clone().communicator(ranks));
        let mut shared = Shared::new(path, access, options, alone);
        if access.is_read_only() || access == Access::ReadWrite {
            let series = together.open(&shared.path)?;
            shared.path = series.location().into();
            shared.reading = Mutex::new(Some(Reading::new(series)));
        }
        if !access.is_read_only() {
            let mut writing = Writing::new(shared.path.clone(), access, together, is_parallel);
            writing.resumed = resumed;
            // Many scripts ask for `ReadWrite` and only read, so its files are left alone until there is a change.
            if access != Access::ReadWrite || is_parallel {
                *lock(&shared.reading) = None;
                writing.output()?;
            }
            shared.writing = Some(Mutex::new(writing));
        }
        Ok(Self(Arc::new(Owner(Handle { kind: Kind::Series, shared: Arc::new(shared), node: Node::Root }))))
    }

    /// Changes the encoding of a new series, before its first iteration. With a communicator this is collective.
    pub fn set_encoding(&self, encoding: Encoding) -> Result<()> {
        if self.encoding()? == encoding { Ok(()) } else { self.shared.writing()?.set_encoding(encoding) }
    }

    /// Closes all open iterations, and finishes the files. Closing again does nothing.
    ///
    /// # Errors
    /// The first failure. The iterations that could be stored are, and the series is closed all the same.
    pub fn close(&self) -> Result<()> {
        self.shared.close(Writing::close)
    }

    /// Does now what dropping the series and all its handles would.
    pub fn finish(&self) {
        self.shared.finish();
    }

    /// Gives up and prints the iterations that are still open, and finishes the files with the others.
    pub fn abandon(&self) -> Result<()> {
        self.shared.close(Writing::abandon_all)
    }
}

impl Deref for Series {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let shared = &self.0.shared;
        let Some(writing) = shared.own_writing().filter(|_| !shared.is_closed()) else { return };
        if lock(writing).has_begun() {
            return shared.finish();
        }
        let mut dropped = lock(&DROPPED);
        dropped.retain(|other| other.strong_count() > 0);
        dropped.push(Arc::downgrade(shared));
    }
}

/// The series whose finishing is left to their last handle.
static DROPPED: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// Finishes the series that were dropped while their handles live on, for a program that ends without dropping those.
pub fn finish_dropped_series() {
    let dropped = std::mem::take(&mut *lock(&DROPPED));
    dropped.iter().filter_map(Weak::upgrade).for_each(|shared| shared.finish());
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // Dropping it would remove the parent's unfinished files.
            std::mem::forget(self.writing.take());
        }
        self.finish();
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
    fn own_writing(&self) -> Option<&Mutex<Writing>> {
        self.writing.as_ref().filter(|_| !self.is_inherited())
    }

    pub(crate) fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }

    pub(crate) fn check_process(&self) -> Result<()> {
        self.process.check(self.path.display())
    }

    fn finish(&self) {
        if self.own_writing().is_none() {
            return;
        }
        let end = if std::thread::panicking() { Writing::abandon_all } else { Writing::close_unasked };
        if let Err(error) = self.close(end) {
            eprintln!("openpmd: {} could not be finished: {error}", self.path.display());
        }
    }

    fn close(&self, end: fn(&mut Writing) -> Result<()>) -> Result<()> {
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
    fn refresh(&self, indices: impl RangeBounds<u64>) {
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

/// What any handle can tell of its series, and do to it.
impl Handle {
    /// The file or pattern.
    pub fn location(&self) -> &Path {
        &self.shared.path
    }

    /// How the series was opened.
    pub fn access(&self) -> Access {
        self.shared.access
    }

    /// The option string that the series was opened with.
    pub fn options(&self) -> &str {
        &self.shared.option_text
    }

    /// Sets this opening of the series apart from others, which may have found other files. It changes with each
    /// iteration that is stored.
    pub fn opening(&self) -> u128 {
        let stored = self.shared.writing.as_ref().map_or(0, |writing| lock(writing).stored_count());
        self.shared.opening + stored as u128
    }

    /// `ADIOS2`, `HDF5`, `JSON` or `TOML`.
    pub fn backend(&self) -> Result<&'static str> {
        self.shared.check_open()?;
        let written = self.shared.active_writing().and_then(|it| Some(it.opened()?.format().name()));
        written.map_or_else(|| self.shared.read(|reading| Ok(reading.series.format())), Ok).map(backend_name)
    }

    /// How the iterations are stored.
    pub fn encoding(&self) -> Result<Encoding> {
        self.shared.check_open()?;
        let written = self.shared.active_writing().and_then(|writing| Some(writing.opened()?.encoding()));
        written.map_or_else(|| self.shared.read(|reading| Ok(reading.series.encoding())), Ok)
    }

    /// Stores the spans of all open iterations. It involves no other rank, and publishes nothing: an iteration
    /// becomes visible when it is closed. The options are checked, and have no effect.
    pub fn flush(&self, options: &str) -> Result<()> {
        self.shared.check_flush_options(options)?;
        self.shared.own_writing().map_or(Ok(()), |writing| lock(writing).flush())
    }

    /// The series as it is stored, for what goes beyond openPMD-api.
    pub fn stored_series(&self) -> Result<openpmd::Series> {
        self.shared.refresh(..);
        self.shared.read(|reading| Ok(reading.series.clone()))
    }
}
