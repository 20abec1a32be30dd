//! Loading every n-th cell, and the grid that the stored blocks make.

use std::collections::BTreeSet;

use openpmd::backend::engine::{Buffer, zeroed};
use openpmd::backend::{Dims, volume};
use openpmd::{Error, Region, Result};

use super::{Handle, Holes};
use crate::Strided;

/// The most bytes that are read at once to pick some of their cells.
const SCRATCH_BYTES: usize = 16 << 20;

/// The most bytes in a cell of a block grid.
const MAX_BLOCK_BYTES: usize = 256 << 20;

impl Handle {
    /// As [`load_into`](Self::load_into), taking every `steps`-th cell along each axis, in bounded memory. With any
    /// step above 1, the array is in C order and holes cannot be left.
    pub fn load_stepped_into(
        &self,
        offset: &[usize],
        steps: &[usize],
        holes: Holes,
        target: Strided<'_>,
    ) -> Result<()> {
        let (datatype, whole) = (target.datatype(), Region::whole(target.extent()));
        if steps.iter().all(|&step| step == 1) || whole.is_empty() {
            return self.load_into(offset, holes, target);
        }
        self.check_lattice(offset, whole.extent(), steps)?;
        let Some(bytes) = target.into_packed().filter(|_| holes != Holes::Leave) else {
            return Err(Error::invalid_use(self, "a load with steps fills all of an array in C order"));
        };
        // A hole between the picked cells is no error.
        let is_whole =
            holes == Holes::Marked && !self.hole_mask(offset, whole.extent(), steps)?.contains(&true);
        let holes =
            if is_whole && self.stored_component()?.fill_value().is_none() { Holes::Leave } else { holes };
        let size = datatype.size();
        let spread = volume(steps).unwrap_or(usize::MAX);
        for slab in whole.slabs((SCRATCH_BYTES / size / spread).max(1)) {
            let cover = covering(offset, steps, &slab);
            let mut scratch = Buffer::new(cover.volume() * size)?;
            let mut strides: Vec<isize> = vec![0; steps.len()];
            let mut stride = size;
            for axis in (0..steps.len()).rev() {
                strides[axis] = stride.wrapping_mul(steps[axis]) as isize;
                stride *= cover.extent()[axis];
            }
            let start = scratch.as_mut_ptr();
            // SAFETY: both arrays lie in `scratch`, which nothing else uses, and the first is gone before the second.
            let picked = unsafe {
                self.load_into(cover.offset(), holes, Strided::new(start, datatype, cover.extent(), None)?)?;
                Strided::new(start, datatype, slab.extent(), Some(&strides))?
            };
            picked.view().place_into(&mut bytes[slab.first_cell_in(&whole) * size..], whole.extent());
        }
        Ok(())
    }

    /// For `counts` cells along each axis, `steps` apart, in C order: whether each was never written.
    pub fn hole_mask(&self, offset: &[usize], counts: &[usize], steps: &[usize]) -> Result<Vec<bool>> {
        self.check_lattice(offset, counts, steps)?;
        let too_large = || Error::too_large(self, counts);
        let (mut mask, whole) =
            (volume(counts).and_then(zeroed).ok_or_else(too_large)?, Region::whole(counts));
        if whole.is_empty() {
            return Ok(mask);
        }
        for hole in self.stored_component()?.holes(covering(offset, steps, &whole))? {
            let picked = |(axis, cells): (usize, std::ops::Range<usize>)| {
                (cells.start - offset[axis]).div_ceil(steps[axis])
                    ..(cells.end - offset[axis]).div_ceil(steps[axis])
            };
            let part: Region = hole.ranges().enumerate().map(picked).collect();
            if !part.is_empty() {
                let length = part.extent().last().copied().unwrap_or(1);
                part.slabs(length).for_each(|row| mask[row.first_cell_in(&whole)..][..length].fill(true));
            }
        }
        Ok(mask)
    }

    fn check_lattice(&self, offset: &[usize], counts: &[usize], steps: &[usize]) -> Result<()> {
        let shape = self.stored_component()?.shape().to_vec();
        let fits = |axis: usize| {
            let last = counts[axis].saturating_sub(1).checked_mul(steps[axis]);
            let last = last.and_then(|last| last.checked_add(offset[axis]));
            steps[axis] > 0 && (counts[axis] == 0 || last.is_some_and(|last| last < shape[axis]))
        };
        if [offset, counts, steps].iter().all(|list| list.len() == shape.len()) && (0..shape.len()).all(fits)
        {
            return Ok(());
        }
        Err(Error::invalid_use(self, format_args!("the cells do not lie within its shape {shape:?}")))
    }

    /// For each axis, the lengths of the cells of a grid whose edges are those of the stored blocks. Cells of more than
    /// 256 MiB are cut further, slowest axis first.
    pub fn block_grid(&self) -> Result<Vec<Vec<usize>>> {
        let stored = self.stored_component()?;
        let (shape, chunks) = (stored.shape(), stored.available_chunks());
        let mut grid: Vec<Vec<usize>> = Vec::new();
        let mut room = MAX_BLOCK_BYTES / stored.datatype().size();
        for (axis, &side) in shape.iter().enumerate().rev() {
            let ranges = chunks.iter().map(|chunk| chunk.region.range(axis));
            let edges: BTreeSet<_> =
                ranges.flat_map(|cells| [cells.start, cells.end]).chain([0, side]).collect();
            if side / room > MAX_CUTS {
                return Err(Error::too_large(self, shape));
            }
            let cut = |(start, end): (&usize, &usize)| {
                let end = *end;
                (*start..end).step_by(room).map(move |first| room.min(end - first))
            };
            let lengths: Vec<usize> = edges.iter().zip(edges.iter().skip(1)).flat_map(cut).collect();
            room /= lengths.iter().copied().max().unwrap_or(1);
            grid.insert(0, if lengths.is_empty() { vec![0] } else { lengths });
        }
        Ok(grid)
    }
}

/// Far above any real dataset, whereas a file can claim any shape.
const MAX_CUTS: usize = 1 << 24;

/// The box of the component that holds a non-empty part of a lattice.
fn covering(offset: &[usize], steps: &[usize], part: &Region) -> Region {
    let cells = |(axis, picked): (usize, std::ops::Range<usize>)| {
        offset[axis] + picked.start * steps[axis]..offset[axis] + (picked.end - 1) * steps[axis] + 1
    };
    part.ranges().enumerate().map(cells).collect()
}

/// Joins boxes that share a whole face, until no two do.
pub fn merge_boxes(mut boxes: Vec<Region>) -> Vec<Region> {
    loop {
        let count = boxes.len();
        for axis in 0..boxes.iter().map(Region::rank).min().unwrap_or(0) {
            let face = |region: &Region| -> Dims {
                let others = region.ranges().enumerate().filter(|(other, _)| *other != axis);
                others.flat_map(|(_, cells)| [cells.start, cells.end]).collect()
            };
            boxes.sort_by_cached_key(|region| (face(region), region.offset()[axis]));
            boxes.dedup_by(|next, kept| {
                let is_neighbour = kept.range(axis).end == next.range(axis).start && face(kept) == face(next);
                if is_neighbour {
                    kept.set_range(axis, kept.range(axis).start..next.range(axis).end);
                }
                is_neighbour
            });
        }
        if boxes.len() == count {
            return boxes;
        }
    }
}
