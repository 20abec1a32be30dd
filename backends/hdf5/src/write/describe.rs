//! Having the library add the objects of a commit to an image of the file.

use std::collections::HashMap;
use std::sync::Arc;

use openpmd_core::{Datatype, Dims, Entry, Error, Result};

use crate::digest;
use crate::image::Image;
use crate::ledger::Pointer;
use crate::library::{File, NewLayout, Object, Outcome, locked};

/// A dataset whose values and ledger are in the file.
pub(super) struct Placed {
    pub(super) datatype: Datatype,
    pub(super) shape: Dims,
    pub(super) element_axes: usize,
    pub(super) layout: NewLayout,
    pub(super) ledger: Pointer,
}

/// The new metadata goes to the addresses from `start` on.
pub(super) fn add(image: &Arc<Image>, start: u64, entries: &[Entry<'_>], datasets: &[Placed]) -> Result<()> {
    locked(|| {
        let file = File::edit(image).map_err(|failure| image.explain("/", failure))?;
        image.begin_tail(start)?;
        add_objects(image, &file, entries, datasets)?;
        file.close().map_err(|failure| image.explain("/", failure))
    })
}

fn add_objects(image: &Image, file: &File, entries: &[Entry<'_>], datasets: &[Placed]) -> Result<()> {
    let mut groups = HashMap::<&str, Object>::new();
    let mut old = Vec::<&Entry<'_>>::new();
    for entry in entries {
        let explain = |failure| image.explain(entry.path, failure);
        let (parent, name) = entry.path.rsplit_once('/').unwrap_or_default();
        let parent = if parent.is_empty() { "/" } else { parent };
        let may_exist = name.is_empty() || (image.length > 0 && old.iter().any(|old| old.path == parent));
        let existing = if may_exist { file.find(entry.path).map_err(explain)? } else { None };
        let object = match (existing, groups.get(parent)) {
            (Some(object), _) if parent == "/" && object.is_group() && entry.dataset.is_none() => {
                old.push(entry);
                object
            }
            (Some(_), _) => {
                return Err(Error::AlreadyExists { object: entry.path.into(), remedy: "it is written once" });
            }
            (None, Some(parent)) => {
                create(image, parent, name, entry, entry.dataset.map(|id| &datasets[id])).map_err(explain)?
            }
            (None, None) => return Err(Error::invalid_use(entry.path, "its parent is not a group")),
        };
        if entry.dataset.is_none() {
            groups.insert(entry.path, object);
        }
    }
    // Last, since a replaced attribute frees space, which the library would prefer to the places of our values.
    old.into_iter().try_for_each(|entry| {
        update(&groups[entry.path], entry).map_err(|failure| image.explain(entry.path, failure))
    })
}

fn create(
    image: &Image,
    parent: &Object,
    name: &str,
    entry: &Entry<'_>,
    dataset: Option<&Placed>,
) -> Outcome<Object> {
    let object = if let Some(Placed { datatype, shape, element_axes, layout, .. }) = dataset {
        parent.create_dataset(image, name, *datatype, shape, *element_axes, layout)?
    } else {
        parent.create_group(name)?
    };
    annotate(&object, entry, dataset.map(|dataset| dataset.ledger.to_string()).unwrap_or_default())?;
    Ok(object)
}

/// Gives a new object its attributes and its comment.
fn annotate(object: &Object, entry: &Entry<'_>, mut comment: String) -> Outcome<()> {
    entry.attributes.iter().try_for_each(|(name, value)| object.add_attribute(name, value))?;
    if digest::is_needed(entry.attributes) {
        comment = digest::add_to(&comment, &object.attributes(entry.path)?);
    }
    if comment.is_empty() { Ok(()) } else { object.set_comment(&comment) }
}

/// Touches only the attributes that differ.
fn update(object: &Object, entry: &Entry<'_>) -> Outcome<()> {
    let stored = object.attributes(entry.path)?;
    for (name, value) in entry.attributes.iter().filter(|&(name, value)| stored.get(name) != Some(value)) {
        object.remove_attribute(name)?;
        object.add_attribute(name, value)?;
    }
    Ok(())
}
