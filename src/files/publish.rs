//! Making a finished file appear under its name, and the files that it replaces vanish, in one step.
//!
//! It is written under a hidden name that no reader's pattern matches, and then renamed. Where one rename cannot do
//! it all, the step is the writing of a [`Swap`].

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use openpmd_core::disk::partial_name;
use openpmd_core::disk::{Disk, PARTIAL};

use super::Swap;
use crate::{Error, Result};

/// Sets the hidden files of one writer apart from those of all others.
pub(crate) fn new_token() -> String {
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    // Process numbers repeat from one job to the next, and a killed job leaves its files behind.
    let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    format!("{time:x}-{:x}-{:x}", std::process::id(), COUNTER.fetch_add(1, Relaxed))
}

/// The name that a partial file would have got.
pub(crate) fn intended_name(name: &str) -> Option<&str> {
    let inner = name.strip_prefix('.')?.strip_suffix(PARTIAL)?.rsplit_once('.')?.0;
    // A backend may use a hidden name on its way to creating a file, which may be hidden itself.
    intended_name(inner).or(Some(inner))
}

pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Removes a hidden file that holds nothing of value. If that fails, a later writer tries again.
pub(crate) fn discard(disk: Disk<'_>, path: &Path) {
    if let Err(error) = disk.remove(path) {
        tracing::warn!("a hidden file could not be removed: {error}");
    }
}

/// Puts `partial` in the place of the `replaced` files, as `path`. A swap that this gives has still to be completed,
/// and the folder to be synced. After a failure all is as it was.
pub(crate) fn publish(
    disk: Disk<'_>,
    partial: &Path,
    path: &Path,
    replaced: &[PathBuf],
) -> Result<Option<Swap>> {
    let old: Vec<&Path> = replaced.iter().map(PathBuf::as_path).filter(|old| exists(old)).collect();
    let taken = || {
        let remedy = "another program made it meanwhile, and the new file keeps its hidden name";
        Error::AlreadyExists { object: path.display().to_string(), remedy }
    };
    if old.is_empty() {
        return match disk.rename_new(partial, path) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::AlreadyExists => Err(taken()),
            renamed => renamed.map(|()| None),
        };
    }
    if old == [path] {
        if !partial.is_dir() && !path.is_dir() {
            return disk.rename(partial, path).map(|()| None);
        }
        if disk.exchange(partial, path)? {
            // The old files may go only once the new name is safe. Otherwise the caller's sync reports it.
            if disk.settle_name(path).is_ok() {
                discard(disk, partial);
            }
            return Ok(None);
        }
    }
    if exists(path) && !old.contains(&path) {
        return Err(taken());
    }
    Swap::decide(disk, path, Some(partial), &old).map(Some)
}
