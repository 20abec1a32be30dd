//! The block engine: all movement of bulk data, written once for every backend.
//!
//! [`Plan`] reads a region of a dataset. [`BlockLog`] writes blocks for formats that append. Both cut their
//! work into segments that stay in a core's cache from the file to the caller's array.

mod convert;
mod index;
mod log;
mod mapping;
mod memory;
mod parallel;
mod partition;
mod read;
mod spool;
mod strided;
mod summary;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crc32fast::hash as checksum;
pub(crate) use index::BoxIndex;
pub use log::{BlockLog, Encoded, Encoder, Margins, Payload, Placement};
pub use mapping::Mapping;
pub use memory::{Buffer, Recycled, zeroed, zeroed_array};
pub use parallel::{for_each, in_order, map};
pub use partition::{overlap, partition, uncovered};
pub use read::{Plan, check_block, check_parts, fill, verify};
pub use spool::Spool;
pub use summary::{Summary, checksum_share};
pub use view::{View, ViewMut};

/// Locks a mutex whether or not a thread has panicked with it: that panic is already on its way to the caller.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
