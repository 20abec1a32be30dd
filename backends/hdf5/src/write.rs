//! Writing. A commit has three phases:
//!
//! 1. Values go to addresses that we choose, beyond the end of the HDF5 file (`values`). The library takes no part.
//! 2. The library builds the metadata around them, in memory (`describe`). A later commit gets new groups above its
//!    iteration too (`top`).
//! 3. All that is written, and then the superblock. Until that one small write, readers see the file as it was.

mod array;
mod chunking;
mod describe;
mod queue;
mod top;
mod values;

use std::path::Path;
use std::sync::Arc;

use openpmd_core::disk::WriterLock;
use openpmd_core::{
    Aside, Attribute, Backend, Commits, Context, DataFile, DatasetId, DatasetSpec, Delivery, Destination,
    Entry, Error, Piece, Probe, RemotePiece, Result, Retraction, Storage, ValueRange, Writer,
};

use self::top::{Addition, Commit, Top};
use self::values::Values;
use crate::image::Image;
use crate::seal::{self, Seal};
use crate::snapshot::Snapshot;
use crate::structures::{Index, Superblock};
use crate::{Hdf5, UNFINISHED, library, repair};

/// Room at the start of a new file for the superblock and the root group. It is one sector.
const HEAD: u64 = 512;

/// An attribute's name has a 16-bit length in the file.
const MAX_NAME: usize = 65_000;

pub(crate) struct Hdf5Writer {
    file: Arc<DataFile>,
    /// None for a file that nobody sees before it is closed.
    lock: Option<WriterLock>,
    /// The bytes that have to stay, the seal included; 0 until the first commit.
    length: u64,
    /// The end of the values of commits that were set aside. They stay where they are, and others follow them.
    aside_end: u64,
    /// See [`Seal::trusted_from`].
    trusted_from: u64,
    /// Marks the state that another program left, for going back to after a cut. The first commit writes it.
    foreign_end: Option<Seal>,
    top: Top,
    retracted: Vec<String>,
    values: Values,
    context: Context,
}

impl Hdf5Writer {
    pub(crate) fn create(path: &Path, commits: Commits, context: &Context) -> Result<Self> {
        commits.refuse_steps(path, "HDF5")?;
        context.disk().create_file(path)?;
        if commits == Commits::Single {
            Ok(Self::new(path, None, context))
        } else {
            Self::append(path, commits, context)
        }
    }

    pub(crate) fn append(path: &Path, commits: Commits, context: &Context) -> Result<Self> {
        commits.refuse_steps(path, "HDF5")?;
        let mut this = Self::new(path, Some(WriterLock::admitting_readers(path)?), context);
        let length = this.file.length()?;
        if length == 0 || Hdf5.probe(path)? == Probe::Unfinished {
            this.file.write_at(0, &UNFINISHED)?;
            return this.file.settle().map(|()| this);
        }
        let snapshot = Snapshot::take(&this.file, length, 0)?;
        if snapshot.full_length.is_some() {
            return Err(Error::damaged(
                path,
                "its end",
                "it is cut short; run `openpmd repair` before appending",
            ));
        }
        let (image, file) = (snapshot.image(&this.file), snapshot.addressed(&this.file));
        let has_tables = library::File::open(&image).and_then(|file| file.has_global_tables());
        if has_tables.map_err(|failure| image.explain("/", failure))? || snapshot.superblock.is_none() {
            let reason = "it tracks free space, shares messages or has unusual addresses, so appending cannot be made \
                          safe; `openpmd convert` makes a copy that takes more iterations";
            return Err(Error::unsupported(path.display(), reason));
        }
        if let Some(index) = snapshot.seal.and_then(|seal| seal.index) {
            this.top = Top::with_index(Index::load(file, index)?);
        }
        let seal = if let Some(seal) = snapshot.seal {
            seal
        } else {
            repair::check_objects(&this.file, snapshot.clone(), context)?;
            // The objects of a writer that was killed may point beyond the end-of-file address.
            let root = snapshot.superblock.as_ref().map_or(0, Superblock::root);
            *this.foreign_end.insert(Seal {
                end: length,
                trusted_from: length - file.base,
                root,
                index: None,
            })
        };
        (this.length, this.trusted_from) = (seal.end + seal::LENGTH, seal.trusted_from);
        this.begin_next();
        Ok(this)
    }

    fn new(path: &Path, lock: Option<WriterLock>, context: &Context) -> Self {
        let file = Arc::new(DataFile::writable(path.into(), context));
        let (values, context) = (Values::new(&file, HEAD, context), context.clone());
        Self {
            file,
            lock,
            length: 0,
            aside_end: 0,
            trusted_from: 0,
            foreign_end: None,
            top: Top::default(),
            retracted: Vec::new(),
            values,
            context,
        }
    }

    fn first_free(&self) -> u64 {
        self.length.max(self.aside_end).max(HEAD)
    }

    /// Gives the values of the commit so far.
    fn begin_next(&mut self) -> Values {
        let next = Values::new(&self.file, self.first_free(), &self.context);
        std::mem::replace(&mut self.values, next)
    }

    fn commit_first(
        &mut self,
        start: u64,
        entries: &[Entry<'_>],
        datasets: &[describe::Placed],
    ) -> Result<()> {
        let image = Image::new(self.file.clone(), 0);
        describe::new_file(&image, start, entries, datasets)?;
        let head = image.head(HEAD)?;
        let unknown = || Error::unsupported("/", "this HDF5 library makes a superblock of an unknown kind");
        let root = Superblock::parse(0, &head).ok_or_else(unknown)?.root();
        self.write_addition(0, Addition { tail: image.take_tail(0), links: None, root, index: None })?;
        self.switch(0, &UNFINISHED, &head)
    }

    fn commit_later(
        &mut self,
        old: &Superblock,
        start: u64,
        entries: &[Entry<'_>],
        datasets: &[describe::Placed],
    ) -> Result<()> {
        let mut top = std::mem::take(&mut self.top);
        let addition =
            top.add(&Commit { file: &self.file, start, entries, datasets, retracted: &self.retracted }, old)?;
        let new = old.clone().with_root(addition.root).with_end(old.base + addition.tail.end());
        self.write_addition(old.base, addition)?;
        self.switch(old.base, old.bytes(), new.bytes())?;
        self.top = top;
        Ok(())
    }

    fn write_addition(
        &mut self,
        base: u64,
        Addition { mut tail, links, root, index }: Addition,
    ) -> Result<()> {
        let end = base + tail.end();
        tail.bytes.extend(Seal { end, trusted_from: self.trusted_from, root, index }.encode());
        self.file.write_at(base + tail.start, &tail.bytes)?;
        links.map_or(Ok(()), |(address, bytes)| self.file.write_at(base + address, &bytes))?;
        let length = end + seal::LENGTH;
        if self.file.current_length()? > length {
            self.file.set_length(length)?;
        }
        if self.lock.is_some() {
            self.file.settle()?;
        }
        // From here on the superblock may refer to the new bytes, so they stay whatever happens.
        (self.length, self.foreign_end) = (length, None);
        Ok(())
    }

    /// Makes a commit visible. A failed one is taken back, if the disk still allows that.
    fn switch(&self, position: u64, old: &[u8], new: &[u8]) -> Result<()> {
        // Readers in this process wait, and so cannot catch the bytes in mid-copy.
        let write =
            |bytes| library::locked(|| self.file.write_at(position, bytes)).and_then(|()| self.file.settle());
        write(new).inspect_err(|_| drop(write(old)))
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

    fn retract(&mut self, retraction: &Retraction) -> Result<bool> {
        self.retracted.clone_from(&retraction.groups);
        Ok(true)
    }

    fn set_aside(&mut self) -> Result<Option<Aside>> {
        self.aside_end = self.values.pause()?;
        Ok(Some(Aside::new(self.begin_next())))
    }

    fn take_up(&mut self, aside: Aside) -> Result<()> {
        self.values = aside.into_state(self.file.path())?;
        self.values.go_on(&self.file, self.first_free());
        Ok(())
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        for entry in entries {
            entry.attributes.iter().try_for_each(|(name, value)| check_attribute(entry.path, name, value))?;
        }
        let (datasets, start) = self.values.finish()?;
        self.foreign_end.map_or(Ok(()), |seal| self.file.write_at(seal.end, &seal.encode()))?;
        match Superblock::find(&*self.file, self.length)? {
            Some(old) => self.commit_later(&old, start, entries, &datasets)?,
            None if self.length == 0 || self.file.read_vec(0, 8)? == UNFINISHED => {
                self.commit_first(start, entries, &datasets)?
            }
            None => return Err(Error::damaged(self.file.path(), "its superblock", "it has changed")),
        }
        self.retracted.clear();
        self.begin_next();
        Ok(())
    }

    fn discard(&mut self) {
        self.begin_next();
        // What is left if this fails lies beyond the end of the HDF5 file, where the next commit overwrites it.
        let length = self.foreign_end.map_or(self.length, |seal| seal.end);
        let _ = self.file.set_length(length.max(self.aside_end).max(UNFINISHED.len() as u64));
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
