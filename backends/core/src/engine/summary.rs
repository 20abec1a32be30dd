//! The range and checksum of a block, taken in one pass.

use bytemuck::Pod;
use crc32fast::Hasher;
use multiversion::multiversion;

use super::memory::prefetch;
use crate::{Char, Datatype, Element, LongDouble, ValueRange, f16};

/// Both passes run over this many bytes in turn, so that the second finds them in the first-level cache.
const STRETCH: usize = 2 << 10;

/// What is recorded about some packed values. Summaries of consecutive parts add up to that of the whole.
#[derive(Clone, Debug)]
pub struct Summary {
    /// None for complex values, and where all are NaN.
    pub range: Option<ValueRange>,
    checksum: Option<Hasher>,
}

impl Summary {
    /// Summarises packed values, which are aligned for their type.
    pub fn of(datatype: Datatype, bytes: &[u8], with_checksum: bool) -> Self {
        let mut checksum = with_checksum.then(Hasher::new);
        let hash = |stretch: &[u8]| checksum.iter_mut().for_each(|hasher| hasher.update(stretch));
        let infinity = f64::INFINITY;
        let range = match datatype {
            Datatype::Bool => scan::<u8, 64>(bytes, 1, 0, hash).and_then(|range| {
                ValueRange::new(range.min().to::<bool>()?.into(), range.max().to::<bool>()?.into())
            }),
            Datatype::Char => scan::<_, 64>(bytes, Char(i8::MAX), Char(i8::MIN), hash),
            Datatype::I8 => scan::<_, 64>(bytes, i8::MAX, i8::MIN, hash),
            Datatype::I16 => scan::<_, 64>(bytes, i16::MAX, i16::MIN, hash),
            Datatype::I32 => scan::<_, 32>(bytes, i32::MAX, i32::MIN, hash),
            Datatype::I64 => scan::<_, 16>(bytes, i64::MAX, i64::MIN, hash),
            Datatype::U8 => scan::<_, 64>(bytes, u8::MAX, 0, hash),
            Datatype::U16 => scan::<_, 64>(bytes, u16::MAX, 0, hash),
            Datatype::U32 => scan::<_, 32>(bytes, u32::MAX, 0, hash),
            Datatype::U64 => scan::<_, 16>(bytes, u64::MAX, 0, hash),
            Datatype::F16 => scan::<_, 1>(bytes, f16::INFINITY, f16::NEG_INFINITY, hash),
            Datatype::F32 => scan::<_, 32>(bytes, f32::INFINITY, f32::NEG_INFINITY, hash),
            Datatype::F64 => scan::<_, 16>(bytes, infinity, -infinity, hash),
            Datatype::LongDouble => scan::<LongDouble, 1>(bytes, infinity.into(), (-infinity).into(), hash),
            Datatype::ComplexF32 | Datatype::ComplexF64 | Datatype::ComplexLongDouble => {
                std::iter::once(bytes).for_each(hash);
                None
            }
        };
        Self { range, checksum }
    }

    /// The summary of these values followed by those of `next`.
    #[must_use]
    pub fn then(mut self, next: &Self) -> Self {
        self.range = [self.range, next.range].into_iter().flatten().reduce(ValueRange::union);
        if let (Some(checksum), Some(next)) = (&mut self.checksum, &next.checksum) {
            checksum.combine(next);
        }
        self
    }

    /// The CRC-32 of the bytes.
    pub fn checksum(&self) -> Option<u32> {
        self.checksum.clone().map(Hasher::finalize)
    }
}

/// What bytes with the CRC-32 `checksum` add to that of a block in which `following` more bytes come after them.
/// The exclusive or of the shares of all parts is the block's checksum, so parts can be written in any order.
pub fn checksum_share(checksum: u32, following: u64) -> u32 {
    let mut share = Hasher::new_with_initial(checksum);
    share.combine(&Hasher::new_with_initial_len(0, following));
    share.finalize()
}

fn scan<T: Element + Pod + PartialOrd, const LANES: usize>(
    bytes: &[u8],
    greatest: T,
    least: T,
    mut hash: impl FnMut(&[u8]),
) -> Option<ValueRange> {
    let (mut low, mut high) = ([greatest; LANES], [least; LANES]);
    for stretch in bytes.chunks(STRETCH) {
        // Memory is slower than either pass, so it has to deliver during both.
        prefetch(stretch.as_ptr().wrapping_add(4 * STRETCH), stretch.len());
        widen(bytemuck::cast_slice(stretch), &mut low, &mut high);
        hash(stretch);
    }
    ValueRange::new(
        low.into_iter().fold(greatest, lesser).into(),
        high.into_iter().fold(least, greater).into(),
    )
}

// Written as comparisons, these skip NaN and compile to single vector instructions.
#[inline]
fn lesser<T: PartialOrd>(bound: T, value: T) -> T {
    if value < bound { value } else { bound }
}

#[inline]
fn greater<T: PartialOrd>(bound: T, value: T) -> T {
    if value > bound { value } else { bound }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn widen<T: Copy + PartialOrd, const LANES: usize>(
    values: &[T],
    low: &mut [T; LANES],
    high: &mut [T; LANES],
) {
    let (mut lows, mut highs) = (*low, *high);
    let (rows, rest) = values.as_chunks::<LANES>();
    for row in rows {
        for lane in 0..LANES {
            lows[lane] = lesser(lows[lane], row[lane]);
            highs[lane] = greater(highs[lane], row[lane]);
        }
    }
    (*low, *high) = (lows, highs);
    for &value in rest {
        (low[0], high[0]) = (lesser(low[0], value), greater(high[0], value));
    }
}
