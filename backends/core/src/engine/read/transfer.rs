//! Carrying out a schedule: read, verify, decode, convert and scatter while the bytes are in cache.

use std::sync::Mutex;

use crc32fast::Hasher;

use super::schedule::{Job, Schedule, continues, span};
use super::{Plan, SEGMENT, check_parts};
use crate::engine::convert::{Converter, converter};
use crate::engine::memory::{HUGE_PAGE, copies_slowly, populate};
use crate::engine::{Buffer, View, ViewMut, for_each, lock};
use crate::{Block, Context, Error, Region, Result, Scalar};

pub(super) struct Transfer<'a> {
    plan: &'a Plan<'a>,
    context: &'a Context,
    target: &'a ViewMut<'a>,
    converter: Option<Converter>,
    scale: f64,
    fill: Option<Scalar>,
    /// Block number, position and checksum of each part of the blocks that take several jobs.
    partial_checksums: Mutex<Vec<(usize, u64, Hasher)>>,
}

/// Stored bytes that are in memory already, and the position of the first.
type Fetched<'a> = Option<(&'a [u8], u64)>;

impl<'a> Transfer<'a> {
    pub(super) fn new(
        plan: &'a Plan<'a>,
        context: &'a Context,
        target: &'a ViewMut<'a>,
        scale: f64,
        fill: Option<Scalar>,
    ) -> Self {
        let converter = converter(plan.dataset.datatype(), target.datatype(), scale);
        Self { plan, context, target, converter, scale, fill, partial_checksums: Mutex::default() }
    }

    pub(super) fn run(&self, schedule: &Schedule) -> Result<()> {
        self.share_out_page_faults(schedule)?;
        for_each(self.context, schedule.tasks.len(), schedule.cost, |_, number| {
            self.run_task(&schedule.jobs[schedule.tasks[number].clone()])
        })?;
        let mut parts = lock(&self.partial_checksums);
        parts.sort_unstable_by_key(|&(block, position, _)| (block, position));
        parts.chunk_by(|a, b| a.0 == b.0).try_for_each(|parts| {
            check_parts(self.plan.dataset, self.plan.block(parts[0].0), parts.iter().map(|(_, _, part)| part))
        })
    }

    /// A decoded box is scattered over many huge pages at once. Threads that meet on a fresh one would each clear it.
    fn share_out_page_faults(&self, schedule: &Schedule) -> Result<()> {
        let (region, size) = (&self.plan.region, self.target.datatype().size());
        let is_scattered = |job: &&Job| {
            job.block.is_some_and(|number| self.plan.block(number).decoder.is_some())
                && job.region.extent().get(1..) != region.extent().get(1..)
        };
        let scattered: usize = schedule.jobs.iter().filter(is_scattered).map(|job| job.region.volume()).sum();
        if scattered <= region.volume() / 2 || scattered * size < 4 * HUGE_PAGE {
            return Ok(());
        }
        let slabs: Vec<Region> = region.slabs(HUGE_PAGE / size).collect();
        for_each(self.context, slabs.len(), region.volume() * size, |_, number| {
            self.target_part(&slabs[number]).into_packed().into_iter().for_each(populate);
            Ok(())
        })
    }

    fn run_task(&self, jobs: &[Job]) -> Result<()> {
        if let [first @ Job { block: Some(number), .. }, .., last] = jobs {
            let length = (last.span.end - first.span.start) as usize;
            let storage = &*self.plan.block(*number).storage;
            let is_next = |pair: &[Job]| {
                pair[0].span.end == pair[1].span.start && continues(self.plan, &pair[0], &pair[1])
            };
            if jobs.windows(2).all(is_next)
                && jobs.iter().filter_map(|job| job.block).all(|number| self.is_verbatim(number))
                && let Some(bytes) = self.target_part(&first.region.clone().hull(&last.region)).into_packed()
                && !copies_slowly(first.span.start as usize, bytes.as_ptr().addr())
            {
                storage.read_at(first.span.start, bytes)?;
                return jobs.iter().try_for_each(|job| {
                    let mut hasher = self.hasher_for(job);
                    let part = (job.span.start - first.span.start) as usize
                        ..(job.span.end - first.span.start) as usize;
                    if let Some(hasher) = &mut hasher {
                        hasher.update(&bytes[part]);
                    }
                    self.check(job, hasher)
                });
            }
            let bytes = Buffer::read(storage, first.span.start, length)?;
            return jobs.iter().try_for_each(|job| self.run_job(job, Some((&bytes, first.span.start))));
        }
        jobs.iter().try_for_each(|job| self.run_job(job, None))
    }

    fn run_job(&self, job: &Job, fetched: Fetched<'_>) -> Result<()> {
        let Some(number) = job.block else {
            if let Some(fill) = &self.fill {
                self.target_part(&job.region).assign(&View::repeat(fill, job.region.extent()));
            }
            return Ok(());
        };
        let block = self.plan.block(number);
        let stored = &block.chunk.region;
        let mut hasher = self.hasher_for(job);

        if let Some(decoder) = &block.decoder {
            return with_bytes(block, &job.span, fetched, |bytes| {
                if let Some(mut hasher) = hasher {
                    hasher.update(bytes);
                    check_parts(self.plan.dataset, block, [&hasher])?;
                }
                if job.region == *stored && self.is_verbatim(number) {
                    if let Some(values) = self.target_part(stored).into_packed() {
                        return decoder.decode(self.plan.dataset, block, bytes, values);
                    }
                    if decoder.decode_in_place(
                        self.plan.dataset,
                        block,
                        bytes,
                        &mut self.target_part(stored),
                    )? {
                        return Ok(());
                    }
                }
                let datatype = self.plan.dataset.datatype();
                let mut values = Buffer::new(stored.volume() * datatype.size())?;
                decoder.decode(self.plan.dataset, block, bytes, &mut values)?;
                let values = View::from_bytes(&values, datatype, stored.extent(), stored.extent());
                self.deliver(number, &job.region, &values.part(&job.region.relative_to(stored)))
            });
        }
        if let Some(mapping) = job.is_sparse.then(|| block.storage.map(job.span.clone())).flatten() {
            self.read_slab(number, &job.region, Some((&mapping, job.span.start)), None)?;
        } else if job.cells_per_read >= job.region.volume() {
            self.read_slab(number, &job.region, fetched, hasher.as_mut())?;
        } else {
            for slab in job.region.slabs(job.cells_per_read) {
                self.read_slab(number, &slab, fetched, hasher.as_mut())?;
            }
        }
        self.check(job, hasher)
    }

    /// None unless the job's block has a checksum, and the plan reads all of it.
    fn hasher_for(&self, job: &Job) -> Option<Hasher> {
        let block = self.plan.block(job.block?);
        let mut axes = block.chunk.region.ranges().zip(self.plan.region.ranges());
        let is_read_whole =
            block.decoder.is_some() || axes.all(|(a, b)| b.start <= a.start && a.end <= b.end);
        (self.context.checksums && block.checksum.is_some() && is_read_whole).then(Hasher::new)
    }

    /// Verifies the plain block of a job, or keeps the job's checksum until all parts are read.
    fn check(&self, job: &Job, hasher: Option<Hasher>) -> Result<()> {
        let (Some(number), Some(hasher)) = (job.block, hasher) else { return Ok(()) };
        let block = self.plan.block(number);
        if job.region.extent() == block.chunk.region.extent() {
            return check_parts(self.plan.dataset, block, [&hasher]);
        }
        lock(&self.partial_checksums).push((number, job.span.start, hasher));
        Ok(())
    }

    /// Reads a box of a plain block with one call.
    fn read_slab(
        &self,
        number: usize,
        slab: &Region,
        fetched: Fetched<'_>,
        hasher: Option<&mut Hasher>,
    ) -> Result<()> {
        let (block, datatype) = (self.plan.block(number), self.plan.dataset.datatype());
        let span = span(block, slab, datatype.size());
        let hash = |bytes: &[u8]| hasher.into_iter().for_each(|hasher| hasher.update(bytes));
        let is_packed = span.end - span.start == (slab.volume() * datatype.size()) as u64;
        if fetched.is_none()
            && is_packed
            && self.is_verbatim(number)
            && let Some(bytes) = self.target_part(slab).into_packed()
            && !copies_slowly(span.start as usize, bytes.as_ptr().addr())
        {
            block.storage.read_at(span.start, bytes)?;
            hash(bytes);
            return Ok(());
        }
        with_bytes(block, &span, fetched, |bytes| {
            hash(bytes);
            self.deliver(
                number,
                slab,
                &View::from_bytes(bytes, datatype, block.chunk.region.extent(), slab.extent()),
            )
        })
    }

    /// Whether a block's values go into the result unchanged, with none of them hidden.
    fn is_verbatim(&self, number: usize) -> bool {
        self.converter.is_none() && !self.plan.remnants.contains_key(&number)
    }

    /// Puts the `values` of a box of a block into the result, except where a later block hides them.
    fn deliver(&self, number: usize, region: &Region, values: &View<'_>) -> Result<()> {
        let Some(remnants) = self.plan.remnants.get(&number) else { return self.put(region, values) };
        (remnants.iter().filter_map(|remnant| remnant.intersection(region)))
            .try_for_each(|part| self.put(&part, &values.part(&part.relative_to(region))))
    }

    fn put(&self, region: &Region, values: &View<'_>) -> Result<()> {
        let Some(convert) = self.converter else {
            self.target_part(region).assign(values);
            return Ok(());
        };
        let datatype = self.target.datatype();
        for slab in region.slabs(SEGMENT / 4 / datatype.size()) {
            let values = values.part(&slab.relative_to(region));
            let mut converted = Buffer::new(slab.volume() * datatype.size())?;
            values.with_packed(|bytes| {
                convert(bytes, &mut converted, self.scale).map_err(|value| Error::Unrepresentable {
                    object: self.plan.dataset.path().into(),
                    value: if self.scale == 1.0 {
                        value.to_string()
                    } else {
                        format!("{value} × {:?}", self.scale)
                    },
                    datatype,
                })
            })?;
            self.target_part(&slab).assign(&View::from_bytes(
                &converted,
                datatype,
                slab.extent(),
                slab.extent(),
            ));
        }
        Ok(())
    }

    /// Only for cells that belong to the running task.
    fn target_part(&self, region: &Region) -> ViewMut<'_> {
        // SAFETY: the plan gives each cell to one block or hole, and the schedule cuts those into disjoint
        // jobs, as are the slabs before them. A job runs on one thread and holds one part at a time.
        unsafe { self.target.part(&region.relative_to(&self.plan.region)) }
    }
}

fn with_bytes(
    block: &Block,
    span: &std::ops::Range<u64>,
    fetched: Fetched<'_>,
    consume: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<()> {
    let length = (span.end - span.start) as usize;
    if let Some((bytes, start)) = fetched {
        return consume(&bytes[(span.start - start) as usize..][..length]);
    }
    consume(&Buffer::read(&*block.storage, span.start, length)?)
}
