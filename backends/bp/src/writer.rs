//! Writing a BP folder, one step for each commit: all but the bytes of the metadata, which a [`Version`] knows.
//!
//! Each lane of the block log is a subfile.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::engine::{BlockLog, Margins, Placement};
use openpmd_core::{
    Attribute, Commits, Context, DataFile, DatasetId, DatasetSpec, Datatype, Dims, Entry, Error, IoContext,
    Number, Piece, Region, Result, Scalar, ValueRange, Writer,
};

use crate::flatten::{FlatAttributes, Flattener};
use crate::hierarchy::is_legacy;
use crate::journal::{Journal, JournalLayout, data_file};
use crate::operator::Compression;
use crate::steps::{ArrayKind, Steps};

/// The blocks of one store get the same margin if their needs differ by no more than this.
pub(crate) const MAX_SPARE_MARGIN: usize = 96;

pub(crate) trait Version: Default + Send + 'static {
    const JOURNAL: JournalLayout;
    const MARGINS: Margins;

    /// Reads a folder that steps will be added to.
    fn resume(folder: &Path, context: &Context) -> Result<Existing<Self>>;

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
}

pub(crate) struct Step<'a> {
    /// From 0.
    pub(crate) number: usize,
    pub(crate) context: &'a Context,
    pub(crate) arrays: &'a [StoredArray],
    /// For each array, its blocks.
    pub(crate) blocks: &'a [Vec<PendingBlock>],
    pub(crate) attributes: &'a FlatAttributes<'a>,
}

pub(crate) struct StepWriter<V> {
    version: V,
    context: Context,
    journal: Journal,
    steps: usize,
    flattener: Flattener,
    log: BlockLog,
    pending: Pending,
}

/// The step in progress.
#[derive(Default)]
struct Pending {
    arrays: Vec<StoredArray>,
    /// As declared: a bool is stored as another type.
    datatypes: Vec<Datatype>,
    margins: Vec<usize>,
    compressions: Vec<Option<Arc<Compression>>>,
    blocks: Vec<Vec<PendingBlock>>,
    block_count: usize,
}

impl<V: Version> StepWriter<V> {
    fn new(folder: &Path, commits: Commits, context: &Context) -> Self {
        let lane = |lane| DataFile::writable(data_file(folder, lane), context);
        Self {
            version: V::default(),
            context: context.clone(),
            journal: Journal::new(folder, V::JOURNAL, context),
            steps: 0,
            flattener: Flattener::new(commits),
            log: BlockLog::new(context, V::MARGINS, lane),
            pending: Pending::default(),
        }
    }

    pub(crate) fn create(folder: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        fs::create_dir(folder).at(folder)?;
        let mut writer = Self::new(folder, commits, context);
        if commits != Commits::Single {
            writer.journal.lock(folder)?;
            writer.journal.mark_active()?;
        }
        Ok(Box::new(writer))
    }

    pub(crate) fn append(folder: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        let mut writer = Self::new(folder, commits, context);
        writer.journal.lock(folder)?;
        let old = V::resume(folder, context)?;
        if let Some(reason) = old.index_damage {
            return Err(Error::damaged(folder, "its index", reason));
        }
        if !old.is_plain || is_legacy(&*old.steps) {
            let reason = "steps cannot be added to a column-major, flattened or openPMD-api 0.15 layout; convert it first";
            return Err(Error::unsupported(folder.display(), reason));
        }
        writer.flattener = Flattener::after(&*old.steps, commits)?;
        (writer.version, writer.steps) = (old.version, old.steps.count());
        writer.journal.resume(&old.lengths)?;
        writer.journal.mark_active()?;
        Ok(Box::new(writer))
    }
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
        V::check_path(spec.path)?;
        let kind = self.flattener.array_kind(spec)?;
        let array = StoredArray { path: spec.path.into(), kind, shape: Dims::from_slice(spec.shape) };
        self.pending.margins.push(V::block_margin(&array));
        self.pending.arrays.push(array);
        self.pending.datatypes.push(spec.datatype);
        self.pending.compressions.push(kind.has_operator.then(|| Compression::new(spec)));
        self.pending.blocks.push(Vec::new());
        Ok(self.pending.arrays.len() - 1)
    }

    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.pending.arrays[dataset].shape = Dims::from_slice(shape);
        Ok(())
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        let margins = pieces.iter().map(|piece| self.pending.margins[piece.dataset]);
        let widest = margins.clone().max().unwrap_or(0);
        if margins.min().is_some_and(|narrowest| widest - narrowest > MAX_SPARE_MARGIN) {
            return pieces.chunk_by(|a, b| a.dataset == b.dataset).try_for_each(|run| self.store(run));
        }
        self.log.set_block_margin(widest);
        let (mut payloads, first) = (Vec::with_capacity(pieces.len()), self.pending.block_count);
        for piece in pieces {
            let (blocks, compression) =
                (&mut self.pending.blocks[piece.dataset], &self.pending.compressions[piece.dataset]);
            let store = blocks.last().map_or(0, |last| last.store + 1);
            Compression::blocks(compression.as_ref(), piece, |region, payload| {
                blocks.push(PendingBlock { region, number: first + payloads.len(), store });
                payloads.push(payload);
            });
        }
        self.pending.block_count += payloads.len();
        self.log.append(&payloads)
    }

    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        let placements = self.log.flush()?;
        let range = |tiles: &[PendingBlock]| {
            tiles.iter().filter_map(|tile| placements[tile.number].range).reduce(ValueRange::union)
        };
        Ok(self.pending.blocks[dataset].chunk_by(|a, b| a.store == b.store).map(range).collect())
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        let flat = self.flattener.attributes(entries, &self.pending.datatypes, self.steps)?;
        self.log.flush()?;
        let Pending { arrays, blocks, .. } = &self.pending;
        let step = Step { number: self.steps, context: &self.context, arrays, blocks, attributes: &flat };
        self.version.commit(&step, &self.log, &mut self.journal)?;

        self.steps += 1;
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
