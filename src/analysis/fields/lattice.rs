//! Sets of cells that are chosen axis by axis. A *slot* is a place in such a set, and so an index of the result.

use std::ops::Range;

use crate::Region;

/// Ascending cells along one axis.
#[derive(Clone, Debug)]
pub(super) enum Ticks {
    Even { start: usize, step: usize, count: usize },
    Listed(Vec<usize>),
}

impl From<Range<usize>> for Ticks {
    fn from(cells: Range<usize>) -> Self {
        Self::Even { start: cells.start, step: 1, count: cells.len() }
    }
}

impl Ticks {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Even { count, .. } => *count,
            Self::Listed(cells) => cells.len(),
        }
    }

    pub(super) fn at(&self, slot: usize) -> usize {
        match self {
            Self::Even { start, step, .. } => start + slot * step,
            Self::Listed(cells) => cells[slot],
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|slot| self.at(slot))
    }

    /// From the first cell to the last.
    pub(super) fn span(&self) -> Range<usize> {
        self.len().checked_sub(1).map_or(0..0, |last| self.at(0)..self.at(last) + 1)
    }

    pub(super) fn is_dense(&self) -> bool {
        self.span().len() == self.len()
    }

    /// The first slot whose cell is not before this one.
    pub(super) fn slot(&self, cell: usize) -> usize {
        match self {
            Self::Even { start, step, count } => cell.saturating_sub(*start).div_ceil(*step).min(*count),
            Self::Listed(cells) => cells.partition_point(|&other| other < cell),
        }
    }

    /// The cells in every `stride`-th of some slots.
    pub(super) fn part(&self, slots: Range<usize>, stride: usize) -> Self {
        match self {
            Self::Even { start, step, .. } => Self::Even {
                start: start.saturating_add(slots.start.saturating_mul(*step)),
                step: step.saturating_mul(stride),
                count: slots.len().div_ceil(stride),
            },
            Self::Listed(cells) => Self::Listed(cells[slots].iter().copied().step_by(stride).collect()),
        }
    }
}

/// All cells whose indices are among the ticks of each axis.
#[derive(Clone, Debug)]
pub(super) struct Lattice(pub(super) Vec<Ticks>);

impl Lattice {
    pub(super) fn shape(&self) -> Vec<usize> {
        self.0.iter().map(Ticks::len).collect()
    }

    /// The smallest box that holds all cells.
    pub(super) fn hull(&self) -> Region {
        self.0.iter().map(Ticks::span).collect()
    }

    pub(super) fn is_dense(&self) -> bool {
        self.0.iter().all(Ticks::is_dense)
    }

    /// The slots of the cells that lie in a box, if any do.
    pub(super) fn slots(&self, cells: &Region) -> Option<Region> {
        let axes = self.0.iter().zip(cells.ranges());
        let slots: Region =
            axes.map(|(ticks, cells)| ticks.slot(cells.start)..ticks.slot(cells.end)).collect();
        (!slots.is_empty()).then_some(slots)
    }

    /// The same for each of several boxes.
    pub(super) fn slots_of_each(&self, boxes: &[Region]) -> Vec<Region> {
        boxes.iter().filter_map(|cells| self.slots(cells)).collect()
    }

    /// The cells in a box of slots.
    pub(super) fn part(&self, slots: &Region) -> Self {
        Self(self.0.iter().zip(slots.ranges()).map(|(ticks, slots)| ticks.part(slots, 1)).collect())
    }
}

/// Disjoint boxes that make up the cells of `region` outside `boxes`, each of which meets it.
pub(super) fn complement(region: &Region, boxes: &[Region]) -> Vec<Region> {
    openpmd_core::engine::uncovered(region, &boxes.iter().collect::<Vec<_>>())
}
