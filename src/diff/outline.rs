//! The objects of an iteration or a series under their logical names, without what only describes storage.

use std::collections::{BTreeMap, HashSet};

use crate::backend::MAX_DEPTH;
use crate::standard::names;
use crate::{Attributes, Error, Iteration, Object, Result, Series};

#[derive(Default)]
pub(super) struct Outline {
    /// By the names that lead to each.
    pub(super) entries: BTreeMap<Vec<String>, Entry>,
    /// The stored paths of objects that are accounted for under another name.
    taken: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) attributes: Attributes,
    /// Set unless this is a group.
    pub(super) array: Option<Object>,
}

impl Outline {
    pub(super) fn of_series(series: &Series) -> Result<Self> {
        let mut outline = Self::default();
        let base_path = series.text(names::BASE_PATH).unwrap_or("/data/%T/");
        let base = base_path.split("%T").next().unwrap_or_default().trim_matches('/');
        // Otherwise everything below the root belongs to an iteration.
        if !base.is_empty() {
            outline.taken.insert(format!("/{base}"));
            outline.add_children(&[], series)?;
        }
        let mut root = Entry::of_group(series);
        root.attributes.retain(|name, _| !describes_storage(name));
        outline.entries.insert(Vec::new(), root);
        Ok(outline)
    }

    pub(super) fn add_iterations_group(&mut self, group: &Object) {
        let mut entry = Entry::of_group(group);
        entry.attributes.remove(names::SNAPSHOT);
        self.entries.insert(vec!["data".into()], entry);
    }

    pub(super) fn of_iteration(iteration: &Iteration) -> Result<Self> {
        let (mut outline, mut is_one_species) = (Self::default(), false);
        for (kind, group, members) in [
            ("meshes", iteration.meshes_group()?, iteration.mesh_names()?),
            ("particles", iteration.particles_group()?, iteration.species_names()?),
        ] {
            let Some(group) = group else { continue };
            let count = outline.entries.len();
            for name in members {
                let member = match kind {
                    "particles" => Object::clone(&*iteration.species(&name)?),
                    _ => group.child(&name)?,
                };
                let path = vec![kind.into(), name];
                outline.add(path.clone(), &member)?;
                if member.path() == iteration.path() {
                    // Its attributes are compared as the iteration's.
                    outline.entries.remove(&path);
                    is_one_species = true;
                }
                outline.taken.insert(member.path().into());
            }
            let entry =
                if group.path() == iteration.path() { Entry::default() } else { Entry::of_group(&group) };
            outline.keep(vec![kind.into()], entry, count);
            outline.taken.insert(group.path().into());
        }
        if !is_one_species {
            outline.add_children(&[], iteration)?;
        }
        let (mut entry, own) = (Entry::of_group(iteration), iteration.own_attributes());
        entry.attributes.retain(|name, _| own.contains_key(name) && name != names::SNAPSHOT);
        outline.entries.insert(Vec::new(), entry);
        Ok(outline)
    }

    fn add(&mut self, path: Vec<String>, object: &Object) -> Result<()> {
        if path.len() > MAX_DEPTH {
            return Err(Error::too_deep(object.path()));
        }
        let (mut entry, count) = (Entry::of_group(object), self.entries.len());
        if object.is_component()? {
            entry.attributes.retain(|name, _| {
                !matches!(&**name, names::VALUE | names::SHAPE | names::BOXES_ARE_UPPER_BOUND)
            });
            entry.array = Some(object.clone());
        } else {
            self.add_children(&path, object)?;
        }
        self.keep(path, entry, count);
        Ok(())
    }

    fn add_children(&mut self, path: &[String], parent: &Object) -> Result<()> {
        for name in parent.child_names()? {
            let child = parent.child(&name)?;
            if !self.taken.contains(child.path()) {
                // A group may be called `meshes` although the meshes are elsewhere.
                let is_reserved = path.is_empty() && matches!(&*name, "meshes" | "particles" | "data");
                self.add([path, &[if is_reserved { format!("./{name}") } else { name }]].concat(), &child)?;
            }
        }
        Ok(())
    }

    /// Drops a group with nothing in it, which not every format can store. `count` is the number of entries
    /// before its children were added.
    fn keep(&mut self, path: Vec<String>, entry: Entry, count: usize) {
        if entry.array.is_some() || !entry.attributes.is_empty() || self.entries.len() > count {
            self.entries.insert(path, entry);
        }
    }
}

impl Entry {
    fn of_group(object: &Object) -> Self {
        let mut attributes = object.attributes().clone();
        attributes.retain(|name, _| !name.starts_with("__openPMD") && !name.starts_with("__is_boolean__"));
        Self { attributes, array: None }
    }
}

/// Whether an attribute of the root says how, when or by what the series was stored.
fn describes_storage(name: &str) -> bool {
    use names::{BASE_PATH, ITERATION_ENCODING, ITERATION_FORMAT, MESHES_PATH, PARTICLES_PATH};
    matches!(name, BASE_PATH | MESHES_PATH | PARTICLES_PATH | ITERATION_ENCODING | ITERATION_FORMAT | "date")
        || name.starts_with("software")
}
