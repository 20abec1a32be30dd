//! Waiting for something that has to be polled.

use std::time::{Duration, Instant};

/// Sleeps for a share of the time that has been waited, so quick answers are seen at once and long waits cost little.
pub(crate) struct Patience {
    start: Instant,
    timeout: Duration,
    longest_nap: Duration,
}

impl Patience {
    pub(crate) fn new(timeout: Duration, longest_nap: Duration) -> Self {
        Self { start: Instant::now(), timeout, longest_nap }
    }

    /// Sleeps before the next poll. False if the time is up.
    pub(crate) fn nap(&self) -> bool {
        /// The system sleeps no shorter.
        const SHORTEST_NAP: Duration = Duration::from_micros(50);
        let waited = self.start.elapsed();
        let Some(left) = self.timeout.checked_sub(waited) else { return false };
        match (waited / 4).min(self.longest_nap).min(left) {
            nap if nap < SHORTEST_NAP => std::thread::yield_now(),
            nap => std::thread::sleep(nap),
        }
        true
    }
}
