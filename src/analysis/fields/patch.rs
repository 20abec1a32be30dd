//! One record of a level, and reading any lattice of its cells in bounded memory.

use ndarray::ArrayViewMutD;

use super::lattice::{Lattice, complement};
use super::resample::{allocate, for_each_slab, gather, shaped, strides, tables_in, window};
use crate::read::Content;
use crate::{Element, RecordComponent, Region, Result};

/// The most cells that a thread reads in order to pick some of them, unless a compressed block has more.
const MAX_BATCH: usize = 1 << 20;

/// A gap of this many cells takes longer to read than a load takes to start.
const WORTH_SKIPPING: usize = 2048;

/// Regions and lattices are in the level's indices.
#[derive(Clone, Debug)]
pub(super) struct Patch {
    pub(super) component: RecordComponent,
    /// The cells of the record that lie within the level, which are some.
    pub(super) region: Region,
    /// The record's own index of the first of them.
    pub(super) skipped: Vec<usize>,
}

impl Patch {
    /// The boxes that were written.
    pub(super) fn chunks(&self) -> impl Iterator<Item = Region> {
        let own = self.own(&self.region);
        let within = self
            .component
            .available_chunks()
            .into_iter()
            .filter_map(move |chunk| chunk.region.intersection(&own));
        within.map(|part| moved(&part, &self.skipped, self.region.offset()))
    }

    /// Disjoint boxes that make up the written cells of a region.
    pub(super) fn written_in(&self, region: &Region) -> Result<Vec<Region>> {
        let Some(region) = region.intersection(&self.region) else { return Ok(Vec::new()) };
        let own = self.own(&region);
        let written = complement(&own, &self.component.holes(&own)?);
        Ok(written.iter().map(|part| moved(part, &self.skipped, self.region.offset())).collect())
    }

    /// Holds the chunks that lie wholly within a region against their checksums.
    pub(super) fn verify(&self, region: &Region) -> Result<()> {
        let Some(own) = region.intersection(&self.region).map(|region| self.own(&region)) else {
            return Ok(());
        };
        self.component.verify_chunks(|chunk| chunk.region.intersection(&own).as_ref() == Some(&chunk.region))
    }

    /// Loads the written cells of a lattice within the patch, in units of `unit_si`, and leaves the others alone.
    pub(super) fn read<T: Element>(
        &self,
        cells: &Lattice,
        unit_si: f64,
        array: ArrayViewMutD<'_, T>,
    ) -> Result<()> {
        let component = self.component.in_unit(unit_si)?;
        if cells.is_dense() {
            return component.load_written_into(self.own(&cells.hull()), array);
        }
        let largest_encoded = match &component.content {
            Content::Stored(dataset) => (dataset.blocks().iter())
                .filter_map(|block| block.decoder.as_ref().map(|_| block.chunk.region.volume()))
                .max(),
            Content::Constant(..) => None,
        };
        let picker = Picker { patch: self, component: &component, largest_encoded };
        // Slabs would decode each block many times over, and a load decodes on all cores anyway.
        let work = if largest_encoded.is_some() { 0 } else { cells.hull().volume().min(64 * array.len()) };
        for_each_slab(&component.context, array, work * size_of::<T>(), |place, slab| {
            picker.pick(&cells.part(place), slab)
        })
    }

    /// A region within the patch, in the record's own indices.
    fn own(&self, region: &Region) -> Region {
        moved(region, self.region.offset(), &self.skipped)
    }
}

fn moved(region: &Region, from: &[usize], to: &[usize]) -> Region {
    let axes = region.ranges().zip(from).zip(to);
    axes.map(|((range, from), to)| range.start - from + to..range.end - from + to).collect()
}

/// Reads a lattice with gaps.
struct Picker<'a> {
    patch: &'a Patch,
    component: &'a RecordComponent,
    /// The cells of the largest block that can only be read whole.
    largest_encoded: Option<usize>,
}

impl Picker<'_> {
    fn pick<T: Element>(&self, cells: &Lattice, array: &mut ArrayViewMutD<'_, T>) -> Result<()> {
        let (hull, slots) = (cells.hull(), Region::whole(array.shape()));
        if let Some(axis) = self.axis_to_halve(&hull, &slots) {
            let count = slots.extent()[axis];
            return [0..count / 2, count / 2..count].into_iter().try_for_each(|half| {
                let mut part = slots.clone();
                part.set_range(axis, half);
                self.pick(&cells.part(&part), &mut window(array, &part))
            });
        }
        let written = cells.slots_of_each(&self.patch.written_in(&hull)?);
        if written.is_empty() {
            return Ok(());
        }
        let mut values = allocate(self.component.path(), hull.extent())?;
        let batch = shaped(self.component.path(), hull.extent(), &mut values)?;
        self.component.load_written_into(self.patch.own(&hull), batch)?;
        let offsets: Vec<Vec<usize>> = (cells.0.iter().zip(hull.offset()).zip(strides(hull.extent())))
            .map(|((ticks, first), stride)| ticks.iter().map(|cell| (cell - first) * stride).collect())
            .collect();
        for part in &written {
            gather(window(array, part), &values, &tables_in(&offsets, part));
        }
        Ok(())
    }

    /// None if the hull is best read at once.
    fn axis_to_halve(&self, hull: &Region, slots: &Region) -> Option<usize> {
        let (sides, counts) = (hull.extent(), slots.extent());
        let mut axes = (0..hull.rank()).filter(|&axis| counts[axis] > 1);
        if let Some(block) = self.largest_encoded {
            // Cubes cut through the fewest blocks.
            let is_large = hull.volume() > block.max(4 * MAX_BATCH);
            return axes.max_by_key(|&axis| sides[axis]).filter(|_| is_large);
        }
        axes.find(|&axis| {
            let gap = (sides[axis] - counts[axis]) / (counts[axis] - 1);
            let gap_cells = sides[axis + 1..].iter().fold(gap, |cells, &side| cells.saturating_mul(side));
            hull.volume() > MAX_BATCH || gap_cells >= WORTH_SKIPPING
        })
    }
}
