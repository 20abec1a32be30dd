//! What takes the place of HDF5 in a build without it: it recognises the files, and says how to get them.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::{Backend, Commits, Context, IoContext, Probe, Reader, Writer};

use crate::{Error, Result};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

pub(super) struct Hdf5;

impl Backend for Hdf5 {
    fn name(&self) -> &'static str {
        "HDF5"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["h5", "hdf5"]
    }

    fn probe(&self, path: &Path) -> Result<Probe> {
        let mut start = Vec::new();
        if path.is_file() {
            File::open(path)
                .and_then(|file| file.take(SIGNATURE.len() as u64).read_to_end(&mut start))
                .at(path)?;
        }
        Ok(if start == SIGNATURE { Probe::Ready } else { Probe::Foreign })
    }

    fn open(&self, path: &Path, _: &Context) -> Result<Arc<dyn Reader>> {
        Err(missing(path))
    }

    fn create(&self, path: &Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        Err(missing(path))
    }

    fn append(&self, path: &Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        Err(missing(path))
    }
}

fn missing(path: &Path) -> Error {
    Error::unsupported(
        path.display(),
        "this build has no HDF5; run `apt install libhdf5-dev pkg-config`, and repeat `cargo install`, `cargo build` \
         or `cargo add` with `--features hdf5`; or use `--features hdf5-static` to build the library too",
    )
}
