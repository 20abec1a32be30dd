//! How the cells of a level lie within those of the level below, along one axis.

use std::ops::Range;

use super::axis::{GridAxis, ROUNDING};
use super::lattice::Ticks;

#[derive(Clone, Debug)]
pub(super) struct Link {
    pub(super) ratio: usize,
    /// 1 if the fine grid is so far shifted that its values lie in the next cell of an aligned one.
    lead: usize,
    /// How far the first fine value lies beyond the first coarse one, in fine cells.
    start: f64,
    fine_cells: usize,
    coarse_cells: usize,
}

/// The coarse cells that a fine value depends on.
#[derive(Clone, Copy)]
pub(super) struct Stencil {
    pub(super) low: usize,
    /// The same as `low` where the weight is 0, so that a NaN next to a value does not spoil it.
    pub(super) high: usize,
    /// The share of `high`.
    pub(super) weight: f64,
}

impl Link {
    /// `shift` is how far the fine grid starts beyond the coarse one: less than a fine cell.
    pub(super) fn new(coarse: &GridAxis, fine: &GridAxis, ratio: usize, shift: f64) -> Self {
        Self {
            ratio,
            lead: usize::from(shift > 0.0 && fine.position + shift + ROUNDING >= 1.0),
            start: fine.position + shift - coarse.position * ratio as f64,
            fine_cells: fine.cells,
            coarse_cells: coarse.cells,
        }
    }

    /// The coarse cell in which the value of a fine one lies.
    pub(super) fn parent(&self, cell: usize) -> usize {
        ((cell + self.lead) / self.ratio).min(self.coarse_cells - 1)
    }

    /// The parents of some cells, of which there is at least one.
    pub(super) fn parents(&self, cells: Range<usize>) -> Range<usize> {
        self.parent(cells.start)..self.parent(cells.end - 1) + 1
    }

    /// The cells whose parents these are.
    pub(super) fn children(&self, parents: Range<usize>) -> Range<usize> {
        let first_child = |parent: usize| {
            let cell = (parent * self.ratio).saturating_sub(self.lead);
            if parent == self.coarse_cells { self.fine_cells } else { cell.min(self.fine_cells) }
        };
        first_child(parents.start)..first_child(parents.end)
    }

    /// The two coarse values around a fine one. Beyond the outermost, it is that one alone.
    pub(super) fn stencil(&self, cell: usize) -> Stencil {
        let place = ((cell as f64 + self.start) / self.ratio as f64).max(0.0);
        let low = (place as usize).min(self.coarse_cells - 1);
        let weight = if low + 1 == self.coarse_cells { 0.0 } else { place - low as f64 };
        Stencil { low, high: low + usize::from(weight > 0.0), weight }
    }

    /// The coarse cells that are needed for some fine ones, of which there is at least one.
    pub(super) fn sources(&self, ticks: &Ticks, interpolates: bool) -> Ticks {
        let needed = |cell: usize| {
            let parent = self.parent(cell);
            let Stencil { low, high, .. } = self.stencil(cell);
            if interpolates { [low.min(parent), parent, high.max(parent)] } else { [parent; 3] }
        };
        if ticks.is_dense() {
            let span = ticks.span();
            return (needed(span.start)[0]..needed(span.end - 1)[2] + 1).into();
        }
        let mut cells: Vec<usize> = ticks.iter().map(needed).flat_map(|[low, _, high]| low..=high).collect();
        cells.sort_unstable();
        cells.dedup();
        Ticks::Listed(cells)
    }
}
