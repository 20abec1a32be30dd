//! Following a series in one file: step by step if its reader can refresh, else by opening it again when it changes.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use openpmd_core::Probe;

use super::{Files, Poll, may_be_unfinished};
use crate::read::{OpenFile, StepScan};
use crate::stream::watch::Watch;
use crate::{Error, Options, Result};

pub(super) struct Growing {
    file: Arc<OpenFile>,
    scan: StepScan,
    watch: Watch,
    /// The iterations that were given, or are in `ready`.
    known: HashSet<u64>,
    /// Each with its steps, unless `file` knows where it is.
    ready: VecDeque<(u64, Option<Range<usize>>)>,
    /// The damage that was reported, or is still to be.
    damage: (HashSet<String>, VecDeque<String>),
    /// Whether the file has shown that it marks a running writer. Only then does the lack of a mark mean the end.
    has_marks: bool,
    is_over: bool,
}

impl Growing {
    pub(super) fn new(file: Arc<OpenFile>) -> Self {
        Self {
            file,
            scan: StepScan::default(),
            watch: Watch::default(),
            known: HashSet::new(),
            ready: VecDeque::new(),
            damage: Default::default(),
            has_marks: false,
            is_over: false,
        }
    }

    fn look(&mut self, options: &Options) -> Result<()> {
        match self.file.reader.refresh()? {
            Some(Probe::Active) => {
                let found = self.scan.advance(&*self.file.reader, &self.file.base)?;
                // Where steps continue an iteration or write it anew, the last entry counts.
                let new = found.into_iter().rev().filter(|&(index, _)| self.known.insert(index));
                let new: Vec<_> = new.map(|(index, steps)| (index, Some(steps))).collect();
                self.ready.extend(new.into_iter().rev());
                let faults = std::mem::take(&mut self.scan.faults);
                self.note_damage(faults);
            }
            // Iterations that no step names are whole now, and an ordinary open finds them.
            Some(_) => {
                self.reopen(options)?;
                self.is_over = true;
            }
            None if self.may_have_changed() => {
                let name = &self.file.name;
                let state = name.backend.probe(&name.path)?;
                if matches!(state, Probe::Active | Probe::Ready) {
                    self.has_marks |= state == Probe::Active;
                    self.reopen(options)?;
                    self.is_over = self.has_marks && state == Probe::Ready;
                }
            }
            None => {}
        }
        Ok(())
    }

    fn may_have_changed(&mut self) -> bool {
        let path = &self.file.name.path;
        let parts = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        self.watch.may_have_changed(parts.chain([path.clone()]))
    }

    fn reopen(&mut self, options: &Options) -> Result<()> {
        self.file = OpenFile::open(&self.file.name, &options.context)?.into();
        let has_commits = self.file.reader.has_commits()?;
        let whole = self.file.places.len().saturating_sub(usize::from(!has_commits));
        let new = self.file.places.keys().take(whole).filter(|&&index| self.known.insert(index));
        self.ready.extend(new.map(|&index| (index, None)));
        self.note_damage(self.file.skipped.iter().map(|skipped| skipped.reason.clone()).collect());
        if has_commits { Ok(()) } else { Err(may_be_unfinished(&self.file.name.path)) }
    }

    fn note_damage(&mut self, reasons: Vec<String>) {
        let (known, unreported) = &mut self.damage;
        unreported.extend(reasons.into_iter().filter(|reason| known.insert(reason.clone())));
    }
}

impl Files for Growing {
    fn poll(&mut self, options: &Options, faults: &mut Vec<Error>) -> Result<Poll> {
        if self.ready.is_empty()
            && !self.is_over
            && let Err(error) = self.look(options)
        {
            self.watch = Watch::default();
            faults.push(error);
        }
        if let Some((index, steps)) = self.ready.pop_front() {
            let file = &self.file;
            let iteration =
                steps.map_or_else(|| file.iteration(index), |steps| file.iteration_in(index, steps))?;
            return Ok(Poll::Ready((iteration, file.name.clone()).into()));
        }
        match self.damage.1.pop_front() {
            Some(reason) => Err(Error::damaged(&self.file.name.path, "an iteration", reason)),
            None => Ok(if self.is_over { Poll::End } else { Poll::Pending }),
        }
    }
}
