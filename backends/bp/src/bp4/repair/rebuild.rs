//! The metadata of one step, from its process groups.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::scan::{FoundBlock, Group, Survey};
use crate::bp4::characteristics::{Characteristics, Operation};
use crate::bp4::records::{AttributeRecord, Mark, RECEIPT};
use crate::bp4::step::{EncodedStep, StepBuilder};
use crate::bp4::types::Type;
use crate::bytes::{Bytes, Malformed, Parsed, numbers};
use crate::operator;
use crate::steps::JOINED;

const INCOMPLETE: Malformed = Malformed("its records in the data files are cut short or damaged");

/// `step` counts from 1. Also gives the number of blocks that are left out because their place is unknown.
pub(super) fn rebuild(survey: &Survey, step: u32) -> Parsed<(EncodedStep, usize)> {
    let groups = survey.groups.get(&step).filter(|_| !survey.broken.contains(&step)).ok_or(INCOMPLETE)?;
    let foreign: Vec<&Group> = groups.iter().filter(|group| !group.is_ours()).collect();
    if foreign.is_empty() { Ok((ours(groups, step)?, 0)) } else { theirs(&foreign, step) }
}

/// The receipt names the groups, the marks give the order, and the result has to be what was written.
fn ours(groups: &[Group], step: u32) -> Parsed<EncodedStep> {
    // An earlier one is from a writer that was killed before it could publish the step.
    let first = groups.iter().rfind(|group| group.file == 0).ok_or(INCOMPLETE)?;
    let ((_, receipt), attributes) = first.attributes.split_last().ok_or(INCOMPLETE)?;
    let receipt = AttributeRecord::parse(receipt)?;
    let receipt = *receipt.items.first().filter(|_| receipt.name == RECEIPT).ok_or(INCOMPLETE)?;
    let checksum: u64 = receipt.number(0)?;

    let mut metadata = StepBuilder::new();
    let mut places = numbers::<[u64; 2]>(&receipt[size_of::<u64>()..]).peekable();
    let named =
        groups.iter().filter(|group| places.next_if_eq(&[group.file.into(), group.position]).is_some());
    let mut blocks = add_groups(named, &mut metadata);
    blocks.retain(|(_, block)| block.head.mark.is_none_or(|mark| mark.order != Mark::UNLISTED));
    blocks.sort_by_key(|(_, block)| block.head.mark.map(|mark| mark.order));
    add_blocks(&blocks, step, &mut metadata)?;
    for (position, record) in attributes {
        AttributeRecord::parse(record)?.list(step, 0, *position, &mut metadata.attributes);
    }
    Some(metadata.finish(true)).filter(|step| xxh3_64(&step.bytes) == checksum).ok_or(INCOMPLETE)
}

/// ADIOS2 does not record ranks here. It assigns them to files in order, so the order of the files stands in.
fn theirs(groups: &[&Group], step: u32) -> Parsed<(EncodedStep, usize)> {
    let mut metadata = StepBuilder::new();
    let mut blocks = add_groups(groups.iter().copied(), &mut metadata);
    blocks.sort_by(|(_, a), (_, b)| a.head.name.cmp(&b.head.name));
    let mut unplaced = 0;
    let is_repeated = |(file, a): &(u32, FoundBlock), (other_file, b): &(u32, FoundBlock)| {
        (file, &a.head.name, &a.head.axes) == (other_file, &b.head.name, &b.head.axes)
    };
    for run in blocks.chunk_by_mut(is_repeated) {
        unplaced += correct_deferred(run)?;
    }
    add_blocks(&blocks, step, &mut metadata)?;

    let mut attributes = BTreeMap::new();
    for group in groups {
        for (position, record) in &group.attributes {
            // Every rank may repeat an attribute, and the first counts; but one rank may change its own.
            let record = AttributeRecord::parse(record)?;
            if attributes.get(record.name).is_none_or(|&(file, _, _)| file == group.file) {
                attributes.insert(record.name, (group.file, *position, record));
            }
        }
    }
    for (file, position, record) in attributes.into_values() {
        record.list(step, file, position, &mut metadata.attributes);
    }
    Ok((metadata.finish(false), unplaced))
}

/// When ADIOS2 writes several deferred blocks of a variable at once, all their records get the box of the last.
/// A joined array's rows follow from their length. Other blocks are emptied, and counted in the result.
fn correct_deferred(run: &mut [(u32, FoundBlock)]) -> Parsed<usize> {
    let Some(((_, last), earlier)) = run.split_last_mut() else { return Ok(0) };
    let mut unplaced = 0;
    // Values have no box, and blocks that were filled in place were never deferred.
    for (_, block) in earlier.iter_mut().filter(|(_, block)| !block.is_value && block.head.length != 0) {
        let axes = &mut block.head.axes;
        if let Some(joined) = axes.iter().position(|axis| axis[1] == JOINED) {
            let Type::Number(datatype) = block.head.kind else { return Err(INCOMPLETE) };
            axes[joined][0] = 1;
            let row = axes.iter().fold(datatype.size(), |row, axis| row.saturating_mul(axis[0])).max(1);
            if last.stored_length != last.raw_length || !block.stored_length.is_multiple_of(row as u64) {
                return Err(Malformed("ADIOS2 did not record the rows of a joined array's blocks"));
            }
            axes[joined][0] = block.stored_length as usize / row;
        } else {
            for axis in axes {
                axis[0] = 0;
            }
            unplaced += usize::from(std::mem::take(&mut block.stored_length) > 0);
            block.start.clear();
        }
        block.raw_length = block.stored_length;
    }
    Ok(unplaced)
}

/// Gives their blocks, each with its file.
fn add_groups<'a>(
    groups: impl Iterator<Item = &'a Group>,
    metadata: &mut StepBuilder,
) -> Vec<(u32, FoundBlock)> {
    let mut blocks = Vec::new();
    for Group { head, file, position, blocks: found, .. } in groups {
        metadata.add_group(&head.name, head.is_column_major, *file, head.step, *position);
        blocks.extend(found.iter().map(|block| (*file, block.clone())));
    }
    blocks
}

fn add_blocks(blocks: &[(u32, FoundBlock)], step: u32, metadata: &mut StepBuilder) -> Parsed<()> {
    let is_resized = |block: &FoundBlock| !block.is_value && block.stored_length != block.raw_length;
    for variable in blocks.chunk_by(|(_, a), (_, b)| a.head.name == b.head.name) {
        let (first, is_compressed) =
            (&variable[0].1.head, variable.iter().any(|(_, block)| is_resized(block)));
        metadata.variables.begin(&first.name, first.kind);
        for &(file, ref block) in variable {
            // ADIOS2 does not record the operator, which shows in the length and in the first bytes.
            let operator = operator::type_name(&block.start);
            let has_operator =
                block.head.mark.map_or(is_resized(block) || (is_compressed && operator.is_some()), |mark| {
                    mark.store.is_some()
                });
            if block.head.kind != first.kind
                || (block.is_value && block.start.len() as u64 != block.raw_length)
            {
                return Err(INCOMPLETE);
            }
            let set = Characteristics {
                step,
                file,
                axes: bytemuck::cast_slice(&block.head.axes),
                value: block.is_value.then_some(&block.start),
                bounds: block.head.bounds.as_ref().map(|[min, max]| [&min[..], &max[..]]),
                record: block.record,
                payload: Some(block.payload),
                operation: has_operator.then_some(Operation {
                    operator: operator.unwrap_or_default().as_bytes(),
                    raw_length: block.raw_length,
                    stored_length: block.stored_length,
                }),
            };
            metadata.add_block(&set, block.head.mark.unwrap_or_default());
        }
    }
    Ok(())
}
