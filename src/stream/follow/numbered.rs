//! Following a file-based series. Nothing marks its end.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use openpmd_core::Probe;

use super::{Files, Poll, may_be_unfinished};
use crate::files::{Pattern, SeriesFile};
use crate::read::OpenFile;
use crate::stream::watch::Watch;
use crate::{Error, Options, Result};

pub(super) struct Numbered {
    pattern: Pattern,
    folder: Watch,
    given: HashSet<u64>,
    /// The files that were listed and not given yet.
    waiting: BTreeSet<(u64, PathBuf)>,
}

impl Numbered {
    pub(super) fn new(pattern: Pattern) -> Self {
        Self { pattern, folder: Watch::default(), given: HashSet::new(), waiting: BTreeSet::new() }
    }

    /// Takes the lowest iteration whose file is whole.
    fn take(&mut self, options: &Options, faults: &mut Vec<Error>) -> Option<Poll> {
        faults.clear();
        let newest = self.waiting.last().map(|&(index, _)| index);
        let mut fresh = self.waiting.iter().filter(|(index, _)| !self.given.contains(index));
        let found = fresh.find_map(|(index, path)| {
            open(*index, path, Some(*index) == newest, options)
                .map_err(|error| faults.push(error))
                .ok()
                .flatten()
        })?;
        self.given.insert(found.0.index());
        self.waiting.remove(&(found.0.index(), found.1.path.clone()));
        Some(Poll::Ready(found.into()))
    }
}

fn open(
    index: u64,
    path: &Path,
    is_newest: bool,
    options: &Options,
) -> Result<Option<(crate::Iteration, SeriesFile)>> {
    let Some((backend, Probe::Ready)) = options.formats.by_content(path)? else { return Ok(None) };
    let file = SeriesFile { path: path.into(), backend };
    let opened = OpenFile::open(&file, &options.context)?;
    if is_newest && !opened.reader.has_commits()? {
        return Err(may_be_unfinished(path));
    }
    Ok(Some((opened.iteration(index)?, file)))
}

impl Files for Numbered {
    fn poll(&mut self, options: &Options, faults: &mut Vec<Error>) -> Result<Poll> {
        if let Some(found) = self.take(options, faults) {
            return Ok(found);
        }
        if !self.folder.may_have_changed([&self.pattern.folder]) {
            return Ok(Poll::Pending);
        }
        // A listing may miss a file that appears meanwhile and yet show the next. A second one shows both.
        let Some(highest) = self.list()?.last().map(|&(index, _)| index) else {
            self.waiting.clear();
            return Ok(Poll::Pending);
        };
        self.waiting = self.list()?.into_iter().filter(|&(index, _)| index <= highest).collect();
        Ok(self.take(options, faults).unwrap_or(Poll::Pending))
    }
}

impl Numbered {
    /// The files of the iterations that were not given yet.
    fn list(&self) -> Result<BTreeSet<(u64, PathBuf)>> {
        let numbered = |path: PathBuf| Some((self.pattern.index_of(&path)?, path));
        let files = self.pattern.entries()?.into_iter().filter_map(numbered);
        Ok(files.filter(|(index, _)| !self.given.contains(index)).collect())
    }
}
