//! A block table in a form that travels between ranks.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::{Block, Coverage, Dataset, Storage};

use crate::{Chunk, Datatype, Result, Scalar};

/// A dataset whose blocks are plain values.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Table {
    path: String,
    datatype: Datatype,
    pub(crate) shape: Vec<usize>,
    pub(crate) blocks: Vec<Address>,
    /// The written boxes, if they are not the blocks.
    written: Option<Vec<Chunk>>,
    is_exact: bool,
    fill: Option<Scalar>,
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Address {
    pub(crate) chunk: Chunk,
    /// The number of the file, or of the rank, that holds the bytes.
    pub(crate) source: u32,
    pub(crate) offset: u64,
    pub(crate) checksum: Option<u32>,
}

impl Table {
    pub(crate) fn new(path: &str, datatype: Datatype, shape: &[usize]) -> Self {
        Self {
            path: path.into(),
            datatype,
            shape: shape.into(),
            blocks: Vec::new(),
            written: None,
            is_exact: true,
            fill: None,
        }
    }

    /// None unless all values lie in files as they are. `number` gives the source of a block.
    pub(super) fn of(dataset: &Dataset, mut number: impl FnMut(&Block) -> u32) -> Option<Self> {
        let address = |block: &Block| {
            (block.decoder.is_none() && block.storage.is_file()).then(|| Address {
                chunk: block.chunk.clone(),
                source: number(block),
                offset: block.offset,
                checksum: block.checksum,
            })
        };
        let is_tiled = !dataset.chunks().eq(dataset.blocks().iter().map(|block| &block.chunk));
        Some(Self {
            blocks: dataset.blocks().iter().map(address).collect::<Option<_>>()?,
            written: is_tiled.then(|| dataset.chunks().cloned().collect()),
            is_exact: dataset.coverage() == Coverage::Exact,
            fill: dataset.fill(),
            ..Self::new(dataset.path(), dataset.datatype(), dataset.shape())
        })
    }

    pub(crate) fn dataset(&self, sources: &[Arc<dyn Storage>]) -> Result<Dataset> {
        let block = |address: &Address| Block {
            chunk: address.chunk.clone(),
            storage: sources[address.source as usize].clone(),
            offset: address.offset,
            length: (address.chunk.region.volume() * self.datatype.size()) as u64,
            decoder: None,
            checksum: address.checksum,
        };
        let (path, shape, blocks) =
            (self.path.clone(), self.shape[..].into(), self.blocks.iter().map(block).collect());
        let dataset = match self.written.clone() {
            Some(written) => Dataset::tiled(path, self.datatype, shape, blocks, written)?,
            None => Dataset::new(path, self.datatype, shape, blocks)?,
        };
        Ok(dataset
            .with_coverage(if self.is_exact { Coverage::Exact } else { Coverage::UpperBound })
            .with_fill(self.fill))
    }
}
