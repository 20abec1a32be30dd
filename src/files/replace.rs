//! Which files a new series takes the place of.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use openpmd_core::IoContext;

use super::{Pattern, publish};
use crate::{Error, Options, Result};

/// The files to remove once a new series at `path` has an iteration. Without leave to overwrite there are none,
/// and an existing series is an error.
pub(crate) fn replaced_by(path: &Path, pattern: Option<&Pattern>, options: &Options) -> Result<Vec<PathBuf>> {
    let entries = match pattern {
        Some(pattern) => pattern.entries()?,
        None => [path.to_owned()].into_iter().filter(|path| publish::exists(path)).collect(),
    };
    let (mut replaced, mut numbers) = (Vec::new(), HashSet::new());
    for entry in entries {
        let name = entry.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let refuse = |remedy| Err(Error::AlreadyExists { object: entry.display().to_string(), remedy });
        if publish::intended_name(name).is_some() {
            replaced.extend(options.overwrite.then_some(entry));
            continue;
        }
        if !options.overwrite {
            return refuse("append to it, or ask to overwrite it");
        }
        if matches!(options.formats.by_content(&entry), Ok(None)) && has_content(&entry)? {
            if entry.is_dir() {
                return refuse("it is a folder that is no openPMD file, so it is never overwritten");
            }
            // A file that merely matches the pattern is not part of the series.
            if pattern.is_some() {
                continue;
            }
        }
        if pattern.and_then(|pattern| pattern.index(name)).is_some_and(|number| !numbers.insert(number)) {
            return refuse("two series with different spellings match; remove the one to replace");
        }
        replaced.extend(options.formats.companions(&entry));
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
