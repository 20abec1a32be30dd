//! One of several ranks writing blocks to its subfile, and rank 0 adopting them into the step.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::engine::{BlockLog, Placement};
use openpmd_core::{
    Commits, Context, Contributor, DatasetId, DatasetSpec, Error, IoContext, Piece, Receipt, Region,
    RemotePiece, Result, Seat, ValueRange,
};

use super::pending::Pending;
use super::{PendingBlock, Version};
use crate::flatten::Flattener;
use crate::journal::data_file;

/// The blocks that a piece has become.
#[derive(BorshSerialize, BorshDeserialize)]
struct Ticket {
    has_operator: bool,
    /// Counted from the piece's first cell.
    tiles: Vec<Region>,
    /// The lane of each is its subfile.
    placements: Vec<Placement>,
}

/// For a version whose data files hold nothing but blocks.
pub(crate) struct SubfileWriter<V> {
    folder: PathBuf,
    context: Context,
    subfile: usize,
    log: BlockLog,
    pending: Pending,
    version: PhantomData<V>,
}

impl<V: Version> SubfileWriter<V> {
    pub(crate) fn new(folder: &Path, seat: Seat, context: &Context) -> Self {
        Self {
            folder: folder.into(),
            context: context.clone(),
            subfile: seat.subfile,
            log: BlockLog::in_one_file(context, data_file(folder, seat.subfile), seat.is_shared),
            pending: Pending::default(),
            version: PhantomData,
        }
    }

    /// `blocks` are those of one piece, in C order.
    fn receipt(&self, has_operator: bool, blocks: &[PendingBlock]) -> Result<Receipt> {
        let placement =
            |block: &PendingBlock| Placement { lane: self.subfile, ..self.log.placements()[block.number] };
        let ticket = Ticket {
            has_operator,
            tiles: blocks.iter().map(|block| block.region.relative_to(&blocks[0].region)).collect(),
            placements: blocks.iter().map(placement).collect(),
        };
        let range = ticket.placements.iter().filter_map(|block| block.range).reduce(ValueRange::union);
        Ok(Receipt { range, checksum: None, ticket: borsh::to_vec(&ticket).at(&self.folder)? })
    }
}

impl<V: Version> Contributor for SubfileWriter<V> {
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        // Only rank 0 knows the earlier steps.
        self.pending.declare::<V>(spec, &Flattener::new(Commits::Single))
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        if self.log.next_number() == 0 && !self.folder.is_dir() {
            // Whichever rank comes first makes the folder of a single commit.
            self.context.disk().ensure_folder(&self.folder)?;
        }
        self.pending.store(pieces, &mut self.log)
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Receipt>> {
        self.log.flush()?;
        self.log.settle()?;
        let mut pieces = Vec::new();
        for (array, blocks) in self.pending.arrays.iter().zip(&self.pending.blocks) {
            pieces.extend(
                blocks.chunk_by(|a, b| a.store == b.store).map(|tiles| (array.kind.has_operator, tiles)),
            );
        }
        pieces.sort_unstable_by_key(|(_, tiles)| tiles[0].number);
        let receipts = pieces.into_iter().map(|(has_operator, tiles)| self.receipt(has_operator, tiles));
        let receipts = receipts.collect::<Result<_>>()?;
        self.log.end_step();
        Ok(receipts)
    }
}

/// Lists the blocks of a piece that has a ticket.
pub(super) fn adopt(
    dataset: DatasetId,
    piece: &RemotePiece,
    pending: &mut Pending,
    log: &mut BlockLog,
) -> Result<()> {
    let (array, rank) = (&pending.arrays[dataset], piece.rank);
    let ticket: Ticket = borsh::from_slice(&piece.receipt.ticket).map_err(|error| {
        Error::invalid_use(&array.path, format_args!("rank {rank} has not written it as BP5 ({error})"))
    })?;
    if ticket.has_operator != array.kind.has_operator {
        let reason = format_args!(
            "rank {rank} has stored it {}, unlike earlier steps or other ranks; use the same options throughout",
            if ticket.has_operator { "compressed" } else { "uncompressed" }
        );
        return Err(Error::invalid_use(&array.path, reason));
    }
    let in_dataset = |tile: &Region| {
        tile.ranges()
            .zip(piece.region.offset())
            .map(|(range, shift)| range.start + shift..range.end + shift)
            .collect()
    };
    pending.list(dataset, rank, log.next_number(), ticket.tiles.iter().map(in_dataset));
    pending.has_adopted = true;
    log.adopt(ticket.placements)
}

/// Fails if two blocks share a byte, as happens where a lock does not reach all ranks of a subfile.
pub(super) fn check_claims(folder: &Path, placements: &[Placement]) -> Result<()> {
    let mut extents: Vec<_> =
        placements.iter().map(|block| (block.lane, block.offset, block.offset + block.length)).collect();
    extents.sort_unstable();
    let Some(pair) = extents.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].2 > pair[1].1) else {
        return Ok(());
    };
    let reason = "ranks wrote over each other, as the file system's locks do not reach them all; \
        set Options::subfiles to the number of ranks";
    Err(Error::unsupported(data_file(folder, pair[0].0).display(), reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_may_touch_but_not_overlap() {
        let block = |lane, offset| Placement { lane, offset, length: 16, range: None, checksum: None };
        let folder = Path::new("run.bp5");
        assert!(check_claims(folder, &[block(1, 16), block(0, 8), block(1, 0)]).is_ok());
        let message =
            check_claims(folder, &[block(1, 15), block(0, 8), block(1, 0)]).unwrap_err().to_string();
        assert!(message.contains("data.1") && message.contains("Options::subfiles"), "{message}");
    }
}
