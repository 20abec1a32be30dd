//! What a run sets out to do to a series, and what the series may hold if the run gets only so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use openpmd::{Error, Options, Result, SeriesWriter, Unit};

use crate::Case;
use crate::format::{line, values};

/// For each iteration, the run that wrote it.
pub(super) type Contents = BTreeMap<u64, u64>;

const OLD_RUN: u64 = 1;
const THIS_RUN: u64 = 2;
const NEXT_RUN: u64 = 3;

/// Enough for ranks to write their own values, and for a write to span pages.
const CELLS: usize = 640;

#[derive(Clone, Copy)]
pub struct Scenario {
    /// The iterations of the old run, in the order of writing.
    pub(super) before: &'static [u64],
    pub(super) open: fn(&Options, &Path) -> Result<SeriesWriter>,
    pub(super) writes: &'static [u64],
    /// The old iterations from this one on go with the first new one.
    pub(super) drops_from: u64,
    /// Whether they may go a moment before it comes.
    pub(super) may_leave_neither: bool,
    /// How many times each iteration has its [`CELLS`].
    pub(super) repeats: usize,
}

/// What the calls of a run have returned.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    /// For each iteration that was begun, whether it was closed.
    pub(super) closed: Vec<bool>,
    /// The same for the series.
    pub(super) is_finished: Option<bool>,
    errors: Vec<String>,
}

impl Progress {
    pub(super) fn has_failed(&self) -> bool {
        !self.errors.is_empty()
    }

    /// As if the last call had not returned.
    pub(super) fn interrupted(&self) -> Self {
        let mut earlier = self.clone();
        if let Some(last) = earlier.is_finished.as_mut().or(earlier.closed.last_mut()) {
            *last = false;
        }
        earlier
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.errors.push(error.to_string())).ok()
    }
}

impl Scenario {
    pub const CREATE: Self = Self {
        before: &[],
        open: |options, path| options.create(path),
        writes: &[10, 20],
        drops_from: u64::MAX,
        may_leave_neither: false,
        repeats: 1,
    };
    pub const APPEND: Self =
        Self { before: &[10], open: |options, path| options.append(path), writes: &[20, 30], ..Self::CREATE };
    pub const OVERWRITE: Self = Self {
        before: &[10, 20],
        open: |options, path| options.clone().overwrite(true).create(path),
        writes: &[20, 30],
        drops_from: 0,
        ..Self::CREATE
    };
    pub const RESUME: Self = Self {
        before: &[10, 20, 30],
        open: |options, path| options.resume(path, 20),
        writes: &[20],
        drops_from: 20,
        may_leave_neither: true,
        repeats: 1,
    };
    pub const RESUME_OUT_OF_ORDER: Self = Self { before: &[30, 10], writes: &[25, 30], ..Self::RESUME };
    pub const RESUME_AND_CLOSE: Self = Self { writes: &[], ..Self::RESUME };
    pub const REPLACE: Self = Self {
        before: &[10, 20],
        open: |options, path| options.clone().replace_iterations(true).append(path),
        writes: &[20, 30],
        ..Self::CREATE
    };
    pub const ALL: [Self; 7] = [
        Self::CREATE,
        Self::APPEND,
        Self::OVERWRITE,
        Self::RESUME,
        Self::RESUME_OUT_OF_ORDER,
        Self::RESUME_AND_CLOSE,
        Self::REPLACE,
    ];

    /// A case like this one, with what the old run has left.
    pub(super) fn prepare(&self, case: &Case) -> Result<Case> {
        let case = case.duplicate();
        if !self.before.is_empty() {
            let series = case.create()?;
            self.before.iter().try_for_each(|&index| self.write(&series, index, OLD_RUN, (0, 1)))?;
            series.close()?;
        }
        Ok(case)
    }

    /// Goes on after failures, as far as it can. `watch` is called after each call that opens or closes something.
    pub(super) fn run(
        &self,
        options: &Options,
        path: &Path,
        rank: (usize, usize),
        mut watch: impl FnMut(&Progress),
    ) -> Progress {
        let mut progress = Progress::default();
        let Some(series) = progress.note((self.open)(options, path)) else { return progress };
        watch(&progress);
        for &index in self.writes {
            let closed = progress.note(self.write(&series, index, THIS_RUN, rank));
            progress.closed.push(closed.is_some());
            watch(&progress);
        }
        progress.is_finished = Some(progress.note(series.close()).is_some());
        watch(&progress);
        progress
    }

    /// The progress of a run that was killed when so many of its calls had returned.
    pub(super) fn killed_after(&self, returned: usize) -> Progress {
        let iterations = self.writes.len();
        Progress {
            closed: (1..=iterations.min(returned)).map(|call| call < returned).collect(),
            is_finished: (returned > iterations).then_some(returned > iterations + 1),
            errors: Vec::new(),
        }
    }

    /// A call that has failed may have had all of its effect, or none.
    pub(super) fn outcomes(&self, progress: &Progress) -> BTreeSet<Contents> {
        let mut outcomes =
            BTreeSet::from([self.before.iter().map(|&index| (index, OLD_RUN)).collect::<Contents>()]);
        let calls = self
            .writes
            .iter()
            .map(Some)
            .zip(&progress.closed)
            .chain(progress.is_finished.iter().map(|ok| (None, ok)));
        for (index, &succeeded) in calls {
            for before in std::mem::take(&mut outcomes) {
                let mut after = before.clone();
                after.retain(|&index, &mut run| run != OLD_RUN || index < self.drops_from);
                outcomes.extend((!succeeded && self.may_leave_neither).then(|| after.clone()));
                after.extend(index.map(|&index| (index, THIS_RUN)));
                outcomes.extend([after].into_iter().chain((!succeeded).then_some(before)));
            }
        }
        outcomes
    }

    /// The series holds what it may, and the next run adds to just that and leaves nothing hidden behind.
    pub(super) fn assert_recovers(&self, case: &Case, progress: &Progress, context: &str) {
        let check = || {
            let mut found = contents(case)?;
            assert!(self.outcomes(progress).contains(&found), "{found:?} after {context}");
            let series = case.append()?;
            self.write(&series, 99, NEXT_RUN, (0, 1))?;
            series.close()?;
            found.insert(99, NEXT_RUN);
            assert_eq!(contents(case)?, found, "after {context}");
            assert_eq!(case.hidden_files(), [""; 0], "after {context}");
            Ok::<_, Error>(())
        };
        check().unwrap_or_else(|error| panic!("{error} after {context}"));
    }

    fn write(
        &self,
        series: &SeriesWriter,
        index: u64,
        run: u64,
        (rank, ranks): (usize, usize),
    ) -> Result<()> {
        let iteration = series.write_iteration(index, run as f64, 1.0)?;
        let cells = expected(index, run).repeat(self.repeats);
        let share = cells.len() / ranks;
        let stored = (iteration.mesh("rho", &line(), Unit::NONE)?.scalar::<u32>([cells.len()]))
            .and_then(|rho| rho.store_chunk([rank * share], &cells[rank * share..][..share]));
        stored.and(iteration.close())
    }
}

fn expected(index: u64, run: u64) -> Vec<u32> {
    (0..CELLS as u32).map(|cell| run as u32 + 4 * (cell + index as u32)).collect()
}

/// Fails unless each iteration is whole, and from one run.
pub(super) fn contents(case: &Case) -> Result<Contents> {
    let series = match case.open() {
        Err(Error::NoSeries { .. }) => return Ok(Contents::new()),
        opened => opened?,
    };
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    if let Some(skipped) = series.skipped().iter().find(|skipped| !is_hidden(&skipped.path)) {
        return Err(Error::damaged(&skipped.path, "a part", &skipped.reason));
    }
    let run_of = |iteration: Result<openpmd::Iteration>| {
        let iteration = iteration?;
        let (index, run) = (iteration.index(), iteration.time()? as u64);
        let cells = values::<u32>(&iteration, "meshes/rho")?;
        if cells != expected(index, run).repeat(cells.len().div_ceil(CELLS).max(1)) {
            return Err(Error::damaged(&case.path, index, "its values are wrong"));
        }
        Ok((index, run))
    };
    series.iterations().map(run_of).collect()
}
