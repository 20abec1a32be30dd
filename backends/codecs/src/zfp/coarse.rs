//! Decoding doubles with ZFP's 32-bit integer decoder, where that gives the same bits.
//!
//! A block of doubles is an exponent and the leading bit planes of 64-bit integers. At the usual tolerances
//! there are so few planes that the lower halves stay zero throughout, and the narrow decoder is faster.

use zfp_rs::codec::block::decode_block;
use zfp_rs::{ZfpBitStreamRef, ZfpConfig, ZfpDimensionality, ZfpMode, ZfpScalarType};

use super::{WORD, Zfp};

const SIDE: usize = 4;
const CELLS: usize = SIDE * SIDE * SIDE;

const EXPONENT_BITS: u32 = 11;
const EXPONENT_BIAS: i64 = 1023;

/// Whether [`decode`] takes this stream: a volume of doubles whose blocks have no budget of bits.
pub(super) fn suits(zfp: &Zfp) -> bool {
    zfp.field.scalar_type == ZfpScalarType::F64
        && zfp.sides().count() == 3
        && matches!(zfp.config.mode(), ZfpMode::FixedAccuracy | ZfpMode::FixedPrecision)
}

/// Fills `values`, and gives the number of bytes that were used.
pub(super) fn decode(zfp: &Zfp, words: &[u64], values: &mut [f64]) -> Option<usize> {
    let [width, height, depth, _] = zfp.field.dims;
    let mut stream = ZfpBitStreamRef::from_words(words);
    let mut block = [0.0; CELLS];
    for z in (0..depth).step_by(SIDE) {
        for y in (0..height).step_by(SIDE) {
            for x in (0..width).step_by(SIDE) {
                next_block(&mut stream, &zfp.config, &mut block)?;
                for (number, row) in block.as_chunks::<SIDE>().0.iter().enumerate() {
                    let (z, y) = (z + number / SIDE, y + number % SIDE);
                    if z < depth && y < height {
                        let rest = &mut values[(z * height + y) * width..][x..width];
                        match rest.first_chunk_mut() {
                            Some(whole) => *whole = *row,
                            None => put_short_row(row, rest),
                        }
                    }
                }
            }
        }
    }
    Some((stream.read_pos() as usize).div_ceil(8 * WORD) * WORD)
}

/// Inlined, this is merged with the copy of a whole row into a call, which takes a tenth of the time.
#[inline(never)]
fn put_short_row(row: &[f64; SIDE], cells: &mut [f64]) {
    cells.copy_from_slice(&row[..cells.len()]);
}

fn next_block(stream: &mut ZfpBitStreamRef<'_>, config: &ZfpConfig, block: &mut [f64; CELLS]) -> Option<()> {
    let start = stream.read_pos();
    if !stream.read_bit() {
        block.fill(0.0);
        return Some(());
    }
    let exponent = stream.read_bits(EXPONENT_BITS) as i64 - EXPONENT_BIAS;
    // Each axis takes two guard planes, and its inverse transform shifts two bits out at the bottom.
    let planes = (exponent - i64::from(config.min_exp()) + 2 * (3 + 1)).min(config.max_prec().into());
    let is_narrow = (1..=32 - 2 * 3).contains(&planes);
    // With a scale that is subnormal, the wide decoder rounds otherwise.
    if !is_narrow || exponent - 62 <= -EXPONENT_BIAS {
        stream.seek_read(start);
        return decode_block(stream, config, block, ZfpDimensionality::D3).ok().map(drop);
    }
    let mut integers = [0i32; CELLS];
    decode_block(stream, &ZfpConfig::fixed_precision(planes as u32), &mut integers, ZfpDimensionality::D3)
        .ok()?;
    let scale = f64::from_bits(((exponent - 30 + EXPONENT_BIAS) as u64) << 52);
    for (value, integer) in block.iter_mut().zip(integers) {
        *value = scale * f64::from(integer);
    }
    Some(())
}
