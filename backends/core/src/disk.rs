//! The one way by which the library and its backends change the file system.
//!
//! Each call is shown to the context's [`Observer`] first, which may fail it. Reads do not pass through here, nor do
//! scratch files that have no name.

mod faults;
mod lock;
mod mender;
mod observer;

use std::fs::{self, File};
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FallocateFlags, RenameFlags};
use rustix::io::Errno;

pub use self::faults::{Fault, Faults};
pub use self::lock::WriterLock;
pub use self::mender::Mender;
pub use self::observer::{Action, Call, Fate, Observer};
use crate::{Context, IoContext, Result};

/// A durable write of this size is sent on to the device at once. Smaller ones wait for the sync.
const WORTH_WRITING_BACK: usize = 128 << 10;

/// The file system, as one series may change it. It comes from [`Context::disk`].
///
/// Where a call takes an open file, `path` is its name for messages and for the observer.
#[derive(Clone, Copy)]
pub struct Disk<'a>(pub(crate) &'a Context);

impl Disk<'_> {
    /// Creates a file where none is, to read and write.
    pub fn create_file(self, path: &Path) -> Result<File> {
        self.perform(path, Action::Create, || for_writing().create_new(true).open(path))
    }

    /// Opens a file to read and write, and creates it if it is missing.
    pub fn open_or_create(self, path: &Path) -> Result<File> {
        if self.0.observer.is_some() && path.exists() {
            return for_writing().open(path).at(path);
        }
        self.perform(path, Action::Create, || for_writing().create(true).open(path))
    }

    /// Creates a folder where none is.
    pub fn create_folder(self, path: &Path) -> Result<()> {
        self.perform(path, Action::CreateFolder, || fs::create_dir(path))
    }

    /// Creates a folder, unless another thread or process has.
    pub fn ensure_folder(self, path: &Path) -> Result<()> {
        self.perform(path, Action::CreateFolder, || match fs::create_dir(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
            result => result,
        })
    }

    /// Creates what is missing of an absolute path of folders, durably if the context is.
    pub fn ensure_folders(self, path: &Path) -> Result<()> {
        let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
        missing.into_iter().rev().try_for_each(|folder| {
            self.ensure_folder(folder)?;
            self.settle_name(folder)
        })
    }

    /// Writes all of `bytes` at `offset`.
    pub fn write_at(self, file: &File, path: &Path, offset: u64, bytes: &[u8]) -> Result<()> {
        self.admit_write(file, path, offset, &[IoSlice::new(bytes)])?;
        self.0.count_write(bytes.len());
        file.write_all_at(bytes, offset).at(path)?;
        self.start_write_back(file, offset, bytes.len());
        Ok(())
    }

    /// Writes `parts` one after another from `offset` on, in as few calls as the system allows.
    pub fn write_parts_at(
        self,
        file: &File,
        path: &Path,
        mut offset: u64,
        mut parts: &mut [IoSlice<'_>],
    ) -> Result<()> {
        self.admit_write(file, path, offset, parts)?;
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(file, parts, offset));
            let written = written.map_err(io::Error::from).at(path)?;
            if written == 0 {
                return Err(ErrorKind::WriteZero.into()).at(path);
            }
            self.0.count_write(written);
            self.start_write_back(file, offset, written);
            offset += written as u64;
            IoSlice::advance_slices(&mut parts, written);
        }
        Ok(())
    }

    /// Cuts or extends a file.
    pub fn set_length(self, file: &File, path: &Path, length: u64) -> Result<()> {
        self.perform(path, Action::SetLength(length), || file.set_len(length))
    }

    /// Allocates space, and extends the file over it.
    pub fn allocate(self, file: &File, path: &Path, offset: u64, length: u64) -> Result<()> {
        self.perform(path, Action::Allocate { offset, length }, || {
            Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), offset, length)?)
        })
    }

    /// Waits until a file's bytes and length are on the device, whether or not the context is durable.
    pub fn sync(self, file: &File, path: &Path) -> Result<()> {
        let _span = tracing::debug_span!("sync").entered();
        self.perform(path, Action::Sync, || file.sync_data())
    }

    /// Waits until the names in a folder are on the device, whether or not the context is durable.
    pub fn sync_folder(self, path: &Path) -> Result<()> {
        self.perform(path, Action::SyncFolder, || match File::open(path)?.sync_all() {
            // Some network file systems have no such call, as their folders change synchronously.
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
            result => result,
        })
    }

    /// [Syncs](Self::sync) a file if the context is durable.
    pub fn settle(self, file: &File, path: &Path) -> Result<()> {
        if self.0.durable { self.sync(file, path) } else { Ok(()) }
    }

    /// [Syncs](Self::sync_folder) a folder if the context is durable.
    pub fn settle_folder(self, path: &Path) -> Result<()> {
        if self.0.durable { self.sync_folder(path) } else { Ok(()) }
    }

    /// Syncs the folder that an absolute path lies in, if the context is durable.
    pub fn settle_name(self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), |folder| self.settle_folder(folder))
    }

    /// Renames a file or folder. A file replaces another file in one step.
    pub fn rename(self, from: &Path, to: &Path) -> Result<()> {
        self.perform(from, Action::Rename { to: to.into() }, || fs::rename(from, to))
    }

    /// Renames a file or folder, and fails with [`ErrorKind::AlreadyExists`] if the new name is taken.
    pub fn rename_new(self, from: &Path, to: &Path) -> Result<()> {
        self.perform(from, Action::Rename { to: to.into() }, || {
            if rename_with(from, to, RenameFlags::NOREPLACE)? {
                return Ok(());
            }
            if to.symlink_metadata().is_ok() {
                Err(ErrorKind::AlreadyExists.into())
            } else {
                fs::rename(from, to)
            }
        })
    }

    /// Swaps two names in one step. False if the file system cannot, as NFS and Lustre cannot.
    pub fn exchange(self, one: &Path, other: &Path) -> Result<bool> {
        let action = Action::Exchange { with: other.into() };
        match self.perform(one, action, || rename_with(one, other, RenameFlags::EXCHANGE)) {
            // This lets an observer stand in for such a file system.
            Err(crate::Error::Io { cause, .. }) if cause.kind() == ErrorKind::Unsupported => Ok(false),
            result => result,
        }
    }

    /// Gives a file a second name.
    pub fn link(self, from: &Path, to: &Path) -> Result<()> {
        self.perform(from, Action::Link { to: to.into() }, || fs::hard_link(from, to))
    }

    /// Removes a file, or a folder and all in it, if it is there. A link is removed, not what it points to.
    ///
    /// A folder does not go in one step, so rename one that readers may look at first.
    pub fn remove(self, path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Ok(metadata) if metadata.is_dir() => {
                self.perform(path, Action::Remove, || fs::remove_dir_all(path))
            }
            _ => self.perform(path, Action::Remove, || fs::remove_file(path)),
        }
    }

    fn perform<T>(self, path: &Path, action: Action, call: impl FnOnce() -> io::Result<T>) -> Result<T> {
        match self.fate(path, action) {
            Fate::Proceed => call(),
            Fate::Fail { cause, .. } => Err(cause),
        }
        .at(path)
    }

    fn fate(self, path: &Path, action: Action) -> Fate {
        let ask = |observer: &dyn Observer| observer.before(&Call { path: path.into(), action });
        self.0.observer.as_deref().map_or(Fate::Proceed, ask)
    }

    fn admit_write(self, file: &File, path: &Path, offset: u64, parts: &[IoSlice<'_>]) -> Result<()> {
        let length = parts.iter().map(|part| part.len() as u64).sum();
        let Fate::Fail { written, cause } = self.fate(path, Action::Write { offset, length }) else {
            return Ok(());
        };
        let start: Vec<u8> =
            parts.iter().flat_map(|part| part.iter().copied()).take(written as usize).collect();
        file.write_all_at(&start, offset).and(Err(cause)).at(path)
    }

    /// Lets the device work while the next values are prepared, so that the sync has little left to wait for.
    fn start_write_back(self, file: &File, offset: u64, length: usize) {
        #[cfg(target_os = "linux")]
        if self.0.durable && length >= WORTH_WRITING_BACK {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
            // SAFETY: the call takes no pointers, and `file` keeps the descriptor open. It does not wait, so a
            // failure to write is left for the sync to report.
            unsafe {
                libc::sync_file_range(descriptor, offset as i64, length as i64, libc::SYNC_FILE_RANGE_WRITE)
            };
        }
    }
}

/// The ending of a [`partial_name`].
pub const PARTIAL: &str = ".partial";

/// Where to write the file that will become `path`. Readers pass over such names, and the next writer of the series
/// removes them. `token` has no dot.
pub fn partial_name(path: &Path, token: &str) -> PathBuf {
    hidden_name(path, &format!(".{token}{PARTIAL}"))
}

/// The name of `path`, between a dot and `ending`.
pub fn hidden_name(path: &Path, ending: &str) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), ending.as_ref()]);
    path.with_file_name(name)
}

fn for_writing() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    options
}

/// False if the file system does not know the flags.
fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<bool> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        result => Ok(result.map(|()| true)?),
    }
}
