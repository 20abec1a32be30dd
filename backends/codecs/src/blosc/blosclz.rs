//! `BloscLZ`: runs of literal bytes, and matches with earlier output.
//!
//! A control byte below 32 starts a run of that many literals plus one. Otherwise its top three bits begin a
//! match's length, and the other five its distance.

use crate::Result;
use crate::error::ensure;

const MAX_LITERALS: usize = 32;
/// Distances are stored less one. This value says that two more bytes follow, to be added.
const FAR: usize = 8191;
/// Lengths are stored less two. This value says that more bytes follow, to be added.
const LONG: usize = 7;

pub(super) fn decompress(stored: &[u8], raw: &mut [u8]) -> Result<()> {
    let length = expand(stored, raw);
    ensure(length == Some(raw.len()), "a BloscLZ stream is invalid or has the wrong length")
}

fn expand(mut stored: &[u8], raw: &mut [u8]) -> Option<usize> {
    let mut filled = 0;
    // The top bits of the first byte are a marker.
    let mut control = byte(&mut stored)? % MAX_LITERALS;
    loop {
        if control < MAX_LITERALS {
            match (stored.first_chunk::<MAX_LITERALS>(), raw[filled..].first_chunk_mut()) {
                // One fixed move is faster than an exact one, and later output overwrites the excess.
                (Some(from), Some(to)) => *to = *from,
                _ => raw.get_mut(filled..=filled + control)?.copy_from_slice(stored.get(..=control)?),
            }
            stored = &stored[control + 1..];
            filled += control + 1;
        } else {
            let length = 2 + extended(control >> 5, LONG, &mut stored)?;
            let mut distance = (control % 32) << 8 | byte(&mut stored)?;
            if distance == FAR {
                distance += byte(&mut stored)? << 8 | byte(&mut stored)?;
            }
            repeat(raw, filled.checked_sub(distance + 1)?, filled, length)?;
            filled += length;
        }
        let Some(next) = byte(&mut stored) else { return Some(filled) };
        control = next;
    }
}

/// Copies forwards, so that a source that reaches into the target repeats itself.
#[inline]
fn repeat(raw: &mut [u8], from: usize, mut to: usize, length: usize) -> Option<()> {
    const SHORT: usize = 16;
    let end = Some(to + length).filter(|&end| end <= raw.len())?;
    if length <= SHORT.min(to - from) && to + SHORT <= raw.len() {
        raw.copy_within(from..from + SHORT, to);
        return Some(());
    }
    while to < end {
        let count = (to - from).min(end - to);
        raw.copy_within(from..from + count, to);
        to += count;
    }
    Some(())
}

/// Spells an LZ4 block as `BloscLZ`, which has the same kind of matches, and reaches as far back.
pub(super) fn from_lz4(mut lz4: &[u8], mut out: &mut [u8]) -> Option<usize> {
    let capacity = out.len();
    let mut put = |bytes: &[u8]| out.split_off_mut(..bytes.len()).map(|place| place.copy_from_slice(bytes));
    loop {
        let token = byte(&mut lz4)?;
        let literals = extended(token >> 4, 15, &mut lz4)?;
        for run in lz4.split_off(..literals)?.chunks(MAX_LITERALS) {
            put(&[run.len() as u8 - 1])?;
            put(run)?;
        }
        if lz4.is_empty() {
            return Some(capacity - out.len());
        }
        let distance = (byte(&mut lz4)? | byte(&mut lz4)? << 8) - 1;
        let length = extended(token % 16, 15, &mut lz4)? + 4 - 2;
        let [high, low] = (distance.min(FAR) as u16).to_be_bytes();
        put(&[(length.min(LONG) as u8) << 5 | high])?;
        if let Some(more) = length.checked_sub(LONG) {
            (0..more / 255).try_for_each(|_| put(&[255]))?;
            put(&[(more % 255) as u8])?;
        }
        put(&[low])?;
        if let Some(more) = distance.checked_sub(FAR) {
            put(&(more as u16).to_be_bytes())?;
        }
    }
}

#[inline]
fn byte(bytes: &mut &[u8]) -> Option<usize> {
    bytes.split_off_first().map(|&byte| byte.into())
}

/// A length that, if it is `limit`, goes on in bytes up to the first below 255.
#[inline]
fn extended(mut length: usize, limit: usize, bytes: &mut &[u8]) -> Option<usize> {
    let mut goes_on = length == limit;
    while goes_on {
        let more = byte(bytes)?;
        length += more;
        goes_on = more == 255;
    }
    Some(length)
}
