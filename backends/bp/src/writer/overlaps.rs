//! Making blocks agree where they overlap.
//!
//! ADIOS2's threads copy blocks in no fixed order, so the later one need not win. Therefore each block gets the
//! final values of all its cells.

use std::num::NonZero;
use std::sync::Arc;

use openpmd_core::engine::{
    BlockLog, Buffer, Payload, Placement, Plan, Summary, View, ViewMut, map, overlap, partition,
};
use openpmd_core::{Block, Chunk, Context, Dataset, DatasetId, Decoder, Region, Result};

use super::pending::Pending;
use super::{PendingBlock, StoredArray};
use crate::operator::Operator;

/// The bytes of an uncompressed block that are handled at a time.
const SLAB: usize = 2 << 20;

/// The log is flushed before and after. Gives the array and number of each block that is no longer listed.
pub(super) fn reconcile(
    pending: &mut Pending,
    log: &mut BlockLog,
    context: &Context,
) -> Result<Vec<(DatasetId, usize)>> {
    let mut superseded = Vec::new();
    for (dataset, (array, blocks)) in pending.arrays.iter().zip(&mut pending.blocks).enumerate() {
        let Some(outcome) = Outcome::of(array, blocks, log, context)? else { continue };
        let lossless = pending.compressions[dataset].as_ref().map(|compression| compression.lossless());
        log.set_block_margin(pending.margins[dataset]);
        // In ascending order, no block is read after it has changed.
        for position in outcome.stale_blocks(context)? {
            let block = &mut blocks[position];
            let Some(encoder) = lossless.clone() else {
                outcome.overwrite(block, log, context)?;
                continue;
            };
            // A compressed block is a tile, and so is small. Its new bytes may not fit where the old ones are.
            let (bytes, extent) = (read(&outcome.values, &block.region, context)?, block.region.extent());
            let values = View::from_bytes(&bytes, array.kind.datatype, extent, extent);
            superseded.push((dataset, std::mem::replace(&mut block.number, log.next_number())));
            log.append(&[Payload { values, encoder: Some(encoder) }])?;
        }
        log.flush()?;
    }
    Ok(superseded)
}

/// What the stores to an array amount to.
struct Outcome {
    values: Dataset,
    /// The blocks that later ones hide in part or whole, each with its position in the array's list.
    hidden: Vec<(usize, Block)>,
}

impl Outcome {
    /// None if no blocks overlap.
    fn of(
        array: &StoredArray,
        blocks: &[PendingBlock],
        log: &BlockLog,
        context: &Context,
    ) -> Result<Option<Self>> {
        let boxes: Vec<&Region> = blocks.iter().map(|block| &block.region).collect();
        if !overlap(&boxes) {
            return Ok(None);
        }
        let mut visible = vec![0; boxes.len()];
        partition(&Region::whole(&array.shape), &boxes, |part, owner| {
            if let Some(position) = owner {
                visible[position] += part.volume();
            }
        });
        let decoder = array
            .kind
            .has_operator
            .then(|| Arc::new(Operator::ours(&one_thread(context))) as Arc<dyn Decoder>);
        let stored = |position: usize| {
            let Placement { lane, offset, length, checksum, .. } = log.placements()[blocks[position].number];
            let chunk = Chunk { region: boxes[position].clone(), writer: None, range: None };
            Block { chunk, storage: log.file(lane), offset, length, decoder: decoder.clone(), checksum }
        };
        let shown = (0..boxes.len()).filter(|&position| visible[position] > 0).map(stored).collect();
        let hidden = (0..boxes.len()).filter(|&position| visible[position] < boxes[position].volume());
        Ok(Some(Self {
            values: Dataset::new(array.path.clone(), array.kind.datatype, array.shape.clone(), shown)?,
            hidden: hidden.map(|position| (position, stored(position))).collect(),
        }))
    }

    /// The positions, ascending, of the blocks that have other values than the final ones.
    fn stale_blocks(&self, context: &Context) -> Result<Vec<usize>> {
        let (values, inner) = (&self.values, one_thread(context));
        let size = values.datatype().size();
        let bytes = self.hidden.iter().map(|(_, block)| block.chunk.region.volume() * size).sum();
        let stale = map(context, self.hidden.len(), bytes, |_, number| {
            let (position, block) = &self.hidden[number];
            let own = Dataset::new(
                values.path().into(),
                values.datatype(),
                values.shape().into(),
                vec![block.clone()],
            )?;
            let cells = if block.decoder.is_some() { usize::MAX } else { SLAB / size };
            for slab in block.chunk.region.slabs(cells) {
                if read(&own, &slab, &inner)?[..] != read(values, &slab, &inner)?[..] {
                    return Ok(Some(*position));
                }
            }
            Ok(None)
        })?;
        Ok(stale.into_iter().flatten().collect())
    }

    /// Puts the final values in the place of an uncompressed block.
    fn overwrite(&self, block: &PendingBlock, log: &mut BlockLog, context: &Context) -> Result<()> {
        let (Placement { lane, mut offset, checksum, .. }, datatype) =
            (log.placements()[block.number], self.values.datatype());
        let mut whole = None::<Summary>;
        for slab in block.region.slabs(SLAB / datatype.size()) {
            let bytes = read(&self.values, &slab, context)?;
            log.file(lane).write_at(offset, &bytes)?;
            offset += bytes.len() as u64;
            let summary = Summary::of(datatype, &bytes, checksum.is_some());
            whole = Some(whole.map_or_else(|| summary.clone(), |earlier| earlier.then(&summary)));
        }
        if let Some(summary) = whole {
            log.amend(block.number, &summary);
        }
        Ok(())
    }
}

/// For work that is spread over the threads already.
fn one_thread(context: &Context) -> Context {
    let mut context = context.clone();
    context.threads = NonZero::<usize>::MIN;
    context
}

/// The packed values of a region without holes.
fn read(dataset: &Dataset, region: &Region, context: &Context) -> Result<Buffer> {
    let mut bytes = Buffer::new(region.volume() * dataset.datatype().size())?;
    let mut target = ViewMut::from_bytes(&mut bytes, dataset.datatype(), region.extent());
    Plan::new(dataset, region.clone())?.run(context, &mut target, 1.0, None)?;
    Ok(bytes)
}
