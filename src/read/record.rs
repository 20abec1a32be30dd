//! Records: physical quantities with one or more components.

use super::deref_to;
use crate::standard::names;
use crate::{DataOrder, Error, Grid, Object, RecordComponent, Result, Unit};

/// A quantity such as a field or the particles' momentum. It dereferences to its [`Object`].
#[derive(Clone, Debug)]
pub struct Record {
    object: Object,
    order: DataOrder,
}

deref_to!(Record, object: Object);

impl Record {
    pub(super) fn new(object: Object) -> Self {
        Self { object, order: DataOrder::C }
    }

    /// The dimension of the quantity.
    pub fn unit(&self) -> Result<Unit> {
        let powers = self.numbers::<f64>(names::UNIT_DIMENSION)?.try_into();
        powers.map(Unit).map_err(|_| {
            Error::invalid_attribute(self.path(), names::UNIT_DIMENSION, "does not have 7 entries")
        })
    }

    /// How much later than the iteration's time the record is defined, in the same unit.
    pub fn time_offset(&self) -> Result<f64> {
        self.number_or(names::TIME_OFFSET, 0.0)
    }

    /// Whether the record is its own single component.
    pub fn is_scalar(&self) -> Result<bool> {
        self.is_component()
    }

    /// The single component of a scalar record.
    pub fn scalar(&self) -> Result<RecordComponent> {
        self.component_or_scalar(None)
    }

    /// The component of this name.
    pub fn component(&self, name: &str) -> Result<RecordComponent> {
        self.component_or_scalar(Some(name))
    }

    /// The components that have data, sorted by name; for a scalar record, itself.
    pub fn components(&self) -> Result<Vec<RecordComponent>> {
        if self.is_scalar()? {
            return Ok(vec![self.scalar()?]);
        }
        let mut components = Vec::new();
        for name in self.child_names()? {
            let child = self.child(&name)?;
            if child.is_component()? {
                components.push(RecordComponent::new(child, self.order)?);
            }
        }
        Ok(components)
    }

    pub(crate) fn component_or_scalar(&self, name: Option<&str>) -> Result<RecordComponent> {
        let object = match name {
            Some(name) => self.child_of_kind("component", name)?,
            None if self.node.is_dataset() || self.child_names()?.is_empty() => self.object.clone(),
            None => {
                let reason = format!(
                    "it is not scalar; name one of its components: {}",
                    self.child_names()?.join(", ")
                );
                return Err(Error::invalid_use(self.path(), reason));
            }
        };
        RecordComponent::new(object, self.order)
    }
}

/// A record on a grid. It dereferences to its [`Record`].
#[derive(Clone, Debug)]
pub struct Mesh {
    record: Record,
}

deref_to!(Mesh, record: Record);

impl Mesh {
    pub(super) fn new(object: Object) -> Self {
        Self { record: Record { order: DataOrder::of(&object), object } }
    }

    /// The grid, with its axes in the order of the loaded arrays, whatever order the writer used.
    pub fn grid(&self) -> Result<Grid> {
        Grid::read(self)
    }

    /// The order in which the writer listed the axes. [`grid`](Self::grid) and
    /// [`position`](RecordComponent::position) have allowed for it already.
    pub fn data_order(&self) -> DataOrder {
        self.order
    }
}
