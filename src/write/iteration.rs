//! An iteration being written.

use std::sync::{Arc, Mutex};

use openpmd_core::engine::lock;

use super::draft::{Completion, Draft, ITERATION};
use super::output::Output;
use crate::read::deref_to;
use crate::standard::names;
use crate::{Attributes, Grid, MeshWriter, ObjectWriter, Result, SpeciesWriter, Unit};

/// An open iteration. It dereferences to its [`ObjectWriter`].
///
/// Nothing of it is visible to readers until [`close`](Self::close). If it is dropped instead, it is not
/// stored, and closing the series says so.
#[derive(Debug)]
#[must_use = "an iteration is stored only when it is closed"]
pub struct IterationWriter {
    object: ObjectWriter,
}

deref_to!(IterationWriter, object: ObjectWriter);

impl IterationWriter {
    pub(crate) fn begin(output: &Arc<Mutex<Output>>, index: u64, attributes: Attributes) -> Result<Self> {
        let draft = Arc::new(Mutex::new(Draft::begin(output, index, attributes)?));
        Ok(Self { object: ObjectWriter { draft, id: ITERATION } })
    }

    /// The iteration's number.
    pub fn index(&self) -> u64 {
        lock(&self.draft).index
    }

    /// Sets the factor from `time`, `dt` and time offsets to seconds. The default is 1.
    pub fn set_time_unit_si(&self, factor: f64) -> Result<()> {
        self.set_attribute(names::TIME_UNIT_SI, factor)
    }

    /// Declares a mesh, or returns to one that was declared with the same grid and unit.
    pub fn mesh(&self, name: &str, grid: &Grid, unit: Unit) -> Result<MeshWriter> {
        MeshWriter::declare(self, name, grid, unit)
    }

    /// Declares a species, or returns to it.
    pub fn species(&self, name: &str) -> Result<SpeciesWriter> {
        SpeciesWriter::declare(self, name)
    }

    /// The group of the meshes, where ED-PIC puts the attributes of the field solver.
    pub fn meshes_group(&self) -> Result<ObjectWriter> {
        Ok(self.at(self.lock()?.group(names::MESHES_PATH)?))
    }

    /// The group of the species.
    pub fn particles_group(&self) -> Result<ObjectWriter> {
        Ok(self.at(self.lock()?.group(names::PARTICLES_PATH)?))
    }

    /// Completes the particle records, and makes the iteration visible in one step.
    ///
    /// # Errors
    /// After [`Error::Misaligned`](crate::Error::Misaligned) or
    /// [`Error::InvalidAttribute`](crate::Error::InvalidAttribute) the iteration is still open, with all its
    /// values: mend it and close again. After a failed write it is not stored, and earlier ones are unharmed.
    ///
    /// With a communicator this is collective, as are abandoning and dropping. Any failure is then an
    /// [`Error::Collective`](crate::Error::Collective) on all ranks, and the iteration is given up.
    pub fn close(&self) -> Result<()> {
        let mut draft = lock(&self.draft);
        if draft.is_checkpoint() {
            let reason = "it ends with commit, which takes the application's state";
            return Err(crate::Error::invalid_use(format_args!("checkpoint {}", draft.index), reason));
        }
        draft.close(Completion::Full)
    }

    /// Frees a single file for other iterations. This one stays open and invisible, and keeps its values, but takes
    /// no calls until it is [taken up](Self::take_up). In a file-based series nothing happens.
    ///
    /// No other rank is involved, so all have to do the same. If a write fails here, the file is free all the same,
    /// and taking the iteration up reports it.
    ///
    /// # Errors
    /// [`Error::Unsupported`](crate::Error::Unsupported) if the backend cannot do this, or the series
    /// [replaces iterations](crate::Options::replace_iterations). Nothing has changed then.
    pub fn set_aside(&self) -> Result<()> {
        lock(&self.draft).set_aside()
    }

    /// Goes on with an iteration that was [set aside](Self::set_aside).
    ///
    /// # Errors
    /// If another iteration has the file, nothing has changed. After any other error this one cannot be stored.
    pub fn take_up(&self) -> Result<()> {
        lock(&self.draft).take_up()
    }

    /// Gives the iteration up on purpose. Its number can be used again.
    pub fn abandon(self) {
        lock(&self.draft).abandon(true);
    }
}

impl Drop for IterationWriter {
    fn drop(&mut self) {
        lock(&self.draft).abandon(false);
    }
}
