//! Splitting the header of an object into its messages.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{MAX_STRUCTURE, RawFile, too_large};
use crate::library::Outcome;
use crate::structures::header::CONTINUATION;

const MALFORMED: &str = "its header is malformed";

/// Most headers begin with a shorter chunk.
const FIRST_READ: u64 = 512;

/// Zeros read as messages that are only padding, and the library makes an entry for each.
const MAX_PADDINGS: usize = 1 << 16;

/// Version 2 has a signature before the messages of a further chunk, and a checksum after those of each.
const SIGNATURE: usize = 4;
const CHECKSUM: usize = 4;

pub(crate) struct Header {
    /// Version 2 has, and version 1 has not.
    pub(super) has_checksums: bool,
    /// Each with its address.
    chunks: Vec<(u64, Vec<u8>)>,
    /// In the library's order, without those that are only padding.
    messages: Vec<Place>,
}

struct Place {
    kind: u8,
    flags: u8,
    chunk: usize,
    content: Range<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    pub(super) kind: u8,
    /// Whether the content only tells where the message is stored.
    pub(super) is_shared: bool,
    pub(super) content: &'a [u8],
}

/// What a header says about itself.
struct Prefix {
    has_checksums: bool,
    /// Those of the first chunk, counted from the start of the header.
    messages: Range<usize>,
    /// The bytes between the flags of a message and its content.
    message_gap: usize,
}

impl Header {
    /// Whether the library would go on to decode these bytes as a header.
    pub(crate) fn may_begin_with(bytes: &[u8]) -> bool {
        bytes.starts_with(&[1]) || bytes.starts_with(b"OHDR")
    }

    /// `start` holds its first bytes, if they are at hand.
    pub(crate) fn read(file: RawFile<'_>, address: u64, start: &[u8]) -> Outcome<Self> {
        let mut first = if start.is_empty() { file.read_up_to(address, FIRST_READ)? } else { start.into() };
        let prefix = Prefix::parse(file, &first).ok_or(MALFORMED)?;
        let (before, after) = if prefix.has_checksums { (SIGNATURE, CHECKSUM) } else { (0, 0) };
        let mut total = prefix.messages.end.saturating_add(after) as u64;
        if total > first.len() as u64 {
            first = file.read(address, total)?;
        }
        first.truncate(total as usize);

        let mut this = Self {
            has_checksums: prefix.has_checksums,
            chunks: vec![(address, first)],
            messages: Vec::new(),
        };
        let (mut chunk, mut seen) = (0, BTreeSet::from([address]));
        while let Some((_, bytes)) = this.chunks.get(chunk) {
            let start = if chunk == 0 { prefix.messages.start } else { before };
            let found = prefix.split(file, chunk, &bytes[..bytes.len() - after], start).ok_or(MALFORMED)?;
            for place in found.iter().filter(|place| place.kind == CONTINUATION) {
                let mut cursor = file.cursor(this.message(place).content);
                let (address, length) = (cursor.address().zip(cursor.length()))
                    .filter(|&(address, length)| length > (before + after) as u64 && seen.insert(address))
                    .ok_or(MALFORMED)?;
                total = total.saturating_add(length);
                if total > MAX_STRUCTURE {
                    return Err(too_large("its header", MAX_STRUCTURE));
                }
                this.chunks.push((address, file.read(address, length)?));
            }
            this.messages.extend(found);
            chunk += 1;
        }
        Ok(this)
    }

    /// The addresses that its chunks take.
    pub(crate) fn chunks(&self) -> impl Iterator<Item = Range<u64>> {
        self.chunks.iter().map(|(address, bytes)| *address..address + bytes.len() as u64)
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.messages.iter().map(|place| self.message(place))
    }

    /// The message of that kind which the library goes by.
    pub(super) fn first(&self, kind: u8) -> Option<Message<'_>> {
        self.messages().find(|message| message.kind == kind)
    }

    fn message(&self, place: &Place) -> Message<'_> {
        let content = &self.chunks[place.chunk].1[place.content.clone()];
        Message { kind: place.kind, is_shared: place.flags & 2 != 0, content }
    }
}

impl Prefix {
    fn parse(file: RawFile<'_>, bytes: &[u8]) -> Option<Self> {
        let mut cursor = file.cursor(bytes);
        let has_checksums = !bytes.starts_with(&[1]);
        let (length, message_gap) = if has_checksums {
            cursor.expect(b"OHDR\x02")?;
            let flags = cursor.u8()?;
            let optional = |flag: u8, length: usize| if flags & flag == 0 { 0 } else { length };
            // Its times, and its limits for attributes. Messages may have their order of creation.
            cursor.skip(optional(0x20, 16) + optional(0x10, 4))?;
            (cursor.number(1 << (flags & 3))?, optional(0x04, 2))
        } else {
            cursor.skip(8)?;
            let length = cursor.u32()?;
            cursor.skip(4)?;
            (length, 3)
        };
        let start = bytes.len() - cursor.rest.len();
        Some(Self { has_checksums, messages: start..start.checked_add(length as usize)?, message_gap })
    }

    /// The messages of a chunk, which begin at `start`.
    fn split(&self, file: RawFile<'_>, chunk: usize, bytes: &[u8], start: usize) -> Option<Vec<Place>> {
        let (mut cursor, mut places) = (file.cursor(bytes.get(start..)?), Vec::new());
        // Version 2 may end in a gap that is too short for a message.
        let (kind_width, longest_gap) = if self.has_checksums { (1, 3 + self.message_gap) } else { (2, 0) };
        let mut paddings = 0;
        while cursor.rest.len() > longest_gap {
            let (kind, length, flags) = (cursor.number(kind_width)?, cursor.u16()?, cursor.u8()?);
            super::require(self.has_checksums || length.is_multiple_of(8))?;
            cursor.skip(self.message_gap + length)?;
            let end = bytes.len() - cursor.rest.len();
            if let Ok(kind @ 1..) = u8::try_from(kind) {
                places.push(Place { kind, flags, chunk, content: end - length..end });
            } else {
                paddings += 1;
                super::require(paddings < MAX_PADDINGS)?;
            }
        }
        Some(places)
    }
}
