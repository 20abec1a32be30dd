//! The ranks that share the simulation: those of `mpirun` in a build with `mpi`, and otherwise just one.

use std::ops::Range;
use std::sync::Arc;

use openpmd::{Communicator, Options, Result, Tag};

/// The library's own tags are lower.
const EXCHANGE: Tag = 100;

pub(crate) struct Ranks {
    communicator: Arc<dyn Communicator>,
    /// Finalises MPI, so it is dropped last.
    #[cfg(feature = "mpi")]
    _universe: openpmd::mpi::environment::Universe,
}

impl Ranks {
    #[cfg(feature = "mpi")]
    pub(crate) fn start() -> Self {
        // Checkpoints are committed by a thread of their own.
        let threading = openpmd::mpi::Threading::Multiple;
        let (universe, _) = openpmd::mpi::initialize_with_threading(threading).expect("MPI starts once");
        Self { communicator: openpmd::MpiCommunicator::duplicate(&universe.world()), _universe: universe }
    }

    #[cfg(not(feature = "mpi"))]
    pub(crate) fn start() -> Self {
        Self { communicator: Arc::new(openpmd::ThreadCommunicator::group(1).remove(0)) }
    }

    pub(crate) fn is_first(&self) -> bool {
        self.communicator.rank() == 0
    }

    pub(crate) fn count(&self) -> usize {
        self.communicator.size()
    }

    /// This is all that parallel output takes.
    pub(crate) fn options(&self) -> Options {
        Options::new().communicator(self.communicator.clone())
    }

    /// This rank's stretch of `count` things. It is empty if there are more ranks than that.
    pub(crate) fn share(&self, count: usize) -> Range<usize> {
        let (rank, size) = (self.communicator.rank(), self.communicator.size());
        rank * count / size..(rank + 1) * count / size
    }

    /// Gives every rank the numbers of all, in the order of the ranks. That keeps sums the same to the last bit,
    /// however many ranks there are.
    pub(crate) fn exchange(&self, numbers: impl IntoIterator<Item = f64>) -> Result<Vec<f64>> {
        let mut bytes: Vec<u8> = numbers.into_iter().flat_map(f64::to_le_bytes).collect();
        if self.is_first() {
            for rank in 1..self.communicator.size() {
                bytes.extend(self.communicator.receive(rank, EXCHANGE)?);
            }
        } else {
            self.communicator.send(0, EXCHANGE, &bytes)?;
        }
        Ok(self
            .communicator
            .broadcast(bytes)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f64::from_le_bytes)
            .collect())
    }
}
