//! The files of a block log, and single writes to them.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{Encoder, Margins, Payload, Placement};
use crate::engine::memory::copies_slowly;
use crate::engine::{Buffer, Summary, View, lock};
use crate::{Context, DataFile, Datatype, Dims, Result};

/// More files than this gain little, and burden a parallel file system.
const MAX_LANES: usize = 8;

/// A packed block of this size is handed to the kernel where it lies, as one part of a write.
const WORTH_A_PART: usize = 16 << 10;

/// Blocks start on a multiple of this in batches, and writes do in files.
const ALIGNMENT: usize = 16;

/// Space is allocated ahead once a step has this many bytes in a lane: as much again, up to `MAX_AHEAD`.
const MIN_AHEAD: u64 = 1 << 20;
const MAX_AHEAD: u64 = 64 << 20;

/// In a shared file, space that is claimed ahead and not used is lost. It is at most one byte in this many.
const BYTES_PER_SPARE: u64 = 16;

/// Small blocks, packed for one write.
pub(super) struct Batch {
    bytes: Buffer,
    used: usize,
    blocks: Vec<Packed>,
}

struct Packed {
    datatype: Datatype,
    extent: Dims,
    margin: usize,
    place: Range<usize>,
    encoder: Option<Arc<dyn Encoder>>,
}

impl Batch {
    pub(super) fn new(capacity: usize) -> Result<Self> {
        Ok(Self { bytes: Buffer::new(capacity.next_multiple_of(ALIGNMENT))?, used: 0, blocks: Vec::new() })
    }

    pub(super) fn len(&self) -> usize {
        self.blocks.len()
    }

    pub(super) fn has_room(&self, length: usize) -> bool {
        self.used + length <= self.bytes.len()
    }

    pub(super) fn needs_encoding(&self) -> bool {
        self.blocks.iter().any(|block| block.encoder.is_some())
    }

    pub(super) fn push(&mut self, margin: usize, payload: &Payload<'_>) {
        let view = &payload.values;
        let place = self.used + margin..self.used + margin + view.packed_length();
        self.bytes[self.used..place.start].fill(0);
        self.used = place.end.next_multiple_of(ALIGNMENT);
        view.pack_into(&mut self.bytes[place.clone()]);
        // The buffer has held other data, which must not reach this file.
        self.bytes[place.end..self.used].fill(0);
        let (extent, encoder) = (Dims::from_slice(view.extent()), payload.encoder.clone());
        self.blocks.push(Packed { datatype: view.datatype(), extent, margin, place, encoder });
    }

    fn payloads(&self) -> Vec<Payload<'_>> {
        let payload = |Packed { datatype, extent, place, encoder, .. }: &Packed| Payload {
            values: View::from_bytes(&self.bytes[place.clone()], *datatype, extent, extent),
            encoder: encoder.clone(),
        };
        self.blocks.iter().map(payload).collect()
    }
}

/// The most bytes that blocks take, each after its margin.
fn capacity<'a>(payloads: impl Iterator<Item = (usize, &'a Payload<'a>)>) -> usize {
    payloads.map(|(margin, payload)| margin + payload.capacity().next_multiple_of(ALIGNMENT)).sum()
}

pub(super) struct Lanes {
    name: Box<dyn Fn(usize) -> DataFile + Send + Sync>,
    known: Mutex<BTreeMap<usize, Arc<Lane>>>,
    /// How many of them this process's threads write to.
    width: AtomicUsize,
    /// Whether other processes append to the files at the same time.
    pub(super) is_shared: bool,
    checksums: bool,
    margins: Margins,
    block_margin: AtomicUsize,
}

struct Lane {
    file: Arc<DataFile>,
    /// None until the step uses the lane. Between steps, other processes may add to the file.
    space: Mutex<Option<Space>>,
}

#[derive(Clone, Copy)]
struct Space {
    step_start: u64,
    end: u64,
    allocated: u64,
    /// The bytes that the step has claimed, if the file is shared.
    claimed: u64,
}

impl Space {
    fn after(end: u64) -> Self {
        Self { step_start: end, end, allocated: end, claimed: 0 }
    }

    /// Makes sure that the next `length` bytes of a shared file are ours.
    fn claim(&mut self, file: &DataFile, length: u64) -> Result<()> {
        if self.end.saturating_add(length) <= self.allocated {
            return Ok(());
        }
        let length = length.saturating_add((self.claimed / BYTES_PER_SPARE).min(MAX_AHEAD));
        self.end = file.claim(length)?;
        (self.allocated, self.claimed) = (self.end + length, self.claimed + length);
        if length >= MIN_AHEAD { file.preallocate(self.end, length) } else { Ok(()) }
    }
}

impl Lanes {
    pub(super) fn new(
        context: &Context,
        margins: Margins,
        file: impl Fn(usize) -> DataFile + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: Box::new(file),
            known: Mutex::default(),
            width: context.threads.get().min(MAX_LANES).into(),
            is_shared: false,
            checksums: context.checksums,
            margins,
            block_margin: 0.into(),
        }
    }

    /// From now on, all threads write to lane 0.
    pub(super) fn narrow(&self) {
        self.width.store(1, Relaxed);
    }

    fn lane(&self, lane: usize) -> Arc<Lane> {
        let new = || Arc::new(Lane { file: Arc::new((self.name)(lane)), space: Mutex::default() });
        lock(&self.known).entry(lane).or_insert_with(new).clone()
    }

    pub(super) fn block_margin(&self) -> usize {
        self.block_margin.load(Relaxed)
    }

    pub(super) fn set_block_margin(&self, bytes: usize) {
        self.block_margin.store(bytes.next_multiple_of(ALIGNMENT), Relaxed);
    }

    pub(super) fn file(&self, lane: usize) -> Arc<DataFile> {
        self.lane(lane).file.clone()
    }

    pub(super) fn files(&self) -> Vec<Arc<DataFile>> {
        lock(&self.known).values().map(|lane| lane.file.clone()).collect()
    }

    /// Keeps clear of the bytes up to `end`, which a network file system may not have reported yet.
    pub(super) fn begin_after(&self, lane: usize, end: u64) -> Result<()> {
        self.with_space(lane, |_, space| {
            if space.end < end {
                *space = Space::after(end);
            }
            Ok(())
        })
    }

    pub(super) fn extend_step(&self, lane: usize, end: u64) -> Result<()> {
        self.with_space(lane, |_, space| {
            space.end = space.end.max(end);
            Ok(())
        })
    }

    pub(super) fn len(&self) -> usize {
        self.width.load(Relaxed)
    }

    pub(super) fn step_start(&self, lane: usize) -> Result<u64> {
        self.with_space(lane, |_, space| Ok(space.step_start))
    }

    /// Claims the next `length` bytes of a lane for a block, for the bytes of `source` if those are known.
    pub(super) fn reserve(&self, lane: usize, length: u64, source: Option<&[u8]>) -> Result<u64> {
        self.reserve_after(lane, self.block_margin() as u64, length, source)
    }

    fn reserve_after(&self, lane: usize, margin: u64, length: u64, source: Option<&[u8]>) -> Result<u64> {
        self.with_space(lane, |file, space| {
            if self.is_shared {
                space.claim(file, length.saturating_add(margin + Margins::MAX_EXCESS as u64))?;
            }
            let of_step = if space.end == space.step_start { self.margins.step } else { 0 };
            let mut start =
                (space.end.max(self.margins.file) + of_step + margin).next_multiple_of(ALIGNMENT as u64);
            while source.is_some_and(|bytes| copies_slowly(bytes.as_ptr().addr(), start as usize)) {
                start += ALIGNMENT as u64;
            }
            space.end = start.saturating_add(length);
            if space.end > space.allocated && space.end - space.step_start >= MIN_AHEAD {
                let from = start.max(space.allocated);
                space.allocated = space.end.saturating_add((start - space.step_start).min(MAX_AHEAD));
                file.preallocate(from, space.allocated - from)?;
            }
            Ok(start)
        })
    }

    /// Writes values into space that is reserved for them.
    pub(super) fn write_at(&self, lane: usize, offset: u64, view: &View<'_>) -> Result<Summary> {
        view.with_packed(|bytes| {
            let summary = Summary::of(view.datatype(), bytes, self.checksums);
            self.file(lane).write_at(offset, bytes)?;
            Ok(summary)
        })
    }

    /// Appends the blocks with one write.
    pub(super) fn write_payloads<'a>(&self, lane: usize, payloads: &[Payload<'a>]) -> Result<Vec<Placement>> {
        let margin = self.block_margin();
        let spaced = payloads.iter().map(|payload| (margin, payload));
        if payloads.iter().any(|payload| payload.encoder.is_some()) {
            return self.write_encoded(lane, spaced);
        }
        if let [Payload { values: view, .. }] = payloads {
            let length = view.packed_length() as u64;
            let offset = self.reserve(lane, length, view.as_packed())?;
            return Ok(vec![Placement::new(lane, offset, length, &self.write_at(lane, offset, view)?)]);
        }
        let long_and_packed =
            |payload: &Payload<'a>| payload.values.as_packed().filter(|bytes| bytes.len() >= WORTH_A_PART);
        if margin == 0
            && let Some(parts) = payloads.iter().map(long_and_packed).collect::<Option<Vec<_>>>()
        {
            return self.write_in_place(lane, payloads, &parts);
        }
        let mut batch = Batch::new(capacity(spaced))?;
        for payload in payloads {
            batch.push(margin, payload);
        }
        self.write_batch(lane, &batch)
    }

    /// Appends the packed `parts` of the payloads with one call, and no copy.
    fn write_in_place(
        &self,
        lane: usize,
        payloads: &[Payload<'_>],
        parts: &[&[u8]],
    ) -> Result<Vec<Placement>> {
        let start =
            self.reserve(lane, parts.iter().map(|part| part.len() as u64).sum(), parts.first().copied())?;
        let mut end = start;
        let place = |Payload { values, .. }: &Payload<'_>| {
            let summary =
                values.with_packed(|bytes| Ok(Summary::of(values.datatype(), bytes, self.checksums)))?;
            let length = values.packed_length() as u64;
            end += length;
            Ok(Placement::new(lane, end - length, length, &summary))
        };
        let placements = payloads.iter().map(place).collect::<Result<_>>()?;
        self.file(lane)
            .write_parts_at(start, &mut parts.iter().map(|part| IoSlice::new(part)).collect::<Vec<_>>())?;
        Ok(placements)
    }

    pub(super) fn write_batch(&self, lane: usize, batch: &Batch) -> Result<Vec<Placement>> {
        if batch.needs_encoding() {
            let payloads = batch.payloads();
            return self.write_encoded(lane, batch.blocks.iter().map(|block| block.margin).zip(&payloads));
        }
        let start = self.reserve_after(lane, 0, batch.used as u64, Some(&batch.bytes))?;
        let place = |Packed { datatype, place, .. }: &Packed| {
            let summary = Summary::of(*datatype, &batch.bytes[place.clone()], self.checksums);
            Placement::new(lane, start + place.start as u64, place.len() as u64, &summary)
        };
        let placements = batch.blocks.iter().map(place).collect();
        self.file(lane).write_at(start, &batch.bytes[..batch.used])?;
        Ok(placements)
    }

    /// The lengths are known only after encoding, so space is reserved last.
    fn write_encoded<'a>(
        &self,
        lane: usize,
        payloads: impl Iterator<Item = (usize, &'a Payload<'a>)> + Clone,
    ) -> Result<Vec<Placement>> {
        let (mut bytes, mut used) = (Buffer::new(capacity(payloads.clone()))?, 0);
        let mut placements = Vec::new();
        for (margin, payload) in payloads {
            bytes[used..][..margin].fill(0);
            used += margin;
            let (length, range) = payload.encode(&mut bytes[used..])?;
            let checksum = self.checksums.then(|| crc32fast::hash(&bytes[used..][..length]));
            placements.push(Placement { lane, offset: used as u64, length: length as u64, range, checksum });
            let end = used + length;
            used = end.next_multiple_of(ALIGNMENT);
            bytes[end..used].fill(0);
        }
        let start = self.reserve_after(lane, 0, used as u64, Some(&bytes))?;
        self.file(lane).write_at(start, &bytes[..used])?;
        Ok(placements
            .into_iter()
            .map(|placed| Placement { offset: start + placed.offset, ..placed })
            .collect())
    }

    pub(super) fn end_step(&self) {
        self.leave(|space| (space.allocated > space.end).then_some(space.end));
    }

    pub(super) fn discard_step(&self) {
        self.leave(|space| (space.end > space.step_start).then_some(space.step_start));
    }

    /// Forgets the step's space, and cuts the files that are ours alone to `length`.
    fn leave(&self, length: impl Fn(Space) -> Option<u64>) {
        for lane in lock(&self.known).values() {
            if let Some(length) = lock(&lane.space).take().filter(|_| !self.is_shared).and_then(&length) {
                // This only frees space: nothing refers to these bytes.
                let _ = lane.file.set_length(length);
            }
        }
    }

    fn with_space<T>(&self, lane: usize, act: impl FnOnce(&DataFile, &mut Space) -> Result<T>) -> Result<T> {
        let Lane { file, space } = &*self.lane(lane);
        match &mut *lock(space) {
            Some(space) => act(file, space),
            unused => act(file, unused.insert(Space::after(file.revision()?.0))),
        }
    }
}
