//! Replacing several files by one, as a single step.
//!
//! The step is the writing of a record, `.<name>.swap`, that names the new hidden file and the old ones. From then on
//! readers see the folder as it will be, and if the writer dies, the next one completes the swap. The old files go
//! before the new one gets its name, so programs that know no such records never see the two mixed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use openpmd_core::IoContext;
use openpmd_core::disk::{Disk, hidden_name};

use super::publish::{self, exists};
use crate::Result;
use crate::parallel::WirePath;

const ENDING: &str = ".swap";

/// The stored-format version, the name of the new file, and the names of the old ones.
type Record = (u8, Option<WirePath>, Vec<WirePath>);
const VERSION: u8 = 1;

/// Enough for the names of millions of files.
const MAX_RECORD: u64 = 256 << 20;

pub(crate) struct Swap {
    /// The name that the new file gets.
    pub(super) path: PathBuf,
    /// Its hidden name. Without one, the old files just go.
    new: Option<PathBuf>,
    pub(super) old: Vec<PathBuf>,
}

impl Swap {
    /// Takes the step. All paths are in one folder.
    pub(crate) fn decide(disk: Disk<'_>, path: &Path, new: Option<&Path>, old: &[&Path]) -> Result<Self> {
        let name = |path: &Path| WirePath::from(Path::new(path.file_name().unwrap_or_default()));
        let content: Record = (VERSION, new.map(name), old.iter().copied().map(name).collect());
        let record = hidden_name(path, ENDING);
        let partial = publish::partial_name(path, &publish::new_token());
        let write = || {
            let file = disk.create_file(&partial)?;
            disk.write_at(&file, &partial, 0, &borsh::to_vec(&content).at(&record)?)?;
            disk.settle(&file, &partial)?;
            // The record must not outlast a loss of power that the new file's name does not.
            disk.settle_name(path)?;
            disk.rename(&partial, &record)
        };
        write().inspect_err(|_| publish::discard(disk, &partial))?;
        Ok(Self { path: path.into(), new: new.map(Into::into), old: old.iter().map(Into::into).collect() })
    }

    /// The swap that has been decided for `path`, and not completed.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let record = hidden_name(path, ENDING);
        record.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_RECORD)?;
        let (VERSION, new, old): Record = borsh::from_slice(&std::fs::read(record).ok()?).ok()? else {
            return None;
        };
        // A record cannot reach out of its folder.
        let sibling = |name: WirePath| {
            let name = PathBuf::from(name);
            (name.file_name() == Some(name.as_os_str())).then(|| path.with_file_name(name))
        };
        let is_partial = |new: &PathBuf| {
            publish::intended_name(&new.file_name().unwrap_or_default().to_string_lossy())
                == Some(&path.file_name().unwrap_or_default().to_string_lossy())
        };
        let new = match new {
            Some(name) => Some(sibling(name).filter(is_partial)?),
            None => None,
        };
        Some(Self { path: path.into(), new, old: old.into_iter().map(sibling).collect::<Option<_>>()? })
    }

    /// The name that a record is for.
    pub(super) fn subject(record: &str) -> Option<&str> {
        record.strip_prefix('.')?.strip_suffix(ENDING)
    }

    /// The new file, if it still has its hidden name.
    fn waiting(&self) -> Option<&PathBuf> {
        self.new.as_ref().filter(|new| exists(new))
    }

    /// Where the content of `path` is.
    pub(super) fn locate(path: &Path) -> PathBuf {
        Self::of(path).and_then(|swap| swap.waiting().cloned()).unwrap_or_else(|| path.into())
    }

    /// The old files, but for one whose name the new file has taken.
    fn doomed(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        let has_arrived = self.new.is_some() && self.waiting().is_none();
        self.old.iter().filter(move |&old| !(has_arrived && *old == self.path))
    }

    /// Changes a listing, of names and where their content is, into what it will be.
    pub(super) fn apply(&self, listing: &mut BTreeMap<String, PathBuf>) {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let waiting = self.waiting();
        for gone in self.doomed().chain(waiting) {
            listing.remove(&name(gone));
        }
        listing.extend(waiting.map(|new| (name(&self.path), new.clone())));
    }

    /// Does what the record says, and removes it. This can be repeated after a failure.
    pub(crate) fn complete(&self, disk: Disk<'_>) -> Result<()> {
        disk.settle_name(&self.path)?;
        // A folder does not vanish in one step, and removing large files takes long, so they are renamed first.
        let (token, mut set_aside) = (publish::new_token(), Vec::new());
        for old in self.doomed().rev().filter(|old| exists(old)) {
            let hidden = publish::partial_name(old, &token);
            disk.rename(old, &hidden)?;
            set_aside.push(hidden);
        }
        if let Some(new) = self.waiting() {
            disk.rename_new(new, &self.path)?;
        }
        disk.settle_name(&self.path)?;
        disk.remove(&hidden_name(&self.path, ENDING))?;
        // A record that came back would hide later files that reuse the old names.
        disk.settle_name(&self.path)?;
        for hidden in &set_aside {
            publish::discard(disk, hidden);
        }
        Ok(())
    }
}
