//! `md.idx`: a header, then a record that says where each step is. Writing one makes its step visible.

use std::path::Path;

use openpmd_core::{DataFile, Error, Probe, Result};

use super::header::{self, ACTIVE_FLAG};
use crate::bytes::{Append, numbers};
use crate::journal::{INDEX_FILE, METADATA_FILE, data_file};
use crate::repair::read_start;

type Record = [u64; 8];

pub(super) const TITLE: &str = "Index Table";

#[derive(Default)]
pub(super) struct Index {
    pub(super) is_active: bool,
    pub(super) steps: Vec<StepLocation>,
    /// Whether the records after those of `steps` make no sense.
    is_garbled: bool,
}

/// Positions in `md.0`, ascending.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct StepLocation {
    pub(super) groups: u64,
    pub(super) variables: u64,
    pub(super) attributes: u64,
    pub(super) end: u64,
    /// That of the attribute index if the step is sealed, or else 0.
    pub(super) checksum: u64,
}

impl StepLocation {
    /// Zeros, as a crash leaves them, read as three empty indices; but a step has a process group.
    pub(super) fn has_groups(&self) -> bool {
        self.variables - self.groups > super::entries::GROUP_INDEX_HEAD as u64
    }

    /// Appends the record of a step, counted from 0.
    pub(super) fn encode(&self, step: usize, out: &mut Vec<u8>) {
        let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let Self { groups, variables, attributes, end, checksum } = *self;
        out.put::<Record>([step as u64 + 1, 0, groups, variables, attributes, end, time, checksum]);
    }
}

impl Index {
    /// A file that is still without its header has no steps.
    pub(super) fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let Some((header, records)) = bytes.split_first_chunk() else { return Ok(Self::default()) };
        header::parse(header, path)?;
        let mut index = Self { is_active: header[ACTIVE_FLAG] != 0, ..Self::default() };
        for [step, _, groups, variables, attributes, end, _, checksum] in numbers::<Record>(records) {
            let follows = step == index.steps.len() as u64 + 1 && groups == index.metadata_length();
            if !follows || ![groups, variables, attributes, end].is_sorted() {
                index.is_garbled = true;
                break;
            }
            index.steps.push(StepLocation { groups, variables, attributes, end, checksum });
        }
        Ok(index)
    }

    /// Lists the steps that `md.0` holds, unless they are fewer. This serves an index that is damaged.
    pub(super) fn recover(&mut self, metadata: &DataFile) {
        let (mut found, length) = (Self::default(), metadata.length().unwrap_or(0));
        while let Ok(step) = super::step::locate(metadata, found.metadata_length())
            && step.has_groups()
            && step.end <= length
        {
            found.steps.push(step);
        }
        if found.steps.len() >= self.steps.len() {
            self.steps = found.steps;
        }
    }

    /// The end in `md.0` of the last listed step.
    pub(super) fn metadata_length(&self) -> u64 {
        self.steps.last().map_or(header::LENGTH as u64, |last| last.end)
    }

    /// That of the header and the listed steps.
    pub(super) fn length(&self) -> u64 {
        (header::LENGTH + self.steps.len() * size_of::<Record>()) as u64
    }

    /// What is wrong, given the length of `md.0`.
    pub(super) fn damage(&self, metadata_length: u64) -> Option<&'static str> {
        if self.is_garbled {
            return Some("a record makes no sense; `openpmd repair` can rebuild it");
        }
        let has_lost_steps = !self.is_active && metadata_length > self.metadata_length();
        has_lost_steps.then_some("it ends before the last step; `openpmd repair` can rebuild it")
    }
}

pub(super) fn probe(folder: &Path) -> Result<Probe> {
    let (path, metadata_path) = (folder.join(INDEX_FILE), folder.join(METADATA_FILE));
    let start = read_start(&path, (header::LENGTH + size_of::<Record>()) as u64)?;
    let says_bp4 = |path: &Path| {
        let start = read_start(path, header::LENGTH as u64)?.unwrap_or_default();
        Ok::<_, Error>(start.starts_with(b"ADIOS-BP") && header::is_version_4(&start))
    };
    if !start.as_ref().is_some_and(|start| header::is_version_4(start)) {
        // All that a writer leaves that dies at once. BP5 would have its formats beside them.
        let is_blank = start.as_ref().is_some_and(|start| start.iter().all(|&byte| byte == 0))
            && metadata_path.exists()
            && !folder.join(crate::bp5::FORMATS_FILE).exists();
        if !is_blank && !says_bp4(&metadata_path)? && !says_bp4(&data_file(folder, 0))? {
            return Ok(Probe::Foreign);
        }
    }
    let damaged = |reason| Error::damaged(folder, "its index", reason);
    let start = start.ok_or_else(|| damaged("it is lost; `openpmd repair` can rebuild it"))?;
    let index = Index::parse(&start, &path)?;
    if !index.steps.is_empty() || index.is_garbled {
        return Ok(if index.is_active { Probe::Active } else { Probe::Ready });
    }
    let damage = index.damage(metadata_path.metadata().map_or(0, |metadata| metadata.len()));
    damage.map_or(Ok(Probe::Unfinished), |reason| Err(damaged(reason)))
}
