//! Objects: finding one from another, and ending them.

use openpmd::{Error, Restart};
use openpmd_compat::{Handle, Kind};

use crate::arguments::{Text, answer, give, required};
use crate::checkpoint::RowsOfRank;
use crate::series::OpenSeries;
use crate::status::{Failure, Result, Status, guard};
use crate::value::Value;

/// A series, anything in it, or a part of a checkpoint. Release each with openpmd_release(), in any order.
#[allow(private_interfaces, missing_docs, reason = "C sees none of this")]
pub enum Object {
    Series(OpenSeries),
    Part(Handle),
    Checkpoints(Box<openpmd_compat::Checkpoints>),
    /// With its iteration.
    Restart(Box<Restart>, Handle),
    Rows(Box<RowsOfRank>),
}

impl Object {
    pub(crate) fn leak(self) -> *mut Self {
        Box::into_raw(Box::new(self))
    }
}

pub(crate) fn is_not(expected: &str) -> Failure {
    Failure::argument("object", format_args!("is not {expected}"))
}

pub(crate) fn handle(object: Option<&Object>) -> Result<&Handle> {
    match required(object, "object")? {
        Object::Series(open) => Ok(&open.series),
        Object::Part(handle) | Object::Restart(_, handle) => Ok(handle),
        _ => Err(is_not("a series or a part of one")),
    }
}

pub(crate) fn series_of(object: Option<&Object>) -> Result<&OpenSeries> {
    match required(object, "series")? {
        Object::Series(open) => Ok(open),
        _ => Err(is_not("a series")),
    }
}

fn iteration_of(object: Option<&Object>) -> Result<&Handle> {
    Some(handle(object)?)
        .filter(|it| it.kind() == Kind::Iteration)
        .ok_or_else(|| is_not("a series or an iteration"))
}

/// The object of that name in another. In an open iteration, a missing one is created.
///
/// A series has "iterations", for the attributes of that group. An iteration has "meshes" and "particles", whatever
/// the file calls them, and a species has "particlePatches" beside its records. A scalar record serves as its own
/// component, and lists that as "\vScalar".
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_child(
    parent: Option<&Object>,
    name: Text,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || {
        let child = match (handle(parent)?, name.get("name")?) {
            (series, "iterations") if series.kind() == Kind::Series => series.iterations(),
            (parent, name) => parent.child(name)?,
        };
        Ok(Object::Part(child).leak())
    })
}

/// As openpmd_child(), for a path such as "meshes/E/x".
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_descend(
    parent: Option<&Object>,
    path: Text,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || Ok(Object::Part(handle(parent)?.descend(path.get("path")?)?).leak()))
}

/// The names of the children, sorted.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_children(parent: Option<&Object>, result: Option<&mut *mut Value>) -> Status {
    give(result, || Value::of_texts(&handle(parent)?.keys()?, true))
}

/// Whether a name is among those of openpmd_children().
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_has_child(
    parent: Option<&Object>,
    name: Text,
    result: Option<&mut bool>,
) -> Status {
    answer(result, || Ok(handle(parent)?.contains(name.get("name")?)?))
}

/// Removes a child that has no values yet.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_remove_child(parent: Option<&Object>, name: Text) -> Status {
    guard(|| {
        let (parent, name) = (handle(parent)?, name.get("name")?);
        let missing = || Error::invalid_use(parent, format_args!("it has no {name:?} that can be removed"));
        Ok(parent.remove(name)?.then_some(()).ok_or_else(missing)?)
    })
}

/// Closes an iteration, a series or a run's checkpoints. It has to be released all the same.
///
/// A new iteration is stored and becomes visible, whole, whichever others are open. A series closes all its open
/// iterations first.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_close(object: Option<&Object>) -> Status {
    guard(|| {
        Ok(match object {
            Some(Object::Series(open)) => open.series.close(),
            Some(Object::Checkpoints(open)) => open.close(),
            _ => iteration_of(object)?.close_iteration(),
        }?)
    })
}

/// Gives up an open iteration, of which nothing is then stored. On a series, gives up and prints all that are open,
/// and finishes the files with the others.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_abandon(object: Option<&Object>) -> Status {
    guard(|| {
        Ok(match object {
            Some(Object::Series(open)) => open.series.abandon(),
            _ => iteration_of(object)?.abandon_iteration(),
        }?)
    })
}

/// Whether the object's series is closed, or its iteration was written and takes no more changes.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_is_closed(object: Option<&Object>, result: Option<&mut bool>) -> Status {
    answer(result, || Ok(handle(object)?.is_closed()))
}

/// Frees an object; NULL is ignored. A series that is still being written is abandoned.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_release(object: Option<Box<Object>>) {
    guard(|| {
        drop(object);
        Ok(())
    });
}
