//! A particle species being written.

use std::ops::Range;

use ndarray::AsArray;
use openpmd_core::engine::{View, lock};

use super::draft::{Appended, Array, Draft, Id, Store};
use crate::read::deref_to;
use crate::standard::names;
use crate::{
    ComponentWriter, DataOrder, Element, Error, JOINED, ObjectWriter, RecordWriter, Result, Scalar, Unit,
};

/// Some particles, as columns of equal length, for [`SpeciesWriter::append`].
#[derive(Clone, Default)]
#[must_use]
pub struct Rows<'a> {
    columns: Vec<(&'a str, View<'a>)>,
}

impl<'a> Rows<'a> {
    /// No columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the column of a component, such as `position/x` or `weighting`: a slice, or a 1-D view of any stride.
    pub fn column<T: Element>(mut self, path: &'a str, values: impl AsArray<'a, T>) -> Self {
        self.columns.push((path, values.into().into()));
        self
    }
}

/// A species of an open iteration. It dereferences to its [`ObjectWriter`].
///
/// Components are named by paths such as `position/x`, or `weighting` for a scalar record. Closing the iteration
/// checks that they line up, adds a zero `positionOffset` if there is none, and makes a particle patch of each
/// appended block.
#[derive(Clone, Debug)]
pub struct SpeciesWriter {
    object: ObjectWriter,
}

deref_to!(SpeciesWriter, object: ObjectWriter);

impl SpeciesWriter {
    pub(super) fn declare(iteration: &ObjectWriter, name: &str) -> Result<Self> {
        names::check_free(name)?;
        let mut draft = iteration.lock()?;
        let particles = draft.group(names::PARTICLES_PATH)?;
        let id = draft.child(particles, name)?;
        draft.species.entry(id).or_default();
        Ok(Self { object: iteration.at(id) })
    }

    /// Adds particles after those so far. Every append has the same columns, in any order, and may have no rows.
    /// If it is refused, nothing is added.
    #[allow(clippy::needless_pass_by_value, reason = "rows are built in the call")]
    pub fn append(&self, rows: Rows<'_>) -> Result<()> {
        self.append_to(None, &rows)
    }

    /// As [`append`](Self::append), for threads that append at the same time. Rows are ordered by `part`, such
    /// as the number of a tile, and then by appending. They follow those of plain appends, and are kept in a
    /// bounded buffer, and then in a scratch file, until the iteration is closed.
    #[allow(clippy::needless_pass_by_value, reason = "rows are built in the call")]
    pub fn append_part(&self, part: u64, rows: Rows<'_>) -> Result<()> {
        self.append_to(Some(part), &rows)
    }

    /// Which of the species' rows this rank appended. That is known once the iteration is closed.
    pub fn appended_rows(&self) -> Result<Range<usize>> {
        let draft = lock(&self.draft);
        if !draft.is_stored {
            return Err(Error::invalid_use(
                &draft.objects[self.id].path,
                "rows have no place until the iteration is closed",
            ));
        }
        let mut joined = draft
            .particle_arrays(self.id)
            .filter(|(_, array)| array.joined_axis.is_some() && !array.follows_species());
        Ok(joined.next().map_or(0..0, |(_, array)| array.first_row..array.first_row + array.shape[0]))
    }

    fn append_to(&self, part: Option<u64>, rows: &Rows<'_>) -> Result<()> {
        let mut draft = self.lock()?;
        let length = |(_, values): &(&str, View<'_>)| values.extent()[0];
        if rows.columns.windows(2).any(|pair| length(&pair[0]) != length(&pair[1])) {
            let lengths = rows.columns.iter().map(|column| (column.0.into(), length(column))).collect();
            return Err(Error::UnequalColumns { species: draft.objects[self.id].path.clone(), lengths });
        }
        if draft.species[&self.id].is_empty() {
            draft.declare_columns(self.id, rows)?;
        }
        let known = &draft.species[&self.id];
        let store = |(position, (path, id)): (usize, &(String, Id))| {
            let in_place = rows.columns.get(position).into_iter();
            let (_, values) = in_place.chain(&rows.columns).find(|(name, _)| name == path)?;
            Some(Store { id: *id, offset: None, values: values.clone() })
        };
        let stores: Option<Vec<Store<'_>>> = known.iter().enumerate().map(store).collect();
        let Some(stores) = stores.filter(|stores| stores.len() == rows.columns.len()) else {
            return Err(Error::ChangedColumns {
                species: draft.objects[self.id].path.clone(),
                expected: known.iter().map(|(path, _)| path.clone()).collect(),
                found: rows.columns.iter().map(|(path, _)| (*path).into()).collect(),
            });
        };
        match part {
            Some(part) => draft.defer(part, &stores),
            None => draft.store(stores),
        }
    }

    /// Gives all particles one value, however many there will be.
    pub fn constant<T: Element>(&self, path: &str, value: T) -> Result<ComponentWriter<T>> {
        self.add(path, Array::constant(value.into(), &[JOINED]))
    }

    /// A joined component: to set attributes on a column of [`append`](Self::append), or to append to it alone.
    /// In that case all columns must get blocks of the same lengths.
    pub fn column<T: Element>(&self, path: &str) -> Result<ComponentWriter<T>> {
        self.component(path, [JOINED])
    }

    /// A component of known shape, to store at offsets. The first axis counts particles, and may be [`JOINED`].
    ///
    /// Declaring `particlePatches/numParticles` and its like gives the species your patches in place of derived ones.
    pub fn component<T: Element>(
        &self,
        path: &str,
        shape: impl AsRef<[usize]>,
    ) -> Result<ComponentWriter<T>> {
        self.add(path, Array::new(T::DATATYPE, shape.as_ref()))
    }

    /// A record, to set its unit and other attributes. `position`, `positionOffset`, `momentum`, `charge` and
    /// `mass` start with their standard units, and others with none.
    pub fn record(&self, path: &str) -> Result<RecordWriter> {
        let mut draft = self.lock()?;
        match draft.particle_record(self.id, path)? {
            (record, None) => Ok(RecordWriter { object: self.at(record) }),
            _ => {
                Err(Error::IllegalName { name: path.into(), reason: "this names a component, not a record" })
            }
        }
    }

    fn add<T: Element>(&self, path: &str, array: Array) -> Result<ComponentWriter<T>> {
        let id = self.lock()?.particle_component(self.id, path, array)?;
        Ok(ComponentWriter::new(self.at(id), DataOrder::C))
    }
}

impl Draft {
    /// The record in a path, and the component's name if there is one.
    fn particle_record<'a>(&mut self, species: Id, path: &'a str) -> Result<(Id, Option<&'a str>)> {
        let (is_patch, (record, component)) = match names::split(path) {
            (names::PARTICLE_PATCHES, rest) => (true, names::split(rest.unwrap_or_default())),
            parts => (false, parts),
        };
        [record].into_iter().chain(component).try_for_each(names::check_record)?;
        let record = if is_patch {
            let patches = self.child(species, names::PARTICLE_PATCHES)?;
            self.objects[patches].is_record = true;
            self.record(
                patches,
                record,
                if matches!(record, "offset" | "extent") { Unit::LENGTH } else { Unit::NONE },
            )?
        } else {
            self.record(species, record, Unit::of_particle_record(record))?
        };
        Ok((record, component))
    }

    pub(super) fn particle_component(&mut self, species: Id, path: &str, array: Array) -> Result<Id> {
        let (record, name) = self.particle_record(species, path)?;
        if array.joined_axis.is_some_and(|axis| axis != 0) {
            return Err(Error::invalid_use(
                &self.objects[record].path,
                "particles are joined along the first axis",
            ));
        }
        self.component(record, name, array)
    }

    /// Declares all columns of a species' first append, or none.
    fn declare_columns(&mut self, species: Id, rows: &Rows<'_>) -> Result<()> {
        let array = |values: &View<'_>| Array::new(values.datatype(), &[JOINED]);
        for (position, (path, values)) in rows.columns.iter().enumerate() {
            let clashes = |(other, _): &(&str, _)| {
                let ((record, name), (other_record, other_name)) = (names::split(path), names::split(other));
                record == other_record && (name == other_name || name.is_none() || other_name.is_none())
            };
            if rows.columns[..position].iter().any(clashes) || names::split(path).0 == names::PARTICLE_PATCHES
            {
                return Err(Error::IllegalName {
                    name: (*path).into(),
                    reason: "each column is a particle component of its own",
                });
            }
            let (record, name) = self.particle_record(species, path)?;
            self.check_declaration(record, name, &array(values))?;
        }
        let declare = |(path, values): &(&str, View<'_>)| {
            Ok(((*path).to_owned(), self.particle_component(species, path, array(values))?))
        };
        let columns = rows.columns.iter().map(declare).collect::<Result<_>>()?;
        self.species.insert(species, columns);
        Ok(())
    }

    /// The components of a record, by name; a scalar record is its own, without one.
    pub(super) fn components_of(&self, record: Id) -> impl Iterator<Item = (Option<&str>, Id, &Array)> {
        let named = self.objects[record].children.iter().map(|(name, &id)| (Some(name.as_str()), id));
        [(None, record)].into_iter().chain(named).filter_map(|(name, id)| Some((name, id, self.array(id)?)))
    }

    /// Checks every species, and only then derives what their values imply.
    pub(super) fn complete_species(&mut self) -> Result<()> {
        let all: Vec<Id> = self.species.keys().copied().collect();
        let layouts: Vec<_> =
            all.iter().map(|&species| self.check_alignment(species)).collect::<Result<_>>()?;
        for (species, (rows, blocks)) in all.into_iter().zip(layouts) {
            self.add_position_offset(species)?;
            for id in self.particle_arrays(species).map(|(id, _)| id).collect::<Vec<_>>() {
                if let Some(array) = self.objects[id].array.as_mut().filter(|array| array.follows_species()) {
                    array.shape[0] = rows;
                }
            }
            self.derive_patches(species, &blocks)?;
        }
        Ok(())
    }

    fn particle_arrays(&self, species: Id) -> impl Iterator<Item = (Id, &Array)> {
        let records =
            self.objects[species].children.iter().filter(|(name, _)| *name != names::PARTICLE_PATCHES);
        records.flat_map(|(_, &record)| self.components_of(record)).map(|(_, id, array)| (id, array))
    }

    /// The number of particles, and the lengths of the blocks in which they were appended.
    fn check_alignment(&self, species: Id) -> Result<(usize, Vec<Appended>)> {
        let (mut first, mut first_joined) = (None, None);
        for (id, array) in self.particle_arrays(species).filter(|(_, array)| !array.follows_species()) {
            let misaligned = |other: Id, reason| {
                Err(Error::Misaligned {
                    first: self.objects[other].path.clone(),
                    second: self.objects[id].path.clone(),
                    reason,
                })
            };
            let (other, rows) = *first.get_or_insert((id, array.shape[0]));
            if rows != array.shape[0] {
                return misaligned(other, format!("they have {rows} and {} rows", array.shape[0]));
            }
            if array.joined_axis.is_some() {
                let (other, blocks) = *first_joined.get_or_insert((id, &array.appended));
                if let Some((number, (a, b))) =
                    blocks.iter().zip(&array.appended).enumerate().find(|(_, (a, b))| a != b)
                {
                    let describe = |block: &Appended| match block.rank {
                        0 => format!("{} rows", block.rows),
                        rank => format!("{} rows of rank {rank}", block.rows),
                    };
                    return misaligned(
                        other,
                        format!("block {number} has {} in one and {} in the other", describe(a), describe(b)),
                    );
                }
            }
        }
        Ok((
            first.map_or(0, |(_, rows)| rows),
            first_joined.map(|(_, blocks)| blocks.clone()).unwrap_or_default(),
        ))
    }

    /// The standard requires the record, and most codes have no use for it.
    fn add_position_offset(&mut self, species: Id) -> Result<()> {
        let components =
            |name| self.find(species, name).into_iter().flat_map(|record| self.components_of(record));
        let missing: Vec<_> = components(names::POSITION)
            .filter(|(name, ..)| {
                !components(names::POSITION_OFFSET)
                    .any(|(other, ..)| other == *name || other.is_none() || name.is_none())
            })
            .map(|(name, _, array)| (name.map(String::from), array.datatype))
            .collect();
        for (name, datatype) in missing {
            let record = self.record(species, names::POSITION_OFFSET, Unit::LENGTH)?;
            let mut declare = |datatype| {
                self.component(record, name.as_deref(), Array::constant(Scalar::zero(datatype), &[JOINED]))
            };
            match declare(datatype) {
                // Earlier steps have fixed the type, and any can hold zero.
                Err(Error::WrongType { expected, .. }) => declare(expected),
                declared => declared,
            }?;
        }
        Ok(())
    }
}

impl Array {
    /// Whether this is a constant that takes its length from the other records.
    fn follows_species(&self) -> bool {
        self.constant.is_some() && self.joined_axis.is_some()
    }
}
