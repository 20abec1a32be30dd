//! An iteration being written: its tree of objects, and the backend writer that takes its values.

mod array;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use openpmd_core::engine::lock;
use openpmd_core::{Backend, Entry, Writer};

pub(crate) use self::array::{Array, Store};
use super::output::{BASE, Lease, Output};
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
    /// None once the iteration is closed or has failed.
    lease: Option<Lease>,
    failure: Option<String>,
}

pub(crate) struct DraftObject {
    pub(crate) path: String,
    pub(crate) attributes: Attributes,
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
        objects.push(DraftObject {
            path,
            attributes,
            children: BTreeMap::new(),
            array: None,
            is_record: false,
        });
        Ok(Self {
            lease: Some(locked.begin(index)?),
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
        self.writer().map(drop)
    }

    fn why_closed(&self) -> Error {
        let object = format!("iteration {}", self.index);
        match &self.failure {
            Some(failure) => {
                Error::invalid_use(object, format_args!("it was given up after an error: {failure}"))
            }
            None => Error::Closed { object },
        }
    }

    /// Calls the backend in a way that, if it fails, ends the iteration.
    pub(crate) fn write<T>(&mut self, call: impl FnOnce(&mut dyn Writer) -> Result<T>) -> Result<T> {
        let Some(lease) = &mut self.lease else { return Err(self.why_closed()) };
        call(&mut *lease.writer).inspect_err(|error| self.fail(error))
    }

    pub(super) fn writer(&self) -> Result<&dyn Writer> {
        self.lease.as_ref().map(|lease| &*lease.writer).ok_or_else(|| self.why_closed())
    }

    fn fail(&mut self, error: &Error) {
        self.failure = Some(error.to_string());
        self.abandon(false);
    }

    pub(crate) fn abandon(&mut self, is_deliberate: bool) {
        if let Some(lease) = self.lease.take() {
            if !is_deliberate {
                tracing::warn!("iteration {} was not closed, and is not stored", self.index);
            }
            lock(&self.output).abandon(self.index, lease, is_deliberate);
        }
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
        self.objects.push(DraftObject {
            path,
            attributes: Attributes::new(),
            children: BTreeMap::new(),
            array: None,
            is_record: false,
        });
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
    pub(crate) fn commit(&mut self) -> Result<()> {
        let _span = tracing::debug_span!("commit", index = self.index).entered();
        self.is_settled = true;
        (0..self.objects.len()).try_for_each(|id| self.settle_array(id))?;
        let (root, mut base) = {
            let output = lock(&self.output);
            (output.attributes.clone(), output.base_attributes.clone())
        };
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
        let Some(mut lease) = self.lease.take() else { return self.check_open() };
        if let Err(error) = lease.writer.commit(&entries) {
            self.lease = Some(lease);
            if !matches!(error, Error::InvalidAttribute { .. }) {
                self.fail(&error);
            }
            return Err(error);
        }
        lock(&self.output).finish(self.index, lease, &root)
    }
}
