//! What takes the values of an iteration whose turn it is.

use std::ops::Deref;

use openpmd::{CheckpointWriter, IterationWriter, Result};

pub(super) enum Draft {
    Plain(IterationWriter),
    /// With the state of the simulation, and of this rank.
    Checkpoint(CheckpointWriter, [Vec<u8>; 2]),
}

impl Draft {
    /// A plain iteration that is refused stays in `slot`, to be mended.
    pub(super) fn close(slot: &mut Option<Self>) -> Result<()> {
        match slot.take_if(|draft| matches!(draft, Self::Checkpoint(..))) {
            Some(Self::Checkpoint(checkpoint, [state, own])) => checkpoint.commit_bytes(&state, &own),
            _ => slot.as_ref().map_or(Ok(()), |draft| IterationWriter::close(draft)),
        }
    }

    pub(super) fn abandon(self) {
        if let Self::Plain(iteration) = self {
            iteration.abandon();
        }
    }
}

impl Deref for Draft {
    type Target = IterationWriter;

    fn deref(&self) -> &IterationWriter {
        match self {
            Self::Plain(iteration) => iteration,
            Self::Checkpoint(checkpoint, _) => checkpoint,
        }
    }
}
