//! Telling cheaply whether a file or folder may have changed.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

/// Some file systems keep times no finer than this.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// The length and time of change of each of some paths, if it exists.
type Stamp = Vec<Option<(u64, Option<SystemTime>)>>;

#[derive(Default)]
pub(super) struct Watch {
    /// The last stamp, when it was first seen, and its age when a change was last reported.
    seen: Option<(Stamp, Instant, Duration)>,
}

impl Watch {
    /// A second change within one tick of the clock leaves the stamp as it is. So a new stamp is reported again a
    /// few times, ever more rarely, until that tick is surely over.
    pub(super) fn may_have_changed(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> bool {
        let of =
            |path: &Path| path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
        let stamp: Stamp = paths.into_iter().map(|path| of(path.as_ref())).collect();
        let Some((_, since, age)) = self.seen.as_mut().filter(|(known, ..)| *known == stamp) else {
            self.seen = Some((stamp, Instant::now(), Duration::ZERO));
            return true;
        };
        let is_due = *age < COARSEST_CLOCK && since.elapsed() >= (*age * 8).min(COARSEST_CLOCK);
        if is_due {
            *age = since.elapsed();
        }
        is_due
    }
}
