//! The open iterations of a series being written, and whose turn it is to write to a file.
//!
//! A single file takes one iteration at a time, and a file-based series is given only a few at once. The values of
//! the others are held back, and follow when their turn comes.
//!
//! An iteration gets a single file while no other is open, or when it is closed. One that has the file then is set
//! aside until it is closed itself: moving its values out and in for each of the others would take quadratic time.

mod array;
mod draft;
mod held;
mod trail;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use openpmd::backend::engine::lock;
use openpmd::{CheckpointWriter, DatasetOptions, Encoding, Error, Format, Options, Result, SeriesWriter};
use tracing::subscriber::NoSubscriber;

pub(crate) use self::array::Chunk;
use self::draft::Draft;
use self::held::Shelf;
use self::trail::Trail;
pub(crate) use self::tree::{Id, ROOT, State, Tree};
use crate::Access;
use crate::options::is_pattern;
use crate::span::{Arena, Pending};

/// The iterations of a file-based series that write to their files at once. Each costs descriptors and buffers.
const MAX_FILES: usize = 16;

#[allow(clippy::struct_excessive_bools, reason = "they are independent facts about the run")]
pub(crate) struct Writing {
    path: PathBuf,
    access: Access,
    options: Options,
    /// The first of the iterations that give way to new ones.
    pub(crate) resumed: Option<u64>,
    /// Whether there is a file that the series takes the place of.
    overwrites: bool,
    /// Whether it does so, or drops the abandoned iterations, even if it stores none of its own.
    may_end_empty: bool,
    is_parallel: bool,
    output: Option<SeriesWriter>,
    /// Set if this is one checkpoint, and has no output of its own.
    checkpoint: Option<Format>,
    is_file_based: bool,
    /// The iterations that were there before appending.
    earlier: BTreeSet<u64>,
    stored: BTreeSet<u64>,
    /// Those of them that are newer than what was opened to read back.
    pub(crate) unread: BTreeSet<u64>,
    open: BTreeMap<u64, Arc<Mutex<Tree>>>,
    /// The open iterations that write to a file.
    turns: BTreeSet<u64>,
    with_spans: BTreeSet<u64>,
    /// The iteration that linear writing has come to.
    pub(crate) current: Option<u64>,
    trail: Trail,
    pub(crate) arena: Arena,
    shelf: Shelf,
    /// The last option string of a dataset, and its meaning.
    dataset_options: (String, Option<DatasetOptions>),
}

impl Writing {
    pub(crate) fn new(path: PathBuf, access: Access, options: Options, is_parallel: bool) -> Self {
        let (earlier, stored, open, turns, with_spans, dataset_options) = Default::default();
        Self {
            shelf: Shelf::new(path.parent().unwrap_or(Path::new(".")).into()),
            overwrites: access.creates() && path.exists(),
            may_end_empty: true,
            path,
            access,
            options,
            resumed: None,
            is_parallel,
            output: None,
            checkpoint: None,
            is_file_based: false,
            earlier,
            stored,
            unread: BTreeSet::new(),
            open,
            turns,
            with_spans,
            current: None,
            trail: Trail::default(),
            arena: Arena::default(),
            dataset_options,
        }
    }

    pub(crate) fn of_checkpoint(
        checkpoint: CheckpointWriter,
        path: &Path,
    ) -> Result<(Self, Arc<Mutex<Tree>>)> {
        let (index, format) = (checkpoint.index(), checkpoint.raw()?.format());
        let mut tree = Tree::new(index, format.clone());
        tree.take_turn(Draft::Checkpoint(checkpoint, Default::default()))?;
        let tree = Arc::new(Mutex::new(tree));
        // As in a parallel series, one that is refused cannot be mended.
        let mut this = Self::new(path.into(), Access::Append, Options::new(), true);
        (this.checkpoint, this.turns, this.open) =
            (Some(format), [index].into(), [(index, tree.clone())].into());
        Ok((this, tree))
    }

    /// Whether anything is being written.
    pub(crate) fn is_active(&self) -> bool {
        self.output.is_some() || self.checkpoint.is_some()
    }

    pub(crate) fn opened(&self) -> Option<&SeriesWriter> {
        self.output.as_ref()
    }

    pub(crate) fn output(&mut self) -> Result<&SeriesWriter> {
        let output = match self.output.take() {
            Some(output) => output,
            None => self.open_files()?,
        };
        Ok(self.output.insert(output))
    }

    fn open_files(&mut self) -> Result<SeriesWriter> {
        if self.checkpoint.is_some() {
            return Err(Error::invalid_use(self.path.display(), "only the checkpoint itself can be written"));
        }
        let output = if self.access.creates() {
            let is_pattern = is_pattern(&self.path);
            self.options.clone().overwrite(!is_pattern).replace_iterations(is_pattern).create(&self.path)?
        } else if let Some(first) = self.resumed {
            self.options.resume(&self.path, first)?
        } else {
            self.options.append(&self.path)?
        };
        if !self.access.creates() {
            self.earlier = output.indices().into_iter().collect();
            self.earlier.retain(|&index| self.resumed.is_none_or(|first| index < first));
        }
        self.is_file_based = output.encoding() == Encoding::FileBased;
        Ok(output)
    }

    /// Whether dropping the series has to finish it now, and cannot leave that to the last handle.
    pub(crate) fn has_begun(&self) -> bool {
        self.is_parallel || !self.stored.is_empty() || self.open.values().any(|tree| lock(tree).has_content())
    }

    pub(crate) fn stored_count(&self) -> usize {
        self.stored.len()
    }

    pub(crate) fn set_encoding(&mut self, encoding: Encoding) -> Result<()> {
        let refuse = |reason| Err(Error::invalid_use(self.path.display(), reason));
        if !(self.earlier.is_empty() && self.stored.is_empty() && self.open.is_empty()) {
            return refuse("the encoding is fixed once there is an iteration");
        }
        if self.is_file_based || encoding == Encoding::FileBased {
            return refuse("a series is file-based if its name has %T, and not otherwise");
        }
        let old = self.output()?;
        let (attributes, of_iterations) = (old.attributes(), old.iterations_attributes());
        let options = self.options.clone().encoding(encoding);
        let old_options = std::mem::replace(&mut self.options, options);
        // Dropping it changes no file. With a communicator it would warn of that, though it is what we want.
        tracing::subscriber::with_default(NoSubscriber::new(), || self.output = None);
        let changed = self.output().map(drop);
        if changed.is_err() {
            self.options = old_options;
        }
        let output = self.output()?;
        for (name, value) in attributes.iter().filter(|(name, _)| !name.starts_with("iteration")) {
            output.set_attribute(name, value.clone())?;
        }
        for (name, value) in of_iterations {
            output.set_iterations_attribute(&name, value)?;
        }
        changed
    }

    pub(crate) fn dataset_options(&mut self, text: &str) -> Result<Option<DatasetOptions>> {
        if self.dataset_options.0 != text {
            let format =
                self.checkpoint.clone().map_or_else(|| self.output().map(SeriesWriter::format), Ok)?;
            self.dataset_options = (text.into(), format.dataset_options(text)?);
        }
        Ok(self.dataset_options.1.clone())
    }

    pub(crate) fn indices(&self) -> Vec<u64> {
        let mut all: Vec<u64> = self.earlier.union(&self.stored).chain(self.open.keys()).copied().collect();
        all.sort_unstable();
        all
    }

    pub(crate) fn has(&self, index: u64) -> bool {
        self.open.contains_key(&index) || self.stored.contains(&index) || self.earlier.contains(&index)
    }

    /// The number of an iteration that was given up may belong to a new one by now.
    pub(crate) fn is_open(&self, index: u64, tree: &Arc<Mutex<Tree>>) -> bool {
        self.open.get(&index).is_some_and(|open| Arc::ptr_eq(open, tree))
    }

    /// The open iteration of that number, which is added if it is missing. None if it is stored.
    pub(crate) fn iteration(&mut self, index: u64) -> Result<Option<Arc<Mutex<Tree>>>> {
        if self.has(index) {
            return Ok(self.open.get(&index).cloned());
        }
        let mut tree = Tree::new(index, self.output()?.format());
        self.trail.begin();
        // Not every rank has values, and all have to agree on whose turn it is.
        if self.is_parallel {
            self.offer_turn(&mut tree)?;
        }
        Ok(Some(self.open.entry(index).or_insert(Arc::new(Mutex::new(tree))).clone()))
    }

    fn offer_turn(&mut self, tree: &mut Tree) -> Result<()> {
        let is_alone = || self.open.keys().all(|&index| index == tree.index);
        let has_room = if self.is_file_based { self.turns.len() < MAX_FILES } else { is_alone() };
        if has_room { self.give_turn(tree) } else { Ok(()) }
    }

    fn give_turn(&mut self, tree: &mut Tree) -> Result<()> {
        if self.turns.contains(&tree.index) {
            return Ok(());
        }
        if tree.is_aside {
            self.turns.insert(tree.index);
            return tree.take_up();
        }
        let draft = self.output()?.write_iteration(tree.index, 0.0, 1.0)?;
        self.turns.insert(tree.index);
        tree.take_turn(Draft::Plain(draft))
    }

    /// Stores all chunks, or none if one does not fit.
    pub(crate) fn store(&mut self, tree: &mut Tree, chunks: &[Chunk<'_>]) -> Result<()> {
        tree.check_open()?;
        chunks.iter().try_for_each(|chunk| tree.check_chunk(chunk))?;
        self.trail.store_to(tree.index);
        if chunks.iter().any(|chunk| tree.nodes[chunk.id].has_spans) {
            // They have to follow the spans, which are not filled yet.
            let copies = chunks
                .iter()
                .map(|chunk| crate::Span::copy_of(&chunk.values, &mut self.arena).map(Pending::Span));
            let copies: Vec<_> = copies.collect::<Result<_>>()?;
            chunks.iter().zip(copies).for_each(|(chunk, copy)| tree.add_span(chunk.id, chunk.offset, copy));
            return Ok(());
        }
        self.write(tree, chunks)?;
        for chunk in chunks {
            tree.note_chunk(chunk.id, chunk.offset, chunk.values.extent());
        }
        Ok(())
    }

    pub(crate) fn store_span(&mut self, tree: &mut Tree, id: Id, offset: &[usize], span: Pending) {
        self.trail.store_to(tree.index);
        self.with_spans.insert(tree.index);
        tree.add_span(id, offset, span);
    }

    fn write(&mut self, tree: &mut Tree, chunks: &[Chunk<'_>]) -> Result<()> {
        if !(tree.has_turn() || tree.is_aside || self.is_parallel) {
            self.offer_turn(tree)?;
        }
        tree.write(chunks, &mut self.shelf)
    }

    fn write_spans(&mut self, tree: &mut Tree) -> Result<()> {
        self.with_spans.remove(&tree.index);
        let spans = tree.take_spans();
        let chunks: Vec<_> =
            spans.iter().map(|(id, offset, span)| Chunk { id: *id, offset, values: span.view() }).collect();
        if chunks.is_empty() {
            Ok(())
        } else {
            self.write(tree, &chunks).inspect_err(|error| tree.fail(error))
        }
    }

    /// Goes on after a failure, so that no array stays lent.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(index) = self.with_spans.pop_first() {
            if let Some(tree) = self.open.get(&index).cloned() {
                outcome = outcome.and(self.write_spans(&mut lock(&tree)));
            }
        }
        outcome
    }

    /// Stores an iteration. One that is refused stays open if it can be mended.
    pub(crate) fn close_iteration(&mut self, index: u64) -> Result<()> {
        let Some(tree) = self.open.get(&index).cloned() else { return Ok(()) };
        if let Some(holder) = self.holder().filter(|&other| other != index).and_then(|it| self.open.get(&it))
        {
            lock(holder).set_aside()?;
            self.turns.clear();
        }
        self.commit(&mut lock(&tree), true)
    }

    /// The iteration that writes to a single file.
    fn holder(&self) -> Option<u64> {
        self.turns.first().copied().filter(|_| !self.is_file_based)
    }

    fn commit(&mut self, tree: &mut Tree, can_be_mended: bool) -> Result<()> {
        let outcome = self.give_turn(tree).and_then(|()| self.write_spans(tree)).and_then(|()| tree.commit());
        match &outcome {
            Ok(()) => {
                self.stored.insert(tree.index);
                self.unread.insert(tree.index);
            }
            // The other ranks cannot wait for this one to try again.
            Err(_) if can_be_mended && !self.is_parallel && tree.is_alive() => return outcome,
            Err(error) => tree.fail(error),
        }
        self.remove(tree);
        outcome
    }

    fn remove(&mut self, tree: &mut Tree) {
        self.may_end_empty &= tree.state == State::Stored;
        tree.end_turn();
        self.open.remove(&tree.index);
        self.trail.dismiss();
        self.turns.remove(&tree.index);
        self.with_spans.remove(&tree.index);
    }

    /// Gives an open iteration up. Its number can be used again.
    pub(crate) fn abandon_iteration(&mut self, index: u64) {
        if let Some(tree) = self.open.get(&index).cloned() {
            let mut tree = lock(&tree);
            tree.state = State::Abandoned;
            self.remove(&mut tree);
        }
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        self.arena = Arena::default();
        let mut outcome = Ok(());
        // The one file has to be free before it can take the others.
        for index in self.holder().into_iter().chain(self.open.keys().copied()).collect::<Vec<_>>() {
            if let Some(tree) = self.open.get(&index).cloned() {
                outcome = outcome.and(self.commit(&mut lock(&tree), false));
            }
        }
        let Some(output) = self.output.take() else { return outcome };
        if !self.may_end_empty && self.stored.is_empty() && (self.overwrites || self.resumed.is_some()) {
            // Dropping the output leaves the old series as it is.
            return outcome;
        }
        outcome.and(output.store_late_attributes()).and(output.close())
    }

    /// As `close`, but a series that came to nothing does not take the place of an old one.
    pub(crate) fn close_unasked(&mut self) -> Result<()> {
        if self.checkpoint.is_some() {
            self.open.clear();
        }
        self.may_end_empty = false;
        self.close()
    }

    pub(crate) fn abandon_all(&mut self) -> Result<()> {
        self.trail.dismiss();
        self.close_after_failure()
    }

    /// Stores only the open iterations that the program was done with. Ranks might not agree on which those are.
    pub(crate) fn close_after_failure(&mut self) -> Result<()> {
        let is_done = |(index, tree): (&u64, &Arc<Mutex<Tree>>)| {
            (*index, !self.is_parallel && self.trail.is_done_with(*index) && lock(tree).is_filled())
        };
        for (index, is_done) in self.open.iter().map(is_done).collect::<Vec<_>>() {
            let fate = if is_done { "is stored as it was left" } else { "is not stored" };
            eprintln!("openpmd: iteration {index} of {} was not closed, and {fate}", self.path.display());
            if !is_done {
                self.abandon_iteration(index);
            }
        }
        self.close_unasked()
    }
}
