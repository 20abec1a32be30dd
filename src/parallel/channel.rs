//! The ranks of a communicator under tags of their own, for a thread that works beside the application's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::Duration;

use super::{Communicator, Tag};
use crate::Result;

/// Channels take turns with the tags from here to 32,767, the greatest that every MPI allows.
const FIRST_TAG: Tag = 1 << 14;
const TAGS_PER_CHANNEL: Tag = 8;

/// After this long a rank waits in the ordinary way, which notices if rank 0 has left.
const LONGEST_QUIET_WAIT: Duration = Duration::from_secs(60);

/// Messages go only to and from rank 0. Broadcasts are plain messages too, since MPI's own have no tag.
pub(crate) struct Channel {
    whole: Arc<dyn Communicator>,
    first_tag: Tag,
}

impl Channel {
    /// Collective.
    pub(crate) fn open(whole: Arc<dyn Communicator>) -> Result<Self> {
        static TAKEN: AtomicU16 = AtomicU16::new(0);
        let first_tag =
            whole.on_root(|| Ok(FIRST_TAG + TAKEN.fetch_add(TAGS_PER_CHANNEL, Relaxed) % FIRST_TAG))?;
        Ok(Self { whole, first_tag })
    }
}

impl Communicator for Channel {
    fn rank(&self) -> usize {
        self.whole.rank()
    }

    fn size(&self) -> usize {
        self.whole.size()
    }

    fn host(&self) -> String {
        self.whole.host()
    }

    fn send(&self, to: usize, tag: Tag, message: &[u8]) -> Result<()> {
        self.whole.send(to, self.first_tag + tag, message)
    }

    fn receive(&self, from: usize, tag: Tag) -> Result<Vec<u8>> {
        // MPI's own wait would take a core from the simulation on every rank, for as long as rank 0 commits.
        if self.rank() != 0
            && let Some((_, message)) = self.whole.receive_any(self.first_tag + tag, LONGEST_QUIET_WAIT)?
        {
            return Ok(message);
        }
        self.whole.receive(from, self.first_tag + tag)
    }
}
