//! Checkpoints, and restarting from them.
//!
//! A checkpoint is an iteration of a file-based series with one more group, which `stored` lays out. The `writer`
//! commits it with the code of any other iteration, and rank 0 tends the `folder`. A restart is a `search` for
//! the newest whole one, whose `rows` are then dealt out to the ranks.

mod folder;
mod owners;
mod ranks;
mod regions;
mod restart;
mod rows;
mod search;
mod state;
mod stored;
mod writer;

use std::path::{Path, PathBuf};

use openpmd_core::IoContext;

use self::folder::Claimed;
use self::ranks::Ranks;
pub use self::restart::Restart;
pub use self::rows::RowShare;
pub use self::writer::{CheckpointWriter, Checkpoints};
use crate::files::{Pattern, publish};
use crate::{Error, Options, Result};

/// Where and how a simulation keeps its checkpoints.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run_%06T.bp5");
/// use openpmd::{Checkpointing, Rows};
///
/// let checkpointing = Checkpointing::new(path).keep(3);
/// let checkpoints = checkpointing.create()?;
/// let checkpoint = checkpoints.begin(100, 1e-13, 1e-15)?;
/// checkpoint.species("electrons")?.append(Rows::new().column("position/x", &[0.1, 0.2]))?;
/// checkpoint.commit(&("laser phase", 0.25), &u128::MAX)?;
/// checkpoints.close()?;
///
/// let (restart, checkpoints) = checkpointing.restart()?;
/// assert_eq!((restart.index(), restart.rank_state()?), (100, u128::MAX));
/// assert_eq!(restart.rows("electrons")?.load::<f64>("position/x")?.as_slice(), Some(&[0.1, 0.2][..]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// With a [communicator](Options::communicator), all ranks make the same settings and the same calls.
#[derive(Clone)]
#[must_use]
pub struct Checkpointing {
    path: PathBuf,
    options: Options,
    keep: usize,
    overlap: Option<usize>,
    overwrite: bool,
}

impl Checkpointing {
    /// The number of checkpoints that are kept, unless [`keep`](Self::keep) says otherwise.
    pub const DEFAULT_KEEP: usize = 2;

    /// Checkpoints in BP5 or HDF5 files, named by a pattern such as `checkpoints/run_%06T.bp5`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let (path, options) = (path.into(), Options::new());
        Self { path, options, keep: Self::DEFAULT_KEEP, overlap: None, overwrite: false }
    }

    /// The communicator, threads, lossless compression and so on. Whatever they say, checkpoints are durable and
    /// have checksums, and only [`overwrite`](Self::overwrite) replaces any.
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }

    /// How many checkpoints to keep, at least 1. One more exists until a new one is safe.
    pub fn keep(mut self, count: usize) -> Self {
        self.keep = count;
        self
    }

    /// Lets a thread finish each checkpoint while the simulation goes on. Each rank holds copies of at most
    /// `memory` bytes of values for it; a store that needs more writes before it returns.
    ///
    /// With several ranks, MPI has to be initialised with `Threading::Multiple`.
    pub fn overlap(mut self, memory: usize) -> Self {
        self.overlap = Some(memory);
        self
    }

    /// Lets [`create`](Self::create) start afresh over checkpoints. They stay until the first new one is safe.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// Starts the checkpoints of a new run.
    ///
    /// # Errors
    /// [`Error::AlreadyExists`] if any file matches the pattern, unless [`overwrite`](Self::overwrite) is set.
    pub fn create(&self) -> Result<Checkpoints> {
        let (ranks, pattern, options) = self.prepare(true)?;
        let mut folder = None;
        let run = ranks.on_root(|| {
            folder = Some(Claimed::new(&pattern, &options, self.keep)?.afresh(self.overwrite)?);
            Ok(publish::new_token())
        })?;
        Checkpoints::open(&pattern, options, folder, run, None, self.overlap)
    }

    /// Finds the newest checkpoint that is whole, with all its values verified, and opens the series for more.
    /// Newer ones that are damaged are [listed](Restart::skipped), and logged as warnings.
    ///
    /// # Errors
    /// On every rank, [`Error::NoSeries`] if there is no checkpoint, and [`Error::Damaged`] if none is whole.
    /// A file that the system will not let us read is an error, and no reason to take an older one.
    pub fn restart(&self) -> Result<(Restart, Checkpoints)> {
        let (ranks, pattern, options) = self.prepare(true)?;
        let mut folder = None;
        ranks.on_root(|| {
            if pattern.folder.try_exists().at(&pattern.folder)? {
                folder = Some(Claimed::new(&pattern, &options, self.keep)?);
            }
            Ok(())
        })?;
        let (restart, damaged) = search::newest_whole(&ranks, &pattern, &options)?;
        let folder = folder.map(|folder| folder.behind(damaged));
        let (run, newest) = (stored::run_of(&restart)?, Some(restart.index()));
        Ok((restart, Checkpoints::open(&pattern, options, folder, run, newest, self.overlap)?))
    }

    /// As [`restart`](Self::restart), for a run that keeps its own checkpoints elsewhere. It only reads.
    pub fn newest(&self) -> Result<Restart> {
        let (ranks, pattern, options) = self.prepare(false)?;
        Ok(search::newest_whole(&ranks, &pattern, &options)?.0)
    }

    /// Checks the settings on all ranks, before any file is touched.
    fn prepare(&self, will_write: bool) -> Result<(Ranks, Pattern, Options)> {
        let mut options = self.options.clone().checksums(true).durable(true).replace_iterations(false);
        options.communicator.take_if(|communicator| communicator.size() == 1);
        let ranks = Ranks::of(&options);
        let pattern = parse(&self.path).and_then(|pattern| {
            if will_write {
                self.check_for_writing(&options)?;
            }
            Ok(pattern)
        });
        let pattern = ranks.agree(pattern)?;
        ranks.check_alike(&(
            pattern.to_string(),
            will_write.then_some((self.keep, self.overlap.is_some(), self.overwrite)),
        ))?;
        Ok((ranks, pattern, options))
    }

    fn check_for_writing(&self, options: &Options) -> Result<()> {
        if self.keep == 0 {
            return Err(Error::invalid_option("keep", "at least one checkpoint has to be kept"));
        }
        let backend = options.backend_for(&self.path)?;
        if !crate::files::holds_checkpoints(&*backend) {
            return Err(Error::unsupported(self.path.display(), "checkpoints are stored as BP5 or HDF5"));
        }
        options.rules_for(&*backend)?.check_exact()?;
        match options.communicator.as_ref().filter(|_| self.overlap.is_some()).map(|all| all.check_threads())
        {
            Some(Err(Error::Unsupported { reason, .. })) => {
                Err(Error::unsupported("overlapping checkpoints", reason))
            }
            outcome => outcome.unwrap_or(Ok(())),
        }
    }
}

fn parse(path: &Path) -> Result<Pattern> {
    let pattern = Pattern::parse(&std::path::absolute(path).at(path)?)?;
    pattern
        .ok_or_else(|| Error::invalid_use(path.display(), "each checkpoint is a file, so the name needs %T"))
}
