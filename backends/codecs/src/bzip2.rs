//! bzip2, as one stream.

use std::io::Read;

use bzip2::Compression;
use bzip2::bufread::{BzDecoder, BzEncoder};

use crate::Result;
use crate::error::ensure;

/// Compresses at a level from 1 to 9.
pub fn compress(level: u8, raw: &[u8], mut out: &mut [u8]) -> Option<usize> {
    let mut encoder = BzEncoder::new(raw, Compression::new(level.clamp(1, 9).into()));
    std::io::copy(&mut encoder, &mut out).ok().map(|length| length as usize)
}

/// Fills `raw` from one stream, and holds it against the stream's checksums.
pub fn decompress(stored: &[u8], raw: &mut [u8]) -> Result<()> {
    let mut decoder = BzDecoder::new(stored);
    ensure(
        decoder.read_exact(raw).is_ok() && matches!(decoder.read(&mut [0]), Ok(0)),
        "a bzip2 stream is invalid or has the wrong length",
    )
}
