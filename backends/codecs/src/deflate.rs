//! Deflate, as a zlib stream.

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use crate::Result;
use crate::error::ensure;

/// Compresses at a level from 1 to 9.
pub fn compress(level: u8, raw: &[u8], out: &mut [u8]) -> Option<usize> {
    Deflater::new(level).compress(raw, out)
}

/// Fills `raw` from one stream, and holds it against the stream's checksum.
pub fn decompress(stored: &[u8], raw: &mut [u8]) -> Result<()> {
    let mut state = Decompress::new(true);
    let status = state.decompress(stored, raw, FlushDecompress::Finish);
    ensure(
        matches!(status, Ok(Status::StreamEnd)) && state.total_out() == raw.len() as u64,
        "a deflate stream is invalid or has the wrong length",
    )
}

/// Keeps its tables from one stream to the next.
pub(crate) struct Deflater(Compress);

impl Deflater {
    pub(crate) fn new(level: u8) -> Self {
        Self(Compress::new(Compression::new(level.min(9).into()), true))
    }

    pub(crate) fn compress(&mut self, raw: &[u8], out: &mut [u8]) -> Option<usize> {
        self.0.reset();
        let status = self.0.compress(raw, out, FlushCompress::Finish).ok()?;
        (status == Status::StreamEnd).then(|| self.0.total_out() as usize)
    }
}
