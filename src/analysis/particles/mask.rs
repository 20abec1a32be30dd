//! Which rows of a piece have passed a test: one bit for each.

use multiversion::multiversion;

use super::quantity::numbers;
use crate::{Element, Number};

const BITS: usize = u64::BITS as usize;

pub(super) enum Mask {
    /// All of this many rows.
    Full(usize),
    /// The bits beyond the last row are clear.
    Bits(Vec<u64>),
}

impl Mask {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::Full(rows) => *rows,
            Self::Bits(words) => words.iter().map(|word| word.count_ones() as usize).sum(),
        }
    }

    /// Fills `out`, which has room for [`count`](Self::count) values, with those of the rows that passed.
    pub(super) fn gather<T: Element>(&self, bytes: &[u8], out: &mut [T]) {
        let size = size_of::<T>();
        match self {
            Self::Bits(words) if size_of_val(out) < bytes.len() => {
                let mut filled = 0;
                for (&(mut word), bytes) in words.iter().zip(bytes.chunks(BITS * size)) {
                    while word != 0 {
                        out[filled] = T::from_bytes(&bytes[word.trailing_zeros() as usize * size..][..size]);
                        filled += 1;
                        word &= word - 1;
                    }
                }
            }
            _ => out
                .iter_mut()
                .zip(bytes.chunks_exact(size))
                .for_each(|(cell, bytes)| *cell = T::from_bytes(bytes)),
        }
    }
}

/// The bits of `rows` rows, all set or all clear.
pub(super) fn uniform(rows: usize, is_set: bool) -> Vec<u64> {
    let word = |first: usize| if is_set { u64::MAX >> (BITS - BITS.min(rows - first)) } else { 0 };
    (0..rows).step_by(BITS).map(word).collect()
}

/// The bits of the packed values in `bytes` that pass `test`.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn passing<T: Element, F: Fn(Number) -> bool>(bytes: &[u8], test: F) -> Vec<u64> {
    let mut words = Vec::with_capacity(bytes.len().div_ceil(BITS * size_of::<T>()));
    for bytes in bytes.chunks(BITS * size_of::<T>()) {
        let mut word = 0;
        for (bit, number) in numbers::<T>(bytes).enumerate() {
            word |= u64::from(test(number)) << bit;
        }
        words.push(word);
    }
    words
}
