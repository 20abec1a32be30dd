//! The superblock, which says where the root group is and where the file ends. It lies within one sector.

use openpmd_core::{Result, Storage};

use super::{lookup3, number};
use crate::SIGNATURE;

/// The longest version has this many bytes.
const MAX_LENGTH: u64 = 100;

/// From version 2 on.
const FLAGS: usize = 11;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Superblock {
    /// Its position, after a user block if there is one.
    pub(crate) base: u64,
    bytes: Vec<u8>,
}

/// Where a version has its fields.
struct Fields {
    sizes: usize,
    base: usize,
    root: usize,
    length: usize,
    has_checksum: bool,
}

impl Fields {
    fn of(version: u8) -> Self {
        match version {
            0 => Self { sizes: 13, base: 24, root: 64, length: 96, has_checksum: false },
            1 => Self { sizes: 13, base: 28, root: 68, length: 100, has_checksum: false },
            _ => Self { sizes: 9, base: 12, root: 36, length: 48, has_checksum: true },
        }
    }

    fn end(&self) -> usize {
        self.base + 16
    }
}

impl Superblock {
    /// The positions where one may lie in a file of that length. A user block has 512, 1024, … bytes.
    pub(crate) fn positions(length: u64) -> impl Iterator<Item = u64> {
        let all = std::iter::once(0).chain((9..63).map(|power| 1 << power));
        all.take_while(move |start| start + SIGNATURE.len() as u64 <= length)
    }

    /// None if it is missing or damaged, or if addresses or lengths do not have 8 bytes.
    pub(crate) fn find(file: &dyn Storage, length: u64) -> Result<Option<Self>> {
        Ok(Self::locate(file, length)?.and_then(|(base, bytes)| Self::parse(base, &bytes)))
    }

    /// The position of the signature, and the bytes from there on.
    pub(super) fn locate(file: &dyn Storage, length: u64) -> Result<Option<(u64, Vec<u8>)>> {
        for base in Self::positions(length) {
            let bytes = file.read_vec(base, MAX_LENGTH.min(length - base))?;
            if bytes.starts_with(&SIGNATURE) {
                return Ok(Some((base, bytes)));
            } else if bytes.starts_with(&crate::UNFINISHED) {
                break;
            }
        }
        Ok(None)
    }

    pub(crate) fn parse(base: u64, bytes: &[u8]) -> Option<Self> {
        let fields = Fields::of(*bytes.get(SIGNATURE.len()).filter(|&&version| version <= 3)?);
        let this = Self { base, bytes: bytes.get(..fields.length)?.into() };
        (bytes[fields.sizes..][..2] == [8, 8] && this == this.clone().checksummed()).then_some(this)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The position after the last byte that belongs to the HDF5 file.
    pub(crate) fn end(&self) -> u64 {
        // The two bases differ if a user block was put in front afterwards.
        let fields = self.fields();
        self.word(fields.end()).wrapping_sub(self.word(fields.base)).wrapping_add(self.base)
    }

    /// The address of the root group's header.
    pub(crate) fn root(&self) -> u64 {
        self.word(self.fields().root)
    }

    /// Whether the library refuses the file because a writer has not closed it.
    pub(crate) fn is_marked_open(&self) -> bool {
        self.bytes[SIGNATURE.len()] == 3 && self.bytes[FLAGS] != 0
    }

    pub(crate) fn marked_closed(mut self) -> Self {
        if self.is_marked_open() {
            self.bytes[FLAGS] = 0;
        }
        self.checksummed()
    }

    pub(crate) fn with_end(mut self, end: u64) -> Self {
        let fields = self.fields();
        self.set_word(fields.base, self.base);
        self.set_word(fields.end(), end);
        self.checksummed()
    }

    pub(crate) fn with_root(mut self, root: u64) -> Self {
        let fields = self.fields();
        self.set_word(fields.root, root);
        // Old versions go on with a cache of the root's symbol table.
        self.bytes[fields.root + 8..].fill(0);
        self.checksummed()
    }

    fn fields(&self) -> Fields {
        Fields::of(self.bytes[SIGNATURE.len()])
    }

    fn word(&self, position: usize) -> u64 {
        number(&self.bytes[position..][..8])
    }

    fn set_word(&mut self, position: usize, value: u64) {
        self.bytes[position..][..8].copy_from_slice(&value.to_le_bytes());
    }

    fn checksummed(mut self) -> Self {
        if self.fields().has_checksum
            && let Some((covered, checksum)) = self.bytes.split_last_chunk_mut()
        {
            *checksum = lookup3(covered).to_le_bytes();
        }
        self
    }
}
