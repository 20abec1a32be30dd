//! Keeping a second writer out of a file.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::{Error, IoContext, Result};

/// Held by the one writer of a file. The system releases it if that dies.
///
/// On a file system without locks, as many parallel ones are mounted, it keeps nobody out.
#[derive(Debug)]
pub struct WriterLock(File);

impl WriterLock {
    /// Locks the file at `path`, which exists.
    pub fn new(path: &Path) -> Result<Self> {
        Self::take(path, File::try_lock, "another writer has it open")
    }

    /// The same for an HDF5 file. The HDF5 library takes this lock too: shared to read and exclusive to write.
    /// Holding it shared, once we have had it alone, admits other readers and no writer.
    pub fn admitting_readers(path: &Path) -> Result<Self> {
        let lock = |file: &File| file.try_lock().and_then(|()| file.try_lock_shared());
        Self::take(path, lock, "another writer, or an HDF5 reader, has it open")
    }

    fn take(path: &Path, lock: fn(&File) -> Result<(), TryLockError>, refusal: &str) -> Result<Self> {
        let this = Self(File::options().read(true).write(true).open(path).at(path)?);
        // Other failures mean that the file system has no locks. A file that has lost its name since it was opened
        // was replaced by another writer.
        if matches!(lock(&this.0), Err(TryLockError::WouldBlock)) || this.0.metadata().at(path)?.nlink() == 0
        {
            return Err(Error::invalid_use(path.display(), refusal));
        }
        Ok(this)
    }

    /// The file, open to read and write.
    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for WriterLock {
    fn drop(&mut self) {
        // Closing is not enough while a forked child holds the descriptor.
        let _ = self.0.unlock();
    }
}
