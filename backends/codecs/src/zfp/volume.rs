//! Decoding volumes of floats, straight into an array of any row strides.
//!
//! A block is an exponent and the leading bit planes of integers as wide as its floats. At the usual tolerances there
//! are so few planes that 32 bits do for doubles too. Such blocks are decoded here, in half the time that the library
//! takes and to the same bits; it gets the others.

mod block;

use bytemuck::Pod;
use ndarray::{ArrayViewMut3, Axis};
use openpmd_core::Element;
use zfp_rs::codec::block::decode_block;
use zfp_rs::{ZfpBitStreamRef, ZfpConfig, ZfpDimensionality, ZfpMode, ZfpScalar};

use self::block::{Bits, CELLS, MAX_PLANES};
use super::{WORD, Zfp};

const SIDE: usize = 4;

pub(super) trait Float: Element + ZfpScalar + Pod {
    const EXPONENT_BITS: usize;
    /// Up to this many planes, nothing reaches the bits below the leading 32.
    const NARROW_PLANES: usize;

    /// For a normal number.
    fn power_of_two(exponent: i64) -> Self;
    fn times(self, integer: i32) -> Self;
}

impl Float for f32 {
    const EXPONENT_BITS: usize = 8;
    const NARROW_PLANES: usize = MAX_PLANES;

    fn power_of_two(exponent: i64) -> Self {
        Self::from_bits(((exponent + 127) as u32) << 23)
    }

    fn times(self, integer: i32) -> Self {
        self * integer as Self
    }
}

impl Float for f64 {
    const EXPONENT_BITS: usize = 11;
    // The inverse transform shifts two bits out at the bottom along each axis.
    const NARROW_PLANES: usize = MAX_PLANES - 2 * 3;

    fn power_of_two(exponent: i64) -> Self {
        Self::from_bits(((exponent + 1023) as u64) << 52)
    }

    fn times(self, integer: i32) -> Self {
        self * Self::from(integer)
    }
}

/// The shape in C order, if the stream is a volume whose blocks have no budget of bits.
pub(super) fn shape(zfp: &Zfp) -> Option<[usize; 3]> {
    let [width, height, depth, _] = zfp.field.dims;
    let is_suited = zfp.sides().count() == 3
        && matches!(zfp.config.mode(), ZfpMode::FixedAccuracy | ZfpMode::FixedPrecision);
    is_suited.then_some([depth, height, width])
}

/// Fills `values`, whose rows are packed, and gives the number of bytes that were used.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
pub(super) fn decode<T: Float>(zfp: &Zfp, words: &[u64], mut values: ArrayViewMut3<'_, T>) -> Option<usize> {
    let (mut bits, width) = (Bits { words, position: 0 }, values.dim().2);
    for mut slab in values.axis_chunks_iter_mut(Axis(0), SIDE) {
        for mut strip in slab.axis_chunks_iter_mut(Axis(1), SIDE) {
            // Rows beyond the array stay empty.
            let (height, mut rows) = (strip.dim().1, <[&mut [T]; SIDE * SIDE]>::default());
            for (number, row) in strip.rows_mut().into_iter().enumerate() {
                rows[number / height * SIDE + number % height] = row.into_slice()?;
            }
            for x in (0..width).step_by(SIDE) {
                match read_header::<T>(&mut bits, &zfp.config) {
                    Block::Narrow { planes, scale } => {
                        put(&mut rows, x, &block::decode(&mut bits, planes), |integer| scale.times(integer))
                    }
                    Block::Wide => put(&mut rows, x, &decode_wide(&mut bits, &zfp.config)?, |value| value),
                    Block::Zero => put(&mut rows, x, &[(); CELLS], |()| T::zeroed()),
                }
            }
        }
    }
    Some(bits.position.div_ceil(8 * WORD) * WORD)
}

#[inline(always)]
#[allow(clippy::inline_always, reason = "it has to share the vector instructions of its caller")]
fn put<S: Copy, T: Copy>(
    rows: &mut [&mut [T]; SIDE * SIDE],
    x: usize,
    block: &[S; CELLS],
    value: impl Fn(S) -> T,
) {
    for (row, cells) in rows.iter_mut().zip(block.as_chunks::<SIDE>().0) {
        let rest = row.get_mut(x..).unwrap_or_default();
        match rest.first_chunk_mut() {
            Some(whole) => *whole = cells.map(&value),
            None => put_short_row(cells.map(&value), rest),
        }
    }
}

/// If this were inlined, the compiler would make one call of `memcpy` serve whole rows too, which is slow for them.
#[inline(never)]
fn put_short_row<T: Copy>(row: [T; SIDE], cells: &mut [T]) {
    cells.copy_from_slice(&row[..cells.len()]);
}

enum Block<T> {
    /// Its values are integers of this many planes, times the scale.
    Narrow {
        planes: usize,
        scale: T,
    },
    Wide,
    Zero,
}

/// Leaves the header of a wide block unread.
#[inline]
fn read_header<T: Float>(bits: &mut Bits<'_>, config: &ZfpConfig) -> Block<T> {
    let (header, excess, width) = (bits.peek(), (1 << (T::EXPONENT_BITS - 1)) - 1, 8 * size_of::<T>() as i64);
    if header & 1 == 0 {
        bits.position += 1;
        return Block::Zero;
    }
    let exponent = ((header >> 1) as i64 & (2 * excess + 1)) - excess;
    // Each axis takes two guard planes.
    let planes = (exponent - i64::from(config.min_exp()) + 2 * (3 + 1)).clamp(0, width) as usize;
    let planes = planes.min(config.max_prec() as usize);
    // With a scale that is subnormal, the library rounds otherwise.
    if planes > T::NARROW_PLANES || exponent - (width - 2) <= -excess {
        return Block::Wide;
    }
    bits.position += 1 + T::EXPONENT_BITS;
    Block::Narrow { planes, scale: T::power_of_two(exponent - 30) }
}

fn decode_wide<T: Float>(bits: &mut Bits<'_>, config: &ZfpConfig) -> Option<[T; CELLS]> {
    let (mut stream, mut values) = (ZfpBitStreamRef::from_words(bits.words), [T::zeroed(); CELLS]);
    stream.seek_read(bits.position as u64);
    bits.position += decode_block(&mut stream, config, &mut values, ZfpDimensionality::D3).ok()?;
    Some(values)
}
