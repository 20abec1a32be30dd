//! Cutting a plan into tasks of about a segment each, in an order that suits both the files and the result.

use std::ops::Range;

use super::{Plan, SEGMENT, storage_key};
use crate::{Block, Region};

/// A read call costs about as much as copying this many bytes, so smaller gaps are read along.
const CALL_COST: usize = 4 << 10;

/// Reads above this size go straight into the result if they can, so they are not merged with neighbours.
const MERGE_BELOW: u64 = 32 << 10;

/// Blocks that follow each other in the file and in the result share a read of up to this size.
const MAX_RUN: u64 = 1 << 20;

/// About how many bytes one thread maps at a time.
const MAPPED_SEGMENT: usize = 4 << 20;

/// The result is filled one window after another, while the pages that the kernel has just cleared are in cache.
const WINDOW: usize = 4 << 20;

/// A box of the result and its source. The boxes of one schedule are disjoint, but for the hidden parts of
/// overlapping blocks.
pub(super) struct Job {
    pub(super) region: Region,
    /// None for a hole.
    pub(super) block: Option<usize>,
    /// The box is read in slabs of this many cells, one call each.
    pub(super) cells_per_read: usize,
    /// The stored bytes from the box's first cell to its last.
    pub(super) span: Range<u64>,
    /// Whether to map the span, if the storage can, in place of reading.
    pub(super) is_sparse: bool,
}

pub(super) struct Schedule {
    pub(super) jobs: Vec<Job>,
    /// Stretches of `jobs`. Those of a longer one are neighbours in a file, and share one read.
    pub(super) tasks: Vec<Range<usize>>,
    /// The whole work, in bytes.
    pub(super) cost: usize,
}

impl Schedule {
    pub(super) fn new(plan: &Plan<'_>, with_holes: bool) -> Self {
        let size = plan.dataset.datatype().size();
        let mut schedule = Self { jobs: Vec::with_capacity(plan.blocks.len()), tasks: Vec::new(), cost: 0 };
        for &number in &plan.blocks {
            if let Some(part) = plan.block(number).chunk.region.intersection(&plan.region) {
                schedule.add_block(number, plan.block(number), part, size);
            }
        }
        for region in plan.holes.iter().filter(|_| with_holes).flat_map(|hole| hole.slabs(SEGMENT / size)) {
            schedule.cost += region.volume() * size;
            schedule.jobs.push(Job { region, block: None, cells_per_read: 0, span: 0..0, is_sparse: false });
        }
        let storage = |job: &Job| job.block.map(|number| storage_key(plan.block(number)));
        let window = |job: &Job| job.region.first_cell_in(&plan.region) * size / WINDOW;
        schedule.jobs.sort_by_cached_key(|job| (window(job), storage(job), job.span.start));

        let is_small = |job: &Job| {
            job.cells_per_read >= job.region.volume() && job.span.end - job.span.start < MERGE_BELOW
        };
        let jobs = &schedule.jobs;
        for (number, job) in jobs.iter().enumerate() {
            let joins = |task: &&mut Range<usize>| {
                let (first, last) = (&jobs[task.start], &jobs[number - 1]);
                let (gap, length) =
                    (job.span.start.checked_sub(last.span.end), job.span.end.wrapping_sub(first.span.start));
                let is_near = is_small(job)
                    && is_small(last)
                    && gap.is_some_and(|gap| gap <= CALL_COST as u64)
                    && length <= SEGMENT as u64;
                let is_run = || gap == Some(0) && length <= MAX_RUN && continues(plan, last, job);
                job.block.is_some() && storage(job) == storage(last) && (is_near || is_run())
            };
            match schedule.tasks.last_mut().filter(joins) {
                Some(task) => task.end += 1,
                None => schedule.tasks.push(number..number + 1),
            }
        }
        schedule
    }

    fn add_block(&mut self, number: usize, block: &Block, part: Region, size: usize) {
        if block.decoder.is_some() {
            // Decoding is all or nothing, and several times slower than copying.
            self.cost = self.cost.saturating_add(block.chunk.region.volume().saturating_mul(8 * size));
            let span = block.offset..block.offset + block.length;
            return self.jobs.push(Job {
                cells_per_read: part.volume(),
                region: part,
                block: Some(number),
                span,
                is_sparse: false,
            });
        }
        let (cells_per_read, bytes_per_read) = read_unit(block.chunk.region.extent(), part.extent(), size);
        let cost_per_read = bytes_per_read + CALL_COST;
        let cost_of_reading = part.volume().div_ceil(cells_per_read) * cost_per_read;
        let whole_span = span(block, &part, size);
        let spanned = (whole_span.end - whole_span.start) as usize;
        // Worth mapping: most of the bytes are not wanted, yet the gaps are too short to save much I/O.
        let is_sparse =
            spanned >= SEGMENT && part.volume() * size <= spanned / 4 && spanned / 16 <= cost_of_reading;
        let job = |region: Region| Job {
            span: span(block, &region, size),
            region,
            block: Some(number),
            cells_per_read,
            is_sparse,
        };
        if is_sparse {
            self.cost += spanned / 4;
            self.jobs.extend(part.slabs(part.volume() / spanned.div_ceil(MAPPED_SEGMENT)).map(job));
        } else if cells_per_read == part.volume() {
            self.cost += cost_of_reading;
            self.jobs.push(job(part));
        } else {
            self.cost += cost_of_reading;
            self.jobs.extend(part.slabs(cells_per_read * (SEGMENT / cost_per_read).max(1)).map(job));
        }
    }
}

/// Whether both jobs are packed rows of plain blocks, and `next` follows `job` in the result.
pub(super) fn continues(plan: &Plan<'_>, job: &Job, next: &Job) -> bool {
    let is_rows = |job: &Job| {
        job.block.is_some_and(|number| plan.block(number).decoder.is_none())
            && job.region.extent()[1..] == plan.region.extent()[1..]
            && job.span.end - job.span.start == (job.region.volume() * plan.dataset.datatype().size()) as u64
    };
    plan.region.rank() > 0
        && job.region.range(0).end == next.region.offset()[0]
        && is_rows(job)
        && is_rows(next)
}

/// The stored bytes of a plain block from the first cell of `part` to its last.
pub(super) fn span(block: &Block, part: &Region, size: usize) -> Range<u64> {
    let stored = &block.chunk.region;
    let start = block.offset + (part.first_cell_in(stored) * size) as u64;
    let last =
        part.extent().iter().zip(stored.extent()).fold(0, |cells, (count, side)| cells * side + count - 1);
    start..start + ((last + 1) * size) as u64
}

/// The largest slab of `part` that is worth one read: its cells, and the bytes that it spans in the block.
fn read_unit(block: &[usize], part: &[usize], size: usize) -> (usize, usize) {
    let (mut cells, mut bytes, mut stride) = (1, size, size);
    for (&count, &side) in part.iter().zip(block).rev() {
        let fitting = if stride - bytes > CALL_COST { 1 } else { (SEGMENT - bytes) / stride + 1 };
        cells *= count.min(fitting);
        bytes += (count.min(fitting) - 1) * stride;
        if fitting < count {
            break;
        }
        stride *= side;
    }
    (cells, bytes)
}
