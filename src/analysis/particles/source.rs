//! One particle component: reading stretches of it, and which of its stored ranges can be believed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use crc32fast::Hasher;
use openpmd_core::engine::{self, Buffer, Plan, ViewMut, lock};
use openpmd_core::{Block, Dataset};

use super::Skipping;
use super::runs::{Zone, shared, sort_disjoint};
use crate::read::Content;
use crate::{Chunk, Error, RecordComponent, Region, Result};

pub(super) struct Source {
    pub(super) component: RecordComponent,
    /// Whether blocks that are read in pieces are verified here. The engine verifies only those that one read covers.
    verifies_pieces: bool,
    /// By their first rows, the blocks of which some pieces have been read.
    begun: Mutex<BTreeMap<usize, Pieces>>,
}

#[derive(Default)]
struct Pieces {
    rows: usize,
    /// By the first row of each.
    checksums: BTreeMap<usize, Hasher>,
}

impl Source {
    /// Looks for holes at once, so that whether they are an error does not depend on which rows are read.
    pub(super) fn new(component: RecordComponent) -> Result<Self> {
        if component.shape().len() != 1 {
            let reason =
                format!("a column has one value for each particle, not shape {:?}", component.shape());
            return Err(Error::unsupported(component.path(), reason));
        }
        let source =
            Self { verifies_pieces: component.context.checksums, component, begun: Mutex::default() };
        if source.dataset().is_none_or(Dataset::is_written_in_sequence) {
            return Ok(source);
        }
        let (component, holes) = (&source.component, source.component.holes(..)?);
        // A fill value that a foreign dataset defines is data, unless it is NaN.
        let is_filled = component.fill_value().is_some_and(|fill| !fill.to_number().parts().0.is_nan());
        if !holes.is_empty() && !is_filled {
            let cells = holes.iter().map(Region::volume).sum();
            return Err(Error::Unwritten { object: component.path().into(), cells, holes });
        }
        if sort_disjoint(&mut source.blocks().iter().collect::<Vec<_>>(), |block| rows_of(&block.chunk)) {
            return Ok(source);
        }
        // What is read of a partly hidden block is not what its checksum was taken of.
        component.verify_chunks(|_| true)?;
        Ok(Self { verifies_pieces: false, ..source })
    }

    fn dataset(&self) -> Option<&Dataset> {
        if let Content::Stored(dataset) = &self.component.content { Some(dataset) } else { None }
    }

    /// None for a constant, since some writers give those a length of 1.
    pub(super) fn length(&self) -> Option<usize> {
        self.component.constant().is_none().then(|| self.component.shape()[0])
    }

    pub(super) fn blocks(&self) -> &[Block] {
        self.dataset().map_or(&[], Dataset::blocks)
    }

    /// The stored values of some rows.
    pub(super) fn read(&self, rows: &Range<usize>) -> Result<Buffer> {
        let mut bytes = Buffer::new(rows.len().saturating_mul(self.component.datatype().size()))?;
        self.read_into(rows, &mut bytes).map(|()| bytes)
    }

    pub(super) fn read_into(&self, rows: &Range<usize>, bytes: &mut [u8]) -> Result<()> {
        let (datatype, context) = (self.component.datatype(), &self.component.context);
        let target = &mut ViewMut::from_bytes(bytes, datatype, &[rows.len()]);
        let dataset = match &self.component.content {
            Content::Constant(value, _) => return engine::fill(context, target, *value),
            Content::Stored(dataset) => dataset,
        };
        let plan = Plan::new(dataset, Region::new(&[rows.start], &[rows.len()]))?;
        plan.run(context, target, 1.0, dataset.fill())?;
        let is_checked =
            |block: &&Block| self.verifies_pieces && block.checksum.is_some() && block.decoder.is_none();
        plan.blocks().filter(is_checked).try_for_each(|block| self.verify_piece(dataset, block, rows, bytes))
    }

    /// Holds a block that is read in several pieces against its checksum, once the last has been read.
    fn verify_piece(
        &self,
        dataset: &Dataset,
        block: &Block,
        rows: &Range<usize>,
        bytes: &[u8],
    ) -> Result<()> {
        let (whole, size) =
            (shared(&rows_of(&block.chunk), &(0..dataset.shape()[0])), dataset.datatype().size());
        let (piece, mut hasher) = (shared(rows, &whole), Hasher::new());
        if piece == whole {
            return Ok(());
        }
        hasher.update(&bytes[(piece.start - rows.start) * size..][..piece.len() * size]);
        let mut begun = lock(&self.begun);
        let pieces = begun.entry(whole.start).or_default();
        if pieces.checksums.insert(piece.start, hasher).is_none() {
            pieces.rows += piece.len();
        }
        let Some(pieces) = (pieces.rows == whole.len()).then(|| begun.remove(&whole.start)).flatten() else {
            return Ok(());
        };
        drop(begun);
        // A tile's checksum may cover cells beyond the last row, so a mismatch is checked on all of it.
        engine::check_parts(dataset, block, pieces.checksums.values())
            .or_else(|_| engine::verify(&self.component.context, dataset, block))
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
