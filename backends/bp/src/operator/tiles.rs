//! Cutting a store into blocks that threads compress side by side, and that a slice decodes only a few of.

use openpmd_codecs::zfp::axes;
use openpmd_core::{Dims, Region};

/// Tiles have between half this many cells and this many: about 2 MiB of doubles. Counting cells, not bytes,
/// cuts all columns of a species at the same rows.
const MAX_CELLS: usize = 3 << 17;

/// The tiles of a box of this extent, in C order. They are one cell thick along the axes that are not
/// `correlated`, and like cubes along the others.
pub(super) fn tiles(extent: &[usize], correlated: Option<&[usize]>) -> impl Iterator<Item = Region> + use<> {
    let mut sides = Dims::from_slice(extent);
    if let Some(correlated) = correlated {
        axes::set_apart(&mut sides, correlated);
    }
    axes::shrink(&mut sides, MAX_CELLS);
    let counts: Dims = extent.iter().zip(&sides).map(|(whole, side)| whole.div_ceil(*side.max(&1))).collect();
    let extent = Dims::from_slice(extent);
    Region::whole(&counts).slabs(1).map(move |index| {
        (index.offset().iter().zip(&sides).zip(&extent))
            .map(|((index, side), &whole)| index * side..whole.min((index + 1) * side))
            .collect()
    })
}
