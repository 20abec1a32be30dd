//! Writing a series.
//!
//! Handles are views of one shared `draft` of an iteration. Values go to the backend as they are stored; the
//! tree and its attributes wait until the iteration is closed.

mod component;
pub(crate) mod draft;
mod iteration;
mod mesh;
mod object;
mod open;
mod output;
mod patches;
mod raw;
mod series;
mod species;
mod team;

pub use component::{ComponentWriter, JOINED};
pub use iteration::IterationWriter;
pub use mesh::MeshWriter;
pub use object::{ObjectWriter, RecordWriter};
pub use raw::{Format, RawId, RawIteration};
pub use series::SeriesWriter;
pub use species::{Rows, SpeciesWriter};
