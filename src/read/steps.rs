//! Which steps of a file hold which iteration.

use std::ops::Range;

use openpmd_core::Reader;

use crate::standard::names;
use crate::{Attribute, Result};

/// Goes through the steps of a file, which may grow, and looks at each once.
///
/// A step that names no iteration continues the one before, or begins the next. openPMD-api names an iteration in
/// its last step, which shows in an unnamed first step or a new time.
#[derive(Default)]
pub(crate) struct StepScan {
    /// The number of steps seen.
    pub(super) count: usize,
    /// The first step of an iteration that has no name yet.
    pub(super) begun: Option<usize>,
    /// Whether any step has a name, or is damaged.
    pub(super) has_names: bool,
    pub(crate) faults: Vec<String>,
    current: Vec<u64>,
    first_step: usize,
    starts_unnamed: bool,
    /// The number of steps whose time was read, and the last time that one gave.
    times: (usize, Option<Attribute>),
}

impl StepScan {
    /// The iterations that the new steps begin or continue, in order, each with all its steps so far.
    pub(crate) fn advance(&mut self, reader: &dyn Reader, base: &str) -> Result<Vec<(u64, Range<usize>)>> {
        let snapshots = reader.history(self.count, base, names::SNAPSHOT)?;
        let is_unnamed = |snapshot: &Result<Option<Attribute>>| matches!(snapshot, Ok(None));
        self.starts_unnamed |= self.count == 0 && snapshots.first().is_some_and(is_unnamed);
        self.has_names |= !snapshots.iter().all(is_unnamed);
        let new_times =
            if snapshots.iter().any(is_unnamed) { self.new_times(reader, base)? } else { Vec::new() };
        let mut found = Vec::new();
        for snapshot in snapshots {
            let step = self.count;
            self.count += 1;
            match snapshot.map(|snapshot| snapshot.map(|snapshot| snapshot.numbers::<u64>())) {
                Ok(None) if self.starts_unnamed || new_times.binary_search(&step).is_ok() => {
                    self.current.clear();
                    self.begun.get_or_insert(step);
                }
                Ok(None) => {}
                Ok(Some(Some(indices))) => {
                    (self.current, self.first_step) = (indices, self.begun.take().unwrap_or(step))
                }
                Ok(Some(None)) => {
                    self.fault(format!("step {step} has a snapshot attribute that is no iteration number"))
                }
                Err(error) => self.fault(error.to_string()),
            }
            found.extend(self.current.iter().map(|&index| (index, self.first_step..step + 1)));
        }
        Ok(found)
    }

    /// The steps that change the time, of those whose time was not read before.
    fn new_times(&mut self, reader: &dyn Reader, base: &str) -> Result<Vec<usize>> {
        let ((count, last), mut steps) = (&mut self.times, Vec::new());
        for time in reader.history(*count, base, names::TIME)? {
            if let Ok(time @ Some(_)) = time {
                steps.extend((time != *last).then_some(*count));
                *last = time;
            }
            *count += 1;
        }
        Ok(steps)
    }

    fn fault(&mut self, reason: String) {
        (self.current, self.begun) = (Vec::new(), None);
        self.faults.push(reason);
    }
}
