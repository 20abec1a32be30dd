//! A step in `md.0`: its indices of process groups, variables and attributes.
//!
//! In our steps the first of them ends in a table of blocks and a seal, where ADIOS2 does not look. The record
//! in `md.idx` repeats the checksum of the attributes, so that those can be verified alone.
//! `docs/stored-format.md` gives the layout.

use std::ops::Range;

use openpmd_core::{DataFile, Result, Storage};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::characteristics::Characteristics;
use super::cursor::Fields;
use super::entries::{GROUP_INDEX_HEAD, INDEX_HEAD};
use super::index::StepLocation;
use super::records::Mark;
use super::types::Type;
use crate::bytes::{Append, Bytes, Malformed, Parsed};
use crate::seal::{self, MAGIC, STORED_FORMAT_VERSION};

/// The version, the number of rows, the checksum of the attributes, that of all else, and the magic number.
type Seal = [u64; 5];
const SEAL_LENGTH: usize = size_of::<Seal>();
const UNCHECKED_PART_OF_SEAL: usize = 16;

/// A block's rank, whether it has a checksum, the checksum, and the store that it is a tile of.
type Row = [u32; 4];

/// What we record for each set of the variable index beyond what the format can.
pub(super) struct BlockTable(Range<usize>);

impl BlockTable {
    /// A block's writer, its checksum, and the store that it is a tile of if it is compressed.
    pub(super) fn row(&self, bytes: &[u8], number: usize) -> Parsed<(u32, Option<u32>, u32)> {
        let [rank, is_checked, checksum, store] =
            bytes[self.0.clone()].number::<Row>(number.saturating_mul(size_of::<Row>()))?;
        Ok((rank, (is_checked != 0).then_some(checksum), store))
    }
}

pub(super) fn damaged(file: &DataFile, step: usize) -> impl Fn(Malformed) -> openpmd_core::Error + Copy {
    move |reason| reason.at(file.path(), format_args!("step {step}"))
}

/// The attribute index, verified if the step is sealed.
pub(super) fn read_attributes(file: &DataFile, step: usize, location: &StepLocation) -> Result<Vec<u8>> {
    let bytes = file.read_vec(location.attributes, location.end - location.attributes)?;
    if location.checksum != 0 && seal::differs(location.checksum, checksum_of_attributes(&bytes)) {
        return Err(damaged(file, step)(seal::MISMATCH));
    }
    Ok(bytes)
}

/// The other two indices, verified if the step is sealed, in which case it has a table.
pub(super) fn read_variables(
    file: &DataFile,
    step: usize,
    location: &StepLocation,
) -> Result<(Vec<u8>, Option<BlockTable>)> {
    let damaged = damaged(file, step);
    let bytes = file.read_vec(location.groups, location.attributes - location.groups)?;
    let (groups, variables) = bytes.split_at((location.variables - location.groups) as usize);
    match seal_of(groups) {
        None if location.checksum == 0 => Ok((bytes, None)),
        Some([version, rows, of_attributes, of_the_rest, _]) if of_attributes == location.checksum => {
            if seal::differs(
                of_the_rest,
                checksum(&groups[..groups.len() - UNCHECKED_PART_OF_SEAL], variables),
            ) {
                return Err(damaged(seal::MISMATCH));
            }
            seal::check_version(version, file.path())?;
            let end = groups.len() - SEAL_LENGTH;
            let start = end.checked_sub((rows as usize).saturating_mul(size_of::<Row>()));
            let table = BlockTable(start.ok_or_else(|| damaged(seal::BROKEN))?..end);
            Ok((bytes, Some(table)))
        }
        _ => Err(damaged(seal::BROKEN)),
    }
}

/// Where the step that begins at `groups` has its parts, found without `md.idx`.
pub(super) fn locate(file: &DataFile, groups: u64) -> Result<StepLocation> {
    let end_of = |index: u64, head: usize| {
        let mut length = [0; 8];
        file.require(index.saturating_add(head as u64))?;
        file.read_at(index + head as u64 - 8, &mut length)?;
        Ok::<_, openpmd_core::Error>((index + head as u64).saturating_add(u64::from_le_bytes(length)))
    };
    let variables = end_of(groups, GROUP_INDEX_HEAD)?;
    let attributes = end_of(variables, INDEX_HEAD)?;
    let checksum = seal_of(&file.read_vec(groups, variables - groups)?).map_or(0, |seal| seal[2]);
    Ok(StepLocation { groups, variables, attributes, end: end_of(attributes, INDEX_HEAD)?, checksum })
}

fn seal_of(groups: &[u8]) -> Option<Seal> {
    groups.number(groups.len().checked_sub(SEAL_LENGTH)?).ok().filter(|_| groups.ends_with(&MAGIC))
}

/// Never 0, which is what ADIOS2 writes in its place.
fn checksum_of_attributes(index: &[u8]) -> u64 {
    xxh3_64(index).max(1)
}

fn checksum(groups: &[u8], variables: &[u8]) -> u64 {
    let mut hasher = Xxh3Default::new();
    hasher.update(groups);
    hasher.update(variables);
    hasher.digest()
}

/// The metadata of a step, which can go anywhere in `md.0`.
pub(super) struct EncodedStep {
    pub(super) bytes: Vec<u8>,
    /// As if the step began at 0.
    location: StepLocation,
}

impl EncodedStep {
    pub(super) fn read(file: &DataFile, location: &StepLocation) -> Result<Self> {
        let bytes = file.read_vec(location.groups, location.end - location.groups)?;
        Ok(Self { bytes, location: *location })
    }

    pub(super) fn location_at(&self, position: u64) -> StepLocation {
        let StepLocation { groups, variables, attributes, end, checksum } = self.location;
        let [groups, variables, attributes, end] =
            [groups, variables, attributes, end].map(|old| old - groups + position);
        StepLocation { groups, variables, attributes, end, checksum }
    }
}

/// Collects the three indices of a step.
pub(super) struct StepBuilder {
    groups: Vec<u8>,
    group_count: u64,
    pub(super) variables: IndexBuilder,
    pub(super) attributes: IndexBuilder,
    table: Vec<Row>,
}

impl StepBuilder {
    pub(super) fn new() -> Self {
        Self {
            groups: vec![0; GROUP_INDEX_HEAD],
            group_count: 0,
            variables: IndexBuilder::new(*b"K\0"),
            attributes: IndexBuilder::new([0; 2]),
            table: Vec::new(),
        }
    }

    /// `step` counts from 1, and `position` is that of the group in its data file.
    pub(super) fn add_group(
        &mut self,
        name: &[u8],
        is_column_major: bool,
        file: u32,
        step: u32,
        position: u64,
    ) {
        let mut entry = Vec::new();
        entry.put_string(name);
        entry.push(if is_column_major { b'y' } else { b'n' });
        entry.put(file);
        entry.put_string(step.to_string().as_bytes());
        entry.put(step);
        entry.put(position);
        self.groups.put_string(&entry);
        self.group_count += 1;
    }

    /// Adds a block to the variable that was begun last.
    pub(super) fn add_block(&mut self, set: &Characteristics<'_>, mark: Mark) {
        self.variables.add(set);
        let Mark { rank, checksum, store, .. } = mark;
        self.table.push([rank, checksum.is_some().into(), checksum.unwrap_or(0), store.unwrap_or(0)]);
    }

    pub(super) fn finish(self, is_sealed: bool) -> EncodedStep {
        let (mut bytes, variables, attributes) =
            (self.groups, self.variables.finish(), self.attributes.finish());
        let table: &[u8] = bytemuck::cast_slice(&self.table);
        let length = bytes.len() + if is_sealed { table.len() + SEAL_LENGTH } else { 0 };
        bytes.reserve(length + variables.len() + attributes.len());
        bytes.set(0, [self.group_count, (length - GROUP_INDEX_HEAD) as u64]);
        let of_attributes = if is_sealed { checksum_of_attributes(&attributes) } else { 0 };
        if is_sealed {
            bytes.extend_from_slice(table);
            bytes.put([STORED_FORMAT_VERSION, self.table.len() as u64, of_attributes]);
            bytes.put(checksum(&bytes, &variables));
            bytes.put(MAGIC);
        }
        bytes.extend_from_slice(&variables);
        bytes.extend_from_slice(&attributes);
        let location = StepLocation {
            groups: 0,
            variables: length as u64,
            attributes: (length + variables.len()) as u64,
            end: bytes.len() as u64,
            checksum: of_attributes,
        };
        EncodedStep { bytes, location }
    }
}

/// Collects an index of variables or of attributes.
pub(super) struct IndexBuilder {
    bytes: Vec<u8>,
    /// What follows each name.
    marker: [u8; 2],
    count: u32,
    /// Of the entry in progress: its type, its position, that of its number of sets, and that number.
    entry: (Type, usize, usize, u64),
}

impl IndexBuilder {
    fn new(marker: [u8; 2]) -> Self {
        Self { bytes: vec![0; INDEX_HEAD], marker, count: 0, entry: (Type::Text, 0, 0, 0) }
    }

    /// Begins an entry, which has to get at least one set.
    pub(super) fn begin(&mut self, name: &[u8], kind: Type) {
        let start = self.bytes.len();
        self.bytes.put([0, self.count]);
        self.bytes.put_string(b"");
        self.bytes.put_string(name);
        self.bytes.put(self.marker);
        self.bytes.push(kind.code());
        self.entry = (kind, start, self.bytes.len(), 0);
        self.bytes.put(0u64);
        self.count += 1;
    }

    pub(super) fn add(&mut self, set: &Characteristics<'_>) {
        let (kind, start, set_count_field, set_count) = &mut self.entry;
        set.encode(*kind, &mut self.bytes);
        *set_count += 1;
        self.bytes.set(*set_count_field, *set_count);
        let length = self.bytes.len() - *start - size_of::<u32>();
        self.bytes.set(*start, length as u32);
    }

    fn finish(mut self) -> Vec<u8> {
        let length = self.bytes.len() - INDEX_HEAD;
        self.bytes.set(0, self.count);
        self.bytes.set(size_of::<u32>(), length);
        self.bytes
    }
}
