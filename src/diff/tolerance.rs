//! When two values count as the same.

use crate::{Complex, Datatype, LongDouble, Number, Scalar};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tolerance {
    pub(super) absolute: f64,
    pub(super) relative: f64,
}

impl Tolerance {
    /// The two values are of one type.
    pub(super) fn accepts(self, a: Scalar, b: Scalar) -> bool {
        if matches!(a.datatype(), Datatype::LongDouble | Datatype::ComplexLongDouble) {
            let same = |a: LongDouble, b: LongDouble| a == b || (a.to_f64().is_nan() && b.to_f64().is_nan());
            let pair = long_parts(a).zip(long_parts(b));
            return pair.is_some_and(|(a, b)| same(a.re, b.re) && same(a.im, b.im));
        }
        self.accepts_numbers(a.to_number(), b.to_number())
    }

    fn accepts_numbers(self, a: Number, b: Number) -> bool {
        if let (Number::Integer(a), Number::Integer(b)) = (a, b) {
            return a == b;
        }
        let same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
        let ((a_re, a_im), (b_re, b_im)) = (a.parts(), b.parts());
        if same(a_re, b_re) && same(a_im, b_im) {
            return true;
        }
        let (distance, magnitude) = (distance(a, b), a_re.hypot(a_im).max(b_re.hypot(b_im)));
        distance.is_finite() && distance <= self.absolute + self.relative * magnitude.min(f64::MAX)
    }
}

/// The magnitude of `a - b`.
pub(super) fn distance(a: Number, b: Number) -> f64 {
    if let (Number::Integer(a), Number::Integer(b)) = (a, b) {
        return a.abs_diff(b) as f64;
    }
    let ((a_re, a_im), (b_re, b_im)) = (a.parts(), b.parts());
    (a_re - b_re).hypot(a_im - b_im)
}

/// Converting a real long double to a complex one would round it.
fn long_parts(value: Scalar) -> Option<Complex<LongDouble>> {
    if value.datatype().is_complex() {
        value.to()
    } else {
        Some(Complex::new(value.to()?, LongDouble::default()))
    }
}
