//! Setting attributes on the objects of an iteration.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use openpmd_core::Backend;
use openpmd_core::engine::lock;

use super::draft::{Draft, ITERATION, Id};
use crate::read::deref_to;
use crate::standard::names;
use crate::{Attribute, Attributes, Error, Grid, Result, Unit};

/// A group or component of an open iteration. Every write handle dereferences to one.
///
/// Handles can be cloned, kept and sent to other threads. Once the iteration is closed, they give
/// [`Error::Closed`].
#[derive(Clone)]
pub struct ObjectWriter {
    pub(crate) draft: Arc<Mutex<Draft>>,
    pub(super) id: Id,
}

impl ObjectWriter {
    /// Sets an attribute, replacing any of that name.
    ///
    /// Text cannot replace numbers or the reverse, and the attributes that say how values are laid out cannot
    /// be set, since either would spoil the file.
    pub fn set_attribute(&self, name: &str, value: impl Into<Attribute>) -> Result<()> {
        let (mut draft, value) = (self.lock()?, value.into());
        let object = &draft.objects[self.id];
        check_attribute(&*draft.backend, &object.path, &object.attributes, name, &value)?;
        draft.writer().map(|writer| writer.forced_type(&object.path, name, &value)).transpose()?;
        let is_data = object.is_record || object.array.is_some();
        let is_layout = (is_data && matches!(name, names::VALUE | names::SHAPE))
            || (is_data && Grid::fixes(name) && object.attributes.get(name).is_some_and(|old| *old != value))
            || (self.id == ITERATION && name == names::SNAPSHOT);
        if is_layout {
            return Err(Error::invalid_attribute(
                &object.path,
                name,
                "describes the stored layout, and cannot be set",
            ));
        }
        let count = |value: &Attribute| value.scalars().map(|scalars| scalars.len());
        let has_fixed_length = if is_data {
            matches!(
                name,
                names::UNIT_DIMENSION
                    | names::UNIT_SI
                    | names::TIME_OFFSET
                    | names::POSITION
                    | names::GRID_SPACING
                    | names::GRID_OFFSET
                    | names::GRID_UNIT_SI
            )
        } else {
            self.id == ITERATION && matches!(name, names::TIME | names::DT | names::TIME_UNIT_SI)
        };
        if let Some(needed) = object
            .attributes
            .get(name)
            .and_then(count)
            .filter(|&old| has_fixed_length && count(&value) != Some(old))
        {
            return Err(Error::invalid_attribute(
                &object.path,
                name,
                format_args!("has a length of {needed}, unlike {value}"),
            ));
        }
        let object = &mut draft.objects[self.id];
        object.attributes.insert(name.to_owned().into(), value);
        if !object.set_by_caller.iter().any(|other| other == name) {
            object.set_by_caller.push(name.to_owned().into());
        }
        Ok(())
    }

    /// Where the object goes in its file.
    pub fn path(&self) -> String {
        lock(&self.draft).objects[self.id].path.clone()
    }

    /// The draft, unless the iteration is over.
    pub(crate) fn lock(&self) -> Result<MutexGuard<'_, Draft>> {
        let draft = lock(&self.draft);
        draft.check_open()?;
        Ok(draft)
    }

    /// Another object of the same iteration.
    pub(super) fn at(&self, id: Id) -> Self {
        Self { draft: self.draft.clone(), id }
    }
}

impl fmt::Debug for ObjectWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ObjectWriter").field(&self.path()).finish()
    }
}

pub(super) fn check_attribute(
    backend: &dyn Backend,
    path: &str,
    present: &Attributes,
    name: &str,
    value: &Attribute,
) -> Result<()> {
    names::check_free(name)?;
    if value.texts().is_some_and(|texts| texts.iter().any(|text| text.contains('\0'))) {
        return Err(Error::invalid_attribute(
            path,
            name,
            "holds a NUL character, at which files end a string",
        ));
    }
    if let Some(old) = present.get(name).filter(|old| old.texts().is_some() != value.texts().is_some()) {
        return Err(Error::invalid_attribute(
            path,
            name,
            format_args!("is {old}, and cannot become {value}"),
        ));
    }
    backend.check_attribute(path, name, value)
}

/// A record of an open iteration. It dereferences to its [`ObjectWriter`].
///
/// A record that gets no component is left out of the file.
#[derive(Clone, Debug)]
pub struct RecordWriter {
    pub(super) object: ObjectWriter,
}

deref_to!(RecordWriter, object: ObjectWriter);

impl RecordWriter {
    /// Sets the dimension of the quantity.
    pub fn set_unit(&self, unit: Unit) -> Result<()> {
        self.set_attribute(names::UNIT_DIMENSION, unit.0)
    }

    /// Sets how much later than the iteration's time the record is defined. The default is 0.
    pub fn set_time_offset(&self, offset: f64) -> Result<()> {
        self.set_attribute(names::TIME_OFFSET, offset)
    }

    /// Sets ED-PIC's attributes of a particle record: whether the values are those of a whole macroparticle,
    /// and the power of the weighting by which they scale.
    pub fn set_weighting(&self, is_macro_weighted: bool, power: f64) -> Result<()> {
        self.set_attribute("macroWeighted", u32::from(is_macro_weighted))?;
        self.set_attribute("weightingPower", power)
    }
}

impl Draft {
    /// The record of that name, which gets the attributes of a valid one if it is new.
    pub(super) fn record(&mut self, parent: Id, name: &str, unit: Unit) -> Result<Id> {
        let id = self.child(parent, name)?;
        let record = &mut self.objects[id];
        if !std::mem::replace(&mut record.is_record, true) {
            record.attributes.extend([
                (names::UNIT_DIMENSION.into(), unit.0.into()),
                (names::TIME_OFFSET.into(), 0.0.into()),
            ]);
        }
        Ok(id)
    }

    /// Declares a component with the attributes of a valid one.
    pub(super) fn component(
        &mut self,
        record: Id,
        name: Option<&str>,
        array: super::draft::Array,
    ) -> Result<Id> {
        let id = self.declare(record, name, array)?;
        self.objects[id].attributes.entry(names::UNIT_SI.into()).or_insert(1.0.into());
        Ok(id)
    }
}
