//! The files of the checkpoints, which rank 0 tends: one run at a time, and no more files than it wants kept.

use std::path::{Path, PathBuf};

use openpmd_core::IoContext;

use super::search::{Finding, inspect};
use crate::files::{Claim, Company, Pattern, publish};
use crate::{Error, Options, Result, SeriesWriter};

pub(super) struct Folder {
    pattern: Pattern,
    options: Options,
    keep: usize,
    /// Checkpoints that the run has gone back behind. They give up their names when it begins a new one.
    damaged: Vec<u64>,
}

/// A folder that no other run can write to, and whose series is not open yet.
pub(super) struct Claimed {
    folder: Folder,
    claim: Claim,
    /// The checkpoints of the run that this one overwrites.
    replaced: Vec<u64>,
}

impl Claimed {
    /// This also clears up after runs that were killed.
    pub(super) fn new(pattern: &Pattern, options: &Options, keep: usize) -> Result<Self> {
        options.context.disk().ensure_folders(&pattern.folder)?;
        let claim = Claim::take(&pattern.to_path(), Company::Nobody, &options.context)?;
        let folder = Folder { pattern: pattern.clone(), options: options.clone(), keep, damaged: Vec::new() };
        Ok(Self { folder, claim, replaced: Vec::new() })
    }

    pub(super) fn afresh(mut self, may_overwrite: bool) -> Result<Self> {
        let Folder { pattern, options, damaged, .. } = &mut self.folder;
        if let Some(old) = pattern.entries()?.pop().filter(|_| !may_overwrite) {
            let remedy = "restart from the checkpoints, or ask to overwrite them";
            return Err(Error::AlreadyExists { object: old.display().to_string(), remedy });
        }
        for index in indices(pattern)? {
            match inspect(pattern, index, options)? {
                Finding::Checkpoint { .. } => self.replaced.push(index),
                Finding::Damaged(_) => damaged.push(index),
                Finding::Stranger => {}
            }
        }
        Ok(self)
    }

    pub(super) fn behind(mut self, damaged: Vec<u64>) -> Self {
        self.folder.damaged = damaged;
        self
    }

    pub(super) fn open(self, options: Options) -> Result<(SeriesWriter, Folder)> {
        let pattern = self.folder.pattern.clone();
        let replaced = self.replaced.into_iter().map(|index| pattern.path(index)).collect();
        Ok((SeriesWriter::beside(replaced, pattern, self.claim, options)?, self.folder))
    }
}

impl Folder {
    /// Damaged files are renamed and never deleted, since nothing proves what they are.
    pub(super) fn set_damaged_aside(&mut self) {
        for path in self.damaged.drain(..).map(|index| self.pattern.path(index)) {
            let mut names = (0..u32::MAX).map(|tries| match tries {
                0 => format!("{}.damaged", name_of(&path)),
                _ => format!("{}.damaged{tries}", name_of(&path)),
            });
            let free = names.find(|name| !publish::exists(&path.with_file_name(name))).unwrap_or_default();
            tracing::warn!("{} is renamed to {free}", path.display());
            // If the name is still taken when a checkpoint needs it, that fails on all ranks.
            warn_on_failure(self.options.context.disk().rename_new(&path, &path.with_file_name(free)));
        }
    }

    /// Removes the checkpoints of a run that are no longer needed now that `newest` is safe. It has been
    /// committed whatever happens here, so failures are warnings.
    pub(super) fn prune(&self, run: &str, newest: u64) {
        let older = indices(&self.pattern).map(|all| all.into_iter().filter(|&index| index < newest));
        let older: Vec<u64> = match older {
            Ok(older) => older.rev().collect(),
            Err(error) => return warn_on_failure(Err(error)),
        };
        if older.len() < self.keep {
            return;
        }
        let is_of_run = |&index: &u64| matches!(inspect(&self.pattern, index, &self.options), Ok(Finding::Checkpoint { run: its }) if its == run);
        for path in
            older.into_iter().filter(is_of_run).skip(self.keep - 1).map(|index| self.pattern.path(index))
        {
            // Half of a BP folder would look like a damaged checkpoint.
            let (disk, hidden) =
                (self.options.context.disk(), publish::partial_name(&path, &publish::new_token()));
            warn_on_failure(disk.rename(&path, &hidden).and_then(|()| disk.remove(&hidden)));
        }
    }
}

/// The numbers of the files that are named as the checkpoints are, ascending.
pub(super) fn indices(pattern: &Pattern) -> Result<Vec<u64>> {
    // The listing takes a folder that it cannot reach for a missing one.
    pattern.folder.try_exists().at(&pattern.folder)?;
    let index_of = |path: &PathBuf| {
        let name = publish::intended_name(name_of(path)).unwrap_or(name_of(path));
        // A name with another padding belongs to another series.
        pattern.index(name).filter(|&index| name_of(&pattern.path(index)) == name)
    };
    let mut indices: Vec<u64> = pattern.entries()?.iter().filter_map(index_of).collect();
    indices.sort_unstable();
    Ok(indices)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn warn_on_failure(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("an old checkpoint could not be cleared away: {error}");
    }
}
