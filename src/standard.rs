//! The vocabulary of the openPMD standard, shared by reading and writing.

mod encoding;
mod grid;
mod levels;
pub(crate) mod names;
mod unit;

pub use encoding::Encoding;
pub use grid::{DataOrder, Geometry, Grid};
pub(crate) use levels::LevelName;
pub use unit::Unit;
