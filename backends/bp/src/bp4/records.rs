//! The records of a data file: process groups, each with its blocks and then its attributes.
//!
//! No reader needs them, but they say all that the metadata does, so that it can be rebuilt.

use openpmd_core::Attribute;

use super::characteristics::{Axis, Characteristics, Owner};
use super::cursor::{Cursor, Fields, MAX_STRING};
use super::entries::order_flag;
use super::step::IndexBuilder;
use super::types::Type;
use crate::bytes::{Append, Malformed, Parsed};

pub(super) const GROUP_START: [u8; 4] = *b"[PGI";
pub(super) const GROUP_END: [u8; 4] = *b"PGI]";
pub(super) const BLOCK_START: [u8; 4] = *b"[VMD";
const BLOCK_END: [u8; 4] = *b"VMD]";
pub(super) const ATTRIBUTE_START: [u8; 4] = *b"[AMD";
const ATTRIBUTE_END: [u8; 4] = *b"AMD]";

/// A record's length is counted from the end of its first tag.
pub(super) const TAG: usize = 4;

/// Our process groups have this name, where ADIOS2 puts that of its IO object.
pub(super) const OUR_NAME: &[u8] = b"openpmd-rs";

/// The last attribute in our first data file, which no index lists. It holds the checksum of the step's
/// metadata, and the file and position of each of its process groups.
pub(super) const RECEIPT: &[u8] = b"__openpmd_receipt";

const POSIX_TRANSPORT: u8 = 2;

/// What a process group begins with.
pub(super) struct GroupHead {
    pub(super) name: Vec<u8>,
    pub(super) is_column_major: bool,
    pub(super) step: u32,
}

impl GroupHead {
    /// The most bytes that ours take.
    pub(super) const MAX_LENGTH: usize = 53 + OUR_NAME.len();

    pub(super) fn length_of_ours(step: u32) -> usize {
        Self::MAX_LENGTH - (u32::MAX.ilog10() - step.ilog10()) as usize
    }

    /// The three positions are relative to the group's own.
    pub(super) fn encode_ours(step: u32, blocks: usize, blocks_end: u64, end: u64, out: &mut Vec<u8>) {
        out.put(GROUP_START);
        out.put(end - TAG as u64);
        out.push(b'n');
        out.put_string(OUR_NAME);
        out.put(0u32);
        out.put_string(step.to_string().as_bytes());
        out.put(step);
        out.push(1);
        out.put_string(&[POSIX_TRANSPORT, 0, 0]);
        out.put(blocks as u32);
        out.put(blocks_end - Self::length_of_ours(step) as u64);
    }

    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Parsed<Self> {
        cursor.expect(GROUP_START)?;
        cursor.number::<u64>()?;
        let (is_column_major, name) = (order_flag(cursor.number()?)?, cursor.string()?.into());
        cursor.number::<u32>()?;
        let (spelt, step) = (cursor.string()?, cursor.number::<u32>()?);
        if spelt != step.to_string().as_bytes() {
            return Err(Malformed("a process group disagrees with itself on its step"));
        }
        // The transports, then the number and length of the blocks.
        cursor.number::<u8>()?;
        cursor.string()?;
        cursor.take(12)?;
        Ok(Self { name, is_column_major, step })
    }
}

/// What we add to a block's record, as text at the end of its padding.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    /// The block's place among all blocks of the step's metadata.
    pub(super) order: u32,
    pub(super) rank: u32,
    pub(super) checksum: Option<u32>,
    /// Only for a block with an operator: the number of the store that it is a tile of.
    pub(super) store: Option<u32>,
}

impl Mark {
    const LENGTH: usize = 32;

    /// The order of a record that only takes up the space of a superseded block. No index lists it.
    pub(super) const UNLISTED: u32 = u32::MAX;

    fn encode(self, out: &mut Vec<u8>) {
        let hex = |number: u32| {
            std::array::from_fn::<u8, 8, _>(|digit| {
                b"0123456789abcdef"[(number >> (28 - 4 * digit)) as usize & 15]
            })
        };
        let fields = [Some(self.order), Some(self.rank), self.checksum, self.store];
        out.put(fields.map(|field| field.map_or([b'-'; 8], hex)));
    }

    fn parse(padding: &[u8]) -> Option<Self> {
        let fields: [[u8; 8]; 4] = bytemuck::cast(*padding.last_chunk::<{ Self::LENGTH }>()?);
        let [order, rank, checksum, store] =
            fields.map(|digits| u32::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok());
        Some(Self { order: order?, rank: rank?, checksum, store })
    }
}

/// What precedes the values of a block.
#[derive(Clone)]
pub(super) struct BlockHead {
    /// Of the whole record; 0 where ADIOS2 let its caller fill in the values.
    pub(super) length: u64,
    pub(super) name: Vec<u8>,
    pub(super) kind: Type,
    pub(super) axes: Vec<Axis>,
    pub(super) bounds: Option<[Vec<u8>; 2]>,
    pub(super) mark: Option<Mark>,
}

impl BlockHead {
    /// The most bytes by which one of ours can be made longer.
    pub(super) const MAX_PADDING: usize = u8::MAX as usize - Mark::LENGTH - TAG;

    /// Without padding. `bound_size` is that of the minimum, if there is one.
    pub(super) fn least_length(name: &str, rank: usize, bound_size: Option<usize>) -> usize {
        // Up to the axes, the head of the set, and the padding's length and tag.
        25 + 5 + 5 + name.len() + 27 * rank + bound_size.map_or(0, |size| 3 + 2 * size) + Mark::LENGTH
    }

    /// Appends the bytes from `set.record` up to `set.payload`, where `length` bytes of values follow.
    pub(super) fn encode(
        (member, name, kind): (usize, &str, Type),
        set: &Characteristics<'_>,
        length: u64,
        mark: Mark,
        out: &mut Vec<u8>,
    ) {
        let head_length = (set.payload.unwrap_or_default() - set.record) as usize;
        let end = out.len() + head_length;
        out.put(BLOCK_START);
        out.put((head_length - TAG) as u64 + length);
        out.put(member as u32);
        out.put_string(name.as_bytes());
        out.put([b'K', 0, kind.code(), b'n', set.axes().len() as u8]);
        out.put(27 * set.axes().len() as u16);
        for number in set.axes().flatten() {
            out.push(b'n');
            out.put(number);
        }
        set.encode_bounds(out);
        out.push(u8::try_from(end - out.len() - 1).expect("the margins keep the padding short"));
        out.resize(end - Mark::LENGTH - TAG, 0);
        mark.encode(out);
        out.put(BLOCK_END);
    }

    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Parsed<Self> {
        cursor.expect(BLOCK_START)?;
        let (length, _member, name) = (cursor.number()?, cursor.number::<u32>()?, cursor.string()?.into());
        let [_, _, code, _, _] = cursor.number::<[u8; 5]>()?;
        let kind = Type::of_code(code)?;
        let read_axis = |fields: &mut Cursor<'_>| {
            let mut number = || fields.take(1).and_then(|_| fields.number());
            Ok([number()?, number()?, number()?])
        };
        let axes: Vec<Axis> = Cursor::new(cursor.string()?).each(read_axis).collect::<Parsed<_>>()?;
        if axes.len() > u8::MAX.into() {
            return Err(Malformed("a block has too many axes"));
        }
        let set = Characteristics::parse(cursor, kind, Owner::Variable)?;
        let padding =
            cursor.counted::<u8>()?.strip_suffix(&BLOCK_END).ok_or(Malformed("a block lacks its tag"))?;
        let bounds = set.bounds.map(|bounds| bounds.map(Vec::from));
        Ok(Self { length, name, kind, axes, bounds, mark: Mark::parse(padding) })
    }
}

pub(super) struct AttributeRecord<'a> {
    pub(super) name: &'a [u8],
    pub(super) kind: Type,
    /// The strings, or all numbers as one item.
    pub(super) items: Vec<&'a [u8]>,
}

impl<'a> AttributeRecord<'a> {
    pub(super) fn of(name: &'a [u8], value: &'a Attribute) -> Self {
        let texts = || value.texts().unwrap_or_default().iter().map(String::as_bytes).collect();
        let (kind, items) = match (value.raw(), value) {
            (Some((datatype, bytes)), _) => (Type::Number(datatype), vec![bytes]),
            (None, Attribute::Text(_)) => (Type::Text, texts()),
            (None, _) => (Type::Texts, texts()),
        };
        Self { name, kind, items }
    }

    pub(super) fn encode(&self, member: usize, out: &mut Vec<u8>) {
        out.put(ATTRIBUTE_START);
        let start = out.len();
        out.put([0, member as u32]);
        out.put_string(self.name);
        out.put([0, 0, b'n', self.kind.code()]);
        let is_list = self.kind == Type::Texts;
        if is_list {
            out.put(self.items.len() as u32);
        }
        for item in &self.items {
            out.put(item.len() as u32 + u32::from(is_list));
            out.extend_from_slice(item);
            out.extend(is_list.then_some(0));
        }
        out.put(ATTRIBUTE_END);
        let length = out.len() - start;
        out.set(start, length as u32);
    }

    pub(super) fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let mut cursor = Cursor::new(bytes);
        cursor.expect(ATTRIBUTE_START)?;
        let (_, name, [_, _, _, code]) = (cursor.take(8)?, cursor.string()?, cursor.number::<[u8; 4]>()?);
        let kind = Type::of_code(code)?;
        let count = if kind == Type::Texts { cursor.number()? } else { 1u32 };
        let item = |_| {
            let item = cursor.counted::<u32>()?;
            let item = item.strip_suffix(b"\0").filter(|_| kind == Type::Texts).unwrap_or(item);
            let fits = match kind {
                Type::Number(datatype) => item.len().is_multiple_of(datatype.size()),
                _ => item.len() <= MAX_STRING,
            };
            if fits { Ok(item) } else { Err(Malformed("an attribute has the wrong size")) }
        };
        let items = (0..count).map(item).collect::<Parsed<_>>()?;
        cursor.expect(ATTRIBUTE_END)?;
        Ok(Self { name, kind, items })
    }

    /// Adds the attribute, whose record is at `position` of a data file, to an index.
    pub(super) fn list(&self, step: u32, file: u32, position: u64, index: &mut IndexBuilder) {
        let mut strings = Vec::new();
        let (count, value) = if let Type::Number(datatype) = self.kind {
            (self.items[0].len() / datatype.size(), self.items[0])
        } else {
            self.items.iter().for_each(|text| strings.put_string(text));
            (self.items.len(), &strings[..])
        };
        index.begin(self.name, self.kind);
        index.add(&Characteristics {
            step,
            file,
            axes: bytemuck::bytes_of::<Axis>(&[count, 0, 0]),
            value: Some(value),
            record: position,
            payload: Some(position + 18 + self.name.len() as u64),
            ..Characteristics::default()
        });
    }
}
