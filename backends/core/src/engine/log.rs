//! Writing blocks one after another into a few files, on all cores.
//!
//! A file system lets one thread at a time write to a file, so each thread has a lane: a file of its own.
//! A large store is written by all threads before it returns, with no copy if it is packed. Small stores are
//! gathered into batches, which helper threads write while the caller goes on; when they fall behind, the
//! caller writes too. So memory is bounded, and which lane holds a block depends on timing.
//!
//! The thread that writes a block also encodes it. That is worth all threads, even if they share lanes.
//!
//! With several ranks, each has a log of one lane, and that of rank 0 adopts their blocks. Or rank 0 reserves the
//! blocks, and the others fill them.

mod lanes;
mod payload;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use self::lanes::{Batch, Lanes};
pub use self::payload::{Encoded, Encoder, Payload};
use super::{Summary, lock, map};
use crate::{Context, DataFile, Error, Receipt, Region, Result, ValueRange};

/// Small blocks are gathered until they make a write of this size.
const BATCH: usize = 2 << 20;

/// A packed block of this size is worth a write of its own.
const WORTH_A_WRITE: usize = 256 << 10;

/// A store above this size is worth starting threads for.
const WORTH_THREADS: usize = 4 << 20;

/// Batches that may wait for each helper: enough to keep it busy while the caller writes one itself.
const BACKLOG: usize = 3;

/// Where a block went, and what it holds.
#[derive(Clone, Copy, Debug, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub struct Placement {
    /// The file, as numbered for [`BlockLog::new`].
    pub lane: usize,
    /// The position in that file.
    pub offset: u64,
    /// The number of bytes.
    pub length: u64,
    /// The least and greatest value.
    pub range: Option<ValueRange>,
    /// The CRC-32 of the bytes, unless checksums are off.
    pub checksum: Option<u32>,
}

/// Room that a log leaves for a format's own headers, which the format writes once the blocks are flushed.
#[derive(Clone, Copy, Debug)]
pub struct Margins {
    /// At the start of each file.
    pub file: u64,
    /// Before the first block of a step in each file.
    pub step: u64,
}

impl Margins {
    /// For a format whose data files hold nothing but blocks.
    pub const NONE: Self = Self { file: 0, step: 0 };

    /// The most bytes that lie before a block beyond the margins that were asked for.
    pub const MAX_EXCESS: usize = 80;
}

/// Appends blocks to the ends of files. Blocks are numbered in the order of appending, from 0 after each
/// [`end_step`](Self::end_step).
pub struct BlockLog {
    shared: Arc<Shared>,
    batch: Option<Batch>,
    helpers: Vec<JoinHandle<()>>,
    appended: usize,
    placements: Vec<Placement>,
}

struct Shared {
    context: Context,
    lanes: Lanes,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each with the number of its first block.
    waiting: VecDeque<(usize, Batch)>,
    written: Vec<(usize, Vec<Placement>)>,
    /// The numbers of the running helpers, from 1. Each writes to the lane of its number, wrapping around.
    helped: Vec<usize>,
    failure: Option<Error>,
}

impl BlockLog {
    /// `file` names the file of a lane. Only lanes that get data are opened; small steps use lane 0 alone.
    pub fn new(
        context: &Context,
        margins: Margins,
        file: impl Fn(usize) -> DataFile + Send + Sync + 'static,
    ) -> Self {
        Self::with_lanes(context, Lanes::new(context, margins, file))
    }

    /// A log with one lane and no margins. If the file `is_shared`, other such logs may append to it meanwhile.
    pub fn in_one_file(context: &Context, path: PathBuf, is_shared: bool) -> Self {
        let of_file = context.clone();
        let mut lanes =
            Lanes::new(context, Margins::NONE, move |_| DataFile::writable(path.clone(), &of_file));
        lanes.is_shared = is_shared;
        lanes.narrow();
        Self::with_lanes(context, lanes)
    }

    fn with_lanes(context: &Context, lanes: Lanes) -> Self {
        let shared = Shared { context: context.clone(), lanes, state: Mutex::default() };
        Self {
            shared: Arc::new(shared),
            batch: None,
            helpers: Vec::new(),
            appended: 0,
            placements: Vec::new(),
        }
    }

    /// Leaves this many bytes free before each block from now on.
    pub fn set_block_margin(&mut self, bytes: usize) {
        self.shared.lanes.set_block_margin(bytes);
    }

    /// Writes or copies one block for each payload. A failure to write may show in a later call.
    pub fn append(&mut self, payloads: &[Payload<'_>]) -> Result<()> {
        let bytes =
            payloads.iter().map(|payload| payload.values.packed_length()).fold(0, usize::saturating_add);
        let _span = tracing::debug_span!("write", blocks = payloads.len(), bytes).entered();
        // Encoded blocks cannot be cut up, so it takes more of them to keep every thread busy until the end.
        let is_encoded = payloads.iter().all(|payload| payload.encoder.is_some());
        if bytes > WORTH_THREADS * if is_encoded { self.shared.context.threads.get() } else { 1 } {
            self.submit_batch()?;
            let placements = self.shared.write_in_parallel(payloads, bytes)?;
            self.record(placements);
        } else if bytes >= WORTH_A_WRITE
            && payloads.iter().all(|payload| payload.values.as_packed().is_some())
            && !self.shared.has_room(is_encoded)
        {
            // The caller would write the next batch itself, so there is nothing to gain from a copy.
            self.submit_batch()?;
            let placements = self.shared.lanes.write_payloads(0, payloads)?;
            self.record(placements);
        } else {
            payloads.iter().try_for_each(|payload| self.append_small(payload))?;
        }
        lock(&self.shared.state).failure.take().map_or(Ok(()), Err)
    }

    /// The number that the next block gets.
    pub fn next_number(&self) -> usize {
        self.appended
    }

    /// Lists blocks that others have written, and have finished. The lanes are theirs now, so this log's own blocks
    /// all go to lane 0.
    pub fn adopt(&mut self, placements: Vec<Placement>) -> Result<()> {
        self.submit_batch()?;
        self.shared.lanes.narrow();
        let ends = placements.iter().filter(|block| block.lane == 0).map(|block| block.offset + block.length);
        ends.max().map_or(Ok(()), |end| self.shared.lanes.begin_after(0, end))?;
        self.record(placements);
        Ok(())
    }

    /// Lists a block that another will write, and gives its position. This log's own blocks then all go to lane 0.
    pub fn reserve(&mut self, lane: usize, length: u64, receipt: &Receipt) -> Result<u64> {
        self.submit_batch()?;
        self.shared.lanes.narrow();
        let offset = self.shared.lanes.reserve(lane, length, None)?;
        self.record(vec![Placement {
            lane,
            offset,
            length,
            range: receipt.range,
            checksum: receipt.checksum,
        }]);
        Ok(offset)
    }

    /// Lists a block of a discarded step again, and gives its new position in its lane, for the caller to write it.
    pub fn reserve_again(&mut self, old: Placement) -> Result<u64> {
        self.submit_batch()?;
        let offset = self.shared.lanes.reserve(old.lane, old.length, None)?;
        self.record(vec![Placement { offset, ..old }]);
        Ok(offset)
    }

    /// Notes that a flushed block was overwritten with other values.
    pub fn amend(&mut self, number: usize, summary: &Summary) {
        let Placement { lane, offset, length, .. } = self.placements[number];
        self.placements[number] = Placement::new(lane, offset, length, summary);
    }

    /// Waits until every block is written, and tells where each is.
    pub fn flush(&mut self) -> Result<&[Placement]> {
        if let Some(batch) = self.batch.take() {
            let first = self.appended - batch.len();
            self.shared.write_batch(0, first, &batch);
        }
        while let Some((first, batch)) = self.shared.next_batch(0) {
            self.shared.write_batch(0, first, &batch);
        }
        self.join_helpers();
        let mut state = lock(&self.shared.state);
        state.failure.take().map_or(Ok(()), Err)?;
        state.written.sort_unstable_by_key(|&(first, _)| first);
        self.placements.extend(state.written.drain(..).flat_map(|(_, placements)| placements));
        Ok(&self.placements)
    }

    /// [Settles](DataFile::settle) the files of all lanes.
    pub fn settle(&self) -> Result<()> {
        self.shared.lanes.files().iter().try_for_each(|file| file.settle())
    }

    /// Where each block is, as of the last [`flush`](Self::flush).
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// Where the blocks since the last [`end_step`](Self::end_step) begin in a lane.
    pub fn step_start(&self, lane: usize) -> Result<u64> {
        self.shared.lanes.step_start(lane)
    }

    /// The file of a lane, for filling in the margins and reading blocks back.
    pub fn file(&self, lane: usize) -> Arc<DataFile> {
        self.shared.lanes.file(lane)
    }

    /// Makes the step reach up to `end` in a lane, for what the format writes after its last block there.
    pub fn extend_step(&self, lane: usize, end: u64) -> Result<()> {
        self.shared.lanes.extend_step(lane, end)
    }

    /// Keeps the flushed blocks, and gives back the space that was allocated ahead.
    pub fn end_step(&mut self) {
        self.appended = 0;
        self.placements.clear();
        self.shared.lanes.end_step();
    }

    /// Takes back the blocks since the last [`end_step`](Self::end_step).
    pub fn discard_step(&mut self) {
        lock(&self.shared.state).waiting.clear();
        self.join_helpers();
        *lock(&self.shared.state) = State::default();
        (self.batch, self.appended, self.placements) = (None, 0, Vec::new());
        self.shared.lanes.discard_step();
    }

    fn append_small(&mut self, payload: &Payload<'_>) -> Result<()> {
        let margin = self.shared.lanes.block_margin();
        let length = margin + payload.values.packed_length();
        if self.batch.as_ref().is_some_and(|batch| !batch.has_room(length)) {
            self.submit_batch()?;
        }
        let batch = match &mut self.batch {
            Some(batch) => batch,
            none => none.insert(Batch::new(length.max(BATCH))?),
        };
        batch.push(margin, payload);
        self.appended += 1;
        if batch.has_room(1) { Ok(()) } else { self.submit_batch() }
    }

    fn record(&mut self, placements: Vec<Placement>) {
        let first = self.appended;
        self.appended += placements.len();
        lock(&self.shared.state).written.push((first, placements));
    }

    /// Hands the batch to a helper, or writes it if they have enough to do.
    fn submit_batch(&mut self) -> Result<()> {
        let Some(batch) = self.batch.take() else { return Ok(()) };
        let first = self.appended - batch.len();
        let is_encoded = batch.needs_encoding();
        if !self.shared.has_room(is_encoded) {
            let placements = self.shared.lanes.write_batch(0, &batch)?;
            lock(&self.shared.state).written.push((first, placements));
            return Ok(());
        }
        let mut state = lock(&self.shared.state);
        state.waiting.push_back((first, batch));
        if let Some(number) =
            (1..=self.shared.helpers(is_encoded)).find(|number| !state.helped.contains(number))
        {
            let shared = self.shared.clone();
            let help = move || {
                while let Some((first, batch)) = shared.next_batch(number) {
                    shared.write_batch(number % shared.lanes.len(), first, &batch);
                }
            };
            // If the system refuses a thread, the batch waits for `flush`.
            if let Ok(helper) = thread::Builder::new().spawn(help) {
                state.helped.push(number);
                self.helpers.retain(|helper| !helper.is_finished());
                self.helpers.push(helper);
            }
        }
        Ok(())
    }

    fn join_helpers(&mut self) {
        for helper in self.helpers.drain(..) {
            if let Err(panic) = helper.join() {
                std::panic::resume_unwind(panic);
            }
        }
    }
}

impl Drop for BlockLog {
    fn drop(&mut self) {
        self.discard_step();
    }
}

/// One thread's part of a large store.
enum Task {
    /// Whole views, written together to the lane of the thread that takes them.
    Views(Range<usize>),
    /// A slab of one view, with its place.
    Slab { view: usize, slab: Region, lane: usize, offset: u64 },
}

enum Outcome {
    Views(Vec<Placement>),
    Slab { opens_block: bool, lane: usize, offset: u64, length: u64, summary: Summary },
}

impl Shared {
    fn helpers(&self, is_encoded: bool) -> usize {
        (if is_encoded { self.context.threads.get() } else { self.lanes.len() }) - 1
    }

    fn has_room(&self, is_encoded: bool) -> bool {
        lock(&self.state).waiting.len() < BACKLOG * self.helpers(is_encoded)
    }

    /// A helper that gets none is no longer counted as running.
    fn next_batch(&self, helper: usize) -> Option<(usize, Batch)> {
        let mut state = lock(&self.state);
        let next = state.waiting.pop_front();
        if next.is_none() {
            state.helped.retain(|&helped| helped != helper);
        }
        next
    }

    fn write_batch(&self, lane: usize, first: usize, batch: &Batch) {
        match self.lanes.write_batch(lane, batch) {
            Ok(placements) => lock(&self.state).written.push((first, placements)),
            Err(error) => lock(&self.state).failure = Some(error),
        }
    }

    fn write_in_parallel(&self, payloads: &[Payload<'_>], bytes: usize) -> Result<Vec<Placement>> {
        let tasks = self.plan(payloads, bytes)?;
        let outcomes = map(&self.context, tasks.len(), bytes, |worker, number| match tasks[number] {
            Task::Views(ref range) => self
                .lanes
                .write_payloads(worker % self.lanes.len(), &payloads[range.clone()])
                .map(Outcome::Views),
            Task::Slab { view, ref slab, lane, offset } => {
                let values = payloads[view].values.part(slab);
                let summary = self.lanes.write_at(lane, offset, &values)?;
                let opens_block = slab.offset().iter().all(|&start| start == 0);
                Ok(Outcome::Slab {
                    opens_block,
                    lane,
                    offset,
                    length: values.packed_length() as u64,
                    summary,
                })
            }
        })?;

        let (mut placements, mut so_far) = (Vec::<Placement>::with_capacity(payloads.len()), None::<Summary>);
        for outcome in outcomes {
            match outcome {
                Outcome::Views(written) => placements.extend(written),
                Outcome::Slab { opens_block, lane, offset, length, summary } => {
                    let start = placements.pop_if(|_| !opens_block).map_or(offset, |begun| begun.offset);
                    let earlier = so_far.take().filter(|_| !opens_block);
                    let summary =
                        so_far.insert(earlier.map_or_else(|| summary.clone(), |sum| sum.then(&summary)));
                    placements.push(Placement::new(lane, start, offset + length - start, summary));
                }
            }
        }
        Ok(placements)
    }

    fn plan(&self, payloads: &[Payload<'_>], bytes: usize) -> Result<Vec<Task>> {
        let (mut tasks, mut gathered, mut planned) = (Vec::new(), 0, 0);
        for (number, Payload { values: view, encoder }) in payloads.iter().enumerate() {
            let (length, size) = (view.packed_length(), view.datatype().size());
            if length > WORTH_THREADS && encoder.is_none() {
                // The lane of the thread in whose stretch of the tasks the block begins.
                let lane = planned / bytes.div_ceil(self.lanes.len());
                let (start, whole) = (
                    self.lanes.reserve(lane, length as u64, view.as_packed())?,
                    Region::whole(view.extent()),
                );
                // Transposing wants slabs as thick as a cache line. All threads together hold at most 128 MiB of them.
                let thick = (64 * BATCH / self.context.threads.get()).clamp(BATCH, 8 * BATCH);
                let slab_bytes = if view.is_transposed() { thick } else { BATCH };
                tasks.extend(whole.slabs(slab_bytes / size).map(|slab| {
                    let offset = start + (slab.first_cell_in(&whole) * size) as u64;
                    Task::Slab { view: number, slab, lane, offset }
                }));
            } else if let Some(Task::Views(range)) = tasks.last_mut()
                && length < WORTH_A_WRITE
                && gathered < 2 * WORTH_A_WRITE
            {
                range.end += 1;
                gathered += length;
            } else {
                tasks.push(Task::Views(number..number + 1));
                gathered = length;
            }
            planned += length;
        }
        Ok(tasks)
    }
}

impl Placement {
    fn new(lane: usize, offset: u64, length: u64, summary: &Summary) -> Self {
        Self { lane, offset, length, range: summary.range, checksum: summary.checksum() }
    }
}
