//! Checkpoints, filled through handles.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use openpmd::backend::engine::lock;
use openpmd::{CheckpointWriter, Error, Result};

use crate::handle::Node;
use crate::process::Process;
use crate::series::Shared;
use crate::writing::{ROOT, Writing};
use crate::{Handle, Kind};

/// The checkpoints of a run. A forked child can neither add to them nor end them.
pub struct Checkpoints {
    open: Mutex<Option<openpmd::Checkpoints>>,
    location: PathBuf,
    process: Process,
}

impl Checkpoints {
    /// `location` is the absolute pattern of their files.
    pub fn new(open: openpmd::Checkpoints, location: PathBuf) -> Self {
        Self { open: Mutex::new(Some(open)), location, process: Process::current() }
    }

    /// The iteration of a new checkpoint.
    ///
    /// [Closing](Handle::close_iteration) it commits the checkpoint. If all its handles are dropped instead, it is
    /// not stored.
    pub fn begin(&self, index: u64, time: f64, dt: f64) -> Result<Handle> {
        self.with(|open| Handle::of_checkpoint(open.begin(index, time, dt)?, time, dt, &self.location))
    }

    /// As [`openpmd::Checkpoints::wait`].
    pub fn wait(&self) -> Result<Option<u64>> {
        self.with(openpmd::Checkpoints::wait)
    }

    /// As [`openpmd::Checkpoints::close`]. Closing again, or in a forked child, does nothing.
    pub fn close(&self) -> Result<()> {
        let open = self.process.is_current().then(|| lock(&self.open).take()).flatten();
        open.map_or(Ok(()), openpmd::Checkpoints::close)
    }

    fn with<T>(&self, call: impl FnOnce(&openpmd::Checkpoints) -> Result<T>) -> Result<T> {
        self.process.check(self.location.display())?;
        let closed = || Error::Closed { object: self.location.display().to_string() };
        call(lock(&self.open).as_ref().ok_or_else(closed)?)
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // Dropping them would wait for a thread that only the parent has, and give up its claim.
            std::mem::forget(std::mem::take(&mut self.open));
        }
    }
}

impl Handle {
    fn of_checkpoint(checkpoint: CheckpointWriter, time: f64, dt: f64, location: &Path) -> Result<Self> {
        let (writing, tree) = Writing::of_checkpoint(checkpoint, location)?;
        let shared = Arc::new(Shared::of_checkpoint(location, writing));
        let this = Self { kind: Kind::Iteration, shared, node: Node::Draft(tree, ROOT) };
        this.set_attribute("time", time.into())?;
        this.set_attribute("dt", dt.into())?;
        Ok(this)
    }

    /// Sets the states that this checkpoint is committed with, as for [`CheckpointWriter::commit_bytes`]. By default
    /// both are empty.
    pub fn set_checkpoint_state(&self, state: Vec<u8>, rank_state: Vec<u8>) -> Result<()> {
        let mut tree = lock(self.draft()?.0);
        tree.check_open()?;
        let states = tree
            .checkpoint_states()
            .ok_or_else(|| Error::invalid_use("the iteration", "it is no checkpoint"))?;
        *states = [state, rank_state];
        Ok(())
    }
}
