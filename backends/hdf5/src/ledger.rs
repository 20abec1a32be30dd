//! Our record of the boxes that were written to a dataset, and the value that marks its other cells.
//!
//! A ledger lies in file space that no HDF5 object owns. The dataset's comment points to it, which neither h5py
//! nor openPMD-api shows as an attribute or a child.

use std::fmt;

use openpmd_core::{Chunk, Datatype, Dims, Region, Result, Scalar, Storage, ValueRange};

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

    /// The boxes; none if the ledger is not there, as when the dataset was copied from another file.
    pub(crate) fn load(
        &self,
        file: &dyn Storage,
        datatype: Datatype,
        rank: usize,
    ) -> Result<Option<Vec<Chunk>>> {
        if file.require(self.address.saturating_add(self.length)).is_err() {
            return Ok(None);
        }
        let ledger = file.read_vec(self.address, self.length)?;
        Ok((crc32fast::hash(&ledger) == self.checksum).then(|| decode(&ledger, datatype, rank)).flatten())
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX} {} {} {} {}", self.address, self.length, self.checksum, self.full_volume)
    }
}

pub(crate) fn encode(boxes: &[Chunk], datatype: Datatype, rank: usize) -> Vec<u8> {
    let mut ledger = vec![rank as u8, datatype.size() as u8];
    for chunk in boxes {
        ledger.extend(bytemuck::cast_slice(chunk.region.offset()));
        ledger.extend(bytemuck::cast_slice(chunk.region.extent()));
        ledger.extend(chunk.writer.unwrap_or(UNKNOWN_WRITER).to_le_bytes());
        ledger.push(chunk.range.is_some().into());
        for bound in chunk.range.map_or([Scalar::zero(datatype); 2], |range| [range.min(), range.max()]) {
            ledger.extend(bound.as_bytes());
        }
    }
    ledger
}

fn decode(ledger: &[u8], datatype: Datatype, rank: usize) -> Option<Vec<Chunk>> {
    let size = datatype.size();
    let entries = ledger.strip_prefix(&[rank as u8, size as u8])?.chunks_exact(16 * rank + 5 + 2 * size);
    let chunk = |entry: &[u8]| {
        let (corners, rest) = entry.split_at(16 * rank);
        let numbers: Dims = corners.as_chunks().0.iter().map(|word| usize::from_le_bytes(*word)).collect();
        let (writer, rest) = rest.split_first_chunk()?;
        let (&has_range, bounds) = rest.split_first()?;
        let [min, max] = [0, size].map(|start| Scalar::from_bytes(datatype, &bounds[start..]));
        Some(Chunk {
            region: Region::new(&numbers[..rank], &numbers[rank..]),
            writer: Some(u32::from_le_bytes(*writer)).filter(|&writer| writer != UNKNOWN_WRITER),
            range: ValueRange::new(min, max).filter(|_| has_range != 0),
        })
    };
    entries.remainder().is_empty().then(|| entries.map(chunk).collect())?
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
