//! The 64 bytes that begin each file of a BP4 folder.

use std::path::Path;

use openpmd_core::{Error, Result};

pub(super) const LENGTH: usize = 64;
const RELEASE: usize = 32;
const BYTE_ORDER: usize = 36;
const VERSION: usize = 37;
pub(super) const ACTIVE_FLAG: usize = 38;

pub(crate) fn is_version_4(bytes: &[u8]) -> bool {
    bytes.get(VERSION) == Some(&4)
}

pub(super) const METADATA_TITLE: &str = "Metadata";

/// The major and minor version of the ADIOS2 whose conventions a file follows.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Release(pub(super) u8, pub(super) u8);

impl Release {
    pub(super) const OURS: Self = Self(2, 11);

    /// Each number is added to the character 0.
    pub(super) fn parse(digits: &[u8]) -> Self {
        Self(digits[0].wrapping_sub(b'0'), digits[1].wrapping_sub(b'0'))
    }

    /// Before 2.8, compressed blocks did not say what they are.
    pub(super) fn has_operator_headers(self) -> bool {
        self >= Self(2, 8)
    }
}

pub(super) fn parse(header: &[u8; LENGTH], path: &Path) -> Result<Release> {
    if !header.starts_with(b"ADIOS-BP") || !is_version_4(header) || header[ACTIVE_FLAG] > 1 {
        return Err(Error::damaged(path, "its header", "it does not say BP4"));
    }
    if header[BYTE_ORDER] != 0 {
        return Err(Error::unsupported(path.display(), "big-endian BP4 files cannot be read"));
    }
    Ok(Release::parse(&header[RELEASE..]))
}

/// `title` names the kind of file.
pub(super) fn encode(title: &str, release: Release) -> Vec<u8> {
    let [major, minor] = [release.0, release.1].map(|number| number.wrapping_add(b'0'));
    let mut header = [&b"ADIOS-BP v"[..], &[major, b'.', minor], b".0 ", title.as_bytes()].concat();
    header.resize(LENGTH, 0);
    header[RELEASE..][..3].copy_from_slice(&[major, minor, b'0']);
    header[VERSION] = 4;
    header
}
