//! The mark that tells whether another program has written to a file since we did.
//!
//! It lies just beyond the end of the HDF5 addresses. Readers never look there and copies keep it, but the HDF5
//! library cuts it off whenever it flushes or closes a file that is open for writing.

use openpmd_core::{Result, Storage};

use crate::image::Image;

const MAGIC: u64 = u64::from_le_bytes(*b"oPMDseal");

pub(crate) const LENGTH: u64 = 24;

/// The seal for the address `end`. It vouches for the ledgers from the address `trusted_from` on.
pub(crate) fn encode(end: u64, trusted_from: u64) -> [u8; LENGTH as usize] {
    bytemuck::cast([MAGIC, end, trusted_from])
}

/// The address from which the ledgers of an open file are up to date; none if it has no seal.
pub(crate) fn trusted_from(image: &Image) -> Result<Option<u64>> {
    let (end, mut words) = (image.end(), [0u64; 3]);
    if image.length.saturating_sub(end) < LENGTH {
        return Ok(None);
    }
    image.file.read_at(end, bytemuck::bytes_of_mut(&mut words))?;
    Ok((words[..2] == [MAGIC, end]).then_some(words[2]))
}
