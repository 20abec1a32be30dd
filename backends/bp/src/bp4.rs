//! BP4, a folder with an index (`md.idx`), metadata (`md.0`) and data (`data.N`), and its forerunner BP3.
//!
//! The metadata lists each block as a set of `characteristics`. The data files repeat most of that in
//! `records` around the values, from which `repair` can rebuild it.

mod bp3;
mod characteristics;
mod cursor;
mod entries;
mod header;
mod index;
mod patches;
mod reader;
mod records;
mod repair;
mod step;
mod types;
mod variables;
mod writer;

use std::path::Path;
use std::sync::Arc;

use openpmd_core::{Attribute, Backend, Commits, Context, Probe, Reader, Repair, RepairMode, Result, Writer};

pub use self::bp3::Bp3;
pub(crate) use self::header::is_version_4;
use self::reader::Bp4Reader;
use self::writer::Bp4Writer;
use crate::hierarchy::Hierarchy;
use crate::writer::StepWriter;

/// The BP4 format of ADIOS2, its default up to 2.8.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bp4;

impl Backend for Bp4 {
    fn name(&self) -> &'static str {
        "bp4"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["bp4"]
    }

    fn probe(&self, path: &Path) -> Result<Probe> {
        index::probe(path)
    }

    fn open(&self, path: &Path, context: &Context) -> Result<Arc<dyn Reader>> {
        let mut reader = Bp4Reader::open(path, context)?;
        let damage = reader.index_damage;
        if damage.is_some() {
            reader.index.recover(&reader.metadata.files.metadata);
        }
        Ok(Arc::new(Hierarchy::new(path.into(), Arc::new(reader), damage, context)))
    }

    fn create(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        StepWriter::<Bp4Writer>::create(path, commits, context)
    }

    fn append(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        StepWriter::<Bp4Writer>::append(path, commits, context)
    }

    fn check_attribute(&self, object: &str, name: &str, value: &Attribute) -> Result<()> {
        writer::check_attribute(object, name, value)
    }

    fn repair(&self, path: &Path, mode: RepairMode, context: &Context) -> Result<Repair> {
        repair::repair(path, mode, context)
    }
}
