//! An observer for tests: it records the calls, and makes one of them go wrong.

use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use super::{Action, Call, Fate, Observer};
use crate::engine::lock;

/// A signal interrupts a write only between pages.
const PAGE: u64 = 4096;

/// A way in which a call goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call fails with `EIO`, and does nothing. Later calls work.
    Error,
    /// The call fails with `ENOSPC`, a write after storing a part of its bytes. Later calls work.
    ShortWrite,
    /// As [`ShortWrite`](Self::ShortWrite), and so does each later call that needs more space.
    FullDisk,
    /// The process is as good as killed: this call and all later ones do nothing, and fail.
    Death,
    /// As [`Death`](Self::Death), in the middle of a write.
    TornDeath,
}

impl Fault {
    /// All of them.
    pub const ALL: [Self; 5] = [Self::Error, Self::ShortWrite, Self::FullDisk, Self::Death, Self::TornDeath];

    /// Whether the process does not outlive it.
    fn is_death(self) -> bool {
        matches!(self, Self::Death | Self::TornDeath)
    }
}

/// Records the calls of the series that it observes, and injects a [`Fault`] into one.
#[derive(Debug, Default)]
pub struct Faults(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    calls: Vec<Call>,
    /// With the number of its call.
    planned: Option<(usize, Fault)>,
}

impl Faults {
    /// One that only records, until told otherwise.
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Lets `calls` more calls pass, and injects `fault` into the next.
    pub fn inject_after(&self, calls: usize, fault: Fault) {
        let mut state = lock(&self.0);
        state.planned = Some((state.calls.len() + calls, fault));
    }

    /// Lets all calls pass from now on.
    pub fn clear(&self) {
        lock(&self.0).planned = None;
    }

    /// Whether the call with the fault has come.
    pub fn has_struck(&self) -> bool {
        let state = lock(&self.0);
        state.planned.is_some_and(|(number, _)| number < state.calls.len())
    }

    /// The calls so far, failed ones included, in the order in which they began.
    pub fn calls(&self) -> Vec<Call> {
        lock(&self.0).calls.clone()
    }
}

impl Observer for Faults {
    fn before(&self, call: &Call) -> Fate {
        let mut state = lock(&self.0);
        let number = state.calls.len();
        state.calls.push(call.clone());
        let Some((first, fault)) = state.planned.filter(|&(first, _)| first <= number) else {
            return Fate::Proceed;
        };
        let (written, error) = match fault {
            Fault::ShortWrite | Fault::FullDisk if number == first => (torn_length(call), Errno::NOSPC),
            Fault::TornDeath if number == first => (torn_length(call), Errno::IO),
            Fault::FullDisk if needs_space(call) => (0, Errno::NOSPC),
            _ if number == first || fault.is_death() => (0, Errno::IO),
            _ => return Fate::Proceed,
        };
        Fate::Fail { written, cause: error.into() }
    }
}

fn file_length(call: &Call) -> u64 {
    call.path.metadata().map_or(0, |metadata| metadata.len())
}

fn needs_space(call: &Call) -> bool {
    match call.action {
        Action::Write { offset, length } => offset + length > file_length(call),
        Action::Create | Action::CreateFolder | Action::Allocate { .. } | Action::Link { .. } => true,
        _ => false,
    }
}

/// A write is cut between pages. One that adds to a file is cut in any case, since with other sizes a page would
/// end within it.
fn torn_length(call: &Call) -> u64 {
    let Action::Write { offset, length } = call.action else { return 0 };
    let middle = offset + length / 2;
    let boundaries = [middle / PAGE * PAGE, middle.next_multiple_of(PAGE)];
    match boundaries.into_iter().find(|&end| offset < end && end < offset + length) {
        Some(end) => end - offset,
        None if offset > 0 && offset >= file_length(call) => length / 2,
        None => 0,
    }
}
