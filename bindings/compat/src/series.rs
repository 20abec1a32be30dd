//! Opening a series, and who finishes it.

mod shared;

use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use openpmd::backend::IoContext;
use openpmd::backend::engine::lock;
use openpmd::{Communicator, Encoding, Options, Result};

pub(crate) use self::shared::Shared;
use crate::handle::Node;
use crate::options::{backend_name, says_nothing, with_real_extension};
use crate::reading::Reading;
use crate::writing::Writing;
use crate::{Access, Handle, Kind};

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

    /// Does now what dropping the series and all its handles would. If the program `has_failed`, the open iterations
    /// that it had not moved on from may be half written, and are [abandoned](Self::abandon) instead.
    pub fn finish(&self, has_failed: bool) {
        self.shared.finish(has_failed);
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
            return shared.finish(false);
        }
        let mut dropped = lock(&DROPPED);
        dropped.retain(|other| other.strong_count() > 0);
        dropped.push(Arc::downgrade(shared));
    }
}

/// The series whose finishing is left to their last handle.
static DROPPED: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// [Finishes](Series::finish) the series that were dropped while their handles live on, for a program that ends
/// without dropping those.
pub fn finish_dropped_series(has_failed: bool) {
    let dropped = std::mem::take(&mut *lock(&DROPPED));
    dropped.iter().filter_map(Weak::upgrade).for_each(|shared| shared.finish(has_failed));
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
