//! Which files a new series, or a new part of one, takes the place of.

use std::collections::HashSet;
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};

use openpmd_core::IoContext;

use super::{Formats, Pattern, publish};
use crate::{Error, Result};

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

/// What has to go with these entries of a series. Whatever is plainly no openPMD file stays, or is an error.
pub(crate) fn replaceable(
    entries: Vec<PathBuf>,
    pattern: Option<&Pattern>,
    formats: &Formats,
) -> Result<Vec<PathBuf>> {
    let (mut replaced, mut numbers) = (Vec::new(), HashSet::new());
    for entry in entries {
        let refuse = |remedy| Err(Error::AlreadyExists { object: entry.display().to_string(), remedy });
        if matches!(formats.by_content(&entry), Ok(None)) && has_content(&entry)? {
            if entry.is_dir() {
                return refuse("it is a folder that is no openPMD file, so it is never overwritten");
            }
            // A file that merely matches the pattern is not part of the series.
            if pattern.is_some() {
                continue;
            }
        }
        if pattern.and_then(|pattern| pattern.index_of(&entry)).is_some_and(|number| !numbers.insert(number))
        {
            return refuse("two series with different spellings match; remove the one to replace");
        }
        replaced.extend(formats.companions(&entry));
        replaced.push(entry);
    }
    Ok(replaced)
}

fn has_content(path: &Path) -> Result<bool> {
    if path.is_dir() {
        Ok(path.read_dir().at(path)?.next().is_some())
    } else {
        Ok(path.metadata().is_ok_and(|metadata| metadata.len() > 0))
    }
}
