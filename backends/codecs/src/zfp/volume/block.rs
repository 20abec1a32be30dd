//! From the leading bit planes of a 4×4×4 block to its 32-bit integers.
//!
//! Each step works on whole rows in a fixed order, so that it compiles to the vector instructions of the caller.

#![allow(clippy::inline_always, reason = "they have to share the vector instructions of their caller")]

use std::num::Wrapping;

pub(super) const CELLS: usize = 64;
pub(super) const MAX_PLANES: usize = 32;

/// The cell of each coefficient in a stream, where they go by rising frequency.
const CELL_OF: [u8; CELLS] = [
    0, 1, 4, 16, 20, 17, 5, 2, 8, 32, 21, 6, 18, 24, 9, 33, 36, 3, 12, 48, 22, 25, 37, 40, 34, 10, 7, 19, 28,
    13, 49, 52, 41, 38, 26, 23, 29, 53, 11, 35, 44, 14, 50, 56, 42, 27, 39, 45, 30, 54, 57, 60, 51, 15, 43,
    46, 58, 61, 55, 31, 62, 59, 47, 63,
];

/// Coefficients are in base -2, where these digits count as negative.
const NEGATIVE_DIGITS: u32 = 0xaaaa_aaaa;

/// A place in a stream. Beyond the end it gives zeros, so the caller checks where it has ended.
pub(super) struct Bits<'a> {
    pub(super) words: &'a [u64],
    pub(super) position: usize,
}

impl Bits<'_> {
    /// The next 64 bits.
    #[inline(always)]
    pub(super) fn peek(&self) -> u64 {
        let word =
            |ahead: usize| u128::from(self.words.get(self.position / 64 + ahead).copied().unwrap_or(0));
        ((word(0) | word(1) << 64) >> (self.position % 64)) as u64
    }
}

/// Reads a block that keeps `count` planes, at most [`MAX_PLANES`].
#[inline(always)]
pub(super) fn decode(bits: &mut Bits<'_>, count: usize) -> [i32; CELLS] {
    let mut planes = [0; MAX_PLANES];
    let known = read_planes(bits, &mut planes[MAX_PLANES - count..]);
    let mut halves = [[0; MAX_PLANES]; 2];
    for (half, rows) in halves.iter_mut().enumerate().take(known.div_ceil(MAX_PLANES)) {
        *rows = transpose(&planes.map(|plane| (plane >> (MAX_PLANES * half)) as u32));
    }
    let mut block = [0; CELLS];
    for (&cell, &digits) in CELL_OF.iter().zip(halves.as_flattened()) {
        block[usize::from(cell)] = digits;
    }
    let block = block.map(|digits| (digits ^ NEGATIVE_DIGITS).wrapping_sub(NEGATIVE_DIGITS) as i32);
    lift(&lift(&lift(&block)))
}

/// Fills `planes` from the last, and gives the number of leading coefficients that may not be zero.
///
/// A plane begins with a bit for each coefficient that is known from those before. While a set bit follows, it goes
/// on with zeros up to the next coefficient whose bit is set. That of the last coefficient is implied.
#[inline(always)]
fn read_planes(bits: &mut Bits<'_>, planes: &mut [u64]) -> usize {
    let (mut known, mut of_known) = (0, 0);
    for plane in planes.iter_mut().rev() {
        let mut set = bits.peek() & of_known;
        bits.position += known;
        while known < CELLS {
            let ahead = bits.peek();
            if ahead & 1 == 0 {
                bits.position += 1;
                break;
            }
            let next = (known + (ahead >> 1).trailing_zeros() as usize).min(CELLS - 1);
            bits.position += 1 + next - known + usize::from(next < CELLS - 1);
            (known, of_known) = (next + 1, u64::MAX >> (CELLS - 1 - next));
            set |= 1 << next;
        }
        *plane = set;
    }
    known
}

/// Transposes a square of bits.
#[inline(always)]
fn transpose(rows: &[u32; 32]) -> [u32; 32] {
    trade::<1>(&trade::<2>(&trade::<4>(&trade::<8>(&trade::<16>(rows)))))
}

/// Has the rows of the two halves trade runs of `WIDTH` bits, and interleaves them.
#[inline(always)]
fn trade<const WIDTH: u32>(rows: &[u32; 32]) -> [u32; 32] {
    let (even_runs, mut traded) = (u32::MAX / ((1 << WIDTH) + 1), [0; 32]);
    for (number, pair) in traded.as_chunks_mut().0.iter_mut().enumerate() {
        let (upper, lower) = (rows[number], rows[16 + number]);
        let difference = ((upper >> WIDTH) ^ lower) & even_runs;
        *pair = [upper ^ (difference << WIDTH), lower ^ difference];
    }
    traded
}

/// Undoes the transform along the slowest axis, and makes that the fastest.
#[inline(always)]
fn lift(block: &[i32; CELLS]) -> [i32; CELLS] {
    let mut lifted = [0; CELLS];
    for (number, line) in lifted.as_chunks_mut().0.iter_mut().enumerate() {
        let [mean, slope, curve, twist] = [0, 16, 32, 48].map(|start| Wrapping(block[start + number]));
        let slope = slope + (twist >> 1);
        let twist = twist - (slope >> 1);
        let (inner, outer) = ((mean + curve, slope + twist), (mean - curve, twist - slope));
        *line =
            [outer.0 - outer.1, inner.0 + inner.1, inner.0 - inner.1, outer.0 + outer.1].map(|cell| cell.0);
    }
    lifted
}
