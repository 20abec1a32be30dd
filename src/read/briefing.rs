//! Metadata that rank 0 reads, and gives to the other ranks.
//!
//! What cannot be put into a message, such as a compressed block, a rank gets by opening the file itself when it
//! first needs it. That involves no other rank.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::{Dataset, MAX_DEPTH, Node, Storage};

use super::file::LazyFile;
use super::table::Table;
use crate::files::SeriesFile;
use crate::parallel::WirePath;
use crate::standard::names;
use crate::{Attributes, Encoding, Error, Iteration, Object, Options, Result};

/// Links can make a small file's tree endless. Ranks look at what lies beyond this many objects by themselves.
const MAX_OBJECTS: usize = 1 << 18;

/// An object, and what lies below it.
#[derive(BorshSerialize, BorshDeserialize)]
struct Outline {
    attributes: Attributes,
    is_dataset: bool,
    /// This and the following are none where a rank has to look for itself.
    table: Option<Table>,
    children: Option<BTreeMap<String, Option<Outline>>>,
}

/// Takes outlines, and numbers the files that they point into.
#[derive(Default)]
struct Surveyor {
    files: HashMap<PathBuf, u32>,
    objects: usize,
}

impl Surveyor {
    /// Damage is left for the rank that touches it, so it spoils no more than it does for a single reader.
    fn outline(&mut self, node: &dyn Node, depth: usize) -> Outline {
        self.objects += 1;
        let names = (depth < MAX_DEPTH && self.objects < MAX_OBJECTS).then(|| node.children().ok()).flatten();
        let child = |name: String| {
            let outline = node.child(&name).ok().flatten().map(|child| self.outline(&*child, depth + 1));
            (name, outline)
        };
        Outline {
            attributes: node.attributes().clone(),
            is_dataset: node.is_dataset(),
            children: names.map(|names| names.into_iter().map(child).collect()),
            table: node.dataset().ok().flatten().and_then(|dataset| self.table(&dataset)),
        }
    }

    fn table(&mut self, dataset: &Dataset) -> Option<Table> {
        Table::of(dataset, |block| {
            let next = self.files.len() as u32;
            *self.files.entry(block.storage.path().into()).or_insert(next)
        })
    }
}

/// A file of a series, and the name of its format.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct FileName(WirePath, String);

impl FileName {
    pub(super) fn of(file: &SeriesFile) -> Self {
        Self(file.path.as_path().into(), file.backend.name().into())
    }

    pub(super) fn resolve(self, options: &Options) -> Result<SeriesFile> {
        Ok(SeriesFile { path: self.0.into(), backend: options.formats.by_name(&self.1)? })
    }
}

/// All that rank 0 knows of an iteration.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct IterationBriefing {
    file: FileName,
    index: u64,
    encoding: Encoding,
    path: String,
    root_attributes: Attributes,
    outline: Outline,
    data_files: Vec<WirePath>,
}

impl IterationBriefing {
    pub(crate) fn of(iteration: &Iteration, file: &SeriesFile) -> Self {
        let mut surveyor = Surveyor::default();
        let outline = surveyor.outline(&*iteration.node, 0);
        let files: BTreeMap<_, _> = surveyor.files.into_iter().map(|(path, number)| (number, path)).collect();
        Self {
            file: FileName::of(file),
            index: iteration.index(),
            encoding: iteration.encoding,
            path: iteration.path().into(),
            root_attributes: iteration.root.attributes().clone(),
            outline,
            data_files: files.values().map(|path| path.as_path().into()).collect(),
        }
    }

    /// `known` is a file that this rank may have opened already.
    pub(crate) fn into_iteration(
        self,
        known: Option<&Arc<LazyFile>>,
        options: &Options,
    ) -> Result<Iteration> {
        let file = self.file.resolve(options)?;
        let format = file.backend.name();
        let file = match known.filter(|known| known.name.path == file.path) {
            Some(known) => known.clone(),
            None => LazyFile::new(file, &options.context)?,
        };
        let sources = self.data_files.into_iter().map(|path| file.data_file(path.into())).collect();
        let root = described_root(self.root_attributes, &file, options);
        let origin = Arc::new(Origin { file, index: Some(self.index), sources, own: OnceLock::new() });
        let node = Described::new(self.outline, String::new(), &origin);
        Ok(Iteration::new(
            self.index,
            Object::at(node, &self.path, &options.context),
            root,
            self.encoding,
            format,
        ))
    }
}

/// The root of a file, of which only the attributes are known without opening it.
pub(super) fn described_root(attributes: Attributes, file: &Arc<LazyFile>, options: &Options) -> Object {
    let origin = Origin { file: file.clone(), index: None, sources: Vec::new(), own: OnceLock::new() };
    let outline = Outline { attributes, is_dataset: false, table: None, children: None };
    Object::root(Described::new(outline, String::new(), &Arc::new(origin)), &options.context)
}

/// What an outline was taken from: an iteration of a file, or its root.
struct Origin {
    file: Arc<LazyFile>,
    index: Option<u64>,
    sources: Vec<Arc<dyn Storage>>,
    own: OnceLock<Object>,
}

impl Origin {
    /// The object at `path` below it, as this rank reads it from the file.
    fn own(&self, path: &str) -> Result<Arc<dyn Node>> {
        let top = if let Some(top) = self.own.get() {
            top
        } else {
            let file = self.file.opened()?;
            let top = match self.index {
                Some(index) => Object::clone(&*file.iteration(index)?),
                None => file.root.clone(),
            };
            self.own.get_or_init(|| top)
        };
        let missing =
            || Error::damaged(&self.file.name.path, path, "rank 0 finds it, and this rank does not");
        Ok(top.descend(path)?.ok_or_else(missing)?.node)
    }
}

/// A node that answers from an outline where it can.
struct Described {
    origin: Arc<Origin>,
    /// Below the origin.
    path: String,
    attributes: Attributes,
    is_dataset: bool,
    table: Option<Table>,
    children: Option<BTreeMap<String, Option<Arc<Described>>>>,
    dataset: OnceLock<Option<Arc<Dataset>>>,
}

impl Described {
    fn new(outline: Outline, path: String, origin: &Arc<Origin>) -> Arc<Self> {
        let Outline { attributes, is_dataset, table, children } = outline;
        let child = |(name, outline): (String, Option<Outline>)| {
            let node = outline.map(|outline| Self::new(outline, names::join(&path, &name), origin));
            (name, node)
        };
        let children = children.map(|children| children.into_iter().map(child).collect());
        let (origin, dataset) = (origin.clone(), OnceLock::new());
        Arc::new(Self { origin, path, attributes, is_dataset, table, children, dataset })
    }
}

impl Node for Described {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn children(&self) -> Result<Vec<String>> {
        match &self.children {
            Some(children) => Ok(children.keys().cloned().collect()),
            None => self.origin.own(&self.path)?.children(),
        }
    }

    fn child(&self, name: &str) -> Result<Option<Arc<dyn Node>>> {
        match self.children.as_ref().map(|children| children.get(name)) {
            Some(Some(Some(child))) => Ok(Some(child.clone())),
            Some(None) => Ok(None),
            _ => self.origin.own(&self.path)?.child(name),
        }
    }

    fn is_dataset(&self) -> bool {
        self.is_dataset
    }

    fn dataset(&self) -> Result<Option<Arc<Dataset>>> {
        if let Some(known) = self.dataset.get() {
            return Ok(known.clone());
        }
        let dataset = match &self.table {
            Some(table) => Some(Arc::new(table.dataset(&self.origin.sources)?)),
            None if self.is_dataset => self.origin.own(&self.path)?.dataset()?,
            None => None,
        };
        Ok(self.dataset.get_or_init(|| dataset).clone())
    }
}
