//! Checkpoints, filled through handles.

use std::path::Path;
use std::sync::Arc;

use openpmd::backend::engine::lock;
use openpmd::{CheckpointWriter, Error, Result};

use crate::handle::Node;
use crate::series::Shared;
use crate::writing::{ROOT, Writing};
use crate::{Handle, Kind};

impl Handle {
    /// The iteration of a checkpoint that has just been begun at `time` and `dt`, in the series at `location`.
    ///
    /// [Closing](Self::close_iteration) it commits the checkpoint. If all its handles are dropped instead, it is not
    /// stored.
    pub fn of_checkpoint(checkpoint: CheckpointWriter, time: f64, dt: f64, location: &Path) -> Result<Self> {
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
