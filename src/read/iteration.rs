//! One iteration: its time, meshes and species.

use super::deref_to;
use crate::standard::names::{self, split};
use crate::{Attributes, Encoding, Mesh, Object, ParticleSpecies, Record, RecordComponent, Result};

/// The state of a simulation at one time. It dereferences to its [`Object`].
#[derive(Clone, Debug)]
pub struct Iteration {
    index: u64,
    object: Object,
    /// The root of the iteration's own file, which says where meshes and particles are.
    pub(crate) root: Object,
    pub(crate) encoding: Encoding,
    format: &'static str,
}

deref_to!(Iteration, object: Object);

impl Iteration {
    pub(crate) fn new(
        index: u64,
        object: Object,
        root: Object,
        encoding: Encoding,
        format: &'static str,
    ) -> Self {
        Self { index, object, root, encoding, format }
    }

    /// The name of the format that it is read from, such as `bp5`.
    pub fn format(&self) -> &'static str {
        self.format
    }

    /// The iteration's number.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The root of the iteration's own file. In a file-based series, its attributes may differ from the series'.
    pub fn file_root(&self) -> &Object {
        &self.root
    }

    /// The time, in the file's unit.
    pub fn time(&self) -> Result<f64> {
        self.number(names::TIME)
    }

    /// The last time step, in the file's unit.
    pub fn dt(&self) -> Result<f64> {
        self.number(names::DT)
    }

    /// The factor from the file's unit of time to seconds.
    pub fn time_unit_si(&self) -> Result<f64> {
        self.number_or(names::TIME_UNIT_SI, 1.0)
    }

    /// The group of the meshes, whatever the file calls it. ED-PIC puts attributes there.
    pub fn meshes_group(&self) -> Result<Option<Object>> {
        self.group(names::MESHES_PATH)
    }

    /// The group of the species, whatever the file calls it.
    pub fn particles_group(&self) -> Result<Option<Object>> {
        self.group(names::PARTICLES_PATH)
    }

    /// The names of the meshes, sorted.
    pub fn mesh_names(&self) -> Result<Vec<String>> {
        self.members(names::MESHES_PATH, names::PARTICLES_PATH)
    }

    /// The names of the species, sorted.
    pub fn species_names(&self) -> Result<Vec<String>> {
        match self.sole_species()? {
            Some((name, _)) => Ok(vec![name]),
            None => self.members(names::PARTICLES_PATH, names::MESHES_PATH),
        }
    }

    /// The mesh of this name.
    pub fn mesh(&self, name: &str) -> Result<Mesh> {
        match self.meshes_group()?.map_or(Ok(None), |group| group.find(name))? {
            Some(object) => Ok(Mesh::new(object)),
            None => Err(self.unknown("mesh", name, self.mesh_names()?)),
        }
    }

    /// The species of this name.
    pub fn species(&self, name: &str) -> Result<ParticleSpecies> {
        let object = match self.sole_species()? {
            Some((sole, object)) => (sole == name).then_some(object),
            None => self.particles_group()?.map_or(Ok(None), |group| group.find(name))?,
        };
        match object {
            Some(object) => Ok(ParticleSpecies::new(object)),
            None => Err(self.unknown("species", name, self.species_names()?)),
        }
    }

    /// The component at a path such as `meshes/E/x`, `particles/electrons/weighting` or
    /// `particles/electrons/particlePatches/offset/x`, whatever the file calls the first two groups.
    pub fn component(&self, path: &str) -> Result<RecordComponent> {
        let (group, rest) = split(path.trim_matches('/'));
        let (name, rest) = split(rest.unwrap_or_default());
        let stored_as =
            |attribute| self.root.text(attribute).is_ok_and(|stored| stored.trim_matches('/') == group);
        if group == "meshes" || (group != "particles" && stored_as(names::MESHES_PATH)) {
            self.mesh(name)?.component_or_scalar(rest)
        } else if group == "particles" || stored_as(names::PARTICLES_PATH) {
            self.species(name)?.component(rest.unwrap_or_default())
        } else {
            Err(self.unknown("group", group, vec!["meshes".into(), "particles".into()]))
        }
    }

    /// Every mesh, particle record and patch record, with the path that [`component`](Self::component) takes.
    pub fn records(&self) -> Result<Vec<(String, Record)>> {
        let mut records = Vec::new();
        for name in self.mesh_names()? {
            records.push((format!("meshes/{name}"), Record::clone(&*self.mesh(&name)?)));
        }
        for name in self.species_names()? {
            let species = self.species(&name)?;
            for record in species.record_names()? {
                records.push((format!("particles/{name}/{record}"), species.record(&record)?));
            }
            if let Some(patches) = species.patches()? {
                for record in patches.child_names()? {
                    records.push((
                        format!("particles/{name}/{}/{record}", names::PARTICLE_PATCHES),
                        patches.record(&record)?,
                    ));
                }
            }
        }
        Ok(records)
    }

    /// The attributes that are not there for the series or the encoding, where an object serves those too.
    pub(crate) fn own_attributes(&self) -> Attributes {
        let mut attributes = self.attributes().clone();
        if self.encoding == Encoding::VariableBased {
            attributes.remove(names::SNAPSHOT);
        }
        if self.path() == self.root.path() {
            attributes.retain(|name, _| !names::describes_series(name));
        }
        attributes
    }

    /// Some `BeamPhysics` files have the records of one species directly in the group of the species. It is
    /// named by its type.
    fn sole_species(&self) -> Result<Option<(String, Object)>> {
        if self.root.text(names::VERSION).is_ok_and(|version| version.starts_with("1.")) {
            return Ok(None);
        }
        let Some(group) = self.particles_group()? else { return Ok(None) };
        let Ok(name) = group.text(names::SPECIES_TYPE).map(String::from) else { return Ok(None) };
        let has_records = group.find(names::POSITION)?.is_some() || group.find(names::MOMENTUM)?.is_some();
        Ok(has_records.then_some((name, group)))
    }

    fn group(&self, path_attribute: &str) -> Result<Option<Object>> {
        self.root.text(path_attribute).map_or(Ok(None), |path| self.descend(path))
    }

    /// Where a path attribute is empty, the other kind's group lies among the members, and is none of them.
    fn members(&self, path_attribute: &str, other_attribute: &str) -> Result<Vec<String>> {
        let Some(group) = self.group(path_attribute)? else { return Ok(Vec::new()) };
        let mut members = group.child_names()?;
        if group.path() == self.path() {
            let other = self.root.text(other_attribute).map(|path| split(path).0);
            members.retain(|name| other.as_ref().ok() != Some(&name.as_str()));
        }
        Ok(members)
    }
}
