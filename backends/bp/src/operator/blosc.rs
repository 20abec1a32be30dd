//! The Blosc operator: the library's version, a zero, the number of chunks, and the chunks.

use openpmd_codecs::Result;
use openpmd_codecs::blosc::{self, Blosc, Chunk};
use openpmd_core::Context;

use super::{BLOSC, SIZED_HEADER, WRONG_LENGTH, copy, frame, sized_header};
use crate::bytes::{Append, Bytes};

/// Readers only quote it in their messages.
const LIBRARY_VERSION: [u8; 3] = [1, 21, 6];

const MARK: usize = SIZED_HEADER + LIBRARY_VERSION.len();
const CHUNK_COUNT: usize = MARK + 4;
const CHUNKS: usize = CHUNK_COUNT + 4;

pub(super) fn decompress(context: &Context, stored: &[u8], mut values: &mut [u8]) -> Result<()> {
    if stored.number::<u32>(MARK)? != 0 {
        // Old files have one chunk in place of the mark and the count.
        return blosc::decompress(context, &stored[MARK..], values);
    }
    let (count, mut chunks) = (stored.number::<u32>(CHUNK_COUNT)?, &stored[CHUNKS..]);
    if count == 0 {
        return copy(chunks, values);
    }
    while !chunks.is_empty() {
        let chunk = Chunk::parse(chunks)?;
        chunk.decompress(context, values.split_off_mut(..chunk.raw_length()).ok_or(WRONG_LENGTH)?)?;
        chunks = &chunks[chunk.stored_length()..];
    }
    if values.is_empty() { Ok(()) } else { Err(WRONG_LENGTH) }
}

pub(super) fn compress(
    blosc: Blosc,
    element_size: usize,
    values: &[u8],
    out: &mut [u8],
) -> Result<Option<usize>> {
    let mut header = sized_header(BLOSC, values.len());
    header.put(LIBRARY_VERSION);
    header.put([0u32, 1]);
    Ok(blosc.compress(element_size, values, &mut out[CHUNKS..])?.map(|length| frame(&header, length, out)))
}
