//! Writing checkpoints, one at a time, in the caller's thread or beside it.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread::{self, JoinHandle};

use openpmd_core::IoContext;
use openpmd_core::engine::lock;
use serde::Serialize;

use super::folder::{Claimed, Folder};
use super::{state, stored};
use crate::files::Pattern;
use crate::parallel::Channel;
use crate::read::deref_to;
use crate::write::draft::{Completion, Draft};
use crate::{Attribute, Error, IterationWriter, Options, Result, SeriesWriter};

/// The checkpoints of a run, from [`Checkpointing`](crate::Checkpointing).
///
/// If writing [overlaps](crate::Checkpointing::overlap) the computation, every call first waits for the
/// checkpoint before, and fails with its error if it has one. With a communicator that error is the same on all
/// ranks, and dropping this is collective.
pub struct Checkpoints {
    // Before the series, so that the thread has finished when that is dropped.
    progress: Arc<Mutex<Progress>>,
    series: SeriesWriter,
    keeper: Arc<Keeper>,
    overlap: Option<usize>,
}

#[derive(Default)]
struct Progress {
    newest: Option<u64>,
    is_one_open: bool,
    /// It gives the number of the checkpoint that it has made safe.
    thread: Option<JoinHandle<Result<u64>>>,
}

/// What finishing a checkpoint takes.
struct Keeper {
    location: PathBuf,
    run: String,
    /// On rank 0.
    folder: Option<Mutex<Folder>>,
}

impl Checkpoints {
    pub(super) fn open(
        pattern: &Pattern,
        mut options: Options,
        claimed: Option<Claimed>,
        run: String,
        newest: Option<u64>,
        overlap: Option<usize>,
    ) -> Result<Self> {
        if let Some(whole) = options.communicator.take_if(|_| overlap.is_some()) {
            options.communicator = Some(Arc::new(Channel::open(whole)?));
        }
        let (location, mut folder) = (pattern.to_path(), None);
        let series = options.write(&location, |_, options| {
            let appeared = || Error::invalid_use(pattern, "the folder appeared just now; try again");
            let (series, opened) = claimed.ok_or_else(appeared)?.open(options)?;
            folder = Some(Mutex::new(opened));
            Ok(series)
        })?;
        Ok(Self {
            progress: Arc::new(Mutex::new(Progress { newest, is_one_open: false, thread: None })),
            series,
            keeper: Arc::new(Keeper { location, run, folder }),
            overlap,
        })
    }

    /// Begins a checkpoint, as [`SeriesWriter::write_iteration`] begins an iteration. Its number is greater than
    /// that of the newest one, and no other is open.
    pub fn begin(&self, index: u64, time: f64, dt: f64) -> Result<CheckpointWriter> {
        let mut progress = lock(&self.progress);
        let refuse = |reason| Err(Error::invalid_use(format_args!("checkpoint {index}"), reason));
        if let Some(newest) = progress.wait()?.filter(|&newest| newest >= index) {
            return refuse(format!("checkpoint {newest} exists, and the numbers have to rise"));
        }
        if progress.is_one_open {
            return refuse("the one before has not been committed or dropped".into());
        }
        if let Some(folder) = &self.keeper.folder {
            lock(folder).set_damaged_aside();
        }
        let iteration = self.series.write_iteration(index, time, dt)?;
        lock(&iteration.draft).start_capture(self.overlap.unwrap_or(0));
        progress.is_one_open = true;
        let (turn, keeper) = (Turn(Arc::downgrade(&self.progress)), self.keeper.clone());
        Ok(CheckpointWriter { iteration, turn, keeper, overlaps: self.overlap.is_some() })
    }

    /// Sets an attribute of the series in the checkpoints from now on, as [`SeriesWriter::set_attribute`] does.
    pub fn set_attribute(&self, name: &str, value: impl Into<Attribute>) -> Result<()> {
        self.wait()?;
        self.series.set_attribute(name, value)
    }

    /// Waits until all that was committed is on the disk, and gives the number of the run's newest checkpoint.
    pub fn wait(&self) -> Result<Option<u64>> {
        lock(&self.progress).wait()
    }

    /// Waits, and lets another run have the checkpoints. Dropping does so too, but can only log a failure.
    ///
    /// # Errors
    /// Also [`Error::Unclosed`], if any checkpoint was dropped or has failed.
    pub fn close(self) -> Result<()> {
        let waited = self.wait();
        waited.and(self.series.close())
    }
}

impl fmt::Debug for Checkpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpoints").field(&self.keeper.location).finish()
    }
}

impl Progress {
    fn wait(&mut self) -> Result<Option<u64>> {
        if let Some(thread) = self.thread.take() {
            self.newest = Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(self.newest)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Ok(Err(error))) = self.thread.take().map(JoinHandle::join) {
            tracing::error!("the last checkpoint is not stored: {error}");
        }
    }
}

/// An open checkpoint. It dereferences to the [`IterationWriter`] that takes its meshes and particles, and ends
/// with [`commit`](Self::commit). If it is dropped instead, it is not stored.
#[must_use = "a checkpoint is stored only when it is committed"]
pub struct CheckpointWriter {
    iteration: IterationWriter,
    turn: Turn,
    keeper: Arc<Keeper>,
    overlaps: bool,
}

deref_to!(CheckpointWriter, iteration: IterationWriter);

/// Held by the one checkpoint that is open.
struct Turn(Weak<Mutex<Progress>>);

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(progress) = self.0.upgrade() {
            lock(&progress).is_one_open = false;
        }
    }
}

impl CheckpointWriter {
    /// Stores the checkpoint with the application's state, and then removes those that are no longer kept.
    /// `state` is that of the whole simulation, of which rank 0's copy is stored; `rank_state` is this rank's own.
    /// Give `&()` for none.
    ///
    /// It returns when the checkpoint is on the disk or, if writing [overlaps](crate::Checkpointing::overlap), at
    /// once. With a communicator it is collective. After any error, this checkpoint is given up.
    pub fn commit(
        self,
        state: &(impl Serialize + ?Sized),
        rank_state: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        let state = if self.is_root() { state::encode(state) } else { Ok(Vec::new()) };
        self.commit_encoded(state.and_then(|state| Ok([state, state::encode(rank_state)?])))
    }

    /// As [`commit`](Self::commit), with states that are stored just as they are. If they are CBOR, they can be
    /// read through serde too.
    pub fn commit_bytes(self, state: &[u8], rank_state: &[u8]) -> Result<()> {
        let state = if self.is_root() { state.into() } else { Vec::new() };
        self.commit_encoded(Ok([state, rank_state.into()]))
    }

    fn is_root(&self) -> bool {
        self.keeper.folder.is_some()
    }

    /// A state that one rank cannot encode has to fail the checkpoint on all, so that error travels too.
    fn commit_encoded(self, states: Result<[Vec<u8>; 2]>) -> Result<()> {
        let Self { iteration, turn, keeper, overlaps } = self;
        let location = keeper.location.clone();
        let progress =
            turn.0.upgrade().ok_or_else(|| Error::Closed { object: location.display().to_string() })?;
        if !overlaps {
            let index = keeper.finish(&mut lock(&iteration.draft), states)?;
            lock(&progress).newest = Some(index);
            return Ok(());
        }
        let (has_draft, handed_over) = mpsc::channel::<()>();
        let finish = move || {
            let mut draft = lock(&iteration.draft);
            drop(has_draft);
            keeper.finish(&mut draft, states)
        };
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(finish).at(&location)?;
        // No handle that the caller has kept can slip in another store after this.
        let _ = handed_over.recv();
        lock(&progress).thread = Some(thread);
        Ok(())
    }
}

impl fmt::Debug for CheckpointWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CheckpointWriter").field(&self.index()).finish()
    }
}

impl Keeper {
    fn finish(&self, draft: &mut Draft, states: Result<[Vec<u8>; 2]>) -> Result<u64> {
        let _span = tracing::debug_span!("checkpoint", index = draft.index).entered();
        let prepared = states.and_then(|[state, rank_state]| {
            draft.stop_holding()?;
            stored::write(draft, &self.run, &state, &rank_state)
        });
        match prepared {
            Ok(()) => draft.close(Completion::Full)?,
            Err(error) => return Err(draft.give_up(error)),
        }
        if let Some(folder) = &self.folder {
            lock(folder).prune(&self.run, draft.index);
        }
        Ok(draft.index)
    }
}
