//! Several processes, or threads, that write or read one series together.

mod communicator;
#[cfg(feature = "mpi")]
mod mpi;
mod threads;

pub(crate) use self::communicator::reason;
pub use self::communicator::{Communicator, Tag};
#[cfg(feature = "mpi")]
pub use self::mpi::MpiCommunicator;
pub use self::threads::ThreadCommunicator;
