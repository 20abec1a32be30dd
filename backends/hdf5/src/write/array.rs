//! A dataset of the commit in progress, and where its chunks lie. Nothing here moves values.

use std::collections::BTreeMap;
use std::ops::Range;

use openpmd_core::engine::partition;
use openpmd_core::{Chunk, Chunking, DatasetSpec, Datatype, Dims, Error, Region, Result, ValueRange, volume};

use super::chunking::{CHUNK_LIMIT, Choice};
use super::spool::Spool;
use crate::grid::Grid;
use crate::ledger::hole_marker;
use crate::library::{NewLayout, StoredChunk};

pub(super) struct Array {
    pub(super) datatype: Datatype,
    pub(super) shape: Dims,
    pub(super) chunking: Chunking,
    /// The joined axis, or the first that has grown.
    pub(super) growing_axis: Option<usize>,
    pub(super) written: Vec<Chunk>,
}

impl Array {
    pub(super) fn new(spec: &DatasetSpec<'_>) -> Result<Self> {
        if spec.shape.is_empty() {
            return Err(Error::unsupported(spec.path, "a dataset needs at least one axis"));
        }
        if spec.options.codec.is_some() || spec.options.has_fletcher32 || spec.options.element_axes > 0 {
            return Err(Error::unsupported(spec.path, "HDF5 filters and array elements cannot be written"));
        }
        if let Chunking::Shape(side) = &spec.options.chunking
            && side.len() == spec.shape.len()
            && !volume(side).is_some_and(|cells| (1..=CHUNK_LIMIT / spec.datatype.size()).contains(&cells))
        {
            let reason =
                format_args!("an HDF5 chunk has at least one cell and less than 4 GiB, unlike {side:?}");
            return Err(Error::invalid_use(spec.path, reason));
        }
        Ok(Self {
            datatype: spec.datatype,
            shape: spec.shape.into(),
            chunking: spec.options.chunking.clone(),
            growing_axis: spec.joined_axis,
            written: Vec::new(),
        })
    }

    pub(super) fn resize(&mut self, shape: &[usize]) {
        self.growing_axis =
            self.growing_axis.or(self.shape.iter().zip(shape).position(|(old, new)| old != new));
        self.shape = shape.into();
    }

    /// Widens the range of a written box by that of a part of it.
    pub(super) fn include(&mut self, number: usize, part: Option<ValueRange>) {
        let range = &mut self.written[number].range;
        *range = [*range, part].into_iter().flatten().reduce(ValueRange::union);
    }

    pub(super) fn is_full(&self) -> bool {
        let (boxes, mut is_full) = (self.written.iter().map(|chunk| &chunk.region).collect::<Vec<_>>(), true);
        partition(&Region::whole(&self.shape), &boxes, |_, owner| is_full &= owner.is_some());
        is_full && !self.shape.contains(&0)
    }
}

/// The addresses of an array's chunks.
pub(super) struct Layout {
    pub(super) grid: Grid,
    /// The bytes of each chunk.
    pub(super) length: usize,
    /// Space for the chunks along the first axis, in order.
    rows: Option<Range<u64>>,
    /// By their first cells.
    placed: BTreeMap<Dims, u64>,
}

impl Layout {
    pub(super) fn new(array: &Array, choice: &Choice, spool: &mut Spool) -> Result<Self> {
        let (Choice::Rows(side) | Choice::Tiles(side)) = choice;
        let length = side.iter().product::<usize>() * array.datatype.size();
        let mut rows = None;
        if let Choice::Rows(_) = choice {
            let total = array.shape[0].div_ceil(side[0]).saturating_mul(length) as u64;
            let start = spool.reserve(total, length as u64)?;
            rows = Some(start..start.saturating_add(total));
        }
        Ok(Self { grid: Grid::new(side.clone()), length, rows, placed: BTreeMap::new() })
    }

    pub(super) fn address(&self, origin: &Dims) -> Option<u64> {
        self.placed.get(origin).copied()
    }

    /// The address of a chunk, which gets one if it has none.
    pub(super) fn place(&mut self, origin: &Dims, spool: &mut Spool) -> Result<u64> {
        let length = self.length as u64;
        let address = match self.address(origin).or_else(|| self.row_address(origin)) {
            Some(address) => address,
            None => spool.reserve(length, length)?,
        };
        self.placed.insert(origin.clone(), address);
        Ok(address)
    }

    fn row_address(&self, origin: &[usize]) -> Option<u64> {
        let rows = self.rows.as_ref().filter(|_| origin[1..].iter().all(|&start| start == 0))?;
        let address =
            rows.start.checked_add((origin[0] / self.grid.side[0]).checked_mul(self.length)? as u64)?;
        rows.contains(&address).then_some(address)
    }

    /// Where the array would lie as a contiguous one, if the reserved rows hold it.
    pub(super) fn contiguous_place(&self, array: &Array) -> Option<Range<u64>> {
        let rows = self.rows.as_ref().filter(|_| array.shape[1..] == self.grid.side[1..])?;
        let length = volume(&array.shape)?.checked_mul(array.datatype.size())? as u64;
        (1..=rows.end - rows.start).contains(&length).then(|| rows.start..rows.start + length)
    }

    /// Once all values are written.
    pub(super) fn finish(self, array: &Array, is_contiguous: bool) -> NewLayout {
        if let Some(place) = self.contiguous_place(array).filter(|_| is_contiguous) {
            return NewLayout::Contiguous(place);
        }
        let length = self.length as u64;
        let chunk =
            |(origin, start)| StoredChunk { origin, place: start..start + length, skipped_filters: 0 };
        NewLayout::Chunked {
            side: self.grid.side,
            fill: hole_marker(array.datatype),
            chunks: self.placed.into_iter().map(chunk).collect(),
        }
    }
}
