//! A step that is set aside. BP4 allows no gaps in a step, so its blocks leave the data files, and come back later.
//!
//! They are moved as stored, so nothing is compressed twice.

use std::path::Path;

use openpmd_core::engine::{BlockLog, Buffer, Placement, Spool, View};
use openpmd_core::{Datatype, Result};

use super::pending::Pending;
use crate::flatten::Flattener;

/// The bytes that are moved at a time.
const SLAB: u64 = 2 << 20;

pub(super) struct ParkedStep {
    pending: Pending,
    /// Where the blocks were.
    placements: Vec<Placement>,
    /// The slabs of all blocks, in order.
    slabs: Spool,
}

/// Where each slab of a block begins in it.
fn slab_starts(block: &Placement) -> impl Iterator<Item = u64> + use<> {
    (0..block.length).step_by(SLAB as usize)
}

impl ParkedStep {
    /// Takes the step in progress out of the `log` of a BP `folder`.
    pub(super) fn take(pending: Pending, log: &mut BlockLog, folder: &Path) -> Result<Self> {
        let (placements, mut slabs) = (log.flush()?.to_vec(), Spool::new(folder.with_file_name(".")));
        for block in &placements {
            for start in slab_starts(block) {
                let length = [SLAB.min(block.length - start) as usize];
                let bytes = Buffer::read(&*log.file(block.lane), block.offset + start, length[0])?;
                slabs.push(&View::from_bytes(&bytes, Datatype::U8, &length, &length))?;
            }
        }
        log.discard_step();
        Ok(Self { pending, placements, slabs })
    }

    /// Puts the blocks into an empty `log`, under their old numbers, if the steps since allow their arrays.
    pub(super) fn restore(mut self, log: &mut BlockLog, flattener: &Flattener) -> Result<Pending> {
        let Pending { arrays, blocks, margins, .. } = &mut self.pending;
        let mut block_margins = vec![0; self.placements.len()];
        for ((array, blocks), &margin) in arrays.iter_mut().zip(&*blocks).zip(&*margins) {
            array.kind = flattener.kind_of_stored(&array.path, array.kind)?;
            for block in blocks {
                block_margins[block.number] = margin;
            }
        }
        let mut slabs = self.slabs.views()?.into_iter();
        for (block, margin) in self.placements.into_iter().zip(block_margins) {
            log.set_block_margin(margin);
            let (offset, file) = (log.reserve_again(block)?, log.file(block.lane));
            for (start, slab) in slab_starts(&block).zip(&mut slabs) {
                slab.with_packed(|bytes| file.write_at(offset + start, bytes))?;
            }
        }
        Ok(self.pending)
    }
}
