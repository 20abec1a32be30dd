//! Writing a BP folder, one step for each commit: all but the bytes of the metadata, which a [`Version`] knows.
//!
//! Each lane of the block log is a subfile.

mod contributor;
mod overlaps;
mod parked;
mod pending;
mod retraction;

use std::path::{Path, PathBuf};

use openpmd_core::engine::{BlockLog, Margins, Placement};
use openpmd_core::{
    Aside, Attribute, Block, Commits, Context, DataFile, DatasetId, DatasetSpec, Datatype, Destination, Dims,
    Entry, Error, Number, Piece, Region, RemotePiece, Result, Retraction, Scalar, Storage, ValueRange,
    Writer,
};

pub(crate) use self::contributor::SubfileWriter;
use self::parked::ParkedStep;
use self::pending::Pending;
use crate::flatten::{FlatAttributes, Flattener};
use crate::hierarchy::is_legacy;
use crate::journal::{Journal, JournalLayout, data_file};
use crate::steps::{ArrayKind, Content, Steps};

/// The blocks of one store get the same margin if their needs differ by no more than this.
pub(crate) const MAX_SPARE_MARGIN: usize = 96;

pub(crate) trait Version: Default + Send + 'static {
    const JOURNAL: JournalLayout;
    const MARGINS: Margins;

    /// Reads a folder that steps will be added to.
    fn resume(folder: &Path, context: &Context) -> Result<Existing<Self>>;

    /// The [lengths](Journal::resume) of a folder that is cut back to its first `steps`, at least one. None if
    /// the version cannot lose steps so.
    fn lengths_after(_folder: &Path, _steps: usize, _context: &Context) -> Result<Option<Vec<u64>>> {
        Ok(None)
    }

    /// Fails if no array can have this name.
    fn check_path(_path: &str) -> Result<()> {
        Ok(())
    }

    /// The room that a block of this array needs before its values.
    fn block_margin(_array: &StoredArray) -> usize {
        0
    }

    /// Describes a step whose blocks are in the log, and publishes it.
    fn commit(&mut self, step: &Step<'_>, log: &BlockLog, journal: &mut Journal) -> Result<()>;
}

pub(crate) struct Existing<V> {
    pub(crate) version: V,
    pub(crate) steps: Box<dyn Steps>,
    pub(crate) index_damage: Option<&'static str>,
    /// False if the file is column-major or flattened.
    pub(crate) is_plain: bool,
    /// See [`Journal::resume`].
    pub(crate) lengths: Vec<u64>,
}

/// An array of the step being written.
pub(crate) struct StoredArray {
    pub(crate) path: String,
    pub(crate) kind: ArrayKind,
    pub(crate) shape: Dims,
}

impl StoredArray {
    /// The minimum and maximum to record for a block. One without a range holds nothing but NaN, or no cells.
    pub(crate) fn bounds(&self, block: &Placement) -> [Scalar; 2] {
        let datatype = self.kind.datatype;
        let none = || Scalar::from_number(datatype, Number::Real(f64::NAN)).unwrap_or(Scalar::zero(datatype));
        block.range.map_or_else(|| [none(); 2], |range| [range.min(), range.max()])
    }
}

pub(crate) struct PendingBlock {
    pub(crate) region: Region,
    /// In the log.
    pub(crate) number: usize,
    /// The number, within its array, of the store that it is all or a tile of.
    pub(crate) store: u32,
    pub(crate) rank: u32,
}

pub(crate) struct Step<'a> {
    /// From 0.
    pub(crate) number: usize,
    pub(crate) context: &'a Context,
    pub(crate) arrays: &'a [StoredArray],
    /// For each array, its blocks.
    pub(crate) blocks: &'a [Vec<PendingBlock>],
    /// The array and number of each block in the log that another has taken the place of.
    pub(crate) superseded: &'a [(DatasetId, usize)],
    pub(crate) attributes: &'a FlatAttributes<'a>,
}

pub(crate) struct StepWriter<V> {
    version: V,
    folder: PathBuf,
    context: Context,
    journal: Journal,
    commits: Commits,
    /// The number of steps that the next one follows.
    steps: usize,
    /// The lengths to cut the journal back to before the next commit, to drop the steps after those.
    cut: Option<Vec<u64>>,
    flattener: Flattener,
    log: BlockLog,
    pending: Pending,
}

impl<V: Version> StepWriter<V> {
    fn new(folder: &Path, commits: Commits, context: &Context) -> Self {
        let (path, of_lanes) = (folder.to_owned(), context.clone());
        let lane = move |lane| DataFile::writable(data_file(&path, lane), &of_lanes);
        Self {
            version: V::default(),
            folder: folder.into(),
            context: context.clone(),
            journal: Journal::new(folder, V::JOURNAL, context),
            commits,
            steps: 0,
            cut: None,
            flattener: Flattener::new(commits),
            log: BlockLog::new(context, V::MARGINS, lane),
            pending: Pending::default(),
        }
    }

    pub(crate) fn create(folder: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        let mut writer = Self::new(folder, commits, context);
        if commits == Commits::Single {
            // Other ranks may have made it.
            context.disk().ensure_folder(folder)?;
        } else {
            writer.journal.create_folder()?;
            writer.journal.lock()?;
            writer.journal.mark_active()?;
        }
        Ok(Box::new(writer))
    }

    pub(crate) fn append(folder: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        let mut writer = Self::new(folder, commits, context);
        writer.journal.lock()?;
        let old = V::resume(folder, context)?;
        if let Some(reason) = old.index_damage {
            return Err(Error::damaged(folder, "its index", reason));
        }
        if !old.is_plain || is_legacy(&*old.steps) {
            let reason = "steps cannot be added to a column-major, flattened or openPMD-api 0.15 layout; convert it first";
            return Err(Error::unsupported(folder.display(), reason));
        }
        check_data(&*old.steps)?;
        writer.flattener = Flattener::after(&*old.steps, old.steps.count(), commits)?;
        (writer.version, writer.steps) = (old.version, old.steps.count());
        writer.journal.resume(&old.lengths)?;
        writer.journal.mark_active()?;
        Ok(Box::new(writer))
    }

    /// Makes room for a piece in the subfile of its rank.
    fn reserve(&mut self, dataset: DatasetId, piece: &RemotePiece) -> Result<Vec<Destination>> {
        let (extent, number) = (piece.region.extent(), self.log.next_number());
        let length = piece.region.volume() * self.pending.datatypes[dataset].size();
        self.log.set_block_margin(self.pending.margins[dataset]);
        let position = self.log.reserve(piece.subfile, length as u64, &piece.receipt)?;
        self.pending.list(dataset, piece.rank, number, [piece.region.clone()]);
        let file = self.log.file(piece.subfile).path().into();
        Ok(vec![Destination {
            part: Region::whole(extent),
            file,
            position,
            outer: extent.into(),
            wants_checksum: false,
        }])
    }
}

/// New blocks go to the end of a data file. If that was cut short, old blocks would come to point at them.
fn check_data(steps: &dyn Steps) -> Result<()> {
    for step in 0..steps.count() {
        for variable in steps.variables(step)? {
            if let Content::Array(_, array) = variable.content {
                array()?.blocks.iter().filter(|block| block.length > 0).try_for_each(Block::check_storage)?;
            }
        }
    }
    Ok(())
}

impl<V: Version> Writer for StepWriter<V> {
    fn check_dataset(&self, path: &str, datatype: Datatype) -> Result<()> {
        V::check_path(path)?;
        self.flattener.check_array(path, datatype).map(drop)
    }

    fn forced_type(&self, object: &str, name: &str, value: &Attribute) -> Result<Option<Datatype>> {
        self.flattener.forced_type(object, name, value)
    }

    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        self.pending.declare::<V>(spec, &self.flattener)
    }

    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.pending.arrays[dataset].shape = Dims::from_slice(shape);
        Ok(())
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        self.pending.store(pieces, &mut self.log)
    }

    fn place(&mut self, dataset: DatasetId, pieces: &[RemotePiece]) -> Result<Option<Vec<Vec<Destination>>>> {
        if pieces.iter().all(|piece| !piece.receipt.ticket.is_empty()) {
            for piece in pieces {
                contributor::adopt(dataset, piece, &mut self.pending, &mut self.log)?;
            }
            return Ok(Some(vec![Vec::new(); pieces.len()]));
        }
        if self.pending.arrays[dataset].kind.has_operator {
            return Ok(None);
        }
        pieces.iter().map(|piece| self.reserve(dataset, piece)).collect::<Result<_>>().map(Some)
    }

    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        let placements = self.log.flush()?;
        let range = |tiles: &[PendingBlock]| {
            tiles.iter().filter_map(|tile| placements[tile.number].range).reduce(ValueRange::union)
        };
        Ok(self.pending.blocks[dataset].chunk_by(|a, b| a.store == b.store).map(range).collect())
    }

    fn retract(&mut self, retraction: &Retraction) -> Result<bool> {
        let old = V::resume(&self.folder, &self.context)?;
        let Some(kept) = retraction::steps_to_keep(&*old.steps, retraction)? else { return Ok(false) };
        if kept == old.steps.count() {
            self.cut = None;
        } else {
            // The next step's metadata goes where that of the dropped ones is, so they have to go first.
            let is_possible = kept > 0 && !retraction.is_atomic;
            let lengths =
                is_possible.then(|| V::lengths_after(&self.folder, kept, &self.context)).transpose()?;
            let Some(lengths) = lengths.flatten() else { return Ok(false) };
            self.cut = Some(lengths);
        }
        self.flattener = Flattener::after(&*old.steps, kept, self.commits)?;
        (self.version, self.steps) = (old.version, kept);
        Ok(true)
    }

    fn set_aside(&mut self) -> Result<Option<Aside>> {
        let step = ParkedStep::take(std::mem::take(&mut self.pending), &mut self.log, &self.folder)?;
        Ok(Some(Aside::new(step)))
    }

    fn take_up(&mut self, aside: Aside) -> Result<()> {
        let step: ParkedStep = aside.into_state(&self.folder)?;
        self.pending = step.restore(&mut self.log, &self.flattener)?;
        Ok(())
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        let flat = self.flattener.attributes(entries, &self.pending.datatypes, self.steps)?;
        self.log.flush()?;
        if self.pending.has_adopted {
            contributor::check_claims(&self.folder, self.log.placements())?;
        }
        let superseded = &overlaps::reconcile(&mut self.pending, &mut self.log, &self.context)?;
        if let Some(lengths) = &self.cut {
            self.log.settle()?;
            self.journal.resume(lengths)?;
            if !retraction::has_iteration(entries) {
                self.cut = None;
                return Ok(());
            }
        }
        let (Pending { arrays, blocks, .. }, context) = (&self.pending, &self.context);
        let step = Step { number: self.steps, context, arrays, blocks, superseded, attributes: &flat };
        self.version.commit(&step, &self.log, &mut self.journal)?;

        (self.steps, self.cut) = (self.steps + 1, None);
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
        self.journal.close()
    }
}
