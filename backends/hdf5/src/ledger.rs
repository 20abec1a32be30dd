//! Our record of the boxes that were written to a dataset and of its checksums, and the value that marks its other cells.
//!
//! A ledger lies in file space that no HDF5 object owns. The dataset's comment points to it, which neither h5py
//! nor openPMD-api shows as an attribute or a child.

use std::fmt;

use openpmd_core::{Chunk, Datatype, Dims, Region, Result, Scalar, Storage, ValueRange};

use crate::library::StoredChunk;

const PREFIX: &str = "openPMD written boxes 1:";

const UNKNOWN_WRITER: u32 = u32::MAX;

/// The comment of a dataset of ours.
pub(crate) struct Pointer {
    pub(crate) address: u64,
    length: u64,
    checksum: u32,
    /// The number of cells of a dataset without holes; otherwise 0.
    pub(crate) full_volume: usize,
}

impl Pointer {
    pub(crate) fn new(address: u64, ledger: &[u8], full_volume: usize) -> Self {
        Self { address, length: ledger.len() as u64, checksum: crc32fast::hash(ledger), full_volume }
    }

    pub(crate) fn parse(comment: &str) -> Option<Self> {
        let mut words = comment.strip_prefix(PREFIX)?.split_ascii_whitespace();
        Some(Self {
            address: words.next()?.parse().ok()?,
            length: words.next()?.parse().ok()?,
            checksum: words.next()?.parse().ok()?,
            full_volume: words.next()?.parse().ok()?,
        })
    }

    /// None if the ledger is not there, as when the dataset was copied from another file.
    pub(crate) fn load(&self, file: &dyn Storage, datatype: Datatype, rank: usize) -> Result<Option<Ledger>> {
        if file.require(self.address.saturating_add(self.length)).is_err() {
            return Ok(None);
        }
        let ledger = file.read_vec(self.address, self.length)?;
        Ok((crc32fast::hash(&ledger) == self.checksum)
            .then(|| Ledger::decode(&ledger, datatype, rank))
            .flatten())
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX} {} {} {} {}", self.address, self.length, self.checksum, self.full_volume)
    }
}

pub(crate) struct Ledger {
    /// In the order of writing.
    pub(crate) boxes: Vec<Chunk>,
    /// The [`index_checksum`] of a chunked dataset.
    pub(crate) index_checksum: u32,
    /// A contiguous dataset is checked in slabs of this many rows. The last is padded to that length.
    pub(crate) rows_per_checksum: usize,
    /// The CRC-32 of the stored bytes of each chunk or slab, in C order. Empty if checksums were off.
    pub(crate) checksums: Vec<u32>,
}

impl Ledger {
    pub(crate) fn encode(&self, datatype: Datatype, rank: usize) -> Vec<u8> {
        let mut bytes = vec![rank as u8, datatype.size() as u8];
        bytes.extend(self.index_checksum.to_le_bytes());
        bytes.extend(self.rows_per_checksum.to_le_bytes());
        bytes.extend(self.checksums.len().to_le_bytes());
        bytes.extend(bytemuck::cast_slice(&self.checksums));
        for chunk in &self.boxes {
            bytes.extend(bytemuck::cast_slice(chunk.region.offset()));
            bytes.extend(bytemuck::cast_slice(chunk.region.extent()));
            bytes.extend(chunk.writer.unwrap_or(UNKNOWN_WRITER).to_le_bytes());
            bytes.push(chunk.range.is_some().into());
            for bound in chunk.range.map_or([Scalar::zero(datatype); 2], |range| [range.min(), range.max()]) {
                bytes.extend(bound.as_bytes());
            }
        }
        bytes
    }

    fn decode(bytes: &[u8], datatype: Datatype, rank: usize) -> Option<Self> {
        let size = datatype.size();
        let (index_checksum, rest) = bytes.strip_prefix(&[rank as u8, size as u8])?.split_first_chunk()?;
        let (rows, rest) = rest.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let (checksums, rest) = rest.split_at_checked(usize::from_le_bytes(*count).checked_mul(4)?)?;
        let entries = rest.chunks_exact(16 * rank + 5 + 2 * size);
        let chunk = |entry: &[u8]| {
            let (corners, rest) = entry.split_at(16 * rank);
            let numbers: Dims =
                corners.as_chunks().0.iter().map(|word| usize::from_le_bytes(*word)).collect();
            let (writer, rest) = rest.split_first_chunk()?;
            let (&has_range, bounds) = rest.split_first()?;
            let [min, max] = [0, size].map(|start| Scalar::from_bytes(datatype, &bounds[start..]));
            Some(Chunk {
                region: Region::new(&numbers[..rank], &numbers[rank..]),
                writer: Some(u32::from_le_bytes(*writer)).filter(|&writer| writer != UNKNOWN_WRITER),
                range: ValueRange::new(min, max).filter(|_| has_range != 0),
            })
        };
        Some(Self {
            boxes: entries.remainder().is_empty().then(|| entries.map(chunk).collect::<Option<_>>())??,
            index_checksum: u32::from_le_bytes(*index_checksum),
            rows_per_checksum: Some(usize::from_le_bytes(*rows)).filter(|&rows| rows > 0)?,
            checksums: checksums.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect(),
        })
    }
}

/// Covers what HDF5's index says about the chunks, which come in C order. That has no checksum of its own.
pub(crate) fn index_checksum(chunks: &[StoredChunk]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for StoredChunk { origin, place, skipped_filters } in chunks {
        hasher.update(bytemuck::cast_slice(origin));
        hasher.update(bytemuck::bytes_of(&[place.start, place.end, u64::from(*skipped_filters)]));
    }
    hasher.finalize()
}

/// What unwritten cells hold: a NaN or an extreme integer, with bits that no program is likely to write. A zero
/// or an ordinary NaN that another program puts into a hole can therefore be seen.
pub(crate) fn hole_marker(datatype: Datatype) -> Scalar {
    const NAN_32: u128 = 0x7fc0_4f50;
    const NAN_64: u128 = 0x7ff8_0000_4f50_4d44;
    const NAN_80: u128 = 0x7fff_c000_0000_4f50_4d44;
    let bits: u128 = match datatype {
        Datatype::Bool => 0,
        Datatype::Char | Datatype::I8 => 0x80,
        Datatype::U8 => 0xff,
        Datatype::I16 => 0x8000,
        Datatype::U16 => 0xffff,
        Datatype::I32 => 0x8000_4f50,
        Datatype::U32 => 0xffff_4f50,
        Datatype::I64 => 0x8000_0000_4f50_4d44,
        Datatype::U64 => 0xffff_ffff_4f50_4d44,
        Datatype::F16 => 0x7e4f,
        Datatype::F32 => NAN_32,
        Datatype::F64 => NAN_64,
        Datatype::ComplexF32 => NAN_32 << 32 | NAN_32,
        Datatype::ComplexF64 => NAN_64 << 64 | NAN_64,
        Datatype::LongDouble | Datatype::ComplexLongDouble => NAN_80,
    };
    Scalar::from_bytes(datatype, bytemuck::bytes_of(&[bits; 2]))
}

/// Narrow integers have no value to spare.
pub(crate) fn is_marker_distinctive(datatype: Datatype) -> bool {
    datatype.is_float() || datatype.size() >= 4
}
