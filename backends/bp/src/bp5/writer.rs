//! Writing a BP5 folder, one step for each commit.
//!
//! Each lane of the block log is a subfile. BP5 gives a writer one subfile per step, so this process poses as
//! one writer for each lane that it used.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use openpmd_core::engine::{BlockLog, Placement, View, overlap};
use openpmd_core::{
    Attribute, Commits, Context, DataFile, DatasetId, DatasetSpec, Datatype, Dims, Entry, Error, IoContext,
    Piece, Region, Result, ValueRange, Writer,
};

use super::ffs::{Description, FormatId};
use super::formats::Formats;
use super::index::{ACTIVE_FLAG, Index, StepLocation};
use super::reader::Bp5Reader;
use super::variables::encode::{self, ListedBlock, StoredArray};
use super::{FORMATS_FILE, INDEX_FILE, METADATA_FILE, attributes, data_file, step};
use crate::flatten::Flattener;
use crate::hierarchy::is_legacy;

pub(super) struct Bp5Writer {
    formats: Tail,
    metadata: Tail,
    index: Tail,
    /// Held while the file is marked active. The system releases it if the writer dies.
    lock: Option<File>,
    known_formats: HashSet<FormatId>,
    /// The writer map in force; none if the next step has to state it.
    subfiles: Option<Arc<[u64]>>,
    steps: usize,
    flattener: Flattener,
    log: BlockLog,
    pending: Pending,
}

/// A file that grows at its end.
struct Tail {
    file: DataFile,
    /// As of the last commit.
    length: u64,
}

/// The step in progress.
#[derive(Default)]
struct Pending {
    arrays: Vec<StoredArray>,
    /// As declared: a bool is stored as another type.
    datatypes: Vec<Datatype>,
    /// For each array, its blocks and their numbers in the log.
    blocks: Vec<Vec<(Region, usize)>>,
    block_count: usize,
}

impl Bp5Writer {
    fn new(folder: &Path, flattener: Flattener, context: &Context) -> Self {
        let tail = |name| Tail { file: DataFile::writable(folder.join(name), context), length: 0 };
        Self {
            formats: tail(FORMATS_FILE),
            metadata: tail(METADATA_FILE),
            index: tail(INDEX_FILE),
            lock: None,
            known_formats: HashSet::default(),
            subfiles: None,
            steps: 0,
            flattener,
            log: BlockLog::new(context, |lane| DataFile::writable(data_file(folder, lane), context)),
            pending: Pending::default(),
        }
    }

    pub(super) fn create(folder: &Path, commits: Commits, context: &Context) -> Result<Self> {
        fs::create_dir(folder).at(folder)?;
        let mut writer = Self::new(folder, Flattener::new(commits), context);
        if commits != Commits::Single {
            writer.lock(folder)?;
            writer.mark_active()?;
        }
        Ok(writer)
    }

    pub(super) fn append(folder: &Path, commits: Commits, context: &Context) -> Result<Self> {
        let mut writer = Self::new(folder, Flattener::new(commits), context);
        writer.lock(folder)?;
        let old = Bp5Reader::open(folder, context)?;
        if let Some(reason) = old.index_damage()? {
            return Err(Error::damaged(folder, "its index", reason));
        }
        if old.index.layout.is_column_major || old.index.layout.flattens_steps || is_legacy(&old) {
            let reason = "steps cannot be added to a column-major, flattened or openPMD-api 0.15 layout; convert it first";
            return Err(Error::unsupported(folder.display(), reason));
        }
        writer.flattener = Flattener::after(&old, commits)?;
        writer.known_formats = old.formats.ids().collect();
        writer.steps = old.index.steps.len();
        (writer.formats.length, writer.metadata.length) = (old.formats.length, old.metadata_length());
        writer.index.length = old.index.length;
        writer.cut_tails()?;
        writer.mark_active()?;
        Ok(writer)
    }

    fn lock(&mut self, folder: &Path) -> Result<()> {
        // ADIOS2 tells BP5 from BP4 by `mmd.0`, so that is created first.
        for tail in [&self.formats, &self.metadata, &self.index] {
            tail.file.length()?;
        }
        let path = folder.join(INDEX_FILE);
        let file = File::options().write(true).open(&path).at(&path)?;
        // Other failures mean that the file system has no locks, as many parallel ones do not.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::invalid_use(folder.display(), "another writer has it open"));
        }
        self.lock = Some(file);
        Ok(())
    }

    fn mark_active(&mut self) -> Result<()> {
        if self.index.length > 0 {
            return self.index.file.write_at(ACTIVE_FLAG as u64, &[1]);
        }
        let header = Index::encode_header(true);
        self.index.file.write_at(0, &header)?;
        self.index.length = header.len() as u64;
        Ok(())
    }

    /// Removes what a failed or killed commit left. ADIOS2 crashes on such tails.
    fn cut_tails(&self) -> Result<()> {
        [&self.index, &self.metadata, &self.formats]
            .iter()
            .try_for_each(|tail| tail.file.set_length(tail.length))
    }

    /// The write to the index comes last, and makes the step visible.
    fn publish(&mut self, variables: &Description, metadata: &[u8], location: &StepLocation) -> Result<()> {
        let mut formats = Vec::new();
        for description in [variables, &attributes::DESCRIPTION] {
            if !self.known_formats.contains(&description.id) {
                Formats::encode(description, &mut formats);
            }
        }
        let mut index = if self.index.length == 0 { Index::encode_header(false) } else { Vec::new() };
        location.encode(self.subfiles.as_ref() != Some(&location.subfiles), &mut index);

        let additions = [&formats, metadata, &index];
        let written = ([&self.formats, &self.metadata, &self.index].iter().zip(additions))
            .filter(|(_, bytes)| !bytes.is_empty())
            .try_for_each(|(tail, bytes)| tail.file.write_at(tail.length, bytes));
        if written.is_err() {
            // The first failure is the one to report.
            let _ = self.cut_tails();
            return written;
        }
        for (tail, bytes) in
            [&mut self.formats, &mut self.metadata, &mut self.index].into_iter().zip(additions)
        {
            tail.length += bytes.len() as u64;
        }
        self.known_formats.extend([variables.id, attributes::DESCRIPTION.id]);
        self.subfiles = Some(location.subfiles.clone());
        self.steps += 1;
        Ok(())
    }
}

impl Writer for Bp5Writer {
    fn check_dataset(&self, path: &str, datatype: Datatype) -> Result<()> {
        self.flattener.check_array(path, datatype).map(drop)
    }

    fn forced_type(&self, object: &str, name: &str, value: &Attribute) -> Result<Option<Datatype>> {
        self.flattener.forced_type(object, name, value)
    }

    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        let kind = self.flattener.array_kind(spec)?;
        self.pending.arrays.push(StoredArray {
            path: spec.path.into(),
            kind,
            shape: Dims::from_slice(spec.shape),
        });
        self.pending.datatypes.push(spec.datatype);
        self.pending.blocks.push(Vec::new());
        Ok(self.pending.arrays.len() - 1)
    }

    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.pending.arrays[dataset].shape = Dims::from_slice(shape);
        Ok(())
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        for piece in pieces {
            let region = Region::new(&piece.offset, piece.values.extent());
            self.pending.blocks[piece.dataset].push((region, self.pending.block_count));
            self.pending.block_count += 1;
        }
        self.log.append(&pieces.iter().map(|piece| &piece.values).collect::<Vec<&View<'_>>>())
    }

    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        let placements = self.log.flush()?;
        Ok(self.pending.blocks[dataset].iter().map(|&(_, number)| placements[number].range).collect())
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        let flat = self.flattener.attributes(entries, &self.pending.datatypes, self.steps)?;
        self.log.flush()?;
        let listings = list_blocks(&self.pending.blocks, self.log.placements());
        let starts = listings
            .iter()
            .map(|listing| self.log.step_start(listing.lane))
            .collect::<Result<Arc<[u64]>>>()?;
        let subfiles = listings.iter().map(|listing| listing.lane as u64).collect();
        let mut location =
            StepLocation { position: self.metadata.length, size: 0, subfiles, data: starts.clone() };

        let description = encode::describe(&self.pending.arrays);
        let variables = |writer: usize, out: &mut Vec<u8>| {
            encode::encode(
                description.id,
                &self.pending.arrays,
                &listings[writer].blocks,
                starts[writer],
                out,
            );
        };
        let metadata = step::encode(&mut location, variables, |out| attributes::encode(&flat, out));
        self.publish(&description, &metadata, &location)?;

        self.log.end_step();
        let arrays = std::mem::take(&mut self.pending).arrays;
        self.flattener.remember(flat, arrays.into_iter().map(|array| (array.path, array.kind)));
        Ok(())
    }

    fn discard(&mut self) {
        self.pending = Pending::default();
        self.log.discard_step();
    }

    fn close(self: Box<Self>) -> Result<()> {
        if self.lock.is_some() { self.index.file.write_at(ACTIVE_FLAG as u64, &[0]) } else { Ok(()) }
    }
}

/// What one posed writer lists: blocks of each array, all in one lane.
struct Listing<'a> {
    lane: usize,
    blocks: Vec<Vec<ListedBlock<'a>>>,
}

/// ADIOS2 orders blocks by writer. Where the order matters, because blocks overlap, an array moves on to a
/// later writer each time that it changes lanes.
fn list_blocks<'a>(arrays: &'a [Vec<(Region, usize)>], placements: &'a [Placement]) -> Vec<Listing<'a>> {
    let new_listing = |lane| Listing { lane, blocks: arrays.iter().map(|_| Vec::new()).collect() };
    let mut listings = vec![new_listing(0)];
    for (array, blocks) in arrays.iter().enumerate() {
        let changes_lanes =
            blocks.windows(2).any(|pair| placements[pair[0].1].lane != placements[pair[1].1].lane);
        let keeps_order =
            changes_lanes && overlap(&blocks.iter().map(|(region, _)| region).collect::<Vec<_>>());
        let mut writer = 0;
        for (order, (region, number)) in (0..).zip(blocks) {
            let (placement, from) = (&placements[*number], if keeps_order { writer } else { 0 });
            writer = (from..listings.len())
                .find(|&writer| listings[writer].lane == placement.lane)
                .unwrap_or_else(|| {
                    listings.push(new_listing(placement.lane));
                    listings.len() - 1
                });
            listings[writer].blocks[array].push(ListedBlock { region, placement, order });
        }
    }
    listings
}
