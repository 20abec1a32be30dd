//! `openpmd._native`: the compiled part of the Python package.
//!
//! It converts between Python objects and those of `openpmd-compat`. The classes that users see derive from the ones
//! here, in `../openpmd`.

#![allow(clippy::needless_pass_by_value, reason = "arguments from Python are extracted by value")]

mod arrays;
mod attributes;
mod checkpoint;
mod chunks;
mod component;
mod dataset;
mod errors;
mod fields;
mod indexing;
mod object;
mod property;
mod query;
mod series;
mod span;

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs the `openpmd` command, and gives its exit status.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| openpmd::command::main(arguments));
    (0..u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(u8::MAX)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("FILE_EXTENSIONS", openpmd_compat::FILE_EXTENSIONS)?;
    module.add("HAS_MPI", cfg!(feature = "mpi"))?;
    module.add("SCALAR", openpmd_compat::SCALAR)?;
    module.add_class::<object::Attributable>()?;
    module.add_class::<component::Component>()?;
    module.add_class::<span::Span>()?;
    module.add_class::<checkpoint::CheckpointSettings>()?;
    module.add_class::<checkpoint::Checkpoints>()?;
    module.add_class::<checkpoint::Restart>()?;
    module.add_class::<chunks::ChunkInfo>()?;
    module.add_class::<dataset::Dataset>()?;
    module.add_class::<fields::Field>()?;
    module.add_class::<fields::Hierarchy>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<query::Batches>()?;
    module.add_class::<property::Property>()?;
    module.add_class::<series::Owner>()?;
    module.add_class::<series::Stream>()?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(object::register_classes, module)?)?;
    module.add_function(wrap_pyfunction!(chunks::merge_chunks, module)?)?;
    module.add_function(wrap_pyfunction!(series::finish_dropped_series, module)?)?;
    module.add_function(wrap_pyfunction!(series::merge_json, module)?)
}
