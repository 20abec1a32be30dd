//! Writing objects whose types and attributes are known only at run time, as language bindings do.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, MutexGuard};

use openpmd_core::engine::{View, lock};
use openpmd_core::{Backend, Commits, Dims, Entry};

use super::draft::{Array, Draft, ITERATION, Store};
use super::object::check_attribute;
use super::output::{BASE, Single, State, Target};
use crate::standard::names;
use crate::{
    Attribute, Attributes, DatasetOptions, Datatype, Encoding, Error, IterationWriter, Options, Result,
    Scalar, SeriesWriter,
};

/// An object of a [`RawIteration`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawId(usize);

/// An open iteration as a plain tree of groups and arrays, with axes as stored. Its objects get no default
/// attributes, so it is for the caller to make them valid openPMD.
///
/// Other handles of the iteration wait while this one is alive. Its methods panic on the [`RawId`] of another
/// iteration.
pub struct RawIteration<'a>(MutexGuard<'a, Draft>);

impl IterationWriter {
    /// Gives untyped access to the iteration.
    #[doc(hidden)]
    pub fn raw(&self) -> Result<RawIteration<'_>> {
        self.lock().map(RawIteration)
    }
}

impl RawIteration<'_> {
    /// The file format.
    pub fn format(&self) -> Format {
        Format(self.0.backend.clone())
    }

    /// The iteration itself.
    pub fn root(&self) -> RawId {
        RawId(ITERATION)
    }

    /// The group of the meshes.
    pub fn meshes(&mut self) -> Result<RawId> {
        self.0.group(names::MESHES_PATH).map(RawId)
    }

    /// The group of the species.
    pub fn particles(&mut self) -> Result<RawId> {
        self.0.group(names::PARTICLES_PATH).map(RawId)
    }

    /// The object of that name in a group, which is added if it is missing.
    pub fn child(&mut self, parent: RawId, name: &str) -> Result<RawId> {
        names::check_free(name)?;
        self.0.child(parent.0, name).map(RawId)
    }

    /// Makes an object an array. One axis may be [`JOINED`](crate::JOINED).
    pub fn declare(
        &mut self,
        id: RawId,
        datatype: Datatype,
        shape: &[usize],
        options: Option<DatasetOptions>,
    ) -> Result<()> {
        options.as_ref().map_or(Ok(()), crate::options::rules::check)?;
        self.0.declare(id.0, None, Array { options, ..Array::new(datatype, shape) }).map(drop)
    }

    /// Makes an object a constant array.
    pub fn declare_constant(&mut self, id: RawId, value: Scalar, shape: &[usize]) -> Result<()> {
        self.0.declare(id.0, None, Array::constant(value, shape)).map(drop)
    }

    /// Has closing check and complete a species, as it does for a [`SpeciesWriter`](crate::SpeciesWriter).
    pub fn complete_species(&mut self, id: RawId) {
        self.0.species.entry(id.0).or_default();
    }

    /// Grows an array.
    pub fn resize(&mut self, id: RawId, shape: &[usize]) -> Result<()> {
        self.0.grow(id.0, shape)
    }

    /// Stores boxes, each at its offset or, with none, after the rows so far. If any does not fit, none is stored.
    pub fn store<'v, 'o>(
        &mut self,
        boxes: impl IntoIterator<Item = (RawId, Option<&'o [usize]>, View<'v>)>,
    ) -> Result<()> {
        let store = |(id, offset, values): (RawId, Option<&[usize]>, _)| Store {
            id: id.0,
            offset: offset.map(Dims::from_slice),
            values,
        };
        self.0.store(boxes.into_iter().map(store))
    }

    /// Replaces all attributes of an object. Where ranks differ, one that is `chosen` wins over a default.
    pub fn set_attributes(&mut self, id: RawId, defaults: Attributes, chosen: &Attributes) {
        let is_shared = self.0.rank_and_size().1 > 1;
        let object = &mut self.0.objects[id.0];
        object.attributes = defaults;
        object.attributes.extend(chosen.iter().map(|(name, value)| (name.clone(), value.clone())));
        if is_shared {
            object.set_by_caller = chosen.keys().cloned().collect();
        }
    }
}

impl fmt::Debug for RawIteration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RawIteration").field(&self.0.index).finish()
    }
}

/// The file format of a series being written. It tells ahead of time what a [`RawIteration`] cannot hold.
#[derive(Clone)]
pub struct Format(Arc<dyn Backend>);

impl Format {
    /// The name, such as `bp5`.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    /// Fails if no group or array can have this name.
    pub fn check_name(&self, name: &str) -> Result<()> {
        names::check_free(name).and_then(|()| self.0.check_name(name))
    }

    /// Fails if the attribute cannot be stored. `object` is for the message.
    pub fn check_attribute(&self, object: &str, name: &str, value: &Attribute) -> Result<()> {
        check_attribute(&*self.0, object, &Attributes::new(), name, value)
    }

    /// What an [option string](Options::with_text) says of datasets in this format, if anything.
    pub fn dataset_options(&self, text: &str) -> Result<Option<DatasetOptions>> {
        Ok(Options::new().with_text(text)?.rules_for(&*self.0)?.default)
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl SeriesWriter {
    /// The file or pattern that is being written.
    pub fn location(&self) -> PathBuf {
        lock(&self.output).location()
    }

    /// The file format.
    #[doc(hidden)]
    pub fn format(&self) -> Format {
        Format(lock(&self.output).backend.clone())
    }

    /// How the iterations are stored.
    pub fn encoding(&self) -> Encoding {
        lock(&self.output).encoding
    }

    /// The attributes of the series.
    pub fn attributes(&self) -> Arc<Attributes> {
        lock(&self.output).attributes.clone()
    }

    /// Removes an attribute that the standard does not require and no iteration has gone out with yet, and tells
    /// whether there was one.
    #[doc(hidden)]
    pub fn remove_attribute(&self, name: &str) -> Result<bool> {
        let mut output = lock(&self.output);
        let is_required = [names::VERSION, names::EXTENSION, names::MESHES_PATH, names::PARTICLES_PATH]
            .contains(&name)
            || super::output::storage_attributes(output.encoding, None).contains_key(name);
        if is_required {
            return Err(Error::invalid_attribute("/", name, "is required"));
        }
        if output.attributes.contains_key(name) && !output.stored.is_empty() {
            return Err(Error::invalid_attribute("/", name, "cannot be removed once there is an iteration"));
        }
        Ok(Arc::make_mut(&mut output.attributes).remove(name).is_some())
    }

    /// The attributes of the group that holds the iterations.
    #[doc(hidden)]
    pub fn iterations_attributes(&self) -> Attributes {
        lock(&self.output).base_attributes.clone()
    }

    /// Sets an attribute of the group that holds the iterations.
    #[doc(hidden)]
    pub fn set_iterations_attribute(&self, name: &str, value: Attribute) -> Result<()> {
        let mut output = lock(&self.output);
        check_attribute(&*output.backend, BASE, &output.base_attributes, name, &value)?;
        output.base_attributes.insert(name.to_owned().into(), value);
        output.attributes_changed = true;
        Ok(())
    }

    /// Stores the attributes that were set after the last iteration was closed: in the one file, or in that of the
    /// highest iteration. Where that cannot be done, in a variable-based series and with a communicator,
    /// [`close`](Self::close) reports them.
    #[doc(hidden)]
    pub fn store_late_attributes(&self) -> Result<()> {
        let output = &mut *lock(&self.output);
        let Some(&last) = output.stored.last().filter(|_| output.attributes_changed) else { return Ok(()) };
        let entries = [("/", &*output.attributes), (BASE, &output.base_attributes)]
            .map(|(path, attributes)| Entry { path, attributes, dataset: None });
        match &mut output.target {
            Target::Single(Single { lease: Some(lease), state: State::Current, .. })
                if output.encoding == Encoding::GroupBased =>
            {
                lease.writer.commit(&entries).inspect_err(|_| lease.writer.discard())?;
            }
            Target::Numbered(pattern) => {
                let mut writer =
                    output.backend.append(&pattern.path(last), Commits::Accumulate, &output.context)?;
                let committed = writer.commit(&entries).inspect_err(|_| writer.discard());
                committed.and(writer.close())?;
            }
            _ => return Ok(()),
        }
        output.attributes_changed = false;
        Ok(())
    }
}
