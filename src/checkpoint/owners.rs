//! Which rank each particle belongs to, when rows may have been stored more than once.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ranks::Ranks;
use crate::{Region, Result};

/// The start and the end of each run of rows.
type Runs = Vec<(usize, usize)>;

/// For each particle component: how many of its rows any rank stored, and those that this rank was the first to.
pub(super) struct Owners(BTreeMap<String, (usize, Runs)>);

impl Owners {
    /// Collective. `columns` are the boxes that this rank stored in each component.
    pub(super) fn agree<'a>(
        ranks: &Ranks,
        columns: impl Iterator<Item = (&'a String, &'a Vec<Region>)>,
    ) -> Result<Self> {
        let own: BTreeMap<String, Runs> =
            columns.map(|(path, boxes)| (path.clone(), rows_in(boxes))).collect();
        let mut stored = ranks.gather(own)?;
        let mut taken = BTreeMap::<String, Taken>::new();
        for (path, runs) in stored.iter_mut().flatten() {
            let taken = taken.entry(path.clone()).or_default();
            *runs = runs.iter().flat_map(|&(start, end)| taken.take(start, end)).collect();
        }
        let share = |mut own: BTreeMap<String, Runs>| -> BTreeMap<_, _> {
            let column = |(path, taken): (&String, &Taken)| {
                (path.clone(), (taken.count, own.remove(path).unwrap_or_default()))
            };
            taken.iter().map(column).collect()
        };
        ranks.scatter(stored.into_iter().map(share).collect()).map(Self)
    }

    /// The number of a component's rows that have an owner, and this rank's among them.
    pub(super) fn of(&self, path: &str) -> (usize, Vec<Range<usize>>) {
        let ranges = |runs: &Runs| runs.iter().map(|&(start, end)| start..end).collect();
        self.0.get(path).map(|(total, runs)| (*total, ranges(runs))).unwrap_or_default()
    }
}

fn rows_in(boxes: &[Region]) -> Runs {
    // Rows that are arrays may have been stored in several parts.
    let starts_rows = |region: &&Region| region.offset().iter().skip(1).all(|&start| start == 0);
    let rows = boxes.iter().filter(starts_rows).filter_map(|region| region.ranges().next());
    rows.filter(|rows| !rows.is_empty()).map(|rows| (rows.start, rows.end)).collect()
}

/// The rows of one component that have an owner.
#[derive(Default)]
struct Taken {
    /// The start of each run by its end. They do not overlap.
    runs: BTreeMap<usize, usize>,
    count: usize,
}

impl Taken {
    /// Gives the parts of a run that had no owner yet.
    fn take(&mut self, start: usize, end: usize) -> Runs {
        let (mut free, mut hull, mut next) = (Runs::new(), (start, end), start);
        while let Some((&last, &first)) = self.runs.range(start..).next().filter(|(_, first)| **first <= end)
        {
            free.extend((next < first).then_some((next, first)));
            (next, hull) = (last, (hull.0.min(first), hull.1.max(last)));
            self.runs.remove(&last);
        }
        free.extend((next < end).then_some((next, end)));
        self.runs.insert(hull.1, hull.0);
        self.count += free.iter().map(|(start, end)| end - start).sum::<usize>();
        free
    }
}
