//! Making damaged files readable again. Each backend knows how; this finds the files, which may not open.

use std::path::{Path, PathBuf};

use openpmd_core::{IoContext, Repair, RepairMode};

use crate::files::files_to_repair;
use crate::{Error, Options, Result};

impl Options {
    /// Repairs each file of a series, which is named as for [`open`](Self::open), and tells how that went.
    ///
    /// No writer may have the series open. Whatever is replaced is kept, and named in the [`Repair`].
    /// A file in a format without a repair gets [`Error::Unsupported`].
    pub fn repair(&self, path: impl AsRef<Path>, mode: RepairMode) -> Result<Vec<(PathBuf, Result<Repair>)>> {
        let path = std::path::absolute(&path).at(path.as_ref())?;
        let files = files_to_repair(&path, self)?;
        if files.is_empty() {
            return Err(Error::NoSeries { path, reason: "no file there is in a known format".into() });
        }
        let repair = |file: crate::files::SeriesFile| {
            let outcome = file.backend.repair(&file.path, mode, &self.context);
            (file.path, outcome)
        };
        Ok(files.into_iter().map(repair).collect())
    }
}
