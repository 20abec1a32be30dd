//! The three indices of the metadata: process groups, variables and attributes.

use std::borrow::Cow;
use std::ops::Range;

use openpmd_core::{Attribute, Scalar, Values};

use super::characteristics::{Characteristics, Owner};
use super::cursor::Cursor;
use super::types::Type;
use crate::bytes::{Bytes, Malformed, Parsed};

/// An index of variables or attributes begins with the number of entries and their length.
pub(super) const INDEX_HEAD: usize = 12;

/// The index of process groups counts its entries with a wider number.
pub(super) const GROUP_INDEX_HEAD: usize = 16;

/// A variable or attribute.
pub(super) struct Entry<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) kind: Type,
    /// As the entry claims.
    pub(super) set_count: usize,
    /// Where its sets lie in the bytes that it was read from.
    pub(super) sets: Range<usize>,
}

/// The entries of the index that fills `bytes[index]`.
pub(super) fn entries(bytes: &[u8], index: Range<usize>) -> Parsed<impl Iterator<Item = Parsed<Entry<'_>>>> {
    let mut head = Cursor::new(bytes.part(index.start, index.len())?);
    head.number::<u32>()?;
    let list = Cursor::new(head.counted::<u64>()?);
    if !head.is_done() {
        return Err(Malformed("an index is shorter than its place"));
    }
    Ok(list.each(move |list| {
        let body = list.counted::<u32>()?;
        let (mut fields, end) = (Cursor::new(body), index.start + INDEX_HEAD + list.position);
        let (_member, _group, name) = (fields.number::<u32>()?, fields.string()?, fields.string()?);
        // An empty path, or in its place an order flag that ADIOS2 itself ignores.
        fields.take(2)?;
        Ok(Entry {
            name: text(name),
            kind: Type::of_code(fields.number()?)?,
            set_count: fields.number()?,
            sets: end - (body.len() - fields.position)..end,
        })
    }))
}

/// Checking is much faster than the lossy conversion, and names are many.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// The value in the first of `sets`.
pub(super) fn value(sets: &[u8], kind: Type, owner: Owner) -> Parsed<Attribute> {
    const MISSING: Malformed = Malformed("a value is missing");
    let value = Characteristics::parse(&mut Cursor::new(sets), kind, owner)?.value.ok_or(MISSING)?;
    let mut texts = Cursor::new(value).each(|texts| Ok(text(texts.string()?).into_owned()));
    Ok(match kind {
        // The format does not tell a list of one from a single number.
        Type::Number(datatype) if value.len() == datatype.size() => {
            Scalar::from_bytes(datatype, value).into()
        }
        Type::Number(datatype) => {
            Attribute::Array(Values::from_bytes(datatype, value.into()).ok_or(MISSING)?)
        }
        Type::Text => Attribute::Text(texts.next().ok_or(MISSING)??),
        Type::Texts => Attribute::Texts(texts.collect::<Parsed<_>>()?),
    })
}

/// Whether the first entry of an index of process groups, which speaks for all, is column-major.
pub(super) fn is_column_major(index: &[u8]) -> Parsed<bool> {
    let mut cursor = Cursor::new(index);
    if cursor.number::<[u64; 2]>()?[0] == 0 {
        return Ok(false);
    }
    let mut entry = Cursor::new(cursor.string()?);
    entry.string()?;
    order_flag(entry.number()?)
}

pub(super) fn order_flag(flag: u8) -> Parsed<bool> {
    match flag {
        b'y' => Ok(true),
        b'n' => Ok(false),
        _ => Err(Malformed("its column-major flag is neither y nor n")),
    }
}
