//! Mesh components with coordinates, and their refinement levels.

use numpy::PyArray1;
use openpmd::{Prolongation, Region, with_element};
use openpmd_compat::Holes;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{self, Array, Descr};
use crate::chunks::ChunkInfo;
use crate::errors::{Raise, detached};
use crate::indexing::Picked;

/// A mesh component with its coordinates. Choosing a part of it gives another field, and reads nothing until `load`.
#[pyclass(frozen, module = "openpmd")]
pub(crate) struct Field(pub(crate) openpmd::Field);

#[pymethods]
impl Field {
    /// The number of cells along each axis.
    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.0.shape()
    }

    /// The stored type where that suits the values, and otherwise float64 or its complex form.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Descr<'py>> {
        arrays::descr(py, self.0.datatype().or_raise()?)
    }

    /// The name of each axis of the loaded array, whatever the writer's language and data order.
    #[getter]
    fn axis_labels(&self) -> Vec<&str> {
        self.0.axes().iter().map(|axis| axis.label.as_str()).collect()
    }

    /// For each axis by name, where the values lie, in SI.
    #[getter]
    fn coordinates<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        for axis in self.0.axes() {
            let mut values = openpmd::backend::engine::zeroed::<f64>(axis.cells)
                .ok_or_else(|| pyo3::exceptions::PyMemoryError::new_err("the axis is too long"))?;
            values.iter_mut().zip(axis.coordinates()).for_each(|(slot, value)| *slot = value);
            all.set_item(&axis.label, PyArray1::from_vec(py, values))?;
        }
        Ok(all)
    }

    /// The factor from the loaded values to SI.
    #[getter(unit_SI)]
    fn unit_si(&self) -> PyResult<f64> {
        self.0.unit_si().or_raise()
    }

    /// This field with its values in SI.
    fn in_si(&self) -> Self {
        Self(self.0.in_si())
    }

    /// The slice through the values nearest to a coordinate in SI. It no longer has that axis.
    fn at(&self, label: &str, coordinate: f64) -> PyResult<Self> {
        self.0.at(label, coordinate).map(Self).or_raise()
    }

    /// The cells whose values lie from `low` to `high` along an axis, in SI and both included.
    fn within(&self, label: &str, low: f64, high: f64) -> PyResult<Self> {
        self.0.within(label, low, high).map(Self).or_raise()
    }

    /// This field with its axes in the order of these labels.
    #[pyo3(signature = (*labels))]
    fn ordered(&self, labels: Vec<String>) -> PyResult<Self> {
        self.0.ordered(labels).map(Self).or_raise()
    }

    /// This field with the smallest steps that leave at most `max_cells` cells along each axis.
    fn preview(&self, max_cells: usize) -> PyResult<Self> {
        self.0.preview(max_cells).map(Self).or_raise()
    }

    /// The sum of the modes of a thetaMode field, in the half plane at `theta` radians from the x axis.
    fn at_angle(&self, theta: f64) -> PyResult<Self> {
        self.0.at_angle(theta).map(Self).or_raise()
    }

    /// The cells of some slices with positive steps, as a field.
    fn part(&self, index: &Bound<'_, PyAny>) -> PyResult<Self> {
        let picked = Picked::new(index, &self.0.shape())?;
        if picked.shape != picked.counts || !picked.reversed.is_empty() {
            return Err(PyIndexError::new_err("a part is made of slices with positive steps"));
        }
        self.picked(&picked)
    }

    /// Loads the values. Cells that no level has get `fill`, and with `masked` are masked. With neither, they are
    /// NaN in floating-point data, and an error in any other.
    #[pyo3(signature = (*, fill = None, masked = false, dtype = None))]
    fn load<'py>(
        &self,
        py: Python<'py>,
        fill: Option<&Bound<'py, PyAny>>,
        masked: bool,
        dtype: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let datatype = dtype.map_or_else(|| self.0.datatype().or_raise(), arrays::parse_datatype)?;
        let holes = arrays::holes(fill, if masked { Holes::Fill(0u8.into()) } else { Holes::Marked })?;
        let has_own_fill = self.0.fill_value::<openpmd::Complex<f64>>().or_raise()?.is_some();
        let value = holes.value(datatype, has_own_fill, self.0.path()).or_raise()?;
        let values = with_element!(datatype, T => {
            let load = || value.and_then(|it| it.to::<T>()).map_or_else(|| self.0.load(), |it| self.0.load_masked(it));
            arrays::adopt(py, detached(py, load)?)?
        });
        if !masked {
            return Ok(values.into_any());
        }
        let mask = py.import("numpy")?.call_method1("zeros", (self.shape(), "?"))?;
        for hole in detached(py, || self.0.holes())? {
            let cells =
                hole.ranges().map(|it| pyo3::types::PySlice::new(py, it.start as isize, it.end as isize, 1));
            mask.set_item(PyTuple::new(py, cells)?, true)?;
        }
        py.import("numpy.ma")?.call_method1("MaskedArray", (values, mask))
    }

    /// Which cells a finer level covers. Leaving them out of a sum over the levels counts nothing twice.
    fn covered<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        arrays::adopt(py, detached(py, || self.0.covered())?)
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let picked = Picked::new(index, &self.0.shape())?;
        let values = self.picked(&picked)?.load(index.py(), None, false, None)?;
        picked.orient(values.call_method1("reshape", (&picked.shape[..],))?)?.get_item(())
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Array<'py>> {
        if copy == Some(false) {
            return Err(PyValueError::new_err("the values are in a file, and have to be loaded"));
        }
        arrays::as_array(&self.load(py, None, false, None)?, dtype)
    }

    fn __repr__(&self) -> String {
        let axes: Vec<_> =
            self.0.axes().iter().map(|axis| format!("{}: {}", axis.label, axis.cells)).collect();
        format!("<openpmd.Field {} ({})>", self.0.path(), axes.join(", "))
    }
}

impl Field {
    fn picked(&self, picked: &Picked) -> PyResult<Self> {
        let axes = picked.offset.iter().zip(&picked.counts).zip(&picked.steps);
        let cover: Region = axes
            .map(|((&first, count), step)| first..first + (count * step).saturating_sub(step - 1))
            .collect();
        self.0.part(cover).and_then(|part| part.strided(&picked.steps)).map(Self).or_raise()
    }
}

/// One component of a mesh on all its refinement levels, such as `E/x` and `E_lvl1/x`.
#[pyclass(frozen, module = "openpmd")]
pub(crate) struct Hierarchy(pub(crate) openpmd::Hierarchy);

#[pymethods]
impl Hierarchy {
    /// The number of the finest level.
    #[getter]
    fn finest(&self) -> usize {
        self.0.finest()
    }

    /// For each axis, how many cells of a level make up one of the level below.
    fn ratio(&self, level: usize) -> PyResult<Vec<usize>> {
        Ok(self.0.level(level).or_raise()?.ratio())
    }

    /// The boxes in which a level has values.
    fn boxes(&self, level: usize) -> PyResult<Vec<ChunkInfo>> {
        let boxes = self.0.level(level).and_then(openpmd::Level::boxes).or_raise()?;
        Ok(boxes.into_iter().map(ChunkInfo::from).collect())
    }

    /// This hierarchy, in which a level has values in these boxes alone, for files that do not record theirs.
    fn with_boxes(&self, level: usize, boxes: Vec<PyRef<'_, ChunkInfo>>) -> PyResult<Self> {
        self.0.with_boxes(level, boxes.iter().map(|chunk| chunk.0.region.clone())).map(Self).or_raise()
    }

    /// One level alone, over the whole domain. The cells outside its boxes are holes.
    fn field(&self, level: usize) -> PyResult<Field> {
        self.0.field(level).map(Field).or_raise()
    }

    /// The whole domain on the grid of a level, by default the finest. Each cell comes from the finest level, up to
    /// that one, that has it. Coarser cells are repeated, or with `interpolate` interpolated.
    #[pyo3(signature = (level = None, *, interpolate = false))]
    fn composite(&self, level: Option<usize>, interpolate: bool) -> PyResult<Field> {
        let prolongation = if interpolate { Prolongation::Linear } else { Prolongation::Repeat };
        self.0.composite(level.unwrap_or(self.0.finest()), prolongation).map(Field).or_raise()
    }

    fn __repr__(&self) -> String {
        let shapes: Vec<_> = self.0.levels().iter().map(openpmd::Level::shape).collect();
        format!("<openpmd.Hierarchy with levels of {shapes:?}>")
    }
}
