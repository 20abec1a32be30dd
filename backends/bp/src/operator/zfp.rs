//! The ZFP operator: dimensions, type, the library's version, parameters as text, and the stream.
//!
//! ADIOS2 lists a block's dimensions slowest first, and hands them to ZFP, which expects the fastest first. Its
//! reader trusts the list, so we write it in ZFP's order, and neighbouring cells are compressed together.

use std::str::FromStr;

use openpmd_codecs::zfp::Zfp;
use openpmd_codecs::zfp::axes::merged;
use openpmd_codecs::{CodecError, Result};
use openpmd_core::engine::{Encoded, ViewMut};
use openpmd_core::{Datatype, MAX_RANK, ZfpMode};

use super::{WRONG_LENGTH, ZFP, frame, header};
use crate::bytes::{Append, Bytes, numbers};

const LIBRARY_VERSION: [u8; 3] = [1, 0, 1];

/// Versions of ADIOS2 disagree on what more dimensions than this mean.
const PORTABLE_AXES: usize = 3;

/// ADIOS2's type code, the type, and that of its parts.
const TYPES: [(u32, Datatype, Datatype); 6] = [
    (3, Datatype::I32, Datatype::I32),
    (4, Datatype::I64, Datatype::I64),
    (9, Datatype::F32, Datatype::F32),
    (10, Datatype::F64, Datatype::F64),
    (12, Datatype::ComplexF32, Datatype::F32),
    (13, Datatype::ComplexF64, Datatype::F64),
];

fn part_type(datatype: Datatype) -> Option<Datatype> {
    TYPES.iter().find(|entry| entry.1 == datatype).map(|entry| entry.2)
}

/// Whether a lossy mode applies to this type.
pub(super) fn suits(datatype: Datatype) -> bool {
    part_type(datatype).is_some_and(Datatype::is_float)
}

pub(super) fn decompress(datatype: Datatype, axes: usize, stored: &[u8], values: &mut [u8]) -> Result<()> {
    let (zfp, stream) = describe(datatype, axes, stored)?;
    check_use(zfp.decompress(stream, values)?, stream)
}

/// False if the block has to be decoded into packed values.
pub(super) fn decompress_in_place(axes: usize, stored: &[u8], values: &mut ViewMut<'_>) -> Result<bool> {
    let (zfp, stream) = describe(values.datatype(), axes, stored)?;
    zfp.decompress_in_place(stream, values)?
        .map_or(Ok(false), |words| check_use(words, stream).map(|()| true))
}

/// A stream that ends early was made with other dimensions or parameters, so its values would be noise.
fn check_use(words: usize, stream: &[u8]) -> Result<()> {
    if words == stream.len().div_ceil(8) { Ok(()) } else { Err(WRONG_LENGTH) }
}

/// What a block's header says, and the stream after it.
fn describe(datatype: Datatype, axes: usize, stored: &[u8]) -> Result<(Zfp, &[u8])> {
    let rank = stored.number::<usize>(4)?.min(MAX_RANK + 1);
    let mut extent = merged(numbers(stored.items(12, rank, 8)?), axes);
    extent.reverse();
    let code = stored.number::<u32>(12 + 8 * rank)?;
    let &(_, listed_type, part) = (TYPES.iter())
        .find(|entry| rank <= MAX_RANK && entry.0 == code && Some(entry.2) == part_type(datatype))
        .ok_or(CodecError::Damaged("the ZFP stream is of another type or rank than its array"))?;
    if listed_type.is_complex() {
        extent[0] = extent[0].saturating_mul(2);
    }
    let (mode, stream) = parameters(stored, 16 + 8 * rank + LIBRARY_VERSION.len())?;
    Ok((Zfp::new(mode, part, &extent)?, stream))
}

/// The mode that the parameters at `position` select, and what follows them.
fn parameters(stored: &[u8], mut position: usize) -> Result<(ZfpMode, &[u8])> {
    let count = stored.number::<u8>(position)?;
    position += 1;
    let mut text = || -> Result<&[u8]> {
        let text = stored.part(position + 1, stored.number::<u8>(position)?.into())?;
        position += 1 + text.len();
        Ok(text)
    };
    let mut mode = ZfpMode::Precision(64);
    for _ in 0..count {
        mode = match (text()?, text()?) {
            (b"accuracy", value) => ZfpMode::Accuracy(leading_number(value)?),
            (b"precision", value) => ZfpMode::Precision(leading_number(value)?),
            (b"rate", value) => ZfpMode::Rate(leading_number(value)?),
            _ => mode,
        };
    }
    Ok((mode, &stored[position..]))
}

/// The text is as the user typed it, and ADIOS2 ignores whatever follows the number.
fn leading_number<T: FromStr>(text: &[u8]) -> Result<T> {
    let text = text.trim_ascii_start();
    let number = (1..=text.len()).rev().find_map(|end| str::from_utf8(&text[..end]).ok()?.parse().ok());
    number.ok_or(CodecError::Damaged("a ZFP parameter is not a number"))
}

/// None where the values have to be stored exactly.
pub(super) fn compress(
    mode: ZfpMode,
    datatype: Datatype,
    extent: &[usize],
    values: &[u8],
    out: &mut [u8],
) -> Result<Option<Encoded>> {
    let (key, value) = match mode {
        // ADIOS2 cannot parse a subnormal number.
        ZfpMode::Accuracy(error) if error.is_normal() => ("accuracy", format!("{error:?}")),
        ZfpMode::Precision(bits) => ("precision", bits.to_string()),
        ZfpMode::Rate(bits) if bits.is_normal() => ("rate", format!("{bits:?}")),
        _ => return Ok(None),
    };
    let Some(&(code, part, _)) = TYPES.iter().find(|entry| Some(entry.1) == part_type(datatype)) else {
        return Ok(None);
    };
    let mut sides = merged(extent.iter().copied(), PORTABLE_AXES);
    if let Some(last) = sides.last_mut().filter(|_| datatype.is_complex()) {
        // ADIOS2 decodes in place, so the parts stay interleaved. An axis of their own would be half padding.
        *last *= 2;
    }

    let mut header = header(ZFP);
    header.put(sides.len());
    sides.iter().rev().for_each(|&side| header.put(side));
    header.put(code);
    header.put(LIBRARY_VERSION);
    header.push(1);
    for text in [key, &value] {
        header.push(text.len() as u8);
        header.extend(text.bytes());
    }
    let compressed = Zfp::new(mode, part, &sides)?.compress(values, &mut out[header.len()..])?;
    Ok(compressed.map(|compressed| Encoded {
        length: frame(&header, compressed.length, out),
        range: compressed.range.filter(|_| !datatype.is_complex()),
    }))
}
