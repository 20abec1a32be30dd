//! Where the cells along one axis lie.

use std::ops::Range;

use crate::standard::names;
use crate::{Error, Geometry, Mesh, RecordComponent, Result, Unit};

/// The label of the first axis in thetaMode.
pub(super) const MODE: &str = "mode";

/// A coordinate that misses a mark by this fraction of a cell was meant to hit it.
pub(super) const ROUNDING: f64 = 1e-6;

/// One axis of a field, in SI.
///
/// The axes that the grid does not label count their entries from 0. They are `mode` in thetaMode, and `element0`,
/// `element1`, … for tensors.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GridAxis {
    /// The name, such as `x`.
    pub label: String,
    /// The number of cells.
    pub cells: usize,
    /// The lower edge of the first cell.
    pub offset: f64,
    /// The size of a cell.
    pub spacing: f64,
    /// Where a value lies within its cell, from 0 to 1.
    pub position: f64,
    /// The dimension of the coordinates.
    pub unit: Unit,
}

impl GridAxis {
    /// Where the value of a cell lies.
    pub fn coordinate(&self, cell: usize) -> f64 {
        self.offset + (cell as f64 + self.position) * self.spacing
    }

    /// Where the values of all cells lie.
    pub fn coordinates(&self) -> impl ExactSizeIterator<Item = f64> + DoubleEndedIterator {
        (0..self.cells).map(|cell| self.coordinate(cell))
    }

    /// The lower edge of a cell, which is the upper edge of the one before.
    pub fn edge(&self, cell: usize) -> f64 {
        self.offset + cell as f64 * self.spacing
    }

    /// The cell whose value lies nearest; of two, the upper one. None outside the grid.
    pub fn nearest(&self, coordinate: f64) -> Option<usize> {
        let (place, last) = ((coordinate - self.offset) / self.spacing, self.cells.checked_sub(1)?);
        let is_inside = (-ROUNDING..=self.cells as f64 + ROUNDING).contains(&place);
        is_inside.then(|| ((place - self.position + 0.5 + ROUNDING) as usize).min(last))
    }

    /// The cells whose values lie from `low` to `high`, both included.
    pub fn cells_within(&self, low: f64, high: f64) -> Range<usize> {
        let place = |coordinate: f64| (coordinate - self.offset) / self.spacing - self.position;
        let end = ((place(high) + ROUNDING + 1.0) as usize).min(self.cells);
        if low <= high { ((place(low) - ROUNDING).ceil() as usize).min(end)..end } else { 0..0 }
    }

    /// The axis of every `step`-th of some cells.
    pub(super) fn part(&self, cells: Range<usize>, step: usize) -> Self {
        Self {
            cells: cells.len().div_ceil(step),
            offset: self.edge(cells.start),
            spacing: self.spacing * step as f64,
            position: self.position / step as f64,
            ..self.clone()
        }
    }

    /// One for each axis of a component's arrays.
    pub(super) fn all_of(mesh: &Mesh, component: &RecordComponent) -> Result<Vec<Self>> {
        let (grid, shape, mut position) = (mesh.grid()?, component.shape(), component.position()?);
        let (labelled, leading) = (grid.axis_labels.len(), grid.rank() - grid.axis_labels.len());
        let elements = component.number_or(names::ELEMENT_AXES, 0.0)? as usize;
        let rank = grid.rank().saturating_add(elements);
        if shape.len() != rank {
            let reason = format_args!("its shape is {shape:?}, but its grid calls for {rank} axes");
            return Err(Error::unsupported(component.path(), reason));
        }
        // Some writers give the modes a position too.
        if position.len() == grid.rank() {
            position.drain(..leading);
        }
        if position.len() != labelled || !position.iter().all(|place| place.is_finite()) {
            let reason = format_args!("needs a finite number for each of {labelled} axes");
            return Err(Error::invalid_attribute(component.path(), names::POSITION, reason));
        }

        let counter = |label: String, cells: usize| Self {
            label,
            cells,
            offset: 0.0,
            spacing: 1.0,
            position: 0.0,
            unit: Unit::NONE,
        };
        let mut axes: Vec<Self> = shape[..leading].iter().map(|&cells| counter(MODE.into(), cells)).collect();
        let units = units(mesh, &grid.geometry, &grid.axis_labels);
        for (number, label) in grid.axis_labels.into_iter().enumerate() {
            let [offset, spacing] =
                [&grid.offset, &grid.spacing].map(|list| list[number] * grid.unit_si[number]);
            if !(offset.is_finite() && spacing.is_finite() && spacing > 0.0) {
                let reason = format_args!("its cells along {label} start at {offset} and are {spacing} wide");
                return Err(Error::unsupported(mesh.path(), reason));
            }
            let (cells, position, unit) = (shape[leading + number], position[number], units[number]);
            axes.push(Self { label, cells, offset, spacing, position, unit });
        }
        let trailing = shape[leading + labelled..].iter().enumerate();
        axes.extend(trailing.map(|(number, &cells)| counter(format!("element{number}"), cells)));
        Ok(axes)
    }
}

/// Before openPMD 2.0, only the geometry tells lengths from angles.
fn units(mesh: &Mesh, geometry: &Geometry, labels: &[String]) -> Vec<Unit> {
    let powers = mesh.numbers::<f64>(names::GRID_UNIT_DIMENSION).unwrap_or_default();
    let mut stated: Vec<Unit> = powers.as_chunks().0.iter().copied().map(Unit).collect();
    mesh.data_order().arrange(&mut stated);
    let implied = |label: &String| match geometry {
        Geometry::Cylindrical | Geometry::Spherical if !matches!(label.as_str(), "r" | "z") => Unit::NONE,
        _ => Unit::LENGTH,
    };
    if stated.len() == labels.len() { stated } else { labels.iter().map(implied).collect() }
}
