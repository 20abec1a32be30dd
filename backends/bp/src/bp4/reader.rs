//! The steps of a BP4 folder.

use std::path::Path;
use std::sync::Arc;

use openpmd_core::{Context, DataFile, Result, Storage};

use super::characteristics::Owner;
use super::entries::{self, entries};
use super::header::{self, Release};
use super::index::{Index, StepLocation};
use super::step;
use super::variables::{Listed, Metadata, operator_of};
use crate::journal::INDEX_FILE;
use crate::steps::{AttributeVisitor, Listing, Steps, Variable};
use crate::subfiles::Subfiles;

pub(super) struct Bp4Reader {
    pub(super) index: Index,
    pub(super) index_damage: Option<&'static str>,
    pub(super) metadata: MetadataFile,
}

/// `md.0`.
pub(super) struct MetadataFile {
    pub(super) files: Arc<Subfiles>,
    pub(super) release: Release,
    pub(super) context: Context,
}

impl Bp4Reader {
    pub(super) fn open(folder: &Path, context: &Context) -> Result<Self> {
        // The index is read first: a live writer adds to it last, so all that it lists is there.
        let index_file = DataFile::new(folder.join(INDEX_FILE), context);
        let index = Index::parse(&index_file.read_vec(0, index_file.length()?)?, index_file.path())?;
        let files = Subfiles::of_folder(folder, context);
        let index_damage = index.damage(files.metadata.length()?);
        let mut release = Release::OURS;
        if !index.steps.is_empty() || index_damage.is_some() {
            let mut header = [0; header::LENGTH];
            files.metadata.read_at(0, &mut header)?;
            release = header::parse(&header, files.path())?;
        }
        Ok(Self { index, index_damage, metadata: MetadataFile { files, release, context: context.clone() } })
    }
}

impl Steps for Bp4Reader {
    fn count(&self) -> usize {
        self.index.steps.len()
    }

    fn attributes(&self, step: usize, visit: AttributeVisitor<'_>) -> Result<Listing> {
        self.metadata.attributes(step, &self.index.steps[step], visit)
    }

    fn variables(&self, step: usize) -> Result<Vec<Variable>> {
        self.metadata.variables(step, &self.index.steps[step])
    }
}

impl MetadataFile {
    pub(super) fn attributes(
        &self,
        step: usize,
        location: &StepLocation,
        visit: AttributeVisitor<'_>,
    ) -> Result<Listing> {
        let bytes = step::read_attributes(&self.files.metadata, step, location)?;
        let damaged = step::damaged(&self.files.metadata, step);
        for entry in entries(&bytes, 0..bytes.len()).map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let sets = &bytes[entry.sets];
            visit(&entry.name, &|| entries::value(sets, entry.kind, Owner::Attribute).map_err(damaged))?;
        }
        Ok(if location.checksum == 0 { Listing::Changes } else { Listing::Whole })
    }

    pub(super) fn load(&self, step: usize, location: &StepLocation) -> Result<Metadata> {
        let (bytes, table) = step::read_variables(&self.files.metadata, step, location)?;
        let is_column_major =
            entries::is_column_major(&bytes).map_err(step::damaged(&self.files.metadata, step))?;
        let operator = operator_of(if table.is_some() { Release::OURS } else { self.release }, &self.context);
        Ok(Metadata { bytes, is_column_major, operator, files: self.files.clone(), table })
    }

    pub(super) fn variables(&self, step: usize, location: &StepLocation) -> Result<Vec<Variable>> {
        let (metadata, damaged) =
            (Arc::new(self.load(step, location)?), step::damaged(&self.files.metadata, step));
        let index = (location.variables - location.groups) as usize..metadata.bytes.len();
        let (mut variables, mut first_row) = (Vec::new(), 0usize);
        for entry in entries(&metadata.bytes, index).map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let listed =
                Listed { name: entry.name.into(), kind: entry.kind, sets: vec![entry.sets], first_row };
            variables.extend(metadata.variable(listed).map_err(damaged)?);
            first_row = first_row.saturating_add(entry.set_count);
        }
        Ok(variables)
    }
}
