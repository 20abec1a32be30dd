//! The shuffles for 32 items at a time. Both give the number of items done: none without AVX2.
//!
//! Each half of `N` vectors holds 16 items. Interleaving the first vectors with the last rotates the bits of
//! every byte's position by one, so four such rounds sort by plane, and log2(`N`) more restore the items.

use std::arch::x86_64::{
    __m128i, __m256i, _mm_cvtsi32_si128, _mm256_and_si256, _mm256_castsi256_si128, _mm256_extracti128_si256,
    _mm256_set_m128i, _mm256_set1_epi8, _mm256_setzero_si256, _mm256_sll_epi16, _mm256_srl_epi16,
    _mm256_unpackhi_epi8, _mm256_unpacklo_epi8, _mm256_xor_si256,
};

use bytemuck::{bytes_of, pod_read_unaligned};

use super::BIT_SWAPS;

const ITEMS: usize = 32;

pub(super) fn split<const N: usize, const BITS: bool>(items: &[u8], planes: &mut [u8]) -> usize {
    // SAFETY: the processor has AVX2.
    if is_x86_feature_detected!("avx2") { unsafe { split_vectors::<N, BITS>(items, planes) } } else { 0 }
}

pub(super) fn join<const N: usize, const BITS: bool>(planes: &[u8], items: &mut [u8]) -> usize {
    // SAFETY: the processor has AVX2.
    if is_x86_feature_detected!("avx2") { unsafe { join_vectors::<N, BITS>(planes, items) } } else { 0 }
}

#[target_feature(enable = "avx2")]
fn split_vectors<const N: usize, const BITS: bool>(items: &[u8], planes: &mut [u8]) -> usize {
    let count = items.len() / N;
    for (group, items) in items.chunks_exact(ITEMS * N).enumerate() {
        let half = |number: usize| pod_read_unaligned::<__m128i>(&items[16 * number..][..16]);
        let mut vectors = [_mm256_setzero_si256(); N];
        for (number, vector) in vectors.iter_mut().enumerate() {
            *vector = _mm256_set_m128i(half(N + number), half(number));
        }
        for _ in 0..4 {
            vectors = interleave(vectors);
        }
        if BITS {
            transpose_bits(&mut vectors);
        }
        for (plane, vector) in vectors.iter().enumerate() {
            planes[plane * count + group * ITEMS..][..ITEMS].copy_from_slice(bytes_of(vector));
        }
    }
    count - count % ITEMS
}

#[target_feature(enable = "avx2")]
fn join_vectors<const N: usize, const BITS: bool>(planes: &[u8], items: &mut [u8]) -> usize {
    let count = items.len() / N;
    for (group, items) in items.chunks_exact_mut(ITEMS * N).enumerate() {
        let mut vectors = [_mm256_setzero_si256(); N];
        for (plane, vector) in vectors.iter_mut().enumerate() {
            *vector = pod_read_unaligned(&planes[plane * count + group * ITEMS..][..ITEMS]);
        }
        if BITS {
            transpose_bits(&mut vectors);
        }
        for _ in 0..N.ilog2() {
            vectors = interleave(vectors);
        }
        for (number, &vector) in vectors.iter().enumerate() {
            let (low, high) = (_mm256_castsi256_si128(vector), _mm256_extracti128_si256::<1>(vector));
            items[16 * number..][..16].copy_from_slice(bytes_of(&low));
            items[16 * (N + number)..][..16].copy_from_slice(bytes_of(&high));
        }
    }
    count - count % ITEMS
}

#[inline]
#[target_feature(enable = "avx2")]
fn interleave<const N: usize>(vectors: [__m256i; N]) -> [__m256i; N] {
    let mut mixed = vectors;
    for pair in 0..N / 2 {
        mixed[2 * pair] = _mm256_unpacklo_epi8(vectors[pair], vectors[N / 2 + pair]);
        mixed[2 * pair + 1] = _mm256_unpackhi_epi8(vectors[pair], vectors[N / 2 + pair]);
    }
    mixed
}

#[inline]
#[target_feature(enable = "avx2")]
fn transpose_bits<const N: usize>(rows: &mut [__m256i; N]) {
    for (side, mask) in BIT_SWAPS {
        let (shift, mask) = (_mm_cvtsi32_si128(side as i32), _mm256_set1_epi8(mask as i8));
        for pair in 0..N / 2 {
            let row = pair / side * 2 * side + pair % side;
            let shifted = _mm256_srl_epi16(rows[row], shift);
            let differing = _mm256_and_si256(_mm256_xor_si256(shifted, rows[row + side]), mask);
            rows[row + side] = _mm256_xor_si256(rows[row + side], differing);
            rows[row] = _mm256_xor_si256(rows[row], _mm256_sll_epi16(differing, shift));
        }
    }
}
