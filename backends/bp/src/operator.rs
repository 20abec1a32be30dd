//! ADIOS2's operators: the framing of compressed blocks, which is the same in every BP version.
//!
//! A block starts with its operator's code, a version and two zeros. Metadata says only that an array has an
//! operator, so its blocks can differ, and those that do not compress have the null operator.

mod blosc;
mod bzip2;
mod compression;
mod tiles;
mod zfp;

use openpmd_codecs::{CodecError, Result};
use openpmd_core::engine::ViewMut;
use openpmd_core::{Block, Context, Dataset, Datatype, Decoder};

pub(crate) use self::compression::Compression;
use crate::bytes::{Bytes, Malformed};

const BLOSC: u8 = 0;
const BZIP2: u8 = 1;
const ZFP: u8 = 7;
const NULL: u8 = 127;

const VERSION: u8 = 1;

/// The lossless operators go on with the raw length as a `u64`. Their own fields start here.
const SIZED_HEADER: usize = 12;

/// Decodes any block of an array with an operator.
pub(crate) struct Operator {
    context: Context,
    zfp_axes: usize,
}

impl Operator {
    /// For a file whose header names this major and minor version of ADIOS2.
    pub(crate) fn new(context: &Context, adios_version: (u8, u8)) -> Self {
        Self { context: context.clone(), zfp_axes: if adios_version >= (2, 11) { 4 } else { 3 } }
    }

    /// For blocks that we have written.
    pub(crate) fn ours(context: &Context) -> Self {
        Self::new(context, (2, 11))
    }

    fn decompress(&self, datatype: Datatype, stored: &[u8], values: &mut [u8]) -> Result<()> {
        let [code, version, ..] = stored.number::<[u8; 4]>(0)?;
        if ![BLOSC, BZIP2, ZFP, NULL].contains(&code) {
            return Err(CodecError::Lacking(name(code)));
        } else if version != VERSION {
            return Err(CodecError::Lacking(format!("version {version} of {}", name(code))));
        } else if code == ZFP {
            return zfp::decompress(datatype, self.zfp_axes, stored, values);
        } else if stored.number::<usize>(4)? != values.len() {
            return Err(WRONG_LENGTH);
        }
        match code {
            BLOSC => blosc::decompress(&self.context, stored, values),
            BZIP2 => bzip2::decompress(stored, values),
            _ => copy(&stored[SIZED_HEADER..], values),
        }
    }
}

impl Decoder for Operator {
    fn decode(
        &self,
        dataset: &Dataset,
        block: &Block,
        stored: &[u8],
        values: &mut [u8],
    ) -> openpmd_core::Result<()> {
        self.decompress(dataset.datatype(), stored, values).map_err(|error| locate(error, dataset, block))
    }

    fn decode_in_place(
        &self,
        dataset: &Dataset,
        block: &Block,
        stored: &[u8],
        values: &mut ViewMut<'_>,
    ) -> openpmd_core::Result<bool> {
        if !stored.starts_with(&[ZFP, VERSION]) {
            return Ok(false);
        }
        zfp::decompress_in_place(self.zfp_axes, stored, values).map_err(|error| locate(error, dataset, block))
    }
}

fn locate(error: CodecError, dataset: &Dataset, block: &Block) -> openpmd_core::Error {
    error.at(block.storage.path(), format_args!("{}, block {}", dataset.path(), block.chunk.region))
}

impl From<Malformed> for CodecError {
    fn from(_: Malformed) -> Self {
        Self::Damaged("a length or position points outside the block")
    }
}

const WRONG_LENGTH: CodecError = CodecError::Damaged("the block has the wrong length");

fn copy(raw: &[u8], values: &mut [u8]) -> Result<()> {
    if raw.len() != values.len() {
        return Err(WRONG_LENGTH);
    }
    values.copy_from_slice(raw);
    Ok(())
}

fn header(code: u8) -> Vec<u8> {
    vec![code, VERSION, 0, 0]
}

fn sized_header(code: u8, raw_length: usize) -> Vec<u8> {
    [header(code), raw_length.to_le_bytes().into()].concat()
}

/// Puts a header before the `length` bytes that follow its place, and gives the length of both.
fn frame(header: &[u8], length: usize, out: &mut [u8]) -> usize {
    out[..header.len()].copy_from_slice(header);
    header.len() + length
}

/// ADIOS2's name for the operator that a block starts with, if it starts with one of ours.
pub(crate) fn type_name(start: &[u8]) -> Option<&'static str> {
    let names = [(BLOSC, "blosc"), (BZIP2, "bzip2"), (ZFP, "zfp"), (NULL, "null")];
    names.into_iter().find(|&(code, _)| start.starts_with(&header(code))).map(|(_, name)| name)
}

fn name(code: u8) -> String {
    let name = match code {
        BLOSC => "Blosc",
        BZIP2 => "bzip2",
        2 => "LibPressio",
        3 | 8 => "MGARD",
        4 => "PNG",
        5 => "Sirius",
        6 => "SZ",
        ZFP => "ZFP",
        9 => "BigWhoop",
        11 => "SZ3",
        53 => "plugin",
        NULL => "null",
        _ => return format!("ADIOS2's operator {code}"),
    };
    format!("ADIOS2's {name} operator")
}
