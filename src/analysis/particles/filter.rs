//! Conditions on particles, apart from any species.

mod expression;

use std::collections::HashSet;
use std::fmt;
use std::ops::{Bound, Not, RangeBounds};
use std::sync::Arc;

pub use self::expression::FilterError;
use crate::{Element, Number};

/// A condition that particles pass or fail. It is built with these functions and `!`, or parsed from an expression
/// such as `momentum/z > 1e-21 and -2e-6 <= x < 2e-6`. Clones share their ids.
///
/// NaN lies in no range, and so passes the negation of any.
#[derive(Clone, Debug)]
#[must_use]
pub struct Filter(pub(super) Condition);

#[derive(Clone, Debug)]
pub(super) enum Condition {
    Range(Subject, Bound<Number>, Bound<Number>),
    Ids(Arc<IdSet>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Column(String),
    /// The absolute position along this axis, in metres.
    Axis(String),
}

impl Filter {
    /// The particles whose value in a column lies in a range, in the units of the query. Integers are compared
    /// exactly.
    pub fn range<T: Element>(column: impl Into<String>, range: impl RangeBounds<T>) -> Self {
        Self(Condition::within(Subject::Column(column.into()), &range))
    }

    /// The particles in a box, given as axes with ranges of the absolute position in metres.
    pub fn region(ranges: impl IntoIterator<Item = (impl Into<String>, impl RangeBounds<f64>)>) -> Self {
        let sides =
            ranges.into_iter().map(|(axis, range)| Condition::within(Subject::Axis(axis.into()), &range));
        Self(Condition::All(sides.collect()))
    }

    /// The particles whose `id` is one of these.
    pub fn ids(ids: impl IntoIterator<Item = u64>) -> Self {
        let mut sorted: Vec<u64> = ids.into_iter().collect();
        sorted.sort_unstable();
        sorted.dedup();
        Self(Condition::Ids(Arc::new(IdSet { hashed: sorted.iter().copied().collect(), sorted })))
    }

    /// The particles that pass both filters.
    pub fn and(self, other: Self) -> Self {
        // Long chains stay flat, so that they cannot exhaust the stack.
        let parts = |filter: Self| if let Condition::All(parts) = filter.0 { parts } else { vec![filter.0] };
        let mut all = parts(self);
        all.extend(parts(other));
        Self(Condition::All(all))
    }

    /// The particles that pass either filter.
    pub fn or(self, other: Self) -> Self {
        let parts = |filter: Self| if let Condition::Any(parts) = filter.0 { parts } else { vec![filter.0] };
        let mut any = parts(self);
        any.extend(parts(other));
        Self(Condition::Any(any))
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self(match self.0 {
            Condition::Not(inner) => *inner,
            other => Condition::Not(other.into()),
        })
    }
}

impl Condition {
    fn within<T: Element>(subject: Subject, range: &impl RangeBounds<T>) -> Self {
        let number = |bound: Bound<&T>| bound.map(|value| value.to_number());
        Self::Range(subject, number(range.start_bound()), number(range.end_bound()))
    }
}

pub(super) struct IdSet {
    /// For ruling out blocks.
    sorted: Vec<u64>,
    /// For testing rows, with one cache miss where a search would take many.
    hashed: HashSet<u64, foldhash::fast::RandomState>,
}

impl IdSet {
    #[inline]
    pub(super) fn contains(&self, number: Number) -> bool {
        as_id(number).is_some_and(|id| self.hashed.contains(&id))
    }

    /// Whether any id lies from `min` to `max`.
    pub(super) fn meets(&self, min: i128, max: i128) -> bool {
        let first = self.sorted.partition_point(|&id| i128::from(id) < min);
        self.sorted.get(first).is_some_and(|&id| i128::from(id) <= max)
    }
}

/// Some programs store ids as signed integers, or as floats.
#[inline]
pub(super) fn as_id(number: Number) -> Option<u64> {
    match number {
        Number::Integer(value) => value.try_into().ok(),
        Number::Real(value) if value.fract() == 0.0 => (value as i128).try_into().ok(),
        _ => None,
    }
}

impl fmt::Debug for IdSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ids", self.sorted.len())
    }
}
