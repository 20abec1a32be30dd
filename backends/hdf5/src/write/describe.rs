//! Having the library add the objects of a commit to an image of the file.

use std::collections::HashMap;
use std::sync::Arc;

use openpmd_core::{Attributes, Datatype, Dims, Entry, Result};

use crate::digest;
use crate::image::Image;
use crate::ledger::Pointer;
use crate::library::{Failure, File, NewLayout, Object, Outcome, locked};

/// A dataset whose values and ledger are in the file.
pub(super) struct Placed {
    pub(super) datatype: Datatype,
    pub(super) shape: Dims,
    pub(super) element_axes: usize,
    pub(super) layout: NewLayout,
    pub(super) ledger: Pointer,
}

/// Makes an empty image a file. All metadata but the superblock and the root goes to the addresses from `start` on.
pub(super) fn new_file(
    image: &Arc<Image>,
    start: u64,
    entries: &[Entry<'_>],
    datasets: &[Placed],
) -> Result<()> {
    locked(|| {
        let file = File::edit(image).map_err(|failure| image.explain("/", failure))?;
        image.begin_tail(start)?;
        add_objects(image, entries.iter(), datasets, |path| file.object(path))?;
        file.close().map_err(|failure| image.explain("/", failure))
    })
}

/// `topmost` gives the empty group for a path whose parent is not among the entries.
pub(super) fn add_objects<'a>(
    image: &Image,
    entries: impl Iterator<Item = &'a Entry<'a>>,
    datasets: &[Placed],
    mut topmost: impl FnMut(&str) -> Outcome<Object>,
) -> Result<()> {
    // The root has the empty name here.
    let mut groups = HashMap::<&str, Object>::new();
    for entry in entries {
        let (parent, name) = entry.path.rsplit_once('/').unwrap_or_default();
        let dataset = entry.dataset.map(|id| &datasets[id]);
        let object = match (groups.get(parent), dataset) {
            (Some(parent), Some(Placed { datatype, shape, element_axes, layout, .. })) => {
                parent.create_dataset(image, name, *datatype, shape, *element_axes, layout)
            }
            (Some(parent), None) => parent.create_group(name),
            (None, None) => topmost(entry.path),
            (None, Some(_)) => Err(Failure::Unsupported("its parent is not a new group".into())),
        };
        let comment = dataset.map(|dataset| dataset.ledger.to_string()).unwrap_or_default();
        let object = (object.and_then(|object| annotate(&object, entry, &comment).map(|()| object)))
            .map_err(|failure| image.explain(entry.path, failure))?;
        if dataset.is_none() {
            groups.insert(entry.path.trim_end_matches('/'), object);
        }
    }
    Ok(())
}

fn annotate(object: &Object, entry: &Entry<'_>, comment: &str) -> Outcome<()> {
    entry.attributes.iter().try_for_each(|(name, value)| object.add_attribute(name, value))?;
    let stored = digest::is_needed(entry.attributes).then(|| object.attributes(entry.path)).transpose()?;
    set_comment(object, comment, stored.as_ref())
}

/// With a [`digest`] of the `attributes`, if they are given.
pub(super) fn set_comment(object: &Object, comment: &str, attributes: Option<&Attributes>) -> Outcome<()> {
    match attributes {
        Some(attributes) => object.set_comment(&digest::add_to(comment, attributes)),
        None if comment.is_empty() => Ok(()),
        None => object.set_comment(comment),
    }
}
