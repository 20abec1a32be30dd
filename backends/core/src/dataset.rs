//! A dataset is a table of blocks.

use std::sync::{Arc, OnceLock};

use serde::Serialize;

use crate::engine::{BoxIndex, uncovered};
use crate::{Datatype, Dims, Error, MAX_RANK, Region, Result, Scalar, Storage, ValueRange, volume};

/// A box that was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub struct Chunk {
    /// The cells.
    #[serde(flatten)]
    pub region: Region,
    /// The rank that wrote them, where the format records it.
    pub writer: Option<u32>,
    /// Their least and greatest value, where stored.
    #[serde(flatten)]
    pub range: Option<ValueRange>,
}

/// How far the written boxes of a dataset can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// They hold the written cells and no others.
    Exact,
    /// They hold all written cells, and perhaps others: the file tells only which space was allocated.
    UpperBound,
}

/// A chunk, with where and how its values are stored.
#[derive(Clone)]
pub struct Block {
    /// The cells, which the bytes hold in C order.
    pub chunk: Chunk,
    /// What holds the bytes.
    pub storage: Arc<dyn Storage>,
    /// The position of the first byte.
    pub offset: u64,
    /// The number of stored bytes.
    pub length: u64,
    /// What turns the stored bytes into values; none if they are the values.
    pub decoder: Option<Arc<dyn Decoder>>,
    /// The CRC-32 of the stored bytes.
    pub checksum: Option<u32>,
}

impl Block {
    /// Fails if the bytes lie beyond the end of their storage.
    pub fn check_storage(&self) -> Result<()> {
        self.storage.require(self.offset.saturating_add(self.length))
    }
}

/// Undoes the compression, or any other encoding, of a block.
pub trait Decoder: Send + Sync {
    /// Fills all of `values`, little-endian in C order, from the `stored` bytes of a block of `dataset`.
    fn decode(&self, dataset: &Dataset, block: &Block, stored: &[u8], values: &mut [u8]) -> Result<()>;

    /// The same for a box of a larger array, which saves a copy. False if this block cannot be decoded that way.
    fn decode_in_place(
        &self,
        _: &Dataset,
        _: &Block,
        _stored: &[u8],
        _: &mut crate::engine::ViewMut<'_>,
    ) -> Result<bool> {
        Ok(false)
    }
}

/// An array in a file. Cells in no block are holes; where blocks overlap, the later one counts.
pub struct Dataset {
    path: String,
    datatype: Datatype,
    shape: Dims,
    blocks: Vec<Block>,
    index: OnceLock<BoxIndex>,
    /// The written boxes, if they are not the blocks.
    written: Option<Vec<Chunk>>,
    written_index: OnceLock<BoxIndex>,
    coverage: Coverage,
    fill: Option<Scalar>,
}

impl Dataset {
    /// Checks a table against its shape, and drops the blocks without cells. `path` is for messages.
    pub fn new(path: String, datatype: Datatype, shape: Dims, blocks: Vec<Block>) -> Result<Self> {
        Self::checked(path, datatype, shape, blocks, None)
    }

    /// A dataset whose blocks are tiles of storage, cut without regard to how it was written. Tiles may overhang
    /// the shape. A cell is a hole unless it lies in a tile and in one of the `written` boxes.
    pub fn tiled(
        path: String,
        datatype: Datatype,
        shape: Dims,
        tiles: Vec<Block>,
        mut written: Vec<Chunk>,
    ) -> Result<Self> {
        written.retain(|chunk| !chunk.region.is_empty());
        written.iter().try_for_each(|chunk| chunk.region.check_within(&shape, &path))?;
        Self::checked(path, datatype, shape, tiles, Some(written))
    }

    fn checked(
        path: String,
        datatype: Datatype,
        shape: Dims,
        mut blocks: Vec<Block>,
        written: Option<Vec<Chunk>>,
    ) -> Result<Self> {
        if shape.len() > MAX_RANK {
            return Err(Error::unsupported(path, format_args!("it has more than {MAX_RANK} axes")));
        }
        blocks.retain(|block| !block.chunk.region.is_empty());
        let whole = Region::whole(&shape);
        for block in &blocks {
            let region = &block.chunk.region;
            let bytes = volume(region.extent()).and_then(|cells| cells.checked_mul(datatype.size()));
            let is_tile = written.is_some() && region.rank() == shape.len() && region.meets(&whole);
            let reason = if !is_tile && !region.is_within(&shape) {
                format!("block {region} lies outside the shape {shape:?}")
            } else if bytes.is_none_or(|bytes| block.decoder.is_none() && bytes as u64 != block.length) {
                format!("block {region} does not match its {} stored bytes", block.length)
            } else {
                continue;
            };
            return Err(Error::damaged(block.storage.path(), path, reason));
        }
        Ok(Self {
            path,
            datatype,
            shape,
            blocks,
            index: OnceLock::new(),
            written,
            written_index: OnceLock::new(),
            coverage: Coverage::Exact,
            fill: None,
        })
    }

    /// Sets [`coverage`](Self::coverage), which is exact by default.
    #[must_use]
    pub fn with_coverage(self, coverage: Coverage) -> Self {
        Self { coverage, ..self }
    }

    /// Sets [`fill`](Self::fill), which has the dataset's type.
    #[must_use]
    pub fn with_fill(self, fill: Option<Scalar>) -> Self {
        Self { fill, ..self }
    }

    /// How far [`chunks`](Self::chunks) can be trusted.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// The value that the dataset's author chose for its holes, if any.
    pub fn fill(&self) -> Option<Scalar> {
        self.fill
    }

    /// Where the dataset is in its file.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The element type.
    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    /// The number of cells along each axis, slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The stored blocks, in the order of writing.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The written boxes, in the order of writing.
    pub fn chunks(&self) -> impl ExactSizeIterator<Item = &Chunk> {
        let count = self.written.as_ref().map_or(self.blocks.len(), Vec::len);
        (0..count).map(|number| match &self.written {
            Some(written) => &written[number],
            None => &self.blocks[number].chunk,
        })
    }

    /// Whether the blocks, and the written boxes too, are whole rows that each begin where the last ended, up to the
    /// end of the shape. That is usual for particles, and tells quickly that nothing is missing or hidden.
    pub fn is_written_in_sequence(&self) -> bool {
        let Some((&rows, row)) = self.shape.split_first() else { return false };
        let follow = |end, Chunk { region, .. }: &Chunk| {
            (region.offset()[0] == end && region.extent()[1..] == *row).then(|| region.range(0).end)
        };
        self.blocks.iter().map(|block| &block.chunk).try_fold(0, follow) == Some(rows)
            && self.written.as_ref().is_none_or(|written| written.iter().try_fold(0, follow) == Some(rows))
    }

    /// The parts of `region` that are holes whether or not a tile lies under them.
    pub(crate) fn unwritten_in(&self, region: &Region) -> Vec<Region> {
        let Some(written) = &self.written else { return Vec::new() };
        let box_of = |number: usize| &written[number].region;
        let index = self.written_index.get_or_init(|| BoxIndex::new(written.len(), box_of));
        uncovered(region, &index.find(region, box_of).into_iter().map(box_of).collect::<Vec<_>>())
    }

    /// The numbers of the blocks that meet `region`, ascending.
    pub(crate) fn blocks_in(&self, region: &Region) -> Vec<usize> {
        if region.extent() == self.shape() && !region.is_empty() {
            return (0..self.blocks.len()).collect();
        }
        let box_of = |number: usize| &self.blocks[number].chunk.region;
        self.index.get_or_init(|| BoxIndex::new(self.blocks.len(), box_of)).find(region, box_of)
    }
}
