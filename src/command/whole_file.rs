//! An output file that appears whole or not at all, and replaces nothing unasked.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub(crate) struct WholeFile<'a> {
    path: &'a Path,
    overwrite: bool,
    partial: NamedTempFile,
}

impl<'a> WholeFile<'a> {
    pub(crate) fn create(path: &'a Path, overwrite: bool) -> Result<Self> {
        ensure!(
            overwrite || !path.exists(),
            "{} already exists; pass --overwrite to replace it",
            path.display()
        );
        let partial = tempfile::Builder::new()
            .suffix(".partial")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))
            .with_context(|| cannot_write(path))?;
        Ok(Self { path, overwrite, partial })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.partial.as_file_mut().write_all(bytes).with_context(|| cannot_write(self.path))
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Self { path, overwrite, partial } = self;
        let renamed = if overwrite { partial.persist(path) } else { partial.persist_noclobber(path) };
        renamed.map(drop).map_err(|failure| failure.error).with_context(|| cannot_write(path))
    }
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
