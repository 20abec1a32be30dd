//! FFS, the self-describing serialisation of BP5's metadata: descriptions of C structs, and records of them.

use std::borrow::Cow;

use bytemuck::Pod;
use xxhash_rust::xxh3::xxh3_64;

use crate::bytes::{Append, Bytes, Malformed, Parsed};

pub(super) type FormatId = [u8; 12];

const DESCRIPTION_HEADER: usize = 8;
const STRUCT_HEADER: usize = 28;
const FIELD_LENGTH: usize = 16;
const OPTION_LIST: usize = 12;
const RECORD_HEADER: usize = 24;

/// The header of a record whose struct has no pointers, and so needs no length.
const FLAT_RECORD_HEADER: usize = 16;

/// The ID that we give a description. Readers take IDs as opaque, so ours double as checksums.
pub(super) fn format_id(description: &[u8]) -> FormatId {
    let words = description.len() >> 2;
    let mut id = [2, (words >> 16) as u8, (words >> 8) as u8, words as u8, 0, 0, 0, 0, 0, 0, 0, 0];
    id[4..].copy_from_slice(&xxh3_64(description).to_le_bytes());
    id
}

/// Lengths are split into two big-endian halves.
fn split_length(bytes: &[u8], high: usize) -> Parsed<usize> {
    let half = |offset| bytes.number(offset).map(u16::from_be_bytes).map(usize::from);
    Ok(half(0)? | half(high)? << 16)
}

/// A description without the padding after it.
pub(super) fn trim_description(bytes: &[u8]) -> Parsed<&[u8]> {
    bytes.part(0, split_length(bytes, 6)?)
}

/// The structs of a description; the record's own comes first.
pub(super) fn structs(description: &[u8]) -> Parsed<Vec<Struct<'_>>> {
    let mut position = DESCRIPTION_HEADER;
    let next = |_| {
        let rest = description.get(position..).unwrap_or_default();
        let bytes = rest.part(0, split_length(rest, 24)?)?;
        if bytes.number::<u8>(3)? != 0 || bytes.number::<u8>(16)? != 8 {
            return Err(Malformed("the metadata is from a big-endian or 32-bit machine"));
        }
        position += bytes.len();
        Ok(Struct(bytes))
    };
    (0..=description.number::<u8>(4)?).map(next).collect()
}

/// The description of one struct. Fields are parsed on demand: there may be thousands, of which a step uses few.
#[derive(Clone, Copy)]
pub(super) struct Struct<'a>(&'a [u8]);

pub(super) struct Field<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) type_name: Cow<'a, str>,
    pub(super) size: usize,
    pub(super) offset: usize,
}

impl<'a> Field<'a> {
    pub(super) fn new(
        name: impl Into<Cow<'a, str>>,
        type_name: impl Into<Cow<'a, str>>,
        size: usize,
        offset: usize,
    ) -> Self {
        Self { name: name.into(), type_name: type_name.into(), size, offset }
    }
}

impl<'a> Struct<'a> {
    fn word(self, offset: usize) -> Parsed<usize> {
        self.0.number::<u32>(offset).map(|word| word as usize)
    }

    pub(super) fn name(self) -> Parsed<Cow<'a, str>> {
        self.0.c_string(self.word(4)?)
    }

    /// The size of one instance.
    pub(super) fn size(self) -> Parsed<usize> {
        self.word(12)
    }

    pub(super) fn field(self, number: usize) -> Parsed<Field<'a>> {
        if number >= self.word(8)? {
            return Err(Malformed("a record refers to a field that its format lacks"));
        }
        let word = |index: usize| self.word(STRUCT_HEADER + number * FIELD_LENGTH + 4 * index);
        Ok(Field {
            name: self.0.c_string(word(0)?)?,
            type_name: self.0.c_string(word(1)?)?,
            size: word(2)?,
            offset: word(3)?,
        })
    }

    pub(super) fn fields(self) -> Parsed<Vec<Field<'a>>> {
        (0..self.word(8)?).map(|number| self.field(number)).collect()
    }
}

/// The offset of the field with this name.
pub(super) fn offset_of(fields: &[Field<'_>], name: &str) -> Parsed<usize> {
    let field = fields.iter().find(|field| field.name == name);
    field.map(|field| field.offset).ok_or(Malformed("a format lacks a field that BP5 requires"))
}

/// Builds a description, struct by struct.
pub(super) struct DescriptionBuilder {
    bytes: Vec<u8>,
    count: u8,
}

impl DescriptionBuilder {
    pub(super) fn new() -> Self {
        Self { bytes: vec![0, 0, 0, 2, 0, 0, 0, 0], count: 0 }
    }

    pub(super) fn add(&mut self, name: &str, size: usize, fields: &[Field<'_>]) {
        let strings_start = STRUCT_HEADER + fields.len() * FIELD_LENGTH;
        let mut strings = Vec::new();
        let mut intern = |text: &str| {
            let offset = strings_start + strings.len();
            strings.extend_from_slice(text.as_bytes());
            strings.push(0);
            offset
        };
        let name_offset = intern(name);
        let table: Vec<[usize; 4]> = fields
            .iter()
            .map(|field| [intern(&field.name), intern(&field.type_name), field.size, field.offset])
            .collect();
        strings.pad_to(4);
        let options = strings_start + strings.len();
        let length = options + OPTION_LIST;

        let out = &mut self.bytes;
        out.put((length as u16).to_be_bytes());
        out.put([2u8, 0]); // version, little-endian
        out.put([name_offset as u32, fields.len() as u32, size as u32]);
        out.put([8u8, STRUCT_HEADER as u8]); // pointer size
        out.put([2u16, options as u16]); // IEEE floats
        out.put([0u8, 8]); // alignment
        out.put(((length >> 16) as u16).to_be_bytes());
        out.put((options >> 16) as u16);
        table.iter().flatten().for_each(|&word| out.put(word as u32));
        out.extend(strings);
        out.put([0u8; OPTION_LIST]);
        self.count += 1;
    }

    pub(super) fn finish(mut self) -> Description {
        let length = self.bytes.len();
        self.bytes[0..2].copy_from_slice(&(length as u16).to_be_bytes());
        self.bytes[4] = self.count - 1;
        self.bytes[6..8].copy_from_slice(&((length >> 16) as u16).to_be_bytes());
        Description { id: format_id(&self.bytes), bytes: self.bytes }
    }
}

pub(super) struct Description {
    pub(super) id: FormatId,
    pub(super) bytes: Vec<u8>,
}

/// An instance of a struct, followed by what its pointers refer to. Pointers count from its start.
#[derive(Clone, Copy)]
pub(super) struct Record<'a>(pub(super) &'a [u8]);

impl<'a> Record<'a> {
    pub(super) fn format_of(block: &[u8]) -> Parsed<FormatId> {
        block.number(0)
    }

    /// The record in a block, which may go on after it.
    pub(super) fn new(block: &'a [u8]) -> Parsed<Self> {
        block.part(RECORD_HEADER, block.number(12)?).map(Self)
    }

    pub(super) fn without_pointers(block: &'a [u8], size: usize) -> Parsed<Self> {
        block.part(FLAT_RECORD_HEADER, size).map(Self)
    }

    pub(super) fn word(self, offset: usize) -> Parsed<usize> {
        self.0.number(offset)
    }

    /// The position of the `count` items that the pointer at `offset` refers to.
    pub(super) fn follow(self, offset: usize, count: usize, size: usize) -> Parsed<usize> {
        let target = self.word(offset)?;
        if target == 0 && count > 0 {
            return Err(Malformed("a list is missing"));
        }
        self.0.items(target, count, size).map(|_| target)
    }

    /// The bytes of those items.
    pub(super) fn items(self, offset: usize, count: usize, size: usize) -> Parsed<&'a [u8]> {
        self.0.items(self.follow(offset, count, size)?, count, size)
    }

    /// The same, for a field that the struct may lack or leave null.
    pub(super) fn optional_items(
        self,
        offset: Option<usize>,
        count: usize,
        size: usize,
    ) -> Parsed<Option<&'a [u8]>> {
        match offset {
            Some(offset) if self.word(offset)? != 0 => self.items(offset, count, size).map(Some),
            _ => Ok(None),
        }
    }

    pub(super) fn string(self, offset: usize) -> Parsed<Cow<'a, str>> {
        match self.word(offset)? {
            0 => Ok("".into()),
            target => self.0.c_string(target),
        }
    }
}

/// Appends a record to a buffer whose length is a multiple of 8.
pub(super) struct RecordBuilder<'a> {
    out: &'a mut Vec<u8>,
    body: usize,
}

impl<'a> RecordBuilder<'a> {
    /// Starts with a struct of `size` zero bytes.
    pub(super) fn new(out: &'a mut Vec<u8>, format: FormatId, size: usize) -> Self {
        let body = out.len() + RECORD_HEADER;
        out.put(format);
        out.resize(body + size, 0);
        Self { out, body }
    }

    pub(super) fn set(&mut self, offset: usize, word: usize) {
        self.out[self.body + offset..][..8].copy_from_slice(&word.to_le_bytes());
    }

    /// Appends the `items` and points the field at `offset` to them, unless there are none. Gives their position.
    pub(super) fn point<T: Pod>(&mut self, offset: usize, items: impl IntoIterator<Item = T>) -> usize {
        self.point_with(offset, |out| items.into_iter().for_each(|item| out.put(item)))
    }

    /// The same for the bytes that `write` appends.
    pub(super) fn point_with(&mut self, offset: usize, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        self.out.pad_to(8);
        let target = self.out.len() - self.body;
        write(self.out);
        if self.out.len() > self.body + target {
            self.set(offset, target);
        }
        target
    }

    /// Appends a string made of `parts`, and points the field at `offset` to it.
    pub(super) fn point_to_string<'s>(&mut self, offset: usize, parts: impl IntoIterator<Item = &'s str>) {
        self.set(offset, self.out.len() - self.body);
        parts.into_iter().for_each(|part| self.out.extend_from_slice(part.as_bytes()));
        self.out.push(0);
    }

    pub(super) fn finish(self) {
        let length = self.out.len() - self.body;
        self.out[self.body - 12..][..8].copy_from_slice(&length.to_le_bytes());
        self.out.pad_to(8);
    }
}
