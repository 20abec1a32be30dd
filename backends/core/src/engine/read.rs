//! Reading a region of a dataset: find its blocks and holes, then fill the caller's array on all cores.

mod schedule;
mod transfer;

use std::collections::HashMap;
use std::num::NonZero;

use crc32fast::Hasher;

use super::{Buffer, View, ViewMut, for_each, map, partition};
use crate::{Block, Context, Dataset, Error, Region, Result, Scalar};

/// The bytes that one thread reads at a time: a good part of its second-level cache.
const SEGMENT: usize = 256 << 10;

/// What reading a region involves. Making it reads no values.
pub struct Plan<'a> {
    dataset: &'a Dataset,
    region: Region,
    /// The blocks that give at least one cell.
    blocks: Vec<usize>,
    /// For blocks that later ones or unwritten boxes partly hide, what is left of them.
    remnants: HashMap<usize, Vec<Region>>,
    holes: Vec<Region>,
}

impl<'a> Plan<'a> {
    /// Fails if a block that is needed lies beyond the end of its file.
    ///
    /// # Panics
    /// If `region` is not within the dataset's shape.
    pub fn new(dataset: &'a Dataset, region: Region) -> Result<Self> {
        assert!(region.is_within(dataset.shape()), "the region lies outside the dataset");
        let candidates = dataset.blocks_in(&region);
        // Unwritten boxes come last, so that they hide the tiles under them as later blocks would.
        let unwritten = dataset.unwritten_in(&region);
        let stored = candidates.iter().map(|&number| &dataset.blocks()[number].chunk.region);
        let boxes: Vec<&Region> = stored.chain(&unwritten).collect();
        let is_block = |position: &usize| *position < candidates.len();

        let (mut holes, mut visible) = (unwritten.clone(), vec![0; boxes.len()]);
        partition(&region, &boxes, |part, owner| match owner {
            Some(position) => visible[position] = part.volume().saturating_add(visible[position]),
            None => holes.push(part.clone()),
        });
        let shown = || (0..candidates.len()).filter(|&position| visible[position] > 0);
        let is_partly_hidden = |&position: &usize| {
            boxes[position].intersection(&region).is_some_and(|part| part.volume() > visible[position])
        };
        let mut remnants: HashMap<usize, Vec<Region>> =
            shown().filter(is_partly_hidden).map(|position| (candidates[position], Vec::new())).collect();
        if !remnants.is_empty() {
            partition(&region, &boxes, |part, owner| {
                if let Some(parts) =
                    owner.filter(is_block).and_then(|position| remnants.get_mut(&candidates[position]))
                {
                    parts.push(part.clone());
                }
            });
        }

        let blocks: Vec<usize> = shown().map(|position| candidates[position]).collect();
        let plan = Self { dataset, region, blocks, remnants, holes };
        plan.check_storage()?;
        Ok(plan)
    }

    /// The boxes of the region that were never written. They are disjoint.
    pub fn holes(&self) -> &[Region] {
        &self.holes
    }

    /// The blocks that give at least one cell.
    pub fn blocks(&self) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().map(|&number| self.block(number))
    }

    /// Fills `target`, which has the region's extent, with the values times `scale`, converted to its type.
    /// Holes get `fill`, which is of that type too, or are left as they are. Blocks that are read whole are
    /// held against their checksums.
    ///
    /// # Panics
    /// If `target` has another extent, or `fill` another type.
    pub fn run(
        &self,
        context: &Context,
        target: &mut ViewMut<'_>,
        scale: f64,
        fill: Option<Scalar>,
    ) -> Result<()> {
        assert_eq!(target.extent(), self.region.extent(), "the target has the extent of the region");
        let schedule = schedule::Schedule::new(self, fill.is_some());
        let _span = tracing::debug_span!("read", blocks = self.blocks.len(), bytes = schedule.cost).entered();
        transfer::Transfer::new(self, context, target, scale, fill).run(&schedule)?;
        if context.checksums { self.verify_overhanging(context) } else { Ok(()) }
    }

    /// The checksum of a plain tile covers its cells beyond the shape too, which no transfer reads.
    fn verify_overhanging(&self, context: &Context) -> Result<()> {
        let shape = self.dataset.shape();
        let is_read_whole = |tile: &Region| {
            let mut axes = tile.ranges().zip(self.region.ranges()).zip(shape);
            axes.all(|((tile, read), &length)| read.start <= tile.start && tile.end.min(length) <= read.end)
        };
        let blocks: Vec<&Block> = self
            .blocks()
            .filter(|block| block.checksum.is_some() && block.decoder.is_none())
            .filter(|block| !block.chunk.region.is_within(shape) && is_read_whole(&block.chunk.region))
            .collect();
        let (mut one_thread, cost) =
            (context.clone(), blocks.iter().map(|block| block.length as usize).sum());
        one_thread.threads = NonZero::<usize>::MIN;
        for_each(context, blocks.len(), cost, |_, number| verify(&one_thread, self.dataset, blocks[number]))
    }

    fn block(&self, number: usize) -> &'a Block {
        &self.dataset.blocks()[number]
    }

    fn check_storage(&self) -> Result<()> {
        let end = |block: &Block| block.offset.saturating_add(block.length);
        let same_storage = |&a: &usize, &b: &usize| storage_key(self.block(a)) == storage_key(self.block(b));
        self.blocks.chunk_by(same_storage).try_for_each(|run| {
            let needed = run.iter().map(|&number| end(self.block(number))).max().unwrap_or(0);
            self.block(run[0]).storage.require(needed).map_err(|error| match error {
                Error::Damaged { path, reason, .. } => Error::damaged(path, self.dataset.path(), reason),
                other => other,
            })
        })
    }
}

fn storage_key(block: &Block) -> usize {
    std::sync::Arc::as_ptr(&block.storage).addr()
}

/// Holds a block against its checksum, if it has one, in bounded memory.
pub fn verify(context: &Context, dataset: &Dataset, block: &Block) -> Result<()> {
    if block.checksum.is_some() { scan(context, dataset, block) } else { Ok(()) }
}

/// Reads all of a block, holds it against its checksum if it has one, and decodes it. Only an encoded block is
/// in memory whole.
pub fn check_block(context: &Context, dataset: &Dataset, block: &Block) -> Result<()> {
    let Some(decoder) = &block.decoder else { return scan(context, dataset, block) };
    block.check_storage()?;
    let (stored, mut hasher) =
        (Buffer::read(&*block.storage, block.offset, block.length as usize)?, Hasher::new());
    hasher.update(&stored);
    check_parts(dataset, block, [&hasher])?;
    let mut values = Buffer::new(block.chunk.region.volume() * dataset.datatype().size())?;
    decoder.decode(dataset, block, &stored, &mut values)
}

fn scan(context: &Context, dataset: &Dataset, block: &Block) -> Result<()> {
    block.check_storage()?;
    let length = block.length as usize;
    let parts = map(context, length.div_ceil(SEGMENT), length, |_, number| {
        let (start, mut hasher) = (number * SEGMENT, Hasher::new());
        hasher.update(&Buffer::read(
            &*block.storage,
            block.offset + start as u64,
            SEGMENT.min(length - start),
        )?);
        Ok(hasher)
    })?;
    check_parts(dataset, block, &parts)
}

/// Holds a block against its checksum, given those of consecutive parts of all its stored bytes.
pub fn check_parts<'a>(
    dataset: &Dataset,
    block: &Block,
    parts: impl IntoIterator<Item = &'a Hasher>,
) -> Result<()> {
    let whole = parts.into_iter().cloned().reduce(|mut whole, part| {
        whole.combine(&part);
        whole
    });
    if block.checksum.is_none_or(|checksum| checksum == whole.unwrap_or_default().finalize()) {
        return Ok(());
    }
    let reason = format!("block {} fails its checksum", block.chunk.region);
    Err(Error::damaged(block.storage.path(), dataset.path(), reason))
}

/// Sets every cell of `target` to `value`, on all cores.
///
/// # Panics
/// If the two differ in type.
pub fn fill(context: &Context, target: &mut ViewMut<'_>, value: Scalar) -> Result<()> {
    let (whole, size) = (Region::whole(target.extent()), value.datatype().size());
    let slabs: Vec<Region> = whole.slabs(8 * SEGMENT / size).collect();
    let target = &*target;
    for_each(context, slabs.len(), whole.volume() * size, |_, number| {
        // SAFETY: slabs are disjoint, and each goes to one task.
        unsafe { target.part(&slabs[number]) }.assign(&View::repeat(&value, slabs[number].extent()));
        Ok(())
    })
}
