//! A backend for one rank, other than the first, whose writes fail.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd::Result;
use openpmd::backend::{
    Backend, Commits, Context, Contributor, DatasetId, DatasetSpec, IoContext, Piece, Probe, Reader, Receipt,
    Seat, Writer,
};

/// Takes the place of the format of this name.
pub(super) struct FullDisk {
    pub(super) name: &'static str,
}

fn no_space<T>(path: &Path) -> Result<T> {
    Err(ErrorKind::StorageFull.into()).at(path)
}

impl Backend for FullDisk {
    fn name(&self) -> &'static str {
        self.name
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn probe(&self, _: &Path) -> Result<Probe> {
        Ok(Probe::Foreign)
    }

    fn open(&self, path: &Path, _: &Context) -> Result<Arc<dyn Reader>> {
        no_space(path)
    }

    fn create(&self, path: &Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        no_space(path)
    }

    fn append(&self, path: &Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        no_space(path)
    }

    fn contribute(&self, path: &Path, _: Seat, _: &Context) -> Result<Option<Box<dyn Contributor>>> {
        Ok(Some(Box::new(LateFailure { path: path.into(), datasets: 0 })))
    }
}

/// Reports the failure at the end, as a writer with helper threads may.
struct LateFailure {
    path: PathBuf,
    datasets: usize,
}

impl Contributor for LateFailure {
    fn declare(&mut self, _: &DatasetSpec<'_>) -> Result<DatasetId> {
        self.datasets += 1;
        Ok(self.datasets - 1)
    }

    fn store(&mut self, _: &[Piece<'_>]) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Receipt>> {
        no_space(&self.path)
    }
}
