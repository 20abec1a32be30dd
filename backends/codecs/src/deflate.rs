//! Deflate, as a zlib stream.
//!
//! This uses libdeflate, whose levels give about the sizes of zlib's. Level 1 of zlib-ng and zlib-rs has fixed
//! Huffman codes, which gain nothing on floats.

use libdeflater::{CompressionLvl, Compressor, Decompressor};

use crate::Result;
use crate::error::ensure;

/// Compresses at a level from 1 to 9.
pub fn compress(level: u8, raw: &[u8], out: &mut [u8]) -> Option<usize> {
    Deflater::new(level).compress(raw, out)
}

/// Fills `raw` from one stream, and holds it against the stream's checksum.
pub fn decompress(stored: &[u8], raw: &mut [u8]) -> Result<()> {
    ensure(
        Decompressor::new().zlib_decompress(stored, raw) == Ok(raw.len()),
        "a deflate stream is invalid or has the wrong length",
    )
}

/// Keeps its tables from one stream to the next.
pub(crate) struct Deflater(Compressor);

impl Deflater {
    pub(crate) fn new(level: u8) -> Self {
        Self(Compressor::new(CompressionLvl::new(level.min(9).into()).unwrap_or_default()))
    }

    pub(crate) fn compress(&mut self, raw: &[u8], out: &mut [u8]) -> Option<usize> {
        self.0.zlib_compress(raw, out).ok()
    }
}
