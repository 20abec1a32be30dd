//! The traits that a file format implements.
//!
//! Paths inside a file are absolute and have no trailing slash: `/`, `/data`, `/data/100/meshes/E/x`.

use std::any::Any;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::engine::View;
use crate::{
    Attribute, Attributes, Context, Contributor, Dataset, DatasetOptions, Datatype, Delivery, Destination,
    Dims, Error, RemotePiece, Result, Seat, ValueRange,
};

/// A file format. A "file" may be a folder, as in BP.
pub trait Backend: Send + Sync {
    /// The format's name, for listings and messages.
    fn name(&self) -> &'static str;

    /// The lower-case extensions, without a dot, that select this format for new files.
    fn extensions(&self) -> &'static [&'static str];

    /// Looks at the content of `path`. This is called for every file of a series, so it reads little.
    fn probe(&self, path: &Path) -> Result<Probe>;

    /// The paths beside a file of this format that are part of it, and go when it is overwritten.
    fn companions(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Opens a file to read what has been committed to it.
    fn open(&self, path: &Path, context: &Context) -> Result<Arc<dyn Reader>>;

    /// Creates a file where none is.
    fn create(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>>;

    /// Opens a file, which may be [unfinished](Probe::Unfinished), to commit more to it.
    fn append(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>>;

    /// Fails if the format reserves this name of a group or dataset, so that the caller learns it when giving it.
    fn check_name(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Lets one of several ranks write its values for the next commit at once. The file at `path` may not have
    /// been created yet. None if the format has to know all pieces first.
    fn contribute(
        &self,
        _path: &Path,
        _seat: Seat,
        _context: &Context,
    ) -> Result<Option<Box<dyn Contributor>>> {
        Ok(None)
    }

    /// Fails if the format cannot hold this attribute, so that the caller learns it when setting it.
    fn check_attribute(&self, _object: &str, _name: &str, _value: &Attribute) -> Result<()> {
        Ok(())
    }

    /// Makes a file readable again that its writer left open, or whose probe reports damage. It discards nothing
    /// that is recoverable, keeps what it replaces, and leaves an intact file as it is.
    /// [`Mender`](crate::disk::Mender) helps with that.
    ///
    /// [`Error::NoSeries`] says that its writer died before it had finished anything. The caller sets such a file aside.
    fn repair(&self, path: &Path, _mode: RepairMode, _context: &Context) -> Result<Repair> {
        Err(Error::unsupported(path.display(), format_args!("there is no repair for {} files", self.name())))
    }
}

/// Whether a repair changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairMode {
    /// It does.
    Apply,
    /// It only tells what it would do.
    DryRun,
}

/// What a repair did to one file, or would do. For an intact file it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repair {
    /// Each as an imperative phrase.
    pub changes: Vec<String>,
    /// What was recovered, but may be incomplete.
    pub doubts: Vec<String>,
    /// What could not be recovered.
    pub losses: Vec<String>,
    /// Where the replaced files are kept.
    pub backups: Vec<PathBuf>,
}

/// What a backend makes of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// It is not in this format.
    Foreign,
    /// Its writer has not committed anything, or died first.
    Unfinished,
    /// It can be opened, but its writer has not closed it: the writer is still running, or died.
    Active,
    /// It can be opened.
    Ready,
}

/// How the commits to one file relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commits {
    /// The file gets one commit, and nobody reads it until it is closed.
    Single,
    /// Each commit adds a subtree. Only the root and its children appear again.
    Accumulate,
    /// Each commit is a step with a whole tree of its own, under the same names. Not every format has steps.
    Steps,
}

impl Commits {
    /// Fails for [`Steps`](Self::Steps), on behalf of a format that has none.
    pub fn refuse_steps(self, path: &Path, format: &str) -> Result<()> {
        if self != Self::Steps {
            return Ok(());
        }
        let reason = format_args!(
            "{format} has no steps, so it cannot be variable-based; use another encoding, or BP"
        );
        Err(Error::unsupported(path.display(), reason))
    }
}

/// Committed iterations that a file is to lose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Retraction {
    /// With [`Commits::Accumulate`]: their groups, such as `/data/100`. All exist, and the commit may use the same
    /// names for new ones.
    pub groups: Vec<String>,
    /// With [`Commits::Steps`]: the first step to go. All later ones go too.
    pub first_step: Option<usize>,
    /// Whether they have to stay until the moment at which the commit becomes visible. Otherwise a writer that fails
    /// or dies may leave the file with neither.
    pub is_atomic: bool,
}

/// An open file.
pub trait Reader: Send + Sync {
    /// The root of everything that was committed.
    fn root(&self) -> Result<Arc<dyn Node>>;

    /// For each step from `first` on, the value that it gave to an attribute, if it gave one. A format without
    /// steps has one.
    fn history(&self, first: usize, object: &str, name: &str) -> Result<Vec<Result<Option<Attribute>>>> {
        let node = self.root()?.descend(object)?;
        Ok((first..1)
            .map(|_| Ok(node.as_ref().and_then(|node| node.attributes().get(name).cloned())))
            .collect())
    }

    /// Takes in the steps that a live writer has added, for [`history`](Self::history) and
    /// [`root_of_steps`](Self::root_of_steps), and tells whether the file is still [active](Probe::Active).
    /// None if the file has to be opened again for that.
    fn refresh(&self) -> Result<Option<Probe>> {
        Ok(None)
    }

    /// The root of what the given steps wrote.
    fn root_of_steps(&self, _steps: Range<usize>) -> Result<Arc<dyn Node>> {
        self.root()
    }

    /// The damage that [`root`](Self::root) leaves out so that the rest can be read.
    fn damage(&self) -> Vec<Error> {
        Vec::new()
    }

    /// Whether the file shows whole commits only. If another program writes it in a format that has none, its
    /// newest iteration may still be growing.
    fn has_commits(&self) -> Result<bool> {
        Ok(true)
    }
}

/// A group or dataset in an open file. It keeps alive what it needs, and nothing else.
pub trait Node: Send + Sync {
    /// The object's attributes.
    fn attributes(&self) -> &Attributes;

    /// The names of the objects in this group, sorted.
    fn children(&self) -> Result<Vec<String>>;

    /// The object of that name in this group.
    fn child(&self, name: &str) -> Result<Option<Arc<dyn Node>>>;

    /// Whether this is a dataset, found without building its table.
    fn is_dataset(&self) -> bool;

    /// The block table; none for a group.
    fn dataset(&self) -> Result<Option<Arc<Dataset>>>;
}

impl dyn Node {
    /// The object at a `/`-separated path below this one.
    pub fn descend(self: Arc<Self>, path: &str) -> Result<Option<Arc<dyn Node>>> {
        let mut node = self;
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let Some(child) = node.child(name)? else { return Ok(None) };
            node = child;
        }
        Ok(Some(node))
    }
}

/// A dataset of the commit in progress. The first that is declared is number 0.
pub type DatasetId = usize;

/// What is known of a dataset before its first values.
#[derive(Clone, Copy, Debug)]
pub struct DatasetSpec<'a> {
    /// Where it goes.
    pub path: &'a str,
    /// The element type.
    pub datatype: Datatype,
    /// The shape so far. Any axis may still [grow](Writer::resize).
    pub shape: &'a [usize],
    /// The axis along which whole rows will be appended, if any.
    pub joined_axis: Option<usize>,
    /// How to store it.
    pub options: &'a DatasetOptions,
}

/// Values for a box of a dataset. They have its type and rank, lie within its shape and are not empty.
#[derive(Clone)]
pub struct Piece<'a> {
    /// The dataset.
    pub dataset: DatasetId,
    /// The first cell.
    pub offset: Dims,
    /// The values, at any strides.
    pub values: View<'a>,
    /// The rank that they come from.
    pub rank: u32,
}

/// A group or dataset in a commit.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// Where it is.
    pub path: &'a str,
    /// All of its attributes.
    pub attributes: &'a Attributes,
    /// The dataset that it is; none for a group.
    pub dataset: Option<DatasetId>,
}

/// A commit in progress that was [set aside](Writer::set_aside), in its backend's own terms.
pub struct Aside(Box<dyn Any + Send>);

impl Aside {
    /// Wraps what a backend needs to go on with the commit.
    pub fn new(state: impl Any + Send) -> Self {
        Self(Box::new(state))
    }

    /// Gives that back to the writer of the file at `path`.
    pub fn into_state<T: Any>(self, path: &Path) -> Result<T> {
        let foreign = |_| Error::invalid_use(path.display(), "the commit was set aside in another format");
        self.0.downcast().map(|state| *state).map_err(foreign)
    }
}

/// A file being written, as a sequence of commits. Readers see a commit whole or not at all.
///
/// After a failed `store`, `ranges`, `set_aside`, `take_up` or `commit`, the next call is `discard`. The exception is
/// a `commit` that fails with [`Error::InvalidAttribute`]: it has changed nothing, and may be tried again.
///
/// All changes go through [`Context::disk`] or a [`DataFile`](crate::DataFile). If the context is
/// [durable](Context::durable), `commit` syncs what it has written before the write that makes it visible, and that
/// before it returns. The caller syncs the file's own name, and what other ranks have written to a [`Destination`].
pub trait Writer: Send {
    /// Fails if [`declare`](Self::declare) would refuse this name or type. That call may come as late as the
    /// commit, when the user can no longer take the dataset back.
    fn check_dataset(&self, _path: &str, _datatype: Datatype) -> Result<()> {
        Ok(())
    }

    /// Fails if earlier commits rule this attribute out. If they force another type on it, returns that.
    fn forced_type(&self, _object: &str, _name: &str, _value: &Attribute) -> Result<Option<Datatype>> {
        Ok(None)
    }

    /// Adds a dataset to the commit in progress. A refusal changes nothing.
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId>;

    /// Gives a dataset a shape that is at least as large along each axis.
    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()>;

    /// Writes or copies values. Where pieces overlap, the later one counts. A failure to write may be
    /// reported by a later call, at the latest by `commit`.
    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()>;

    /// Takes all pieces of a dataset that ranks hold or have written, in the order in which they count, and
    /// tells for each where its rank has to write it: nowhere, if it has a ticket. Pieces without one are
    /// disjoint. The ranks have written them by the time of the commit.
    ///
    /// With none for an answer, the values are sent to this rank and [stored](Self::store).
    fn place(
        &mut self,
        _dataset: DatasetId,
        _pieces: &[RemotePiece],
    ) -> Result<Option<Vec<Vec<Destination>>>> {
        Ok(None)
    }

    /// Takes what the ranks have reported for the destinations that want a checksum, before the commit.
    fn delivered(&mut self, _deliveries: &[Delivery]) {}

    /// The range of each piece stored in a dataset so far, in order, as readers will get the values.
    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>>;

    /// Makes the next commit that succeeds drop iterations, for every reader of the format. Until then the file is
    /// unchanged. They go all at once, and no later than the commit appears. The request outlives a `discard`, and
    /// takes the place of an earlier one; an empty one cancels that.
    ///
    /// False if that cannot be done in place. The caller then writes a new file, with a copy of what stays.
    fn retract(&mut self, _retraction: &Retraction) -> Result<bool> {
        Ok(false)
    }

    /// Hands the commit in progress out, so that others can be made or discarded first. Its values may stay in the
    /// file, where no reader sees them. None, with nothing changed, if the format cannot do that.
    fn set_aside(&mut self) -> Result<Option<Aside>> {
        Ok(None)
    }

    /// Goes on with a commit that was set aside, while none is in progress. Its datasets keep their numbers.
    ///
    /// The file may have been renamed since, and opened again with [`Backend::append`], but only after a commit.
    fn take_up(&mut self, _aside: Aside) -> Result<()> {
        Err(Error::unsupported("a commit that was set aside", "the format cannot take it up"))
    }

    /// Makes the commit visible. `entries` lists the root and all else, each after its parent.
    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()>;

    /// Forgets the commit in progress.
    fn discard(&mut self);

    /// Finishes the file. Nothing is in progress.
    fn close(self: Box<Self>) -> Result<()>;
}
