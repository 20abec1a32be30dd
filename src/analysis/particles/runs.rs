//! Sets of rows, and what is known of the values in stretches of rows.

use std::ops::Range;

use crate::Number;

/// Rows whose values lie from `min` to `max`, or are NaN.
#[derive(Clone)]
pub(super) struct Zone {
    pub(super) rows: Range<usize>,
    pub(super) min: Number,
    pub(super) max: Number,
}

/// A set of rows, as ascending runs that neither touch nor are empty.
#[derive(Default)]
pub(super) struct Runs(Vec<Range<usize>>);

impl FromIterator<Range<usize>> for Runs {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut runs: Vec<_> = ranges.into_iter().filter(|run| !run.is_empty()).collect();
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, run| {
            let touches = next.start <= run.end;
            if touches {
                run.end = run.end.max(next.end);
            }
            touches
        });
        Self(runs)
    }
}

impl Runs {
    pub(super) fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        sets.into_iter().flat_map(|set| set.0).collect()
    }

    /// The other rows below `rows`.
    pub(super) fn complement(&self, rows: usize) -> Self {
        let starts = [0].into_iter().chain(self.0.iter().map(|run| run.end));
        let ends = self.0.iter().map(|run| run.start.min(rows)).chain([rows]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }

    /// The shortest part of `range` that holds all its rows of this set, if it has any.
    pub(super) fn hull_within(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let first = self.0.partition_point(|run| run.end <= range.start);
        let inside = &self.0[first..self.0.partition_point(|run| run.start < range.end)];
        Some(inside.first()?.start.max(range.start)..inside.last()?.end.min(range.end))
    }
}

/// The rows that two ranges share, which may be none.
pub(super) fn shared(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Sorts items by their rows, and tells whether no two share a row.
pub(super) fn sort_disjoint<T>(items: &mut [T], rows: impl Fn(&T) -> Range<usize>) -> bool {
    items.sort_by_key(|item| rows(item).start);
    items.windows(2).all(|pair| rows(&pair[0]).end <= rows(&pair[1]).start)
}

/// The items that share rows with `range`, among ascending and disjoint ones.
pub(super) fn meeting<'a, T>(
    items: &'a [T],
    range: &Range<usize>,
    rows: impl Fn(&T) -> &Range<usize>,
) -> &'a [T] {
    let rest = &items[items.partition_point(|item| rows(item).end <= range.start)..];
    &rest[..rest.partition_point(|item| rows(item).start < range.end)]
}
