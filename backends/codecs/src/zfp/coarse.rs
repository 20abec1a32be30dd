//! Decoding doubles with ZFP's 32-bit integer decoder, where that gives the same bits.
//!
//! A block of doubles is an exponent and the leading bit planes of 64-bit integers. At the usual tolerances
//! there are so few planes that the lower halves stay zero throughout, and the narrow decoder is faster.

use ndarray::{ArrayViewMut3, Axis};
use zfp_rs::codec::block::decode_block;
use zfp_rs::{ZfpBitStreamRef, ZfpConfig, ZfpDimensionality, ZfpMode, ZfpScalarType};

use super::{WORD, Zfp};

const SIDE: usize = 4;
const CELLS: usize = SIDE * SIDE * SIDE;

const EXPONENT_BITS: u32 = 11;
const EXPONENT_BIAS: i64 = 1023;

/// The shape in C order, if [`decode`] takes this stream: a volume of doubles whose blocks have no budget of bits.
pub(super) fn shape(zfp: &Zfp) -> Option<[usize; 3]> {
    let [width, height, depth, _] = zfp.field.dims;
    let is_suited = zfp.field.scalar_type == ZfpScalarType::F64
        && zfp.sides().count() == 3
        && matches!(zfp.config.mode(), ZfpMode::FixedAccuracy | ZfpMode::FixedPrecision);
    is_suited.then_some([depth, height, width])
}

/// Fills `values`, whose rows are packed, and gives the number of bytes that were used.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(super) fn decode(zfp: &Zfp, words: &[u64], mut values: ArrayViewMut3<'_, f64>) -> Option<usize> {
    let (mut stream, width) = (ZfpBitStreamRef::from_words(words), values.dim().2);
    let (mut integers, mut doubles) = ([0; CELLS], [0.0; CELLS]);
    for mut slab in values.axis_chunks_iter_mut(Axis(0), SIDE) {
        for mut strip in slab.axis_chunks_iter_mut(Axis(1), SIDE) {
            // Rows beyond the array stay empty.
            let (height, mut rows) = (strip.dim().1, <[&mut [f64]; SIDE * SIDE]>::default());
            for (number, row) in strip.rows_mut().into_iter().enumerate() {
                rows[number / height * SIDE + number % height] = row.into_slice()?;
            }
            for x in (0..width).step_by(SIDE) {
                match next_block(&mut stream, &zfp.config, &mut integers, &mut doubles)? {
                    Block::Narrow(scale) => {
                        put(&mut rows, x, &integers, |integer| scale * f64::from(integer))
                    }
                    Block::Wide => put(&mut rows, x, &doubles, |value| value),
                    Block::Zero => put(&mut rows, x, &doubles, |_| 0.0),
                }
            }
        }
    }
    Some((stream.read_pos() as usize).div_ceil(8 * WORD) * WORD)
}

#[inline(always)]
#[allow(clippy::inline_always, reason = "it has to share the vector instructions of its caller")]
fn put<T: Copy>(
    rows: &mut [&mut [f64]; SIDE * SIDE],
    x: usize,
    block: &[T; CELLS],
    value: impl Fn(T) -> f64,
) {
    for (row, cells) in rows.iter_mut().zip(block.as_chunks::<SIDE>().0) {
        let rest = row.get_mut(x..).unwrap_or_default();
        match rest.first_chunk_mut() {
            Some(whole) => *whole = cells.map(&value),
            None => put_short_row(cells.map(&value), rest),
        }
    }
}

/// Inlined, this is merged with the copy of a whole row into a call, which takes a tenth of the time.
#[inline(never)]
fn put_short_row(row: [f64; SIDE], cells: &mut [f64]) {
    cells.copy_from_slice(&row[..cells.len()]);
}

/// Where the values of a block are.
enum Block {
    /// In the integers, times this.
    Narrow(f64),
    /// In the doubles.
    Wide,
    Zero,
}

fn next_block(
    stream: &mut ZfpBitStreamRef<'_>,
    config: &ZfpConfig,
    integers: &mut [i32; CELLS],
    doubles: &mut [f64; CELLS],
) -> Option<Block> {
    let start = stream.read_pos();
    if !stream.read_bit() {
        return Some(Block::Zero);
    }
    let exponent = stream.read_bits(EXPONENT_BITS) as i64 - EXPONENT_BIAS;
    // Each axis takes two guard planes, and its inverse transform shifts two bits out at the bottom.
    let planes = (exponent - i64::from(config.min_exp()) + 2 * (3 + 1)).min(config.max_prec().into());
    let is_narrow = (1..=32 - 2 * 3).contains(&planes);
    // With a scale that is subnormal, the wide decoder rounds otherwise.
    if !is_narrow || exponent - 62 <= -EXPONENT_BIAS {
        stream.seek_read(start);
        return decode_block(stream, config, doubles, ZfpDimensionality::D3).ok().map(|_| Block::Wide);
    }
    decode_block(stream, &ZfpConfig::fixed_precision(planes as u32), integers, ZfpDimensionality::D3).ok()?;
    Some(Block::Narrow(f64::from_bits(((exponent - 30 + EXPONENT_BIAS) as u64) << 52)))
}
