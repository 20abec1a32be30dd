//! From values to places along an axis or to colours, and the ticks that explain them.

use anyhow::{Result, ensure};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::figure::Quantity;
use super::units::{self, Multiple};

/// How many powers of ten a logarithmic scale shows at most, unless it is given limits.
const DECADES: i32 = 6;
/// The same on either side of zero.
const SIGNED_DECADES: i32 = 3;

/// Values are clamped to this magnitude, so that their differences are finite.
const LARGEST: f64 = 1e300;

#[derive(Clone, Copy)]
enum Kind {
    Linear,
    Log,
    /// Linear up to about this magnitude, and logarithmic beyond.
    SymmetricLog(f64),
}

/// `low` is less than `high`.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    kind: Kind,
    low: f64,
    high: f64,
}

pub(super) struct Ticks {
    /// The name of the axis, with its unit.
    pub(super) label: String,
    /// Each with its place, from 0 to 1.
    pub(super) marks: Vec<(f64, String)>,
}

impl Scale {
    pub(super) fn linear((low, high): (f64, f64)) -> Self {
        let (low, high) = (low.clamp(-LARGEST, LARGEST), high.clamp(-LARGEST, LARGEST));
        let magnitude = low.abs().max(high.abs());
        // Ticks need a range that is wider than rounding.
        let room = match magnitude {
            ..1e-290 => 1.0,
            _ if high - low < 1e-11 * magnitude => 0.1 * magnitude,
            _ => 0.0,
        };
        Self { kind: Kind::Linear, low: low - room, high: high + room }
    }

    /// Spans the finite values, and is symmetric if any is negative. Those `limits` that are finite come first.
    pub(super) fn for_values(
        values: impl Iterator<Item = f64>,
        limits: (f64, f64),
        is_log: bool,
    ) -> Result<Self> {
        let (mut min, mut max, mut least_positive) = (f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY);
        for value in values.filter(|value| value.is_finite()) {
            (min, max) = (min.min(value), max.max(value));
            least_positive = if value > 0.0 { least_positive.min(value) } else { least_positive };
        }
        let (low, high) = match min {
            _ if min > max => (0.0, 0.0),
            ..0.0 => (min.min(-max), max.max(-min)),
            _ if is_log && max > 0.0 => (least_positive.max(max / 10f64.powi(DECADES)).min(max / 10.0), max),
            _ => (min, max),
        };
        let or = |limit: f64, found: f64| if limit.is_finite() { limit } else { found };
        let (low, high) = (or(limits.0, low), or(limits.1, high));
        ensure!(
            low < high || limits == (f64::NEG_INFINITY, f64::INFINITY),
            "--limits leaves no range: the values reach from {min:e} to {max:e}"
        );
        let scale = Self::linear((low, high));
        let kind = match scale.low {
            _ if !is_log => Kind::Linear,
            low if low > 0.0 => Kind::Log,
            low => Kind::SymmetricLog(
                10f64.powi(low.abs().max(scale.high).log10().round() as i32 - SIGNED_DECADES),
            ),
        };
        Ok(Self { kind, ..scale })
    }

    /// With room beyond both ends, so that a curve does not touch its frame.
    pub(super) fn with_margins(self) -> Self {
        const MARGIN: f64 = 0.04;
        let (low, high) = match self.kind {
            Kind::Log => {
                let factor = (MARGIN * (self.high.ln() - self.low.ln())).exp();
                (self.low / factor, self.high * factor)
            }
            _ => (self.coordinate(-MARGIN), self.coordinate(1.0 + MARGIN)),
        };
        Self { low, high, ..self }
    }

    fn warp(&self, value: f64) -> f64 {
        match self.kind {
            Kind::Linear => value,
            Kind::Log => value.max(f64::MIN_POSITIVE).ln(),
            Kind::SymmetricLog(threshold) => (2.0 * value / threshold).asinh(),
        }
    }

    /// 0 at the low end and 1 at the high one.
    pub(super) fn place(&self, value: f64) -> f64 {
        (self.warp(value) - self.warp(self.low)) / (self.warp(self.high) - self.warp(self.low))
    }

    /// The value at a place of a linear scale.
    pub(super) fn coordinate(&self, place: f64) -> f64 {
        self.low + place * (self.high - self.low)
    }

    /// The colour at a place. A scale that has both signs is white at zero, blue below and red above.
    pub(super) fn colour(&self, place: f64) -> [u8; 3] {
        let place = place.clamp(0.0, 1.0);
        if self.low >= 0.0 || self.high <= 0.0 {
            return colorous::INFERNO.eval_continuous(place).into_array();
        }
        let zero = self.place(0.0);
        colorous::RED_BLUE.eval_continuous(0.5 - 0.5 * (place - zero) / zero.max(1.0 - zero)).into_array()
    }

    /// At most about `count` ticks.
    pub(super) fn ticks(&self, quantity: &Quantity, count: usize) -> Ticks {
        let decades = self.decades(count);
        if decades.len() >= 2 {
            return Ticks {
                label: Multiple::fitting(1.0, quantity.unit).label(&quantity.name),
                marks: decades,
            };
        }
        let multiple = Multiple::fitting(self.low.abs().max(self.high.abs()), quantity.unit);
        let round =
            RangedCoordf64::from(self.low / multiple.factor..self.high / multiple.factor).key_points(count);
        let step = if let [first, second, ..] = round[..] { second - first } else { 0.01 };
        let decimals = (-step.log10() - 1e-3).ceil() as usize;
        let marks =
            round.iter().map(|&value| (self.place(value * multiple.factor), units::fixed(value, decimals)));
        Ticks { label: multiple.label(&quantity.name), marks: marks.filter(is_shown).collect() }
    }

    fn decades(&self, count: usize) -> Vec<(f64, String)> {
        let (least, signs): (f64, &[f64]) = match self.kind {
            Kind::Linear => return Vec::new(),
            Kind::Log => (self.low, &[1.0]),
            Kind::SymmetricLog(threshold) => (threshold, &[-1.0, 1.0]),
        };
        let exponents = (least.log10() - 1e-9).ceil() as i32
            ..=(self.low.abs().max(self.high).log10() + 1e-9).floor() as i32;
        let step = (exponents.clone().count() * signs.len()).div_ceil(count).max(1);
        let mut marks = Vec::from_iter((signs.len() == 2).then(|| (self.place(0.0), "0".into())));
        for exponent in exponents.rev().step_by(step) {
            for sign in signs {
                let text = format!("{}{}", if *sign < 0.0 { "−" } else { "" }, units::power_of_ten(exponent));
                marks.push((self.place(sign * 10f64.powi(exponent)), text));
            }
        }
        marks.retain(is_shown);
        marks
    }
}

fn is_shown((place, _): &(f64, String)) -> bool {
    (-1e-6..=1.0 + 1e-6).contains(place)
}
