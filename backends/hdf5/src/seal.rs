//! The mark that ends each commit, and tells whether another program has written to the file since.
//!
//! It lies just beyond the end of the HDF5 addresses. Readers never look there and copies keep it, but the HDF5
//! library cuts it off whenever it flushes or closes a file that is open for writing.

use openpmd_core::{Result, Storage};

use crate::structures::IndexPlace;

const MAGIC: [u8; 8] = *b"oPMDseal";

pub(crate) const LENGTH: u64 = 64;

/// The bytes that are searched at a time.
const WINDOW: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Seal {
    /// Its own position.
    pub(crate) end: u64,
    /// No other program has had the file open for writing since the objects from this address on were made.
    pub(crate) trusted_from: u64,
    /// The address of the root group.
    pub(crate) root: u64,
    /// None if the library has made `/data`, or that has no links.
    pub(crate) index: Option<IndexPlace>,
}

impl Seal {
    pub(crate) fn encode(&self) -> [u8; LENGTH as usize] {
        let [heap, tree, used, checksum] =
            self.index.map_or([0; 4], |index| [index.heap, index.tree, index.used, index.checksum.into()]);
        let mut bytes: [u8; _] = bytemuck::cast([
            u64::from_le_bytes(MAGIC),
            self.end,
            self.trusted_from,
            self.root,
            heap,
            tree,
            used,
            checksum,
        ]);
        let (covered, checksum) = bytes.split_at_mut(LENGTH as usize - 4);
        checksum.copy_from_slice(&crc32fast::hash(covered).to_le_bytes());
        bytes
    }

    /// The seal at a position of a file that has `length` bytes, if there is one.
    pub(crate) fn at(file: &dyn Storage, position: u64, length: u64) -> Result<Option<Self>> {
        if length.saturating_sub(position) < LENGTH {
            return Ok(None);
        }
        let mut words = [0u64; 8];
        file.read_at(position, bytemuck::bytes_of_mut(&mut words))?;
        let [_, _, trusted_from, root, heap, tree, used, checksum] = words;
        let index = (used > 0).then_some(IndexPlace { heap, tree, used, checksum: checksum as u32 });
        let seal = Self { end: position, trusted_from, root, index };
        Ok((seal.encode() == bytemuck::bytes_of(&words)).then_some(seal))
    }

    /// The last whole seal in the last `reach` bytes of a file.
    pub(crate) fn last(file: &dyn Storage, length: u64, reach: u64) -> Result<Option<Self>> {
        for window in (length.saturating_sub(reach) / WINDOW..length.div_ceil(WINDOW)).rev() {
            let start = window * WINDOW;
            let bytes = file.read_vec(start, (WINDOW + LENGTH).min(length - start))?;
            for offset in memchr::memmem::rfind_iter(&bytes, &MAGIC) {
                let position = start + offset as u64;
                if bytes[offset + MAGIC.len()..].starts_with(&position.to_le_bytes())
                    && let Some(seal) = Self::at(file, position, length)?
                {
                    return Ok(Some(seal));
                }
            }
        }
        Ok(None)
    }
}
