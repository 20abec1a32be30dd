//! ADIOS2's BP file formats, read and written without ADIOS2.
//!
//! A format version turns bytes into `steps` of flat, named attributes and variables. `hierarchy` makes a
//! tree of those and `flatten` does the reverse, both by the `conventions` of openPMD-api.

mod bp4;
mod bp5;
mod bytes;
mod conventions;
mod flatten;
mod hierarchy;
mod journal;
mod legacy;
mod operator;
mod repair;
mod seal;
mod steps;
mod subfiles;
mod writer;

pub use bp4::{Bp3, Bp4};
pub use bp5::Bp5;
