//! Handles, and finding one object from another.

mod attributes;
mod component;
mod iterations;
mod lattice;
mod rows;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use openpmd::backend::engine::lock;
use openpmd::{Error, Options, Result};

pub use self::component::{Dataset, Holes};
pub use self::lattice::merge_boxes;
use crate::kind::{MESHES, PARTICLES, PATCHES};
use crate::reading::{Stored, get_or_try_init};
use crate::series::Shared;
use crate::writing::{Id, Tree};
use crate::{Access, Kind, SCALAR};

/// Any object of a series. Clones are the same object, and can be used from any thread.
#[derive(Clone)]
pub struct Handle {
    /// The component of a scalar record has the record's node, and a kind of its own.
    pub(crate) kind: Kind,
    pub(crate) shared: Arc<Shared>,
    pub(crate) node: Node,
}

#[derive(Clone)]
pub(crate) enum Node {
    /// The series, or the group of its iterations.
    Root,
    /// A stored iteration, which is opened when it is first used.
    Unopened(u64, Arc<OnceLock<Arc<Stored>>>),
    Stored(Arc<Stored>),
    Draft(Arc<Mutex<Tree>>, Id),
}

/// A node, with its iteration opened.
pub(crate) enum Place<'a> {
    Root,
    Stored(&'a Stored),
    Draft(&'a Arc<Mutex<Tree>>, Id),
}

impl Handle {
    /// A handle for reading an iteration that came another way, such as from a stream, of the series at `location`.
    pub fn of_iteration(iteration: openpmd::Iteration, location: &Path) -> Self {
        let shared = Arc::new(Shared::new(location.into(), Access::ReadOnly, "{}", Options::new()));
        Self { kind: Kind::Iteration, shared, node: Node::Stored(Stored::of_iteration(iteration)) }
    }

    /// What this is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The number of the iteration that this is or lies in.
    pub fn index(&self) -> Option<u64> {
        match &self.node {
            Node::Root => None,
            Node::Unopened(index, _) => Some(*index),
            Node::Stored(stored) => Some(stored.iteration.index()),
            Node::Draft(tree, _) => Some(lock(tree).index),
        }
    }

    /// The way here from the iteration, such as `meshes/E/x`, for [`descend`](Self::descend). The component of a
    /// scalar record has the path of the record.
    pub fn path(&self) -> String {
        match &self.node {
            Node::Root | Node::Unopened(..) => String::new(),
            Node::Stored(stored) => stored.path.clone(),
            Node::Draft(tree, id) => lock(tree).path(*id),
        }
    }

    /// Whether this belongs to an iteration that this process writes, or has written.
    pub fn is_written_here(&self) -> bool {
        matches!(self.node, Node::Draft(..))
    }

    /// The object of that name in this one. In an open iteration, a missing one is created.
    pub fn child(&self, name: &str) -> Result<Self> {
        let unknown = || self.unknown("object", name, self.keys().unwrap_or_default());
        let kind = self.kind.of_child(name).ok_or_else(unknown)?;
        let is_own_component = name == SCALAR && self.kind.is_record();
        let node = match self.place()? {
            Place::Root => return Err(unknown()),
            Place::Stored(stored) if is_own_component => {
                stored.is_scalar()?.then(|| self.node.clone()).ok_or_else(unknown)?
            }
            Place::Stored(stored) => Node::Stored(stored.child(name, kind)?),
            Place::Draft(tree, id) if is_own_component => {
                lock(tree).make_scalar(id).map(|()| self.node.clone())?
            }
            Place::Draft(tree, id) => Node::Draft(tree.clone(), lock(tree).child(id, name, kind)?),
        };
        Ok(self.at(kind, node))
    }

    /// The object at a `/`-separated path below this one.
    pub fn descend(&self, path: &str) -> Result<Self> {
        path.split('/')
            .filter(|name| !name.is_empty())
            .try_fold(self.clone(), |parent, name| parent.child(name))
    }

    /// The names of the children, sorted. A scalar record has just [`SCALAR`].
    pub fn keys(&self) -> Result<Vec<String>> {
        if self.kind == Kind::Iteration {
            return Ok(vec![MESHES.into(), PARTICLES.into()]);
        }
        if self.is_scalar()? {
            return Ok(vec![SCALAR.into()]);
        }
        Ok(match self.place()? {
            Place::Root => Vec::new(),
            Place::Stored(stored) => stored.names()?.into(),
            Place::Draft(tree, id) => {
                let tree = lock(tree);
                let listed = tree.nodes[id].children.keys().filter(|name| self.lists(name));
                listed.cloned().collect()
            }
        })
    }

    /// The number of [`keys`](Self::keys).
    pub fn key_count(&self) -> Result<usize> {
        match self.place()? {
            Place::Stored(stored) if !self.is_scalar()? => Ok(stored.names()?.len()),
            _ => Ok(self.keys()?.len()),
        }
    }

    /// Whether a name is among the [`keys`](Self::keys).
    pub fn contains(&self, name: &str) -> Result<bool> {
        Ok(match self.place()? {
            _ if name == SCALAR => self.is_scalar()?,
            _ if self.kind == Kind::Iteration => self.kind.of_child(name).is_some(),
            Place::Root => false,
            Place::Stored(stored) => stored.names()?.iter().any(|known| known == name),
            Place::Draft(tree, id) => self.lists(name) && lock(tree).nodes[id].children.contains_key(name),
        })
    }

    /// Removes a child that has no values yet, and tells whether there was one.
    pub fn remove(&self, name: &str) -> Result<bool> {
        let (tree, id) = self.draft()?;
        lock(tree).remove(id, name)
    }

    /// Whether both are the same object of an iteration being written.
    fn is_same_as(&self, other: &Self) -> bool {
        matches!((&self.node, &other.node), (Node::Draft(a, i), Node::Draft(b, j)) if Arc::ptr_eq(a, b) && i == j)
    }

    /// Gives this new object the attributes, children and constants of another of its kind, which has no values.
    pub fn assign(&self, other: &Self) -> Result<()> {
        if self.is_same_as(other) {
            return Ok(());
        }
        let has_dataset = other.has_dataset()?;
        let constant = other.constant()?;
        if self.kind != other.kind
            || (has_dataset && constant.is_none() && !other.available_chunks()?.is_empty())
        {
            return Err(Error::unsupported(
                other,
                "only an object of the same kind, without values, can be assigned",
            ));
        }
        if has_dataset {
            self.reset_dataset(&Dataset::new(other.datatype()?, &other.shape()?))?;
            constant.map_or(Ok(()), |value| self.make_constant(value))?;
        }
        other.attributes()?.into_iter().try_for_each(|(name, value)| self.set_attribute(&name, value))?;
        let mut names = other.keys()?;
        names.extend((self.kind == Kind::Species).then(|| PATCHES.into()));
        names
            .iter()
            .filter(|name| *name != SCALAR)
            .try_for_each(|name| self.child(name)?.assign(&other.child(name)?))
    }

    /// Whether this is a record that is its own single component.
    pub fn is_scalar(&self) -> Result<bool> {
        match self.place()? {
            Place::Stored(stored) if self.kind.is_record() => stored.is_scalar(),
            Place::Draft(tree, id) if self.kind.is_record() => Ok(lock(tree).nodes[id].is_scalar),
            _ => Ok(false),
        }
    }

    fn lists(&self, name: &str) -> bool {
        self.kind != Kind::Species || name != PATCHES
    }

    pub(crate) fn at(&self, kind: Kind, node: Node) -> Self {
        Self { kind, shared: self.shared.clone(), node }
    }

    pub(crate) fn place(&self) -> Result<Place<'_>> {
        Ok(match &self.node {
            Node::Root => Place::Root,
            Node::Unopened(index, opened) => {
                Place::Stored(get_or_try_init(opened, || self.shared.stored_iteration(*index))?)
            }
            Node::Stored(stored) => Place::Stored(stored),
            Node::Draft(tree, id) => Place::Draft(tree, *id),
        })
    }

    /// The node, for a change.
    pub(crate) fn draft(&self) -> Result<(&Arc<Mutex<Tree>>, Id)> {
        let reason = match &self.node {
            Node::Draft(tree, id) => return self.shared.check_process().map(|()| (tree, *id)),
            _ if self.access().is_read_only() => "the series is open for reading only",
            Node::Root => "it is no part of an iteration",
            _ => "a stored iteration cannot be changed; write a new one, or a new series",
        };
        Err(Error::invalid_use(self, reason))
    }

    pub(crate) fn unknown(&self, kind: &'static str, name: &str, known: Vec<String>) -> Error {
        Error::UnknownName { parent: self.to_string(), kind, name: name.into(), known }
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.index(), self.path()) {
            (None, _) => self.location().display().fmt(f),
            (Some(index), path) if path.is_empty() => write!(f, "iteration {index}"),
            (Some(index), path) => write!(f, "{path} of iteration {index}"),
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.kind)
    }
}
