//! Particle species and their patches.

use std::ops::Range;

use super::deref_to;
use crate::standard::names;
use crate::{Error, Object, Record, RecordComponent, Result};

/// The particles of one kind. Row `i` is the same particle in every record. It dereferences to its [`Object`].
#[derive(Clone, Debug)]
pub struct ParticleSpecies {
    object: Object,
}

deref_to!(ParticleSpecies, object: Object);

impl ParticleSpecies {
    pub(super) fn new(object: Object) -> Self {
        Self { object }
    }

    /// The names of the records, sorted.
    pub fn record_names(&self) -> Result<Vec<String>> {
        Ok(self.child_names()?.into_iter().filter(|name| name != names::PARTICLE_PATCHES).collect())
    }

    /// The record of this name.
    pub fn record(&self, name: &str) -> Result<Record> {
        match self.find(name)?.filter(|_| name != names::PARTICLE_PATCHES) {
            Some(object) => Ok(Record::new(object)),
            None => Err(self.unknown("record", name, self.record_names()?)),
        }
    }

    /// The component at a path such as `position/x`, `weighting` or `particlePatches/offset/x`.
    pub fn component(&self, path: &str) -> Result<RecordComponent> {
        match names::split(path) {
            (names::PARTICLE_PATCHES, Some(rest)) => {
                let (record, component) = names::split(rest);
                let patches =
                    ParticlePatches { object: self.child_of_kind("group", names::PARTICLE_PATCHES)? };
                patches.record(record)?.component_or_scalar(component)
            }
            (record, component) => self.record(record)?.component_or_scalar(component),
        }
    }

    /// The components of all records.
    pub(crate) fn components(&self) -> Result<Vec<RecordComponent>> {
        let mut components = Vec::new();
        for name in self.record_names()? {
            components.extend(self.record(&name)?.components()?);
        }
        Ok(components)
    }

    /// The number of particles.
    ///
    /// # Errors
    /// [`Error::Misaligned`] if stored records differ in length. Constant ones count only if there are no
    /// others, since some writers give them a length of 1.
    pub fn particle_count(&self) -> Result<usize> {
        let components = self.components()?;
        let rows = |component: &RecordComponent| component.shape().first().copied().unwrap_or(1);
        let mut stored = components.iter().filter(|component| component.constant().is_none());
        let Some(first) = stored.next() else { return Ok(components.iter().map(rows).min().unwrap_or(0)) };
        match stored.find(|other| rows(other) != rows(first)) {
            None => Ok(rows(first)),
            Some(other) => Err(Error::Misaligned {
                first: first.path().into(),
                second: other.path().into(),
                reason: format!("they have {} and {} rows", rows(first), rows(other)),
            }),
        }
    }

    /// The patches, if the species has any.
    pub fn patches(&self) -> Result<Option<ParticlePatches>> {
        Ok(self.find(names::PARTICLE_PATCHES)?.map(|object| ParticlePatches { object }))
    }
}

/// Runs of rows, each with a box that holds its particles. It dereferences to its [`Object`].
#[derive(Clone, Debug)]
pub struct ParticlePatches {
    object: Object,
}

deref_to!(ParticlePatches, object: Object);

impl ParticlePatches {
    /// One of `numParticles`, `numParticlesOffset`, `offset` and `extent`, with a value for each patch.
    pub fn record(&self, name: &str) -> Result<Record> {
        self.child_of_kind("record", name).map(Record::new)
    }

    /// The rank that appended each patch. Only this library records it, and only if a rank other than 0 did.
    pub fn writer_ranks(&self) -> Result<Option<Vec<u32>>> {
        let load = |object: Object| Ok(RecordComponent::try_from(object)?.load()?.into_iter().collect());
        self.descend(names::WRITER_RANK)?.map(load).transpose()
    }

    /// The rows of each patch.
    pub fn rows(&self) -> Result<Vec<Range<usize>>> {
        let load = |name| self.record(name)?.scalar()?.converted().load::<u64>();
        let (starts, counts) = (load(names::NUM_PARTICLES_OFFSET)?, load(names::NUM_PARTICLES)?);
        if starts.shape() != counts.shape() {
            let (expected, found) = (starts.shape().into(), counts.shape().into());
            return Err(Error::WrongShape {
                object: names::join(self.path(), names::NUM_PARTICLES),
                expected,
                found,
            });
        }
        Ok(starts
            .iter()
            .zip(&counts)
            .map(|(&start, &count)| start as usize..start.saturating_add(count) as usize)
            .collect())
    }
}
