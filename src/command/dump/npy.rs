//! The header of a `.npy` file.

use std::path::Path;

use anyhow::{Result, ensure};
use ndarray_npy::npy::header::{Header, Layout};
use openpmd::Datatype;

use crate::command::whole_file::{WholeFile, has_extension};

/// A file that is ready for its values, in C order.
pub(super) fn create(
    path: &Path,
    overwrite: bool,
    datatype: Datatype,
    shape: Vec<usize>,
) -> Result<WholeFile<'_>> {
    ensure!(
        has_extension(path, "npy"),
        "--output needs a name that ends in .npy, not {}; for text, redirect the standard output",
        path.display()
    );
    let mut file = WholeFile::create(path, overwrite)?;
    let header = Header { type_descriptor: descriptor(datatype).parse()?, layout: Layout::Standard, shape };
    file.write(&header.to_bytes()?)?;
    Ok(file)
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
