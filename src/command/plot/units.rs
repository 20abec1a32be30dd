//! Numbers and units as a figure prints them.

use openpmd::Unit;

/// The units that take a prefix.
const SYMBOLS: [(Unit, &str); 10] = [
    (Unit::LENGTH, "m"),
    (Unit::TIME, "s"),
    (Unit::CURRENT, "A"),
    (Unit::ENERGY, "J"),
    (Unit::CHARGE, "C"),
    (Unit::CHARGE_DENSITY, "C/m³"),
    (Unit::CURRENT_DENSITY, "A/m²"),
    (Unit::ELECTRIC_POTENTIAL, "V"),
    (Unit::ELECTRIC_FIELD, "V/m"),
    (Unit::MAGNETIC_FIELD, "T"),
];

/// From 10⁻¹⁸ to 10¹⁸.
const PREFIXES: [&str; 13] = ["a", "f", "p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"];

/// A unit times a power of 1000.
pub(super) struct Multiple {
    pub(super) factor: f64,
    /// Empty for a plain number.
    pub(super) symbol: String,
}

impl Multiple {
    /// The one in which a magnitude is from 1 to 1000.
    pub(super) fn fitting(magnitude: f64, unit: Unit) -> Self {
        let is_plain = !magnitude.is_normal() || (unit == Unit::NONE && (0.01..1e4).contains(&magnitude));
        let thousands = if is_plain { 0 } else { ((magnitude.log10() + 1e-9) / 3.0).floor() as i32 };
        let prefix = usize::try_from(thousands + 6).ok().and_then(|index| PREFIXES.get(index));
        let symbol = match prefix.filter(|_| SYMBOLS.iter().any(|(other, _)| *other == unit)) {
            Some(prefix) => format!("{prefix}{}", symbol(unit)),
            None if thousands == 0 => symbol(unit),
            None => format!("{} {}", power_of_ten(3 * thousands), symbol(unit)).trim_end().into(),
        };
        Self { factor: 1000f64.powi(thousands), symbol }
    }

    /// Such as `z (µm)`.
    pub(super) fn label(&self, name: &str) -> String {
        if self.symbol.is_empty() { name.into() } else { format!("{name} ({})", self.symbol) }
    }
}

fn symbol(unit: Unit) -> String {
    if let Some((_, symbol)) = SYMBOLS.iter().find(|(other, _)| *other == unit) {
        return (*symbol).into();
    }
    let factors = [(1, "kg"), (0, "m"), (2, "s"), (3, "A"), (4, "K"), (5, "mol"), (6, "cd")]
        .map(|(base, symbol)| (symbol, unit.0[base]));
    let written = factors.into_iter().filter(|&(_, power)| power != 0.0).map(|(symbol, power)| match power {
        1.0 => symbol.into(),
        _ if power.fract() == 0.0 => format!("{symbol}{}", superscript(power as i32)),
        _ => format!("{symbol}^{power}"),
    });
    written.collect::<Vec<String>>().join(" ")
}

fn superscript(number: i32) -> String {
    const DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    number
        .to_string()
        .chars()
        .map(|digit| digit.to_digit(10).map_or('⁻', |digit| DIGITS[digit as usize]))
        .collect()
}

pub(super) fn power_of_ten(exponent: i32) -> String {
    format!("10{}", superscript(exponent))
}

/// With a true minus sign, which a value that rounds to zero does not get.
pub(super) fn fixed(value: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", value.abs());
    if value < 0.0 && digits.contains(|digit| !matches!(digit, '0' | '.')) {
        format!("−{digits}")
    } else {
        digits
    }
}

/// With up to two decimals.
pub(super) fn rounded(value: f64) -> String {
    fixed(value, 2).trim_end_matches('0').trim_end_matches('.').into()
}

/// Such as `24.66 fs`.
pub(super) fn amount(value: f64, unit: Unit) -> String {
    let Multiple { factor, symbol } = Multiple::fitting(value.abs(), unit);
    format!("{} {symbol}", rounded(value / factor)).trim_end().into()
}
