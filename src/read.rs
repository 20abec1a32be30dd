//! Reading a series. Handles are cheap to clone, can be shared between threads, and load nothing until asked.

mod briefing;
mod component;
mod file;
mod iteration;
mod object;
mod record;
mod selection;
mod series;
mod species;
mod split;
mod steps;
mod table;

pub(crate) use briefing::IterationBriefing;
pub(crate) use component::Content;
pub use component::RecordComponent;
pub(crate) use file::OpenFile;
pub use iteration::Iteration;
pub use object::Object;
pub use record::{Mesh, Record};
pub use selection::Selection;
pub use series::Series;
pub use species::{ParticlePatches, ParticleSpecies};
pub(crate) use steps::StepScan;
pub(crate) use table::{Address, Table};

/// Lets a handle be used as the more general one in its field.
macro_rules! deref_to {
    ($handle:ty $(where $T:ident)?, $field:ident: $target:ty) => {
        impl$(<$T>)? std::ops::Deref for $handle {
            type Target = $target;

            fn deref(&self) -> &$target {
                &self.$field
            }
        }
    };
}
pub(crate) use deref_to;
