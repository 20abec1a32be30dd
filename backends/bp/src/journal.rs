//! The metadata files of a BP4 or BP5 folder. They grow at their ends, and the write to the index, which comes
//! last, makes a step visible.

use std::path::{Path, PathBuf};

use openpmd_core::disk::{WriterLock, partial_name};
use openpmd_core::engine::BlockLog;
use openpmd_core::{Context, DataFile, Result};

pub(crate) const INDEX_FILE: &str = "md.idx";
pub(crate) const METADATA_FILE: &str = "md.0";

pub(crate) fn data_file(folder: &Path, subfile: usize) -> PathBuf {
    folder.join(format!("data.{subfile}"))
}

/// What differs between the versions.
pub(crate) struct JournalLayout {
    /// The files other than the index, in the order of writing.
    pub(crate) files: &'static [&'static str],
    /// The header of the index, with the flag cleared.
    pub(crate) header: fn() -> Vec<u8>,
    /// The position in the header of the flag that says that a writer has the file open.
    pub(crate) active_flag: usize,
}

pub(crate) struct Journal {
    folder: PathBuf,
    context: Context,
    layout: JournalLayout,
    files: Vec<Tail>,
    index: Tail,
    /// Whether the files may reach beyond their committed lengths.
    is_ragged: bool,
    /// Held while the file is marked active. The system releases it if the writer dies.
    lock: Option<WriterLock>,
}

/// A file that grows at its end.
struct Tail {
    file: DataFile,
    /// As of the last commit.
    length: u64,
}

impl Journal {
    pub(crate) fn new(folder: &Path, layout: JournalLayout, context: &Context) -> Self {
        let tail = |name: &&str| Tail { file: DataFile::writable(folder.join(name), context), length: 0 };
        Self {
            folder: folder.into(),
            context: context.clone(),
            files: layout.files.iter().map(tail).collect(),
            index: tail(&INDEX_FILE),
            is_ragged: false,
            lock: None,
            layout,
        }
    }

    /// The committed length of one of the layout's files.
    pub(crate) fn length(&self, file: usize) -> u64 {
        self.files[file].length
    }

    /// Makes a folder with empty files in one step, since a part of them would be in no format.
    pub(crate) fn create_folder(&self) -> Result<()> {
        let (disk, partial) = (self.context.disk(), partial_name(&self.folder, "blank"));
        disk.remove(&partial)?;
        let create = || {
            disk.create_folder(&partial)?;
            for name in self.layout.files.iter().chain([&INDEX_FILE]) {
                disk.create_file(&partial.join(name))?;
            }
            disk.settle_folder(&partial)?;
            disk.rename_new(&partial, &self.folder)
        };
        // The first failure is the one to report.
        create().inspect_err(|_| drop(disk.remove(&partial)))
    }

    pub(crate) fn lock(&mut self) -> Result<()> {
        // ADIOS2 tells BP5 from BP4 by `mmd.0`, so that is created before the index.
        for tail in self.files.iter().chain([&self.index]) {
            tail.file.length()?;
        }
        self.lock = Some(lock_index(&self.folder)?);
        Ok(())
    }

    /// Goes on after the given lengths: those of the layout's files, then that of the index.
    pub(crate) fn resume(&mut self, lengths: &[u64]) -> Result<()> {
        for (tail, &length) in self.files.iter_mut().chain([&mut self.index]).zip(lengths) {
            tail.length = length;
        }
        self.cut_tails()
    }

    pub(crate) fn mark_active(&mut self) -> Result<()> {
        if self.index.length > 0 {
            self.index.file.write_at(self.layout.active_flag as u64, &[1])?;
            // Without the flag, metadata beyond the last step would count as damage.
            return self.index.file.settle();
        }
        let mut header = (self.layout.header)();
        header[self.layout.active_flag] = 1;
        self.index.file.write_at(0, &header)?;
        self.index.length = header.len() as u64;
        self.index.file.settle()
    }

    /// Removes what a failed or killed commit left. ADIOS2 crashes on such tails.
    fn cut_tails(&mut self) -> Result<()> {
        self.is_ragged = true;
        self.index.file.set_length(self.index.length)?;
        // The index must never list more than the other files hold.
        self.index.file.settle()?;
        self.files
            .iter()
            .try_for_each(|tail| tail.file.set_length(tail.length).and_then(|()| tail.file.settle()))?;
        self.is_ragged = false;
        Ok(())
    }

    /// Adds to each of the layout's files, and then to the index. The blocks are in `log`.
    pub(crate) fn publish(&mut self, log: &BlockLog, additions: &[&[u8]], records: &[u8]) -> Result<()> {
        if self.is_ragged {
            self.cut_tails()?;
        }
        let mut index = if self.index.length == 0 { (self.layout.header)() } else { Vec::new() };
        index.extend_from_slice(records);
        let write = || {
            for (tail, bytes) in self.files.iter().zip(additions).filter(|(_, bytes)| !bytes.is_empty()) {
                tail.file.write_at(tail.length, bytes)?;
            }
            log.settle()?;
            self.files.iter().try_for_each(|tail| tail.file.settle())?;
            // Any step may be the first to use a subfile, and the index has to be among the names.
            self.index.file.length()?;
            self.context.disk().settle_folder(&self.folder)?;
            self.index.file.write_at(self.index.length, &index)?;
            self.index.file.settle()
        };
        let written = write();
        if written.is_err() {
            // The first failure is the one to report.
            let _ = self.cut_tails();
            return written;
        }
        for (tail, bytes) in
            self.files.iter_mut().chain([&mut self.index]).zip(additions.iter().chain([&&index[..]]))
        {
            tail.length += bytes.len() as u64;
        }
        Ok(())
    }

    pub(crate) fn close(mut self) -> Result<()> {
        if self.is_ragged {
            self.cut_tails()?;
        }
        if self.lock.is_some() {
            self.index.file.write_at(self.layout.active_flag as u64, &[0])?;
        }
        self.index.file.settle()
    }
}

/// Keeps other writers of ours out of a folder for as long as the result lives.
pub(crate) fn lock_index(folder: &Path) -> Result<WriterLock> {
    WriterLock::new(&folder.join(INDEX_FILE))
}
