//! Moving the values of a commit into the file.
//!
//! A dataset's first boxes wait in memory, until there are enough of them to choose its chunks. After that, a
//! large chunk that one box fills goes straight to the file, on all cores. Other chunks are assembled in memory,
//! and queued when they are full, when memory is short, or at the commit. Those with filters take a way
//! of their own (`filtered`).

mod filtered;
mod remote;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use openpmd_core::engine::{Buffer, Summary, View, checksum_share, map, uncovered};
use openpmd_core::{
    Chunk, Chunking, Context, DataFile, DatasetId, DatasetSpec, Dims, Piece, Region, Result, Storage,
    ValueRange,
};

use self::filtered::Filtered;
use super::array::{Array, Layout};
use super::chunking;
use super::describe::Placed;
use super::queue::{BATCH, WriteQueue};
use crate::ledger::{self, Ledger, Pointer, hole_marker};

/// The most bytes that wait for one dataset's chunks to be chosen, and for those of all.
const MAX_WAITING: usize = 2 << 20;
const MAX_ALL_WAITING: usize = 32 << 20;

/// The most bytes in chunks that are being assembled, unless one chunk is larger.
const MAX_ASSEMBLING: usize = 128 << 20;

/// A chunk of this size is worth a write of its own.
const WORTH_A_WRITE: usize = 256 << 10;

pub(super) struct Values {
    context: Context,
    queue: WriteQueue,
    datasets: Vec<Pending>,
    waiting_bytes: usize,
    assembling: BTreeMap<(DatasetId, Dims), Assembly>,
    assembling_bytes: usize,
    filtered: Filtered,
    /// The CRC-32 of each stored chunk, or the shares that it has so far, by its address. Empty if checksums are off.
    checksums: BTreeMap<u64, u32>,
    /// For the chunks that ranks write to, the end of each by its address.
    shared: BTreeMap<u64, u64>,
    /// Counts the parts that were put into assemblies.
    clock: u64,
}

struct Pending {
    array: Array,
    layout: Option<Layout>,
    /// While there is no layout, the packed values of the written boxes, one after another.
    waiting: Vec<u8>,
}

/// A chunk in memory.
struct Assembly {
    bytes: Buffer,
    /// The boxes that hold values; none if the chunk was read back from the file, holes and all.
    parts: Option<Vec<Region>>,
    /// The cells of those boxes, counted again where they overlap.
    cells: usize,
    last_used: u64,
}

/// Values that go from the caller's array to the file.
struct Direct<'a> {
    dataset: DatasetId,
    /// The written box that they are part of.
    number: usize,
    /// The addresses of their chunk.
    chunk: Range<u64>,
    address: u64,
    values: View<'a>,
}

impl Values {
    /// The values go to the addresses from `start` on.
    pub(super) fn new(file: &Arc<DataFile>, start: u64, context: &Context) -> Self {
        Self {
            context: context.clone(),
            queue: WriteQueue::new(file.clone(), start, context.threads.get() > 1),
            datasets: Vec::new(),
            waiting_bytes: 0,
            assembling: BTreeMap::new(),
            assembling_bytes: 0,
            filtered: Filtered::default(),
            checksums: BTreeMap::new(),
            shared: BTreeMap::new(),
            clock: 0,
        }
    }

    /// Stops writing to the file, and gives the end of the space that is in use.
    pub(super) fn pause(&mut self) -> Result<u64> {
        self.queue.drain().map(|()| self.queue.end())
    }

    /// Takes further space from `start` on, after a pause.
    pub(super) fn go_on(&mut self, file: &Arc<DataFile>, start: u64) {
        self.queue = WriteQueue::new(file.clone(), start, self.context.threads.get() > 1);
    }

    pub(super) fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        self.datasets.push(Pending { array: Array::new(spec)?, layout: None, waiting: Vec::new() });
        Ok(self.datasets.len() - 1)
    }

    pub(super) fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.datasets[dataset].array.resize(shape)
    }

    pub(super) fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        if self.datasets[dataset].array.is_lossy() {
            // Only compressing tells what readers will get.
            self.lay_out(dataset, true)?;
            self.fit_chunks(dataset)?;
            self.flush_filtered(|other| other == dataset)?;
        }
        Ok(self.datasets[dataset].array.written.iter().map(|chunk| chunk.range).collect())
    }

    pub(super) fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        // All boxes are listed first, so that the choice of chunks sees them.
        let (mut numbers, mut incoming) = (Vec::with_capacity(pieces.len()), BTreeMap::new());
        for piece in pieces {
            let written = &mut self.datasets[piece.dataset].array.written;
            numbers.push(written.len());
            let region = Region::new(&piece.offset, piece.values.extent());
            written.push(Chunk { region, writer: Some(piece.rank), range: None });
            let bytes: &mut usize = incoming.entry(piece.dataset).or_default();
            *bytes = bytes.saturating_add(piece.values.packed_length());
        }
        let mut direct = Vec::new();
        for (piece, number) in pieces.iter().zip(numbers) {
            let (dataset, length) = (piece.dataset, piece.values.packed_length());
            let pending = &mut self.datasets[dataset];
            let expected = pending.waiting.len().saturating_add(incoming.remove(&dataset).unwrap_or(0));
            if pending.layout.is_none()
                && expected < MAX_WAITING
                && self.waiting_bytes + length <= MAX_ALL_WAITING
            {
                let range = piece.values.with_packed(|bytes| {
                    pending.waiting.extend_from_slice(bytes);
                    Ok(Summary::of(pending.array.datatype, bytes, false).range)
                })?;
                pending.array.include(number, range);
                self.waiting_bytes += length;
            } else {
                self.lay_out(dataset, false)?;
                self.put(dataset, number, &piece.values, &mut direct)?;
            }
        }
        self.write_directly(&mut direct)
    }

    /// Writes what is left, and the ledgers. Gives the datasets and the end of their space.
    pub(super) fn finish(&mut self) -> Result<(Vec<Placed>, u64)> {
        let mut forms = Vec::with_capacity(self.datasets.len());
        for dataset in 0..self.datasets.len() {
            self.lay_out(dataset, true)?;
            self.fit_chunks(dataset)?;
            let Pending { array, layout: Some(layout), .. } = &self.datasets[dataset] else { continue };
            let is_full = array.is_full();
            let is_contiguous = (is_full || array.options.chunking == Chunking::None)
                && layout.contiguous_place(array).is_some();
            if is_contiguous && !is_full {
                self.mark_missing_chunks(dataset)?;
            }
            forms.push((is_full, is_contiguous));
        }
        while let Some((key, assembly)) = self.assembling.pop_first() {
            self.queue_chunk(&key, assembly)?;
        }
        self.flush_filtered(|_| true)?;

        let mut placed = Vec::with_capacity(forms.len());
        for (pending, (is_full, is_contiguous)) in std::mem::take(&mut self.datasets).into_iter().zip(forms) {
            let Pending { mut array, layout: Some(mut layout), .. } = pending else { continue };
            let (rows, chunks) = (layout.grid.side[0], layout.chunks());
            let checksums = chunks.iter().map(|chunk| self.checksums.get(&chunk.place.start).copied());
            let ledger = Ledger {
                index_checksum: if is_contiguous { 0 } else { ledger::index_checksum(&chunks) },
                checksums: checksums.collect::<Option<_>>().unwrap_or_default(),
                rows_per_checksum: rows,
                boxes: std::mem::take(&mut array.written),
            };
            let bytes = ledger.encode(array.datatype, array.shape.len());
            let (address, mut buffer) =
                (self.queue.reserve(bytes.len() as u64, 1)?, Buffer::new(bytes.len())?);
            buffer.copy_from_slice(&bytes);
            self.queue.push(address, buffer)?;
            let full_volume = if is_full { Region::whole(&array.shape).volume() } else { 0 };
            placed.push(Placed {
                layout: layout.finish(&array, chunks, is_contiguous),
                ledger: Pointer::new(address, &bytes, full_volume),
                datatype: array.datatype,
                element_axes: array.options.element_axes,
                shape: array.shape,
            });
        }
        self.queue.drain()?;
        Ok((placed, self.queue.end()))
    }

    /// Chooses a dataset's chunks if it has none, and puts its waiting values into them.
    fn lay_out(&mut self, dataset: DatasetId, is_final: bool) -> Result<()> {
        let Pending { array, layout: layout @ None, waiting } = &mut self.datasets[dataset] else {
            return Ok(());
        };
        *layout = Some(Layout::new(array, &chunking::choose(array, is_final), &mut self.queue)?);
        let (waiting, datatype) = (std::mem::take(waiting), array.datatype);
        self.waiting_bytes -= waiting.len();
        let (mut rest, mut number, mut direct) = (&waiting[..], 0, Vec::new());
        while !rest.is_empty() {
            let extent = self.datasets[dataset].array.written[number].region.extent();
            let values = View::from_bytes(rest, datatype, extent, extent);
            self.put(dataset, number, &values, &mut direct)?;
            (rest, number) = (&rest[values.packed_length()..], number + 1);
        }
        self.write_directly(&mut direct)
    }

    /// Cuts a written box along the chunks. Parts that need no assembly are added to `direct`.
    fn put<'a>(
        &mut self,
        dataset: DatasetId,
        number: usize,
        values: &View<'a>,
        direct: &mut Vec<Direct<'a>>,
    ) -> Result<()> {
        let Pending { array, layout: Some(layout), .. } = &self.datasets[dataset] else { return Ok(()) };
        let region = array.written[number].region.clone();
        for origin in layout.grid.origins_in(&region) {
            let Some(layout) = &mut self.datasets[dataset].layout else { continue };
            let (chunk, key) = (layout.grid.chunk(&origin), (dataset, origin));
            let Some(part) = chunk.intersection(&region) else { continue };
            let values = values.part(&part.relative_to(&region));
            if layout.pipeline.is_some() {
                self.put_filtered(key, &chunk, (number, part), &values)?;
                continue;
            }
            let (is_open, is_placed) = (self.assembling.contains_key(&key), layout.address(&key.1).is_some());
            if part == chunk && layout.length >= WORTH_A_WRITE && !is_open && !is_placed {
                let (start, size) = (layout.place(&key.1, &mut self.queue)?, values.datatype().size());
                let whole = Region::whole(chunk.extent());
                let place = start..start + layout.length as u64;
                direct.extend(whole.slabs(BATCH as usize / size).map(|slab| {
                    let address = start + (slab.first_cell_in(&whole) * size) as u64;
                    Direct { dataset, number, chunk: place.clone(), address, values: values.part(&slab) }
                }));
                continue;
            }
            if is_placed && !is_open {
                // The chunk is about to be read back.
                self.write_directly(direct)?;
                self.queue.drain()?;
            }
            let range = self.assemble(key, &chunk, part, &values)?;
            self.datasets[dataset].array.include(number, range);
        }
        Ok(())
    }

    fn write_directly(&mut self, direct: &mut Vec<Direct<'_>>) -> Result<()> {
        if let [lone] = &direct[..]
            && self.queue.may_have_helper()
        {
            // With a copy, the helper writes it while the caller goes on.
            let mut bytes = Buffer::new(lone.values.packed_length())?;
            let summary =
                copy_summarised(&lone.values, &mut bytes, lone.values.extent(), self.context.checksums)?;
            self.queue.push(lone.address, bytes)?;
            self.note_written(direct, [summary]);
            return Ok(());
        }
        let bytes = direct.iter().map(|part| part.values.packed_length()).sum();
        let file = &self.queue.file;
        let summaries = map(&self.context, direct.len(), bytes, |_, position| {
            let Direct { address, values, .. } = &direct[position];
            values.with_packed(|bytes| {
                let summary = Summary::of(values.datatype(), bytes, self.context.checksums);
                file.write_at(*address, bytes).map(|()| summary)
            })
        })?;
        self.note_written(direct, summaries);
        Ok(())
    }

    fn note_written(&mut self, direct: &mut Vec<Direct<'_>>, summaries: impl IntoIterator<Item = Summary>) {
        for (part, summary) in direct.drain(..).zip(summaries) {
            self.datasets[part.dataset].array.include(part.number, summary.range);
            if let Some(checksum) = summary.checksum() {
                let following = part.chunk.end - part.address - part.values.packed_length() as u64;
                *self.checksums.entry(part.chunk.start).or_default() ^= checksum_share(checksum, following);
            }
        }
    }

    /// Puts the `values` of a `part` of a chunk into its assembly, and gives their range.
    fn assemble(
        &mut self,
        key: (DatasetId, Dims),
        chunk: &Region,
        part: Region,
        values: &View<'_>,
    ) -> Result<Option<ValueRange>> {
        let mut assembly = self.assembling.remove(&key).map_or_else(|| self.begin_assembly(&key), Ok)?;
        let datatype = values.datatype();
        let place = &mut assembly.bytes[part.first_cell_in(chunk) * datatype.size()..];
        let range = copy_summarised(values, place, chunk.extent(), false)?.range;
        self.clock += 1;
        assembly.last_used = self.clock;
        if let Some(parts) = &mut assembly.parts {
            assembly.cells += part.volume();
            parts.push(part);
        }
        if assembly.cells >= self.datasets[key.0].array.expected_in(chunk).volume() {
            self.queue_chunk(&key, assembly)?;
        } else {
            self.assembling.insert(key, assembly);
            self.limit_memory()?;
        }
        Ok(range)
    }

    fn begin_assembly(&mut self, (dataset, origin): &(DatasetId, Dims)) -> Result<Assembly> {
        let layout = self.datasets[*dataset].layout.as_ref();
        let mut bytes = Buffer::new(layout.map_or(0, |layout| layout.length))?;
        let address = layout.and_then(|layout| layout.address(origin));
        address.map_or(Ok(()), |address| self.queue.file.read_at(address, &mut bytes))?;
        self.assembling_bytes += bytes.len();
        Ok(Assembly { bytes, parts: address.is_none().then(Vec::new), cells: 0, last_used: 0 })
    }

    /// Queues the half of the assemblies that was used longest ago, if they take too much memory.
    fn limit_memory(&mut self) -> Result<()> {
        if self.assembling_bytes <= MAX_ASSEMBLING {
            return Ok(());
        }
        let mut ages: Vec<_> =
            self.assembling.iter().map(|(key, assembly)| (assembly.last_used, key.clone())).collect();
        ages.sort_unstable();
        for (_, key) in &ages[..ages.len() / 2] {
            self.assembling.remove(key).map_or(Ok(()), |assembly| self.queue_chunk(key, assembly))?;
        }
        Ok(())
    }

    /// Marks the holes of a chunk, and sends it to the file.
    fn queue_chunk(&mut self, (dataset, origin): &(DatasetId, Dims), mut assembly: Assembly) -> Result<()> {
        let Pending { array, layout: Some(layout), .. } = &mut self.datasets[*dataset] else { return Ok(()) };
        let (chunk, marker) = (layout.grid.chunk(origin), hole_marker(array.datatype));
        for hole in
            assembly.parts.iter().flat_map(|parts| uncovered(&chunk, &parts.iter().collect::<Vec<_>>()))
        {
            let place = &mut assembly.bytes[hole.first_cell_in(&chunk) * array.datatype.size()..];
            View::repeat(&marker, hole.extent()).place_into(place, chunk.extent());
        }
        self.assembling_bytes -= assembly.bytes.len();
        let address = layout.place(origin, &mut self.queue)?;
        if self.context.checksums {
            self.checksums.insert(address, crc32fast::hash(&assembly.bytes));
        }
        self.queue.push(address, assembly.bytes)
    }

    /// A contiguous dataset has space for every cell, so its untouched chunks are written too.
    fn mark_missing_chunks(&mut self, dataset: DatasetId) -> Result<()> {
        let Pending { array, layout: Some(layout), .. } = &self.datasets[dataset] else { return Ok(()) };
        let origins = layout.grid.origins_in(&Region::whole(&array.shape));
        let keys = origins.filter(|origin| layout.address(origin).is_none()).map(|origin| (dataset, origin));
        for key in keys.filter(|key| !self.assembling.contains_key(key)).collect::<Vec<_>>() {
            let assembly = self.begin_assembly(&key)?;
            self.queue_chunk(&key, assembly)?;
        }
        Ok(())
    }
}

/// Copies values to the start of an array of shape `outer`. The summary comes first, as it is the faster to fetch them.
fn copy_summarised(
    values: &View<'_>,
    place: &mut [u8],
    outer: &[usize],
    with_checksum: bool,
) -> Result<Summary> {
    let (datatype, extent) = (values.datatype(), values.extent());
    values.with_packed(|bytes| {
        let summary = Summary::of(datatype, bytes, with_checksum);
        View::from_bytes(bytes, datatype, extent, extent).place_into(place, outer);
        Ok(summary)
    })
}
