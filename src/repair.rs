//! Making what a killed writer left readable to every program. Each backend mends its own files; this finds them,
//! although they may not open, and moves those out of the way that hold nothing.

use std::path::{Path, PathBuf};

use openpmd_core::disk::Mender;
use openpmd_core::{IoContext, Probe, Repair, RepairMode};

use crate::files::{Claim, RepairScope, publish};
use crate::{Error, Options, Result};

impl Options {
    /// Repairs each file of a series, which is named as for [`open`](Self::open), and tells how that went.
    ///
    /// A running writer of ours makes it fail; one of another program cannot be detected. Whatever is replaced, cut
    /// off or set aside is kept, and named in the [`Repair`]. A repair that is cut short can be run again. A file in a
    /// format without a repair gets [`Error::Unsupported`].
    pub fn repair(&self, path: impl AsRef<Path>, mode: RepairMode) -> Result<Vec<(PathBuf, Result<Repair>)>> {
        let path = std::path::absolute(&path).at(path.as_ref())?;
        let scope = RepairScope::of(&path, self)?;
        let mut outcomes = Vec::new();
        for swapped in scope.swaps()? {
            let mut repair = Repair::default();
            repair.changes.push("remove the files that its writer had begun to replace".into());
            outcomes.push((swapped, Ok(repair)));
        }
        // This completes the swaps, and keeps writers out until the end.
        let _claims = Claim::for_repair(&scope.folder, scope.series.as_deref(), mode, &self.context)?;
        for (file, content) in scope.files()? {
            outcomes
                .extend(self.repair_file(&file, &content, mode).transpose().map(|outcome| (file, outcome)));
        }
        if outcomes.is_empty() {
            return Err(Error::NoSeries { path, reason: "no file there is in a known format".into() });
        }
        Ok(outcomes)
    }

    /// None if the file is no part of any series. Its content is at `path`, which differs during a swap.
    fn repair_file(&self, file: &Path, path: &Path, mode: RepairMode) -> Result<Option<Repair>> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let intended = publish::intended_name(&name).map(|name| path.with_file_name(name));
        let reason = if let Some(intended) = &intended {
            self.describe_partial(path, intended)
        } else if let Some(backend) = self.formats.claiming(path) {
            match backend.repair(path, mode, &self.context) {
                Err(Error::NoSeries { reason, .. }) => reason,
                Ok(repair)
                    if repair.changes.is_empty() && matches!(backend.probe(path), Ok(Probe::Unfinished)) =>
                {
                    "its writer finished nothing".into()
                }
                outcome => return outcome.map(Some),
            }
        } else if self.formats.by_extension(path).is_some() && is_hollow(path) {
            "its writer stored nothing".into()
        } else {
            return Ok(None);
        };
        let mut mender = Mender::new(mode, &self.context);
        mender.report.changes.push(format!("set it aside: {reason}"));
        mender.set_aside(path, intended.as_deref().unwrap_or(path))?;
        Ok(Some(mender.report))
    }

    /// Even a whole one does not get its name: it may belong to a run that replaces the series, or was replaced.
    fn describe_partial(&self, path: &Path, intended: &Path) -> String {
        let has_iterations =
            |series: crate::Series| !series.indices().is_empty() && series.verify().faults.is_empty();
        if crate::Series::open_alone(path, self).is_ok_and(has_iterations) {
            let name = intended.file_name().unwrap_or_default().display();
            format!("it is whole, but not part of the series; to make it so, rename it to {name}")
        } else {
            "its writer never finished it".into()
        }
    }
}

/// A folder of empty files, if any: all that ADIOS2 has made just after it starts.
fn is_hollow(path: &Path) -> bool {
    let is_empty = |entry: std::io::Result<std::fs::DirEntry>| {
        entry
            .and_then(|entry| entry.metadata())
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
    };
    path.read_dir().is_ok_and(|mut entries| entries.all(is_empty))
}
