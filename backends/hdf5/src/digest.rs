//! A checksum for an object's attributes, where HDF5 has none.
//!
//! Headers have checksums, and so does the heap that takes attributes which do not fit there. But that heap keeps
//! large ones outside its blocks, bare. An object with such an attribute gets a digest at the end of its comment.

use openpmd_core::{Attribute, Attributes};

const PREFIX: &str = "openPMD attributes 1: ";

/// The heap takes up to 4096 bytes, which include the description of the type and the shape.
const MAX_COVERED: usize = 3500;

pub(crate) fn is_needed(attributes: &Attributes) -> bool {
    let length = |value: &Attribute| {
        let texts = value.texts().unwrap_or_default();
        let width = texts.iter().map(String::len).max().unwrap_or(0) + 1;
        value.raw().map_or(texts.len() * width, |(_, bytes)| bytes.len())
    };
    attributes.iter().any(|(name, value)| name.len() + length(value) > MAX_COVERED)
}

/// `comment`, followed by the digest of `attributes`, as they are read from the file.
pub(crate) fn add_to(comment: &str, attributes: &Attributes) -> String {
    format!("{comment}\n{PREFIX}{}", checksum(attributes))
}

/// The rest of a comment, and its digest if it has one.
pub(crate) fn split(comment: &str) -> (&str, Option<u32>) {
    let parts = comment
        .rsplit_once('\n')
        .and_then(|(rest, line)| Some((rest, line.strip_prefix(PREFIX)?.parse().ok()?)));
    parts.map_or((comment, None), |(rest, digest)| (rest, Some(digest)))
}

pub(crate) fn checksum(attributes: &Attributes) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    let mut add = |bytes: &[u8]| {
        hasher.update(&bytes.len().to_le_bytes());
        hasher.update(bytes);
    };
    for (name, value) in attributes {
        add(name.as_bytes());
        add(&[matches!(value, Attribute::Array(_) | Attribute::Texts(_)).into()]);
        if let Some((datatype, bytes)) = value.raw() {
            add(datatype.name().as_bytes());
            add(bytes);
        }
        value.texts().unwrap_or_default().iter().for_each(|text| add(text.as_bytes()));
    }
    hasher.finalize()
}
