//! C's `long double`, which Rust lacks.

use std::cmp::Ordering;
use std::fmt;

use bytemuck::{Pod, Zeroable};
use extended::Extended;

/// An x87 80-bit float in 16 bytes, as x86-64 programs store it. It is carried bit for bit; arithmetic goes
/// through [`to_f64`](Self::to_f64).
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LongDouble {
    mantissa: u64,
    /// Sign and exponent in the low 16 bits. Writers leave anything in the rest.
    head: u64,
}

const SIGN: u64 = 0x8000;
const EXPONENT: u64 = 0x7fff;
const BIAS: u64 = 16383;

impl LongDouble {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        let mut bytes = [0; 10];
        bytes.copy_from_slice(&bytemuck::bytes_of(&self)[..10]);
        Extended::from_le_bytes(bytes).to_f64()
    }

    pub(crate) fn without_padding(self) -> Self {
        Self { head: self.head & (SIGN | EXPONENT), ..self }
    }

    /// Exact for every 64-bit integer, which a detour through `f64` is not.
    pub(crate) fn from_integer(value: i128) -> Self {
        let magnitude = value.unsigned_abs();
        let Some(bits) = magnitude.checked_ilog2() else { return Self::default() };
        let sign = if value < 0 { SIGN } else { 0 };
        Self { mantissa: (magnitude << (127 - bits) >> 64) as u64, head: sign | (BIAS + u64::from(bits)) }
    }

    /// The value, if it is a nonzero whole number of at most 64 bits.
    pub(crate) fn to_integer(self) -> Option<i128> {
        let bits = (self.head & EXPONENT).checked_sub(BIAS).filter(|&bits| bits < 64)?;
        let magnitude = i128::from(self.mantissa >> (63 - bits));
        let whole = u64::from(self.mantissa.trailing_zeros()) >= 63 - bits;
        whole.then_some(if self.head & SIGN == 0 { magnitude } else { -magnitude })
    }

    /// An integer that sorts as the value does; none for NaN.
    fn rank(self) -> Option<i128> {
        let exponent = self.head & EXPONENT;
        let magnitude = (i128::from(exponent) << 64) | i128::from(self.mantissa);
        let is_nan = exponent == EXPONENT && self.mantissa << 1 != 0;
        (!is_nan).then_some(if self.head & SIGN == 0 { magnitude } else { -magnitude })
    }
}

impl From<f64> for LongDouble {
    fn from(value: f64) -> Self {
        let mut result = Self::default();
        bytemuck::bytes_of_mut(&mut result)[..10].copy_from_slice(&Extended::from(value).to_le_bytes());
        result
    }
}

impl PartialEq for LongDouble {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.rank()?.cmp(&other.rank()?))
    }
}

impl fmt::Debug for LongDouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_f64().fmt(f)
    }
}
