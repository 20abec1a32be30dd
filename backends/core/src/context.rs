//! The settings and counters that one series shares with its backend and the engine.

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use crate::disk::{Disk, Observer};

/// How a series does its work. Clones count their traffic together.
#[derive(Clone, Debug)]
pub struct Context {
    /// The most threads that one call uses, the caller's included.
    pub threads: NonZero<usize>,
    /// Whether blocks get a checksum when written, and are held against it when read whole.
    pub checksums: bool,
    /// Whether a commit returns only once it would survive a loss of power.
    pub durable: bool,
    /// Sees, and may fail, each change to the file system.
    pub observer: Option<Arc<dyn Observer>>,
    counters: Arc<Counters>,
}

#[derive(Debug, Default)]
struct Counters {
    reads: AtomicU64,
    bytes_read: AtomicU64,
    writes: AtomicU64,
    bytes_written: AtomicU64,
}

/// What a series has asked of the file system so far, metadata included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Traffic {
    /// Read calls.
    pub reads: u64,
    /// Bytes that they returned.
    pub bytes_read: u64,
    /// Write calls.
    pub writes: u64,
    /// Bytes that they stored.
    pub bytes_written: u64,
}

impl Default for Context {
    fn default() -> Self {
        // Asking reads cgroup files, which takes longer than opening a small series.
        static CORES: LazyLock<NonZero<usize>> =
            LazyLock::new(|| std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN));
        Self { threads: *CORES, checksums: true, durable: false, observer: None, counters: Arc::default() }
    }
}

impl Context {
    /// The same settings, with counters of its own.
    #[must_use]
    pub fn fresh(&self) -> Self {
        Self { counters: Arc::default(), ..self.clone() }
    }

    /// The way to change the file system.
    pub fn disk(&self) -> Disk<'_> {
        Disk(self)
    }

    /// The counters as they stand.
    pub fn traffic(&self) -> Traffic {
        let counters = &self.counters;
        Traffic {
            reads: counters.reads.load(Relaxed),
            bytes_read: counters.bytes_read.load(Relaxed),
            writes: counters.writes.load(Relaxed),
            bytes_written: counters.bytes_written.load(Relaxed),
        }
    }

    /// Counts one read of a file.
    pub fn count_read(&self, bytes: usize) {
        self.counters.reads.fetch_add(1, Relaxed);
        self.counters.bytes_read.fetch_add(bytes as u64, Relaxed);
    }

    /// Counts one write to a file.
    pub fn count_write(&self, bytes: usize) {
        self.counters.writes.fetch_add(1, Relaxed);
        self.counters.bytes_written.fetch_add(bytes as u64, Relaxed);
    }
}
