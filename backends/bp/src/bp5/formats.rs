//! `mmd.0`: the descriptions that the records in `md.0` refer to by ID.

use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use openpmd_core::engine::lock;
use openpmd_core::{DataFile, Result, Storage};

use super::ffs::{self, Description, FormatId};
use crate::bytes::{Append, Bytes, Malformed, Parsed};
use crate::seal;

/// Two lengths and the ID.
const HEAD: usize = 16 + size_of::<FormatId>();

pub(super) struct Formats {
    file: DataFile,
    places: Mutex<HashMap<FormatId, Range<u64>>>,
    /// The length of the whole records. A killed writer may have left part of another.
    pub(super) length: u64,
}

impl Formats {
    /// Finds the descriptions without reading them: ADIOS2 writes an ever longer one for each new name.
    pub(super) fn scan(file: DataFile) -> Result<Self> {
        let mut formats = Self { file, places: Mutex::default(), length: 0 };
        formats.length = formats.scan_from(0)?;
        Ok(formats)
    }

    /// Adds those after the first `length` bytes, and gives the end of the last.
    pub(super) fn scan_from(&self, mut length: u64) -> Result<u64> {
        let (file, mut places, end) = (&self.file, lock(&self.places), self.file.current_length()?);
        let mut head = [0; HEAD];
        while length + HEAD as u64 <= end {
            file.read_at(length, &mut head)?;
            let start = length + HEAD as u64;
            match (head.number::<usize>(0), head.number::<u64>(8), head.number(16)) {
                (Ok(12), Ok(size), Ok(id)) if size <= end - start => {
                    length = start + size;
                    places.insert(id, start..length);
                }
                _ => break,
            }
        }
        Ok(length)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = FormatId> {
        lock(&self.places).keys().copied().collect::<Vec<_>>().into_iter()
    }

    /// Reads and parses a description. That of a sealed step is held against the checksum in its ID.
    pub(super) fn parse<T>(
        &self,
        id: FormatId,
        is_sealed: bool,
        parse: impl FnOnce(&[u8]) -> Parsed<T>,
    ) -> Result<T> {
        let damaged = |reason: Malformed| reason.at(self.file.path(), "a format");
        let place = lock(&self.places)
            .get(&id)
            .cloned()
            .ok_or_else(|| damaged(Malformed("a step needs a format that is missing")))?;
        let bytes = self.file.read_vec(place.start, place.end - place.start)?;
        let description = ffs::trim_description(&bytes).map_err(damaged)?;
        if is_sealed && seal::differs(id, ffs::format_id(description)) {
            return Err(damaged(Malformed("it fails its checksum")));
        }
        parse(description).map_err(damaged)
    }

    pub(super) fn encode(description: &Description, out: &mut Vec<u8>) {
        out.put([description.id.len(), description.bytes.len()]);
        out.put(description.id);
        out.extend_from_slice(&description.bytes);
    }
}

/// The parsed formats of the last few steps. Steps either repeat a format or never use it again.
pub(super) struct FormatCache<K, T>(Mutex<HashMap<K, Arc<T>>>);

impl<K: Eq + Hash, T> FormatCache<K, T> {
    const CAPACITY: usize = 32;

    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn get(&self, key: K, parse: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(known) = lock(&self.0).get(&key) {
            return Ok(known.clone());
        }
        let parsed = Arc::new(parse()?);
        let mut cache = lock(&self.0);
        if cache.len() == Self::CAPACITY {
            cache.clear();
        }
        cache.insert(key, parsed.clone());
        Ok(parsed)
    }
}
