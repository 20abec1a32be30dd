//! Watching, and failing, the calls that change the file system.

use std::path::PathBuf;
use std::{fmt, io};

/// Sees each call of a [`Disk`](super::Disk) before it is made, on the thread that makes it.
pub trait Observer: fmt::Debug + Send + Sync {
    /// Decides whether the call is made.
    fn before(&self, call: &Call) -> Fate;
}

/// A change to the file system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The file or folder. An open file keeps the name that it was opened by.
    pub path: PathBuf,
    /// What is done to it.
    pub action: Action,
}

/// The kinds of [`Call`], named after the methods of [`Disk`](super::Disk).
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "those methods describe them")]
pub enum Action {
    Create,
    CreateFolder,
    Write { offset: u64, length: u64 },
    SetLength(u64),
    Allocate { offset: u64, length: u64 },
    Sync,
    SyncFolder,
    Rename { to: PathBuf },
    Exchange { with: PathBuf },
    Link { to: PathBuf },
    Remove,
}

/// What becomes of a [`Call`].
#[derive(Debug)]
pub enum Fate {
    /// It is made.
    Proceed,
    /// It is not made.
    Fail {
        /// The bytes of a write that reach the file all the same.
        written: u64,
        /// The error that the caller gets.
        cause: io::Error,
    },
}
