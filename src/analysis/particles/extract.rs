//! Writing the particles that a query selects into an iteration of a new series.

use openpmd_core::engine::View;

use super::quantity::Quantity;
use super::scan::{Scan, leading};
use super::{Column, ParticleQuery};
use crate::standard::names;
use crate::write::draft::{Array, Draft, ITERATION, Id, Store};
use crate::{Datatype, Error, Iteration, JOINED, Object, ParticleSpecies, Result, Scalar};

/// The most rows that are in memory at a time, and so in one block and one patch of the copy.
const BATCH_ROWS: usize = 1 << 20;

impl ParticleQuery {
    /// Gives `draft` the selected part of a species, with its attributes and constants. Closing derives new patches.
    pub(crate) fn extract(&self, iteration: &Iteration, name: &str, draft: &mut Draft) -> Result<()> {
        let source = iteration.species(name)?;
        if draft.rank_and_size().1 > 1 {
            return Err(Error::unsupported(source.path(), "particles are extracted by one rank alone"));
        }
        let (paths, folded_offsets) = self.extracted_paths(&source)?;
        let quantities = paths.iter().map(|path| Quantity::named(&source, path, self.is_si));
        let (mut varying, mut constants) = (Vec::new(), Vec::new());
        for quantity in quantities.collect::<Result<Vec<_>>>()? {
            match quantity.constant()? {
                Some(value) => constants.push((quantity.name, value)),
                None => varying.push(quantity),
            }
        }
        constants.extend(folded_offsets.into_iter().map(|path| (path, Scalar::zero(Datatype::F64))));
        let scan = Scan::new(&source, self, varying)?;

        let species = declare_groups(iteration, name, &source, draft)?;
        let declare = |draft: &mut Draft, path: &str, array| {
            let id = copy_attributes(&source, path, draft, species)?;
            if self.is_si {
                draft.objects[id].attributes.insert(names::UNIT_SI.into(), 1.0.into());
            }
            draft.declare(id, None, array)
        };
        let joined =
            |quantity: &Quantity| declare(draft, &quantity.name, Array::new(quantity.datatype, &[JOINED]));
        let ids = scan.columns.iter().map(joined).collect::<Result<Vec<_>>>()?;
        let (mut rows, mut rest) = (0, &scan.pieces[..]);
        while !rest.is_empty() {
            let pieces = leading(rest, BATCH_ROWS);
            let batch = scan.load(pieces)?;
            let stores = ids.iter().zip(batch.columns());
            draft.store(stores.map(|(&id, column)| Store {
                id,
                offset: None,
                values: view(column, batch.len()),
            }))?;
            (rows, rest) = (rows + batch.len(), &rest[pieces.len()..]);
        }
        (constants.into_iter())
            .try_for_each(|(path, value)| declare(draft, &path, Array::constant(value, &[rows])).map(drop))
    }

    /// The components to copy, and the offsets that become zero since SI positions include them. A position never
    /// goes without its offset.
    fn extracted_paths(&self, species: &ParticleSpecies) -> Result<(Vec<String>, Vec<String>)> {
        let (mut paths, mut offsets) = (self.column_names(species)?, Vec::new());
        for path in &paths {
            // An axis alone is a column, but no component.
            species.component(path)?;
            if let (names::POSITION, Some(axis)) = names::split(path) {
                let offset = names::join(names::POSITION_OFFSET, axis);
                offsets.extend(species.descend(&offset)?.map(|_| offset));
            }
        }
        if !self.is_si {
            paths.append(&mut offsets);
        }
        paths.retain(|path| !offsets.contains(path));
        paths.sort();
        paths.dedup();
        Ok((paths, offsets))
    }
}

fn view(column: &Column, rows: usize) -> View<'_> {
    View::from_bytes(column.as_bytes(), column.datatype(), &[rows], &[rows])
}

/// Declares the groups of meshes and particles and the species, with their attributes, and gives the last.
fn declare_groups(
    iteration: &Iteration,
    name: &str,
    source: &ParticleSpecies,
    draft: &mut Draft,
) -> Result<Id> {
    let groups = [
        (names::MESHES_PATH, iteration.meshes_group()?),
        (names::PARTICLES_PATH, iteration.particles_group()?),
    ];
    for (path_attribute, group) in &groups {
        let id = draft.group(path_attribute)?;
        if let Some(group) = group.as_ref().filter(|_| id != ITERATION) {
            draft.objects[id].attributes = group.attributes().clone();
        }
    }
    let mut id = draft.group(names::PARTICLES_PATH)?;
    // In some BeamPhysics files, the group of all species is itself the one species.
    if groups[1].1.as_ref().is_none_or(|group| group.path() != source.path()) {
        id = draft.child(id, name)?;
        draft.objects[id].attributes = source.attributes().clone();
    }
    draft.species.entry(id).or_default();
    Ok(id)
}

/// Declares the record and the component in `path` with the attributes that they have below `source`.
fn copy_attributes(source: &Object, path: &str, draft: &mut Draft, species: Id) -> Result<Id> {
    let (mut object, mut id) = (source.clone(), species);
    for name in path.split('/') {
        (object, id) = (object.child(name)?, draft.child(id, name)?);
        draft.objects[id].attributes = object.attributes().clone();
    }
    draft.objects[id].attributes.retain(|name, _| !matches!(&**name, names::VALUE | names::SHAPE));
    Ok(id)
}
