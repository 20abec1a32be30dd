//! Loaded particles: columns of equal length, whose types are known at run time.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use ndarray::{Array1, ArrayViewMut1};
use openpmd_core::engine::{self, ViewMut};

use super::filter::as_id;
use super::mask::Mask;
use super::quantity::numbers;
use crate::standard::names;
use crate::{Datatype, Element, Error, Result, with_element};

/// Some particles. Row `i` is the same particle in every column.
#[derive(Debug)]
pub struct Particles {
    columns: Vec<Column>,
    rows: usize,
}

impl Particles {
    pub(super) fn new(columns: Vec<Column>, rows: usize) -> Self {
        Self { columns, rows }
    }

    /// The number of particles.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether there are no particles.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The columns, in the order of the query.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Hands the columns over.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The column of this name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        self.columns.iter().find(|column| column.name == name).ok_or_else(|| Error::UnknownName {
            parent: "the selection".into(),
            kind: "column",
            name: name.into(),
            known: self.columns.iter().map(|column| column.name.clone()).collect(),
        })
    }

    /// The values of the column of this name, which must be of type `T`.
    pub fn values<T: Element>(&self, name: &str) -> Result<&[T]> {
        self.column(name)?.as_slice()
    }

    /// The row of each of `ids`, or none for a particle that is not here. Particles change places between
    /// iterations, and this lines them up.
    ///
    /// # Errors
    /// If there is no column `id`, or two rows have one of the ids.
    pub fn rows_of(&self, ids: &[u64]) -> Result<Vec<Option<usize>>> {
        let column = self.column(names::ID)?;
        let stored: Vec<_> =
            with_element!(column.datatype, T => numbers::<T>(column.as_bytes()).map(as_id).collect());
        let mut rows: HashMap<u64, Option<usize>, foldhash::fast::RandomState> =
            ids.iter().map(|&id| (id, None)).collect();
        for (row, id) in stored.into_iter().enumerate().filter_map(|(row, id)| Some((row, id?))) {
            if rows.get_mut(&id).is_some_and(|found| found.replace(row).is_some()) {
                return Err(Error::invalid_use(
                    names::ID,
                    format_args!("more than one particle has the id {id}"),
                ));
            }
        }
        Ok(ids.iter().map(|id| rows[id]).collect())
    }

    /// A copy of some rows.
    pub(super) fn slice(&self, rows: Range<usize>) -> Result<Self> {
        let copy = |column: &Column| {
            let mut part = Column::zeroed(&column.name, column.datatype, rows.len())?;
            let bytes = &column.as_bytes()[rows.start * column.datatype.size()..];
            part.slots(&[rows.len()])[0].gather(bytes, &Mask::Full(rows.len()));
            Ok(part)
        };
        Ok(Self { columns: self.columns.iter().map(copy).collect::<Result<_>>()?, rows: rows.len() })
    }
}

/// One value for each particle, in an array of the column's [`datatype`](Self::datatype).
pub struct Column {
    name: String,
    datatype: Datatype,
    values: Box<dyn Cells>,
}

/// A part of a column, for one thread to fill.
pub(super) type Slot<'a> = Box<dyn Fill + Send + 'a>;

pub(super) trait Fill {
    /// Takes those of some packed values that a mask picks.
    fn gather(&mut self, bytes: &[u8], mask: &Mask);
    /// None for bools, since not every byte is one.
    fn bytes_mut(&mut self) -> Option<&mut [u8]>;
}

impl<T: Element> Fill for &mut [T] {
    fn gather(&mut self, bytes: &[u8], mask: &Mask) {
        mask.gather(bytes, self);
    }

    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        ViewMut::from(ArrayViewMut1::from(&mut **self)).into_packed()
    }
}

/// A packed array of any element type.
trait Cells: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
    fn slots(&mut self, lengths: &[usize]) -> Vec<Slot<'_>>;
}

impl<T: Element> Cells for Array1<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.as_slice().unwrap_or_default())
    }

    fn slots(&mut self, lengths: &[usize]) -> Vec<Slot<'_>> {
        let (mut slots, mut rest) =
            (Vec::<Slot<'_>>::with_capacity(lengths.len()), self.as_slice_mut().unwrap_or_default());
        for &length in lengths {
            let part;
            (part, rest) = rest.split_at_mut(length);
            slots.push(Box::new(part));
        }
        slots
    }
}

impl Column {
    pub(super) fn zeroed(name: &str, datatype: Datatype, rows: usize) -> Result<Self> {
        let values =
            with_element!(datatype, T => engine::zeroed_array::<T>(rows).map(|values| Box::new(values) as _));
        let values = values.ok_or_else(|| Error::too_large(name, &[rows]))?;
        Ok(Self { name: name.into(), datatype, values })
    }

    /// Consecutive parts of these lengths, which threads can fill at the same time.
    pub(super) fn slots(&mut self, lengths: &[usize]) -> Vec<Slot<'_>> {
        self.values.slots(lengths)
    }

    /// The name by which the query asked for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the values.
    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    /// The packed values, aligned for their type.
    pub fn as_bytes(&self) -> &[u8] {
        self.values.bytes()
    }

    /// The values, which must be of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        let values = (&*self.values as &dyn Any).downcast_ref::<Array1<T>>();
        values.and_then(|values| values.as_slice()).ok_or_else(|| self.wrong_type::<T>())
    }

    /// Hands the values over without a copy. They must be of type `T`; see [`with_element`].
    pub fn into_array<T: Element>(self) -> Result<Array1<T>> {
        let wrong_type = self.wrong_type::<T>();
        (self.values as Box<dyn Any>).downcast().map(|values| *values).map_err(|_| wrong_type)
    }

    fn wrong_type<T: Element>(&self) -> Error {
        Error::WrongType { object: self.name.clone(), expected: self.datatype, found: T::DATATYPE }
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Column({}: {} [{}])",
            self.name,
            self.datatype,
            self.as_bytes().len() / self.datatype.size()
        )
    }
}
