//! Choosing the chunks of a dataset from the first boxes that are written to it.
//!
//! Chunks that match the boxes are written without a copy, and waste no space in a sparse level.

use num_integer::gcd;
use openpmd_core::{Chunking, Dims, Region, volume};

use super::array::Array;

const MAX_CHUNK: usize = 2 << 20;

/// For rows that follow one another. Half of one is wasted at the end, on average.
const STREAM_CHUNK: usize = 512 << 10;

/// Smaller chunks cost more in the index than they save. The second is for a dataset that is known to be small.
const MIN_CHUNK: usize = 32 << 10;
const MIN_SMALL_CHUNK: usize = 2 << 10;

/// HDF5's limit, until version 2.0.
pub(super) const CHUNK_LIMIT: usize = u32::MAX as usize;

pub(super) enum Choice {
    /// Chunks of whole rows that lie in order. They make a contiguous dataset, unless it outgrows them.
    Rows(Dims),
    Tiles(Dims),
}

/// `is_final` says that all boxes are known.
pub(super) fn choose(array: &Array, is_final: bool) -> Choice {
    let (shape, element) = (&array.shape, array.datatype.size());
    if let Chunking::Shape(side) = &array.chunking
        && side.len() == shape.len()
    {
        return Choice::Tiles(Dims::from_slice(side));
    }
    let boxes: Vec<&Region> = array.written.iter().map(|chunk| &chunk.region).collect();
    let is_full =
        if is_final { array.is_full() } else { boxes.iter().any(|region| region.extent() == &shape[..]) };
    let may_grow = !is_final && array.growing_axis.is_some();
    if !may_grow && (is_full || array.chunking == Chunking::None) {
        let row = volume(&shape[1..]).unwrap_or(usize::MAX).saturating_mul(element).max(1);
        if row <= if array.chunking == Chunking::None { CHUNK_LIMIT } else { 4 * MAX_CHUNK } {
            let mut side: Dims = shape.iter().map(|&side| side.max(1)).collect();
            side[0] = balanced(side[0], (MAX_CHUNK / row).max(1));
            return Choice::Rows(side);
        }
    }

    let mut side: Dims = (0..shape.len()).map(|axis| fitting_side(&boxes, axis, shape[axis])).collect();
    let bytes = |side: &Dims| volume(side).unwrap_or(usize::MAX).saturating_mul(element);
    let stream_axis = array.growing_axis.or((shape.len() == 1).then_some(0));
    if let Some(axis) = stream_axis.filter(|_| !is_final && is_gapless(&boxes)) {
        side[axis] = 1;
        side[axis] = (STREAM_CHUNK / bytes(&side)).max(1);
    }
    while bytes(&side) < if is_final { MIN_SMALL_CHUNK } else { MIN_CHUNK } {
        let has_room =
            |&axis: &usize| side[axis] < shape[axis] || (may_grow && array.growing_axis == Some(axis));
        let Some(axis) = (0..side.len()).rev().filter(has_room).min_by_key(|&axis| side[axis]) else { break };
        side[axis] *= 2;
    }
    while bytes(&side) > MAX_CHUNK
        && let Some(slowest) = side.iter_mut().find(|side| **side > 1)
    {
        *slowest = slowest.div_ceil(2);
    }
    for axis in (0..side.len()).filter(|&axis| !may_grow || array.growing_axis != Some(axis)) {
        // A nodal grid of 257 cells would otherwise take the space of 320 along each axis.
        if shape[axis] > 0 && shape[axis].next_multiple_of(side[axis]) - shape[axis] > shape[axis] / 8 {
            side[axis] = balanced(shape[axis], side[axis]);
        }
    }
    Choice::Tiles(side)
}

/// The least side that cuts `length` into as few parts as `side` does.
fn balanced(length: usize, side: usize) -> usize {
    length.div_ceil(length.div_ceil(side))
}

/// The spacing of the boxes' faces along an axis if they have a useful one, or else the size of a typical box.
fn fitting_side(boxes: &[&Region], axis: usize, length: usize) -> usize {
    let mut extents: Vec<usize> = boxes.iter().map(|region| region.extent()[axis]).collect();
    extents.sort_unstable();
    let typical = extents.get(extents.len() / 2).copied().unwrap_or(1);
    let faces = boxes.iter().flat_map(|region| [region.range(axis).start, region.range(axis).end]);
    let spacing = faces.filter(|&face| face != length).fold(0, gcd);
    if spacing >= typical.div_ceil(4) { spacing.min(typical) } else { typical }
}

fn is_gapless(boxes: &[&Region]) -> bool {
    let cells = boxes.iter().fold(0usize, |cells, region| cells.saturating_add(region.volume()));
    let hull = boxes.iter().map(|&region| region.clone()).reduce(|hull, region| hull.hull(&region));
    hull.is_some_and(|hull| hull.volume() <= cells)
}
