//! Attributes.

use openpmd::backend::engine::lock;
use openpmd::{Attribute, Attributes, Char, Datatype, Error, Result, Unit};

use super::{Handle, Place};
use crate::Kind;
use crate::kind::UNIT_DIMENSION;
use crate::options::backend_name;

impl Handle {
    /// All attributes. An object being written has openPMD-api's defaults for those that were not set.
    pub fn attributes(&self) -> Result<Attributes> {
        match self.place()? {
            Place::Root => self.with_root_attributes(Attributes::clone),
            Place::Stored(stored) => Ok(stored.attributes().clone()),
            Place::Draft(tree, id) => Ok(lock(tree).nodes[id].attributes()),
        }
    }

    /// The names of the [`attributes`](Self::attributes), sorted.
    pub fn attribute_names(&self) -> Result<Vec<String>> {
        let names = |attributes: &Attributes| attributes.keys().map(ToString::to_string).collect();
        match self.place()? {
            Place::Stored(stored) => Ok(names(stored.attributes())),
            _ => Ok(names(&self.attributes()?)),
        }
    }

    /// One of the [`attributes`](Self::attributes), if it is there.
    pub fn find_attribute(&self, name: &str) -> Result<Option<Attribute>> {
        match self.place()? {
            Place::Root => self.with_root_attributes(|attributes| attributes.get(name).cloned()),
            Place::Stored(stored) => Ok(stored.attributes().get(name).cloned()),
            Place::Draft(tree, id) => Ok(lock(tree).nodes[id].attribute(name)),
        }
    }

    /// An attribute. Where a file lacks a factor to SI or a time offset, it is the neutral one.
    pub fn attribute(&self, name: &str) -> Result<Attribute> {
        let is_neutral = matches!(name, "unitSI" | "gridUnitSI" | "timeUnitSI" | "timeOffset");
        let found =
            self.find_attribute(name)?.or_else(|| self.kind.default("", true, name).filter(|_| is_neutral));
        found.ok_or_else(|| self.unknown("attribute", name, self.attribute_names().unwrap_or_default()))
    }

    /// As [`attribute`](Self::attribute), blurred as openPMD-api reads it: from BP5 and HDF5 a list of one is that one
    /// value, and from HDF5 an `int8` is a `char`.
    pub fn blurred_attribute(&self, name: &str) -> Result<Attribute> {
        let mut value = self.attribute(name)?;
        let is_single = match &value {
            Attribute::Array(values) => values.iter().len() == 1,
            Attribute::Texts(texts) => texts.len() == 1,
            Attribute::Scalar(_) | Attribute::Text(_) => false,
        };
        if !(is_single || value.datatype() == Some(Datatype::I8)) || !self.access().is_read_only() {
            return Ok(value);
        }
        let format = match self.place()? {
            Place::Stored(stored) => stored.iteration.format(),
            _ => self.shared.read(|reading| Ok(reading.series.format()))?,
        };
        let is_hdf5 = backend_name(format) == "HDF5";
        if let Some(bytes) =
            value.numbers::<i8>().filter(|_| is_hdf5 && value.datatype() == Some(Datatype::I8))
        {
            value = bytes.into_iter().map(Char).collect::<Vec<_>>().into();
        }
        let single = value.scalar().map(Attribute::from).or_else(|| value.text().map(Attribute::from));
        Ok(single.filter(|_| is_hdf5 || format == "bp5").unwrap_or(value))
    }

    /// Sets an attribute, at any time before its iteration is closed. Those of the series go out with each iteration
    /// that is closed later, and when the series is closed.
    pub fn set_attribute(&self, name: &str, value: Attribute) -> Result<()> {
        match self.kind {
            Kind::Series => self.shared.writing()?.output()?.set_attribute(name, value),
            Kind::Iterations => self.shared.writing()?.output()?.set_iterations_attribute(name, value),
            _ => self.draft().and_then(|(tree, id)| lock(tree).set_attribute(id, name, value)),
        }
    }

    /// Removes an attribute, and tells whether it had been set. One that the standard requires returns to its default.
    pub fn delete_attribute(&self, name: &str) -> Result<bool> {
        if self.kind == Kind::Series {
            return self.shared.writing()?.output()?.remove_attribute(name);
        }
        let (tree, id) = self.draft()?;
        let mut tree = lock(tree);
        tree.check_open()?;
        Ok(tree.nodes[id].chosen.remove(name).is_some())
    }

    /// Sets some powers of a record's `unitDimension`, each by its position, and keeps the others.
    pub fn set_unit_powers(&self, powers: impl IntoIterator<Item = (usize, f64)>) -> Result<()> {
        let old = self.find_attribute(UNIT_DIMENSION)?.and_then(|old| floats(&old)?.try_into().ok());
        let mut all = old.unwrap_or(Unit::NONE.0);
        for (position, power) in powers {
            let outside = || Error::invalid_attribute(self, UNIT_DIMENSION, "has 7 powers");
            *all.get_mut(position).ok_or_else(outside)? = power;
        }
        self.set_attribute(UNIT_DIMENSION, all.into())
    }

    fn with_root_attributes<T>(&self, call: impl FnOnce(&Attributes) -> T) -> Result<T> {
        self.shared.check_open()?;
        let is_series = self.kind == Kind::Series;
        if let Some(writing) = self.shared.active_writing()
            && let Some(output) = writing.opened()
        {
            return Ok(if is_series {
                call(&output.attributes())
            } else {
                call(&output.iterations_attributes())
            });
        }
        self.shared.read(|reading| {
            Ok(if is_series {
                call(reading.series.attributes())
            } else {
                call(
                    reading
                        .series
                        .iterations_group()?
                        .as_ref()
                        .map_or(&Attributes::new(), |it| it.attributes()),
                )
            })
        })
    }
}

/// As [`Attribute::numbers`], and much faster for the doubles that most lists of the standard hold.
fn floats(value: &Attribute) -> Option<Vec<f64>> {
    match value.raw()? {
        (Datatype::F64, bytes) => Some(bytemuck::pod_collect_to_vec(bytes)),
        _ => value.numbers(),
    }
}
