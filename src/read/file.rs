//! One open file of a series, and where its iterations are.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use openpmd_core::{Context, DataFile, Reader, Storage};

use super::StepScan;
use crate::files::SeriesFile;
use crate::standard::names;
use crate::{Encoding, Error, Iteration, Object, Result, Skipped};

pub(crate) struct OpenFile {
    pub(crate) name: SeriesFile,
    pub(super) root: Object,
    pub(crate) encoding: Encoding,
    pub(crate) skipped: Vec<Skipped>,
    pub(crate) places: BTreeMap<u64, Place>,
    /// The path of the group that holds the iterations, or is the iteration.
    pub(crate) base: String,
    pub(crate) reader: Arc<dyn Reader>,
}

pub(crate) enum Place {
    /// Relative to the base.
    Group(String),
    Steps(Range<usize>),
}

impl Place {
    pub(crate) fn group(&self) -> Option<&str> {
        if let Self::Group(name) = self { Some(name) } else { None }
    }
}

impl OpenFile {
    pub(crate) fn open(file: &SeriesFile, context: &Context) -> Result<Self> {
        let reader = file.backend.open(&file.path, context)?;
        let root = Object::root(reader.root()?, context);
        let mut damage = reader.damage();
        let Ok(version) = root.text(names::VERSION) else {
            let foreign =
                || Error::NoSeries { path: file.path.clone(), reason: "it has no openPMD attribute".into() };
            return Err(damage.pop().unwrap_or_else(foreign));
        };
        if !matches!(version.split('.').next(), Some("1" | "2")) {
            return Err(Error::unsupported(
                file.path.display(),
                format_args!("openPMD {version} is unknown; 1 and 2 can be read"),
            ));
        }
        let encoding = root.text(names::ITERATION_ENCODING).ok().and_then(Encoding::from_name);
        let base_path = root.text(names::BASE_PATH).unwrap_or("/data/%T/");
        let (base, is_numbered) =
            base_path.split_once("%T").map_or((base_path, false), |(base, _)| (base, true));
        let mut this = Self {
            name: file.clone(),
            base: base.trim_end_matches('/').into(),
            encoding: encoding.unwrap_or(Encoding::GroupBased),
            skipped: damage.into_iter().map(|error| Skipped::new(&file.path, error)).collect(),
            places: BTreeMap::new(),
            root,
            reader,
        };
        if let Some(base) = this.root.descend(&this.base)? {
            match this.encoding {
                Encoding::VariableBased => this.find_steps(&base)?,
                _ if is_numbered => this.find_groups(&base)?,
                _ => drop(this.places.insert(0, Place::Group(String::new()))),
            }
        }
        Ok(this)
    }

    fn find_groups(&mut self, base: &Object) -> Result<()> {
        for name in base.child_names()? {
            match name.parse() {
                Ok(index) if !self.places.contains_key(&index) => {
                    drop(self.places.insert(index, Place::Group(name)))
                }
                _ => self.skip(format_args!(
                    "{} is not the one group of an iteration",
                    names::join(base.path(), &name)
                )),
            }
        }
        Ok(())
    }

    /// If an iteration is named twice, the newer write counts.
    fn find_steps(&mut self, base: &Object) -> Result<()> {
        let mut scan = StepScan::default();
        let mut found = scan.advance(&*self.reader, base.path())?;
        if !scan.has_names && base.attributes().contains_key(names::TIME) {
            found = (0..scan.count).map(|step| (step as u64, step..step + 1)).collect();
        }
        self.places.extend(found.into_iter().map(|(index, steps)| (index, Place::Steps(steps))));
        scan.faults.iter().for_each(|fault| self.skip(fault));
        if let Some(step) = scan.begun.filter(|_| scan.has_names && !self.places.is_empty()) {
            self.skip(format_args!("the iteration that begins at step {step} was never closed"));
        }
        Ok(())
    }

    fn skip(&mut self, reason: impl std::fmt::Display) {
        let skipped = Skipped::new(&self.name.path, reason);
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    pub(crate) fn iteration(&self, index: u64) -> Result<Iteration> {
        // In a file-based series, a file without iterations has the number in its name.
        let unnumbered =
            || self.places.get(&0).filter(|place| matches!(place, Place::Group(name) if name.is_empty()));
        match self.places.get(&index).or_else(unnumbered) {
            Some(Place::Group(name)) => self.iteration_below(self.root.clone(), index, name),
            Some(Place::Steps(steps)) => {
                let mut iteration = self.iteration_in(index, steps.clone())?;
                iteration.root = self.root.clone();
                Ok(iteration)
            }
            None => Err(self.unknown(index)),
        }
    }

    /// The iteration that some steps hold. They may be newer than `places` and `root`.
    pub(crate) fn iteration_in(&self, index: u64, steps: Range<usize>) -> Result<Iteration> {
        let root = Object::root(self.reader.root_of_steps(steps)?, &self.root.context);
        let group = if self.encoding == Encoding::VariableBased { String::new() } else { index.to_string() };
        self.iteration_below(root, index, &group)
    }

    fn iteration_below(&self, root: Object, index: u64, group: &str) -> Result<Iteration> {
        let object = root.descend(&names::join(&self.base, group))?.ok_or_else(|| self.unknown(index))?;
        Ok(Iteration::new(index, object, root, self.encoding, self.name.backend.name()))
    }

    fn unknown(&self, index: u64) -> Error {
        Error::UnknownName {
            parent: self.name.path.display().to_string(),
            kind: "iteration",
            name: index.to_string(),
            known: self.places.keys().map(u64::to_string).collect(),
        }
    }
}

/// A file that is open, or that another rank has opened and this one opens only if it must.
pub(crate) struct LazyFile {
    pub(super) name: SeriesFile,
    context: Context,
    /// Stands for the file that the other rank saw, so that one which has replaced it is refused.
    anchor: Arc<DataFile>,
    opened: OnceLock<Arc<OpenFile>>,
}

impl LazyFile {
    pub(super) fn new(name: SeriesFile, context: &Context) -> Result<Arc<Self>> {
        let file = Self::unchecked(name, context, OnceLock::new());
        file.anchor.length().map(|_| file)
    }

    pub(super) fn of(file: OpenFile) -> Arc<Self> {
        Self::unchecked(file.name.clone(), &file.root.context.clone(), Arc::new(file).into())
    }

    fn unchecked(name: SeriesFile, context: &Context, opened: OnceLock<Arc<OpenFile>>) -> Arc<Self> {
        let anchor = DataFile::new(name.path.clone(), context).into();
        Arc::new(Self { name, context: context.clone(), anchor, opened })
    }

    pub(super) fn opened(&self) -> Result<&Arc<OpenFile>> {
        if let Some(file) = self.opened.get() {
            return Ok(file);
        }
        let file = OpenFile::open(&self.name, &self.context)?;
        // Checked afterwards, so that a replacement cannot slip in between.
        self.data_file(self.name.path.clone()).require(0)?;
        Ok(self.opened.get_or_init(|| file.into()))
    }

    /// A file that this one's block tables point into.
    pub(super) fn data_file(&self, path: PathBuf) -> Arc<dyn Storage> {
        Arc::new(self.anchor.companion(path))
    }
}
