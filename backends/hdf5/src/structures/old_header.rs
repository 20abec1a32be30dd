//! Checking the attributes in a header of version 1, before the library decodes them.
//!
//! Such a header has no checksum, and HDF5 1.10 corrupts its own memory when it fails to decode an attribute.

use openpmd_core::{MAX_RANK, Result};

use super::header::{ATTRIBUTE, CONTINUATION};
use super::{Addressed, number};
use crate::library::is_valid_type;

const PREFIX: u64 = 16;
const MESSAGE_PREFIX: usize = 8;

/// A header counts its messages in 16 bits.
const MAX_CHUNKS: usize = 1 << 16;

/// The flag of a message that is stored elsewhere.
const SHARED: u8 = 2;

/// Whether the library can be asked for the attributes of an object that it has opened.
pub(crate) fn has_valid_attributes(file: Addressed<'_>, address: u64) -> Result<bool> {
    let prefix = file.read(address, PREFIX)?;
    if prefix[0] != 1 {
        return Ok(true);
    }
    let mut chunks = vec![(address + PREFIX, number(&prefix[8..12]))];
    for _ in 0..MAX_CHUNKS {
        let Some((address, length)) = chunks.pop() else { return Ok(true) };
        let mut rest = &file.read(address, length)?[..];
        while let Some((head, after)) = rest.split_first_chunk::<MESSAGE_PREFIX>() {
            let Some((content, next)) = after.split_at_checked(number(&head[2..4]) as usize) else {
                return Ok(false);
            };
            let is_kind = |kind: u8| number(&head[..2]) == u64::from(kind);
            if is_kind(ATTRIBUTE) && head[4] & SHARED == 0 && check_attribute(content).is_none() {
                return Ok(false);
            } else if is_kind(CONTINUATION) && content.len() >= 16 {
                chunks.push((number(&content[..8]), number(&content[8..16])));
            }
            rest = next;
        }
    }
    Ok(false)
}

fn check_attribute(message: &[u8]) -> Option<()> {
    let (head @ &[version @ 1..=3, flags, ..], mut rest) = message.split_first_chunk::<8>()? else {
        return None;
    };
    if version == 3 {
        // The name's character set.
        rest = rest.get(1..)?;
    }
    let mut take = |field: usize| {
        let length = number(&head[field..field + 2]) as usize;
        let (part, after) =
            rest.split_at_checked(if version == 1 { length.next_multiple_of(8) } else { length })?;
        rest = after;
        Some(&part[..length])
    };
    let (name, datatype, space) = (take(2)?, take(4)?, take(6)?);
    std::ffi::CStr::from_bytes_with_nul(name).ok()?;
    if version > 1 && flags != 0 {
        // The type or the shape is stored elsewhere.
        return (flags <= 3).then_some(());
    }
    let length = cells(space)?.checked_mul(number(datatype.get(4..8)?))?;
    (length <= rest.len() as u64 && is_valid_type(datatype)).then_some(())
}

fn cells(space: &[u8]) -> Option<u64> {
    let (&[version, rank, flags, kind], rest) = space.split_first_chunk()?;
    let (rank, has_limits) = (usize::from(rank), usize::from(flags & 1));
    let sides = match (version, kind) {
        (1, _) => rest.get(4..)?,
        (2, 0 | 1) => rest,
        (2, 2) => return (rank == 0).then_some(0),
        _ => return None,
    };
    let sides = sides.get(..8 * rank * (1 + has_limits)).filter(|_| rank <= MAX_RANK)?;
    sides.chunks(8).take(rank).try_fold(1u64, |cells, side| cells.checked_mul(number(side)))
}
