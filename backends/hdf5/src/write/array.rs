//! A dataset of the commit in progress, and where its chunks lie. Nothing here moves values.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;

use openpmd_core::engine::partition;
use openpmd_core::{
    Chunk, Chunking, DatasetOptions, DatasetSpec, Datatype, Dims, Error, Region, Result, Storage, ValueRange,
    volume,
};

use super::chunking::{CHUNK_LIMIT, Choice};
use super::queue::WriteQueue;
use crate::filters::{self, Pipeline};
use crate::grid::Grid;
use crate::ledger::hole_marker;
use crate::library::{NewLayout, StoredChunk};

/// The fill value is a whole element, and has to fit into a message of the dataset's header.
const MAX_ELEMENT: usize = 65_000;

pub(super) struct Array {
    pub(super) path: String,
    pub(super) datatype: Datatype,
    pub(super) shape: Dims,
    pub(super) options: DatasetOptions,
    /// The joined axis, or the first that has grown.
    pub(super) growing_axis: Option<usize>,
    pub(super) written: Vec<Chunk>,
}

impl Array {
    pub(super) fn new(spec: &DatasetSpec<'_>) -> Result<Self> {
        if spec.shape.is_empty() {
            return Err(Error::unsupported(spec.path, "a dataset needs at least one axis"));
        }
        let mut options = spec.options.clone();
        // An option for a whole series also meets datasets that have no axes to spare.
        if options.element_axes >= spec.shape.len() {
            options.element_axes = 0;
        }
        let outer = spec.shape.len() - options.element_axes;
        let inner = &spec.shape[outer..];
        let bytes = |side: &[usize]| volume(side).and_then(|cells| cells.checked_mul(spec.datatype.size()));
        if spec.joined_axis >= Some(outer) || !bytes(inner).is_some_and(|n| (1..=MAX_ELEMENT).contains(&n)) {
            let reason = format_args!(
                "an HDF5 element has a fixed shape of 1 to {MAX_ELEMENT} bytes, unlike {inner:?}"
            );
            return Err(Error::invalid_use(spec.path, reason));
        }
        if let Chunking::Shape(side) = &mut options.chunking
            && [outer, spec.shape.len()].contains(&side.len())
        {
            *side = [&side[..outer], inner].concat();
            if !bytes(side).is_some_and(|bytes| (1..=CHUNK_LIMIT).contains(&bytes)) {
                let reason =
                    format_args!("an HDF5 chunk has at least one cell and less than 4 GiB, unlike {side:?}");
                return Err(Error::invalid_use(spec.path, reason));
            }
        }
        Ok(Self {
            path: spec.path.into(),
            datatype: spec.datatype,
            shape: spec.shape.into(),
            options,
            growing_axis: spec.joined_axis,
            written: Vec::new(),
        })
    }

    pub(super) fn resize(&mut self, shape: &[usize]) -> Result<()> {
        if !shape.ends_with(&self.shape[self.outer_rank()..]) {
            return Err(Error::invalid_use(&self.path, "the axes of an HDF5 element cannot grow"));
        }
        self.growing_axis =
            self.growing_axis.or(self.shape.iter().zip(shape).position(|(old, new)| old != new));
        self.shape = shape.into();
        Ok(())
    }

    /// The number of axes that are not those of the element.
    pub(super) fn outer_rank(&self) -> usize {
        self.shape.len() - self.options.element_axes
    }

    pub(super) fn is_filtered(&self) -> bool {
        filters::is_wanted(&self.options, self.datatype)
    }

    pub(super) fn is_lossy(&self) -> bool {
        filters::is_lossy(&self.options, self.datatype)
    }

    /// The cells of a chunk that lie within the shape.
    pub(super) fn inside(&self, chunk: &Region) -> Region {
        chunk.ranges().zip(&self.shape).map(|(cells, &length)| cells.start..cells.end.min(length)).collect()
    }

    /// Those, and the ones that the array will probably grow over.
    pub(super) fn expected_in(&self, chunk: &Region) -> Region {
        let mut cells = self.inside(chunk);
        if let Some(axis) = self.growing_axis {
            cells.set_range(axis, chunk.range(axis));
        }
        cells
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
    pub(super) pipeline: Option<Pipeline>,
    /// With a pipeline, the chunks are here instead.
    pub(super) filtered: BTreeMap<Dims, StoredChunk>,
}

impl Layout {
    pub(super) fn new(array: &Array, choice: &Choice, queue: &mut WriteQueue) -> Result<Self> {
        let (Choice::Rows(side) | Choice::Tiles(side)) = choice;
        let length = side.iter().product::<usize>() * array.datatype.size();
        let mut rows = None;
        if let Choice::Rows(_) = choice {
            let total = array.shape[0].div_ceil(side[0]).saturating_mul(length) as u64;
            let start = queue.reserve(total, length as u64)?;
            rows = Some(start..start.saturating_add(total));
        }
        let pipeline = array.is_filtered().then(|| Pipeline::new(&array.options, array.datatype, side));
        let pipeline = pipeline.transpose().map_err(|error| error.at(queue.file.path(), &array.path))?;
        let grid = Grid::new(side.clone());
        Ok(Self { grid, length, rows, placed: BTreeMap::new(), pipeline, filtered: BTreeMap::new() })
    }

    pub(super) fn address(&self, origin: &Dims) -> Option<u64> {
        self.placed.get(origin).copied()
    }

    /// The address of a chunk, which gets one if it has none.
    pub(super) fn place(&mut self, origin: &Dims, queue: &mut WriteQueue) -> Result<u64> {
        let length = self.length as u64;
        let address = match self.address(origin).or_else(|| self.row_address(origin)) {
            Some(address) => address,
            None => queue.reserve(length, length)?,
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

    /// Gives up the chunks, in C order, once all values are written.
    pub(super) fn chunks(&mut self) -> Vec<StoredChunk> {
        let length = self.length as u64;
        let chunk =
            |(origin, start)| StoredChunk { origin, place: start..start + length, skipped_filters: 0 };
        take(&mut self.placed).into_iter().map(chunk).chain(take(&mut self.filtered).into_values()).collect()
    }

    pub(super) fn finish(self, array: &Array, chunks: Vec<StoredChunk>, is_contiguous: bool) -> NewLayout {
        if let Some(place) = self.contiguous_place(array).filter(|_| is_contiguous) {
            return NewLayout::Contiguous(place);
        }
        NewLayout::Chunked {
            // Growing would show the padding of lossy chunks as values.
            can_grow: !array.is_lossy(),
            filters: self.pipeline.map(|pipeline| pipeline.filters).unwrap_or_default(),
            side: self.grid.side,
            fill: hole_marker(array.datatype),
            chunks,
        }
    }
}
