//! Storing values in a component.

use std::marker::PhantomData;

use ndarray::{AsArray, Dimension};
use openpmd_core::Dims;
use openpmd_core::engine::View;

use super::draft::Store;
use crate::read::deref_to;
use crate::standard::names;
use crate::{DataOrder, DatasetOptions, Element, Error, ObjectWriter, Result};

/// In a shape: the axis grows as blocks are [appended](ComponentWriter::append).
pub const JOINED: usize = usize::MAX;

/// A component of an open iteration, with elements of type `T`. It dereferences to its [`ObjectWriter`].
///
/// Stores take any `ndarray` view, or a slice, and are done with it when they return. Where stores overlap, the
/// later one counts. A store that is refused changes nothing.
#[derive(Clone, Debug)]
pub struct ComponentWriter<T> {
    object: ObjectWriter,
    order: DataOrder,
    element: PhantomData<T>,
}

deref_to!(ComponentWriter<T> where T, object: ObjectWriter);

impl<T: Element> ComponentWriter<T> {
    pub(super) fn new(object: ObjectWriter, order: DataOrder) -> Self {
        Self { object, order, element: PhantomData }
    }

    /// The shape so far.
    pub fn shape(&self) -> Result<Vec<usize>> {
        let mut shape = self.lock()?.array(self.id).map(|array| array.shape.clone()).unwrap_or_default();
        self.order.arrange(&mut shape);
        Ok(shape)
    }

    /// Stores all values at once.
    pub fn store<'a, D: Dimension>(&self, values: impl AsArray<'a, T, D>) -> Result<()> {
        let (values, shape) = (values.into(), self.shape()?);
        if values.ndim() == shape.len() && values.shape() != shape {
            return Err(Error::WrongShape {
                object: self.path(),
                expected: shape,
                found: values.shape().into(),
            });
        }
        self.store_chunk(vec![0; shape.len()], values)
    }

    /// Stores a box of values whose first cell is at `offset`.
    pub fn store_chunk<'a, D: Dimension>(
        &self,
        offset: impl AsRef<[usize]>,
        values: impl AsArray<'a, T, D>,
    ) -> Result<()> {
        self.store_chunks([(offset, values)])
    }

    /// Stores many boxes, each with its offset. This is the fastest way: all cores write at once, straight from
    /// the caller's memory.
    pub fn store_chunks<'a, D: Dimension>(
        &self,
        chunks: impl IntoIterator<Item = (impl AsRef<[usize]>, impl AsArray<'a, T, D>)>,
    ) -> Result<()> {
        // The caller's iterator runs before the lock is taken, since it may use this iteration too.
        let stores: smallvec::SmallVec<[Store<'a>; 1]> = chunks
            .into_iter()
            .map(|(offset, values)| self.arrange(Some(offset.as_ref()), values.into().into()))
            .collect();
        self.lock()?.store(stores)
    }

    /// Adds a block along the [`JOINED`] axis. It has the full extent along the others.
    pub fn append<'a, D: Dimension>(&self, values: impl AsArray<'a, T, D>) -> Result<()> {
        self.lock()?.store([self.arrange(None, values.into().into())])
    }

    /// Grows the component. What was stored stays where it is.
    pub fn resize(&self, shape: impl AsRef<[usize]>) -> Result<()> {
        let mut shape = Dims::from_slice(shape.as_ref());
        self.order.arrange(&mut shape);
        self.lock()?.grow(self.id, &shape)
    }

    /// Sets how this component is stored, before its first values.
    pub fn set_options(&self, options: DatasetOptions) -> Result<()> {
        crate::options::rules::check(&options)?;
        let mut draft = self.lock()?;
        if draft.is_checkpoint() {
            crate::options::rules::check_exact(&options)?;
        }
        let object = &mut draft.objects[self.id];
        let array = object.array.as_mut().filter(|array| array.dataset.is_none());
        array
            .ok_or_else(|| Error::invalid_use(&object.path, "options come before the first values"))?
            .options = Some(options);
        Ok(())
    }

    /// Sets the factor from the stored values to SI. The default is 1.
    pub fn set_unit_si(&self, factor: f64) -> Result<()> {
        self.set_attribute(names::UNIT_SI, factor)
    }

    /// Sets where a mesh's values lie within their cells, from 0 to 1 along each labelled axis. The default is 0.
    pub fn set_position(&self, position: impl AsRef<[f64]>) -> Result<()> {
        self.set_attribute(names::POSITION, position.as_ref())
    }

    fn arrange<'a>(&self, offset: Option<&[usize]>, values: View<'a>) -> Store<'a> {
        let mut offset = offset.map(Dims::from_slice);
        self.order.arrange(offset.as_deref_mut().unwrap_or_default());
        Store {
            id: self.id,
            offset,
            values: if self.order == DataOrder::F { values.reversed_axes() } else { values },
        }
    }
}
