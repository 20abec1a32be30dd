//! One open file of a series, and where its iterations are.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use openpmd_core::{Context, Reader};

use crate::files::SeriesFile;
use crate::standard::names;
use crate::{Attribute, Encoding, Error, Iteration, Object, Result, Skipped};

pub(super) struct OpenFile {
    pub(super) path: PathBuf,
    pub(super) root: Object,
    pub(super) encoding: Encoding,
    pub(super) skipped: Vec<Skipped>,
    pub(super) places: BTreeMap<u64, Place>,
    /// The path of the group that holds the iterations, or is the iteration.
    pub(super) base: String,
    reader: Arc<dyn Reader>,
}

pub(super) enum Place {
    /// Relative to the base.
    Group(String),
    Steps(Range<usize>),
}

impl OpenFile {
    pub(super) fn open(file: &SeriesFile, context: &Context) -> Result<Self> {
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
            path: file.path.clone(),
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

    /// A step that names no iteration continues the one before, or begins the next. If one is named twice, the
    /// newer write counts.
    fn find_steps(&mut self, base: &Object) -> Result<()> {
        let history = self.reader.history(0, base.path(), names::SNAPSHOT)?;
        if history.iter().all(|snapshot| matches!(snapshot, Ok(None)))
            && base.attributes().contains_key(names::TIME)
        {
            self.places.extend((0..history.len()).map(|step| (step as u64, Place::Steps(step..step + 1))));
            return Ok(());
        }
        let mut current = Vec::new();
        let mut first_step = 0;
        let beginnings = self.unnamed_beginnings(base, &history)?;
        let mut begun = None;
        for (step, snapshot) in history.into_iter().enumerate() {
            match snapshot.map(|snapshot| snapshot.map(|snapshot| snapshot.numbers::<u64>())) {
                Ok(None) if beginnings[step] => {
                    current.clear();
                    begun.get_or_insert(step);
                }
                Ok(None) => {}
                Ok(Some(Some(indices))) => (current, first_step) = (indices, begun.take().unwrap_or(step)),
                Ok(Some(None)) => {
                    (current, begun) = (Vec::new(), None);
                    self.skip(format_args!(
                        "step {step} has a snapshot attribute that is no iteration number"
                    ));
                }
                Err(error) => {
                    (current, begun) = (Vec::new(), None);
                    self.skip(error);
                }
            }
            self.places.extend(current.iter().map(|&index| (index, Place::Steps(first_step..step + 1))));
        }
        if let Some(step) = begun.filter(|_| !self.places.is_empty()) {
            self.skip(format_args!("the iteration that begins at step {step} was never closed"));
        }
        Ok(())
    }

    /// For each step, whether it would belong to the next iteration if it names none. openPMD-api names an
    /// iteration in its last step, which shows in an unnamed first step or a new time.
    fn unnamed_beginnings(
        &self,
        base: &Object,
        snapshots: &[Result<Option<Attribute>>],
    ) -> Result<Vec<bool>> {
        let first_unnamed = snapshots.iter().position(|snapshot| matches!(snapshot, Ok(None)));
        let mut beginnings = vec![first_unnamed == Some(0); snapshots.len()];
        if first_unnamed.is_some() {
            let mut last = None;
            for (begins, time) in
                beginnings.iter_mut().zip(self.reader.history(0, base.path(), names::TIME)?)
            {
                if let Ok(time @ Some(_)) = time {
                    *begins |= time != last;
                    last = time;
                }
            }
        }
        Ok(beginnings)
    }

    fn skip(&mut self, reason: impl std::fmt::Display) {
        let skipped = Skipped::new(&self.path, reason);
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    pub(super) fn iteration(&self, index: u64) -> Result<Iteration> {
        // In a file-based series, a file without iterations has the number in its name.
        let unnumbered =
            || self.places.get(&0).filter(|place| matches!(place, Place::Group(name) if name.is_empty()));
        let object = match self.places.get(&index).or_else(unnumbered) {
            Some(Place::Group(name)) => self.root.descend(&names::join(&self.base, name))?,
            Some(Place::Steps(steps)) => {
                Object::root(self.reader.root_of_steps(steps.clone())?, &self.root.context)
                    .descend(&self.base)?
            }
            None => None,
        };
        let unknown = || Error::UnknownName {
            parent: self.path.display().to_string(),
            kind: "iteration",
            name: index.to_string(),
            known: self.places.keys().map(u64::to_string).collect(),
        };
        Ok(Iteration::new(index, object.ok_or_else(unknown)?, self.root.clone(), self.encoding))
    }
}
