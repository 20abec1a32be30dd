//! A mesh being written.

use openpmd_core::Dims;

use super::draft::Array;
use crate::read::deref_to;
use crate::standard::names;
use crate::{ComponentWriter, DataOrder, Element, Error, Grid, ObjectWriter, RecordWriter, Result, Unit};

/// A mesh of an open iteration. It dereferences to its [`RecordWriter`].
///
/// Shapes follow the order of the grid's labels, and one axis may be [`JOINED`](crate::JOINED). Declaring a
/// component again, with the same type and shape, returns to it.
#[derive(Clone, Debug)]
pub struct MeshWriter {
    record: RecordWriter,
    order: DataOrder,
    rank: usize,
    labelled_axes: usize,
    /// In the stored order; empty unless the cells hold tensors.
    element_shape: Dims,
}

deref_to!(MeshWriter, record: RecordWriter);

impl MeshWriter {
    pub(super) fn declare(iteration: &ObjectWriter, name: &str, grid: &Grid, unit: Unit) -> Result<Self> {
        names::check_record(name)?;
        let mut draft = iteration.lock()?;
        let meshes = draft.group(names::MESHES_PATH)?;
        let mut attributes = grid.attributes(&names::join(&draft.objects[meshes].path, name))?;
        attributes.insert(names::UNIT_DIMENSION.into(), unit.0.into());
        let id = if let Some(id) = draft.find(meshes, name) {
            let old = &draft.objects[id];
            if attributes.iter().any(|(name, value)| old.attributes.get(name) != Some(value)) {
                return Err(Error::AlreadyExists {
                    object: old.path.clone(),
                    remedy: "it has another grid or unit",
                });
            }
            id
        } else {
            let id = draft.record(meshes, name, unit)?;
            draft.objects[id].attributes.append(&mut attributes);
            id
        };
        let record = RecordWriter { object: iteration.at(id) };
        Ok(Self {
            record,
            order: grid.order(),
            rank: grid.rank(),
            labelled_axes: grid.axis_labels.len(),
            element_shape: Dims::new(),
        })
    }

    /// This mesh, for declaring components with an array of `element_shape` in each cell.
    ///
    /// They are declared with the shape of the grid. In offsets and values, and for readers, the element's axes are
    /// the fastest: they follow the grid's, or with [`DataOrder::F`] come before them.
    #[must_use]
    pub fn tensor(&self, element_shape: impl AsRef<[usize]>) -> Self {
        let mut element_shape = Dims::from_slice(element_shape.as_ref());
        self.order.arrange(&mut element_shape);
        Self { element_shape, ..self.clone() }
    }

    /// Declares a component. Cells that get no values stay holes, and take no space.
    pub fn component<T: Element>(
        &self,
        name: &str,
        shape: impl AsRef<[usize]>,
    ) -> Result<ComponentWriter<T>> {
        self.add(Some(name), shape.as_ref(), None)
    }

    /// Declares the mesh to be its own single component.
    pub fn scalar<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<ComponentWriter<T>> {
        self.add(None, shape.as_ref(), None)
    }

    /// Declares a component with one value in all cells.
    pub fn constant<T: Element>(
        &self,
        name: &str,
        value: T,
        shape: impl AsRef<[usize]>,
    ) -> Result<ComponentWriter<T>> {
        self.add(Some(name), shape.as_ref(), Some(value))
    }

    /// Declares the mesh to be scalar, with one value in all cells.
    pub fn scalar_constant<T: Element>(
        &self,
        value: T,
        shape: impl AsRef<[usize]>,
    ) -> Result<ComponentWriter<T>> {
        self.add(None, shape.as_ref(), Some(value))
    }

    fn add<T: Element>(
        &self,
        name: Option<&str>,
        shape: &[usize],
        constant: Option<T>,
    ) -> Result<ComponentWriter<T>> {
        name.map_or(Ok(()), names::check_record)?;
        if shape.len() != self.rank {
            return Err(Error::WrongRank { object: self.path(), expected: self.rank, found: shape.len() });
        }
        let mut shape = Dims::from_slice(shape);
        if self.element_shape.iter().any(|side| [0, crate::JOINED].contains(side)) {
            return Err(Error::invalid_use(self.path(), "an axis of an element cannot be empty or joined"));
        }
        self.order.arrange(&mut shape);
        shape.extend_from_slice(&self.element_shape);
        let array = constant
            .map_or_else(|| Array::new(T::DATATYPE, &shape), |value| Array::constant(value.into(), &shape));
        if array.constant.is_some() && array.joined_axis.is_some() {
            return Err(Error::invalid_use(self.path(), "a constant mesh component cannot be joined"));
        }
        let mut draft = self.lock()?;
        let id = draft.component(self.id, name, array)?;
        draft.objects[id]
            .attributes
            .entry(names::POSITION.into())
            .or_insert_with(|| vec![0.0; self.labelled_axes].into());
        if !self.element_shape.is_empty() {
            let axes = self.element_shape.len() as u64;
            draft.objects[id].attributes.insert(names::ELEMENT_AXES.into(), axes.into());
        }
        Ok(ComponentWriter::new(self.at(id), self.order))
    }
}
