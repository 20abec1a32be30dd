//! Making a file readable again that a writer of another program left open, or that is cut short.
//!
//! Only the superblock changes. Whatever else the library had not written is lost.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::disk::{WriterLock, hidden_name};
use openpmd_core::{
    Backend, Context, DataFile, Error, Node, Probe, Reader, Repair, RepairMode, Result, Storage,
};

use crate::Hdf5;
use crate::library::{File, locked};
use crate::read::Hdf5Reader;
use crate::snapshot::Snapshot;
use crate::structures::{Superblock, Target};

/// More unreadable objects than this are not listed.
const MAX_FAULTS: usize = 100;

pub(crate) fn repair(path: &Path, mode: RepairMode, context: &Context) -> Result<Repair> {
    let _lock = (mode == RepairMode::Apply).then(|| WriterLock::admitting_readers(path)).transpose()?;
    let mut report = Repair::default();
    if Hdf5.probe(path)? == Probe::Unfinished {
        report.losses.push("its writer closed no iteration".into());
        return Ok(report);
    }
    let file = DataFile::new(path.into(), context);
    let snapshot = Snapshot::take(&file, file.length()?, u64::MAX)?;
    let (Some(stored), Some(mut mended)) =
        (Superblock::find(&file, snapshot.length)?, snapshot.superblock.clone())
    else {
        // The library knows more kinds of superblock, and can say what is wrong.
        return Hdf5Reader::open(path, context).map(|_| report);
    };
    if let Some(full_length) = snapshot.full_length {
        report.losses.push(format!("the file is cut short by {} bytes", full_length - snapshot.length));
        report.changes.push(match snapshot.seal {
            Some(seal) => format!("go back to the last whole commit, which ends at byte {}", seal.end),
            None => "move the end-of-file address to the cut".into(),
        });
    }
    if mended.is_marked_open() {
        mended = mended.marked_closed();
        report.changes.push("clear the flags that mark it as open for writing".into());
    }
    let faults = |superblock: &Superblock| {
        let state = Snapshot { superblock: Some(superblock.clone()), ..snapshot.clone() };
        faults_of(path, state, superblock.end(), context)
    };
    if snapshot.seal.is_none() && mended.end() < snapshot.length {
        let longer = mended.clone().with_end(snapshot.length);
        if faults(&longer).ok() != faults(&mended).ok() {
            let bytes = snapshot.length - mended.end();
            report.changes.push(format!("move the end-of-file address over the last {bytes} bytes"));
            mended = longer;
        }
    }
    if report.changes.is_empty() {
        return Ok(report);
    }
    report.losses.extend(faults(&mended)?.iter().map(|(object, reason)| format!("{object}: {reason}")));
    if snapshot.seal.is_none() && snapshot.full_length.is_none() {
        report.doubts.push("the newest iteration may lack objects and values".into());
    }
    if mode == RepairMode::Apply {
        report.backups.push(back_up(path, &stored, context)?);
        let file = DataFile::writable(path.into(), context);
        file.write_at(mended.base, mended.bytes())?;
        file.sync()?;
    }
    Ok(report)
}

/// Fails if an object is damaged. It may point beyond the end of the file, and would then take appended bytes for its own.
pub(crate) fn check_objects(file: &Arc<DataFile>, state: Snapshot, context: &Context) -> Result<()> {
    let (image, length) = (state.image(file), state.length);
    // A soft or external link may lead nowhere, and has no address.
    let is_symbolic = |object: &str| {
        let (parent, name) = object.rsplit_once('/').unwrap_or_default();
        let links = locked(|| File::open(&image)?.object(&format!("{parent}/"))?.links_with_targets());
        links
            .iter()
            .flatten()
            .any(|link| link.name == name.as_bytes() && matches!(link.target, Target::Path(..)))
    };
    let faults = faults_of(file.path(), state, length, context)?;
    faults.iter().find(|(object, _)| !is_symbolic(object)).map_or(Ok(()), |(object, reason)| {
        let reason = format_args!("{reason}; `openpmd convert` can copy the intact iterations");
        Err(Error::damaged(file.path(), object, reason))
    })
}

/// An object, and what is wrong with it.
type Fault = (String, String);

fn faults_of(path: &Path, state: Snapshot, end: u64, context: &Context) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    find_faults(&Hdf5Reader::in_state(path, state, context)?.root()?, (path, end), &mut faults);
    Ok(faults)
}

/// Lists what cannot be read at and below a node, in a file whose addresses stop at `end`.
fn find_faults(node: &Arc<dyn Node>, (path, end): (&Path, u64), faults: &mut Vec<Fault>) {
    let check = || {
        if let Some(dataset) = node.dataset()?
            && let Some(block) = dataset
                .blocks()
                .iter()
                .find(|block| block.offset.saturating_add(block.length) > end && block.storage.path() == path)
        {
            return Err(Error::damaged(block.storage.path(), dataset.path(), "it has values beyond the end"));
        }
        node.children()
    };
    let describe = |error| match error {
        Error::Damaged { object, reason, .. } => Some((object, reason)),
        _ => None,
    };
    for name in check().map_err(|error| faults.extend(describe(error))).unwrap_or_default() {
        match node.child(&name) {
            _ if faults.len() >= MAX_FAULTS => return,
            Ok(child) => child.iter().for_each(|child| find_faults(child, (path, end), faults)),
            Err(error) => faults.extend(describe(error)),
        }
    }
}

fn back_up(path: &Path, superblock: &Superblock, context: &Context) -> Result<PathBuf> {
    let name = |number: u32| hidden_name(path, &format!(".superblock.{number}"));
    let backup = name((0..u32::MAX).find(|&number| !name(number).exists()).unwrap_or_default());
    let (disk, bytes) = (context.disk(), superblock.bytes());
    let file = disk.create_file(&backup)?;
    disk.write_at(&file, &backup, 0, bytes)?;
    disk.sync(&file, &backup).map(|()| backup)
}
