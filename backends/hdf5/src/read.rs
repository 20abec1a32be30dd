//! Reading: objects are found by path when asked for, and hold nothing of the library's.

mod audit;
mod source;
mod table;
mod tiles;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use openpmd_core::{Attributes, Context, Dataset, Error, MAX_DEPTH, Node, Reader, Result, Storage};

use self::source::{Open, Source};
use crate::digest;
use crate::library::{Object, Outcome};
use crate::snapshot::Snapshot;

pub(crate) struct Hdf5Reader {
    root: Arc<Hdf5Node>,
    /// Each with its object.
    damage: Vec<(&'static str, String)>,
}

impl Hdf5Reader {
    pub(crate) fn open(path: &Path, context: &Context) -> Result<Self> {
        Self::new(&Source::new(path, None, context))
    }

    /// The file as it would be with another superblock.
    pub(crate) fn in_state(path: &Path, state: Snapshot, context: &Context) -> Result<Self> {
        Self::new(&Source::new(path, Some(state), context))
    }

    fn new(source: &Arc<Source>) -> Result<Self> {
        source.with("/", |open| {
            let root = Hdf5Node::new(source, open, "/", &open.file.object("/")?, &[])?;
            Ok(Self { root: Arc::new(root), damage: source.damage(open) })
        })
    }
}

impl Reader for Hdf5Reader {
    fn root(&self) -> Result<Arc<dyn Node>> {
        Ok(self.root.clone())
    }

    fn damage(&self) -> Vec<Error> {
        let path = self.root.source.path();
        self.damage.iter().map(|(object, reason)| Error::damaged(path, object, reason)).collect()
    }

    fn has_commits(&self) -> Result<bool> {
        self.root.source.with("/", |open| Ok(open.trusted_from.is_some()))
    }
}

/// The file and the address of an object.
type Identity = (Arc<Path>, u64);

struct Hdf5Node {
    source: Arc<Source>,
    path: String,
    attributes: Attributes,
    /// This object and those above it, where another program may have linked them in a circle.
    lineage: Vec<Identity>,
    is_group: bool,
    is_dataset: bool,
    table: OnceLock<Arc<Dataset>>,
}

impl Hdf5Node {
    fn new(
        source: &Arc<Source>,
        open: &Open,
        path: &str,
        object: &Object,
        ancestors: &[Identity],
    ) -> Outcome<Self> {
        let mut lineage = Vec::new();
        if open.trusted_from != Some(0) {
            let identity = (object.image()?.file.path().into(), object.address()?);
            if ancestors.contains(&identity) {
                return Err("it is a link to a group that it lies in".into());
            }
            lineage = [ancestors, &[identity]].concat();
        }
        let attributes = object.attributes(path)?;
        if open.trusted_from.is_some()
            && digest::split(&object.comment()?)
                .1
                .is_some_and(|digest| digest != digest::checksum(&attributes))
            && open.vouches_for(object)?
        {
            return Err("its attributes fail their checksum".into());
        }
        Ok(Self {
            source: source.clone(),
            path: path.into(),
            attributes,
            lineage,
            is_group: object.is_group(),
            is_dataset: object.is_dataset(),
            table: OnceLock::new(),
        })
    }
}

impl Node for Hdf5Node {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn children(&self) -> Result<Vec<String>> {
        if !self.is_group {
            return Ok(Vec::new());
        }
        let mut names = self.source.with(&self.path, |open| open.file.object(&self.path)?.links())?;
        names.sort_unstable();
        Ok(names)
    }

    fn child(&self, name: &str) -> Result<Option<Arc<dyn Node>>> {
        if !self.is_group || matches!(name, "" | ".") || name.contains(['/', '\0']) {
            return Ok(None);
        }
        let path = format!("{}/{name}", self.path.trim_end_matches('/'));
        if path.matches('/').count() > MAX_DEPTH {
            return Err(Error::unsupported(path, format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.source.with(&path, |open| {
            let Some(object) = open.file.find(&path)? else { return Ok(None) };
            Ok(Some(Arc::new(Self::new(&self.source, open, &path, &object, &self.lineage)?) as Arc<dyn Node>))
        })
    }

    fn is_dataset(&self) -> bool {
        self.is_dataset
    }

    fn dataset(&self) -> Result<Option<Arc<Dataset>>> {
        if self.is_dataset && self.table.get().is_none() {
            let _ = self.table.set(Arc::new(table::build(&self.source, &self.path)?));
        }
        Ok(self.table.get().cloned())
    }
}
