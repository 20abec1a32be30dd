//! A text file that grows in place, by commits that are whole or absent.
//!
//! The file is a body and a short [`Tail`]. A commit takes three steps:
//!
//! 1. It copies the tail to beyond the new end of the file, after a NUL byte.
//! 2. It writes the addition and the new tail over the old one.
//! 3. It cuts off the copy.
//!
//! Until the last step, the old body and the copy make up the old document.

mod seal;

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use openpmd_core::disk::WriterLock;
use openpmd_core::{Context, IoContext, Probe, Result, engine};

pub(crate) use self::seal::Tail;
use crate::syntax::Syntax;

/// How often a reader starts again on a file that changes under it.
const ATTEMPTS: usize = 100;

/// The document as of the last commit.
pub(crate) fn read_committed(file: &File, path: &Path, syntax: Syntax, context: &Context) -> Result<Vec<u8>> {
    let read = |length: u64, spare: usize| -> io::Result<Vec<u8>> {
        let mut bytes = engine::zeroed(length as usize + spare).ok_or(io::ErrorKind::OutOfMemory)?;
        context.count_read(bytes.len());
        file.read_exact_at(&mut bytes[..length as usize], 0).map(|()| bytes)
    };
    let version = |metadata: Metadata| (metadata.len(), metadata.modified().ok());
    for _ in 0..ATTEMPTS {
        let before = version(file.metadata().at(path)?);
        if let Some(tail) = Tail::read(file, before.0, syntax) {
            syntax.check_size(path.display(), tail.end())?;
            let mut bytes = read(tail.start, tail.bytes.len()).at(path)?;
            bytes[tail.start as usize..].copy_from_slice(&tail.bytes);
            return Ok(bytes);
        }
        syntax.check_size(path.display(), before.0)?;
        let bytes = read(before.0, 0);
        if version(file.metadata().at(path)?) == before {
            let mut bytes = bytes.at(path)?;
            // A writer that died in the first step has left a part of the copy.
            if let Some(end) =
                memchr::memchr(0, &bytes).filter(|&end| Tail::read(file, end as u64, syntax).is_some())
            {
                bytes.truncate(end);
            }
            return Ok(bytes);
        }
    }
    Err(io::Error::other("another program keeps changing the file")).at(path)
}

pub(crate) struct GrowingFile {
    lock: WriterLock,
    pub(crate) path: PathBuf,
    syntax: Syntax,
    context: Context,
    tail: Tail,
    /// Whether a commit was reported as failed and is in the file, so that its iteration might come twice.
    is_in_doubt: bool,
}

/// A document in two parts, and without its seal.
pub(crate) struct Parts {
    pub(crate) body: String,
    pub(crate) tail: String,
}

impl GrowingFile {
    pub(crate) fn create(path: &Path, syntax: Syntax, blank: &Parts, context: &Context) -> Result<Self> {
        let (lock, tail) = write_whole(path, blank, Probe::Unfinished, syntax, context)?;
        Ok(Self { lock, path: path.into(), syntax, context: context.clone(), tail, is_in_doubt: false })
    }

    /// Undoes a commit that was cut short. A file that another program has written or edited is rewritten once,
    /// as `rearrange` gives it.
    pub(crate) fn reopen(
        path: &Path,
        syntax: Syntax,
        context: &Context,
        rearrange: impl FnOnce(Vec<u8>) -> Result<Parts>,
    ) -> Result<Self> {
        let mut lock = WriterLock::new(path)?;
        let file = lock.file();
        let metadata = file.metadata().at(path)?;
        check_unchanged(file, path, metadata.len())?;
        let tail = if let Some(tail) = Tail::read(file, metadata.len(), syntax) {
            tail
        } else {
            let state = if metadata.len() == 0 { Probe::Unfinished } else { Probe::Active };
            let parts = rearrange(read_committed(file, path, syntax, context)?)?;
            syntax.check_size(path.display(), (parts.body.len() + parts.tail.len()) as u64)?;
            let tail;
            (lock, tail) = rewrite(path, &parts, state, syntax, context)?;
            tail
        };
        let mut this =
            Self { lock, path: path.into(), syntax, context: context.clone(), tail, is_in_doubt: false };
        if this.tail.state() == Probe::Ready {
            this.tail.set_state(Probe::Active);
        }
        this.restore()?;
        Ok(this)
    }

    /// Adds `addition` to the body, and replaces the tail.
    pub(crate) fn commit(&mut self, addition: &str, tail: &str) -> Result<()> {
        if self.is_in_doubt {
            return Err(io::Error::other("an earlier sync has failed; open the series again")).at(&self.path);
        }
        check_unchanged(self.lock.file(), &self.path, self.tail.end())?;
        let new =
            Tail::new(self.tail.start + addition.len() as u64, tail.as_bytes(), Probe::Active, self.syntax);
        self.syntax.check_size(self.path.display(), new.end())?;
        let steps = || {
            self.write(new.end().max(self.tail.end()), &[&[0], &*self.tail.bytes].concat())?;
            self.settle()?;
            self.write(self.tail.start, addition.as_bytes())?;
            self.write(new.start, &new.bytes)?;
            self.settle()?;
            self.set_length(new.end())
        };
        if let Err(error) = steps() {
            // The first failure is the one to report. If this fails too, readers still find the copy.
            let _ = self.restore();
            return Err(error);
        }
        self.tail = new;
        self.settle().inspect_err(|_| self.is_in_doubt = true)
    }

    pub(crate) fn close(mut self) -> Result<()> {
        if self.tail.state() == Probe::Unfinished {
            return Ok(());
        }
        check_unchanged(self.lock.file(), &self.path, self.tail.end())?;
        self.tail.set_state(Probe::Ready);
        let position = self.tail.state_position();
        self.write(self.tail.start + position as u64, &self.tail.bytes[position..=position])?;
        self.settle()
    }

    fn restore(&self) -> Result<()> {
        self.write(self.tail.start, &self.tail.bytes)?;
        self.settle()?;
        self.set_length(self.tail.end())
    }

    fn write(&self, position: u64, bytes: &[u8]) -> Result<()> {
        self.context.disk().write_at(self.lock.file(), &self.path, position, bytes)
    }

    fn set_length(&self, length: u64) -> Result<()> {
        self.context.disk().set_length(self.lock.file(), &self.path, length)
    }

    fn settle(&self) -> Result<()> {
        self.context.disk().settle(self.lock.file(), &self.path)
    }
}

fn write_whole(
    path: &Path,
    parts: &Parts,
    state: Probe,
    syntax: Syntax,
    context: &Context,
) -> Result<(WriterLock, Tail)> {
    context.disk().create_file(path)?;
    let lock = WriterLock::new(path)?;
    let tail = Tail::new(parts.body.len() as u64, parts.tail.as_bytes(), state, syntax);
    let written =
        context.disk().write_at(lock.file(), path, 0, &[parts.body.as_bytes(), &tail.bytes].concat());
    // A part of a document would be in the way of the next writer. The first failure is the one to report.
    written.inspect_err(|_| drop(context.disk().remove(path)))?;
    Ok((lock, tail))
}

/// Replaces a file, whose lock the caller has, in one step.
fn rewrite(
    path: &Path,
    parts: &Parts,
    state: Probe,
    syntax: Syntax,
    context: &Context,
) -> Result<(WriterLock, Tail)> {
    let (target, disk) = (path.canonicalize().at(path)?, context.disk());
    let partial = openpmd_core::disk::partial_name(&target, "rewritten");
    disk.remove(&partial)?;
    let written = write_whole(&partial, parts, state, syntax, context).and_then(|(lock, tail)| {
        lock.file().set_permissions(target.metadata().at(path)?.permissions()).at(path)?;
        // The only copy of the old data is about to go.
        disk.sync(lock.file(), &partial)?;
        disk.rename(&partial, &target).map(|()| (lock, tail))
    });
    // The first failure is the one to report.
    let written = written.inspect_err(|_| drop(disk.remove(&partial)))?;
    disk.settle_name(&target).map(|()| written)
}

/// Editors take no lock. Writing on after one has saved would spoil the file, or go to a file without a name.
fn check_unchanged(file: &File, path: &Path, length: u64) -> Result<()> {
    let metadata = file.metadata().at(path)?;
    if metadata.nlink() > 0 && metadata.len() == length {
        return Ok(());
    }
    Err(io::Error::other("another program changed the file while it was being written")).at(path)
}
