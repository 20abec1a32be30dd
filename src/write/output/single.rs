//! The one file of a group- or variable-based series, and how it comes to lose iterations.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use openpmd_core::disk::Disk;
use openpmd_core::{Backend, Context, IoContext, Retraction};

use super::{Lease, Output, Target};
use crate::files::publish;
use crate::read::{OpenFile, StepScan};
use crate::standard::names;
use crate::{Conversion, Encoding, Error, Result, Series, SeriesWriter};

pub(in crate::write) struct Single {
    pub(super) path: PathBuf,
    /// None while an iteration has it.
    pub(in crate::write) lease: Option<Lease>,
    pub(in crate::write) state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::write) enum State {
    /// It holds the iterations that the series has.
    Current,
    /// This run made it, and has committed nothing to it.
    Blank,
    /// It holds more, which its next commit drops.
    Retracting,
    /// It has to be opened before use.
    Shut,
}

impl Single {
    pub(in crate::write) fn new(path: &Path, lease: Lease, state: State) -> Self {
        Self { path: path.into(), lease: Some(lease), state }
    }

    pub(in crate::write) fn shut(path: &Path) -> Self {
        Self { path: path.into(), lease: None, state: State::Shut }
    }

    /// Lets go of the file without a commit. What this run has made and not published is removed.
    pub(super) fn give_up(&mut self, disk: Disk<'_>) -> Result<()> {
        let Some(Lease { writer, partial }) = self.lease.take() else { return Ok(()) };
        if partial.is_none() && self.state != State::Blank {
            return writer.close();
        }
        drop(writer);
        if let Some(partial) = partial {
            return disk.remove(&partial);
        }
        // A folder does not vanish in one step, and a part of one would be in the way of the next writer.
        let hidden = publish::partial_name(&self.path, &publish::new_token());
        disk.rename(&self.path, &hidden)?;
        disk.remove(&hidden)
    }
}

impl Output {
    /// Opens the file of `old` so that, with its next commit, it has none of its iterations but those to `keep`.
    /// If the backend cannot drop the others, a hidden file with a copy of the rest takes the commit.
    pub(in crate::write) fn open_single(
        &mut self,
        old: &Series,
        keep: &BTreeSet<u64>,
        is_atomic: bool,
    ) -> Result<()> {
        let (file, commits) = (old.last_file()?, self.encoding.commits());
        let path = &file.name.path;
        let drops_nothing = old.indices().iter().all(|index| keep.contains(index));
        // This also refuses what cannot be appended to, and what another writer has open.
        let mut writer = match self.backend.append(path, commits, &self.context) {
            // The damage may lie in what goes, and the copy reads only what stays.
            Err(Error::Damaged { .. }) if !drops_nothing => return self.open_copy(old, path, keep),
            opened => opened?,
        };
        let in_place =
            if drops_nothing || keep.is_empty() { None } else { retraction(&file, keep, is_atomic)? };
        if drops_nothing || in_place.map_or(Ok(false), |retraction| writer.retract(&retraction))? {
            let state = if drops_nothing { State::Current } else { State::Retracting };
            self.target = Target::Single(Single::new(path, Lease { writer, partial: None }, state));
            self.replaced.clear();
            return Ok(());
        }
        writer.close()?;
        self.open_copy(old, path, keep)
    }

    /// Opens a hidden file with the iterations to `keep`, which takes the place of `path` with its next commit.
    fn open_copy(&mut self, old: &Series, path: &Path, keep: &BTreeSet<u64>) -> Result<()> {
        let (partial, disk) = (publish::partial_name(path, &self.token), self.context.disk());
        disk.remove(&partial)?;
        let opened = self.copy(old, keep, &partial).and_then(|()| {
            let open = if keep.is_empty() { Backend::create } else { Backend::append };
            let writer = open(&*self.backend, &partial, self.encoding.commits(), &self.context)?;
            copy_permissions(path, &partial).map(|()| writer)
        });
        let writer = opened.inspect_err(|_| publish::discard(disk, &partial))?;
        let state = if keep.is_empty() { State::Blank } else { State::Current };
        self.target = Target::Single(Single::new(path, Lease { writer, partial: Some(partial) }, state));
        self.replaced = vec![path.into()];
        Ok(())
    }

    /// Makes a file at `partial` with the iterations to `keep`, if there are any.
    fn copy(&self, old: &Series, keep: &BTreeSet<u64>, partial: &Path) -> Result<()> {
        let refuse = |what: &dyn std::fmt::Display| {
            let reason = format_args!(
                "it has to be written anew to lose iterations, and that would lose more: {what}; \
                 `openpmd repair` mends what a crash left, and `openpmd convert` copies what can be read"
            );
            Err(Error::unsupported(old.location().display(), reason))
        };
        if let Some(name) = old.child_names()?.iter().find(|name| *name != &super::BASE[1..]) {
            return refuse(&format_args!("/{name} lies outside the iterations"));
        }
        if let Some(skipped) = old.skipped().first() {
            return refuse(&skipped.reason);
        }
        if keep.is_empty() {
            return Ok(());
        }
        // One sync at the end is enough.
        let mut context: Context = self.context.clone();
        context.durable = false;
        let lease =
            Lease { writer: self.backend.create(partial, self.encoding.commits(), &context)?, partial: None };
        // Before it has any values, which may not be for everyone to read.
        copy_permissions(old.location(), partial)?;
        let target = Target::Single(Single::new(partial, lease, State::Blank));
        let (settings, attributes) =
            ((context, self.rules.lossless()), crate::Attributes::clone(&self.attributes));
        let output = Output::new(self.backend.clone(), settings, self.encoding, target, attributes);
        Conversion::new(old).iterations(keep.iter().copied()).write_to(SeriesWriter::of(output))?;
        // It will be the only copy of what may have been safe for weeks, so it is synced on any settings.
        sync_all(self.context.disk(), partial)
    }
}

/// None if an iteration that stays has steps after those of one that goes.
fn retraction(file: &OpenFile, keep: &BTreeSet<u64>, is_atomic: bool) -> Result<Option<Retraction>> {
    let mut retraction = Retraction { is_atomic, ..Retraction::default() };
    if file.encoding != Encoding::VariableBased {
        let doomed = file.places.iter().filter(|(index, _)| !keep.contains(index));
        retraction.groups =
            doomed.filter_map(|(_, place)| Some(names::join(&file.base, place.group()?))).collect();
        return Ok(Some(retraction));
    }
    // The scan also finds earlier writes of an iteration, which must not come to light again.
    let written = StepScan::default().advance(&*file.reader, &file.base)?;
    let (kept, doomed): (Vec<_>, Vec<_>) = written.into_iter().partition(|(index, _)| keep.contains(index));
    retraction.first_step = doomed.iter().map(|(_, steps)| steps.start).min();
    let is_tail = retraction.first_step.is_some_and(|first| kept.iter().all(|(_, steps)| steps.end <= first));
    Ok(is_tail.then_some(retraction))
}

/// Gives a file, or a folder and its files, the group and the mode of the one that it will replace.
fn copy_permissions(old: &Path, new: &Path) -> Result<()> {
    let (wanted, found) = (old.metadata().at(old)?, new.metadata().at(new)?);
    if wanted.gid() != found.gid() {
        // Only a member of the group may, and others can do no better than their own.
        let _ = chown(new, None, Some(wanted.gid()));
    }
    if wanted.mode() != found.mode() {
        fs::set_permissions(new, wanted.permissions()).at(new)?;
    }
    if !found.is_dir() {
        return Ok(());
    }
    new.read_dir().at(new)?.try_for_each(|entry| {
        let name = entry.at(new)?.file_name();
        if old.join(&name).exists() { copy_permissions(&old.join(&name), &new.join(name)) } else { Ok(()) }
    })
}

fn sync_all(disk: Disk<'_>, path: &Path) -> Result<()> {
    if !path.is_dir() {
        return disk.sync(&File::open(path).at(path)?, path);
    }
    path.read_dir().at(path)?.try_for_each(|entry| sync_all(disk, &entry.at(path)?.path()))?;
    disk.sync_folder(path)
}
