//! A field, and the ways to cut and arrange it.

use std::ops::Range;
use std::sync::Arc;

use super::axis::MODE;
use super::composite::Composite;
use super::lattice::{Lattice, Ticks};
use super::level::Level;
use crate::{Datatype, Error, Geometry, GridAxis, Mesh, Prolongation, Result, Selection};

/// A mesh component or a composite, with its coordinates. It comes from [`Iteration::field`](crate::Iteration::field)
/// or from a [`Hierarchy`](crate::Hierarchy).
///
/// Cutting it gives another field and reads nothing; a load then takes memory for its own cells only. Loads
/// convert to the type asked for, as those of [`RecordComponent::converted`](crate::RecordComponent::converted) do.
///
/// ```
/// # use openpmd::{Grid, Series, Unit, ndarray::Array3};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.bp5");
/// # let series = Series::create(&path)?;
/// # let iteration = series.write_iteration(0, 0.0, 1.0)?;
/// # let grid = Grid::cartesian(["z", "y", "x"]).spacing([1e-6; 3]);
/// # iteration.mesh("rho", &grid, Unit::NONE)?.scalar::<f64>([8, 6, 4])?.store(&Array3::zeros((8, 6, 4)))?;
/// # iteration.close()?;
/// # series.close()?;
/// let rho = Series::open(path)?.iteration(0)?.field("rho")?;
/// let plane = rho.at("y", 2e-6)?.within("z", 1e-6, 5e-6)?.ordered(["x", "z"])?;
/// assert_eq!(plane.in_si().load::<f64>()?.shape(), [4, 5]);
/// assert_eq!(plane.axis("z")?.coordinate(0), 1e-6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Field {
    /// The whole hierarchy.
    pub(super) levels: Arc<[Level]>,
    /// The levels that give values. The last gives the grid.
    pub(super) used: Range<usize>,
    prolongation: Prolongation,
    /// The chosen cells, along all stored axes.
    pub(super) cells: Lattice,
    axes: Vec<GridAxis>,
    /// Which stored axis each of `axes` is. The others have one cell, or are the modes.
    pub(super) shown: Vec<usize>,
    /// If the modes are summed, the factor of each entry along their axis.
    pub(super) mode_weights: Option<Vec<f64>>,
    is_si: bool,
}

impl Field {
    pub(super) fn new(levels: Arc<[Level]>, used: Range<usize>, prolongation: Prolongation) -> Self {
        let axes = levels[used.end - 1].axes().to_vec();
        let cells = Lattice(axes.iter().map(|axis| Ticks::from(0..axis.cells)).collect());
        let shown = (0..axes.len()).collect();
        Self { levels, used, prolongation, cells, axes, shown, mode_weights: None, is_si: false }
    }

    /// The path of the stored component, on the level whose grid the field has.
    pub fn path(&self) -> &str {
        self.top().path()
    }

    /// The mesh of that component, which has the unit and the geometry.
    pub fn mesh(&self) -> &Mesh {
        &self.top().first.mesh
    }

    /// One for each axis of the loaded arrays.
    pub fn axes(&self) -> &[GridAxis] {
        &self.axes
    }

    /// The axis of this label.
    pub fn axis(&self, label: &str) -> Result<&GridAxis> {
        Ok(&self.axes[self.find(label)?])
    }

    /// The number of cells along each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.cells).collect()
    }

    /// The factor from loaded values to SI. Levels that were stored in another unit are converted to this one.
    pub fn unit_si(&self) -> Result<f64> {
        if self.is_si { Ok(1.0) } else { self.top().first.component.unit_si() }
    }

    /// A type that suits the values: the stored one where it can, and otherwise `f64` or its complex form.
    pub fn datatype(&self) -> Result<Datatype> {
        let (stored, unit_si) = (self.top().first.component.datatype(), self.unit_si()?);
        let mut is_kept = stored.is_float() || stored.is_complex() || !self.mixes_values();
        let mut is_complex = stored.is_complex();
        for patch in self.levels[self.used.clone()].iter().flat_map(|level| &level.patches) {
            is_kept &= patch.component.datatype() == stored && patch.component.unit_si()? == unit_si;
            is_complex |= patch.component.datatype().is_complex();
        }
        Ok(match (is_kept, is_complex) {
            (true, _) => stored,
            (false, true) => Datatype::ComplexF64,
            (false, false) => Datatype::F64,
        })
    }

    /// This field with its values in SI. Fill values are not scaled.
    #[must_use]
    pub fn in_si(&self) -> Self {
        Self { is_si: true, ..self.clone() }
    }

    /// A box of this field's cells.
    pub fn part(&self, selection: impl Selection) -> Result<Self> {
        let (shape, mut part) = (self.shape(), self.clone());
        let region = selection.region(&shape);
        region.check_within(&shape, self.path())?;
        region.ranges().enumerate().for_each(|(axis, cells)| part.cut(axis, cells, 1));
        Ok(part)
    }

    /// The cells whose values lie from `low` to `high` along an axis, in SI and both included. There must be some.
    pub fn within(&self, label: &str, low: f64, high: f64) -> Result<Self> {
        let (axis, mut part) = (self.find(label)?, self.clone());
        let cells = self.axes[axis].cells_within(low, high);
        if cells.is_empty() {
            return Err(self.outside(axis, format_args!("no value lies from {label} = {low:e} to {high:e}")));
        }
        part.cut(axis, cells, 1);
        Ok(part)
    }

    /// The slice through the values that lie nearest to a coordinate in SI. It no longer has that axis.
    pub fn at(&self, label: &str, coordinate: f64) -> Result<Self> {
        let (axis, mut slice) = (self.find(label)?, self.clone());
        let cell = (self.axes[axis].nearest(coordinate))
            .ok_or_else(|| self.outside(axis, format_args!("{label} = {coordinate:e} lies outside")))?;
        slice.cut(axis, cell..cell + 1, 1);
        slice.hide(axis);
        Ok(slice)
    }

    /// This field with its axes in the order of these labels, slowest first. Each axis is named once.
    pub fn ordered(&self, labels: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let order: Vec<usize> =
            labels.into_iter().map(|label| self.find(label.as_ref())).collect::<Result<_>>()?;
        if order.len() != self.axes.len() || !(0..order.len()).all(|axis| order.contains(&axis)) {
            let reason = format!("an order must name each of its axes once: {}", self.labels().join(", "));
            return Err(Error::invalid_use(self.path(), reason));
        }
        let (axes, shown) = order.iter().map(|&axis| (self.axes[axis].clone(), self.shown[axis])).unzip();
        Ok(Self { axes, shown, ..self.clone() })
    }

    /// Every n-th cell from the first on, with an n for each axis.
    pub fn strided(&self, steps: impl AsRef<[usize]>) -> Result<Self> {
        let (steps, mut coarse) = (steps.as_ref(), self.clone());
        if steps.len() != self.axes.len() {
            return Err(Error::WrongRank {
                object: self.path().into(),
                expected: self.axes.len(),
                found: steps.len(),
            });
        }
        if steps.contains(&0) {
            return Err(Error::invalid_use(self.path(), "a step cannot be 0"));
        }
        for (axis, &step) in steps.iter().enumerate() {
            coarse.cut(axis, 0..self.axes[axis].cells, step);
        }
        Ok(coarse)
    }

    /// This field with the smallest steps that leave at most `max_cells` cells along each axis. Modes are all kept.
    pub fn preview(&self, max_cells: usize) -> Result<Self> {
        if max_cells == 0 {
            return Err(Error::invalid_use(self.path(), "a preview needs at least one cell"));
        }
        let step =
            |axis: &GridAxis| if axis.label == MODE { 1 } else { axis.cells.div_ceil(max_cells).max(1) };
        self.strided(self.axes.iter().map(step).collect::<Vec<_>>())
    }

    /// The sum of the modes of a thetaMode field, in the half plane at `theta` radians from the x axis. It no longer
    /// has the axis `mode`.
    pub fn at_angle(&self, theta: f64) -> Result<Self> {
        /// More modes than any solver has, and few enough that their weights cost nothing.
        const MAX_ENTRIES: usize = 1 << 16;
        let grid = self.mesh().grid()?;
        let refuse = |reason: &str| Err(Error::invalid_use(self.path(), reason));
        if grid.geometry != Geometry::ThetaMode {
            return refuse(&format!(
                "only thetaMode has modes to sum at an angle, and this is {}",
                grid.geometry
            ));
        }
        let (axis, entries) = (self.find(MODE)?, self.top().axes()[0].cells);
        if self.axes[axis].cells != entries || entries.is_multiple_of(2) || entries > MAX_ENTRIES {
            return refuse("a sum needs mode 0, and the real and imaginary parts of every other mode");
        }
        if !theta.is_finite() {
            return refuse("an angle must be finite");
        }
        let is_negated = grid.parameters.is_some_and(|text| text.replace(' ', "").contains("imag=-"));
        let pairs = (1..=entries / 2).flat_map(|mode| {
            let (sin, cos) = (mode as f64 * theta).sin_cos();
            [cos, if is_negated { -sin } else { sin }]
        });
        let mut plane = Self { mode_weights: Some([1.0].into_iter().chain(pairs).collect()), ..self.clone() };
        plane.hide(axis);
        Ok(plane)
    }

    pub(super) fn top(&self) -> &Level {
        &self.levels[self.used.end - 1]
    }

    pub(super) fn composite(&self) -> Composite<'_> {
        Composite { levels: &self.levels[self.used.clone()], prolongation: self.prolongation }
    }

    /// Whether a loaded value may be a weighted sum of stored ones.
    pub(super) fn mixes_values(&self) -> bool {
        self.mode_weights.is_some() || (self.prolongation == Prolongation::Linear && self.used.len() > 1)
    }

    fn labels(&self) -> Vec<String> {
        self.axes.iter().map(|axis| axis.label.clone()).collect()
    }

    fn find(&self, label: &str) -> Result<usize> {
        let axis = self.axes.iter().position(|axis| axis.label == label);
        axis.ok_or_else(|| self.top().first.component.unknown("axis", label, self.labels()))
    }

    fn cut(&mut self, axis: usize, cells: Range<usize>, step: usize) {
        let ticks = &mut self.cells.0[self.shown[axis]];
        *ticks = ticks.part(cells.clone(), step);
        self.axes[axis] = self.axes[axis].part(cells, step);
    }

    fn hide(&mut self, axis: usize) {
        self.axes.remove(axis);
        self.shown.remove(axis);
    }

    fn outside(&self, axis: usize, what: std::fmt::Arguments<'_>) -> Error {
        let axis = &self.axes[axis];
        let (low, high) = (axis.edge(0), axis.edge(axis.cells));
        Error::invalid_use(
            self.path(),
            format_args!("{what}; the grid reaches from {low:.6e} to {high:.6e}, in SI"),
        )
    }
}
