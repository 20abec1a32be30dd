//! Choosing the chunks of a dataset from the first boxes that are written to it.
//!
//! Chunks that match the boxes are written without a copy, and waste no space in a sparse level.

use num_integer::gcd;
use openpmd_codecs::zfp::axes;
use openpmd_core::{Chunking, Codec, Dims, Region, volume};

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
    if let Chunking::Shape(side) = &array.options.chunking
        && side.len() == shape.len()
    {
        let mut side = set_apart(array, side);
        for axis in
            (0..side.len()).filter(|&axis| array.is_lossy() && (is_final || array.growing_axis != Some(axis)))
        {
            side[axis] = side[axis].min(shape[axis].max(1));
        }
        return Choice::Tiles(side);
    }
    let boxes: Vec<&Region> = array.written.iter().map(|chunk| &chunk.region).collect();
    let is_full =
        if is_final { array.is_full() } else { boxes.iter().any(|region| region.extent() == &shape[..]) };
    let may_grow = !is_final && array.growing_axis.is_some();
    if !may_grow && !array.is_filtered() && (is_full || array.options.chunking == Chunking::None) {
        let row = volume(&shape[1..]).unwrap_or(usize::MAX).saturating_mul(element).max(1);
        if row <= if array.options.chunking == Chunking::None { CHUNK_LIMIT } else { 4 * MAX_CHUNK } {
            let mut side: Dims = shape.iter().map(|&side| side.max(1)).collect();
            side[0] = balanced(side[0], (MAX_CHUNK / row).max(1));
            return Choice::Rows(side);
        }
    }

    let (outer, is_growing) = (array.outer_rank(), |axis| may_grow && array.growing_axis == Some(axis));
    let longest = |axis| if is_growing(axis) { MAX_CHUNK } else { shape[axis].max(1) };
    let limit = set_apart(array, &(0..shape.len()).map(longest).collect::<Dims>());
    let first_guess = |axis| {
        let is_whole = axis >= outer || (is_full && array.is_filtered());
        if is_whole { limit[axis] } else { fitting_side(&boxes, axis, shape[axis]).min(limit[axis]) }
    };
    let mut side: Dims = (0..shape.len()).map(first_guess).collect();
    let bytes = |side: &Dims| volume(side).unwrap_or(usize::MAX).saturating_mul(element);
    let stream_axis = array.growing_axis.or((shape.len() == 1).then_some(0));
    if let Some(axis) = stream_axis.filter(|_| !is_final && is_gapless(&boxes)) {
        side[axis] = 1;
        side[axis] = (STREAM_CHUNK / bytes(&side))
            .clamp(1, if array.is_filtered() { limit[axis] } else { usize::MAX });
    }
    while bytes(&side) < if is_final { MIN_SMALL_CHUNK } else { MIN_CHUNK } {
        let has_room = |&axis: &usize| side[axis] < limit[axis];
        let Some(axis) = (0..side.len()).rev().filter(has_room).min_by_key(|&axis| side[axis]) else { break };
        side[axis] *= 2;
    }
    if array.is_filtered() {
        // Cubes compress best, and a slice along any axis decodes few of them.
        let element = bytes(&side[outer..].into());
        axes::shrink(&mut side[..outer], MAX_CHUNK / element);
    }
    while bytes(&side) > MAX_CHUNK
        && let Some(slowest) = side[..outer].iter_mut().find(|side| **side > 1)
    {
        *slowest = slowest.div_ceil(2);
    }
    for axis in (0..outer).filter(|&axis| !is_growing(axis)) {
        // A nodal grid of 257 cells would otherwise take the space of 320 along each axis.
        if shape[axis] > 0 && shape[axis].next_multiple_of(side[axis]) - shape[axis] > shape[axis] / 8 {
            side[axis] = balanced(shape[axis], side[axis]);
        }
        if array.is_lossy() && side[axis] > axes::GRAIN {
            side[axis] = side[axis].next_multiple_of(axes::GRAIN);
        }
        if array.is_filtered() {
            side[axis] = side[axis].min(limit[axis]);
        }
    }
    Choice::Tiles(side)
}

/// `side`, made one cell thick along the axes that ZFP is to compress apart. An element cannot be cut.
fn set_apart(array: &Array, side: &[usize]) -> Dims {
    let mut side = Dims::from_slice(side);
    if let Some(Codec::Zfp { correlated_axes: Some(correlated), .. }) = &array.options.codec {
        let together: Dims = correlated.iter().copied().chain(array.outer_rank()..side.len()).collect();
        axes::set_apart(&mut side, &together);
    }
    side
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
