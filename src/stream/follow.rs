//! Following a writer through its files.

mod growing;
mod numbered;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::IoContext;

use self::growing::Growing;
use self::numbered::Numbered;
use super::{Arrival, Source};
use crate::files::{Pattern, SeriesFile};
use crate::parallel::Patience;
use crate::read::IterationBriefing;
use crate::standard::names;
use crate::{Encoding, Error, Iteration, Options, Result, Series};

/// The longest time between two looks at the files.
const LONGEST_NAP: Duration = Duration::from_millis(100);

pub(crate) struct Follower {
    path: PathBuf,
    options: Options,
    /// None until the series exists.
    files: Option<Box<dyn Files>>,
    /// The faults that were given as errors, which happens once for each.
    reported: BTreeSet<String>,
}

trait Files: Send {
    /// Looks once, without waiting. `faults` takes what may be due to a write in progress.
    fn poll(&mut self, options: &Options, faults: &mut Vec<Error>) -> Result<Poll>;
}

enum Poll {
    Ready(Box<(Iteration, SeriesFile)>),
    Pending,
    End,
}

/// The fault for the newest iteration of a file without commits. It counts as whole once a later one begins.
fn may_be_unfinished(path: &Path) -> Error {
    let reason =
        "its writer does not mark when the newest iteration is whole; open the series once that has finished";
    Error::unsupported(path.display(), reason)
}

/// What rank 0 has found.
#[derive(BorshSerialize, BorshDeserialize)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
enum News {
    Iteration(IterationBriefing),
    TimedOut,
    End,
}

impl Follower {
    pub(crate) fn new(path: &Path, options: Options) -> Result<Self> {
        let path = std::path::absolute(path).at(path)?;
        let files = Pattern::parse(&path)?.map(|pattern| Box::new(Numbered::new(pattern)) as _);
        Ok(Self { path, options, files, reported: BTreeSet::new() })
    }

    /// A fault that outlasts the timeout is given in its place.
    fn wait_alone(&mut self, timeout: Duration) -> Result<Poll> {
        let patience = Patience::new(timeout, LONGEST_NAP);
        loop {
            let mut faults = Vec::new();
            if self.files.is_none() {
                match self.find() {
                    Ok(files) => self.files = Some(files),
                    Err(Error::NoSeries { .. }) => {}
                    Err(error @ Error::AmbiguousSeries { .. }) => return Err(error),
                    Err(error) => faults.push(error),
                }
            }
            match self
                .files
                .as_mut()
                .map_or(Ok(Poll::Pending), |files| files.poll(&self.options, &mut faults))?
            {
                Poll::Pending if patience.nap() => {}
                Poll::Pending => {
                    let new = faults.into_iter().find(|fault| self.reported.insert(fault.to_string()));
                    return new.map_or(Ok(Poll::Pending), Err);
                }
                found => return Ok(found),
            }
        }
    }

    fn find(&self) -> Result<Box<dyn Files>> {
        let series = Series::open_alone(&self.path, &self.options)?;
        let (location, mut pattern) = (series.location(), Pattern::parse(series.location())?);
        if pattern.is_none() && series.encoding() == Encoding::FileBased && location != self.path {
            // A folder with just the first file of a series shows no pattern, but the file knows it.
            let stem = Path::new(series.text(names::ITERATION_FORMAT)?).file_name().unwrap_or_default();
            let (name, extension) =
                (location.file_name().unwrap_or_default(), location.extension().unwrap_or_default());
            let spellings =
                [format!("{}.{}", stem.display(), extension.display()), stem.display().to_string()];
            pattern = (spellings.iter())
                .filter_map(|spelling| Pattern::parse(&location.with_file_name(spelling)).ok()?)
                .find(|pattern| pattern.index(&name.to_string_lossy()).is_some());
        }
        Ok(match pattern {
            Some(pattern) => Box::new(Numbered::new(pattern)),
            None => Box::new(Growing::new(series.last_file()?)),
        })
    }
}

impl Source for Follower {
    fn wait(&mut self, timeout: Duration) -> Result<Option<Arrival>> {
        let Some(communicator) = self.options.communicator.clone() else {
            return Ok(match self.wait_alone(timeout)? {
                Poll::Ready(found) => Some(Arrival::Iteration(found.0)),
                Poll::Pending => Some(Arrival::TimedOut),
                Poll::End => None,
            });
        };
        let mut own = None;
        let news = communicator.on_root(|| {
            Ok(match self.wait_alone(timeout)? {
                Poll::Ready(found) => News::Iteration(IterationBriefing::of(own.insert(found.0), &found.1)),
                Poll::Pending => News::TimedOut,
                Poll::End => News::End,
            })
        })?;
        Ok(match news {
            News::Iteration(briefing) => {
                let iteration = own.map_or_else(|| briefing.into_iteration(None, &self.options), Ok);
                Some(Arrival::Iteration(communicator.agree(iteration)?))
            }
            News::TimedOut => Some(Arrival::TimedOut),
            News::End => None,
        })
    }
}
