//! Which open iterations a program is done with, as far as the order of its calls tells.
//!
//! Many scripts never close an iteration. If one fails, only what it was still working on is half written.

use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Trail {
    /// The iteration that got the latest values, until another is begun.
    latest: Option<u64>,
    /// Open iterations that have values, and were left for others.
    left: BTreeSet<u64>,
    /// Set once the program has gone back to one of those, or has shown that it ends iterations itself.
    tells_nothing: bool,
}

impl Trail {
    pub(super) fn begin(&mut self) {
        self.left.extend(self.latest.take());
    }

    pub(super) fn store_to(&mut self, index: u64) {
        if !self.tells_nothing && self.latest != Some(index) {
            self.begin();
            self.tells_nothing |= self.left.contains(&index);
            self.latest = Some(index);
        }
    }

    pub(super) fn dismiss(&mut self) {
        *self = Self { tells_nothing: true, ..Self::default() };
    }

    pub(super) fn is_done_with(&self, index: u64) -> bool {
        !self.tells_nothing && self.left.contains(&index)
    }
}
