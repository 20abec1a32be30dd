//! The changes that a repair makes. Each is one step, keeps what it replaces, and is left out in a dry run.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{WriterLock, hidden_name, partial_name};
use crate::{Context, DataFile, Error, IoContext, Repair, RepairMode, Result, Storage};

/// The bytes that are copied at a time.
const PIECE: u64 = 4 << 20;

/// Makes the changes of one repair. All are durable, so that a repair which is cut short can be run again.
pub struct Mender {
    /// What has been done. The caller describes the changes, and the backups are added as they are made.
    pub report: Repair,
    mode: RepairMode,
    context: Context,
    locks: Vec<WriterLock>,
}

impl Mender {
    /// Changes nothing yet.
    pub fn new(mode: RepairMode, context: &Context) -> Self {
        Self { report: Repair::default(), mode, context: context.clone(), locks: Vec::new() }
    }

    /// Fails if a writer holds the lock of a file, and otherwise keeps writers out. A file that is missing, or that
    /// cannot be written to, can still be looked at.
    pub fn lock(&mut self, path: &Path) -> Result<()> {
        match WriterLock::new(path) {
            Err(Error::Io { .. }) => Ok(()),
            lock => lock.map(|lock| self.locks.push(lock)),
        }
    }

    /// Gives a file, which may be missing, a new content.
    pub fn replace(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        if self.mode == RepairMode::DryRun {
            return Ok(());
        }
        let (disk, path) = (self.context.disk(), &path.canonicalize().unwrap_or_else(|_| path.into()));
        let partial = partial_name(path, "repaired");
        disk.remove(&partial)?;
        let file = disk.create_file(&partial)?;
        disk.write_at(&file, &partial, 0, bytes)?;
        if let Ok(old) = path.metadata() {
            file.set_permissions(old.permissions()).at(path)?;
            self.report.backups.push(self.keep(path, 0, "")?);
        }
        disk.sync(&file, &partial)?;
        disk.rename(&partial, path)?;
        self.sync_name(path)
    }

    /// Shortens a file. The backup holds only the bytes that go.
    pub fn cut(&mut self, path: &Path, length: u64) -> Result<()> {
        if self.mode == RepairMode::Apply {
            self.report.backups.push(self.keep(path, length, &format!(".from-byte-{length}"))?);
        }
        self.change(path, |file| self.context.disk().set_length(file, path, length))
    }

    /// Sets the byte that marks a file as open or closed.
    pub fn set_flag(&self, path: &Path, position: u64, value: u8) -> Result<()> {
        self.change(path, |file| self.context.disk().write_at(file, path, position, &[value]))
    }

    /// Gives a file or folder a hidden name like that of `namesake`, where no reader or writer looks.
    pub fn set_aside(&mut self, path: &Path, namesake: &Path) -> Result<()> {
        if self.mode == RepairMode::DryRun {
            return Ok(());
        }
        let backup = backup_name(namesake, "");
        self.context.disk().rename_new(path, &backup)?;
        self.report.backups.push(backup);
        self.sync_name(path)
    }

    fn change(&self, path: &Path, change: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        if self.mode == RepairMode::DryRun {
            return Ok(());
        }
        let file = File::options().write(true).open(path).at(path)?;
        change(&file)?;
        self.context.disk().sync(&file, path)
    }

    /// Copies a file from `start` on.
    fn keep(&self, path: &Path, start: u64, part: &str) -> Result<PathBuf> {
        let (disk, old) = (self.context.disk(), DataFile::new(path.into(), &self.context));
        let (backup, end) = (backup_name(path, part), old.length()?);
        let file = disk.create_file(&backup)?;
        file.set_permissions(path.metadata().at(path)?.permissions()).at(&backup)?;
        for position in (start..end).step_by(PIECE as usize) {
            disk.write_at(
                &file,
                &backup,
                position - start,
                &old.read_vec(position, PIECE.min(end - position))?,
            )?;
        }
        disk.sync(&file, &backup)?;
        self.sync_name(&backup).map(|()| backup)
    }

    fn sync_name(&self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), |folder| self.context.disk().sync_folder(folder))
    }
}

fn backup_name(path: &Path, part: &str) -> PathBuf {
    let name = |number: u32| hidden_name(path, &format!("{part}.before-repair-{number}"));
    name((1..u32::MAX).find(|&number| name(number).symlink_metadata().is_err()).unwrap_or_default())
}
