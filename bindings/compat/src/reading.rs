//! The objects of stored iterations. What has been looked up is kept, since scripts index from the top each time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use openpmd::backend::engine::lock;
use openpmd::{Attributes, Error, Iteration, Object, RecordComponent, Result};

use crate::Kind;
use crate::kind::PATCHES;

/// The iterations that stay open without a handle. Viewers never close any.
const RECENT_ITERATIONS: usize = 4;

/// A series open for reading.
pub(crate) struct Reading {
    pub(crate) series: openpmd::Series,
    recent: VecDeque<Arc<Stored>>,
}

impl Reading {
    pub(crate) fn new(series: openpmd::Series) -> Self {
        Self { series, recent: VecDeque::new() }
    }

    pub(crate) fn has(&self, index: u64) -> bool {
        self.series.indices().binary_search(&index).is_ok()
    }

    pub(crate) fn recent(&self, index: u64) -> Option<Arc<Stored>> {
        self.recent.iter().find(|known| known.iteration.index() == index).cloned()
    }

    pub(crate) fn remember(&mut self, iteration: Arc<Stored>) {
        self.recent.truncate(RECENT_ITERATIONS - 1);
        self.recent.push_front(iteration);
    }

    pub(crate) fn forget(&mut self, index: u64) {
        self.recent.retain(|known| known.iteration.index() != index);
    }
}

/// An object of a stored iteration.
pub(crate) struct Stored {
    pub(crate) iteration: Arc<Iteration>,
    pub(crate) kind: Kind,
    /// Within the iteration, such as `meshes/E/x`.
    pub(crate) path: String,
    /// None for a container that the file lacks, which is empty.
    object: Option<Object>,
    names: OnceLock<Vec<String>>,
    children: Mutex<BTreeMap<String, Arc<Stored>>>,
    component: OnceLock<RecordComponent>,
}

impl Stored {
    pub(crate) fn of_iteration(iteration: Iteration) -> Arc<Self> {
        let object = Object::clone(&iteration);
        Self::new(Arc::new(iteration), Kind::Iteration, String::new(), Some(object))
    }

    fn new(iteration: Arc<Iteration>, kind: Kind, path: String, object: Option<Object>) -> Arc<Self> {
        let (names, children, component) = Default::default();
        Arc::new(Self { iteration, kind, path, object, names, children, component })
    }

    pub(crate) fn attributes(&self) -> &Attributes {
        static NONE: Attributes = Attributes::new();
        self.object.as_ref().map_or(&NONE, Object::attributes)
    }

    pub(crate) fn is_scalar(&self) -> Result<bool> {
        self.object.as_ref().filter(|_| self.kind.is_record()).map_or(Ok(false), Object::is_component)
    }

    pub(crate) fn names(&self) -> Result<&[String]> {
        get_or_try_init(&self.names, || {
            let mut names = match (self.kind, &self.object) {
                (Kind::Meshes, _) => self.iteration.mesh_names()?,
                (Kind::Particles, _) => self.iteration.species_names()?,
                (_, Some(object)) => object.child_names()?,
                (_, None) => Vec::new(),
            };
            names.retain(|name| self.kind.of_child(name).is_some_and(|kind| kind != Kind::Patches));
            if self.kind.is_record() {
                // A writer may have declared a component and stored nothing. One that is damaged stays, to be reported.
                names.retain(|name| {
                    let child = self.child(name, self.kind.of_child(name).unwrap_or(self.kind));
                    !child.is_ok_and(|child| {
                        child.object.iter().all(|it| matches!(it.is_component(), Ok(false)))
                    })
                });
            }
            Ok(names)
        })
        .map(Vec::as_slice)
    }

    pub(crate) fn child(&self, name: &str, kind: Kind) -> Result<Arc<Self>> {
        if let Some(child) = lock(&self.children).get(name) {
            return Ok(child.clone());
        }
        let object = match (kind, &self.object) {
            (Kind::Meshes, _) => self.iteration.meshes_group()?,
            (Kind::Particles, _) => self.iteration.particles_group()?,
            (Kind::Mesh, None) => Some(Object::clone(&**self.iteration.mesh(name)?)),
            (Kind::Species, _) => Some(Object::clone(&*self.iteration.species(name)?)),
            (Kind::Patches, Some(species)) => match species.child(PATCHES) {
                Err(Error::UnknownName { .. }) => None,
                found => Some(found?),
            },
            (_, Some(parent)) => Some(parent.child(name)?),
            (_, None) => {
                let (parent, name) = (self.path.clone(), name.into());
                return Err(Error::UnknownName { parent, kind: "record", name, known: Vec::new() });
            }
        };
        let path = if self.path.is_empty() { name.into() } else { [&self.path, "/", name].concat() };
        let child = Self::new(self.iteration.clone(), kind, path, object);
        Ok(lock(&self.children).entry(name.into()).or_insert(child).clone())
    }

    pub(crate) fn component(&self) -> Result<&RecordComponent> {
        get_or_try_init(&self.component, || match &self.object {
            Some(object) if self.kind.takes_values() && (!self.kind.is_record() || self.is_scalar()?) => {
                RecordComponent::try_from(object.clone())
            }
            _ => {
                let reason = format!("it is no component; name one of: {}", self.names()?.join(", "));
                Err(Error::invalid_use(&self.path, reason))
            }
        })
    }
}

pub(crate) fn get_or_try_init<T>(cell: &OnceLock<T>, init: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => init().map(|value| cell.get_or_init(|| value)),
    }
}
