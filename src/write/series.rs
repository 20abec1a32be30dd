//! A series being written.

use std::fmt;
use std::sync::{Arc, Mutex};

use openpmd_core::engine::lock;

use super::object::check_attribute;
use super::output::Output;
use crate::standard::names;
use crate::{Attribute, Attributes, Error, IterationWriter, Result, Traffic};

/// A series being written, from [`Series::create`](crate::Series::create), [`append`](crate::Series::append) or
/// [`resume`](crate::Series::resume).
///
/// Its attributes are stored with each iteration that is closed after they are set.
pub struct SeriesWriter {
    pub(crate) output: Arc<Mutex<Output>>,
}

impl SeriesWriter {
    /// Begins an iteration at `time`, reached by a step of `dt`, both in seconds unless
    /// [`set_time_unit_si`](IterationWriter::set_time_unit_si) says otherwise.
    ///
    /// A file-based series can have any number open at once; the others have one, besides those that are
    /// [set aside](IterationWriter::set_aside).
    pub fn write_iteration(&self, index: u64, time: f64, dt: f64) -> Result<IterationWriter> {
        let attributes = [(names::TIME, time), (names::DT, dt), (names::TIME_UNIT_SI, 1.0)];
        IterationWriter::begin(
            &self.output,
            index,
            attributes.map(|(name, value)| (name.into(), value.into())).into(),
        )
    }

    /// The iterations that the series holds so far, ascending.
    pub fn indices(&self) -> Vec<u64> {
        lock(&self.output).stored.iter().copied().collect()
    }

    /// Sets an attribute of the series.
    ///
    /// `openPMD` may be set to `1.0.0`, `1.0.1` or `1.1.0`; it, `meshesPath` and `particlesPath` are fixed once
    /// there is an iteration. The attributes that describe the encoding cannot be set.
    pub fn set_attribute(&self, name: &str, value: impl Into<Attribute>) -> Result<()> {
        let (mut output, mut value) = (lock(&self.output), value.into());
        check_attribute(&*output.backend, "/", &output.attributes, name, &value)?;
        if let (names::MESHES_PATH | names::PARTICLES_PATH, Some(path)) = (name, value.text()) {
            let path = path.strip_suffix('/').unwrap_or(path);
            path.split('/').try_for_each(names::check_record)?;
            value = format!("{path}/").into();
        }
        if output.attributes.get(name) == Some(&value) {
            return Ok(());
        }
        let has_iterations = !output.stored.is_empty() || !output.open.is_empty();
        let refusal = match name {
            names::BASE_PATH | names::ITERATION_ENCODING | names::ITERATION_FORMAT => {
                "follows from the series' name and encoding"
            }
            names::VERSION if !matches!(value.text(), Some("1.0.0" | "1.0.1" | "1.1.0")) => {
                "can be 1.0.0, 1.0.1 or 1.1.0"
            }
            names::VERSION | names::MESHES_PATH | names::PARTICLES_PATH if has_iterations => {
                "is fixed once there is an iteration"
            }
            names::MESHES_PATH | names::PARTICLES_PATH
                if nests_with_other_group(&output.attributes, name, &value) =>
            {
                "cannot be, hold or lie in the other of meshesPath and particlesPath"
            }
            names::EXTENSION if value.datatype() != Some(crate::Datatype::U32) => "is a uint32",
            _ => {
                Arc::make_mut(&mut output.attributes).insert(name.to_owned().into(), value);
                output.attributes_changed = true;
                return Ok(());
            }
        };
        Err(Error::invalid_attribute("/", name, refusal))
    }

    /// Sets who wrote the series, best as `Name <email>`.
    pub fn set_author(&self, author: &str) -> Result<()> {
        self.set_attribute("author", author)
    }

    /// Sets the program that wrote the series. The default is this library.
    pub fn set_software(&self, name: &str, version: &str) -> Result<()> {
        self.set_attribute("software", name)?;
        self.set_attribute("softwareVersion", version)
    }

    /// Sets the name of the group of meshes. The default is `meshes`.
    pub fn set_meshes_path(&self, path: &str) -> Result<()> {
        self.set_attribute(names::MESHES_PATH, path)
    }

    /// Sets the name of the group of species. The default is `particles`.
    pub fn set_particles_path(&self, path: &str) -> Result<()> {
        self.set_attribute(names::PARTICLES_PATH, path)
    }

    /// Declares extensions of the standard by their bits; ED-PIC is 1. Their attributes are yours to set.
    pub fn set_extensions(&self, bits: u32) -> Result<()> {
        self.set_attribute(names::EXTENSION, bits)
    }

    /// The reads and writes made so far for this series.
    pub fn traffic(&self) -> Traffic {
        lock(&self.output).context.traffic()
    }

    /// Finishes the series. Dropping it keeps all closed iterations too, but cannot report.
    ///
    /// If it has stored nothing, closing removes what it overwrites or has abandoned, unless an iteration has
    /// failed or a rank drops it, which is then an error. Dropping never removes anything.
    ///
    /// # Errors
    /// [`Error::Unclosed`] if an iteration was dropped or is still open, and [`Error::InvalidUse`] if attributes
    /// were changed after the last iteration. The closed iterations are stored all the same.
    pub fn close(self) -> Result<()> {
        self.close_in_place()
    }

    pub(crate) fn close_in_place(&self) -> Result<()> {
        lock(&self.output).close()
    }
}

impl fmt::Debug for SeriesWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SeriesWriter").field(&lock(&self.output).location()).finish()
    }
}

fn nests_with_other_group(attributes: &Attributes, name: &str, path: &Attribute) -> bool {
    let other = if name == names::MESHES_PATH { names::PARTICLES_PATH } else { names::MESHES_PATH };
    let paths = attributes.get(other).and_then(Attribute::text).zip(path.text());
    paths.is_some_and(|(a, b)| a.starts_with(b) || b.starts_with(a))
}
