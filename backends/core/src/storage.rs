//! Where the bytes of blocks lie: files that hold a descriptor only while in use, or memory.

use std::collections::VecDeque;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::SystemTime;

use crate::disk::Disk;
use crate::engine::{Mapping, lock};
use crate::{Context, Error, IoContext, Result};

/// Bytes that any number of threads can read at once.
pub trait Storage: Send + Sync {
    /// The name for messages.
    fn path(&self) -> &Path;

    /// Whether these are simply the bytes of the file at [`path`](Self::path), which any process can read.
    fn is_file(&self) -> bool {
        false
    }

    /// Fails unless the storage holds at least `length` bytes. Call it before allocating on a file's word.
    fn require(&self, length: u64) -> Result<()>;

    /// Fills `buffer` with the bytes from `offset` on.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// The given bytes without a copy, for picking a few values out of many. None if they have to be read.
    fn map(&self, _range: Range<u64>) -> Option<Mapping> {
        None
    }

    /// The `length` bytes from `offset` on.
    fn read_vec(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        self.require(offset.saturating_add(length))?;
        let mut bytes =
            crate::engine::zeroed(length as usize).ok_or(io::ErrorKind::OutOfMemory.into()).at(self.path())?;
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }
}

fn cut_short(path: &Path, needed: u64) -> Error {
    Error::damaged(path, "its end", format_args!("it is cut short; {needed} bytes are needed"))
}

impl Storage for Vec<u8> {
    fn path(&self) -> &Path {
        Path::new("(memory)")
    }

    fn require(&self, length: u64) -> Result<()> {
        if length <= self.len() as u64 { Ok(()) } else { Err(cut_short(self.path(), length)) }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.require(offset.saturating_add(buffer.len() as u64))?;
        buffer.copy_from_slice(&self[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// Descriptors are a resource of the process, so all series share this many.
const MAX_OPEN_FILES: usize = 64;

/// Smaller writes are left to the file system's own lock.
const WORTH_A_TURN: u64 = 256 << 10;

/// Whether the file lies on ext4 or XFS.
fn is_local(file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| [0xef53, 0x5846_5342].contains(&system.f_type))
}

/// The owners of the open descriptors, oldest first.
static OPEN_FILES: Mutex<VecDeque<Arc<File>>> = Mutex::new(VecDeque::new());

/// A file that is opened on first use, closed when others need the descriptor, and opened again as needed.
///
/// If its path has come to name another file by then, the access fails: it never mixes two files.
#[derive(Debug)]
pub struct DataFile {
    path: PathBuf,
    writable: bool,
    context: Context,
    /// The file whose metadata points into this one.
    described_by: Option<Arc<DataFile>>,
    /// Whether it was changed through this handle since the last sync.
    is_dirty: AtomicBool,
    /// Held during a large write, if the file system takes one at a time.
    turn: Mutex<()>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    file: Weak<File>,
    identity: Option<Identity>,
    length: u64,
}

/// File systems reuse inode numbers at once, hence the time of birth.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Identity(u64, u64, Option<SystemTime>);

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino(), metadata.created().ok())
    }
}

impl DataFile {
    /// A file to read.
    pub fn new(path: PathBuf, context: &Context) -> Self {
        Self {
            path,
            writable: false,
            context: context.clone(),
            described_by: None,
            is_dirty: false.into(),
            turn: Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// A file to read and write, which is created on first use if need be.
    pub fn writable(path: PathBuf, context: &Context) -> Self {
        let mut file = Self::new(path, context);
        file.writable = true;
        file
    }

    /// A file to read by positions that came from this one. It does not open once this one was replaced.
    #[must_use]
    pub fn companion(self: &Arc<Self>, path: PathBuf) -> Self {
        let mut file = Self::new(path, &self.context);
        file.described_by = Some(self.clone());
        file
    }

    /// The length when the file was first opened, or later where a read has needed more.
    pub fn length(&self) -> Result<u64> {
        self.open()?;
        Ok(lock(&self.state).length)
    }

    /// The length now, to which a live writer may have added.
    pub fn current_length(&self) -> Result<u64> {
        let now = self.open()?.metadata().at(&self.path)?.len();
        lock(&self.state).length = now;
        Ok(now)
    }

    /// Writes all of `bytes` at `offset`.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let _turn = self.take_turn(offset..offset.saturating_add(bytes.len() as u64));
        self.change(|disk, file| disk.write_at(file, &self.path, offset, bytes))
    }

    /// A thread that has to wait for another's write prepares its own meanwhile.
    fn take_turn(&self, range: Range<u64>) -> Option<MutexGuard<'_, ()>> {
        if range.end - range.start < WORTH_A_TURN {
            return None;
        }
        self.turn.try_lock().ok().or_else(|| self.provide_pages(range).then(|| lock(&self.turn)))
    }

    /// Has the page cache make the pages for allocated space that is about to be written. That is a third of the work
    /// of a write, and needs no lock on the file. False, with nothing done, where writes do not wait for each other
    /// or reading is not free.
    pub fn provide_pages(&self, range: Range<u64>) -> bool {
        self.open().ok().filter(|file| is_local(file)).inspect(|file| Mapping::touch(file, range)).is_some()
    }

    /// Writes `parts` one after another from `offset` on, in as few calls as the system allows.
    pub fn write_parts_at(&self, offset: u64, parts: &mut [IoSlice<'_>]) -> Result<()> {
        self.change(|disk, file| disk.write_parts_at(file, &self.path, offset, parts))
    }

    /// Waits until the bytes and the length are on the device, whether or not the context is durable.
    pub fn sync(&self) -> Result<()> {
        self.is_dirty.store(false, SeqCst);
        let synced = self.open().and_then(|file| self.context.disk().sync(&file, &self.path));
        synced.inspect_err(|_| self.is_dirty.store(true, SeqCst))
    }

    /// [Syncs](Self::sync) if the context is durable and this handle has changed the file since the last sync.
    /// No later write then reaches the device before the earlier ones.
    pub fn settle(&self) -> Result<()> {
        if self.context.durable && self.is_dirty.load(SeqCst) { self.sync() } else { Ok(()) }
    }

    fn change<T>(&self, change: impl FnOnce(Disk<'_>, &File) -> Result<T>) -> Result<T> {
        let outcome = change(self.context.disk(), &*self.open()?);
        self.is_dirty.store(true, SeqCst);
        outcome
    }

    /// The length and the time of the last change, as they are now.
    pub fn revision(&self) -> Result<(u64, SystemTime)> {
        let metadata = self.open()?.metadata().at(&self.path)?;
        Ok((metadata.len(), metadata.modified().at(&self.path)?))
    }

    /// Cuts or extends the file.
    pub fn set_length(&self, length: u64) -> Result<()> {
        self.change(|disk, file| disk.set_length(file, &self.path, length))?;
        lock(&self.state).length = length;
        Ok(())
    }

    /// Extends a file that other processes extend too, and tells where the `length` new bytes begin.
    pub fn claim(&self, length: u64) -> Result<u64> {
        let file = self.open()?;
        file.lock().map_err(|error| {
            let reason = format_args!(
                "ranks share it, and it cannot be locked ({error}); set Options::subfiles to the number of ranks"
            );
            Error::unsupported(self.path.display(), reason)
        })?;
        let claimed = file.metadata().at(&self.path).and_then(|metadata| {
            let start = metadata.len();
            self.context.disk().set_length(&file, &self.path, start.saturating_add(length)).map(|()| start)
        });
        file.unlock().at(&self.path).and(claimed)
    }

    /// Allocates space ahead of writing, which makes the writes faster, and extends the file over it.
    /// This is a hint: if space is short, the write will say so.
    pub fn preallocate(&self, offset: u64, length: u64) -> Result<()> {
        let _ = self.context.disk().allocate(&*self.open()?, &self.path, offset, length);
        Ok(())
    }

    fn open(&self) -> Result<Arc<File>> {
        let mut state = lock(&self.state);
        if let Some(file) = state.file.upgrade() {
            return Ok(file);
        }
        let first_use = state.identity.is_none();
        let file = Arc::new(if self.writable && first_use {
            self.context.disk().open_or_create(&self.path)?
        } else {
            OpenOptions::new().read(true).write(self.writable).open(&self.path).at(&self.path)?
        });
        let metadata = file.metadata().at(&self.path)?;
        self.check_identity(state.identity, &metadata)?;
        if first_use {
            if let Some(index) = &self.described_by {
                let identity = lock(&index.state).identity;
                index.check_identity(identity, &index.path.metadata().at(&index.path)?)?;
            }
            state.length = metadata.len();
        }
        state.identity = Some(Identity::of(&metadata));
        state.file = Arc::downgrade(&file);

        let mut open = lock(&OPEN_FILES);
        if open.len() == MAX_OPEN_FILES {
            open.pop_front();
        }
        open.push_back(file.clone());
        Ok(file)
    }

    fn check_identity(&self, known: Option<Identity>, now: &Metadata) -> Result<()> {
        if known.is_none_or(|known| known == Identity::of(now)) {
            return Ok(());
        }
        Err(io::Error::other("the file was replaced while in use; open the series again")).at(&self.path)
    }
}

impl Drop for DataFile {
    fn drop(&mut self) {
        if let Some(file) = lock(&self.state).file.upgrade() {
            lock(&OPEN_FILES).retain(|other| !Arc::ptr_eq(other, &file));
        }
    }
}

impl Storage for DataFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn is_file(&self) -> bool {
        true
    }

    fn require(&self, length: u64) -> Result<()> {
        if length <= self.length()? || length <= self.current_length()? {
            return Ok(());
        }
        Err(cut_short(&self.path, length))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.context.count_read(buffer.len());
        match self.open()?.read_exact_at(buffer, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(cut_short(&self.path, offset.saturating_add(buffer.len() as u64)))
            }
            result => result.at(&self.path),
        }
    }

    fn map(&self, range: Range<u64>) -> Option<Mapping> {
        let mapping = Mapping::new(&*self.open().ok()?, range)?;
        self.context.count_read(mapping.len());
        Some(mapping)
    }
}
