//! Several processes, or threads, that write or read one series together.

mod channel;
mod communicator;
#[cfg(feature = "mpi")]
mod mpi;
mod patience;
mod subgroup;
mod threads;

pub(crate) use self::channel::Channel;
pub use self::communicator::{Communicator, Tag};
pub(crate) use self::communicator::{WirePath, decode, encode, first_fault, reason};
#[cfg(feature = "mpi")]
pub use self::mpi::MpiCommunicator;
pub(crate) use self::patience::Patience;
pub(crate) use self::subgroup::Subgroup;
pub use self::threads::ThreadCommunicator;
