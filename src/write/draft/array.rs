//! The arrays of a draft: declaring, growing and storing.

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::engine::View;
use openpmd_core::{DatasetId, DatasetOptions, DatasetSpec, Dims, MAX_RANK, Piece, volume};
use smallvec::SmallVec;

use super::{Draft, Id};
use crate::standard::names;
use crate::write::output::Sink;
use crate::{Datatype, Error, JOINED, Region, Result, Scalar};

/// A component of a draft, with its axes in the stored order.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Array {
    pub(crate) datatype: Datatype,
    pub(crate) shape: Vec<usize>,
    pub(crate) has_grown: bool,
    pub(crate) joined_axis: Option<usize>,
    /// The non-empty blocks appended along the joined axis.
    pub(crate) appended: Vec<Appended>,
    /// Where this rank's rows begin among those of all, once the iteration is closed.
    pub(crate) first_row: usize,
    pub(crate) constant: Option<Scalar>,
    /// The backend learns of an array with its first values, since an empty one is stored as a constant.
    pub(crate) dataset: Option<DatasetId>,
    /// In place of the series' options.
    pub(crate) options: Option<DatasetOptions>,
}

#[derive(Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Appended {
    pub(crate) rank: u32,
    pub(crate) rows: usize,
}

/// Values for an array: at an offset, or after the rows so far.
pub(crate) struct Store<'a> {
    pub(crate) id: Id,
    pub(crate) offset: Option<Dims>,
    pub(crate) values: View<'a>,
}

impl Array {
    /// `shape` may have [`JOINED`] for one axis.
    pub(crate) fn new(datatype: Datatype, shape: &[usize]) -> Self {
        let (joined_axis, mut shape) = (shape.iter().position(|&side| side == JOINED), shape.to_vec());
        if let Some(axis) = joined_axis {
            shape[axis] = 0;
        }
        Self {
            datatype,
            shape,
            joined_axis,
            appended: Vec::new(),
            has_grown: false,
            first_row: 0,
            constant: None,
            dataset: None,
            options: None,
        }
    }

    pub(crate) fn constant(value: Scalar, shape: &[usize]) -> Self {
        Self { constant: Some(value), ..Self::new(value.datatype(), shape) }
    }

    /// Whether `shape` equals this array's along all but the joined axis.
    pub(crate) fn has_cross_section(&self, shape: &[usize]) -> bool {
        let mut axes = self.shape.iter().zip(shape).enumerate();
        self.shape.len() == shape.len() && axes.all(|(axis, (a, b))| a == b || self.joined_axis == Some(axis))
    }

    fn check_shape(&self, path: &str, shape: &[usize]) -> Result<()> {
        if shape.contains(&JOINED) {
            return Err(Error::invalid_use(
                path,
                "at most one axis can be joined, and only when the component is declared",
            ));
        }
        let bytes = volume(shape).and_then(|cells| cells.checked_mul(self.datatype.size()));
        if !(1..=MAX_RANK).contains(&shape.len())
            || bytes.is_none()
            || shape.iter().any(|&side| side > isize::MAX as usize)
        {
            let limits =
                format_args!("a shape has 1 to {MAX_RANK} axes and less than 2^64 bytes, unlike {shape:?}");
            return Err(Error::invalid_use(path, limits));
        }
        Ok(())
    }
}

impl Draft {
    pub(crate) fn check_unsettled(&self) -> Result<()> {
        self.check_open()?;
        if self.is_settled {
            return Err(Error::invalid_use(
                format_args!("iteration {}", self.index),
                "closing has begun; only attributes can change",
            ));
        }
        Ok(())
    }

    pub(crate) fn array(&self, id: Id) -> Option<&Array> {
        self.objects[id].array.as_ref()
    }

    /// Whether `array` can be the component `name` of `record`, or the record itself: it is new, or declared
    /// just as before.
    pub(crate) fn check_declaration(&self, record: Id, name: Option<&str>, array: &Array) -> Result<()> {
        let object = &self.objects[record];
        let path = || name.map_or_else(|| object.path.clone(), |name| names::join(&object.path, name));
        array.check_shape(&object.path, &array.shape)?;
        if if name.is_some() { object.array.is_some() } else { !object.children.is_empty() } {
            return Err(Error::invalid_use(&object.path, "a record is either scalar or has components"));
        }
        let Some(old) =
            name.map_or(Some(record), |name| self.find(record, name)).and_then(|id| self.array(id))
        else {
            return self.check_storable(&path(), array);
        };
        if old.datatype != array.datatype {
            return Err(Error::WrongType { object: path(), expected: old.datatype, found: array.datatype });
        }
        if old.joined_axis != array.joined_axis
            || old.constant != array.constant
            || !old.has_cross_section(&array.shape)
        {
            return Err(Error::AlreadyExists {
                object: path(),
                remedy: "it was declared with another shape or value",
            });
        }
        Ok(())
    }

    /// A component cannot be taken back, so one that the format would refuse at the commit must not get in.
    pub(crate) fn check_storable(&self, path: &str, array: &Array) -> Result<()> {
        let Some(value) = array.constant else {
            return self.writer().map_or(Ok(()), |writer| writer.check_dataset(path, array.datatype));
        };
        self.backend.check_attribute(path, names::VALUE, &value.into())?;
        match self
            .writer()
            .map_or(Ok(None), |writer| writer.forced_type(path, names::VALUE, &value.into()))?
        {
            Some(expected) if !expected.is_stored_like(array.datatype) => {
                Err(Error::WrongType { object: path.into(), expected, found: array.datatype })
            }
            _ => Ok(()),
        }
    }

    /// Declares a component, or finds it if it was declared just so.
    pub(crate) fn declare(&mut self, record: Id, name: Option<&str>, array: Array) -> Result<Id> {
        self.check_unsettled()?;
        self.check_declaration(record, name, &array)?;
        let id = name.map_or(Ok(record), |name| self.child(record, name))?;
        self.objects[id].array.get_or_insert(array);
        Ok(id)
    }

    pub(crate) fn grow(&mut self, id: Id, shape: &[usize]) -> Result<()> {
        self.check_unsettled()?;
        let object = &mut self.objects[id];
        let Some(array) = object.array.as_mut().filter(|array| array.joined_axis.is_none()) else {
            return Err(Error::invalid_use(&object.path, "a joined component grows by appending"));
        };
        if shape.len() != array.shape.len() {
            return Err(Error::WrongRank {
                object: object.path.clone(),
                expected: array.shape.len(),
                found: shape.len(),
            });
        }
        array.check_shape(&object.path, shape)?;
        if shape.iter().zip(&array.shape).any(|(new, old)| new < old) {
            return Err(Error::invalid_use(
                &object.path,
                format_args!("it cannot shrink from {:?} to {shape:?}", array.shape),
            ));
        }
        (array.shape, array.has_grown) = (shape.into(), true);
        self.announce_shape(id)
    }

    fn announce_shape(&mut self, id: Id) -> Result<()> {
        match (&mut self.sink, &self.objects[id].array) {
            (Some(Sink::Own(lease)), Some(Array { dataset: Some(dataset), shape, .. })) => {
                lease.writer.resize(*dataset, shape).inspect_err(|error| self.fail(error))
            }
            _ => Ok(()),
        }
    }

    /// Stores all of the values or, if any do not fit their arrays, none.
    pub(crate) fn store<'a>(&mut self, stores: impl IntoIterator<Item = Store<'a>>) -> Result<()> {
        self.check_unsettled()?;
        let mut stores: SmallVec<[Store<'a>; 1]> = stores.into_iter().collect();
        stores.iter().try_for_each(|store| self.check_store(store))?;
        stores.retain(|store| !store.values.extent().contains(&0));
        stores.iter().try_for_each(|store| self.announce(store.id).map(drop))?;

        let mut pieces = SmallVec::<[Piece<'a>; 1]>::with_capacity(stores.len());
        for Store { id, offset, values } in stores {
            let Some(array) = &mut self.objects[id].array else { continue };
            let Some(dataset) = array.dataset else { continue };
            let mut offset = offset.unwrap_or_else(|| smallvec::smallvec![0; array.shape.len()]);
            if let Some(axis) = array.joined_axis {
                offset[axis] = array.shape[axis];
                array.shape[axis] += values.extent()[axis];
                array.appended.push(Appended { rank: 0, rows: values.extent()[axis] });
                self.announce_shape(id)?;
            }
            pieces.push(Piece { dataset, offset, values, rank: 0 });
        }
        self.store_pieces(&pieces)
    }

    pub(super) fn check_store(&self, Store { id, offset, values }: &Store<'_>) -> Result<()> {
        let (path, extent) = (&self.objects[*id].path, values.extent());
        let Some(array) = self.array(*id).filter(|array| array.constant.is_none()) else {
            return Err(Error::invalid_use(path, "a constant component takes no values"));
        };
        if array.datatype != values.datatype() {
            return Err(Error::WrongType {
                object: path.clone(),
                expected: array.datatype,
                found: values.datatype(),
            });
        }
        let mut ranks = offset.iter().map(Dims::len).chain([extent.len()]);
        if let Some(found) = ranks.find(|&rank| rank != array.shape.len()) {
            return Err(Error::WrongRank { object: path.clone(), expected: array.shape.len(), found });
        }
        match (offset, array.joined_axis) {
            (Some(offset), None) => Region::new(offset, extent).check_within(&array.shape, path),
            (None, Some(_)) if array.has_cross_section(extent) => Ok(()),
            (None, Some(axis)) => {
                let mut expected = array.shape.clone();
                expected[axis] = extent[axis];
                Err(Error::WrongShape { object: path.clone(), expected, found: extent.into() })
            }
            (Some(_), Some(_)) => {
                Err(Error::invalid_use(path, "a joined component is appended to, with no offset"))
            }
            (None, None) => Err(Error::invalid_use(path, "it has no joined axis to append along")),
        }
    }

    /// Declares an array to the backend, unless it knows it.
    pub(crate) fn announce(&mut self, id: Id) -> Result<Option<DatasetId>> {
        let (object, Some(sink)) = (&mut self.objects[id], &mut self.sink) else {
            return Err(self.why_closed());
        };
        if let Some(array) = object.array.as_mut().filter(|array| array.dataset.is_none()) {
            let spec = DatasetSpec {
                path: &object.path,
                datatype: array.datatype,
                shape: &array.shape,
                joined_axis: array.joined_axis,
                options: &self.rules.resolve(
                    &self.root_path,
                    &object.path,
                    array.datatype,
                    array.options.as_ref(),
                ),
            };
            array.dataset = Some(match sink {
                Sink::Own(lease) => lease.writer.declare(&spec)?,
                Sink::Shared(share) => share.declare(&spec)?,
            });
        }
        Ok(object.array.as_ref().and_then(|array| array.dataset))
    }

    /// Gives an array its stored form: a dataset, even if it is all holes, or two attributes.
    pub(super) fn settle_array(&mut self, id: Id) -> Result<()> {
        let object = &mut self.objects[id];
        let Some(array) = &object.array else { return Ok(()) };
        let Some(value) = array.constant.or(array.shape.contains(&0).then(|| Scalar::zero(array.datatype)))
        else {
            return self.announce(id).map(drop);
        };
        let shape: Vec<u64> = array.shape.iter().map(|&side| side as u64).collect();
        object.attributes.extend([(names::VALUE.into(), value.into()), (names::SHAPE.into(), shape.into())]);
        Ok(())
    }
}
