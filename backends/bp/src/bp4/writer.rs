//! The metadata and the records of a step that we write.
//!
//! The block log leaves margins, which get their records at the commit, when shapes and ranges are final.
//! Each lane that has blocks holds one process group, and the first holds the attributes too.

use std::path::Path;

use openpmd_core::engine::{BlockLog, Margins, Placement, for_each};
use openpmd_core::{Attribute, Context, Error, Region, Result, Scalar, Storage};
use xxhash_rust::xxh3::xxh3_64;

use super::characteristics::{Axis, Characteristics, Operation};
use super::cursor::{Fields, MAX_STRING};
use super::header::{self, Release};
use super::index;
use super::patches::Patches;
use super::reader::Bp4Reader;
use super::records::{AttributeRecord, BlockHead, GROUP_END, GroupHead, Mark, OUR_NAME, RECEIPT};
use super::step::{EncodedStep, StepBuilder};
use super::types::Type;
use crate::bytes::Append;
use crate::journal::{Journal, JournalLayout, METADATA_FILE};
use crate::operator;
use crate::writer::{Existing, MAX_SPARE_MARGIN, PendingBlock, Step, StoredArray, Version};

/// Leaves room for the prefixes that openPMD-api's conventions put before a name.
const MAX_PATH: usize = 65_000;

/// The number and length of a process group's attributes.
const ATTRIBUTES_HEAD: usize = 12;

/// Writing a record takes about as long as copying this many bytes.
const COST_OF_A_PATCH: usize = 8 << 10;

// A margin can be too wide by these, and by the digits that a step's number lacks.
const _: () = assert!(MAX_SPARE_MARGIN + Margins::MAX_EXCESS + 10 <= BlockHead::MAX_PADDING);

pub(super) fn check_attribute(object: &str, name: &str, value: &Attribute) -> Result<()> {
    Bp4Writer::check_path(&[object, name].join("/"))?;
    if value.texts().unwrap_or_default().iter().any(|text| text.len() > MAX_STRING) {
        let reason =
            format_args!("has a string of more than {MAX_STRING} bytes, which BP4 cannot hold; use BP5");
        return Err(Error::invalid_attribute(object, name, reason));
    }
    crate::flatten::check_attribute(object, name, value)
}

#[derive(Default)]
pub(super) struct Bp4Writer;

impl Version for Bp4Writer {
    const JOURNAL: JournalLayout = JournalLayout {
        files: &[METADATA_FILE],
        header: || header::encode(index::TITLE, Release::OURS),
        active_flag: header::ACTIVE_FLAG,
    };
    const MARGINS: Margins = Margins { file: header::LENGTH as u64, step: GroupHead::MAX_LENGTH as u64 };

    fn resume(folder: &Path, context: &Context) -> Result<Existing<Self>> {
        let old = Bp4Reader::open(folder, context)?;
        let first = old.index.steps.first().map(|first| old.metadata.load(0, first)).transpose()?;
        if !old.metadata.release.has_operator_headers() {
            let reason = "steps cannot be added to a file of an ADIOS2 older than 2.8; convert it first";
            return Err(Error::unsupported(folder.display(), reason));
        }
        Ok(Existing {
            version: Self,
            index_damage: old.index_damage,
            is_plain: first.as_ref().is_none_or(|first| !first.is_column_major),
            lengths: first.map_or(vec![0, 0], |_| vec![old.index.metadata_length(), old.index.length()]),
            steps: Box::new(old),
        })
    }

    fn check_path(path: &str) -> Result<()> {
        if path.len() > MAX_PATH {
            let start: String = path.chars().take(60).collect();
            return Err(Error::IllegalName {
                name: start + "…",
                reason: "BP4 holds paths of up to 65000 bytes",
            });
        }
        Ok(())
    }

    fn block_margin(array: &StoredArray) -> usize {
        let bound_size = array.kind.has_ranges.then(|| array.kind.datatype.size());
        BlockHead::least_length(&array.path, array.shape.len(), bound_size)
    }

    fn commit(&mut self, step: &Step<'_>, log: &BlockLog, journal: &mut Journal) -> Result<()> {
        let mut draft = Draft::new(step.number as u32 + 1, log)?;
        draft.add_arrays(step)?;
        for &(member, number) in step.superseded {
            draft.add_unlisted(member, &step.arrays[member], number);
        }
        let (groups, metadata) = draft.finish(step)?;
        for group in &groups {
            log.extend_step(group.lane, group.end)?;
        }
        let cost = COST_OF_A_PATCH * groups.iter().map(|group| group.patches.len()).sum::<usize>();
        for_each(step.context, groups.len(), cost, |_, number| {
            groups[number].patches.apply(&log.file(groups[number].lane))
        })?;

        let mut record = Vec::new();
        metadata.location_at(journal.length(0).max(header::LENGTH as u64)).encode(step.number, &mut record);
        if journal.length(0) == 0 {
            return journal.publish(
                log,
                &[&[header::encode(header::METADATA_TITLE, Release::OURS), metadata.bytes].concat()],
                &record,
            );
        }
        journal.publish(log, &[&metadata.bytes], &record)
    }
}

/// The process group in one lane.
struct Group {
    lane: usize,
    start: u64,
    /// Of what it holds so far.
    end: u64,
    blocks: usize,
    patches: Patches,
}

impl Group {
    fn new(lane: usize, step: u32, log: &BlockLog) -> Result<Self> {
        let (mut start, mut patches) = (log.step_start(lane)?, Patches::default());
        if start < header::LENGTH as u64 {
            patches.add(0, |out| out.extend(header::encode("Data", Release::OURS)));
            start = header::LENGTH as u64;
        }
        Ok(Self { lane, start, end: start + GroupHead::length_of_ours(step) as u64, blocks: 0, patches })
    }

    /// `attributes` are their records, after room for their number and length.
    fn close(&mut self, step: u32, attribute_count: usize, mut attributes: Vec<u8>) {
        if attribute_count > 0 {
            let length = attributes.len() - size_of::<u32>();
            attributes.set(0, attribute_count as u32);
            attributes.set(size_of::<u32>(), length);
        }
        attributes.put(GROUP_END);
        let blocks_end = self.end;
        self.end += attributes.len() as u64;
        self.patches.add(blocks_end, |out| out.append(&mut attributes));
        self.patches.add(self.start, |out| {
            GroupHead::encode_ours(step, self.blocks, blocks_end - self.start, self.end - self.start, out);
        });
    }
}

struct Draft<'a> {
    /// From 1.
    step: u32,
    log: &'a BlockLog,
    /// By lane, ascending. The first is that of lane 0.
    groups: Vec<Group>,
    /// For each block of the log, its group and where its record begins: at the end of what comes before.
    records: Vec<(usize, u64)>,
    metadata: StepBuilder,
    order: u32,
}

impl<'a> Draft<'a> {
    fn new(step: u32, log: &'a BlockLog) -> Result<Self> {
        let placements = log.placements();
        let mut numbers: Vec<usize> = (0..placements.len()).collect();
        numbers.sort_unstable_by_key(|&number| (placements[number].lane, placements[number].offset));
        let (mut groups, mut records) = (vec![Group::new(0, step, log)?], vec![(0, 0); placements.len()]);
        for number in numbers {
            let Placement { lane, offset, length, .. } = placements[number];
            if groups[groups.len() - 1].lane != lane {
                groups.push(Group::new(lane, step, log)?);
            }
            let last = groups.len() - 1;
            records[number] = (last, std::mem::replace(&mut groups[last].end, offset + length));
        }
        Ok(Self { step, log, groups, records, metadata: StepBuilder::new(), order: 0 })
    }

    fn add_arrays(&mut self, step: &Step<'_>) -> Result<()> {
        for (member, (array, blocks)) in step.arrays.iter().zip(step.blocks).enumerate() {
            self.metadata.variables.begin(array.path.as_bytes(), Type::Number(array.kind.datatype));
            for PendingBlock { region, number, store, rank } in blocks {
                self.add_block(
                    (member, array),
                    (region, *store, *rank),
                    self.records[*number],
                    &self.log.placements()[*number],
                )?;
            }
            if blocks.is_empty() {
                // Only a block can state the shape, so the array gets one without cells.
                let record = self.groups[0].end;
                self.groups[0].end += Bp4Writer::block_margin(array) as u64;
                let nothing =
                    Placement { lane: 0, offset: self.groups[0].end, length: 0, range: None, checksum: None };
                self.add_block(
                    (member, array),
                    (&Region::whole(&vec![0; array.shape.len()]), 0, 0),
                    (0, record),
                    &nothing,
                )?;
            }
        }
        Ok(())
    }

    fn add_block(
        &mut self,
        (member, array): (usize, &StoredArray),
        (region, store, rank): (&Region, u32, u32),
        (group, record): (usize, u64),
        placement: &Placement,
    ) -> Result<()> {
        let sides = region.extent().iter().zip(&array.shape).zip(region.offset());
        let axes: Vec<Axis> = sides.map(|((&count, &shape), &start)| [count, shape, start]).collect();
        let mut operation = None;
        if array.kind.has_operator && placement.length > 0 {
            let mut start = [0; 4];
            self.log.file(placement.lane).read_at(placement.offset, &mut start)?;
            operation = Some(Operation {
                operator: operator::type_name(&start).unwrap_or_default().as_bytes(),
                raw_length: (region.volume() * array.kind.datatype.size()) as u64,
                stored_length: placement.length,
            });
        }
        let bounds = array.bounds(placement);
        let set =
            Characteristics { operation, ..self.characteristics(array, &axes, &bounds, record, placement) };
        let (order, store) = (self.order, operation.map(|_| store));
        let mark = Mark { order, rank, checksum: placement.checksum, store };
        self.metadata.add_block(&set, mark);
        self.add_record(group, (member, array), &set, placement.length, mark);
        self.order += 1;
        Ok(())
    }

    /// A group has no gaps, so a superseded block keeps a record. It has no cells.
    fn add_unlisted(&mut self, member: usize, array: &StoredArray, number: usize) {
        let ((group, record), placement) = (self.records[number], &self.log.placements()[number]);
        let axes: Vec<Axis> = array.shape.iter().map(|&shape| [0, shape, 0]).collect();
        let bounds = array.bounds(placement);
        let set = self.characteristics(array, &axes, &bounds, record, placement);
        let mark = Mark { order: Mark::UNLISTED, ..Mark::default() };
        self.add_record(group, (member, array), &set, placement.length, mark);
    }

    fn characteristics<'b>(
        &self,
        array: &StoredArray,
        axes: &'b [Axis],
        bounds: &'b [Scalar; 2],
        record: u64,
        placement: &Placement,
    ) -> Characteristics<'b> {
        Characteristics {
            step: self.step,
            file: placement.lane as u32,
            axes: bytemuck::cast_slice(axes),
            value: None,
            bounds: array.kind.has_ranges.then(|| [bounds[0].as_bytes(), bounds[1].as_bytes()]),
            record,
            payload: Some(placement.offset),
            operation: None,
        }
    }

    fn add_record(
        &mut self,
        group: usize,
        (member, array): (usize, &StoredArray),
        set: &Characteristics<'_>,
        length: u64,
        mark: Mark,
    ) {
        let variable = (member, array.path.as_str(), Type::Number(array.kind.datatype));
        let group = &mut self.groups[group];
        group.patches.add(set.record, |out| BlockHead::encode(variable, set, length, mark, out));
        group.blocks += 1;
    }

    /// Adds the attributes, and closes the groups.
    fn finish(mut self, step: &Step<'_>) -> Result<(Vec<Group>, EncodedStep)> {
        let (mut records, mut name) = (vec![0; ATTRIBUTES_HEAD], String::new());
        let count = step.attributes.list.len();
        records.reserve(128 * count);
        for (member, (parts, value)) in step.attributes.list.iter().enumerate() {
            name.clear();
            name.extend(*parts);
            if name.len() > MAX_STRING {
                Bp4Writer::check_path(&name)?;
            }
            let record = AttributeRecord::of(name.as_bytes(), value);
            record.list(
                self.step,
                0,
                self.groups[0].end + records.len() as u64,
                &mut self.metadata.attributes,
            );
            record.encode(member, &mut records);
        }
        for group in &self.groups {
            self.metadata.add_group(OUR_NAME, false, group.lane as u32, self.step, group.start);
        }
        let metadata = self.metadata.finish(true);

        let places = self.groups.iter().flat_map(|group| [group.lane as u64, group.start]);
        let receipt: Vec<u64> = [xxh3_64(&metadata.bytes)].into_iter().chain(places).collect();
        AttributeRecord::of(RECEIPT, &receipt.into()).encode(count, &mut records);
        self.groups[0].close(self.step, count + 1, records);
        for group in &mut self.groups[1..] {
            group.close(self.step, 0, vec![0; ATTRIBUTES_HEAD]);
        }
        Ok((self.groups, metadata))
    }
}
