//! The structures of the HDF5 format that we handle ourselves.
//!
//! The library would change those above the iterations in place, with many writes. We write new ones, and switch to
//! them with one. Their addresses and lengths have 8 bytes. Others we only read (`parse`). All addresses here count
//! from the superblock.

mod header;
mod index;
mod lookup3;
mod parse;
mod superblock;

use openpmd_core::{Error, Result, Storage};

pub(crate) use self::header::{Link, Target, attribute_messages, push_body, push_group};
pub(crate) use self::index::{Index, IndexPlace};
use self::lookup3::lookup3;
pub(crate) use self::parse::{Collection, Format, Header, RawFile};
pub(crate) use self::superblock::Superblock;

const UNDEFINED: u64 = u64::MAX;

/// Bytes that will be added to a file.
pub(crate) struct Tail {
    /// The address of the first.
    pub(crate) start: u64,
    pub(crate) bytes: Vec<u8>,
}

impl Tail {
    pub(crate) fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Adds a structure and its checksum, and gives its address.
    fn push(&mut self, parts: &[&[u8]]) -> u64 {
        let (address, bytes) = (self.end(), parts.concat());
        self.bytes.extend(&bytes);
        self.bytes.extend(lookup3(&bytes).to_le_bytes());
        address
    }

    /// Makes the last structure, which lies at `address`, take `length` bytes.
    fn pad(&mut self, address: u64, length: usize) {
        self.bytes.resize((address - self.start) as usize + length, 0);
    }
}

/// A file, by the addresses that its structures use.
#[derive(Clone, Copy)]
pub(crate) struct Addressed<'a> {
    pub(crate) file: &'a dyn Storage,
    /// The position of the superblock.
    pub(crate) base: u64,
}

impl Addressed<'_> {
    fn read(self, address: u64, length: u64) -> Result<Vec<u8>> {
        self.file.read_vec(self.base.saturating_add(address), length)
    }

    /// The `length` bytes of a structure of the index, which its checksum follows.
    fn read_checked(self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = self.read(address, length as u64 + 4)?;
        let checksum = bytes.split_off(length);
        if checksum == lookup3(&bytes).to_le_bytes() { Ok(bytes) } else { Err(self.damaged_index()) }
    }

    fn damaged_index(self) -> Error {
        Error::damaged(self.file.path(), "/data", "its list of iterations fails its checksum")
    }
}

/// A little-endian number of up to 8 bytes.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}
