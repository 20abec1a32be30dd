//! A file as the library sees it: the bytes on disk, under the changes that it has made so far.
//!
//! Changes stay in memory until they are published. So the library never meets a failed write, which it does not
//! recover from, a commit can be dropped without a trace, and we choose the order of the writes.

use std::fs::Metadata;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use openpmd_core::engine::lock;
use openpmd_core::{Context, DataFile, Error, Result, Storage};

use crate::guard::Guard;
use crate::library::{Failure, Outcome};
use crate::structures::{Format, RawFile, Tail};

/// What the library takes the bytes for that it reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Superblock,
    Header,
    TreeNode,
    Other,
}

pub(crate) struct Image {
    pub(crate) file: Arc<DataFile>,
    /// The bytes on disk that belong to the HDF5 file.
    pub(crate) length: u64,
    /// Read once it is needed.
    format: OnceLock<Format>,
    /// Whether the library's reads go past the guard.
    is_guarded: bool,
    guard: Arc<Mutex<Guard>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The end of the allocated addresses.
    end: u64,
    /// Where `tail` goes. Everything that the library allocates lies there.
    tail_start: Option<u64>,
    tail: Vec<u8>,
    /// Changes before the tail, oldest first.
    patches: Vec<(u64, Vec<u8>)>,
    /// The answer to the library's next request for space for values.
    offer: Option<Range<u64>>,
    /// Where the library last meant to read or write a chunk.
    sighting: Option<Range<u64>>,
    /// The library learns only that a read failed.
    failure: Option<Failure>,
}

impl Image {
    pub(crate) fn new(file: Arc<DataFile>, length: u64) -> Arc<Self> {
        Self::with_guard(file, length, true)
    }

    /// A file that only we have written needs none: all that the library reads of it has checksums.
    pub(crate) fn with_guard(file: Arc<DataFile>, length: u64, is_guarded: bool) -> Arc<Self> {
        let (format, guard, state) = Default::default();
        Arc::new(Self { file, length, format, is_guarded, guard, state })
    }

    /// A file that the library opens of its own accord. None if there is no such file.
    pub(crate) fn linked(path: &Path) -> Option<Arc<Self>> {
        let path = std::path::absolute(path).ok()?;
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        let (file, guard) = (Arc::new(DataFile::new(path, &Context::default())), Guard::of_linked(&metadata));
        let (format, state) = Default::default();
        Some(Arc::new(Self { file, length: metadata.len(), format, is_guarded: true, guard, state }))
    }

    /// The bytes on disk, for reading their structures ourselves.
    pub(crate) fn raw(&self) -> Outcome<RawFile<'_>> {
        let format = self.format.get().copied().map_or_else(|| Format::read(&*self.file, self.length), Ok)?;
        Ok(RawFile { storage: &*self.file, length: self.length, format: *self.format.get_or_init(|| format) })
    }

    /// The string of variable length on disk that `reference` stands for.
    pub(crate) fn string(&self, reference: &[u8]) -> Outcome<Vec<u8>> {
        lock(&self.guard).string(self.raw()?, reference)
    }

    pub(crate) fn is_being_changed(&self) -> bool {
        lock(&self.state).tail_start.is_some()
    }

    pub(crate) fn end(&self) -> u64 {
        lock(&self.state).end
    }

    pub(crate) fn set_end(&self, end: u64) {
        let mut state = lock(&self.state);
        state.end = end.max(state.tail_start.unwrap_or(0));
    }

    /// Makes all addresses up to `start` part of the file, and lets the library allocate from there on.
    pub(crate) fn begin_tail(&self, start: u64) -> Result<()> {
        let mut state = lock(&self.state);
        if state.end > start {
            return Err(Error::invalid_use(self.file.path().display(), "another program has changed it"));
        }
        (state.tail_start, state.end) = (Some(start), start);
        Ok(())
    }

    pub(crate) fn allocate(&self, length: u64, is_for_values: bool) -> u64 {
        let mut state = lock(&self.state);
        if let Some(offer) = state.offer.take_if(|offer| is_for_values && offer.end - offer.start == length) {
            return offer.start;
        }
        let start = state.end;
        state.end = start.saturating_add(length);
        start
    }

    /// Runs `action`, in which the library allocates space for values, so that it takes `place`.
    pub(crate) fn offering<T>(
        &self,
        place: Range<u64>,
        action: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        lock(&self.state).offer = Some(place);
        let result = action();
        let is_declined = lock(&self.state).offer.take().is_some();
        if result.is_ok() && is_declined {
            return Err(Failure::from("the library put the values at another address"));
        }
        result
    }

    pub(crate) fn sight(&self, place: Range<u64>) {
        lock(&self.state).sighting = Some(place);
    }

    pub(crate) fn take_sighting(&self) -> Option<Range<u64>> {
        lock(&self.state).sighting.take()
    }

    /// Whether it worked.
    pub(crate) fn read(&self, purpose: Purpose, address: u64, buffer: &mut [u8]) -> bool {
        let mut state = lock(&self.state);
        let read = self.read_through(&state, address, buffer).map_err(Failure::from);
        let checked = read.and_then(|()| self.check(purpose, address, buffer, state.end));
        checked.map_err(|failure| state.failure = Some(failure)).is_ok()
    }

    /// Fails if the library must not get `bytes`, which lie at `position`.
    fn check(&self, purpose: Purpose, position: u64, bytes: &[u8], end: u64) -> Outcome<()> {
        // What lies beyond the bytes on disk is the library's own work.
        if !self.is_guarded || position >= self.length {
            return Ok(());
        }
        let address = |file: RawFile<'_>, position: u64| position.saturating_sub(file.format.base);
        match purpose {
            Purpose::Superblock if bytes.starts_with(&crate::SIGNATURE) => self.raw().map(drop),
            Purpose::Header => {
                let file = self.raw()?;
                lock(&self.guard).check_header(file, address(file, position), bytes, address(file, end))
            }
            Purpose::TreeNode => {
                let file = self.raw()?;
                lock(&self.guard).check_node(file, address(file, position))
            }
            _ => Ok(()),
        }
    }

    fn read_through(&self, state: &State, address: u64, buffer: &mut [u8]) -> Result<()> {
        let on_disk = self.length.saturating_sub(address).min(buffer.len() as u64);
        let (stored, beyond) = buffer.split_at_mut(on_disk as usize);
        if !stored.is_empty() {
            self.file.read_at(address, stored)?;
        }
        beyond.fill(0);
        let patches = state.patches.iter().map(|(start, bytes)| (*start, bytes));
        for (start, bytes) in patches.chain(state.tail_start.map(|start| (start, &state.tail))) {
            let from = start.max(address);
            let to = (start + bytes.len() as u64).min(address.saturating_add(buffer.len() as u64));
            if from < to {
                buffer[(from - address) as usize..(to - address) as usize]
                    .copy_from_slice(&bytes[(from - start) as usize..(to - start) as usize]);
            }
        }
        Ok(())
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) {
        let mut state = lock(&self.state);
        let Some(start) = state.tail_start.and_then(|start| address.checked_sub(start)) else {
            return state.patches.push((address, bytes.into()));
        };
        let place = start as usize..start as usize + bytes.len();
        if state.tail.len() < place.end {
            state.tail.resize(place.end, 0);
        }
        state.tail[place].copy_from_slice(bytes);
    }

    /// What the library has allocated, in a file whose superblock lies at `base`. Nothing on disk refers to it yet.
    pub(crate) fn take_tail(&self, base: u64) -> Tail {
        let mut state = lock(&self.state);
        let (start, mut bytes) = (state.tail_start.unwrap_or(state.end), std::mem::take(&mut state.tail));
        bytes.resize((state.end - start) as usize, 0);
        Tail { start: start - base, bytes }
    }

    /// The first `length` bytes.
    pub(crate) fn head(&self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.read_through(&lock(&self.state), 0, &mut bytes).map(|()| bytes)
    }

    /// Whether any change before the tail begins outside `place`, and differs from what is on disk.
    pub(crate) fn has_changed_besides(&self, place: Range<u64>) -> Result<bool> {
        for (start, bytes) in lock(&self.state).patches.iter().filter(|(start, _)| !place.contains(start)) {
            if self.file.read_vec(*start, bytes.len() as u64)? != *bytes {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The cause of a failure of the library at `object`.
    pub(crate) fn explain(&self, object: &str, failure: Failure) -> Error {
        let first = lock(&self.state).failure.take();
        match first.unwrap_or(failure) {
            Failure::Library(reason) if reason.contains("bad version number") => {
                let hint = "if a newer HDF5 wrote it, build with `--features hdf5-static`";
                Error::damaged(self.file.path(), object, format_args!("{reason}; {hint}"))
            }
            Failure::Library(reason) if reason.contains("already open for write") => {
                let reason = "its writer has not closed it; if that has died, run `openpmd repair`";
                Error::damaged(self.file.path(), object, reason)
            }
            Failure::Library(reason) => Error::damaged(self.file.path(), object, reason),
            Failure::Unsupported(reason) => Error::unsupported(object, reason),
            Failure::Storage(error) => *error,
        }
    }
}
