//! Reading Blosc chunks.

use std::sync::Mutex;

use openpmd_core::engine::{Buffer, lock, map};
use openpmd_core::{Context, Shuffle};

use super::{
    BIT_SHUFFLE, BLOSCLZ, BYTE_SHUFFLE, COMPRESSOR_SHIFT, DELTA, HEADER, IS_COPY, IS_UNSPLIT, LZ4, SNAPPY,
    ZLIB, ZSTD, blosclz, can_split,
};
use crate::error::{ensure, field};
use crate::shuffle::{unshuffle, unshuffle_bits};
use crate::{CodecError, Result, deflate, zstd};

/// Blosc2 adds six filters, their six parameters at 24, and more flags at 31.
const LONG_HEADER: usize = 32;
const USES_DICTIONARY: u8 = 1;

// Blosc2's codes for chunks that hold one value throughout.
const ZEROS: u8 = 1;
const NANS: u8 = 2;
const ONE_VALUE: u8 = 3;

/// The raw bytes that one thread decodes at a time.
const TASK: usize = 1 << 20;

/// Fills `raw` from the chunk at the start of `stored`. A large one uses all threads.
pub fn decompress(context: &Context, stored: &[u8], raw: &mut [u8]) -> Result<()> {
    Chunk::parse(stored)?.decompress(context, raw)
}

/// A chunk whose header has been checked.
pub struct Chunk<'a> {
    bytes: &'a [u8],
    /// What follows the header.
    body: &'a [u8],
    version: u8,
    flags: u8,
    element_size: usize,
    raw_length: usize,
    pub(super) block_length: usize,
    content: Content<'a>,
}

enum Content<'a> {
    Repeated(&'a [u8]),
    Copied,
    /// With the shuffles in the order in which they were applied.
    Blocks(Decompressor, Vec<Shuffle>),
}

type Decompressor = fn(&[u8], &mut [u8]) -> Result<()>;

impl<'a> Chunk<'a> {
    /// The chunk at the start of `stored`.
    pub fn parse(stored: &'a [u8]) -> Result<Self> {
        let [version, _, flags, element_size] = field(stored, 0)?;
        if !(2..=5).contains(&version) {
            return Err(CodecError::Lacking(format!("version {version} of Blosc's chunk format")));
        }
        let length = |offset| field(stored, offset).map(|bytes| u32::from_le_bytes(bytes) as usize);
        let (raw_length, block_length, element_size) = (length(4)?, length(8)?, usize::from(element_size));
        let is_long = flags & BYTE_SHUFFLE != 0 && flags & BIT_SHUFFLE != 0;
        let cut_short = || CodecError::Damaged("a Blosc chunk is cut short");
        let bytes = stored.get(..length(12)?).ok_or_else(cut_short)?;
        let (header, body) =
            bytes.split_at_checked(if is_long { LONG_HEADER } else { HEADER }).ok_or_else(cut_short)?;
        ensure(
            element_size > 0 && (block_length > 0 || raw_length == 0),
            "a Blosc chunk has a size of zero",
        )?;

        let content = match if is_long { header[31] >> 4 & 7 } else { 0 } {
            0 if flags & IS_COPY != 0 || raw_length == 0 => {
                ensure(body.len() == raw_length, "an uncompressed Blosc chunk has the wrong length")?;
                Content::Copied
            }
            0 => {
                ensure(raw_length.div_ceil(block_length) <= body.len() / 4, "a Blosc chunk lacks blocks")?;
                Content::Blocks(decompressor(header)?, shuffles(header)?)
            }
            ONE_VALUE => Content::Repeated(body),
            special => Content::Repeated(special_value(special, element_size)?),
        };
        if let Content::Repeated(value) = content {
            ensure(!value.is_empty() && raw_length % value.len() == 0, "a Blosc chunk has a partial value")?;
        }
        let block_length = block_length.min(raw_length).max(1);
        Ok(Self { bytes, body, version, flags, element_size, raw_length, block_length, content })
    }

    /// The number of bytes that the chunk takes.
    pub fn stored_length(&self) -> usize {
        self.bytes.len()
    }

    /// The number of bytes that it gives.
    pub fn raw_length(&self) -> usize {
        self.raw_length
    }

    /// Fills `raw`. A large chunk uses all threads.
    pub fn decompress(&self, context: &Context, raw: &mut [u8]) -> Result<()> {
        ensure(raw.len() == self.raw_length, "a Blosc chunk holds the wrong number of bytes")?;
        let blocks = TASK.div_ceil(self.block_length);
        let parts: Vec<_> = raw.chunks_mut(blocks * self.block_length).map(Mutex::new).collect();
        let outcomes = map(context, parts.len(), self.raw_length, |_, part| {
            Ok(self.decompress_blocks(part * blocks, &mut lock(&parts[part])))
        })?;
        outcomes.into_iter().collect()
    }

    /// Fills `raw` with whole blocks of the chunk, from number `first` on.
    pub(super) fn decompress_blocks(&self, first: usize, raw: &mut [u8]) -> Result<()> {
        let start = first * self.block_length;
        match &self.content {
            Content::Repeated(value) => repeat(value, start, raw),
            Content::Copied => raw.copy_from_slice(&self.body[start..][..raw.len()]),
            Content::Blocks(decompress, shuffles) => {
                let mut scratch = Buffer::new(2 * self.block_length)?;
                let (planes, scratch) = scratch.split_at_mut(self.block_length);
                for (number, block) in (first..).zip(raw.chunks_mut(self.block_length)) {
                    // Each shuffle moves the bytes to the other buffer, and the last must end in the block.
                    let (mut from, mut to) = (&mut planes[..block.len()], block);
                    if shuffles.len() % 2 == 0 {
                        (from, to) = (to, from);
                    }
                    self.read_streams(number, *decompress, from)?;
                    for &shuffle in shuffles.iter().rev() {
                        self.undo(shuffle, from, to, scratch);
                        (from, to) = (to, from);
                    }
                }
            }
        }
        Ok(())
    }

    fn read_streams(&self, number: usize, decompress: Decompressor, block: &mut [u8]) -> Result<()> {
        let is_split = self.flags & IS_UNSPLIT == 0
            && block.len() == self.block_length
            && (self.version > 2 || can_split(self.element_size, block.len()));
        let streams = if is_split { self.element_size } else { 1 };
        ensure(block.len().is_multiple_of(streams), "a Blosc block has a partial element")?;
        let mut position = u32::from_le_bytes(field(self.body, 4 * number)?) as usize;
        for stream in block.chunks_mut(block.len() / streams) {
            let length = i32::from_le_bytes(field(self.bytes, position)?);
            position += 4;
            if length <= 0 {
                // Blosc2's run of one byte, which is given negated. Unless it is zero, a token follows.
                let is_run = length == 0 || field::<1>(self.bytes, position)?[0] & 1 == 1;
                ensure(self.version > 2 && is_run && length >= -255, "a Blosc stream has no length")?;
                stream.fill(-length as u8);
                position += usize::from(length != 0);
                continue;
            }
            let stored = self.bytes.get(position..position + length as usize);
            let stored = stored.ok_or(CodecError::Damaged("a Blosc stream reaches outside its chunk"))?;
            position += stored.len();
            if stored.len() == stream.len() {
                stream.copy_from_slice(stored);
            } else {
                decompress(stored, stream)?;
            }
        }
        Ok(())
    }

    fn undo(&self, shuffle: Shuffle, from: &[u8], to: &mut [u8], scratch: &mut [u8]) {
        let size = self.element_size;
        match shuffle {
            Shuffle::Byte => unshuffle(size, from, to),
            // Version 2 leaves a block as it is unless its elements come in eights.
            Shuffle::Bit if self.version > 2 || (from.len() / size).is_multiple_of(8) => {
                unshuffle_bits(size, from, to, scratch);
            }
            _ => to.copy_from_slice(from),
        }
    }
}

/// The bytes of the value that a special code stands for.
pub(super) fn special_value(code: u8, element_size: usize) -> Result<&'static [u8]> {
    match (code, element_size) {
        (ZEROS, _) => Ok(&[0]),
        (NANS, 4) => Ok(const { &f32::NAN.to_le_bytes() }),
        (NANS, 8) => Ok(const { &f64::NAN.to_le_bytes() }),
        _ => Err(CodecError::Damaged("a Blosc chunk is marked as holding no values")),
    }
}

/// Fills `raw` with the bytes of repeated values, from position `start` on.
pub(super) fn repeat(value: &[u8], start: usize, raw: &mut [u8]) {
    if let [byte] = value {
        return raw.fill(*byte);
    }
    raw.iter_mut().zip(value.iter().cycle().skip(start % value.len())).for_each(|(to, from)| *to = *from);
}

fn decompressor(header: &[u8]) -> Result<Decompressor> {
    let lacking = |name: &str| Err(CodecError::Lacking(format!("Blosc's {name}")));
    if header.get(31).is_some_and(|flags| flags & USES_DICTIONARY != 0) {
        return lacking("dictionaries");
    }
    match header[2] >> COMPRESSOR_SHIFT {
        BLOSCLZ => Ok(blosclz::decompress),
        LZ4 => Ok(|stored, raw| {
            let length = lz4_flex::block::decompress_into(stored, raw).ok();
            ensure(length == Some(raw.len()), "an LZ4 stream is invalid or has the wrong length")
        }),
        ZLIB => Ok(deflate::decompress),
        ZSTD => Ok(zstd::decompress),
        SNAPPY => lacking("Snappy compressor"),
        code => lacking(&format!("compressor {}", header.get(22).unwrap_or(&code))),
    }
}

fn shuffles(header: &[u8]) -> Result<Vec<Shuffle>> {
    let filters: Vec<(u8, u8)> = if header.len() == HEADER {
        let flagged = [(BYTE_SHUFFLE, 1), (BIT_SHUFFLE, 2), (DELTA, 3)].into_iter();
        flagged.filter(|(flag, _)| header[2] & flag != 0).map(|(_, code)| (code, 0)).collect()
    } else {
        // Version 3 has five slots.
        (0..if header[0] == 3 { 5 } else { 6 }).map(|slot| (header[16 + slot], header[24 + slot])).collect()
    };
    let shuffle = |filter| {
        let name = match filter {
            // Truncating floats or integers leaves nothing to undo.
            (0 | 4 | 36, _) => return None,
            (1, 0) => return Some(Ok(Shuffle::Byte)),
            (2, _) => return Some(Ok(Shuffle::Bit)),
            (1, _) => "shuffle filter with a parameter".into(),
            (3, _) => "delta filter".into(),
            (34 | 35, _) => "bytedelta filter".into(),
            (code, _) => format!("filter {code}"),
        };
        Some(Err(CodecError::Lacking(format!("Blosc's {name}"))))
    };
    filters.into_iter().filter_map(shuffle).collect()
}
