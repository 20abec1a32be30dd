//! Meshes as fields in space: coordinates, cuts, and refinement levels.
//!
//! A [`Field`] names cells of a level as a `lattice`. The `composite` fills it from that level's `patch`es, and
//! asks the level below for the rest, through a `link` for each axis.

mod axis;
mod composite;
mod field;
mod hierarchy;
mod lattice;
mod level;
mod link;
mod load;
mod patch;
mod resample;

pub use axis::GridAxis;
pub use composite::Prolongation;
pub use field::Field;
pub use hierarchy::Hierarchy;
pub use level::Level;
