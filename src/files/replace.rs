//! Which files a new series, or a new part of one, takes the place of.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};

use openpmd_core::{IoContext, Probe};

use super::{Pattern, SeriesFile, publish};
use crate::read::OpenFile;
use crate::{Error, Options, Result};

/// The entries that have the name of the series, or that of one of the `iterations` of a pattern.
pub(crate) fn existing(path: &Path, iterations: impl RangeBounds<u64>) -> Result<Vec<PathBuf>> {
    let Some(pattern) = Pattern::parse(path)? else {
        return Ok([path.to_owned()].into_iter().filter(|path| publish::exists(path)).collect());
    };
    let numbered = |entry: PathBuf| Some((pattern.index_of(&entry)?, entry));
    let mut entries: Vec<_> = pattern.entries()?.into_iter().filter_map(numbered).collect();
    entries.sort_unstable();
    Ok(entries.into_iter().filter(|(index, _)| iterations.contains(index)).map(|(_, entry)| entry).collect())
}

/// What has to go with the iterations of a file-based series from `first` on.
pub(crate) fn abandoned(pattern: &Pattern, first: u64, options: &Options) -> Result<Vec<PathBuf>> {
    let entries = existing(&pattern.to_path(), ..)?;
    let (kept, doomed) =
        entries.split_at(entries.partition_point(|entry| pattern.index_of(entry) < Some(first)));
    let doomed = replaceable(doomed.into(), Some(pattern), options)?;
    if !doomed.is_empty() {
        // Two files of any number show that there are two series, and the doomed ones may belong to either.
        let numbers = kept.chunk_by(|a, b| pattern.index_of(a) == pattern.index_of(b));
        for rivals in numbers.filter(|rivals| rivals.len() > 1) {
            replaceable(rivals.into(), Some(pattern), options)?;
        }
    }
    Ok(doomed)
}

/// What has to go with these entries of a series. Whatever is plainly no openPMD file stays, or is an error.
pub(crate) fn replaceable(
    entries: Vec<PathBuf>,
    pattern: Option<&Pattern>,
    options: &Options,
) -> Result<Vec<PathBuf>> {
    let (mut replaced, mut numbers) = (Vec::new(), HashSet::new());
    for entry in entries {
        let refuse = |remedy| Err(Error::AlreadyExists { object: entry.display().to_string(), remedy });
        if matches!(options.formats.by_content(&entry), Ok(None)) && has_content(&entry)? {
            if entry.is_dir() {
                return refuse("it is a folder that is no openPMD file, so it is never overwritten");
            }
            // A file that merely matches the pattern is not part of the series.
            if pattern.is_some() {
                continue;
            }
        }
        if pattern.is_some() && is_other_data(&entry, options)? {
            continue;
        }
        if pattern.and_then(|pattern| pattern.index_of(&entry)).is_some_and(|number| !numbers.insert(number))
        {
            return refuse("two series with different spellings match; remove the one to replace");
        }
        replaced.extend(options.formats.companions(&entry));
        replaced.push(entry);
    }
    Ok(replaced)
}

/// Whether a file is in one of the formats, and is no openPMD. Fails if the system does not let us find out.
fn is_other_data(path: &Path, options: &Options) -> Result<bool> {
    let opened = options.formats.by_content(path).and_then(|found| match found {
        None | Some((_, Probe::Unfinished)) => Ok(()),
        Some((backend, _)) => {
            OpenFile::open(&SeriesFile { path: path.into(), backend }, &options.context).map(drop)
        }
    });
    // A part that is missing or short is damage, which is what a restart has to clear away.
    let is_damage = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::UnexpectedEof);
    match opened {
        Err(Error::Io { path, cause }) if !is_damage(cause.kind()) => Err(Error::Io { path, cause }),
        opened => Ok(matches!(opened, Err(Error::NoSeries { .. }))),
    }
}

fn has_content(path: &Path) -> Result<bool> {
    if path.is_dir() {
        Ok(path.read_dir().at(path)?.next().is_some())
    } else {
        Ok(path.metadata().is_ok_and(|metadata| metadata.len() > 0))
    }
}
