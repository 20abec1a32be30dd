//! On rank 0: the iterations that wait for the readers, and how far each reader has come.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::protocol::{Notice, Serial};

#[derive(Default)]
pub(super) struct Queue {
    /// All that has happened.
    notices: Vec<Notice>,
    /// The readers that have not left, each with the number of notices that it has had.
    readers: BTreeMap<usize, usize>,
    /// The readers that wait for a notice.
    asking: BTreeSet<usize>,
    /// Each iteration's encoded objects, and the readers that still need it.
    iterations: BTreeMap<Serial, (Arc<[u8]>, BTreeSet<usize>)>,
}

impl Queue {
    pub(super) fn new(readers: Range<usize>) -> Self {
        Self { readers: readers.map(|reader| (reader, 0)).collect(), ..Self::default() }
    }

    pub(super) fn has_readers(&self) -> bool {
        !self.readers.is_empty()
    }

    pub(super) fn serials(&self) -> impl ExactSizeIterator<Item = Serial> {
        self.iterations.keys().copied()
    }

    pub(super) fn objects(&self, serial: Serial) -> Option<Arc<[u8]>> {
        self.iterations.get(&serial).map(|(objects, _)| objects.clone())
    }

    pub(super) fn push(&mut self, index: u64, serial: Serial, objects: Vec<u8>) {
        self.iterations.insert(serial, (objects.into(), self.readers.keys().copied().collect()));
        self.announce(Notice::Iteration { index, serial });
    }

    pub(super) fn announce(&mut self, notice: Notice) {
        self.notices.push(notice);
    }

    pub(super) fn ask(&mut self, reader: usize) {
        self.asking.insert(reader);
    }

    pub(super) fn release(&mut self, reader: usize, serials: impl std::ops::RangeBounds<Serial>) {
        self.iterations.retain(|serial, (_, readers)| {
            !(serials.contains(serial) && readers.remove(&reader) && readers.is_empty())
        });
    }

    pub(super) fn leave(&mut self, reader: usize) {
        self.readers.remove(&reader);
        self.release(reader, ..);
    }

    /// Takes the notices that can be sent now. One who has left is answered too, so that no message is left over.
    pub(super) fn take_answers(&mut self) -> Vec<(usize, Notice)> {
        let mut answers = Vec::new();
        self.asking.retain(|&reader| {
            let notice = match self.readers.get_mut(&reader) {
                Some(count) => self.notices.get(*count).copied().inspect(|_| *count += 1),
                None => Some(Notice::End),
            };
            answers.extend(notice.map(|notice| (reader, notice)));
            notice.is_none()
        });
        answers
    }
}
