//! The chunks of datasets with filters. They are gathered in memory, and filtered in batches on all cores.
//!
//! A stored chunk cannot change in place, so none is stored before it is complete or the commit has come. If memory
//! is short until then, it waits in a scratch file. A chunk that a later box meets all the same is read back and
//! stored anew; under a lossy codec exactly, so that nothing is approximated twice.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use openpmd_core::engine::{Buffer, Summary, View, map, uncovered};
use openpmd_core::{Context, DatasetId, Dims, IoContext, Region, Result, Storage, ValueRange};

use super::{MAX_ASSEMBLING, Pending, Values};
use crate::filters::{Applied, Encoded, Pipeline};
use crate::ledger::hole_marker;
use crate::library::StoredChunk;
use crate::write::array::{Array, Layout};
use crate::write::chunking::Choice;

/// The bytes that are filtered at a time, for each thread. More would leave the cache; with fewer, threads would
/// often wait for the last.
const BATCH_PER_THREAD: usize = 8 << 20;

/// About the memory that the smallest chunk takes.
const MIN_FOOTPRINT: usize = 16 << 10;

/// Filtering takes at least this many times as long as copying.
const SLOWNESS: usize = 8;

type Key = (DatasetId, Dims);

#[derive(Default)]
pub(super) struct Filtered {
    in_memory: BTreeMap<Key, (Progress, Buffer)>,
    memory: usize,
    /// Complete chunks that the next batch takes, and their memory.
    ready: Vec<Key>,
    ready_memory: usize,
    in_scratch: BTreeMap<Key, Progress>,
    scratch: Option<File>,
    scratch_length: u64,
    /// For stored chunks that were padded, the cells that lay within the dataset.
    padded: BTreeMap<Key, Region>,
}

#[derive(Default)]
struct Progress {
    /// The parts of written boxes, each with the number of its box.
    parts: Vec<(usize, Region)>,
    /// At least as many cells as they cover.
    cells: usize,
    is_complete: bool,
    was_read_back: bool,
    last_used: u64,
    /// Its place in the scratch file, once it has been there.
    slot: Option<u64>,
}

/// A chunk to filter.
struct Job<'a> {
    array: &'a Array,
    pipeline: &'a Pipeline,
    chunk: Region,
    progress: Progress,
    bytes: Buffer,
}

fn footprint(bytes: &Buffer) -> usize {
    bytes.len().max(MIN_FOOTPRINT)
}

impl Values {
    /// Puts the `values` of a `part` of the written box `number` into its chunk.
    pub(super) fn put_filtered(
        &mut self,
        key: Key,
        chunk: &Region,
        (number, part): (usize, Region),
        values: &View<'_>,
    ) -> Result<()> {
        let expected = self.datasets[key.0].array.expected_in(chunk);
        if part == expected {
            self.forget(&key);
        }
        let (mut progress, mut bytes) = self.take_chunk(&key, part == *chunk)?;
        let array = &mut self.datasets[key.0].array;
        values.place_into(&mut bytes[part.first_cell_in(chunk) * array.datatype.size()..], chunk.extent());
        array.include(number, range_of(&bytes, array, chunk, &part)?);
        self.clock += 1;
        progress.last_used = self.clock;
        // Lossy chunks wait for as long as they can, since overlapping boxes would cost them their compression.
        if progress.add(number, part, &expected) && !array.is_lossy() {
            self.filtered.ready.push(key.clone());
            self.filtered.ready_memory += footprint(&bytes);
        }
        let batch = self.batch_memory(&bytes);
        self.filtered.memory += footprint(&bytes);
        self.filtered.in_memory.insert(key, (progress, bytes));
        if self.filtered.ready_memory >= batch {
            self.filtered.ready_memory = 0;
            let ready = std::mem::take(&mut self.filtered.ready);
            self.filter_chunks(ready)?;
        }
        if self.filtered.memory > MAX_ASSEMBLING.max(2 * batch) { self.evict() } else { Ok(()) }
    }

    /// Stores all chunks of the datasets that are `wanted`, whatever they lack.
    pub(super) fn flush_filtered(&mut self, wanted: impl Fn(DatasetId) -> bool) -> Result<()> {
        let Filtered { in_memory, in_scratch, padded, .. } = &self.filtered;
        // Padding that the dataset has grown over turns into holes.
        let outgrown = padded.iter().filter(|&((dataset, origin), inside)| {
            let Pending { array, layout, .. } = &self.datasets[*dataset];
            layout.as_ref().is_some_and(|layout| array.inside(&layout.grid.chunk(origin)) != *inside)
        });
        let keys = in_memory.keys().chain(in_scratch.keys()).chain(outgrown.map(|(key, _)| key));
        self.filter_chunks(keys.filter(|key| wanted(key.0)).cloned().collect())
    }

    /// Shortens the chunks of a lossy dataset that has not grown to their length, since HDF5 lets it have fixed axes
    /// only if a chunk fits. No such chunk is complete, so none is stored yet.
    pub(super) fn fit_chunks(&mut self, dataset: DatasetId) -> Result<()> {
        let Pending { array, layout: Some(layout), .. } = &self.datasets[dataset] else { return Ok(()) };
        let (old, datatype) = (layout.grid.side.clone(), array.datatype);
        let side: Dims =
            old.iter().zip(&array.shape).map(|(&side, &length)| side.min(length.max(1))).collect();
        if !array.is_lossy() || side == old {
            return Ok(());
        }
        let fitted = Layout::new(array, &Choice::Tiles(side.clone()), &mut self.queue)?;
        let keys = self.filtered.in_memory.keys().chain(self.filtered.in_scratch.keys());
        for key in keys.filter(|key| key.0 == dataset).cloned().collect::<Vec<_>>() {
            let was_in_memory = self.filtered.in_memory.contains_key(&key);
            let ((progress, bytes), mut cut) = (self.take_chunk(&key, false)?, Buffer::new(fitted.length)?);
            View::from_bytes(&bytes, datatype, &old, &side).pack_into(&mut cut);
            if was_in_memory {
                self.filtered.memory += footprint(&cut);
                self.filtered.in_memory.insert(key, (progress, cut));
            } else {
                self.filtered.put_aside(self.queue.file.path(), key, progress, &cut)?;
            }
        }
        self.datasets[dataset].layout = Some(fitted);
        Ok(())
    }

    /// Even large chunks come one for each thread, as far as memory allows.
    fn batch_memory(&self, chunk: &Buffer) -> usize {
        (self.context.threads.get() * BATCH_PER_THREAD.max(chunk.len())).min(2 * MAX_ASSEMBLING)
    }

    /// Drops what a chunk holds.
    fn forget(&mut self, key: &Key) {
        self.filtered.memory -= self.filtered.in_memory.remove(key).map_or(0, |(_, bytes)| footprint(&bytes));
        self.filtered.in_scratch.remove(key);
        self.filtered.padded.remove(key);
        if let Some(layout) = &mut self.datasets[key.0].layout {
            layout.filtered.remove(&key.1);
        }
    }

    /// Takes a chunk from wherever it is, or begins it. Its holes are marked, unless it `will_be_filled`.
    fn take_chunk(&mut self, key: &Key, will_be_filled: bool) -> Result<(Progress, Buffer)> {
        if let Some(found) = self.filtered.in_memory.remove(key) {
            self.filtered.memory -= footprint(&found.1);
            return Ok(found);
        }
        let Pending { array, layout, .. } = &mut self.datasets[key.0];
        let layout = layout.as_mut().expect("a dataset with chunks has a layout");
        let (chunk, mut bytes) = (layout.grid.chunk(&key.1), Buffer::new(layout.length)?);
        if let (Some(progress), Some(scratch)) =
            (self.filtered.in_scratch.remove(key), &self.filtered.scratch)
        {
            scratch.read_exact_at(&mut bytes, progress.slot.unwrap_or(0)).at(self.queue.file.path())?;
            return Ok((progress, bytes));
        }
        let (mut progress, mut holes) = (Progress::default(), Vec::new());
        if let (Some(stored), Some(pipeline)) = (layout.filtered.remove(&key.1), &layout.pipeline) {
            self.queue.drain()?;
            let (file, length) = (&*self.queue.file, (stored.place.end - stored.place.start) as usize);
            Applied::new(&pipeline.filters, stored.skipped_filters)
                .undo(&self.context, &Buffer::read(file, stored.place.start, length)?, &mut bytes)
                .map_err(|error| error.at(file.path(), &array.path))?;
            (progress.is_complete, progress.was_read_back) = (true, true);
            holes.extend(
                self.filtered.padded.remove(key).iter().flat_map(|inside| uncovered(&chunk, &[inside])),
            );
        } else if !will_be_filled {
            holes.push(chunk.clone());
        }
        for hole in holes {
            let place = &mut bytes[hole.first_cell_in(&chunk) * array.datatype.size()..];
            View::repeat(&hole_marker(array.datatype), hole.extent()).place_into(place, chunk.extent());
        }
        Ok((progress, bytes))
    }

    /// Frees the memory of the half of the chunks that was used longest ago.
    fn evict(&mut self) -> Result<()> {
        let ages =
            self.filtered.in_memory.iter().map(|(key, (progress, _))| (progress.last_used, key.clone()));
        let (mut ages, mut complete) = (ages.collect::<Vec<_>>(), Vec::new());
        ages.sort_unstable();
        ages.truncate(ages.len() / 2);
        for (_, key) in ages {
            if self.filtered.in_memory[&key].0.is_complete {
                complete.push(key);
            } else {
                let (progress, bytes) = self.take_chunk(&key, false)?;
                self.filtered.put_aside(self.queue.file.path(), key, progress, &bytes)?;
            }
        }
        self.filter_chunks(complete)
    }

    fn filter_chunks(&mut self, mut keys: Vec<Key>) -> Result<()> {
        keys.sort_unstable();
        keys.dedup();
        let (mut batch, mut memory) = (Vec::new(), 0);
        for key in keys {
            // One that was ready may have been evicted since.
            if !self.filtered.holds(&key) {
                continue;
            }
            let (progress, bytes) = self.take_chunk(&key, false)?;
            memory += footprint(&bytes);
            let is_full = memory >= self.batch_memory(&bytes);
            batch.push((key, progress, bytes));
            if is_full {
                self.filter_batch(std::mem::take(&mut batch))?;
                memory = 0;
            }
        }
        self.filter_batch(batch)
    }

    fn filter_batch(&mut self, batch: Vec<(Key, Progress, Buffer)>) -> Result<()> {
        let (mut keys, mut jobs, mut cost) = (Vec::new(), Vec::new(), 0);
        for (key, progress, mut bytes) in batch {
            let Pending { array, layout: Some(layout), .. } = &self.datasets[key.0] else { continue };
            let (chunk, Some(pipeline)) = (layout.grid.chunk(&key.1), &layout.pipeline) else { continue };
            let inside = array.inside(&chunk);
            if array.is_lossy() && inside != chunk {
                pad(&mut bytes, chunk.extent(), inside.extent());
                self.filtered.padded.insert(key.clone(), inside);
            }
            cost += SLOWNESS * bytes.len();
            keys.push(key);
            jobs.push(Job { array, pipeline, chunk, progress, bytes });
        }
        let (context, path) = (&self.context, self.queue.file.path());
        let results = map(context, jobs.len(), cost, |_, position| {
            let job = &jobs[position];
            let (encoded, ranges) = job.run(context).map_err(|error| error.at(path, &job.array.path))?;
            Ok((context.checksums.then(|| crc32fast::hash(&encoded.bytes)), encoded, ranges))
        })?;
        drop(jobs);
        for ((dataset, origin), (checksum, encoded, ranges)) in keys.into_iter().zip(results) {
            let Pending { array, layout: Some(layout), .. } = &mut self.datasets[dataset] else { continue };
            for (number, range) in ranges {
                array.include(number, range);
            }
            let Encoded { bytes, skipped_filters, .. } = encoded;
            let start = self.queue.reserve(bytes.len() as u64, 1)?;
            let place = start..start + bytes.len() as u64;
            layout.filtered.insert(origin.clone(), StoredChunk { origin, place, skipped_filters });
            self.checksums.extend(checksum.map(|checksum| (start, checksum)));
            self.queue.push(start, bytes)?;
        }
        Ok(())
    }
}

impl Filtered {
    /// Whether the chunk is still to be stored, or may have to be stored again.
    fn holds(&self, key: &Key) -> bool {
        self.in_memory.contains_key(key) || self.in_scratch.contains_key(key) || self.padded.contains_key(key)
    }

    /// The scratch file has no name. It lies beside the `output`, since `/tmp` is often memory itself.
    fn put_aside(&mut self, output: &Path, key: Key, mut progress: Progress, bytes: &[u8]) -> Result<()> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(tempfile::tempfile_in(output.with_file_name(".")).at(output)?),
        };
        let slot = *progress.slot.get_or_insert(self.scratch_length);
        self.scratch_length = self.scratch_length.max(slot + bytes.len() as u64);
        self.in_scratch.insert(key, progress);
        scratch.write_all_at(bytes, slot).at(output)
    }
}

impl Progress {
    /// Whether this part is the last that the `expected` cells lacked.
    fn add(&mut self, number: usize, part: Region, expected: &Region) -> bool {
        self.cells += part.volume();
        self.parts.push((number, part));
        if self.is_complete || self.cells < expected.volume() {
            return false;
        }
        let holes = uncovered(expected, &self.parts.iter().map(|(_, part)| part).collect::<Vec<_>>());
        self.cells = expected.volume() - holes.iter().map(Region::volume).sum::<usize>();
        self.is_complete = holes.is_empty();
        self.is_complete
    }
}

/// The numbers of written boxes, each with a range that it has to include.
type Widening = Vec<(usize, Option<ValueRange>)>;

impl Job<'_> {
    /// Holes are NaN, so a lossy codec leaves their chunks exact.
    fn run(&self, context: &Context) -> openpmd_codecs::Result<(Encoded, Widening)> {
        let may_compress = !(self.array.is_lossy() && self.progress.was_read_back);
        let encoded = self.pipeline.encode(&self.bytes, may_compress)?;
        let mut ranges = Vec::new();
        match (encoded.lossy_range.filter(|_| !self.array.datatype.is_complex()), &self.progress.parts[..]) {
            (None, _) => {}
            (range, [(number, _)]) => ranges.push((*number, range)),
            // The range of the whole chunk would make particle patches useless.
            (_, parts) => {
                let mut decoded = Buffer::new(self.bytes.len())?;
                Applied::new(&self.pipeline.filters, 0).undo(context, &encoded.bytes, &mut decoded)?;
                for (number, part) in parts {
                    ranges.push((*number, range_of(&decoded, self.array, &self.chunk, part)?));
                }
            }
        }
        Ok((encoded, ranges))
    }
}

fn range_of(bytes: &[u8], array: &Array, chunk: &Region, part: &Region) -> Result<Option<ValueRange>> {
    let values = View::from_bytes(bytes, array.datatype, chunk.extent(), chunk.extent());
    values
        .part(&part.relative_to(chunk))
        .with_packed(|bytes| Ok(Summary::of(array.datatype, bytes, false).range))
}

/// Repeats the last cells within the dataset out to the chunk's faces, so that ZFP meets no step.
fn pad(bytes: &mut [u8], side: &[usize], inside: &[usize]) {
    let mut block = bytes.len();
    for (&side, &inside) in side.iter().zip(inside) {
        let layer = block / side;
        for layers in bytes.chunks_exact_mut(block).filter(|_| inside < side) {
            for position in inside..side {
                layers.copy_within((inside - 1) * layer..inside * layer, position * layer);
            }
        }
        block = layer;
    }
}
