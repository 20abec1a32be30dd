//! The compression codecs that the backends share. Nothing here knows a file format.
//!
//! Every codec works from one slice into another. `compress` gives the length of its result, or none if that
//! does not fit: pass a slice shorter than the input to learn whether compressing pays. `decompress` takes
//! untrusted bytes, and fails unless they fill the output exactly.

pub mod blosc;
pub mod bzip2;
pub mod deflate;
mod error;
pub mod fletcher32;
pub mod shuffle;
pub mod zfp;
pub mod zstd;

pub use error::{CodecError, Result};
