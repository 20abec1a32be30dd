//! Datasets, stores and loads. A scalar record takes these calls as its component does.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use openpmd::backend::Dims;
use openpmd::backend::engine::{View, lock};
use openpmd::{Datatype, Element, Error, Number, RecordComponent, Region, Result, Scalar, with_element};

use super::{Handle, Place};
use crate::options::says_nothing;
use crate::span::Pending;
use crate::writing::Chunk;
use crate::{Span, Strided};

/// The type and shape of a component.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a> {
    /// None keeps the type that the component has.
    pub datatype: Option<Datatype>,
    /// One axis may be [`JOINED`](openpmd::JOINED). With a 0, the component is empty.
    pub shape: &'a [usize],
    /// An option string, whose `dataset` table for the series' backend takes the place of the series' own.
    pub options: &'a str,
}

impl<'a> Dataset<'a> {
    /// A dataset with the options of its series.
    pub fn new(datatype: Datatype, shape: &'a [usize]) -> Self {
        Self { datatype: Some(datatype), shape, options: "" }
    }
}

/// What a load does about cells that were never written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holes {
    /// They get the fill value of the dataset if it has one, else NaN in a floating-point or complex array. In any
    /// other they are an error.
    Marked,
    /// They get this value, which must fit the array's type.
    Fill(Scalar),
    /// They are left as they are.
    Leave,
    /// They are an error, unless the dataset has a fill value of its own.
    Refuse,
}

impl Holes {
    /// The value to give the holes of an array of `datatype`, if any. `object` is for a message.
    pub fn value(
        self,
        datatype: Datatype,
        has_own_fill: bool,
        object: impl Display,
    ) -> Result<Option<Scalar>> {
        Ok(match self {
            Self::Fill(value) => Some(fit(value, datatype, object)?),
            Self::Marked if has_own_fill => None,
            Self::Marked if datatype.is_complex() => {
                Scalar::from_number(datatype, Number::Complex(f64::NAN, f64::NAN))
            }
            Self::Marked if datatype.is_float() => Scalar::from_number(datatype, Number::Real(f64::NAN)),
            Self::Marked | Self::Leave | Self::Refuse => None,
        })
    }
}

impl Handle {
    /// Sets the type and shape. Once the component has values, the type stays and the shape can only grow.
    pub fn reset_dataset(&self, dataset: &Dataset<'_>) -> Result<()> {
        let (tree, id) = self.draft()?;
        let options = if says_nothing(dataset.options) {
            None
        } else {
            self.shared.writing()?.dataset_options(dataset.options)?
        };
        lock(tree).reset_dataset(id, dataset.datatype, dataset.shape, options)
    }

    /// Gives all cells one value, and the component that value's type. The dataset has to be set first.
    pub fn make_constant(&self, value: Scalar) -> Result<()> {
        self.draft().and_then(|(tree, id)| lock(tree).make_constant(id, value))
    }

    /// Makes the component empty, with `rank` axes.
    pub fn make_empty(&self, datatype: Datatype, rank: u8) -> Result<()> {
        self.reset_dataset(&Dataset::new(datatype, &vec![0; rank.into()]))
    }

    /// Whether this has a dataset, which [`datatype`](Self::datatype), [`shape`](Self::shape) and their like need.
    pub fn has_dataset(&self) -> Result<bool> {
        match self.place()? {
            Place::Root => Ok(false),
            Place::Stored(stored) if stored.kind.is_record() => stored.is_scalar(),
            Place::Stored(stored) => Ok(stored.kind.takes_values()),
            Place::Draft(tree, id) => Ok(lock(tree).nodes[id].array.is_some()),
        }
    }

    /// The element type.
    pub fn datatype(&self) -> Result<Datatype> {
        match self.place()? {
            Place::Draft(tree, id) => Ok(lock(tree).array(id)?.datatype),
            _ => Ok(self.stored_component()?.datatype()),
        }
    }

    /// The number of cells along each axis. When writing, a joined axis is [`JOINED`](openpmd::JOINED).
    pub fn shape(&self) -> Result<Dims> {
        match self.place()? {
            Place::Draft(tree, id) => Ok(lock(tree).array(id)?.shape.clone()),
            _ => Ok(self.stored_component()?.shape().into()),
        }
    }

    /// The one value of all cells, if the component is constant. An empty one is.
    pub fn constant(&self) -> Result<Option<Scalar>> {
        match self.place()? {
            Place::Draft(tree, id) => {
                Ok(lock(tree).nodes[id].array.as_ref().and_then(|array| array.constant))
            }
            _ if !self.has_dataset()? => Ok(None),
            _ => Ok(self.stored_component()?.constant()),
        }
    }

    /// The boxes that were written. When writing, those of this rank.
    pub fn available_chunks(&self) -> Result<Vec<openpmd::Chunk>> {
        let Place::Draft(tree, id) = self.place()? else {
            return Ok(self.stored_component()?.available_chunks());
        };
        let tree = lock(tree);
        let array = tree.array(id)?;
        let whole = array.constant.map(|_| Region::whole(&array.shape)).filter(|whole| !whole.is_empty());
        let regions = whole.into_iter().chain(array.written.iter().cloned());
        Ok(regions.map(|region| openpmd::Chunk { region, writer: None, range: None }).collect())
    }

    /// Stores a box, and is done with the values when it returns. For a joined component the offset is empty or zero.
    pub fn store_chunk(&self, offset: &[usize], values: View<'_>) -> Result<()> {
        let (tree, id) = self.draft()?;
        self.shared.writing()?.store(&mut lock(tree), &[Chunk { id, offset, values }])
    }

    /// Stores many boxes, of any components of any series. This is the fastest way, since all cores write at once.
    /// Neighbours of the same iteration are stored together, or not at all.
    pub fn store_chunks<'a>(
        chunks: impl IntoIterator<Item = (&'a Self, &'a [usize], View<'a>)>,
    ) -> Result<()> {
        let mut chunks = chunks.into_iter().peekable();
        while let Some(&(first, ..)) = chunks.peek() {
            let (tree, mut batch) = (first.draft()?.0, Vec::new());
            let is_alike =
                |(other, ..): &(&Self, _, _)| other.draft().is_ok_and(|it| Arc::ptr_eq(it.0, tree));
            while let Some((handle, offset, values)) = chunks.next_if(is_alike) {
                batch.push(Chunk { id: handle.draft()?.1, offset, values });
            }
            first.shared.writing()?.store(&mut lock(tree), &batch)?;
        }
        Ok(())
    }

    /// Gives memory for a box, which is stored at the next [`flush`](Self::flush) or when the iteration is closed.
    pub fn store_span(&self, datatype: Datatype, offset: &[usize], extent: &[usize]) -> Result<Span> {
        let ((tree, id), mut writing) = (self.draft()?, self.shared.writing()?);
        let mut tree = lock(tree);
        tree.check_open()?;
        tree.check_box(id, datatype, offset, extent)?;
        let span = Span::new(datatype, extent, &mut writing.arena)?;
        writing.store_span(&mut tree, id, offset, Pending::Span(span.clone()));
        Ok(span)
    }

    /// Stores what an array holds at the next [`flush`](Self::flush), or when the iteration is closed. It is not read
    /// before that, so it can still be filled. Then `owner` is dropped, while the series is locked.
    pub fn store_lent(&self, offset: &[usize], values: Strided<'static>, owner: Box<dyn Send>) -> Result<()> {
        let ((tree, id), mut writing) = (self.draft()?, self.shared.writing()?);
        let mut tree = lock(tree);
        tree.check_open()?;
        tree.check_box(id, values.datatype(), offset, values.extent())?;
        writing.store_span(&mut tree, id, offset, Pending::Lent { values, _owner: owner });
        Ok(())
    }

    /// Stores one value of a 1-D component, as patches are written, in the component's type. For a joined one the
    /// index is 0.
    pub fn store_value(&self, index: usize, value: Scalar) -> Result<()> {
        self.store_chunk(&[index], View::repeat(&fit(value, self.datatype()?, self)?, &[1]))
    }

    /// Fills an array with the box of its extent at `offset`, converting to its type. Floats round, and any other
    /// loss is an error.
    pub fn load_into(&self, offset: &[usize], holes: Holes, target: Strided<'_>) -> Result<()> {
        let (stored, datatype) = (self.stored_component()?, target.datatype());
        if offset.len() != target.extent().len() || offset.len() != stored.shape().len() {
            let found =
                if offset.len() == stored.shape().len() { target.extent().len() } else { offset.len() };
            return Err(Error::WrongRank { object: self.to_string(), expected: stored.shape().len(), found });
        }
        let region = Region::new(offset, target.extent());
        let fill = holes.value(datatype, stored.fill_value().is_some(), self)?;
        let source = if stored.datatype() == datatype { stored } else { Cow::Owned(stored.converted()) };
        with_element!(datatype, T => load::<T>(&source, region, holes, fill, target))
    }

    /// The component as it is stored. One that was written here has to be closed first.
    pub fn stored_component(&self) -> Result<Cow<'_, RecordComponent>> {
        match self.place()? {
            Place::Root => Err(Error::invalid_use(self, "it is no component")),
            Place::Stored(stored) => stored.component().map(Cow::Borrowed),
            Place::Draft(..) => Ok(Cow::Owned(self.as_stored()?.stored_component()?.into_owned())),
        }
    }
}

fn fit(value: Scalar, datatype: Datatype, object: impl Display) -> Result<Scalar> {
    let misfit = || Error::Unrepresentable { object: object.to_string(), value: value.to_string(), datatype };
    let unchanged = Some(value).filter(|value| value.datatype() == datatype);
    unchanged.or_else(|| Scalar::from_number(datatype, value.to_number())).ok_or_else(misfit)
}

fn load<T: Element>(
    source: &RecordComponent,
    region: Region,
    holes: Holes,
    fill: Option<Scalar>,
    target: Strided<'_>,
) -> Result<()> {
    let target = target.into_target::<T>();
    match (holes, fill.and_then(|fill| fill.to())) {
        (Holes::Leave, _) => source.load_written_into(region, target),
        (_, Some(fill)) => source.load_chunk_masked_into(region, fill, target),
        (_, None) => source.load_chunk_into(region, target),
    }
}
