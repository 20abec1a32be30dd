//! Writing. A commit has three phases:
//!
//! 1. Values go to addresses that we choose, beyond the end of the HDF5 file (`values`). The library takes no part.
//! 2. The library builds the metadata around them, in memory (`describe`).
//! 3. The new metadata is written, then the superblock, and last the few bytes that link it into the old.

mod array;
mod chunking;
mod describe;
mod spool;
mod values;

use std::path::Path;
use std::sync::Arc;

use openpmd_core::disk::WriterLock;
use openpmd_core::{
    Attribute, Backend, Commits, Context, DataFile, DatasetId, DatasetSpec, Delivery, Destination, Entry,
    Error, Piece, Probe, RemotePiece, Result, ValueRange, Writer,
};

use self::values::Values;
use crate::image::Image;
use crate::{Hdf5, UNFINISHED, library, seal};

/// Room at the start of a new file for the superblock and the root group.
const HEAD: u64 = 512;

/// An attribute's name has a 16-bit length in the file.
const MAX_NAME: usize = 65_000;

pub(crate) struct Hdf5Writer {
    file: Arc<DataFile>,
    _lock: Option<WriterLock>,
    /// The bytes that are committed, the seal included; 0 until the first commit.
    length: u64,
    /// No other program has had the file open for writing since the ledgers from this address on were stored.
    trusted_from: u64,
    values: Values,
    context: Context,
}

impl Hdf5Writer {
    pub(crate) fn create(path: &Path, commits: Commits, context: &Context) -> Result<Self> {
        commits.refuse_steps(path, "HDF5")?;
        context.disk().create_file(path)?;
        let file = Arc::new(DataFile::writable(path.into(), context));
        if commits == Commits::Single {
            return Ok(Self::new(file, None, 0, 0, context));
        }
        let lock = WriterLock::admitting_readers(path)?;
        file.write_at(0, &UNFINISHED)?;
        Ok(Self::new(file, Some(lock), 0, 0, context))
    }

    pub(crate) fn append(path: &Path, commits: Commits, context: &Context) -> Result<Self> {
        commits.refuse_steps(path, "HDF5")?;
        let lock = Some(WriterLock::admitting_readers(path)?);
        let file = Arc::new(DataFile::writable(path.into(), context));
        if Hdf5.probe(path)? == Probe::Unfinished {
            file.write_at(0, &UNFINISHED)?;
            return Ok(Self::new(file, lock, 0, 0, context));
        }
        let image = Image::new(file.clone(), file.length()?);
        library::File::open(&image).map_err(|failure| image.explain("/", failure))?;
        let (length, trusted_from) = match seal::trusted_from(&image)? {
            Some(trusted_from) => (image.end() + seal::LENGTH, trusted_from),
            None => (image.end(), image.end()),
        };
        Ok(Self::new(file, lock, length, trusted_from, context))
    }

    fn new(
        file: Arc<DataFile>,
        lock: Option<WriterLock>,
        length: u64,
        trusted_from: u64,
        context: &Context,
    ) -> Self {
        let values = Values::new(&file, length.max(HEAD), context);
        Self { file, _lock: lock, length, trusted_from, values, context: context.clone() }
    }

    fn begin_next(&mut self) {
        self.values = Values::new(&self.file, self.length.max(HEAD), &self.context);
    }

    fn publish(&mut self, image: &Image) -> Result<()> {
        let (end, patches, mut tail) = (image.end(), image.patches()?, image.take_tail());
        let start = end - tail.len() as u64;
        tail.extend(seal::encode(end, self.trusted_from));
        self.file.write_at(start, &tail)?;
        let length = end + seal::LENGTH;
        if self.file.revision()?.0 > length {
            self.file.set_length(length)?;
        }
        self.file.settle()?;
        // From here on the superblock may refer to the new bytes, so they stay whatever happens.
        self.length = length;
        // Readers in this process wait, and so never see some of the patches without the others.
        library::locked(|| {
            patches.iter().try_for_each(|(address, bytes)| self.file.write_at(*address, bytes))
        })?;
        self.file.settle()
    }
}

impl Writer for Hdf5Writer {
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        self.values.declare(spec)
    }

    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.values.resize(dataset, shape)
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        self.values.store(pieces)
    }

    fn place(&mut self, dataset: DatasetId, pieces: &[RemotePiece]) -> Result<Option<Vec<Vec<Destination>>>> {
        self.values.place(dataset, pieces)
    }

    fn delivered(&mut self, deliveries: &[Delivery]) {
        self.values.delivered(deliveries);
    }

    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        self.values.ranges(dataset)
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        for entry in entries {
            entry.attributes.iter().try_for_each(|(name, value)| check_attribute(entry.path, name, value))?;
        }
        let (datasets, end) = self.values.finish()?;
        let image = Image::new(self.file.clone(), self.length);
        describe::add(&image, end, entries, &datasets)?;
        self.publish(&image)?;
        self.begin_next();
        Ok(())
    }

    fn discard(&mut self) {
        self.begin_next();
        // What is left if this fails lies beyond the end of the HDF5 file, where the next commit overwrites it.
        let _ = self.file.set_length(self.length.max(UNFINISHED.len() as u64));
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn check_attribute(object: &str, name: &str, value: &Attribute) -> Result<()> {
    let texts = value.texts().unwrap_or_default();
    let reason = if name.is_empty() || name.len() > MAX_NAME || name.contains('\0') {
        "needs a name of 1 to 65,000 bytes without a NUL character"
    } else if texts.iter().any(|text| text.contains('\0')) {
        "has a NUL character, which ends a string in HDF5"
    } else if value.raw().map_or(texts.is_empty(), |(_, bytes)| bytes.is_empty()) {
        "is an empty list, which openPMD-api cannot read from HDF5"
    } else {
        return Ok(());
    };
    Err(Error::invalid_attribute(object, name, reason))
}
