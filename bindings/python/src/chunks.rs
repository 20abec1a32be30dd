//! The written boxes of a component.

use openpmd::{Chunk, Region};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arrays;

/// A box that was written.
#[pyclass(frozen, eq, name = "WrittenChunkInfo", module = "openpmd")]
#[derive(PartialEq)]
pub(crate) struct ChunkInfo(pub(crate) Chunk);

impl From<Region> for ChunkInfo {
    fn from(region: Region) -> Self {
        Self(Chunk { region, writer: None, range: None })
    }
}

type Arguments<'a> = (&'a [usize], &'a [usize], u32);

#[pymethods]
impl ChunkInfo {
    #[new]
    #[pyo3(signature = (offset, extent, rank = 0))]
    fn new(offset: &Bound<'_, PyAny>, extent: &Bound<'_, PyAny>, rank: u32) -> PyResult<Self> {
        let (offset, extent) = (arrays::dims(offset)?, arrays::dims(extent)?);
        if offset.len() != extent.len()
            || offset.iter().zip(&extent).any(|(a, b)| a.checked_add(*b).is_none())
        {
            return Err(PyValueError::new_err("the offset and the extent make no box"));
        }
        Ok(Self(Chunk { region: Region::new(&offset, &extent), writer: Some(rank), range: None }))
    }

    /// The first cell.
    #[getter]
    fn offset(&self) -> &[usize] {
        self.0.region.offset()
    }

    /// The number of cells along each axis.
    #[getter]
    fn extent(&self) -> &[usize] {
        self.0.region.extent()
    }

    /// The rank that wrote it, or 0 where the file does not say.
    #[getter]
    fn source_id(&self) -> u32 {
        self.0.writer.unwrap_or(0)
    }

    /// The least value, where the file has it.
    #[getter]
    fn min<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.range.map(|range| arrays::number(py, &range.min())).transpose()
    }

    /// The greatest value, where the file has it.
    #[getter]
    fn max<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.range.map(|range| arrays::number(py, &range.max())).transpose()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, Arguments<'_>) {
        (py.get_type::<Self>(), (self.offset(), self.extent(), self.source_id()))
    }

    fn __repr__(&self) -> String {
        format!("<openpmd.WrittenChunkInfo {}>", self.0.region)
    }
}

/// Joins boxes that share a whole face, until no two do.
#[pyfunction]
pub(crate) fn merge_chunks(chunks: Vec<PyRef<'_, ChunkInfo>>) -> Vec<ChunkInfo> {
    let merged = openpmd_compat::merge_boxes(chunks.iter().map(|chunk| chunk.0.region.clone()).collect());
    let writer = chunks.first().and_then(|first| first.0.writer);
    let writer = writer.filter(|_| chunks.iter().all(|chunk| chunk.0.writer == writer));
    merged.into_iter().map(|region| ChunkInfo(Chunk { region, writer, range: None })).collect()
}
