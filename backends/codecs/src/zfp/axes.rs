//! Shaping the blocks that ZFP is given, by the same rules in every format.

use openpmd_core::{Dims, volume};

/// Axes are set apart only while blocks keep this many cells. Each block costs up to 200 bytes of metadata.
const MIN_CELLS_APART: usize = 512;

/// The side of ZFP's own blocks.
pub const GRAIN: usize = 4;

/// Makes a block one cell thick along the axes that are not `correlated`, as far as it stays worth storing.
pub fn set_apart(sides: &mut [usize], correlated: &[usize]) {
    for axis in (0..sides.len()).rev().filter(|axis| !correlated.contains(axis)) {
        if cells(sides) >= MIN_CELLS_APART.saturating_mul(sides[axis]) {
            sides[axis] = 1;
        }
    }
}

/// Halves the longest side until the block has at most `max_cells` cells, or one.
pub fn shrink(sides: &mut [usize], max_cells: usize) {
    // Of equal sides the slowest is halved, which keeps rows long.
    while cells(sides) > max_cells.max(1)
        && let Some(longest) = sides.iter_mut().rev().max()
    {
        *longest = longest.div_ceil(2).next_multiple_of(if *longest > GRAIN { GRAIN } else { 1 });
    }
}

/// Drops the sides of 1, and multiplies the first ones together until at most `axes` remain.
pub fn merged(sides: impl Iterator<Item = usize>, axes: usize) -> Dims {
    let mut sides: Dims = sides.filter(|&side| side != 1).collect();
    while sides.len() > axes {
        let first = sides.remove(0);
        sides[0] = sides[0].saturating_mul(first);
    }
    if sides.is_empty() { Dims::from_slice(&[1]) } else { sides }
}

fn cells(sides: &[usize]) -> usize {
    volume(sides).unwrap_or(usize::MAX)
}
