//! The arrays and blocks of the step in progress.

use std::sync::Arc;

use openpmd_core::engine::BlockLog;
use openpmd_core::{DatasetId, DatasetSpec, Datatype, Dims, Piece, Region, Result};

use super::{MAX_SPARE_MARGIN, PendingBlock, StoredArray, Version};
use crate::flatten::Flattener;
use crate::operator::Compression;

/// Each list has an entry for each array.
#[derive(Default)]
pub(super) struct Pending {
    pub(super) arrays: Vec<StoredArray>,
    /// As declared: a bool is stored as another type.
    pub(super) datatypes: Vec<Datatype>,
    pub(super) margins: Vec<usize>,
    pub(super) compressions: Vec<Option<Arc<Compression>>>,
    pub(super) blocks: Vec<Vec<PendingBlock>>,
    /// Whether other ranks have chosen the places of some blocks.
    pub(super) has_adopted: bool,
}

impl Pending {
    pub(super) fn declare<V: Version>(
        &mut self,
        spec: &DatasetSpec<'_>,
        flattener: &Flattener,
    ) -> Result<DatasetId> {
        V::check_path(spec.path)?;
        let kind = flattener.array_kind(spec)?;
        let array = StoredArray { path: spec.path.into(), kind, shape: Dims::from_slice(spec.shape) };
        self.margins.push(V::block_margin(&array));
        self.arrays.push(array);
        self.datatypes.push(spec.datatype);
        self.compressions.push(kind.has_operator.then(|| Compression::new(spec)));
        self.blocks.push(Vec::new());
        Ok(self.arrays.len() - 1)
    }

    pub(super) fn store(&mut self, pieces: &[Piece<'_>], log: &mut BlockLog) -> Result<()> {
        let margins = pieces.iter().map(|piece| self.margins[piece.dataset]);
        let widest = margins.clone().max().unwrap_or(0);
        if margins.min().is_some_and(|narrowest| widest - narrowest > MAX_SPARE_MARGIN) {
            return pieces.chunk_by(|a, b| a.dataset == b.dataset).try_for_each(|run| self.store(run, log));
        }
        log.set_block_margin(widest);
        let (mut payloads, mut tiles) = (Vec::with_capacity(pieces.len()), Vec::new());
        for piece in pieces {
            let first = log.next_number() + payloads.len();
            Compression::blocks(self.compressions[piece.dataset].as_ref(), piece, |region, payload| {
                tiles.push(region);
                payloads.push(payload);
            });
            self.list(piece.dataset, piece.rank, first, tiles.drain(..));
        }
        log.append(&payloads)
    }

    /// Adds the blocks of one store, which have the numbers from `first` on in the log.
    pub(super) fn list(
        &mut self,
        dataset: DatasetId,
        rank: u32,
        first: usize,
        tiles: impl IntoIterator<Item = Region>,
    ) {
        let blocks = &mut self.blocks[dataset];
        let store = blocks.last().map_or(0, |last| last.store + 1);
        blocks.extend(tiles.into_iter().zip(first..).map(|(region, number)| PendingBlock {
            region,
            number,
            store,
            rank,
        }));
    }
}
