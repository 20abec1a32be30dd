//! Writing a `.npy` file piece by piece, so that it appears whole or not at all.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ndarray_npy::npy::header::{Header, Layout};
use openpmd::Datatype;
use tempfile::NamedTempFile;

pub(super) struct NpyFile<'a> {
    path: &'a Path,
    overwrite: bool,
    partial: NamedTempFile,
}

impl<'a> NpyFile<'a> {
    pub(super) fn create(
        path: &'a Path,
        overwrite: bool,
        datatype: Datatype,
        shape: Vec<usize>,
    ) -> Result<Self> {
        let name = path.display();
        ensure!(
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")),
            "--output needs a name that ends in .npy, not {name}; for text, redirect the standard output"
        );
        ensure!(overwrite || !path.exists(), "{name} already exists; pass --overwrite to replace it");
        let partial = tempfile::Builder::new()
            .suffix(".partial")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))
            .with_context(|| cannot_write(path))?;
        let header =
            Header { type_descriptor: descriptor(datatype).parse()?, layout: Layout::Standard, shape };
        let mut file = Self { path, overwrite, partial };
        file.write(&header.to_bytes()?)?;
        Ok(file)
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.partial.as_file_mut().write_all(bytes).with_context(|| cannot_write(self.path))
    }

    pub(super) fn finish(self) -> Result<()> {
        let Self { path, overwrite, partial } = self;
        let renamed = if overwrite { partial.persist(path) } else { partial.persist_noclobber(path) };
        renamed.map(drop).map_err(|failure| failure.error).with_context(|| cannot_write(path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The name of a type in the header, as a Python literal.
fn descriptor(datatype: Datatype) -> String {
    let kind = match datatype {
        Datatype::Bool => 'b',
        Datatype::Char | Datatype::I8 | Datatype::I16 | Datatype::I32 | Datatype::I64 => 'i',
        Datatype::U8 | Datatype::U16 | Datatype::U32 | Datatype::U64 => 'u',
        Datatype::F16 | Datatype::F32 | Datatype::F64 | Datatype::LongDouble => 'f',
        Datatype::ComplexF32 | Datatype::ComplexF64 | Datatype::ComplexLongDouble => 'c',
    };
    let byte_order = if datatype.size() == 1 { '|' } else { '<' };
    format!("'{byte_order}{kind}{}'", datatype.size())
}
