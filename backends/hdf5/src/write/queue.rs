//! Handing out file space, and writing buffers to it while the caller goes on.
//!
//! A file takes one writing thread at a time, and is fastest with large, aligned writes to space that is
//! allocated already. So one helper writes batches of neighbouring buffers.

use std::io::IoSlice;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{self, JoinHandle};

use openpmd_core::engine::Buffer;
use openpmd_core::{DataFile, Result};

/// The size and alignment of the best writes: the largest page of the page cache.
pub(super) const BATCH: u64 = 2 << 20;

const MAX_BUFFERS_PER_BATCH: usize = 512;

/// Batches that may wait for the helper.
const BACKLOG: usize = 2;

/// The most space that is allocated ahead of need.
const MAX_AHEAD: u64 = 64 << 20;

/// Gaps for alignment take at most one byte in this many.
const BYTES_PER_GAP: u64 = 16;

pub(super) struct WriteQueue {
    pub(super) file: Arc<DataFile>,
    start: u64,
    end: u64,
    allocated: u64,
    gaps: u64,
    batch: Batch,
    may_start_helper: bool,
    helper: Option<(SyncSender<Batch>, JoinHandle<Result<()>>)>,
}

#[derive(Default)]
struct Batch {
    start: u64,
    end: u64,
    buffers: Vec<Buffer>,
}

impl Batch {
    fn write(&self, file: &DataFile) -> Result<()> {
        file.write_parts_at(
            self.start,
            &mut self.buffers.iter().map(|buffer| IoSlice::new(buffer)).collect::<Vec<_>>(),
        )
    }
}

impl WriteQueue {
    pub(super) fn new(file: Arc<DataFile>, start: u64, may_start_helper: bool) -> Self {
        let batch = Batch::default();
        Self { file, start, end: start, allocated: start, gaps: 0, batch, may_start_helper, helper: None }
    }

    /// The end of the space that was handed out.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// The address of `length` fresh bytes, which will be written in parts of `unit`.
    pub(super) fn reserve(&mut self, length: u64, unit: u64) -> Result<u64> {
        let used = (self.end - self.start).saturating_add(length);
        let gap = self.end.next_multiple_of((1 << unit.trailing_zeros().min(63)).min(BATCH)) - self.end;
        if used >= BATCH && (self.gaps + gap) * BYTES_PER_GAP <= used {
            self.gaps += gap;
            self.end += gap;
        }
        let address = self.end;
        self.end = address.saturating_add(length).min(i64::MAX as u64);
        if used >= BATCH && self.end > self.allocated {
            let goal = self.end + used.min(MAX_AHEAD);
            self.file.preallocate(self.allocated, goal - self.allocated)?;
            self.allocated = goal;
        }
        Ok(address)
    }

    pub(super) fn may_have_helper(&self) -> bool {
        self.may_start_helper
    }

    /// Writes `buffer`, now or later. A failure may show in a later call.
    pub(super) fn push(&mut self, address: u64, buffer: Buffer) -> Result<()> {
        if address != self.batch.end {
            self.submit()?;
        }
        if self.batch.buffers.is_empty() {
            self.batch.start = address;
        }
        self.batch.end = address + buffer.len() as u64;
        self.batch.buffers.push(buffer);
        let is_full = self.batch.end / BATCH > self.batch.start / BATCH
            || self.batch.buffers.len() == MAX_BUFFERS_PER_BATCH;
        if is_full { self.submit() } else { Ok(()) }
    }

    /// Waits until all that was pushed is written.
    pub(super) fn drain(&mut self) -> Result<()> {
        self.join_helper()?;
        std::mem::take(&mut self.batch).write(&self.file)
    }

    fn submit(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        if batch.buffers.is_empty() {
            return Ok(());
        }
        if self.helper.is_none() && self.may_start_helper && batch.end - batch.start >= BATCH / 2 {
            let ((sender, batches), file) = (sync_channel::<Batch>(BACKLOG), self.file.clone());
            let help = move || batches.into_iter().try_for_each(|batch| batch.write(&file));
            // If the system refuses a thread, the caller writes.
            self.helper = thread::Builder::new().spawn(help).ok().map(|helper| (sender, helper));
        }
        let Some((sender, _)) = &self.helper else { return batch.write(&self.file) };
        let Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) = sender.try_send(batch)
        else {
            return Ok(());
        };
        self.file.provide_pages(batch.start..batch.end);
        // The helper stops early only on a failure.
        sender.send(batch).or_else(|_| self.join_helper())
    }

    fn join_helper(&mut self) -> Result<()> {
        let Some((sender, helper)) = self.helper.take() else { return Ok(()) };
        drop(sender);
        helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for WriteQueue {
    fn drop(&mut self) {
        // The commit is being discarded, and its space may be used again at once.
        let _ = self.join_helper();
    }
}
