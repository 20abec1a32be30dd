//! Finding the newest checkpoint that is whole, and telling damage from trouble that may pass.

use std::io::{self, ErrorKind};
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::IoContext;

use super::ranks::Ranks;
use super::{Restart, folder, stored};
use crate::files::Pattern;
use crate::{Error, Iteration, Options, Result, Series, Skipped, Verification};

/// What a file with the name of a checkpoint turns out to be.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum Finding {
    /// As far as its metadata shows.
    Checkpoint {
        run: String,
    },
    /// Sound openPMD, but not the checkpoint that its name promises.
    Stranger,
    Damaged(String),
}

/// Also gives the numbers of the newer ones that are damaged.
pub(super) fn newest_whole(
    ranks: &Ranks,
    pattern: &Pattern,
    options: &Options,
) -> Result<(Restart, Vec<u64>)> {
    let (mut skipped, mut damaged) = (Vec::new(), Vec::new());
    for index in ranks.on_root(|| folder::indices(pattern))?.into_iter().rev() {
        let path = pattern.path(index);
        let damage = match ranks.on_root(|| inspect(pattern, index, options))? {
            Finding::Stranger => None,
            Finding::Damaged(reason) => Some(reason),
            Finding::Checkpoint { .. } => {
                let iteration = options.open(&path)?.shared_iteration(index)?;
                match verify(ranks, &iteration, &path)? {
                    None => return Ok((Restart::new(ranks.clone(), iteration, skipped)?, damaged)),
                    damage => damage,
                }
            }
        };
        damaged.extend(damage.is_some().then_some(index));
        let passed_over =
            Skipped::new(path, damage.unwrap_or_else(|| format!("it holds no checkpoint {index}")));
        if ranks.is_root() {
            tracing::warn!("cannot restart from {passed_over}");
        }
        skipped.push(passed_over);
    }
    let reasons = skipped.iter().map(Skipped::to_string).collect::<Vec<_>>().join("; ");
    let path = pattern.to_path();
    Err(match (damaged.is_empty(), skipped.is_empty()) {
        (false, _) => Error::damaged(path, "every checkpoint", reasons),
        (true, false) => Error::NoSeries { path, reason: reasons },
        (true, true) => Error::NoSeries { path, reason: "there is no checkpoint to restart from".into() },
    })
}

/// Reads metadata only, on this rank alone.
pub(super) fn inspect(pattern: &Pattern, index: u64, options: &Options) -> Result<Finding> {
    let path = pattern.path(index);
    let look = || {
        let series = Series::open_alone(&path, options)?;
        if let Some(skipped) = series.skipped().first() {
            return Err(Error::damaged(&path, "its metadata", &skipped.reason));
        }
        // A folder of that name may hold any series.
        if series.location().parent() != path.parent() || series.indices() != [index] {
            return Ok(None);
        }
        let iteration = series.iteration(index)?;
        stored::is_checkpoint(&iteration)?.then(|| stored::run_of(&iteration)).transpose()
    };
    match look() {
        Ok(run) => Ok(run.map_or(Finding::Stranger, |run| Finding::Checkpoint { run })),
        Err(error) => as_damage(error, &path).map(Finding::Damaged),
    }
}

/// Holds all values against their checksums, a share on each rank, and gives all ranks the damage, if any.
fn verify(ranks: &Ranks, iteration: &Iteration, path: &Path) -> Result<Option<String>> {
    let judge = |found: Verification| {
        let faults = found.faults.into_iter().map(|fault| match fault.error {
            // The metadata has passed its checksums, so it is this build that lacks something.
            error @ Error::Unsupported { .. } => Err(error),
            error => as_damage(error, path),
        });
        let unchecked = (found.unchecked.blocks > 0).then(|| "its checksums are gone".into());
        Ok(faults.collect::<Result<Vec<_>>>()?.into_iter().next().or(unchecked))
    };
    let damage = ranks.agree(judge(iteration.verify_part(ranks.rank(), ranks.size())))?;
    let damage = ranks.gather(damage)?;
    ranks.on_root(|| Ok(damage.into_iter().flatten().next()))
}

/// The damage that an error stands for, or an error if a later attempt might succeed. Going back to an older
/// checkpoint would then lose good work.
fn as_damage(error: Error, path: &Path) -> Result<String> {
    let is_missing =
        |cause: &io::Error| matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof);
    match &error {
        Error::Io { cause, .. } if !is_missing(cause) => return Err(error),
        Error::TooLarge { .. } | Error::Collective { .. } => return Err(error),
        _ => {}
    }
    // Not every layer tells why it could not read a file.
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        for entry in path.read_dir().at(path)? {
            files.push(entry.at(path)?.path());
        }
    }
    for file in files.iter().filter(|file| file.metadata().map_or(true, |metadata| metadata.is_file())) {
        std::fs::File::open(file).err().filter(|cause| !is_missing(cause)).map_or(Ok(()), Err).at(file)?;
    }
    Ok(error.to_string())
}
