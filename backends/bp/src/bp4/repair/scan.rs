//! Walking the records of the data files, without reading the values between them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use openpmd_core::{Context, DataFile, Error, IoContext, Result, Storage, volume};

use crate::bp4::cursor::Cursor;
use crate::bp4::header;
use crate::bp4::records::{
    ATTRIBUTE_START, AttributeRecord, BLOCK_START, BlockHead, GROUP_END, GROUP_START, GroupHead, OUR_NAME,
    TAG,
};
use crate::bp4::types::Type;
use crate::bp4::variables::LOCAL_VALUE;
use crate::bytes::{Malformed, Parsed};

/// Nearly every head fits the first. The second has room for the longest name and the most sub-block ranges.
const WINDOWS: [u64; 2] = [1 << 10, 256 << 10];

const SEARCH_WINDOW: u64 = 64 << 10;

/// Enough of an array's stored bytes to tell their operator.
const OPERATOR_HEADER: u64 = 4;

/// The process groups of all data files.
#[derive(Default)]
pub(super) struct Survey {
    /// The whole ones by step, in the order of their files and positions.
    pub(super) groups: BTreeMap<u32, Vec<Group>>,
    /// The steps of which ADIOS2 wrote a group that is not whole.
    pub(super) broken: BTreeSet<u32>,
    last_step: u32,
    last_foreign_step: u32,
}

pub(super) struct Group {
    pub(super) head: GroupHead,
    pub(super) file: u32,
    pub(super) position: u64,
    pub(super) blocks: Vec<FoundBlock>,
    /// The position and bytes of each record.
    pub(super) attributes: Vec<(u64, Vec<u8>)>,
}

#[derive(Clone)]
pub(super) struct FoundBlock {
    pub(super) head: BlockHead,
    pub(super) record: u64,
    pub(super) payload: u64,
    pub(super) raw_length: u64,
    pub(super) stored_length: u64,
    pub(super) is_value: bool,
    /// All of a single value, or the first bytes of an array.
    pub(super) start: Vec<u8>,
}

impl Group {
    pub(super) fn is_ours(&self) -> bool {
        self.head.name == OUR_NAME
    }
}

impl Survey {
    pub(super) fn take(folder: &Path, context: &Context) -> Result<Self> {
        let mut files = BTreeMap::new();
        for entry in folder.read_dir().at(folder)? {
            let entry = entry.at(folder)?;
            let number =
                entry.file_name().to_str().and_then(|name| name.strip_prefix("data.")?.parse::<u32>().ok());
            files.extend(number.map(|number| (number, entry.path())));
        }
        let mut survey = Self::default();
        for (number, path) in files {
            let file = DataFile::new(path, context);
            survey.add_file(
                number,
                Scanner { length: file.length()?, file, position: header::LENGTH as u64 },
            )?;
        }
        Ok(survey)
    }

    /// From 1, or 0 if there is none.
    pub(super) fn last_step(&self) -> usize {
        self.last_step as usize
    }

    pub(super) fn has_foreign_steps_after(&self, step: u32) -> bool {
        self.last_foreign_step > step
    }

    /// A writer that was killed leaves bytes that are no records, and the next one appends after them.
    fn add_file(&mut self, file: u32, mut scanner: Scanner) -> Result<()> {
        while scanner.seek_group()? {
            let position = scanner.position;
            let Some(head) = unless_damaged(scanner.head(GroupHead::parse))? else {
                scanner.position += 1;
                continue;
            };
            let mut group = Group { head, file, position, blocks: Vec::new(), attributes: Vec::new() };
            let (step, is_whole) = (group.head.step, unless_damaged(scanner.fill(&mut group))?.is_some());
            self.last_step = self.last_step.max(step);
            if !group.is_ours() {
                self.last_foreign_step = self.last_foreign_step.max(step);
                self.broken.extend((!is_whole).then_some(step));
            }
            if is_whole {
                self.groups.entry(step).or_default().push(group);
            }
        }
        Ok(())
    }
}

fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Damaged { .. }) => Ok(None),
        result => result.map(Some),
    }
}

struct Scanner {
    file: DataFile,
    length: u64,
    position: u64,
}

impl Scanner {
    fn peek(&self, most: u64) -> Result<Vec<u8>> {
        self.file.read_vec(self.position, most.min(self.length - self.position))
    }

    fn damaged(&self, reason: Malformed) -> Error {
        reason.at(self.file.path(), format_args!("byte {}", self.position))
    }

    fn is_at(&self, tag: [u8; TAG]) -> Result<bool> {
        Ok(self.peek(TAG as u64)? == tag)
    }

    /// Moves on to the next tag of a group, if there is one.
    fn seek_group(&mut self) -> Result<bool> {
        while self.position + (TAG as u64) < self.length {
            if self.is_at(GROUP_START)? {
                return Ok(true);
            }
            let window = self.peek(SEARCH_WINDOW)?;
            let found = window.windows(TAG).position(|bytes| bytes == GROUP_START);
            self.position += found.unwrap_or(window.len() + 1 - TAG) as u64;
        }
        Ok(false)
    }

    /// Passes over something whose length shows only when it is parsed.
    fn head<T>(&mut self, parse: impl Fn(&mut Cursor<'_>) -> Parsed<T>) -> Result<T> {
        let attempt = |window| {
            let bytes = self.peek(window)?;
            let mut cursor = Cursor::new(&bytes);
            parse(&mut cursor).map(|head| (head, cursor.position)).map_err(|reason| self.damaged(reason))
        };
        let (head, length) = attempt(WINDOWS[0]).or_else(|_| attempt(WINDOWS[1]))?;
        self.position += length as u64;
        Ok(head)
    }

    /// The counts and lengths of a group's lists are not to be trusted, so this goes by the tags.
    fn fill(&mut self, group: &mut Group) -> Result<()> {
        while self.is_at(BLOCK_START)? {
            group.blocks.push(self.block()?);
        }
        self.head(|cursor| cursor.take(12).map(drop))?;
        while self.is_at(ATTRIBUTE_START)? {
            let start = self.peek(8)?;
            let [_, length]: [u32; 2] =
                Cursor::new(&start).number().map_err(|reason| self.damaged(reason))?;
            let record = self.file.read_vec(self.position, TAG as u64 + u64::from(length))?;
            AttributeRecord::parse(&record).map_err(|reason| self.damaged(reason))?;
            let position = self.position;
            self.position += record.len() as u64;
            group.attributes.push((position, record));
        }
        self.head(|cursor| cursor.expect(GROUP_END))
    }

    fn block(&mut self) -> Result<FoundBlock> {
        let record = self.position;
        let head = self.head(BlockHead::parse)?;
        let payload = self.position;
        let counts: Vec<usize> = head.axes.iter().map(|axis| axis[0]).collect();
        let is_value = head.axes.iter().all(|axis| axis[1] == LOCAL_VALUE);
        let raw_length = match head.kind {
            Type::Number(datatype) => volume(&counts).and_then(|cells| cells.checked_mul(datatype.size())),
            _ => Cursor::new(&self.peek(2)?).number::<u16>().ok().map(|length| usize::from(length) + 2),
        };
        let stored_length = match head.length {
            0 => raw_length.map(|length| length as u64),
            length => length.checked_sub(payload - record - TAG as u64),
        };
        let (Some(raw_length), Some(stored_length)) = (raw_length, stored_length) else {
            return Err(self.damaged(Malformed("a block has no length")));
        };
        self.file.require(payload.saturating_add(stored_length))?;
        let start =
            self.peek(if is_value { raw_length as u64 } else { OPERATOR_HEADER }.min(stored_length))?;
        self.position += stored_length;
        Ok(FoundBlock {
            head,
            record,
            payload,
            raw_length: raw_length as u64,
            stored_length,
            is_value,
            start,
        })
    }
}
