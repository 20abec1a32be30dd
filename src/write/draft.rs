//! An iteration being written: its tree of objects, and the backend writer that takes its values.

mod array;
mod aside;
mod capture;
mod parts;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use openpmd_core::engine::lock;
use openpmd_core::{Backend, Entry, Piece, Writer};

pub(crate) use self::array::{Appended, Array, Store};
use self::aside::Parked;
use self::capture::Capture;
use self::parts::Parts;
use super::output::{BASE, Output, Sink};
use super::team::Ending;
use crate::options::Rules;
use crate::standard::names;
use crate::{Attributes, Encoding, Error, Result};

/// An object of a draft.
pub(crate) type Id = usize;

pub(crate) const ITERATION: Id = 0;

pub(crate) struct Draft {
    pub(crate) index: u64,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) objects: Vec<DraftObject>,
    /// The species, each with the columns of its appended rows.
    pub(crate) species: BTreeMap<Id, Vec<(String, Id)>>,
    /// Set once patches and constants have been derived from the values, which can then no longer change.
    pub(crate) is_settled: bool,
    output: Arc<Mutex<Output>>,
    encoding: Encoding,
    rules: Arc<Rules>,
    /// The path of the iteration.
    root_path: String,
    folder: PathBuf,
    parts: Option<Parts>,
    /// Set for a checkpoint.
    capture: Option<Capture>,
    /// None once the iteration has ended. A rank that has failed keeps its own until it can tell the others.
    sink: Option<Sink>,
    /// In place of the sink, while the iteration is set aside.
    parked: Option<Parked>,
    pub(crate) is_stored: bool,
    failure: Option<String>,
}

/// What closing adds to the objects that were declared.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Completion {
    /// All that makes the iteration valid, and patches.
    Full,
    AsIs,
}

#[derive(Clone, Default, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub(crate) struct DraftObject {
    pub(crate) path: String,
    pub(crate) attributes: Attributes,
    /// The attributes that are no defaults.
    pub(crate) set_by_caller: Vec<Cow<'static, str>>,
    pub(crate) children: BTreeMap<String, Id>,
    pub(crate) array: Option<Array>,
    /// A record without components is not valid openPMD, so it is left out. Patches count as one.
    pub(crate) is_record: bool,
}

impl Draft {
    pub(super) fn begin(output: &Arc<Mutex<Output>>, index: u64, attributes: Attributes) -> Result<Self> {
        let mut locked = lock(output);
        let path =
            if locked.encoding == Encoding::VariableBased { BASE.into() } else { format!("{BASE}/{index}") };
        let mut objects = Vec::with_capacity(64);
        objects.push(DraftObject { path, attributes, ..DraftObject::default() });
        Ok(Self {
            sink: Some(locked.begin(index)?),
            folder: locked.folder(),
            parked: None,
            parts: None,
            capture: None,
            is_stored: false,
            index,
            backend: locked.backend.clone(),
            species: BTreeMap::new(),
            is_settled: false,
            output: output.clone(),
            encoding: locked.encoding,
            rules: locked.rules.clone(),
            root_path: objects[ITERATION].path.clone(),
            objects,
            failure: None,
        })
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        if self.sink.is_some() && self.failure.is_none() { Ok(()) } else { Err(self.why_closed()) }
    }

    fn why_closed(&self) -> Error {
        let object = format!("iteration {}", self.index);
        match &self.failure {
            Some(failure) => {
                Error::invalid_use(object, format_args!("it was given up after an error: {failure}"))
            }
            None if self.parked.is_some() => Error::invalid_use(object, "it is set aside; take it up first"),
            None => Error::Closed { object },
        }
    }

    /// Calls the backend in a way that, if it fails, ends the iteration.
    pub(crate) fn write<T>(&mut self, call: impl FnOnce(&mut dyn Writer) -> Result<T>) -> Result<T> {
        let Some(Sink::Own(lease)) = &mut self.sink else { return Err(self.why_closed()) };
        call(&mut *lease.writer).inspect_err(|error| self.fail(error))
    }

    fn store_pieces(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        if self.capture.as_mut().map_or(Ok(false), |capture| capture.take(pieces))? {
            return Ok(());
        }
        self.write_held()?;
        self.write_pieces(pieces)
    }

    fn write_pieces(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        match &mut self.sink {
            Some(Sink::Shared(share)) => share.store(pieces).inspect_err(|error| self.fail(error)),
            _ => self.write(|writer| writer.store(pieces)),
        }
    }

    /// None on one of several ranks, since only the merged draft has the writer.
    pub(super) fn writer(&self) -> Option<&dyn Writer> {
        if let Some(Sink::Own(lease)) = &self.sink { Some(&*lease.writer) } else { None }
    }

    /// This rank's number and the number of ranks.
    pub(crate) fn rank_and_size(&self) -> (usize, usize) {
        let Some(Sink::Shared(share)) = &self.sink else { return (0, 1) };
        (share.team.communicator.rank(), share.team.communicator.size())
    }

    fn fail(&mut self, error: &Error) {
        self.failure.get_or_insert_with(|| error.to_string());
        if self.writer().is_some() {
            self.abandon(false);
        }
    }

    pub(crate) fn abandon(&mut self, is_deliberate: bool) {
        if (self.sink.is_some() || self.parked.is_some()) && !is_deliberate {
            tracing::warn!("iteration {} was not closed, and is not stored", self.index);
        }
        self.unpark_to_end(is_deliberate);
        if let Some(Sink::Own(lease)) = self.sink.take_if(|sink| matches!(sink, Sink::Own(_))) {
            return lock(&self.output).abandon(self.index, lease, is_deliberate);
        }
        // Closing the series reports it.
        let _ = self.end_share(if is_deliberate {
            Ending::Discard
        } else {
            Ending::Fail("has dropped it".into())
        });
    }

    /// Stores the iteration, together with the other ranks if there are any.
    pub(crate) fn close(&mut self, completion: Completion) -> Result<()> {
        let prepared = self.check_open().and_then(|()| self.store_parts());
        if matches!(self.sink, Some(Sink::Shared(_))) {
            return self.end_share(Ending::Close(completion));
        }
        prepared?;
        if !self.is_settled && completion == Completion::Full {
            // The standard wants the groups that the series names, even if they are empty.
            self.group(names::MESHES_PATH)?;
            self.group(names::PARTICLES_PATH)?;
            self.complete_species()?;
        }
        self.commit()
    }

    fn end_share(&mut self, ending: Ending) -> Result<()> {
        let Some(Sink::Shared(share)) = self.sink.take() else { return Ok(()) };
        let ending = self
            .failure
            .as_ref()
            .map_or(ending, |failure| Ending::Fail(format!("could not write ({failure})")));
        let is_close = matches!(ending, Ending::Close(_));
        let outcome = share.end(self, ending);
        self.is_stored = is_close && outcome.is_ok();
        let mut output = lock(&self.output);
        output.forget(self.index, outcome.is_ok());
        output.stored.extend(self.is_stored.then_some(self.index));
        outcome
    }

    /// Those of the root, and of the group of all iterations.
    pub(super) fn series_attributes(&self) -> (Arc<Attributes>, Attributes) {
        let output = lock(&self.output);
        (output.attributes.clone(), output.base_attributes.clone())
    }

    pub(crate) fn find(&self, parent: Id, name: &str) -> Option<Id> {
        self.objects[parent].children.get(name).copied()
    }

    /// The child of that name, which is added if it is missing.
    pub(crate) fn child(&mut self, parent: Id, name: &str) -> Result<Id> {
        if let Some(id) = self.find(parent, name) {
            return Ok(id);
        }
        if self.objects[parent].array.is_some() {
            return Err(Error::invalid_use(
                &self.objects[parent].path,
                "a scalar record cannot have components too",
            ));
        }
        self.backend.check_name(name)?;
        let (id, path) = (self.objects.len(), names::join(&self.objects[parent].path, name));
        self.objects[parent].children.insert(name.into(), id);
        self.objects.push(DraftObject { path, ..DraftObject::default() });
        Ok(id)
    }

    /// The group that the series' `meshesPath` or `particlesPath` names.
    pub(crate) fn group(&mut self, path_attribute: &str) -> Result<Id> {
        let attributes = lock(&self.output).attributes.clone();
        let path = attributes.get(path_attribute).and_then(|path| path.text()).unwrap_or_default();
        path.split('/')
            .filter(|name| !name.is_empty())
            .try_fold(ITERATION, |parent, name| self.child(parent, name))
    }

    pub(super) fn is_left_out(&self, object: &DraftObject) -> bool {
        let mut children = object.children.values().map(|&id| &self.objects[id]);
        object.is_record && object.array.is_none() && children.all(|child| self.is_left_out(child))
    }

    /// Stores the tree and publishes the iteration. If the backend refuses a name, a type or an attribute, the
    /// iteration stays open.
    fn commit(&mut self) -> Result<()> {
        let _span = tracing::debug_span!("commit", index = self.index).entered();
        self.is_settled = true;
        (0..self.objects.len()).try_for_each(|id| self.settle_array(id))?;
        let (root, mut base) = self.series_attributes();
        if self.encoding == Encoding::VariableBased {
            base.extend(self.objects[ITERATION].attributes.clone());
        }
        if self.encoding != Encoding::FileBased {
            base.insert(names::SNAPSHOT.into(), [self.index].into());
        }

        let own = self.objects.iter().skip(usize::from(self.encoding == Encoding::VariableBased));
        let own = own.filter(|object| !self.is_left_out(object));
        let entries: Vec<Entry<'_>> = [("/", &*root), (BASE, &base)]
            .map(|(path, attributes)| Entry { path, attributes, dataset: None })
            .into_iter()
            .chain(own.map(|object| {
                let dataset = object.array.as_ref().and_then(|array| array.dataset);
                Entry { path: &object.path, attributes: &object.attributes, dataset }
            }))
            .collect();
        let Some(Sink::Own(mut lease)) = self.sink.take() else { return Err(self.why_closed()) };
        if let Err(error) = lease.writer.commit(&entries) {
            self.sink = Some(Sink::Own(lease));
            if !matches!(error, Error::InvalidAttribute { .. }) {
                self.fail(&error);
            }
            return Err(error);
        }
        lock(&self.output).finish(self.index, lease, &root)?;
        self.is_stored = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.abandon(false);
    }
}
