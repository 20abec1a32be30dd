//! The dataset of a component being written. It can change freely until it has values, and then only grow.

use openpmd::backend::engine::{View, uncovered};
use openpmd::backend::{Dims, MAX_RANK, volume};
use openpmd::{DatasetOptions, Datatype, Error, JOINED, RawId, RawIteration, Region, Result, Scalar};

use super::{Id, Tree};

#[derive(Clone)]
pub(crate) struct Array {
    pub(crate) datatype: Datatype,
    /// With [`JOINED`] for an axis that grows by appending.
    pub(crate) shape: Dims,
    pub(crate) constant: Option<Scalar>,
    options: Option<DatasetOptions>,
    /// The boxes that this rank has stored.
    pub(crate) written: Vec<Region>,
    /// The shape that the draft knows.
    announced: Option<Dims>,
}

/// Values for a component. The offset of a joined one is ignored.
pub(crate) struct Chunk<'a> {
    pub(crate) id: Id,
    pub(crate) offset: &'a [usize],
    pub(crate) values: View<'a>,
}

impl Array {
    pub(crate) fn joined_axis(&self) -> Option<usize> {
        self.shape.iter().position(|&side| side == JOINED)
    }

    pub(super) fn is_filled(&self) -> bool {
        self.constant.is_some()
            || self.joined_axis().is_some()
            || uncovered(&Region::whole(&self.shape), &self.written.iter().collect::<Vec<_>>()).is_empty()
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.announced.is_some() || !self.written.is_empty()
    }

    pub(super) fn announce(&mut self, id: RawId, raw: &mut RawIteration<'_>) -> Result<()> {
        match (&self.announced, self.constant) {
            (Some(shape), _) if *shape == self.shape => return Ok(()),
            (Some(_), _) => raw.resize(id, &self.shape)?,
            (None, Some(value)) => raw.declare_constant(id, value, &self.shape)?,
            (None, None) => raw.declare(id, self.datatype, &self.shape, self.options.clone())?,
        }
        self.announced = Some(self.shape.clone());
        Ok(())
    }
}

impl Tree {
    pub(crate) fn array(&self, id: Id) -> Result<&Array> {
        let missing = || Error::invalid_use(self.path(id), "it has no dataset yet; reset its dataset first");
        self.nodes[id].array.as_ref().ok_or_else(missing)
    }

    /// With no type, the component keeps the one that it has.
    pub(crate) fn reset_dataset(
        &mut self,
        id: Id,
        datatype: Option<Datatype>,
        shape: &[usize],
        options: Option<DatasetOptions>,
    ) -> Result<()> {
        self.check_open()?;
        let refuse = |reason: String| Err(Error::invalid_use(self.path(id), reason));
        let old = self.nodes[id].array.as_ref();
        let Some(datatype) = datatype.or(old.map(|old| old.datatype)) else {
            return refuse("its first dataset needs a type".into());
        };
        let fixed: Dims = shape.iter().copied().filter(|&side| side != JOINED).collect();
        let bytes = volume(&fixed).and_then(|cells| cells.checked_mul(datatype.size()));
        if !(1..=MAX_RANK).contains(&shape.len()) || fixed.len() + 1 < shape.len() || bytes.is_none() {
            return refuse(format!(
                "a shape has 1 to {MAX_RANK} axes, at most one of them joined, and less than 2^64 bytes, \
                 unlike {shape:?}"
            ));
        }
        if !self.nodes[id].kind.takes_values() || !self.is_attached(id) {
            return refuse("it is no component of the iteration".into());
        }
        if let Some(old) = old.filter(|old| old.is_fixed()) {
            if old.constant.is_none() && old.datatype != datatype {
                return Err(Error::WrongType {
                    object: self.path(id),
                    expected: old.datatype,
                    found: datatype,
                });
            }
            let grows = |(&old, &new): (&usize, &usize)| old <= new && (old == JOINED) == (new == JOINED);
            let can_grow = old.joined_axis().is_none() && old.shape.iter().zip(shape).all(grows);
            if old.shape.len() != shape.len() || !(can_grow || old.shape[..] == *shape) {
                return refuse(format!(
                    "it has values, so it can only grow from {:?}, not to {shape:?}",
                    old.shape
                ));
            }
        }
        self.make_scalar(id)?;
        let array = self.nodes[id].array.get_or_insert_with(|| {
            let (shape, constant, options, written, announced) = Default::default();
            Array { datatype, shape, constant, options, written, announced }
        });
        array.datatype = array.constant.map_or(datatype, |value| value.datatype());
        array.shape = shape.into();
        array.options = options.or(array.options.take());
        Ok(())
    }

    pub(crate) fn make_constant(&mut self, id: Id, value: Scalar) -> Result<()> {
        self.check_open()?;
        let array = self.array(id)?;
        if array.is_fixed() && array.constant != Some(value) {
            return Err(Error::invalid_use(self.path(id), "it has values, and cannot become constant"));
        }
        if let Some(array) = &mut self.nodes[id].array {
            (array.constant, array.datatype) = (Some(value), value.datatype());
        }
        Ok(())
    }

    pub(super) fn check_chunk(&self, Chunk { id, offset, values }: &Chunk<'_>) -> Result<()> {
        self.check_box(*id, values.datatype(), offset, values.extent())
    }

    pub(crate) fn check_box(
        &self,
        id: Id,
        found: Datatype,
        offset: &[usize],
        extent: &[usize],
    ) -> Result<()> {
        let (array, object) = (self.array(id)?, || self.path(id));
        // Codes store empty tiles whatever the component is.
        if extent.contains(&0) {
            return Ok(());
        }
        if array.constant.is_some() {
            return Err(Error::invalid_use(object(), "a constant component takes no values"));
        }
        if !self.is_attached(id) {
            return Err(Error::invalid_use(object(), "it was removed"));
        }
        if array.datatype != found {
            return Err(Error::WrongType { object: object(), expected: array.datatype, found });
        }
        let wrong_rank =
            |found| Err(Error::WrongRank { object: object(), expected: array.shape.len(), found });
        if extent.len() != array.shape.len() {
            return wrong_rank(extent.len());
        }
        let Some(axis) = array.joined_axis() else {
            if offset.len() != extent.len() {
                return wrong_rank(offset.len());
            }
            let region = Region::new(offset, extent);
            return if region.is_within(&array.shape) {
                Ok(())
            } else {
                region.check_within(&array.shape, &object())
            };
        };
        let mut expected = array.shape.clone();
        expected[axis] = extent[axis];
        if offset.iter().any(|&start| start != 0) {
            Err(Error::invalid_use(object(), "a joined component is appended to, with no offset"))
        } else if expected[..] == *extent {
            Ok(())
        } else {
            Err(Error::WrongShape { object: object(), expected: expected.to_vec(), found: extent.into() })
        }
    }

    pub(super) fn note_chunk(&mut self, id: Id, offset: &[usize], extent: &[usize]) {
        let Some(array) = self.nodes[id].array.as_mut().filter(|_| !extent.contains(&0)) else { return };
        let region = array.joined_axis().map_or_else(
            || Region::new(offset, extent),
            |axis| {
                let (mut region, start) =
                    (Region::whole(extent), array.written.last().map_or(0, |last| last.range(axis).end));
                region.set_range(axis, start..start + extent[axis]);
                region
            },
        );
        array.written.push(region);
    }
}
