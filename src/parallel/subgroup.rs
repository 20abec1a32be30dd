//! The first ranks of a communicator, as a communicator of their own.

use std::sync::Arc;

use super::{Communicator, Tag};
use crate::Result;

/// It shares the tags of the whole, so the whole has no collective operations meanwhile.
pub(crate) struct Subgroup {
    pub(crate) whole: Arc<dyn Communicator>,
    pub(crate) size: usize,
}

impl Communicator for Subgroup {
    fn rank(&self) -> usize {
        self.whole.rank()
    }

    fn size(&self) -> usize {
        self.size
    }

    fn host(&self) -> String {
        self.whole.host()
    }

    fn send(&self, to: usize, tag: Tag, message: &[u8]) -> Result<()> {
        self.whole.send(to, tag, message)
    }

    fn receive(&self, from: usize, tag: Tag) -> Result<Vec<u8>> {
        self.whole.receive(from, tag)
    }
}
