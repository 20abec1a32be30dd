//! One particle component: reading stretches of it, and which of its stored ranges can be believed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use crc32fast::Hasher;
use openpmd_core::Block;
use openpmd_core::engine::{self, Buffer, Plan, ViewMut, lock};

use super::Skipping;
use super::runs::{Zone, meeting, shared, sort_disjoint};
use crate::read::Content;
use crate::{Chunk, Error, RecordComponent, Region, Result};

pub(super) struct Source {
    pub(super) component: RecordComponent,
    /// The plain blocks that have a checksum, ascending. The engine verifies only those that one read covers.
    checked: Vec<CheckedBlock>,
}

struct CheckedBlock {
    rows: Range<usize>,
    number: usize,
    /// The number of rows read so far, and the checksum of each part by its first row.
    parts: Mutex<(usize, BTreeMap<usize, Hasher>)>,
}

impl Source {
    /// Looks for holes at once, so that whether they are an error does not depend on which rows are read.
    pub(super) fn new(component: RecordComponent) -> Result<Self> {
        if component.shape().len() != 1 {
            let reason =
                format!("a column has one value for each particle, not shape {:?}", component.shape());
            return Err(Error::unsupported(component.path(), reason));
        }
        let holes = if is_written_in_sequence(&component) { Vec::new() } else { component.holes(..)? };
        // A fill value that a foreign dataset defines is data, unless it is NaN.
        let is_filled = component.fill_value().is_some_and(|fill| !fill.to_number().parts().0.is_nan());
        if !holes.is_empty() && !is_filled {
            let cells = holes.iter().map(Region::volume).sum();
            return Err(Error::Unwritten { object: component.path().into(), cells, holes });
        }
        let mut source = Self { component, checked: Vec::new() };
        let is_verified = source.component.context.checksums;
        let mut blocks: Vec<_> = source.blocks().iter().enumerate().collect();
        if sort_disjoint(&mut blocks, |(_, block)| rows_of(&block.chunk)) {
            blocks.retain(|(_, block)| is_verified && block.checksum.is_some() && block.decoder.is_none());
            let checked = |&(number, block): &(usize, &Block)| CheckedBlock {
                rows: shared(&rows_of(&block.chunk), &(0..source.component.shape()[0])),
                number,
                parts: Mutex::default(),
            };
            source.checked = blocks.iter().map(checked).collect();
        } else {
            // What is read of a partly hidden block is not what its checksum was taken of.
            source.component.verify_chunks(|_| true)?;
        }
        Ok(source)
    }

    /// None for a constant, since some writers give those a length of 1.
    pub(super) fn length(&self) -> Option<usize> {
        self.component.constant().is_none().then(|| self.component.shape()[0])
    }

    pub(super) fn blocks(&self) -> &[Block] {
        match &self.component.content {
            Content::Stored(dataset) => dataset.blocks(),
            Content::Constant(..) => &[],
        }
    }

    /// The stored values of some rows.
    pub(super) fn read(&self, rows: &Range<usize>) -> Result<Buffer> {
        let (datatype, context) = (self.component.datatype(), &self.component.context);
        let mut bytes = Buffer::new(rows.len().saturating_mul(datatype.size()))?;
        let target = &mut ViewMut::from_bytes(&mut bytes, datatype, &[rows.len()]);
        match &self.component.content {
            Content::Constant(value, _) => engine::fill(context, target, *value)?,
            Content::Stored(dataset) => {
                let region = Region::new(&[rows.start], &[rows.len()]);
                Plan::new(dataset, region)?.run(context, target, 1.0, dataset.fill())?;
            }
        }
        self.verify_cut_blocks(rows, &bytes)?;
        Ok(bytes)
    }

    /// Holds a block that is read in several pieces against its checksum, once the last has been read.
    fn verify_cut_blocks(&self, rows: &Range<usize>, bytes: &[u8]) -> Result<()> {
        let size = self.component.datatype().size();
        for checked in meeting(&self.checked, rows, |block| &block.rows) {
            let part = shared(rows, &checked.rows);
            if part == checked.rows {
                continue;
            }
            let mut hasher = Hasher::new();
            hasher.update(&bytes[(part.start - rows.start) * size..][..part.len() * size]);
            let (seen, parts) = &mut *lock(&checked.parts);
            if parts.insert(part.start, hasher).is_none() {
                *seen += part.len();
            }
            if *seen == checked.rows.len() {
                self.verify(&self.blocks()[checked.number], parts.values())?;
                (*seen, *parts) = Default::default();
            }
        }
        Ok(())
    }

    /// `parts` are the checksums of all rows of a block, in order.
    fn verify<'a>(&self, block: &Block, parts: impl Iterator<Item = &'a Hasher>) -> Result<()> {
        let mut whole = Hasher::new();
        parts.for_each(|part| whole.combine(part));
        if block.checksum == Some(whole.finalize()) {
            return Ok(());
        }
        // It is damaged, or a tile whose checksum covers cells beyond the last row. Reading all of it tells which.
        self.component.verify_chunks(|chunk| chunk.region == block.chunk.region)
    }

    /// What is known of the stored values without reading them, ascending.
    pub(super) fn zones(&self, skipping: Skipping) -> Vec<Zone> {
        let dataset = match &self.component.content {
            Content::Stored(dataset) => dataset,
            Content::Constant(value, _) => {
                return vec![Zone { rows: 0..usize::MAX, min: value.to_number(), max: value.to_number() }];
            }
        };
        // Compressed tiles are finer than the boxes that were stored, but only BP gives them ranges.
        let mut chunks: Vec<(&Chunk, bool)> = if self.blocks().iter().any(|block| block.chunk.range.is_some())
        {
            let is_believed = |block| skipping == Skipping::Trusting || self.has_sure_range(block);
            self.blocks().iter().map(|block| (&block.chunk, is_believed(block))).collect()
        } else {
            dataset.chunks().map(|chunk| (chunk, true)).collect()
        };
        if !sort_disjoint(&mut chunks, |(chunk, _)| rows_of(chunk)) {
            return Vec::new();
        }
        let zone = |(chunk, is_believed): (&Chunk, bool)| {
            let range = chunk.range.filter(|_| is_believed)?;
            Some(Zone { rows: rows_of(chunk), min: range.min().to_number(), max: range.max().to_number() })
        };
        chunks.into_iter().filter_map(zone).collect()
    }

    /// Our own ranges leave NaN out and allow for lossy codecs. They come with a checksum, or from values in memory.
    ///
    /// ADIOS2 takes its ranges before compressing, and with comparisons that a NaN derails: it then stores finite
    /// bounds that miss values. That leaves its plain integers, but for the zeros that stand for no range.
    fn has_sure_range(&self, block: &Block) -> bool {
        let is_plain_integer = block.decoder.is_none() && !self.component.datatype().is_float();
        block.checksum.is_some()
            || !block.storage.is_file()
            || (is_plain_integer && block.chunk.range.is_some_and(|range| range.min() != range.max()))
    }
}

pub(super) fn rows_of(chunk: &Chunk) -> Range<usize> {
    chunk.region.range(0)
}

/// Whether each block and written box begins where the last ended, up to the last row. That is usual, and
/// quicker to see than holes.
fn is_written_in_sequence(component: &RecordComponent) -> bool {
    let Content::Stored(dataset) = &component.content else { return false };
    let follow = |end, chunk| Some(rows_of(chunk)).filter(|rows| rows.start == end).map(|rows| rows.end);
    let stored = dataset.blocks().iter().map(|block| &block.chunk).try_fold(0, follow);
    [stored, dataset.chunks().try_fold(0, follow)] == [Some(component.shape()[0]); 2]
}
