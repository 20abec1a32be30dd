//! HDF5 files, as a backend of the `openpmd` crate.
//!
//! The HDF5 library handles metadata only, and reaches the file through a driver of ours (`library`, `image`).
//! Values move by file address, on all cores and outside the library's lock. When writing, they go out first,
//! and the library is told at the commit where they lie. The groups above the iterations are encoded here
//! (`structures`), so that one write makes a commit visible. What has no checksum is checked before the library
//! decodes it (`guard`). `docs/hdf5.md` describes what is stored.

mod digest;
mod filters;
mod grid;
mod guard;
mod image;
mod ledger;
mod library;
mod read;
mod repair;
mod seal;
mod snapshot;
mod structures;
mod write;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::{
    Attribute, Backend, Commits, Context, IoContext, Probe, Reader, Repair, RepairMode, Result, Writer,
};

const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";

/// What a new file begins with until its first commit.
const UNFINISHED: [u8; 8] = *b"\x89hdf\r\n\x1a\n";

/// The HDF5 format.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hdf5;

impl Backend for Hdf5 {
    fn name(&self) -> &'static str {
        "HDF5"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["h5", "hdf5"]
    }

    fn probe(&self, path: &Path) -> Result<Probe> {
        let metadata = path.metadata().at(path)?;
        if !metadata.is_file() {
            return Ok(Probe::Foreign);
        }
        if metadata.len() == 0 {
            let is_ours = |found| {
                self.extensions().iter().any(|known| std::ffi::OsStr::eq_ignore_ascii_case(found, known))
            };
            return Ok(if path.extension().is_some_and(is_ours) {
                Probe::Unfinished
            } else {
                Probe::Foreign
            });
        }
        let (file, mut bytes) = (File::open(path).at(path)?, [0; SIGNATURE.len()]);
        for start in structures::Superblock::positions(metadata.len()) {
            file.read_exact_at(&mut bytes, start).at(path)?;
            match bytes {
                SIGNATURE => return Ok(Probe::Ready),
                UNFINISHED if start == 0 => return Ok(Probe::Unfinished),
                _ => {}
            }
        }
        Ok(Probe::Foreign)
    }

    fn open(&self, path: &Path, context: &Context) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(read::Hdf5Reader::open(path, context)?))
    }

    fn create(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(write::Hdf5Writer::create(path, commits, context)?))
    }

    fn append(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(write::Hdf5Writer::append(path, commits, context)?))
    }

    fn repair(&self, path: &Path, mode: RepairMode, context: &Context) -> Result<Repair> {
        repair::repair(path, mode, context)
    }

    fn check_attribute(&self, object: &str, name: &str, value: &Attribute) -> Result<()> {
        write::check_attribute(object, name, value)
    }
}
