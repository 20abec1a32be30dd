//! Appending whole particles, which openPMD-api lacks.

use std::collections::BTreeSet;

use openpmd::backend::engine::{View, lock};
use openpmd::{Error, JOINED, Result, Unit};

use super::Handle;
use crate::Kind;
use crate::kind::{PATCHES, UNIT_DIMENSION};
use crate::writing::{Chunk, Id, Tree};

impl Handle {
    /// Adds particles to a species, with no offset and no total. Columns are named by paths such as `position/x` or
    /// `weighting`, and have one length along their first axis. Every append has the same columns.
    ///
    /// Closing the iteration checks that the records line up, adds a zero `positionOffset` if there is none, and
    /// makes a patch of each append. A constant with the shape `[JOINED]` gets the length of the others.
    pub fn append_rows(&self, columns: &[(&str, View<'_>)]) -> Result<()> {
        let (tree, species) = self.draft()?;
        if self.kind != Kind::Species {
            return Err(Error::invalid_use(self, "only a species has rows"));
        }
        let length = |values: &View<'_>| values.extent().first().copied().unwrap_or(1);
        if columns.windows(2).any(|pair| length(&pair[0].1) != length(&pair[1].1)) {
            let lengths = columns.iter().map(|(path, values)| ((*path).into(), length(values))).collect();
            return Err(Error::UnequalColumns { species: self.to_string(), lengths });
        }
        let mut writing = self.shared.writing()?;
        let tree = &mut *lock(tree);
        tree.check_open()?;
        let ids: Vec<Id> =
            columns.iter().map(|(path, _)| column(tree, species, path)).collect::<Result<_>>()?;
        let distinct = Vec::from_iter(ids.iter().copied().collect::<BTreeSet<_>>());
        let known = &tree.nodes[species].columns;
        if distinct.len() != ids.len() || !(known.is_empty() || *known == distinct) {
            let prefix = tree.path(species).len() + 1;
            let paths = |ids: &[Id]| ids.iter().map(|&id| tree.path(id).split_off(prefix)).collect();
            let (expected, found) = (paths(if known.is_empty() { &distinct } else { known }), paths(&ids));
            return Err(Error::ChangedColumns { species: tree.path(species), expected, found });
        }
        if known.is_empty() {
            for (&id, (path, values)) in ids.iter().zip(columns) {
                declare(tree, species, id, path, values)?;
            }
            tree.nodes[species].columns = distinct;
        }
        let chunks = ids.iter().zip(columns).map(|(&id, (_, values))| Chunk {
            id,
            offset: &[],
            values: values.clone(),
        });
        writing.store(tree, &chunks.collect::<Vec<_>>())
    }
}

fn column(tree: &mut Tree, species: Id, path: &str) -> Result<Id> {
    let (record, component) =
        path.split_once('/').map_or((path, None), |(record, rest)| (record, Some(rest)));
    if record == PATCHES {
        return Err(Error::IllegalName {
            name: path.into(),
            reason: "patches are no column of the particles",
        });
    }
    let record = tree.child(species, record, Kind::Record)?;
    component.map_or(Ok(record), |name| tree.child(record, name, Kind::Component))
}

fn declare(tree: &mut Tree, species: Id, id: Id, path: &str, values: &View<'_>) -> Result<()> {
    let mut shape = values.extent().to_vec();
    shape.iter_mut().take(1).for_each(|rows| *rows = JOINED);
    tree.reset_dataset(id, Some(values.datatype()), &shape, None)?;
    let name = path.split('/').next().unwrap_or(path);
    let record = tree.child(species, name, Kind::Record)?;
    let unit = Unit::of_particle_record(name);
    if unit != Unit::NONE {
        tree.nodes[record].chosen.entry(UNIT_DIMENSION.into()).or_insert(unit.0.into());
    }
    Ok(())
}
