//! Reading variable blocks.

use std::sync::Arc;

use foldhash::HashMap;
use openpmd_core::{Block, Chunk, Decoder, Dims, MAX_RANK, Region, Scalar, Storage, ValueRange};

use super::{
    ARRAY_STRUCT, BIT_FIELD, BIT_FIELD_COUNT, CHECKSUM_FIELD, FIXED_FIELDS, ORDER_FIELD, RANK_FIELD,
    STORE_FIELD,
};
use crate::bp5::attributes::InlineValue;
use crate::bp5::ffs::{self, Field, Record, Struct, offset_of};
use crate::bp5::types;
use crate::bytes::{Bytes, Malformed, Parsed, numbers};
use crate::steps::{Array, ArrayKind, JOINED};

/// The bits that say which variables a record holds.
pub(in crate::bp5) fn presence(record: Record<'_>) -> Parsed<&[u8]> {
    record.items(BIT_FIELD, record.word(BIT_FIELD_COUNT)?, 8)
}

pub(in crate::bp5) type PresentFields = Vec<(String, VariableField)>;

pub(in crate::bp5) enum VariableField {
    Value(InlineValue),
    Array(ArrayField),
}

#[derive(Clone, Copy)]
pub(in crate::bp5) struct ArrayField {
    pub(in crate::bp5) kind: ArrayKind,
    is_joined: bool,
    offset: usize,
    members: Members,
}

/// The offsets within an array's record.
#[derive(Clone, Copy)]
struct Members {
    rank: usize,
    block_count: usize,
    shape: usize,
    counts: usize,
    starts: usize,
    locations: usize,
    stored_sizes: Option<usize>,
    ranges: Option<usize>,
    checksums: Option<usize>,
    writers: Option<usize>,
    order: Option<usize>,
    stores: Option<usize>,
}

impl Members {
    fn of(record: Struct<'_>) -> Parsed<Self> {
        let fields = record.fields()?;
        let at = |name| offset_of(&fields, name);
        Ok(Self {
            rank: at("Dims")?,
            block_count: at("BlockCount")?,
            shape: at("Shape")?,
            counts: at("Count")?,
            starts: at("Offset")?,
            locations: at("DataBlockLocation")?,
            stored_sizes: at("DataBlockSize").ok(),
            ranges: at("MinMax").ok(),
            checksums: at(CHECKSUM_FIELD).ok(),
            writers: at(RANK_FIELD).ok(),
            order: at(ORDER_FIELD).ok(),
            stores: at(STORE_FIELD).ok(),
        })
    }
}

/// The global values and arrays whose bits are set, by name. openPMD has no use for ADIOS2's other kinds.
pub(in crate::bp5) fn present_fields(description: &[u8], presence: &[u8]) -> Parsed<PresentFields> {
    let structs = ffs::structs(description)?;
    let mut array_structs = HashMap::default();
    for other in &structs[1..] {
        if other.name()?.starts_with(ARRAY_STRUCT) {
            array_structs.insert(other.name()?, Members::of(*other)?);
        }
    }
    let mut present = Vec::new();
    for (position, &byte) in presence.iter().enumerate().filter(|(_, byte)| **byte != 0) {
        for bit in (0..8).filter(|bit| byte >> bit & 1 == 1) {
            let field = structs[0].field(FIXED_FIELDS + 8 * position + bit)?;
            match field.name.split_at_checked(4) {
                Some(("BPg_", name)) => {
                    present.extend(
                        InlineValue::single(&field).map(|value| (name.into(), VariableField::Value(value))),
                    );
                }
                Some(("BPG_" | "BPJ_", typed_name)) => {
                    let members = array_structs
                        .get(&field.type_name)
                        .ok_or(Malformed("an array has an unknown layout"))?;
                    present.extend(array_field(&field, typed_name, *members)?);
                }
                _ => {}
            }
        }
    }
    Ok(present)
}

fn array_field(
    field: &Field<'_>,
    typed_name: &str,
    members: Members,
) -> Parsed<Option<(String, VariableField)>> {
    let mut parts = typed_name.splitn(3, '_');
    let (Some(Ok(size)), Some(Ok(code)), Some(name)) =
        (parts.next().map(str::parse::<usize>), parts.next().map(str::parse), parts.next())
    else {
        return Err(Malformed("an array has no type in its name"));
    };
    let Some(datatype) = types::datatype(code) else { return Ok(None) };
    if size != datatype.size() {
        return Err(Malformed("an array's element size does not match its type"));
    }
    let kind = ArrayKind {
        datatype,
        has_ranges: members.ranges.is_some(),
        has_operator: members.stored_sizes.is_some(),
    };
    let array = ArrayField { kind, is_joined: field.name.starts_with("BPJ"), offset: field.offset, members };
    Ok(Some((name.into(), VariableField::Array(array))))
}

/// One writer's part of a step.
pub(in crate::bp5) struct Source<'a> {
    pub(in crate::bp5) writer: usize,
    pub(in crate::bp5) record: Record<'a>,
    pub(in crate::bp5) storage: Arc<dyn Storage>,
    /// From a block's location to its position in the storage.
    pub(in crate::bp5) position: &'a dyn Fn(u64) -> u64,
    pub(in crate::bp5) operator: &'a Arc<dyn Decoder>,
}

/// Collects an array from the records of its writers.
#[derive(Default)]
pub(in crate::bp5) struct ArrayBuilder {
    shape: Option<Dims>,
    blocks: Vec<Block>,
    /// Where our steps record it, each block's place in the order of writing.
    order: Vec<u32>,
    /// Likewise, the store that each block is a tile of.
    stores: Vec<u32>,
}

impl ArrayBuilder {
    pub(in crate::bp5) fn add(
        &mut self,
        field: &ArrayField,
        source: &Source<'_>,
        is_column_major: bool,
    ) -> Parsed<()> {
        let (record, members, datatype) = (source.record, &field.members, field.kind.datatype);
        let at = |member: usize| field.offset + member;
        let (rank, count) = (record.word(at(members.rank))?, record.word(at(members.block_count))?);
        if rank > MAX_RANK {
            return Err(Malformed("an array has too many axes"));
        }
        let dims = |bytes: &[u8]| {
            let mut dims: Dims = numbers(bytes).collect();
            if is_column_major {
                dims.reverse();
            }
            dims
        };
        self.widen(dims(record.items(at(members.shape), rank, 8)?), field.is_joined)?;

        let locations = record.items(at(members.locations), count, 8)?;
        let counts = record.items(at(members.counts), count * rank, 8)?;
        let starts =
            (!field.is_joined).then(|| record.items(at(members.starts), count * rank, 8)).transpose()?;
        let stored_sizes =
            members.stored_sizes.map(|member| record.items(at(member), count, 8)).transpose()?;
        let optional = |member: Option<usize>, size| record.optional_items(member.map(at), count, size);
        let ranges = optional(members.ranges.filter(|_| !datatype.is_complex()), 2 * datatype.size())?;
        let (checksums, writers) = (optional(members.checksums, 4)?, optional(members.writers, 4)?);
        self.order.extend(numbers::<u32>(optional(members.order, 4)?.unwrap_or_default()));
        self.stores.extend(numbers::<u32>(optional(members.stores, 4)?.unwrap_or_default()));

        let decoder = stored_sizes.map(|_| source.operator.clone());
        self.blocks.reserve(count);
        for (number, location) in numbers(locations).enumerate() {
            let tuple = |bytes: &[u8]| dims(&bytes[number * rank * 8..][..rank * 8]);
            let word = |list: Option<&[u8]>| list.and_then(|list| list.number::<u32>(4 * number).ok());
            let extent = tuple(counts);
            let region =
                starts.map_or_else(|| Region::whole(&extent), |starts| Region::new(&tuple(starts), &extent));
            let range = ranges.and_then(|ranges| {
                let bound = |side: usize| {
                    Scalar::from_bytes(datatype, &ranges[(2 * number + side) * datatype.size()..])
                };
                ValueRange::new(bound(0), bound(1))
            });
            let raw_size = region.volume().saturating_mul(datatype.size()) as u64;
            self.blocks.push(Block {
                chunk: Chunk { region, writer: word(writers).or(Some(source.writer as u32)), range },
                storage: source.storage.clone(),
                offset: (source.position)(location),
                length: stored_sizes.map_or(Ok(raw_size), |sizes| sizes.number(8 * number))?,
                decoder: decoder.clone(),
                checksum: word(checksums),
            });
        }
        Ok(())
    }

    /// Writers that grow an array may end a step with different shapes.
    fn widen(&mut self, shape: Dims, is_joined: bool) -> Parsed<()> {
        if shape.iter().filter(|&&side| side == JOINED).count() != usize::from(is_joined) {
            return Err(Malformed("an array's joined axis is not marked once"));
        }
        match &mut self.shape {
            None => self.shape = Some(shape),
            Some(known) if known.len() == shape.len() => {
                known.iter_mut().zip(shape).for_each(|(known, side)| *known = side.max(*known));
            }
            Some(_) => return Err(Malformed("writers disagree on the rank of an array")),
        }
        Ok(())
    }

    pub(in crate::bp5) fn finish(mut self) -> Array {
        let has_stores = self.stores.len() == self.blocks.len();
        if self.order.len() == self.blocks.len() && !self.order.is_sorted() {
            // Each swap puts one block in its place. Damaged numbers end the loop and keep every block.
            for position in 0..self.order.len() {
                while let Some(&other) = self.order.get(self.order[position] as usize)
                    && other != self.order[position]
                {
                    let place = self.order[position] as usize;
                    self.blocks.swap(position, place);
                    self.order.swap(position, place);
                    if has_stores {
                        self.stores.swap(position, place);
                    }
                }
            }
        }
        let store = |number: usize| (self.stores[number], self.blocks[number].chunk.writer);
        let further_tiles = (1..self.blocks.len())
            .filter(|&number| has_stores && store(number) == store(number - 1))
            .collect();
        Array { shape: self.shape.unwrap_or_default(), blocks: self.blocks, further_tiles }
    }
}
