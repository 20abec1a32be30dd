//! The global heap, which holds strings of variable length. It has no checksum in any version of the format.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Format, RawFile};
use crate::library::Outcome;

/// The least that a collection takes.
const MIN_LENGTH: u64 = 4096;

const MALFORMED: &str = "its heap of strings is malformed";

impl Format {
    /// The bytes that stand for a string: its length, the address of its collection, and its number there.
    pub(crate) fn string_reference_size(self) -> usize {
        8 + self.address_width
    }
}

/// A part of the heap. Many objects share one, so what lies before any damage stays readable.
pub(crate) struct Collection {
    address: u64,
    bytes: Vec<u8>,
    objects: BTreeMap<u64, Range<usize>>,
    /// Whether the library could read it too.
    pub(super) is_whole: bool,
}

impl Collection {
    /// The string that `reference` stands for. `last` spares reading a collection again.
    pub(crate) fn string(file: RawFile<'_>, reference: &[u8], last: &mut Option<Self>) -> Outcome<Vec<u8>> {
        let mut cursor = file.cursor(reference);
        let mut parse = || Some((cursor.u32()?, cursor.address()?, cursor.u32()?));
        let (length, address, number) = parse().ok_or(MALFORMED)?;
        if length == 0 {
            return Ok(Vec::new());
        }
        let collection = match last.take().filter(|last| last.address == address) {
            Some(collection) => last.insert(collection),
            None => last.insert(Self::read(file, address)?),
        };
        Ok(collection.object(number).filter(|text| text.len() as u64 == length).ok_or(MALFORMED)?.into())
    }

    pub(super) fn read(file: RawFile<'_>, address: u64) -> Outcome<Self> {
        let mut bytes = file.read_up_to(address, MIN_LENGTH)?;
        let mut cursor = file.cursor(&bytes);
        let length = cursor.expect(b"GCOL\x01").and(cursor.skip(3)).and(cursor.length()).ok_or(MALFORMED)?;
        if length > MIN_LENGTH {
            bytes = file.read_up_to(address, length)?;
        }
        let mut this = Self { address, bytes, objects: BTreeMap::new(), is_whole: false };
        this.is_whole = this.list(file).is_some() && this.bytes.len() as u64 == length;
        Ok(this)
    }

    pub(super) fn object(&self, number: u64) -> Option<&[u8]> {
        self.objects.get(&number).map(|place| &self.bytes[place.clone()])
    }

    fn list(&mut self, file: RawFile<'_>) -> Option<()> {
        // That of the collection is as long as that of an object.
        let header = (8 + file.format.length_width).next_multiple_of(8);
        let mut start = header;
        while self.bytes.len().checked_sub(start)? >= header {
            let mut cursor = file.cursor(&self.bytes[start..]);
            let (number, (), length) = (cursor.number(2)?, cursor.skip(6)?, cursor.length()? as usize);
            // The free space comes last, and its length includes its header.
            if number == 0 {
                return super::require(length == self.bytes.len() - start);
            }
            start += header;
            let end = start.checked_add(length).filter(|&end| end <= self.bytes.len())?;
            self.objects.entry(number).or_insert(start..end);
            start = end.next_multiple_of(8);
        }
        Some(())
    }
}
