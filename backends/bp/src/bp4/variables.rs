//! From the entries of a variable index to arrays, whose block tables are built when they are needed.

use std::ops::Range;
use std::sync::Arc;

use openpmd_core::{
    Block, Chunk, Context, Dataset, Datatype, Decoder, Dims, Error, MAX_RANK, Region, Result, Scalar,
    Storage, ValueRange,
};

use super::characteristics::{Axis, Characteristics, Owner};
use super::cursor::Cursor;
use super::entries;
use super::header::Release;
use super::step::BlockTable;
use super::types::Type;
use crate::bytes::{Malformed, Parsed};
use crate::operator::Operator;
use crate::steps::{Array, ArrayKind, Content, JOINED, Variable};
use crate::subfiles::Subfiles;

/// The shape that marks one value for each writer.
pub(super) const LOCAL_VALUE: usize = usize::MAX - 2;

/// Metadata that lazy arrays share.
pub(super) struct Metadata {
    pub(super) bytes: Vec<u8>,
    pub(super) is_column_major: bool,
    pub(super) operator: Arc<dyn Decoder>,
    pub(super) files: Arc<Subfiles>,
    /// Only our own steps have one.
    pub(super) table: Option<BlockTable>,
}

/// One variable in one step.
#[derive(Clone)]
pub(super) struct Listed {
    pub(super) name: String,
    pub(super) kind: Type,
    /// Where its sets lie in the metadata.
    pub(super) sets: Vec<Range<usize>>,
    /// The row of its first block in the table.
    pub(super) first_row: usize,
}

impl Metadata {
    /// None for local values and arrays, which openPMD has no use for.
    pub(super) fn variable(self: &Arc<Self>, listed: Listed) -> Parsed<Option<Variable>> {
        let Some(first) = self.sets(&listed).next().transpose()? else { return Ok(None) };
        let is_local = first.axes().any(|[_, shape, _]| shape == LOCAL_VALUE)
            || (first.axes().all(|[_, shape, _]| shape == 0) && first.axes().any(|[count, ..]| count > 0));
        let name = listed.name.clone();
        let content = match listed.kind {
            _ if first.axes.is_empty() && first.value.is_some() => Content::Value(entries::value(
                &self.bytes[listed.sets[0].clone()],
                listed.kind,
                Owner::Variable,
            )?),
            Type::Number(datatype) if !is_local => {
                let has_operator = first.operation.is_some();
                let kind = ArrayKind { datatype, has_ranges: !datatype.is_complex(), has_operator };
                let this = self.clone();
                let array = move || {
                    this.array(&listed, datatype).map_err(|reason| reason.at(this.files.path(), &listed.name))
                };
                Content::Array(kind, Arc::new(array))
            }
            _ => return Ok(None),
        };
        Ok(Some(Variable { name, content }))
    }

    fn sets<'a>(&'a self, listed: &'a Listed) -> impl Iterator<Item = Parsed<Characteristics<'a>>> {
        listed.sets.iter().flat_map(|sets| {
            Cursor::new(&self.bytes[sets.clone()])
                .each(|sets| Characteristics::parse(sets, listed.kind, Owner::Variable))
        })
    }

    fn array(&self, listed: &Listed, datatype: Datatype) -> Parsed<Array> {
        let mut array = Array::default();
        let mut last_store = None;
        let mut storage = None::<(u32, Arc<dyn Storage>)>;
        for set in self.sets(listed) {
            let set = set?;
            let dims = |field: fn(Axis) -> usize| {
                let mut dims: Dims = set.axes().map(field).collect();
                if self.is_column_major {
                    dims.reverse();
                }
                dims
            };
            let (extent, shape, start) = (dims(|axis| axis[0]), dims(|axis| axis[1]), dims(|axis| axis[2]));
            let joined_axes = shape.iter().filter(|&&side| side == JOINED).count();
            if shape.len() > MAX_RANK || joined_axes > 1 {
                return Err(Malformed("an array has too many axes"));
            }
            if array.blocks.is_empty() {
                array.shape = shape;
            } else if array.shape.len() == shape.len() && array.shape.contains(&JOINED) == (joined_axes == 1)
            {
                // Each block has the shape that the array had when it was written.
                array.shape.iter_mut().zip(shape).for_each(|(known, side)| *known = side.max(*known));
            } else {
                return Err(Malformed("its blocks disagree on its axes"));
            }

            let region = if joined_axes == 1 { Region::whole(&extent) } else { Region::new(&start, &extent) };
            let range = set.bounds.filter(|_| !datatype.is_complex()).and_then(|[min, max]| {
                ValueRange::new(Scalar::from_bytes(datatype, min), Scalar::from_bytes(datatype, max))
            });
            let (writer, checksum, store) = match &self.table {
                Some(table) => table.row(&self.bytes, listed.first_row.saturating_add(array.blocks.len()))?,
                None => (set.file, None, 0),
            };
            let store = (self.table.is_some() && set.operation.is_some()).then_some((writer, store));
            if store.is_some() && store == last_store {
                array.further_tiles.push(array.blocks.len());
            }
            last_store = store;
            storage.take_if(|(file, _)| *file != set.file);
            let (_, storage) = storage.get_or_insert_with(|| (set.file, self.files.get(set.file.into())));
            let raw_length = region.volume().saturating_mul(datatype.size()) as u64;
            array.blocks.push(Block {
                chunk: Chunk { region, writer: Some(writer), range },
                storage: storage.clone(),
                offset: set.payload.ok_or(Malformed("a block has no position"))?,
                length: set.operation.map_or(raw_length, |operation| operation.stored_length),
                decoder: set.operation.map(|_| self.operator.clone()),
                checksum,
            });
        }
        Ok(array)
    }
}

/// What decodes the compressed blocks that a release wrote.
pub(super) fn operator_of(release: Release, context: &Context) -> Arc<dyn Decoder> {
    if release.has_operator_headers() {
        Arc::new(Operator::new(context, (release.0, release.1)))
    } else {
        Arc::new(OldOperator)
    }
}

/// Stands in for the operators of ADIOS2 before 2.8, whose blocks would be mistaken for today's.
struct OldOperator;

impl Decoder for OldOperator {
    fn decode(&self, dataset: &Dataset, _: &Block, _: &[u8], _: &mut [u8]) -> Result<()> {
        let reason =
            "it was compressed by an ADIOS2 older than 2.8, whose framing this library cannot decode";
        Err(Error::unsupported(dataset.path(), reason))
    }
}
