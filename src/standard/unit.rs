//! The dimension of a physical quantity.

use std::fmt;
use std::ops::{Div, Mul};

/// The `unitDimension` of a record: the powers of length, mass, time, current, temperature, amount of
/// substance and luminous intensity.
///
/// ```
/// use openpmd::Unit;
/// assert_eq!(Unit::CHARGE / Unit::LENGTH.pow(3.0), Unit::CHARGE_DENSITY);
/// assert_eq!(Unit::MOMENTUM.to_string(), "m kg s^-1");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Unit(pub [f64; 7]);

macro_rules! units {
    ($($name:ident $symbol:literal [$($power:literal),*];)*) => {
        impl Unit {
            $(#[doc = $symbol] pub const $name: Self = Self([$($power as f64),*]);)*
        }
    };
}

units! {
    NONE "A pure number" [0, 0, 0, 0, 0, 0, 0];
    LENGTH "m" [1, 0, 0, 0, 0, 0, 0];
    MASS "kg" [0, 1, 0, 0, 0, 0, 0];
    TIME "s" [0, 0, 1, 0, 0, 0, 0];
    CURRENT "A" [0, 0, 0, 1, 0, 0, 0];
    TEMPERATURE "K" [0, 0, 0, 0, 1, 0, 0];
    AMOUNT "mol" [0, 0, 0, 0, 0, 1, 0];
    LUMINOUS_INTENSITY "cd" [0, 0, 0, 0, 0, 0, 1];
    VELOCITY "m/s" [1, 0, -1, 0, 0, 0, 0];
    MOMENTUM "kg m/s" [1, 1, -1, 0, 0, 0, 0];
    ENERGY "J" [2, 1, -2, 0, 0, 0, 0];
    CHARGE "C" [0, 0, 1, 1, 0, 0, 0];
    NUMBER_DENSITY "1/m³" [-3, 0, 0, 0, 0, 0, 0];
    CHARGE_DENSITY "C/m³" [-3, 0, 1, 1, 0, 0, 0];
    CURRENT_DENSITY "A/m²" [-2, 0, 0, 1, 0, 0, 0];
    ELECTRIC_POTENTIAL "V" [2, 1, -3, -1, 0, 0, 0];
    ELECTRIC_FIELD "V/m" [1, 1, -3, -1, 0, 0, 0];
    MAGNETIC_FIELD "T" [0, 1, -2, -1, 0, 0, 0];
}

impl Unit {
    /// This unit to a power.
    #[must_use]
    pub fn pow(self, exponent: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self(self.0.map(|power| power * exponent + 0.0))
    }

    /// The unit that the standard prescribes for a particle record of this name.
    #[doc(hidden)] // For `bindings/compat`.
    pub fn of_particle_record(name: &str) -> Self {
        match name {
            "position" | "positionOffset" => Self::LENGTH,
            "momentum" => Self::MOMENTUM,
            "charge" => Self::CHARGE,
            "mass" => Self::MASS,
            _ => Self::NONE,
        }
    }
}

impl Mul for Unit {
    type Output = Self;

    #[allow(clippy::suspicious_arithmetic_impl, reason = "multiplying units adds their powers")]
    fn mul(self, other: Self) -> Self {
        Self(std::array::from_fn(|base| self.0[base] + other.0[base]))
    }
}

impl Div for Unit {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.mul(other.pow(-1.0))
    }
}

/// In SI base units; `1` for a pure number.
impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factors: Vec<String> = (["m", "kg", "s", "A", "K", "mol", "cd"].into_iter().zip(self.0))
            .filter(|&(_, power)| power != 0.0)
            .map(|(symbol, power)| if power == 1.0 { symbol.into() } else { format!("{symbol}^{power}") })
            .collect();
        f.pad(&if factors.is_empty() { "1".into() } else { factors.join(" ") })
    }
}
