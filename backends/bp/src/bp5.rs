//! BP5: a folder with an index (`md.idx`), formats (`mmd.0`), metadata (`md.0`) and data (`data.N`).

mod attributes;
mod ffs;
mod formats;
mod index;
mod reader;
mod repair;
mod step;
mod types;
mod variables;
mod writer;

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::{
    Attribute, Backend, Commits, Context, Contributor, DataFile, Error, IoContext, Probe, Reader, Repair,
    RepairMode, Result, Seat, Writer,
};

use self::index::Index;
use self::reader::Bp5Reader;
use self::writer::Bp5Writer;
use crate::hierarchy::Hierarchy;
use crate::journal::{INDEX_FILE, METADATA_FILE};
use crate::writer::{StepWriter, SubfileWriter};

pub(crate) const FORMATS_FILE: &str = "mmd.0";

/// The BP5 format of ADIOS2 2.9 to 2.12.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bp5;

impl Backend for Bp5 {
    fn name(&self) -> &'static str {
        "bp5"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["bp5", "bp"]
    }

    fn probe(&self, path: &Path) -> Result<Probe> {
        let index_path = path.join(INDEX_FILE);
        let bytes = match std::fs::read(&index_path) {
            Err(error) if error.kind() == ErrorKind::NotADirectory => return Ok(Probe::Foreign),
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            result => result.at(&index_path)?,
        };
        // ADIOS2 leaves the formats behind when it writes BP4 over BP5.
        let may_be_ours = || !crate::bp4::is_version_4(&bytes) && path.join(FORMATS_FILE).exists();
        if !Index::is_version_5(&bytes) && !may_be_ours() {
            return Ok(Probe::Foreign);
        }
        let index = Index::parse(&bytes, &index_path)?;
        if !index.steps.is_empty() || index.damage.is_some() {
            return Ok(if index.is_active { Probe::Active } else { Probe::Ready });
        }
        let metadata = DataFile::new(path.join(METADATA_FILE), &Context::default());
        if !index.is_active && step::locate(&metadata, 0).is_some() {
            return Err(Error::damaged(path, "its index", "it is lost; `openpmd repair` can rebuild it"));
        }
        Ok(Probe::Unfinished)
    }

    fn open(&self, path: &Path, context: &Context) -> Result<Arc<dyn Reader>> {
        let mut reader = Bp5Reader::open(path, context)?;
        let damage = reader.index_damage()?;
        if damage.is_some() {
            reader.recover_steps();
        }
        Ok(Arc::new(Hierarchy::new(path.into(), Arc::new(reader), damage, context)))
    }

    fn create(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        StepWriter::<Bp5Writer>::create(path, commits, context)
    }

    fn append(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        StepWriter::<Bp5Writer>::append(path, commits, context)
    }

    fn contribute(&self, path: &Path, seat: Seat, context: &Context) -> Result<Option<Box<dyn Contributor>>> {
        Ok(Some(Box::new(SubfileWriter::<Bp5Writer>::new(path, seat, context))))
    }

    fn check_attribute(&self, object: &str, name: &str, value: &Attribute) -> Result<()> {
        crate::flatten::check_attribute(object, name, value)
    }

    fn repair(&self, path: &Path, mode: RepairMode, context: &Context) -> Result<Repair> {
        repair::repair(path, mode, context)
    }
}
