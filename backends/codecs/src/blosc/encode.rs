//! Writing Blosc chunks.

use lz4_flex::block::{compress_into, get_maximum_output_size};
use openpmd_core::engine::Buffer;
use openpmd_core::{BloscCompressor, Codec, Shuffle};
use zstd::zstd_safe::CCtx;

use super::{
    BIT_SHUFFLE, BLOSCLZ, BYTE_SHUFFLE, COMPRESSOR_SHIFT, HEADER, IS_UNSPLIT, LZ4, ZLIB, ZSTD, blosclz,
    can_split,
};
use crate::Result;
use crate::deflate::Deflater;
use crate::shuffle::{shuffle, shuffle_bits};

/// Lengths are stored as `i32`, and Blosc2 keeps room for its header.
const MAX_LENGTH: usize = i32::MAX as usize - 32;

/// How to write chunks.
#[derive(Clone, Copy, Debug)]
pub struct Blosc {
    compressor: BloscCompressor,
    /// On the compressor's own scale.
    level: u8,
    shuffle: Shuffle,
}

impl Blosc {
    /// `level` is Blosc's, from 1 to 9.
    pub fn new(compressor: BloscCompressor, level: u8, shuffle: Shuffle) -> Self {
        let level = match (compressor, level.clamp(1, 9)) {
            (BloscCompressor::Zstd, 9) => 22,
            (BloscCompressor::Zstd, level) => 2 * level - 1,
            (_, level) => level,
        };
        Self { compressor, level, shuffle }
    }

    /// The settings for Blosc, or for a compressor that Blosc can hold.
    pub fn of(codec: &Codec) -> Option<Self> {
        let (compressor, level, shuffles) = match *codec {
            Codec::Blosc { compressor, level, shuffle } => {
                return Some(Self::new(compressor, level, shuffle));
            }
            Codec::Deflate { level, shuffle } => (BloscCompressor::Zlib, level, shuffle),
            Codec::Zstd { level, shuffle } => (BloscCompressor::Zstd, level, shuffle),
            _ => return None,
        };
        Some(Self { compressor, level, shuffle: if shuffles { Shuffle::Byte } else { Shuffle::None } })
    }

    /// Makes one chunk of elements of `element_size` bytes. None also for no bytes, and from 2 GiB on.
    pub fn compress(&self, element_size: usize, raw: &[u8], out: &mut [u8]) -> Result<Option<usize>> {
        if !(1..=MAX_LENGTH).contains(&raw.len()) {
            return Ok(None);
        }
        let size = if (1..=255).contains(&element_size) { element_size } else { 1 };
        let block_length = self.block_length(size, raw.len());
        let mut scratch = Buffer::new(block_length + get_maximum_output_size(block_length))?;
        let capacity = out.len().min(MAX_LENGTH);
        Ok(self.write_chunk(size, block_length, raw, &mut out[..capacity], &mut scratch))
    }

    /// Blocks stay in a core's cache, unless the level asks for ratio. Their elements come in eights, as the
    /// bit shuffle needs.
    fn block_length(self, size: usize, raw_length: usize) -> usize {
        let length = raw_length.min(if self.level <= 3 { 256 << 10 } else { 1 << 20 });
        if length < 8 * size { length } else { length - length % (8 * size) }
    }

    fn write_chunk(
        self,
        size: usize,
        block_length: usize,
        raw: &[u8],
        out: &mut [u8],
        scratch: &mut [u8],
    ) -> Option<usize> {
        let is_split = self.shuffle != Shuffle::None && can_split(size, block_length);
        let (planes, scratch) = scratch.split_at_mut(block_length);
        let mut compressor = Compressor::new(self);
        let mut end = HEADER + 4 * raw.len().div_ceil(block_length);
        for (number, block) in raw.chunks(block_length).enumerate() {
            put_length(out, HEADER + 4 * number, end)?;
            let planes = &mut planes[..block.len()];
            let shuffled = match self.shuffle {
                Shuffle::Byte if size > 1 => {
                    shuffle(size, block, planes);
                    planes
                }
                Shuffle::Bit if (block.len() / size).is_multiple_of(8) => {
                    shuffle_bits(size, block, planes, scratch);
                    planes
                }
                _ => block,
            };
            let streams = if is_split && block.len() == block_length { size } else { 1 };
            for stream in shuffled.chunks(block.len() / streams) {
                let length = compressor.write_stream(stream, out.get_mut(end + 4..)?, scratch)?;
                put_length(out, end, length)?;
                end += 4 + length;
            }
        }
        out[..4].copy_from_slice(&[2, 1, self.flags(is_split), size as u8]);
        put_length(out, 4, raw.len())?;
        put_length(out, 8, block_length)?;
        put_length(out, 12, end)?;
        Some(end)
    }

    fn flags(self, is_split: bool) -> u8 {
        let compressor = match self.compressor {
            BloscCompressor::BloscLz => BLOSCLZ,
            BloscCompressor::Lz4 => LZ4,
            BloscCompressor::Zlib => ZLIB,
            BloscCompressor::Zstd => ZSTD,
        };
        let shuffle = match self.shuffle {
            Shuffle::None => 0,
            Shuffle::Byte => BYTE_SHUFFLE,
            Shuffle::Bit => BIT_SHUFFLE,
        };
        compressor << COMPRESSOR_SHIFT | shuffle | if is_split { 0 } else { IS_UNSPLIT }
    }
}

fn put_length(out: &mut [u8], offset: usize, length: usize) -> Option<()> {
    put(&(length as u32).to_le_bytes(), out.get_mut(offset..)?).map(drop)
}

fn put(bytes: &[u8], out: &mut [u8]) -> Option<usize> {
    out.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(bytes.len())
}

/// Keeps its tables from one stream to the next.
enum Compressor {
    BloscLz,
    Lz4,
    Zlib(Deflater),
    Zstd(CCtx<'static>, i32),
}

impl Compressor {
    fn new(settings: Blosc) -> Self {
        match settings.compressor {
            BloscCompressor::BloscLz => Self::BloscLz,
            BloscCompressor::Lz4 => Self::Lz4,
            BloscCompressor::Zlib => Self::Zlib(Deflater::new(settings.level)),
            BloscCompressor::Zstd => Self::Zstd(CCtx::create(), settings.level.into()),
        }
    }

    /// A stream that does not shrink is stored as it is, which readers tell by its length.
    fn write_stream(&mut self, raw: &[u8], out: &mut [u8], scratch: &mut [u8]) -> Option<usize> {
        let capacity = out.len().min(raw.len() - 1);
        self.compress(raw, &mut out[..capacity], scratch).or_else(|| put(raw, out))
    }

    fn compress(&mut self, raw: &[u8], out: &mut [u8], scratch: &mut [u8]) -> Option<usize> {
        let mut lz4 = || compress_into(raw, scratch).ok().filter(|&length| length < raw.len());
        match self {
            Self::BloscLz => lz4().and_then(|length| blosclz::from_lz4(&scratch[..length], out)),
            Self::Lz4 => lz4().and_then(|length| put(&scratch[..length], out)),
            Self::Zlib(deflater) => deflater.compress(raw, out),
            Self::Zstd(context, level) => context.compress(out, raw, *level).ok(),
        }
    }
}
