//! What the seals of our BP4 and BP5 steps have in common. A seal holds the checksums of a step's metadata.

use std::path::Path;

use openpmd_core::{Error, Result};

use crate::bytes::Malformed;

pub(crate) const STORED_FORMAT_VERSION: u64 = 1;
pub(crate) const MAGIC: [u8; 8] = *b"\x89openpmd";

pub(crate) const BROKEN: Malformed = Malformed("its seal is broken");
pub(crate) const MISMATCH: Malformed = Malformed("the metadata fails its checksum");

/// A fuzzer cannot compute checksums, so in its build they must not keep it from the parsers.
pub(crate) fn differs<T: Copy + PartialEq>(stored: T, computed: T) -> bool {
    !cfg!(fuzzing) && stored != computed
}

pub(crate) fn check_version(version: u64, path: &Path) -> Result<()> {
    if version > STORED_FORMAT_VERSION {
        let reason = format!("it has stored format {version}, which needs a newer openpmd");
        return Err(Error::unsupported(path.display(), reason));
    }
    Ok(())
}
