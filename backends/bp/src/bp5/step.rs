//! A step in `md.0`: a table of sizes, each writer's variable block, then the attribute blocks.
//!
//! Our steps end in a seal, where ADIOS2 does not look. It holds two checksums, so that the attributes can be
//! verified without reading the block tables. Before it, the step repeats what `md.idx` says about it.
//! `docs/stored-format.md` gives the layout.

use std::ops::Range;

use openpmd_core::{DataFile, Result, Storage};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::attributes;
use super::ffs::Record;
use super::index::{Layout, StepLocation};
use crate::bytes::{Append, Bytes, Malformed, Parsed, numbers};
use crate::seal::{self, MAGIC, STORED_FORMAT_VERSION};

/// The version, the checksum of the variable blocks, that of all else, and the magic number.
const SEAL_LENGTH: usize = 32;
const CHECKED_PART_OF_SEAL: usize = 16;

/// Up to this size, one read of the whole step beats two of its parts.
const SMALL_STEP: u64 = 16 << 10;

/// The bytes of a step, verified if it is sealed.
pub(super) struct StepBytes {
    /// The table, the variable blocks if they were asked for, and the attribute blocks.
    bytes: Vec<u8>,
    /// One for each writer, unless only the attributes were asked for.
    variable_blocks: Vec<Range<usize>>,
    attribute_blocks: Vec<Range<usize>>,
    pub(super) is_sealed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Attributes,
    All,
}

fn table_length(writers: usize) -> usize {
    8 + 16 * writers
}

impl StepBytes {
    pub(super) fn read(
        file: &DataFile,
        step: usize,
        location: &StepLocation,
        layout: Layout,
        part: Part,
    ) -> Result<Self> {
        let damaged = |reason: Malformed| reason.at(file.path(), format_args!("step {step}"));
        let (writers, table_length) = (location.subfiles.len(), table_length(location.subfiles.len()));
        let reads_all = part == Part::All || location.size <= SMALL_STEP;
        file.require(location.position.saturating_add(location.size))?;
        let mut bytes =
            file.read_vec(location.position, if reads_all { location.size } else { table_length as u64 })?;

        let blocks = block_ranges(&bytes, writers, location.size as usize).map_err(damaged)?;
        let size = blocks[blocks.len() - 1].end;
        let (variable_blocks, attribute_blocks) = blocks.split_at(writers);
        let variables = table_length..attribute_blocks[0].start;
        let skipped = if reads_all { 0 } else { variables.len() };
        bytes.resize(size - skipped, 0);
        if !reads_all {
            file.read_at(location.position + variables.end as u64, &mut bytes[table_length..])?;
        }
        let attribute_blocks: Vec<_> = (attribute_blocks.iter().filter(|block| !block.is_empty()))
            .map(|block| block.start - skipped..block.end - skipped)
            .collect();

        let seal = attribute_blocks
            .last()
            .map_or(Ok(None), |last| seal_of(&bytes[last.clone()]))
            .map_err(damaged)?;
        if let Some([version, of_variables, of_the_rest, _]) = seal {
            let attributes =
                &bytes[variables.end - skipped..bytes.len() - (SEAL_LENGTH - CHECKED_PART_OF_SEAL)];
            if seal::differs(of_the_rest, checksum(location, layout, &bytes[..table_length], attributes))
                || (part == Part::All && seal::differs(of_variables, xxh3_64(&bytes[variables])))
            {
                return Err(damaged(seal::MISMATCH));
            }
            seal::check_version(version, file.path())?;
        }
        let variable_blocks = if part == Part::All { variable_blocks.to_vec() } else { Vec::new() };
        Ok(Self { bytes, variable_blocks, attribute_blocks, is_sealed: seal.is_some() })
    }

    pub(super) fn writers(&self) -> usize {
        self.variable_blocks.len()
    }

    pub(super) fn variable_block(&self, writer: usize) -> &[u8] {
        &self.bytes[self.variable_blocks[writer].clone()]
    }

    pub(super) fn attribute_blocks(&self) -> impl Iterator<Item = &[u8]> {
        self.attribute_blocks.iter().map(|block| &self.bytes[block.clone()])
    }
}

fn block_ranges(bytes: &[u8], writers: usize, size: usize) -> Parsed<Vec<Range<usize>>> {
    let mut end = table_length(writers);
    let next = |length: usize| {
        let start = end;
        end = end.saturating_add(length);
        start..end
    };
    let blocks = numbers(bytes.items(8, writers, 16)?).map(next).collect();
    // The index may count bytes after the blocks, to bridge a gap.
    if end > size || bytes.number::<usize>(0)? != end - 8 {
        return Err(Malformed("the sizes of its blocks do not add up"));
    }
    Ok(blocks)
}

fn seal_of(block: &[u8]) -> Parsed<Option<[u64; 4]>> {
    if block.ends_with(&MAGIC) && block.len() >= SEAL_LENGTH {
        return block.number(block.len() - SEAL_LENGTH).map(Some);
    }
    // Damage to the magic number must not turn our step into an unchecked one.
    if Record::format_of(block)? == attributes::DESCRIPTION.id { Err(seal::BROKEN) } else { Ok(None) }
}

/// The sealed step that begins at `position`, found without `md.idx`.
pub(super) fn locate(file: &DataFile, position: u64) -> Option<StepLocation> {
    let end = end_of_step(file, position)?;
    let count_position = end.checked_sub(8 + SEAL_LENGTH as u64)?;
    let last =
        file.read_vec(count_position, end - count_position).ok().filter(|last| last.ends_with(&MAGIC))?;
    let length = last.number::<u64>(0).ok()?.checked_mul(16).filter(|&length| length > 0)?;
    let start = count_position.checked_sub(length).filter(|&start| start >= position)?;
    let words: Vec<u64> = numbers(&file.read_vec(start, length).ok()?).collect();
    let (subfiles, data) = words.split_at(words.len() / 2);
    let (subfiles, data) = (subfiles.into(), data.into());
    let location = StepLocation { size: end - position, subfiles, data, ..StepLocation::unknown(position) };
    let step = StepBytes::read(file, 0, &location, Layout::default(), Part::Attributes).ok()?;
    step.is_sealed.then_some(location)
}

/// Every step begins with its size.
pub(super) fn end_of_step(file: &DataFile, position: u64) -> Option<u64> {
    let rest: u64 = file.read_vec(position, 8).ok()?.number(0).ok()?;
    let end = rest.checked_add(position + 8).filter(|_| rest >= table_length(1) as u64)?;
    file.require(end).ok().map(|()| end)
}

/// The steps of `md.0`: each by its seal, or else as the index has `listed` it.
pub(super) fn recover(file: &DataFile, listed: &[StepLocation]) -> Vec<StepLocation> {
    let (mut steps, mut position) = (Vec::new(), 0);
    for (number, step) in listed.iter().enumerate() {
        // Where ADIOS2 has appended after a killed writer of ours, a sealed step may lie in the gap.
        let is_foreign = || {
            StepBytes::read(file, number, step, Layout::default(), Part::Attributes)
                .is_ok_and(|step| !step.is_sealed)
        };
        let step = locate(file, position).filter(|_| !is_foreign()).unwrap_or_else(|| step.clone());
        position = step.end();
        steps.push(step);
    }
    let mut known = steps.len();
    while let Some(end) = end_of_step(file, position) {
        let found = locate(file, position);
        known = if found.is_some() { steps.len() + 1 } else { known };
        steps.push(found.unwrap_or_else(|| StepLocation::unknown(position)));
        position = end;
    }
    steps.truncate(known);
    steps
}

/// Covers what `md.idx` says about the step too.
fn checksum(location: &StepLocation, layout: Layout, table: &[u8], attributes: &[u8]) -> u64 {
    let mut hasher = Xxh3Default::new();
    hasher.update(&[layout.is_column_major.into(), layout.flattens_steps.into()]);
    hasher.update(bytemuck::cast_slice(&location.subfiles));
    hasher.update(bytemuck::cast_slice(&location.data));
    hasher.update(table);
    hasher.update(attributes);
    hasher.digest()
}

/// Builds a sealed step from the blocks that the two functions append, and sets its size in `location`.
pub(super) fn encode(
    location: &mut StepLocation,
    mut variable_block: impl FnMut(usize, &mut Vec<u8>),
    attribute_block: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    let writers = location.subfiles.len();
    let (table_length, mut table) = (table_length(writers), vec![0usize; 1 + 2 * writers]);
    let mut bytes = Vec::with_capacity(32 << 10);
    bytes.resize(table_length, 0);
    for writer in 0..writers {
        let start = bytes.len();
        variable_block(writer, &mut bytes);
        table[1 + writer] = bytes.len() - start;
    }
    let attributes = bytes.len();
    attribute_block(&mut bytes);
    location.subfiles.iter().chain(&*location.data).for_each(|&word| bytes.put(word));
    bytes.put(writers);
    let size = bytes.len() + SEAL_LENGTH;
    (table[0], table[1 + writers], location.size) = (size - 8, size - attributes, size as u64);
    bytes[..table_length].copy_from_slice(bytemuck::cast_slice(&table));

    bytes.put([STORED_FORMAT_VERSION, xxh3_64(&bytes[table_length..attributes])]);
    bytes.put(checksum(location, Layout::default(), &bytes[..table_length], &bytes[attributes..]));
    bytes.put(MAGIC);
    bytes
}
