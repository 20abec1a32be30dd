//! Holding a lossy stream to its promises: finite values, the accuracy, and a range that bounds what it gives.

use std::ops::{Add, Range, Sub};

use bytemuck::Pod;
use openpmd_core::engine::Buffer;
use openpmd_core::{Datatype, Element, Number, Scalar, ValueRange};

use super::{Compressed, Zfp};
use crate::Result;

pub(super) fn compress_lossily(zfp: &Zfp, values: &[u8], out: &mut [u8]) -> Result<Option<Compressed>> {
    match zfp.datatype() {
        Datatype::F32 => compress::<f32>(zfp, values, out),
        Datatype::F64 => compress::<f64>(zfp, values, out),
        _ => Ok(None),
    }
}

trait Float: Element + Pod + PartialOrd + Into<f64> + Sub<Output = Self> + Add<Output = Self> {
    /// ZFP's proof of accuracy leaves a third of the tolerance for rounding. That is ample while no value is
    /// more than this many times the tolerance,
    const SAFE_SPAN: f64;
    /// and the tolerance is in this range, far from underflow and overflow.
    const SAFE_TOLERANCES: Range<f64>;
}

impl Float for f32 {
    const SAFE_SPAN: f64 = (1u64 << 17) as f64;
    const SAFE_TOLERANCES: Range<f64> = 1e-25..1e25;
}

impl Float for f64 {
    const SAFE_SPAN: f64 = (1u64 << 46) as f64;
    const SAFE_TOLERANCES: Range<f64> = 1e-250..1e250;
}

fn compress<T: Float>(zfp: &Zfp, bytes: &[u8], out: &mut [u8]) -> Result<Option<Compressed>> {
    let values: &[T] = bytemuck::cast_slice(bytes);
    let Some((low, high)) = finite_bounds(values) else { return Ok(None) };
    let Some(length) = zfp.encode(bytes, out)? else { return Ok(None) };
    let tolerance = zfp.tolerance;
    let is_proven = |tolerance: &f64| {
        T::SAFE_TOLERANCES.contains(tolerance) && high.max(-low) <= tolerance * T::SAFE_SPAN
    };
    let bounds = if let Some(tolerance) = tolerance.filter(is_proven) {
        Some((low - tolerance, high + tolerance))
    } else {
        let mut decoded = Buffer::new(bytes.len())?;
        zfp.decompress(&out[..length], &mut decoded)?;
        let decoded: &[T] = bytemuck::cast_slice(&decoded);
        let is_accurate = tolerance.is_none_or(|tolerance| {
            values.iter().zip(decoded).all(|(&a, &b)| (a.into() - b.into()).abs() <= tolerance)
        });
        finite_bounds(decoded).filter(|_| is_accurate)
    };
    let scalar = |bound| Scalar::from_number(T::DATATYPE, Number::Real(bound));
    let range = bounds.and_then(|(low, high)| ValueRange::new(scalar(low)?, scalar(high)?));
    Ok(range.map(|range| Compressed { length, range: Some(range) }))
}

/// The least and greatest value, if all are finite.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn finite_bounds<T: Float>(values: &[T]) -> Option<(f64, f64)> {
    const LANES: usize = 16;
    let first = *values.first()?;
    let (mut lows, mut highs, mut zeros) = ([first; LANES], [first; LANES], [T::zeroed(); LANES]);
    let (rows, rest) = values.as_chunks::<LANES>();
    let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(first));
    for rows in [rows, &[last]] {
        for row in rows {
            for lane in 0..LANES {
                let value = row[lane];
                lows[lane] = if value < lows[lane] { value } else { lows[lane] };
                highs[lane] = if value > highs[lane] { value } else { highs[lane] };
                #[allow(clippy::eq_op, reason = "this is zero for finite values, and NaN for the others")]
                let zero = value - value;
                zeros[lane] = zeros[lane] + zero;
            }
        }
    }
    let low = lows.into_iter().map(Into::into).fold(f64::INFINITY, f64::min);
    let high = highs.into_iter().map(Into::into).fold(f64::NEG_INFINITY, f64::max);
    (zeros == [T::zeroed(); LANES]).then_some((low, high))
}
