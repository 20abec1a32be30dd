//! Comparing two components, at a cost that follows what was written.

use std::collections::HashSet;

use super::tolerance::{Tolerance, distance};
use super::{DifferenceKind, Side};
use crate::{Element, RecordComponent, Region, Result, Scalar, with_element};

/// The most bytes of each component that are in memory at a time.
const MAX_PIECE_BYTES: usize = 16 << 20;

pub(super) fn compare(
    a: &RecordComponent,
    b: &RecordComponent,
    tolerance: Tolerance,
) -> Result<Vec<DifferenceKind>> {
    let mut kinds = Vec::new();
    let same_type = a.datatype().is_stored_like(b.datatype());
    if !same_type {
        kinds.push(DifferenceKind::Datatype { a: a.datatype(), b: b.datatype() });
    }
    if a.shape() != b.shape() {
        kinds.push(DifferenceKind::Shape { a: a.shape().into(), b: b.shape().into() });
        return Ok(kinds);
    }
    let (a, b) = (Written::new(a, Side::A), Written::new(b, Side::B));
    if a.boxes != b.boxes {
        kinds.extend(a.beyond(&b)?);
        kinds.extend(b.beyond(&a)?);
    }
    if same_type {
        kinds.extend(values(&a, &b, tolerance)?);
    }
    Ok(kinds)
}

/// The cells of a component that have values.
struct Written<'a> {
    component: &'a RecordComponent,
    side: Side,
    /// Disjoint. They are the chunks, unless those overlap.
    boxes: Vec<Region>,
    chunks_overlap: bool,
}

impl<'a> Written<'a> {
    fn new(component: &'a RecordComponent, side: Side) -> Self {
        let (boxes, chunks_overlap) = component.written_once();
        Self { component, side, boxes, chunks_overlap }
    }

    /// The cells that are holes in `other`.
    fn beyond(&self, other: &Self) -> Result<Option<DifferenceKind>> {
        let (mut cells, mut example) = (0usize, None);
        for region in &self.boxes {
            for hole in other.component.holes(region)? {
                cells = cells.saturating_add(hole.volume());
                example.get_or_insert(hole);
            }
        }
        Ok(example.map(|example| DifferenceKind::WrittenOnlyIn { side: self.side, cells, example }))
    }

    /// What it takes to walk these boxes. A constant comes last, since its box says nothing of the stored ones.
    fn cost(&self) -> (bool, u128, usize) {
        let cells = self.boxes.iter().map(|region| region.volume() as u128).sum();
        (self.component.constant().is_some(), cells, self.boxes.len())
    }
}

/// Compares the cells that both have.
fn values(a: &Written, b: &Written, tolerance: Tolerance) -> Result<Option<DifferenceKind>> {
    let mut tally = Tally::default();
    if let (Some(value_a), Some(value_b)) = (a.component.constant(), b.component.constant()) {
        if let Some(whole) = a.boxes.first().filter(|_| !tolerance.accepts(value_a, value_b)) {
            tally.add(whole.volume(), Some(whole.offset().into()), value_a, value_b);
        }
        return Ok(tally.into_kind());
    }

    let (leader, follower) = if a.cost() <= b.cost() { (a, b) } else { (b, a) };
    let max_cells = MAX_PIECE_BYTES / a.component.datatype().size();
    let read_whole: HashSet<&Region> =
        leader.boxes.iter().filter(|region| region.volume() <= max_cells).collect();
    for written in [a, b] {
        written
            .component
            .verify_chunks(|chunk| written.chunks_overlap || !read_whole.contains(&chunk.region))?;
    }
    for piece in leader.boxes.iter().flat_map(|region| region.slabs(max_cells)) {
        with_element!(a.component.datatype(), T => tally.compare::<T>(leader, follower, &piece, tolerance)?);
    }
    Ok(tally.into_kind())
}

/// The cells found to differ so far.
#[derive(Default)]
struct Tally {
    cells: usize,
    first: Option<(Vec<usize>, Scalar, Scalar)>,
    largest: f64,
}

impl Tally {
    /// `leader` has all cells of `piece`.
    fn compare<T: Element>(
        &mut self,
        leader: &Written,
        follower: &Written,
        piece: &Region,
        tolerance: Tolerance,
    ) -> Result<()> {
        let ours = leader.component.load_chunk::<T>(piece)?;
        // Where the follower has holes it keeps the leader's values, so those cells do not count twice.
        let mut theirs = ours.clone();
        follower.component.load_written_into(piece, theirs.view_mut())?;
        if ours == theirs {
            return Ok(());
        }
        let (a, b) = if leader.side == Side::A { (ours, theirs) } else { (theirs, ours) };
        let mut is_first = true;
        for (position, (&a, &b)) in a.iter().zip(&b).enumerate() {
            if a != b && !tolerance.accepts(a.into(), b.into()) {
                self.add(1, is_first.then(|| cell_at(piece, position)), a.into(), b.into());
                is_first = false;
            }
        }
        Ok(())
    }

    /// `cell` may be left out if an earlier one in C order has been added.
    fn add(&mut self, cells: usize, cell: Option<Vec<usize>>, a: Scalar, b: Scalar) {
        self.cells += cells;
        self.largest = self.largest.max(distance(a.to_number(), b.to_number()));
        if let Some(cell) = cell.filter(|cell| self.first.as_ref().is_none_or(|(first, ..)| cell < first)) {
            self.first = Some((cell, a, b));
        }
    }

    fn into_kind(self) -> Option<DifferenceKind> {
        let Self { cells, first, largest } = self;
        first.map(|(first, a, b)| DifferenceKind::Values { cells, first, a, b, largest })
    }
}

/// The cell of `region` that is number `position` in C order.
fn cell_at(region: &Region, mut position: usize) -> Vec<usize> {
    let mut cell = region.offset().to_vec();
    for (index, side) in cell.iter_mut().zip(region.extent()).rev() {
        *index += position % side;
        position /= side;
    }
    cell
}
