//! Cutting a store into blocks that threads compress side by side, and that a slice decodes only a few of.

use openpmd_core::{Dims, Region, volume};

/// Tiles have between half this many cells and this many: about 2 MiB of doubles. Counting cells, not bytes,
/// cuts all columns of a species at the same rows.
const MAX_CELLS: usize = 3 << 17;

/// Axes are set apart only while blocks keep this many cells. Each block costs some 200 bytes of metadata.
const MIN_CELLS_APART: usize = 512;

/// The side of ZFP's own blocks.
const GRAIN: usize = 4;

/// The tiles of a box of this extent, in C order. They are one cell thick along the axes that are not
/// `correlated`, and like cubes along the others.
pub(super) fn tiles(extent: &[usize], correlated: Option<&[usize]>) -> impl Iterator<Item = Region> + use<> {
    let cells = |sides: &[usize]| volume(sides).unwrap_or(usize::MAX);
    let mut sides = Dims::from_slice(extent);
    for axis in (0..extent.len()).rev().filter(|axis| correlated.is_some_and(|axes| !axes.contains(axis))) {
        if cells(&sides) >= MIN_CELLS_APART.saturating_mul(sides[axis]) {
            sides[axis] = 1;
        }
    }
    // Of equal sides the slowest is halved, which keeps rows long.
    while cells(&sides) > MAX_CELLS
        && let Some(longest) = sides.iter_mut().rev().max()
    {
        *longest = longest.div_ceil(2).next_multiple_of(if *longest > GRAIN { GRAIN } else { 1 });
    }
    let counts: Dims = extent.iter().zip(&sides).map(|(whole, side)| whole.div_ceil(*side.max(&1))).collect();
    let extent = Dims::from_slice(extent);
    Region::whole(&counts).slabs(1).map(move |index| {
        (index.offset().iter().zip(&sides).zip(&extent))
            .map(|((index, side), &whole)| index * side..whole.min((index + 1) * side))
            .collect()
    })
}
