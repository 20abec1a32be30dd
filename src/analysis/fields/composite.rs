//! Filling the cells of a level from the finest level that has them.

use std::ops::Range;

use ndarray::ArrayViewMutD;

use super::lattice::{Lattice, complement};
use super::level::Level;
use super::link::{Link, Stencil};
use super::resample::{allocate, for_each_piece, gather, interpolate, shaped, strides, tables_in};
use crate::{Element, Region, Result};

/// How a composite gets the cells that only a coarser level has. Each level is made from the one below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prolongation {
    /// A value is that of the coarse cell in which it lies, so integrals keep their value.
    #[default]
    Repeat,
    /// A value is interpolated along each axis between the coarse values around it, wherever those lie in their
    /// cells. Beyond the outermost it is constant, and next to a hole it is repeated.
    Linear,
}

/// Consecutive levels, of which there is at least one. Regions and lattices are in the indices of the last.
#[derive(Clone, Copy)]
pub(super) struct Composite<'a> {
    pub(super) levels: &'a [Level],
    pub(super) prolongation: Prolongation,
}

impl<'a> Composite<'a> {
    /// The last level, and the composite below it if there is one.
    fn split(self) -> (&'a Level, Option<Self>) {
        let (top, levels) = self.levels.split_last().expect("a composite has a level");
        (top, (!levels.is_empty()).then_some(Self { levels, ..self }))
    }

    /// Disjoint boxes that make up the cells of a region that no level has. The region is not empty.
    pub(super) fn holes(self, region: &Region) -> Result<Vec<Region>> {
        let (top, below) = self.split();
        let Some(below) = below else { return top.missing_in(region) };
        let parents = across(top, region, Link::parents);
        let holes_below = below.holes(&parents)?;
        if holes_below.is_empty() {
            return Ok(holes_below);
        }
        let mut held = top.held_in(region)?;
        for part in complement(&parents, &holes_below) {
            held.extend(across(top, &part, Link::children).intersection(region));
        }
        Ok(complement(region, &held))
    }

    /// Loads a lattice that is not empty, in units of `unit_si`. Holes may get any value.
    pub(super) fn read<T: Element>(
        self,
        cells: &Lattice,
        unit_si: f64,
        array: &mut ArrayViewMutD<'_, T>,
    ) -> Result<()> {
        let (top, below) = self.split();
        if let Some(below) = below {
            let gaps = cells.slots_of_each(&top.missing_in(&cells.hull())?);
            if !gaps.is_empty() {
                below.prolong(top, cells, &gaps, unit_si, array)?;
            }
        }
        top.read(cells, unit_si, array)
    }

    /// Fills at least the slots in `gaps` of a lattice of the next level, `fine`.
    fn prolong<T: Element>(
        self,
        fine: &Level,
        cells: &Lattice,
        gaps: &[Region],
        unit_si: f64,
        array: &mut ArrayViewMutD<'_, T>,
    ) -> Result<()> {
        let (context, interpolates) =
            (&fine.first.component.context, self.prolongation == Prolongation::Linear);
        let axes = || fine.links.iter().zip(&cells.0);
        let sources = Lattice(axes().map(|(link, ticks)| link.sources(ticks, interpolates)).collect());
        let shape = sources.shape();
        let mut values = allocate(fine.path(), &shape)?;
        self.read(&sources, unit_si, &mut shaped(fine.path(), &shape, &mut values)?)?;
        let strides = strides(&shape);
        let offset = |axis: usize, cell: usize| sources.0[axis].slot(cell) * strides[axis];

        let mut repeated = gaps.to_vec();
        if interpolates {
            let mut stencils: Vec<Vec<Stencil>> =
                axes().map(|(link, ticks)| ticks.iter().map(|cell| link.stencil(cell)).collect()).collect();
            repeated =
                self.holes(&sources.hull())?.iter().map(|hole| depending_on(hole, &stencils)).collect();
            for (axis, table) in stencils.iter_mut().enumerate() {
                for stencil in table {
                    (stencil.low, stencil.high) = (offset(axis, stencil.low), offset(axis, stencil.high));
                }
            }
            for_each_piece(context, array, gaps, |place, piece| {
                interpolate(piece, &values, &tables_in(&stencils, place), &[(0, 1.0)]);
            })?;
        }
        let offsets: Vec<Vec<usize>> = (axes().enumerate())
            .map(|(axis, (link, ticks))| ticks.iter().map(|cell| offset(axis, link.parent(cell))).collect())
            .collect();
        for_each_piece(context, array, &repeated, |place, piece| {
            gather(piece, &values, &tables_in(&offsets, place));
        })
    }

    /// Holds the chunks that lie wholly within a region, which is not empty, against their checksums.
    pub(super) fn verify(self, region: &Region) -> Result<()> {
        let (top, below) = self.split();
        top.patches.iter().try_for_each(|patch| patch.verify(region))?;
        below.map_or(Ok(()), |below| below.verify(&across(top, region, Link::parents)))
    }
}

/// Boxes that make up the cells of a region over which one of the `finer` levels has a value. They may overlap.
pub(super) fn covered(region: &Region, finer: &[Level]) -> Result<Vec<Region>> {
    let Some((next, finer)) = finer.split_first() else { return Ok(Vec::new()) };
    next.require_boxes()?;
    let children = across(next, region, Link::children);
    let boxes = next.held_in(&children)?.into_iter().chain(covered(&children, finer)?);
    Ok(boxes.map(|part| across(next, &part, Link::parents)).collect())
}

/// Takes a region from a level to the one below, or back.
fn across(fine: &Level, region: &Region, map: fn(&Link, Range<usize>) -> Range<usize>) -> Region {
    fine.links.iter().zip(region.ranges()).map(|(link, range)| map(link, range)).collect()
}

/// The slots whose stencils reach into a box of coarse cells.
fn depending_on(cells: &Region, stencils: &[Vec<Stencil>]) -> Region {
    let slots = |(table, cells): (&Vec<Stencil>, Range<usize>)| {
        table.partition_point(|stencil| stencil.high < cells.start)
            ..table.partition_point(|stencil| stencil.low < cells.end)
    };
    stencils.iter().zip(cells.ranges()).map(slots).collect()
}
