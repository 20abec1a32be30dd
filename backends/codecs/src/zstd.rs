//! Zstandard, as one frame.

use std::cell::RefCell;

use zstd::zstd_safe::{CCtx, DCtx};

use crate::Result;
use crate::error::ensure;

thread_local! {
    // Blosc has many short streams, and a context costs more to set up than one of them to decode.
    static DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Compresses at a level from 1 to 22.
pub fn compress(level: u8, raw: &[u8], out: &mut [u8]) -> Option<usize> {
    CCtx::create().compress(out, raw, level.into()).ok()
}

/// Fills `raw`. No window is allocated, whatever the frame asks for.
pub fn decompress(stored: &[u8], raw: &mut [u8]) -> Result<()> {
    let length = DECODER.with_borrow_mut(|decoder| decoder.decompress(raw, stored));
    ensure(length == Ok(raw.len()), "a Zstandard frame is invalid or has the wrong length")
}
