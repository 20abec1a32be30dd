//! A dataset is a table of blocks.

use std::sync::{Arc, OnceLock};

use serde::Serialize;

use crate::engine::BoxIndex;
use crate::{Datatype, Dims, Error, MAX_RANK, Region, Result, Storage, ValueRange, volume};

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

/// Undoes the compression, or any other encoding, of a block.
pub trait Decoder: Send + Sync {
    /// Fills all of `values`, little-endian in C order, from the `stored` bytes of a block of `dataset`.
    fn decode(&self, dataset: &Dataset, block: &Block, stored: &[u8], values: &mut [u8]) -> Result<()>;
}

/// An array in a file. Cells in no block are holes; where blocks overlap, the later one counts.
pub struct Dataset {
    path: String,
    datatype: Datatype,
    shape: Dims,
    blocks: Vec<Block>,
    index: OnceLock<BoxIndex>,
}

impl Dataset {
    /// Checks a table against its shape, and drops the blocks without cells. `path` is for messages.
    pub fn new(path: String, datatype: Datatype, shape: Dims, mut blocks: Vec<Block>) -> Result<Self> {
        if shape.len() > MAX_RANK {
            return Err(Error::unsupported(path, format_args!("it has more than {MAX_RANK} axes")));
        }
        blocks.retain(|block| !block.chunk.region.is_empty());
        for block in &blocks {
            let region = &block.chunk.region;
            let bytes = volume(region.extent()).and_then(|cells| cells.checked_mul(datatype.size()));
            let reason = if !region.is_within(&shape) {
                format!("block {region} lies outside the shape {shape:?}")
            } else if bytes.is_none_or(|bytes| block.decoder.is_none() && bytes as u64 != block.length) {
                format!("block {region} does not match its {} stored bytes", block.length)
            } else {
                continue;
            };
            return Err(Error::damaged(block.storage.path(), path, reason));
        }
        Ok(Self { path, datatype, shape, blocks, index: OnceLock::new() })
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
        self.blocks.iter().map(|block| &block.chunk)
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
