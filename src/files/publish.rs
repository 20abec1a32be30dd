//! Making a finished file appear under its name in one step.
//!
//! It is written under a hidden name that no reader's pattern matches, and then renamed.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use openpmd_core::disk::partial_name;
use openpmd_core::disk::{Disk, PARTIAL, hidden_name};

use crate::{Error, Result};

const REPLACED: &str = ".replaced";

/// Sets the hidden files of one writer apart from those of all others.
pub(crate) fn new_token() -> String {
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    // Process numbers repeat from one job to the next, and a killed job leaves its files behind.
    let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    format!("{time:x}-{:x}-{:x}", std::process::id(), COUNTER.fetch_add(1, Relaxed))
}

/// The name that a partial file would have got.
pub(crate) fn intended_name(name: &str) -> Option<&str> {
    Some(name.strip_prefix('.')?.strip_suffix(PARTIAL)?.rsplit_once('.')?.0)
}

pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Renames `partial` to `path` and removes the `replaced` files. If that fails, they stay as they were.
pub(crate) fn publish(disk: Disk<'_>, partial: &Path, path: &Path, replaced: &[PathBuf]) -> Result<()> {
    // Renaming is quick, so a reader is unlikely to see the old and the new series mixed.
    let mut set_aside = Vec::new();
    let mut swap = || {
        for old in replaced.iter().filter(|old| exists(old)) {
            let hidden = hidden_name(old, &format!(".{}{REPLACED}", new_token()));
            disk.rename(old, &hidden)?;
            set_aside.push((old, hidden));
        }
        if exists(path) {
            let remedy = "another program made it meanwhile, and the new file keeps its hidden name";
            return Err(Error::AlreadyExists { object: path.display().to_string(), remedy });
        }
        disk.rename_new(partial, path)
    };
    if let Err(error) = swap() {
        for (old, hidden) in set_aside {
            // The first failure is the one to report.
            let _ = disk.rename(&hidden, old);
        }
        return Err(error);
    }
    disk.settle_name(path)?;
    for (_, hidden) in set_aside {
        if let Err(error) = disk.remove(&hidden) {
            tracing::warn!("a replaced file could not be removed: {error}");
        }
    }
    Ok(())
}
