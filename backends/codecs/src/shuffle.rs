//! Shuffles: the like bytes or bits of all elements, brought together in planes.
//!
//! Each function panics if its slices differ in length, or if `size`, the bytes of an element, is zero.

#[cfg(target_arch = "x86_64")]
mod avx2;

/// Byte 0 of all elements, then byte 1, and so on. Bytes after the last whole element stay where they are.
pub fn shuffle(size: usize, elements: &[u8], planes: &mut [u8]) {
    let (elements, planes) = whole_items(size, elements, planes);
    match size {
        1 => planes.copy_from_slice(elements),
        2 => split::<2, false>(elements, planes),
        4 => split::<4, false>(elements, planes),
        8 => split::<8, false>(elements, planes),
        16 => split::<16, false>(elements, planes),
        _ => transpose(elements, size, planes),
    }
}

/// Undoes [`shuffle`].
pub fn unshuffle(size: usize, planes: &[u8], elements: &mut [u8]) {
    let (planes, elements) = whole_items(size, planes, elements);
    match size {
        1 => elements.copy_from_slice(planes),
        2 => join::<2, false>(planes, elements),
        4 => join::<4, false>(planes, elements),
        8 => join::<8, false>(planes, elements),
        16 => join::<16, false>(planes, elements),
        _ => transpose(planes, planes.len() / size, elements),
    }
}

/// Bit 0 of all elements, then bit 1, and so on. Bytes after the last eight whole elements stay where they are.
pub(crate) fn shuffle_bits(size: usize, elements: &[u8], planes: &mut [u8], scratch: &mut [u8]) {
    let (elements, planes) = whole_items(8 * size, elements, planes);
    let (bytes, count) = (&mut scratch[..elements.len()], (elements.len() / size).max(1));
    shuffle(size, elements, bytes);
    for (from, to) in bytes.chunks(count).zip(planes.chunks_mut(count)) {
        split::<8, true>(from, to);
    }
}

/// Undoes [`shuffle_bits`].
pub(crate) fn unshuffle_bits(size: usize, planes: &[u8], elements: &mut [u8], scratch: &mut [u8]) {
    let (planes, elements) = whole_items(8 * size, planes, elements);
    let (bytes, count) = (&mut scratch[..planes.len()], (planes.len() / size).max(1));
    for (from, to) in planes.chunks(count).zip(bytes.chunks_mut(count)) {
        join::<8, true>(from, to);
    }
    unshuffle(size, bytes, elements);
}

/// Copies what follows the last whole item, and gives the rest.
fn whole_items<'a, 'b>(size: usize, from: &'a [u8], to: &'b mut [u8]) -> (&'a [u8], &'b mut [u8]) {
    let whole = from.len() - from.len() % size;
    to[whole..].copy_from_slice(&from[whole..]);
    (&from[..whole], &mut to[..whole])
}

fn transpose(from: &[u8], width: usize, to: &mut [u8]) {
    let height = from.len() / width.max(1);
    for (row, bytes) in from.chunks(width.max(1)).enumerate() {
        for (column, &byte) in bytes.iter().enumerate() {
            to[column * height + row] = byte;
        }
    }
}

/// Deals items of `N` bytes out to `N` planes. With `BITS`, each is first transposed as 8 by 8 bits.
fn split<const N: usize, const BITS: bool>(items: &[u8], planes: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    let done = avx2::split::<N, BITS>(items, planes);
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    let items = items.as_chunks::<N>().0;
    for (number, &item) in items.iter().enumerate().skip(done) {
        let item = if BITS { transpose_bits(item) } else { item };
        for (plane, byte) in item.into_iter().enumerate() {
            planes[plane * items.len() + number] = byte;
        }
    }
}

/// Undoes [`split`].
fn join<const N: usize, const BITS: bool>(planes: &[u8], items: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    let done = avx2::join::<N, BITS>(planes, items);
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    let count = items.len() / N;
    for (number, item) in items.as_chunks_mut::<N>().0.iter_mut().enumerate().skip(done) {
        let bytes = std::array::from_fn(|plane| planes[plane * count + number]);
        *item = if BITS { transpose_bits(bytes) } else { bytes };
    }
}

/// Transposing 8 by 8 bits swaps squares of these sides across the diagonal. The mask picks every other one.
const BIT_SWAPS: [(usize, u8); 3] = [(1, 0x55), (2, 0x33), (4, 0x0f)];

fn transpose_bits<const N: usize>(mut rows: [u8; N]) -> [u8; N] {
    for (side, mask) in BIT_SWAPS {
        for row in (0..N).filter(|row| row & side == 0) {
            let differing = (rows[row] >> side ^ rows[row + side]) & mask;
            rows[row + side] ^= differing;
            rows[row] ^= differing << side;
        }
    }
    rows
}
