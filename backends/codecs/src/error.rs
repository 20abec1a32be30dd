//! Why a codec failed. The caller knows which file and object the bytes belong to.

use std::fmt::Display;
use std::path::Path;

use openpmd_core::Error;

/// The result of a codec.
pub type Result<T, E = CodecError> = std::result::Result<T, E>;

/// Why a codec failed.
#[derive(Debug, thiserror::Error)]
pub enum CodecError {
    /// The bytes break the codec's format, or do not give the expected number of values.
    #[error("{0}")]
    Damaged(&'static str),
    /// The named codec or feature is needed, and this library lacks it.
    #[error("it needs {0}, which this library lacks")]
    Lacking(String),
    /// The engine failed, as when memory is short.
    #[error(transparent)]
    Engine(#[from] Error),
}

impl CodecError {
    /// The library's error, about an object in a file.
    pub fn at(self, file: &Path, object: impl Display) -> Error {
        match self {
            Self::Damaged(reason) => Error::damaged(file, object, reason),
            Self::Lacking(_) => Error::unsupported(object, self),
            Self::Engine(error) => error,
        }
    }
}

pub(crate) fn ensure(condition: bool, reason: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(CodecError::Damaged(reason)) }
}

/// The `N` bytes at `offset`.
pub(crate) fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<[u8; N]> {
    let found = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    found.copied().ok_or(CodecError::Damaged("compressed data is cut short"))
}
