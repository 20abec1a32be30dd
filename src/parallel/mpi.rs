//! Ranks that are MPI processes.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, Destination, Root, Source};
use openpmd_core::engine::lock;

use super::{Communicator, Patience, Tag};
use crate::{Error, Result};

/// MPI counts in 32 bits, so longer messages go in parts. A shorter part is the last.
const PART: usize = 1 << 30;

/// MPI keeps a core busy while it waits, so long waits poll. This is the most that they then add to an answer.
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// A private duplicate of an MPI communicator, so that the library's messages never meet the application's.
///
/// Collective calls come from the thread that made it, unless MPI was initialised with `Threading::Multiple`.
pub struct MpiCommunicator {
    inner: ManuallyDrop<SimpleCommunicator>,
    rank: usize,
    size: usize,
    host: String,
    /// The only thread that may call MPI, if there is one.
    owner: Option<ThreadId>,
    /// Keeps the parts of two threads' messages apart.
    long_sends: Mutex<()>,
}

// SAFETY: the handle is only an identifier, and `checked` lets only threads that MPI allows use it.
unsafe impl Send for MpiCommunicator {}
// SAFETY: as above.
unsafe impl Sync for MpiCommunicator {}

impl MpiCommunicator {
    /// Duplicates `communicator`, which is collective.
    pub fn duplicate(communicator: &impl mpi::traits::Communicator) -> Arc<dyn Communicator> {
        Arc::new(Self {
            inner: ManuallyDrop::new(communicator.duplicate()),
            rank: communicator.rank() as usize,
            size: communicator.size() as usize,
            host: mpi::environment::processor_name().unwrap_or_default(),
            owner: (mpi::environment::threading_support() != Threading::Multiple)
                .then(|| thread::current().id()),
            long_sends: Mutex::default(),
        })
    }

    fn checked(&self, peer: usize) -> Result<&SimpleCommunicator> {
        let reason = if mpi::environment::is_finalized() {
            "MPI has been finalised".into()
        } else if self.owner.is_some_and(|owner| owner != thread::current().id()) {
            "only the thread that made the communicator can use it, unless MPI is initialised with Threading::Multiple".into()
        } else if peer >= self.size {
            format!("there is no rank {peer}")
        } else {
            return Ok(&self.inner);
        };
        Err(Error::Collective { reason })
    }
}

impl Communicator for MpiCommunicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn host(&self) -> String {
        self.host.clone()
    }

    fn send(&self, to: usize, tag: Tag, message: &[u8]) -> Result<()> {
        let process = self.checked(to)?.process_at_rank(to as i32);
        let _only_sender = (message.len() >= PART).then(|| lock(&self.long_sends));
        for start in (0..=message.len()).step_by(PART) {
            process.send_with_tag(&message[start..message.len().min(start + PART)], tag.into());
        }
        Ok(())
    }

    fn receive(&self, from: usize, tag: Tag) -> Result<Vec<u8>> {
        let process = self.checked(from)?.process_at_rank(from as i32);
        let (mut message, _) = process.receive_vec_with_tag::<u8>(tag.into());
        let mut last = message.len();
        while last == PART {
            let (part, _) = process.receive_vec_with_tag::<u8>(tag.into());
            last = part.len();
            message.extend(part);
        }
        Ok(message)
    }

    fn receive_any(&self, tag: Tag, timeout: Duration) -> Result<Option<(usize, Vec<u8>)>> {
        let patience = Patience::new(timeout, LONGEST_NAP);
        loop {
            // A probe that finds nothing lets MPI take in what has arrived, which the second one then sees.
            let any = self.checked(0)?.any_process();
            if let Some(status) = (0..2).find_map(|_| any.immediate_probe_with_tag(tag.into())) {
                let from = status.source_rank() as usize;
                return Ok(Some((from, self.receive(from, tag)?)));
            }
            if !patience.nap() {
                return Ok(None);
            }
        }
    }

    fn check_threads(&self) -> Result<()> {
        let refusal =
            |_| Err(Error::unsupported("staging", "MPI has to be initialised with Threading::Multiple"));
        self.owner.map_or(Ok(()), refusal)
    }

    fn broadcast(&self, mut message: Vec<u8>) -> Result<Vec<u8>> {
        let (root, mut length) = (self.checked(0)?.process_at_rank(0), message.len() as u64);
        root.broadcast_into(&mut length);
        message.resize(length as usize, 0);
        for part in message.chunks_mut(PART) {
            root.broadcast_into(part);
        }
        Ok(message)
    }
}

impl Drop for MpiCommunicator {
    fn drop(&mut self) {
        if self.checked(0).is_ok() {
            // SAFETY: the handle is not used again. Where MPI may not be called, it is left to finalisation.
            unsafe { ManuallyDrop::drop(&mut self.inner) }
        }
    }
}
