//! Checkpoints, and restarting from them.

use std::ops::Range;
use std::path::PathBuf;

use openpmd::{Checkpointing, Options, with_element};
use openpmd_compat::Handle;
use pyo3::prelude::*;

use crate::arrays::{self, Array};
use crate::chunks::ChunkInfo;
use crate::errors::{Raise, detached};
use crate::object::wrap;
use crate::series::ranks;

/// Where and how checkpoints are kept.
#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct CheckpointSettings {
    settings: Checkpointing,
    path: PathBuf,
}

#[pymethods]
impl CheckpointSettings {
    #[new]
    fn new(
        path: PathBuf,
        keep: usize,
        overlap: Option<usize>,
        options: &str,
        communicator: Option<i32>,
    ) -> PyResult<Self> {
        openpmd_compat::print_warnings(true);
        let (path, options) = (std::path::absolute(path)?, Options::new().with_text(options).or_raise()?);
        let options = ranks(communicator).or_raise()?.into_iter().fold(options, Options::communicator);
        let settings = Checkpointing::new(&path).options(options).keep(keep);
        Ok(Self { settings: overlap.into_iter().fold(settings, Checkpointing::overlap), path })
    }

    fn create(&self, py: Python<'_>, overwrite: bool) -> PyResult<Checkpoints> {
        detached(py, || self.settings.clone().overwrite(overwrite).create()).map(|it| self.checkpoints(it))
    }

    fn restart(&self, py: Python<'_>) -> PyResult<(Restart, Checkpoints)> {
        let (restart, checkpoints) = detached(py, || self.settings.restart())?;
        Ok((Restart { restart, path: self.path.clone() }, self.checkpoints(checkpoints)))
    }

    fn newest(&self, py: Python<'_>) -> PyResult<Restart> {
        Ok(Restart { restart: detached(py, || self.settings.newest())?, path: self.path.clone() })
    }
}

impl CheckpointSettings {
    fn checkpoints(&self, open: openpmd::Checkpoints) -> Checkpoints {
        Checkpoints(openpmd_compat::Checkpoints::new(open, self.path.clone()))
    }
}

#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct Checkpoints(openpmd_compat::Checkpoints);

#[pymethods]
impl Checkpoints {
    fn begin<'py>(&self, py: Python<'py>, index: u64, time: f64, dt: f64) -> PyResult<Bound<'py, PyAny>> {
        wrap(py, detached(py, || self.0.begin(index, time, dt))?)
    }

    fn wait(&self, py: Python<'_>) -> PyResult<Option<u64>> {
        detached(py, || self.0.wait())
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.close())
    }
}

#[pyclass(frozen, module = "openpmd._native")]
pub(crate) struct Restart {
    restart: openpmd::Restart,
    path: PathBuf,
}

/// The names of some axes, and boxes along them.
type Regions = (Vec<String>, Vec<Vec<[f64; 2]>>);

#[pymethods]
impl Restart {
    fn iteration<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        wrap(py, Handle::of_iteration(openpmd::Iteration::clone(&self.restart), &self.path))
    }

    fn skipped(&self) -> Vec<String> {
        self.restart.skipped().iter().map(ToString::to_string).collect()
    }

    fn writers(&self) -> usize {
        self.restart.writers()
    }

    fn state(&self) -> PyResult<Vec<u8>> {
        self.restart.state_bytes().or_raise()
    }

    fn rank_state(&self, rank: Option<usize>) -> PyResult<Vec<u8>> {
        rank.map_or_else(|| self.restart.rank_state_bytes(), |rank| self.restart.state_bytes_of_rank(rank))
            .or_raise()
    }

    fn boxes(&self, path: &str) -> PyResult<Vec<ChunkInfo>> {
        Ok(self.restart.boxes(path).or_raise()?.into_iter().map(ChunkInfo::from).collect())
    }

    fn rows<'py>(
        &self,
        py: Python<'py>,
        species: &str,
        columns: Vec<String>,
        regions: Option<Regions>,
    ) -> PyResult<Vec<Array<'py>>> {
        let rows = detached(py, || {
            let Some((axes, boxes)) = &regions else { return self.restart.rows(species) };
            let ranges = |sides: &Vec<[f64; 2]>| sides.iter().map(|&[low, high]| low..high).collect();
            let boxes: Vec<Vec<Range<f64>>> = boxes.iter().map(ranges).collect();
            self.restart.rows_by_region(species, &axes.iter().map(String::as_str).collect::<Vec<_>>(), &boxes)
        })?;
        let stored = self.restart.species(species).or_raise()?;
        let load = |path: &String| {
            with_element!(stored.component(path).or_raise()?.datatype(), T => {
                arrays::adopt(py, detached(py, || rows.load::<T>(path))?)
            })
        };
        columns.iter().map(load).collect()
    }
}
