//! Reading the structures that have no checksum, and that the library trusts.
//!
//! Damage to them makes it write out of bounds, loop, or allocate without limit. So we read strings of variable length
//! and lists of chunks ourselves, and check the rest before the library gets it. Each check asks only for what the
//! library needs to stay within bounds, or for what holds in every file that it can write.

mod btree;
mod chunks;
mod cursor;
mod dataset;
mod datatype;
mod global_heap;
mod group;
mod header;
mod messages;
mod pipeline;

use openpmd_core::Storage;

use self::cursor::Cursor;
pub(crate) use self::global_heap::Collection;
pub(crate) use self::header::Header;
use super::Superblock;
use crate::library::{Failure, Outcome};

/// The most that a header, or a part of the heap of strings, may take. Beyond that its length counts as damaged.
const MAX_STRUCTURE: u64 = 128 << 20;

/// What the superblock says about all other structures.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    /// The position of the superblock, from which addresses count.
    pub(crate) base: u64,
    address_width: usize,
    length_width: usize,
    /// Half the entries that fit into a leaf of a group, another node of a group, and a node for chunks.
    group_leaf: usize,
    group_node: usize,
    chunk_node: usize,
    /// Without one there is no table of shared messages.
    has_extension: bool,
}

impl Format {
    pub(crate) fn read(storage: &dyn Storage, length: u64) -> Outcome<Self> {
        const MALFORMED: &str = "its superblock is malformed";
        let (base, bytes) = Superblock::locate(storage, length)?.ok_or(MALFORMED)?;
        let (mut format, extension) = Self::parse(base, &bytes).ok_or(MALFORMED)?;
        if let Some(address) = extension {
            let header = Header::read(RawFile { storage, length, format }, address, &[])?;
            if let Some(message) = header.first(messages::NODE_SIZES) {
                let mut cursor = Cursor::new(message.content, format);
                let mut sizes =
                    || cursor.skip(1).and_then(|()| Some([cursor.u16()?, cursor.u16()?, cursor.u16()?]));
                [format.chunk_node, format.group_node, format.group_leaf] = sizes().ok_or(MALFORMED)?;
            }
        }
        Ok(format)
    }

    /// Also gives the address of the superblock's extension.
    fn parse(base: u64, bytes: &[u8]) -> Option<(Self, Option<u64>)> {
        let version = *bytes.get(8)?;
        let widths = if version < 2 { bytes.get(13..15)? } else { bytes.get(9..11)? };
        require(widths.iter().all(|width| matches!(width, 2 | 4 | 8 | 16)))?;
        let mut format = Self {
            base,
            address_width: widths[0].into(),
            length_width: widths[1].into(),
            group_leaf: 4,
            group_node: 16,
            chunk_node: 32,
            has_extension: false,
        };
        let mut cursor = Cursor::new(bytes, format);
        if version >= 2 {
            cursor.skip(12 + format.address_width)?;
            let extension = defined(cursor.address()?);
            return Some((Self { has_extension: extension.is_some(), ..format }, extension));
        }
        cursor.skip(16)?;
        (format.group_leaf, format.group_node) = (cursor.u16()?, cursor.u16()?);
        cursor.skip(4)?;
        if version == 1 {
            format.chunk_node = cursor.u16()?;
            cursor.skip(2)?;
        }
        // Only files in several parts have settings for a driver, and those need that driver.
        cursor.skip(3 * format.address_width)?;
        defined(cursor.address()?).is_none().then_some((format, None))
    }
}

/// A file whose structures may be damaged.
#[derive(Clone, Copy)]
pub(crate) struct RawFile<'a> {
    pub(crate) storage: &'a dyn Storage,
    pub(crate) length: u64,
    pub(crate) format: Format,
}

impl RawFile<'_> {
    fn read(self, address: u64, length: u64) -> Outcome<Vec<u8>> {
        if length > self.bytes_from(address) {
            return Err("it refers to bytes beyond the end of the file".into());
        }
        self.read_up_to(address, length)
    }

    /// Stops at the end of the file.
    fn read_up_to(self, address: u64, length: u64) -> Outcome<Vec<u8>> {
        match length.min(self.bytes_from(address)) {
            0 if length == 0 => Ok(Vec::new()),
            0 => Err("it refers to bytes beyond the end of the file".into()),
            length @ ..=MAX_STRUCTURE => Ok(self.storage.read_vec(self.format.base + address, length)?),
            _ => Err(too_large("a header or a heap", MAX_STRUCTURE)),
        }
    }

    fn bytes_from(self, address: u64) -> u64 {
        self.length.saturating_sub(self.format.base).saturating_sub(address)
    }

    fn cursor(self, bytes: &[u8]) -> Cursor<'_> {
        Cursor::new(bytes, self.format)
    }
}

fn too_large(what: &str, limit: u64) -> Failure {
    Failure::Library(format!("{what} takes over {} MiB", limit >> 20))
}

fn defined(address: u64) -> Option<u64> {
    (address != super::UNDEFINED).then_some(address)
}

/// For `?` in a parser, which gives none for anything malformed.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
