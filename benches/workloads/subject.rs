//! The series that the workloads write and read.

use std::path::PathBuf;

use openpmd::Options;

pub(crate) const AXES: [&str; 3] = ["x", "y", "z"];
pub(crate) const FIELDS: [&str; 2] = ["E", "B"];
pub(crate) const VECTORS: [&str; 6] =
    ["position/x", "position/y", "position/z", "momentum/x", "momentum/y", "momentum/z"];

pub(crate) struct Subject {
    pub(crate) path: PathBuf,
    pub(crate) options: Options,
}
