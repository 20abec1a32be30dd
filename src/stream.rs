//! Iterations that arrive while their writer runs: through files, or staged in its memory.

mod follow;
mod staging;
mod watch;

use std::fmt;
use std::time::Duration;

pub(crate) use self::follow::Follower;
pub use self::staging::{Role, StagedWriter, Staging, WhenFull};
use crate::{Iteration, Result, Traffic};

/// What waiting on a [`Stream`] has brought.
#[derive(Clone, Debug)]
pub enum Arrival {
    /// The next iteration, which is whole.
    Iteration(Iteration),
    /// The number of an iteration that staging has dropped because its queue was full.
    Dropped(u64),
    /// Nothing came in time. The stream goes on, and can be asked again.
    TimedOut,
}

/// Gives each iteration of a running writer once, and ends when the writer is known to have closed the series.
/// It comes from [`Series::follow`](crate::Series::follow) or [`Staging::connect`], and goes on after an error.
pub struct Stream {
    /// None after the end.
    source: Option<Box<dyn Source>>,
    timeout: Duration,
    context: openpmd_core::Context,
}

pub(crate) trait Source: Send {
    /// None at the end.
    fn wait(&mut self, timeout: Duration) -> Result<Option<Arrival>>;
}

impl Stream {
    pub(crate) fn new(
        source: impl Source + 'static,
        timeout: Duration,
        context: openpmd_core::Context,
    ) -> Self {
        Self { source: Some(Box::new(source)), timeout, context }
    }

    /// Sets how long each call of `next` waits. With zero it only looks, and with [`Duration::MAX`] it never gives up.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// The reads made so far through this stream and its iterations.
    pub fn traffic(&self) -> Traffic {
        self.context.traffic()
    }
}

impl Iterator for Stream {
    type Item = Result<Arrival>;

    fn next(&mut self) -> Option<Self::Item> {
        let arrival = self.source.as_mut()?.wait(self.timeout).transpose();
        if arrival.is_none() {
            self.source = None;
        }
        arrival
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
