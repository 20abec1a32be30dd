//! The bzip2 operator: the number of batches, a table of them, and one stream for each.

use openpmd_codecs::{Result, bzip2};

use super::{BZIP2, SIZED_HEADER, WRONG_LENGTH, frame, sized_header};
use crate::bytes::{Append, Bytes, numbers};

const TABLE: usize = SIZED_HEADER + 8;

/// The raw offset and length, then the stored ones.
type Batch = [u32; 4];

pub(super) fn decompress(stored: &[u8], mut values: &mut [u8]) -> Result<()> {
    let table = stored.items(TABLE, stored.number(SIZED_HEADER)?, size_of::<Batch>())?;
    // The offsets overflow from 4 GiB on, but the batches follow each other.
    let mut position = TABLE + table.len();
    for [_, raw_length, _, length] in numbers::<Batch>(table).map(|batch| batch.map(|word| word as usize)) {
        bzip2::decompress(
            stored.part(position, length)?,
            values.split_off_mut(..raw_length).ok_or(WRONG_LENGTH)?,
        )?;
        position += length;
    }
    if values.is_empty() { Ok(()) } else { Err(WRONG_LENGTH) }
}

/// A tile always fits one batch.
pub(super) fn compress(level: u8, values: &[u8], out: &mut [u8]) -> Option<usize> {
    let start = TABLE + size_of::<Batch>();
    let length = bzip2::compress(level, values, &mut out[start..])?;
    let mut header = sized_header(BZIP2, values.len());
    header.put(1u64);
    header.put::<Batch>([0, values.len(), start, length].map(|word| word as u32));
    Some(frame(&header, length, out))
}
