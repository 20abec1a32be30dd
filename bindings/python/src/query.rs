//! Selecting and binning particles.

use std::sync::Mutex;

use numpy::PyReadonlyArray1;
use openpmd::backend::engine::lock;
use openpmd::ndarray::Array1;
use openpmd::{Bins, Filter, ParticleQuery, ParticleSpecies, Particles, with_element};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, Array};
use crate::errors::{Raise, detached};
use crate::object::Attributable;

/// Some particles of one species.
#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct Query {
    species: ParticleSpecies,
    query: ParticleQuery,
}

/// A column, a number of bins, and their range.
type Axis = (String, usize, Option<[f64; 2]>);

#[pymethods]
impl Query {
    #[new]
    fn new(
        species: &Bound<'_, Attributable>,
        columns: Option<Vec<String>>,
        expression: Option<&str>,
        ids: Option<PyReadonlyArray1<'_, u64>>,
        in_si: bool,
    ) -> PyResult<Self> {
        let handle = &species.get().handle;
        let name = handle.path().split_off("particles/".len());
        let species = handle.stored_iteration().and_then(|iteration| iteration.species(&name)).or_raise()?;
        let ids = ids.map(|ids| Filter::ids(ids.as_array().iter().copied()));
        let filters = expression.map(Filter::parse).transpose().or_raise()?.into_iter().chain(ids);
        let query = columns.into_iter().fold(ParticleQuery::new(), ParticleQuery::columns);
        let query = filters.fold(if in_si { query.in_si() } else { query }, ParticleQuery::filter);
        Ok(Self { species, query })
    }

    fn count(&self, py: Python<'_>) -> PyResult<usize> {
        detached(py, || self.query.count(&self.species))
    }

    fn load<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        columns(py, detached(py, || self.query.load(&self.species))?)
    }

    fn batches(&self, py: Python<'_>, max_rows: usize) -> PyResult<Batches> {
        detached(py, || self.query.batches(&self.species, max_rows)).map(|it| Batches(Mutex::new(it)))
    }

    fn histogram<'py>(
        &self,
        py: Python<'py>,
        axes: Vec<Axis>,
        weights: Option<&str>,
    ) -> PyResult<(Array<'py>, Vec<Array<'py>>)> {
        let bins = |(column, count, range): Axis| {
            range.into_iter().fold(Bins::new(column, count), |bins, [low, high]| bins.range(low..=high))
        };
        let axes: Vec<Bins> = axes.into_iter().map(bins).collect();
        let histogram = detached(py, || self.query.histogram(&self.species, &axes, weights))?;
        let edges =
            histogram.edges.into_iter().map(|edges| arrays::adopt(py, Array1::from(edges).into_dyn()));
        Ok((arrays::adopt(py, histogram.sums)?, edges.collect::<PyResult<_>>()?))
    }
}

/// Gives the selected particles a part at a time.
#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct Batches(Mutex<openpmd::Batches>);

#[pymethods]
impl Batches {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        detached(py, || lock(&self.0).next().transpose())?.map(|batch| columns(py, batch)).transpose()
    }
}

fn columns(py: Python<'_>, particles: Particles) -> PyResult<Bound<'_, PyDict>> {
    let all = PyDict::new(py);
    for column in particles.into_columns() {
        let name = column.name().to_owned();
        let values = with_element!(column.datatype(), T => {
            arrays::adopt(py, column.into_array::<T>().or_raise()?.into_dyn())?
        });
        all.set_item(name, values)?;
    }
    Ok(all)
}
