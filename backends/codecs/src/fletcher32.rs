//! The Fletcher-32 checksum, over big-endian 16-bit words.

use crate::error::ensure;
use crate::{CodecError, Result};

/// The bytes that a checksum adds.
pub const LENGTH: usize = 4;

/// The words summed side by side, and the rows of them whose sums fit in 32 bits.
const LANES: usize = 16;
const ROWS: usize = 256;

/// The checksum, in the form in which it follows the data.
pub fn checksum(bytes: &[u8]) -> [u8; LENGTH] {
    // End-around carry: the remainder by 65535, except that only zero gives zero.
    let fold = |sum: u64| if sum == 0 { 0 } else { (sum - 1) % 0xffff + 1 };
    let (mut sum, mut sum_of_sums) = (0u64, 0u64);
    let (rows, rest) = bytes.as_chunks::<{ 2 * LANES }>();
    for rows in rows.chunks(ROWS) {
        let (mut sums, mut earlier) = ([0u32; LANES], [0u32; LANES]);
        for row in rows {
            for lane in 0..LANES {
                earlier[lane] += sums[lane];
                sums[lane] += u32::from(u16::from_be_bytes([row[2 * lane], row[2 * lane + 1]]));
            }
        }
        sum_of_sums += sum * (rows.len() * LANES) as u64;
        for lane in 0..LANES {
            sum += u64::from(sums[lane]);
            sum_of_sums += (LANES * earlier[lane] as usize + (LANES - lane) * sums[lane] as usize) as u64;
        }
        (sum, sum_of_sums) = (fold(sum), fold(sum_of_sums));
    }
    for word in rest.chunks(2) {
        sum += u64::from(u16::from_be_bytes([word[0], word.get(1).copied().unwrap_or(0)]));
        sum_of_sums += sum;
    }
    ((fold(sum_of_sums) << 16 | fold(sum)) as u32).to_le_bytes()
}

/// Holds the data against the checksum that follows it, and gives the data.
pub fn verify(stored: &[u8]) -> Result<&[u8]> {
    let (data, expected) =
        stored.split_last_chunk().ok_or(CodecError::Damaged("a Fletcher-32 checksum is missing"))?;
    ensure(checksum(data) == *expected, "a chunk fails its Fletcher-32 checksum")?;
    Ok(data)
}
