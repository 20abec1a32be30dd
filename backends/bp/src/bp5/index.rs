//! `md.idx`: a header, then records that say where each step is. Writing one makes its step visible.

use std::path::Path;
use std::sync::Arc;

use openpmd_core::{Error, Result};

use crate::bytes::{Append, Bytes, Malformed, Parsed, numbers};

pub(super) const HEADER_LENGTH: usize = 64;
/// The major and minor version of the ADIOS2 that wrote the file, each added to the character 0.
const ADIOS_VERSION: usize = 32;
const BYTE_ORDER: usize = 36;
const VERSION: usize = 37;
const MINOR_VERSION: usize = 38;
pub(super) const ACTIVE_FLAG: usize = 39;
const COLUMN_MAJOR: usize = 40;
const FLATTEN_STEPS: usize = 41;

/// A kind byte and the length of the body.
const RECORD_HEAD: usize = 9;

#[derive(Clone, Default)]
pub(super) struct Index {
    pub(super) is_active: bool,
    pub(super) layout: Layout,
    pub(super) steps: Vec<StepLocation>,
    /// The length of the header and the records up to the last step.
    pub(super) length: u64,
    /// Why the records after that were not read, unless they merely end early.
    pub(super) damage: Option<Malformed>,
}

/// The header's fields that change what the steps mean.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub(super) is_column_major: bool,
    pub(super) flattens_steps: bool,
    pub(super) adios_version: (u8, u8),
}

#[derive(Clone)]
pub(super) struct StepLocation {
    /// In `md.0`.
    pub(super) position: u64,
    pub(super) size: u64,
    /// In `md.idx`, if it was read from there.
    pub(super) record_end: u64,
    /// The subfile of each writer.
    pub(super) subfiles: Arc<[u64]>,
    /// For each writer: the position and size of each mid-step flush, then the position of the rest.
    pub(super) data: Arc<[u64]>,
}

impl StepLocation {
    /// Stands for a step that neither the index nor a seal describes. Reading it fails.
    pub(super) fn unknown(position: u64) -> Self {
        Self { position, size: 0, record_end: 0, subfiles: [0].into(), data: [0].into() }
    }

    pub(super) fn is_unknown(&self) -> bool {
        self.size == 0
    }

    /// In `md.0`.
    pub(super) fn end(&self) -> u64 {
        self.position.saturating_add(self.size)
    }

    /// The position in its subfile of a writer's bytes, which `location` counts across its flushes.
    pub(super) fn data_position(&self, writer: usize, mut location: u64) -> u64 {
        let count = self.data.len() / self.subfiles.len();
        let words = &self.data[writer * count..][..count];
        for flush in words.chunks_exact(2) {
            if location < flush[1] {
                return flush[0].saturating_add(location);
            }
            location -= flush[1];
        }
        words[count - 1].saturating_add(location)
    }

    /// Appends the records of this step.
    pub(super) fn encode(&self, with_writer_map: bool, out: &mut Vec<u8>) {
        let mut record = |kind: u8, head: [u64; 3], rest: &[u64]| {
            out.push(kind);
            out.put(8 * (head.len() + rest.len()));
            head.iter().chain(rest).for_each(|&word| out.put(word));
        };
        if with_writer_map {
            let subfile_count = self.subfiles.iter().max().map_or(0, |last| last.saturating_add(1));
            record(b'w', [self.subfiles.len() as u64, subfile_count, subfile_count], &self.subfiles);
        }
        let flushes = self.data.len() / self.subfiles.len() / 2;
        record(b's', [self.position, self.size, flushes as u64], &self.data);
    }
}

impl Index {
    pub(super) fn is_version_5(bytes: &[u8]) -> bool {
        bytes.get(VERSION) == Some(&5)
    }

    /// A file that is still without its header has no steps.
    pub(super) fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let Some(header) = bytes.get(..HEADER_LENGTH) else { return Ok(Self::default()) };
        if !Self::is_version_5(header) {
            return Err(Error::damaged(path, "its header", "it does not say BP5"));
        }
        if header[MINOR_VERSION] != 2 {
            let reason =
                format!("BP5 minor version {} is unknown; ADIOS2 2.9 to 2.12 write 2", header[MINOR_VERSION]);
            return Err(Error::unsupported(path.display(), reason));
        }
        if header[BYTE_ORDER] != 0 {
            return Err(Error::unsupported(path.display(), "big-endian BP5 files cannot be read"));
        }
        let layout = Layout {
            is_column_major: header[COLUMN_MAJOR] != b'n',
            flattens_steps: header[FLATTEN_STEPS] != 0,
            adios_version: (
                header[ADIOS_VERSION].wrapping_sub(b'0'),
                header[ADIOS_VERSION + 1].wrapping_sub(b'0'),
            ),
        };
        let mut index = Self {
            is_active: header[ACTIVE_FLAG] != 0,
            layout,
            length: HEADER_LENGTH as u64,
            ..Self::default()
        };
        index.damage = index.parse_records(&bytes[HEADER_LENGTH..]).err();
        Ok(index)
    }

    /// Adds the steps in `bytes`, which follow the last known one.
    pub(super) fn parse_records(&mut self, bytes: &[u8]) -> Parsed<()> {
        let (start, mut position) = (self.length, 0);
        let mut subfiles = self.steps.last().map(|last| last.subfiles.clone()).unwrap_or_default();
        while let Ok(body) =
            bytes.number(position + 1).and_then(|length| bytes.part(position + RECORD_HEAD, length))
        {
            let kind = bytes[position];
            position += RECORD_HEAD + body.len();
            match kind {
                b'w' => {
                    let map = body.items(24, body.number(0)?, 8)?;
                    if map.len() + 24 != body.len() {
                        return Err(Malformed("a record has a wrong length"));
                    }
                    subfiles = numbers(map).collect();
                }
                b's' => {
                    let words_per_writer = body.number::<usize>(16)?.saturating_mul(2).saturating_add(1);
                    let data = body.items(24, subfiles.len(), words_per_writer.saturating_mul(8))?;
                    if subfiles.is_empty() || data.len() + 24 != body.len() {
                        return Err(Malformed("a step does not match its writers"));
                    }
                    let (subfiles, data) = (subfiles.clone(), numbers(data).collect());
                    self.steps.push(StepLocation {
                        position: body.number(0)?,
                        size: body.number(8)?,
                        record_end: start + position as u64,
                        subfiles,
                        data,
                    });
                    self.length = start + position as u64;
                }
                1.. if body.is_empty() => {}
                _ => return Err(Malformed("a record is of an unknown kind")),
            }
        }
        // What is left is a record that a killed writer tore, unless its own counts belie its length.
        let rest = &bytes[position..];
        let words = match rest.first() {
            Some(b'w') => rest.number::<usize>(RECORD_HEAD).ok(),
            Some(b's') => (rest.number::<usize>(RECORD_HEAD + 16).ok())
                .map(|flushes| flushes.saturating_mul(2).saturating_add(1).saturating_mul(subfiles.len())),
            _ => None,
        };
        if words.is_some_and(|words| rest.number(1).ok() != Some(words.saturating_add(3).saturating_mul(8))) {
            return Err(Malformed("a record has a wrong length"));
        }
        Ok(())
    }

    pub(super) fn encode_header() -> Vec<u8> {
        // Readers take this for the ADIOS2 version whose conventions apply: 2.11.0, one character per number.
        let mut header = b"ADIOS-BP v2.;.0 Index Table\0\0\0\0\x002;0".to_vec();
        header.resize(HEADER_LENGTH, 0);
        (header[VERSION], header[MINOR_VERSION]) = (5, 2);
        header[COLUMN_MAJOR] = b'n';
        header
    }
}
