//! Writing variable blocks.

use openpmd_core::Region;
use openpmd_core::engine::Placement;

use super::{
    ARRAY_STRUCT, BIT_FIELD, BIT_FIELD_COUNT, CHECKSUM_FIELD, FIXED_FIELDS, ORDER_FIELD, RANK_FIELD,
    STORE_FIELD,
};
use crate::bp5::ffs::{Description, DescriptionBuilder, Field, FormatId, RecordBuilder};
use crate::bp5::types;
use crate::steps::ArrayKind;
use crate::writer::StoredArray;

const DATA_SIZE: usize = 16;

/// A block as one writer lists it.
pub(in crate::bp5) struct ListedBlock<'a> {
    pub(in crate::bp5) region: &'a Region,
    pub(in crate::bp5) placement: &'a Placement,
    /// Its place among all blocks of the array, in the order of writing.
    pub(in crate::bp5) order: u32,
    /// The number of the store that it is a tile of.
    pub(in crate::bp5) store: u32,
    pub(in crate::bp5) rank: u32,
}

/// The members of an array's record, each eight bytes, in the order that ADIOS2 relies on.
fn members(kind: ArrayKind) -> Vec<Field<'static>> {
    let mut members = vec![
        ("Dims", "integer".into(), 8),
        ("BlockCount", "integer".into(), 8),
        ("DBCount", "integer".into(), 8),
        ("Shape", "integer[Dims]".into(), 8),
        ("Count", "integer[DBCount]".into(), 8),
        ("Offset", "integer[DBCount]".into(), 8),
        ("DataBlockLocation", "integer[BlockCount]".into(), 8),
    ];
    if kind.has_operator {
        members.push(("DataBlockSize", "integer[BlockCount]".into(), 8));
    }
    if kind.has_ranges {
        members.push(("MinMax", format!("char[{}][BlockCount]", 2 * kind.datatype.size()), 1));
    }
    members.extend(
        [CHECKSUM_FIELD, RANK_FIELD, ORDER_FIELD]
            .into_iter()
            .chain(kind.has_operator.then_some(STORE_FIELD))
            .map(|name| (name, "unsigned integer[BlockCount]".into(), 4)),
    );
    (members.into_iter().enumerate())
        .map(|(number, (name, kind, size))| Field::new(name, kind, size, 8 * number))
        .collect()
}

fn record_size(kind: ArrayKind) -> usize {
    8 * (10 + usize::from(kind.has_ranges) + 2 * usize::from(kind.has_operator))
}

/// A format with just these arrays. ADIOS2's own keeps every name that it ever met, and grows without bound.
pub(in crate::bp5) fn describe(arrays: &[StoredArray]) -> Description {
    let mut fields = vec![
        Field::new("BitFieldCount", "integer", 8, BIT_FIELD_COUNT),
        Field::new("BitField", "integer[BitFieldCount]", 8, BIT_FIELD),
        Field::new("DataBlockSize", "integer", 8, DATA_SIZE),
    ];
    let (mut size, mut structs) = (8 * FIXED_FIELDS, std::collections::BTreeMap::new());
    for StoredArray { path, kind, .. } in arrays {
        let element = kind.datatype.size();
        let name = format!("BPG_{element}_{}_{path}", types::code(kind.datatype));
        let operator = if kind.has_operator { "Op" } else { "" };
        let type_name = if kind.has_ranges {
            format!("{ARRAY_STRUCT}{operator}MM{element}")
        } else {
            format!("{ARRAY_STRUCT}{operator}")
        };
        if !structs.contains_key(&type_name) {
            structs.insert(type_name.clone(), *kind);
        }
        fields.push(Field::new(name, type_name, record_size(*kind), size));
        size += record_size(*kind);
    }
    let mut description = DescriptionBuilder::new();
    description.add("MetaData", size, &fields);
    for (name, kind) in structs {
        description.add(&name, record_size(kind), &members(kind));
    }
    description.finish()
}

/// Appends one writer's record. `blocks` are its blocks of each array, located from `data_start`.
///
/// Every writer lists every array, with no blocks if need be: otherwise ADIOS2 reads stale fields.
pub(in crate::bp5) fn encode(
    format: FormatId,
    arrays: &[StoredArray],
    blocks: &[Vec<ListedBlock<'_>>],
    data_start: u64,
    out: &mut Vec<u8>,
) {
    let size = 8 * FIXED_FIELDS + arrays.iter().map(|array| record_size(array.kind)).sum::<usize>();
    let mut record = RecordBuilder::new(out, format, size);
    let words = arrays.len().div_ceil(64);
    record.set(BIT_FIELD_COUNT, words);
    record
        .point(BIT_FIELD, (0..words).map(|word| u64::MAX >> (64 * (word + 1)).saturating_sub(arrays.len())));
    record.set(DATA_SIZE, blocks.iter().flatten().map(|block| block.placement.length as usize).sum());

    let mut offsets = (8 * FIXED_FIELDS..).step_by(8);
    let mut member = || offsets.next().unwrap_or_default();
    for (array, blocks) in arrays.iter().zip(blocks) {
        record.set(member(), array.shape.len());
        record.set(member(), blocks.len());
        record.set(member(), array.shape.len() * blocks.len());
        record.point(member(), array.shape.iter().copied());
        record.point(member(), blocks.iter().flat_map(|block| block.region.extent()).copied());
        record.point(member(), blocks.iter().flat_map(|block| block.region.offset()).copied());
        record.point(member(), blocks.iter().map(|block| block.placement.offset - data_start));
        if array.kind.has_operator {
            record.point(member(), blocks.iter().map(|block| block.placement.length));
        }
        if array.kind.has_ranges {
            record.point_with(member(), |out| {
                blocks
                    .iter()
                    .flat_map(|block| array.bounds(block.placement))
                    .for_each(|bound| out.extend_from_slice(bound.as_bytes()));
            });
        }
        record.point(member(), blocks.iter().filter_map(|block| block.placement.checksum));
        record.point(member(), blocks.iter().map(|block| block.rank));
        record.point(member(), blocks.iter().map(|block| block.order));
        if array.kind.has_operator {
            record.point(member(), blocks.iter().map(|block| block.store));
        }
    }
    record.finish();
}
