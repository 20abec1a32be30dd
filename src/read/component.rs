//! Record components, and loading their values.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayD, ArrayViewMut, Dimension, Slice};
use openpmd_core::engine::{self, Plan, ViewMut};
use openpmd_core::{Dataset, Dims, MAX_RANK, volume};

use super::deref_to;
use crate::standard::names;
use crate::{
    Chunk, Coverage, DataOrder, Datatype, Element, Error, Number, Object, Region, Result, Scalar, Selection,
    ValueRange,
};

/// One array of a record. It dereferences to its [`Object`].
///
/// Arrays have their axes as stored, slowest first. A load wants the stored type, unless the handle came from
/// [`converted`](Self::converted) or [`in_si`](Self::in_si). After an error, the content of a caller's array
/// is unspecified.
#[derive(Clone)]
pub struct RecordComponent {
    object: Object,
    pub(crate) content: Content,
    order: DataOrder,
    /// Set if loads may convert: the factor to apply.
    scale: Option<f64>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Stored(Arc<Dataset>),
    Constant(Scalar, Dims),
}

/// What a load does about cells that were never written.
#[derive(Clone, Copy, PartialEq)]
enum Holes {
    Refuse,
    Fill(Scalar),
    Leave,
}

deref_to!(RecordComponent, object: Object);

/// Any array, also one outside the records of the standard.
impl TryFrom<Object> for RecordComponent {
    type Error = Error;

    fn try_from(object: Object) -> Result<Self> {
        Self::new(object, DataOrder::C)
    }
}

impl RecordComponent {
    pub(super) fn new(object: Object, order: DataOrder) -> Result<Self> {
        let content = if let Some(dataset) = object.node.dataset()? {
            Content::Stored(dataset)
        } else if object.is_component()? {
            let invalid = |name, reason| Error::invalid_attribute(object.path(), name, reason);
            let value = object
                .attribute(names::VALUE)?
                .scalar()
                .ok_or_else(|| invalid(names::VALUE, "is not one number"))?;
            let shape: Dims =
                object.numbers::<u64>(names::SHAPE)?.into_iter().map(|side| side as usize).collect();
            if shape.len() > MAX_RANK {
                return Err(invalid(names::SHAPE, "has too many axes"));
            }
            Content::Constant(value, shape)
        } else {
            return Err(Error::unsupported(
                object.path(),
                "its writer declared it, but stored neither data nor a shape",
            ));
        };
        Ok(Self { object, content, order, scale: None })
    }

    /// The stored element type.
    pub fn datatype(&self) -> Datatype {
        match &self.content {
            Content::Stored(dataset) => dataset.datatype(),
            Content::Constant(value, _) => value.datatype(),
        }
    }

    /// The number of cells along each axis.
    pub fn shape(&self) -> &[usize] {
        match &self.content {
            Content::Stored(dataset) => dataset.shape(),
            Content::Constant(_, shape) => shape,
        }
    }

    /// The one value of all cells, if the component is constant. Empty components are stored as constants.
    pub fn constant(&self) -> Option<Scalar> {
        match self.content {
            Content::Stored(_) => None,
            Content::Constant(value, _) => Some(value),
        }
    }

    /// The factor from the stored values to SI.
    pub fn unit_si(&self) -> Result<f64> {
        self.number_or(names::UNIT_SI, 1.0)
    }

    /// Where a mesh's values lie within their cells, from 0 to 1, in the order of [`Mesh::grid`](crate::Mesh::grid).
    pub fn position(&self) -> Result<Vec<f64>> {
        let mut position = self.numbers(names::POSITION)?;
        self.order.arrange(&mut position);
        Ok(position)
    }

    /// The boxes that were written, in the order of writing. A constant component is one box.
    pub fn available_chunks(&self) -> Vec<Chunk> {
        match &self.content {
            Content::Stored(dataset) => dataset.chunks().cloned().collect(),
            Content::Constant(_, shape) if shape.contains(&0) => Vec::new(),
            Content::Constant(value, shape) => {
                vec![Chunk {
                    region: Region::whole(shape),
                    writer: None,
                    range: ValueRange::new(*value, *value),
                }]
            }
        }
    }

    /// Whether [`available_chunks`](Self::available_chunks) holds just the written cells. HDF5 files from other
    /// programs tell only which space was allocated, and a [copy](crate::Conversion) of their refinement levels says so.
    pub fn coverage(&self) -> Coverage {
        match &self.content {
            Content::Stored(_) if self.attributes().contains_key(names::BOXES_ARE_UPPER_BOUND) => {
                Coverage::UpperBound
            }
            Content::Stored(dataset) => dataset.coverage(),
            Content::Constant(..) => Coverage::Exact,
        }
    }

    /// The value that a plain load gives to holes. Only an HDF5 dataset from another program can define one.
    pub fn fill_value(&self) -> Option<Scalar> {
        match &self.content {
            Content::Stored(dataset) => dataset.fill(),
            Content::Constant(..) => None,
        }
    }

    /// Bounds on all stored values, NaNs aside, if every chunk has them. No values are read.
    pub fn range(&self) -> Option<ValueRange> {
        let ranges: Option<Vec<ValueRange>> =
            self.available_chunks().iter().map(|chunk| chunk.range).collect();
        ranges?.into_iter().reduce(ValueRange::union)
    }

    /// A handle whose loads convert to the type asked for. Floats round; a value that would overflow, or lose
    /// a fraction or an imaginary part, is an error.
    #[must_use]
    pub fn converted(&self) -> Self {
        Self { scale: self.scale.or(Some(1.0)), ..self.clone() }
    }

    /// A handle whose loads multiply by [`unit_si`](Self::unit_si), and convert. Fill values are not scaled.
    pub fn in_si(&self) -> Result<Self> {
        Ok(Self { scale: Some(self.unit_si()?), ..self.clone() })
    }

    /// A handle whose loads convert, and give values that `unit_si` takes to SI.
    pub(crate) fn in_unit(&self, unit_si: f64) -> Result<Self> {
        let own = self.unit_si()?;
        Ok(Self { scale: Some(if own == unit_si { 1.0 } else { own / unit_si }), ..self.clone() })
    }

    /// Loads all values, as [`load_chunk`](Self::load_chunk) does.
    pub fn load<T: Element>(&self) -> Result<ArrayD<T>> {
        self.load_chunk(..)
    }

    /// Loads a region.
    ///
    /// # Errors
    /// [`Error::Unwritten`] if it has cells that were never written, and no [`fill_value`](Self::fill_value).
    pub fn load_chunk<T: Element>(&self, selection: impl Selection) -> Result<ArrayD<T>> {
        self.load_new(&selection.region(self.shape()), Holes::Refuse)
    }

    /// Loads a region, with `fill` in the cells that were never written.
    pub fn load_chunk_masked<T: Element>(&self, selection: impl Selection, fill: T) -> Result<ArrayD<T>> {
        self.load_new(&selection.region(self.shape()), Holes::Fill(fill.into()))
    }

    /// As [`load_chunk`](Self::load_chunk), into an array of the region's shape and any strides.
    pub fn load_chunk_into<'a, T: Element, D: Dimension>(
        &self,
        selection: impl Selection,
        array: impl Into<ArrayViewMut<'a, T, D>>,
    ) -> Result<()> {
        self.load_into(&selection.region(self.shape()), Holes::Refuse, array.into().into())
    }

    /// As [`load_chunk_masked`](Self::load_chunk_masked), into an array of the region's shape and any strides.
    pub fn load_chunk_masked_into<'a, T: Element, D: Dimension>(
        &self,
        selection: impl Selection,
        fill: T,
        array: impl Into<ArrayViewMut<'a, T, D>>,
    ) -> Result<()> {
        self.load_into(&selection.region(self.shape()), Holes::Fill(fill.into()), array.into().into())
    }

    /// Loads the written cells of a region over an array of its shape, and leaves the others as they are.
    pub fn load_written_into<'a, T: Element, D: Dimension>(
        &self,
        selection: impl Selection,
        array: impl Into<ArrayViewMut<'a, T, D>>,
    ) -> Result<()> {
        self.load_into(&selection.region(self.shape()), Holes::Leave, array.into().into())
    }

    /// Disjoint boxes that make up the unwritten cells of a region.
    pub fn holes(&self, selection: impl Selection) -> Result<Vec<Region>> {
        let plan = self.plan(&selection.region(self.shape()), Holes::Leave)?;
        Ok(plan.map(|plan| plan.holes().to_vec()).unwrap_or_default())
    }

    /// Which cells of a region were written.
    pub fn validity_mask(&self, selection: impl Selection) -> Result<ArrayD<bool>> {
        let region = selection.region(self.shape());
        let holes = self.holes(&region)?;
        let mut mask = self.allocate(&region)?;
        engine::fill(&self.context, &mut mask.view_mut().into(), true.into())?;
        for hole in holes.iter().map(|hole| hole.relative_to(&region)) {
            mask.slice_each_axis_mut(|axis| Slice::from(hole.range(axis.axis.index()))).fill(false);
        }
        Ok(mask)
    }

    /// Holds the chunks that `pick` chooses against their checksums, in bounded memory. A load does that only
    /// for the chunks that it covers whole, so this serves those who load in smaller pieces.
    ///
    /// HDF5 stores tiles that need not be the written boxes. `pick` sees those, cut to the shape and without a writer.
    pub fn verify_chunks(&self, mut pick: impl FnMut(&Chunk) -> bool) -> Result<()> {
        match &self.content {
            Content::Stored(dataset) if self.context.checksums => (dataset.blocks().iter())
                .filter(|block| {
                    let inside = block.chunk.region.intersection(&Region::whole(dataset.shape()));
                    inside.is_some_and(|region| pick(&Chunk { region, ..block.chunk }))
                })
                .try_for_each(|block| engine::verify(&self.context, dataset, block)),
            _ => Ok(()),
        }
    }

    fn load_new<T: Element>(&self, region: &Region, holes: Holes) -> Result<ArrayD<T>> {
        self.check_type(T::DATATYPE)?;
        let plan = self.plan(region, holes)?;
        let mut array = self.allocate(region)?;
        // A new array is zero already, and its untouched pages cost no memory.
        let zero = Scalar::zero(T::DATATYPE);
        if self.constant() != Some(zero) {
            self.run(
                plan,
                if holes == Holes::Fill(zero) { Holes::Leave } else { holes },
                array.view_mut().into(),
            )?;
        }
        Ok(array)
    }

    fn load_into(&self, region: &Region, holes: Holes, target: ViewMut<'_>) -> Result<()> {
        self.check_type(target.datatype())?;
        let plan = self.plan(region, holes)?;
        if target.extent() != region.extent() {
            let (expected, found) = (region.extent().into(), target.extent().into());
            return Err(Error::WrongShape { object: self.path().into(), expected, found });
        }
        self.run(plan, holes, target)
    }

    fn check_type(&self, found: Datatype) -> Result<()> {
        if self.scale.is_some() || self.datatype().is_stored_like(found) {
            return Ok(());
        }
        Err(Error::WrongType { object: self.path().into(), expected: self.datatype(), found })
    }

    /// Checks a request. A constant needs no plan.
    fn plan(&self, region: &Region, holes: Holes) -> Result<Option<Plan<'_>>> {
        region.check_within(self.shape(), self.path())?;
        let Content::Stored(dataset) = &self.content else { return Ok(None) };
        let plan = Plan::new(dataset, region.clone())?;
        if holes == Holes::Refuse && dataset.fill().is_none() && !plan.holes().is_empty() {
            let cells = plan.holes().iter().fold(0usize, |cells, hole| cells.saturating_add(hole.volume()));
            return Err(Error::Unwritten { object: self.path().into(), cells, holes: plan.holes().into() });
        }
        Ok(Some(plan))
    }

    fn allocate<T: Element>(&self, region: &Region) -> Result<ArrayD<T>> {
        let values = volume(region.extent()).and_then(engine::zeroed);
        let array = values.and_then(|values| ArrayD::from_shape_vec(region.extent(), values).ok());
        array.ok_or_else(|| Error::too_large(self.path(), region.extent()))
    }

    fn run(&self, plan: Option<Plan<'_>>, holes: Holes, mut target: ViewMut<'_>) -> Result<()> {
        let (scale, datatype) = (self.scale.unwrap_or(1.0), target.datatype());
        match (plan, self.constant()) {
            (Some(plan), _) => {
                let fill = match (holes, self.fill_value()) {
                    (Holes::Fill(fill), _) => Some(fill),
                    (Holes::Refuse, Some(own)) if !plan.holes().is_empty() => {
                        Some(self.as_loaded(own, datatype)?)
                    }
                    _ => None,
                };
                plan.run(&self.context, &mut target, scale, fill)
            }
            (None, Some(value)) if !target.extent().contains(&0) => {
                engine::fill(&self.context, &mut target, self.as_loaded(value, datatype)?)
            }
            _ => Ok(()),
        }
    }

    /// A stored value, scaled and converted.
    pub(crate) fn as_loaded(&self, value: Scalar, datatype: Datatype) -> Result<Scalar> {
        let scale = self.scale.unwrap_or(1.0);
        let number: Number = if scale == 1.0 { value.to_number() } else { value.to_number().times(scale) };
        let unchanged = (scale == 1.0 && value.datatype() == datatype).then_some(value);
        let misfit =
            || Error::Unrepresentable { object: self.path().into(), value: value.to_string(), datatype };
        unchanged.or_else(|| Scalar::from_number(datatype, number)).ok_or_else(misfit)
    }
}

impl fmt::Debug for RecordComponent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RecordComponent({}: {} {:?})", self.path(), self.datatype(), self.shape())
    }
}
