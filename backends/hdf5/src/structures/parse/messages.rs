//! Checking the messages of a header, and the structures of a group that they lead to.

use super::cursor::Cursor;
use super::dataset::{self, Shape};
use super::datatype::Type;
use super::header::Message;
use super::{Header, RawFile, defined, group, pipeline, require};
use crate::library::{Failure, Outcome};
use crate::structures::header::{ATTRIBUTE, COMMENT, LINK, LINK_INFO};

// The other kinds of messages.
pub(super) const SHAPE: u8 = 0x01;
pub(super) const TYPE: u8 = 0x03;
pub(super) const OLD_FILL: u8 = 0x04;
pub(super) const FILL: u8 = 0x05;
pub(super) const EXTERNAL_FILES: u8 = 0x07;
pub(super) const LAYOUT: u8 = 0x08;
pub(super) const PIPELINE: u8 = 0x0b;
const SYMBOL_TABLE: u8 = 0x11;
pub(super) const NODE_SIZES: u8 = 0x13;

/// Where a shared message is stored.
enum Shared {
    /// In the header of a named type.
    Header(u64),
    /// In the file's table, which has checksums.
    Table,
}

impl Header {
    /// Fails unless the library can open the object, list its links and read its attributes.
    pub(crate) fn check(&self, file: RawFile<'_>) -> Outcome<()> {
        for message in self.messages() {
            match message.kind {
                SYMBOL_TABLE if !message.is_shared => group::check(file, message.content)?,
                LAYOUT if !message.is_shared => dataset::check_mapping(file, message.content)?,
                _ if self.has_checksums => {}
                _ => check_message(file, message)?,
            }
        }
        if self.has_checksums { Ok(()) } else { dataset::check(file, self) }
    }
}

pub(super) fn malformed(kind: u8) -> Failure {
    Failure::from(match kind {
        SHAPE => "its shape is malformed",
        TYPE => "its type is malformed",
        OLD_FILL | FILL => "its fill value is malformed",
        EXTERNAL_FILES => "its list of external files is malformed",
        LAYOUT => "its layout is malformed",
        PIPELINE => "its list of filters is malformed",
        ATTRIBUTE => "an attribute is malformed",
        LINK | LINK_INFO | SYMBOL_TABLE => "its list of links is malformed",
        _ => "its header is malformed",
    })
}

fn check_message(file: RawFile<'_>, message: Message<'_>) -> Outcome<()> {
    let mut cursor = file.cursor(message.content);
    let checked = match message.kind {
        TYPE => return resolve_type(file, message).map(drop),
        SHAPE | OLD_FILL | FILL | PIPELINE | ATTRIBUTE if message.is_shared => check_in_table(&mut cursor),
        _ if message.is_shared => None,
        ATTRIBUTE => return check_attribute(file, message.content),
        EXTERNAL_FILES => return dataset::check_external_files(file, message.content),
        SHAPE => Shape::parse(&mut cursor).map(drop),
        OLD_FILL | FILL => dataset::fill_length(message.kind, &mut cursor).map(drop),
        PIPELINE => pipeline::parse(&mut cursor).map(drop),
        LINK => check_link(&mut cursor),
        LINK_INFO => check_link_info(&mut cursor),
        COMMENT => cursor.skip_text(1),
        _ => Some(()),
    };
    checked.ok_or_else(|| malformed(message.kind))
}

fn parse_shared(cursor: &mut Cursor<'_>) -> Option<Shared> {
    match (cursor.u8()?, cursor.u8()?) {
        (1, _) => cursor.skip(6 + cursor.format.length_width)?,
        (2 | 3, 1) => {
            return require(cursor.format.has_extension).and(cursor.skip(8)).map(|()| Shared::Table);
        }
        (2, _) | (3, 2) => {}
        _ => return None,
    }
    cursor.address().map(Shared::Header)
}

fn check_in_table(cursor: &mut Cursor<'_>) -> Option<()> {
    require(matches!(parse_shared(cursor)?, Shared::Table))
}

/// None if it is in the table of shared messages.
pub(super) fn resolve_type(file: RawFile<'_>, message: Message<'_>) -> Outcome<Option<Type>> {
    let parse = |content| Type::parse(&mut file.cursor(content));
    let found = if message.is_shared {
        let Shared::Header(address) =
            parse_shared(&mut file.cursor(message.content)).ok_or_else(|| malformed(TYPE))?
        else {
            return Ok(None);
        };
        let named = Header::read(file, address, &[])?;
        // The library would follow a further reference, in a circle too.
        named
            .first(TYPE)
            .filter(|own| !own.is_shared)
            .and_then(|own| Type::parse(&mut file.cursor(own.content)))
    } else {
        parse(message.content)
    };
    found.map(Some).ok_or_else(|| malformed(TYPE))
}

struct Attribute<'a> {
    datatype: Message<'a>,
    /// None if the shape is in the table of shared messages.
    cells: Option<u64>,
    values: &'a [u8],
}

/// HDF5 1.10 corrupts its own memory when it fails to decode an attribute, so its own checks do not count here.
fn check_attribute(file: RawFile<'_>, content: &[u8]) -> Outcome<()> {
    let Attribute { datatype, cells, values } =
        parse_attribute(file.cursor(content)).ok_or_else(|| malformed(ATTRIBUTE))?;
    let datatype = resolve_type(file, datatype).map_err(|failure| match failure {
        Failure::Library(_) => malformed(ATTRIBUTE),
        other => other,
    })?;
    let fits = datatype.zip(cells).is_none_or(|(datatype, cells)| {
        // The library goes by the true size of a reference to the global heap, once it has the values.
        (!datatype.is_variable || datatype.size == file.format.string_reference_size() as u64)
            && cells.saturating_mul(datatype.size) <= values.len() as u64
    });
    require(fits).ok_or_else(|| malformed(ATTRIBUTE))
}

fn parse_attribute(mut cursor: Cursor<'_>) -> Option<Attribute<'_>> {
    let (version, flags) = (cursor.u8()?, cursor.u8()?);
    let lengths = [cursor.u16()?, cursor.u16()?, cursor.u16()?];
    let (flags, alignment) = if version == 1 { (0, 8) } else { (flags, 1) };
    require(matches!(version, 1..=3) && flags <= 3)?;
    // The character set of the name.
    cursor.skip((version == 3).into())?;
    let [name, datatype, shape] =
        lengths.map(|length| cursor.take(length.next_multiple_of(alignment))?.get(..length));
    std::ffi::CStr::from_bytes_with_nul(name?).ok().filter(|name| !name.is_empty())?;
    let mut shape = Cursor::new(shape?, cursor.format);
    let cells = if flags & 2 == 0 {
        Some(Shape::parse(&mut shape)?.cells)
    } else {
        check_in_table(&mut shape).map(|()| None)?
    };
    let datatype = Message { kind: TYPE, is_shared: flags & 1 != 0, content: datatype? };
    Some(Attribute { datatype, cells, values: cursor.rest })
}

/// A group of the old kind changes to such messages when it gets an external link.
fn check_link(cursor: &mut Cursor<'_>) -> Option<()> {
    const HARD: u8 = 0;
    const SOFT: u8 = 1;
    const EXTERNAL: u8 = 64;
    cursor.expect(&[1])?;
    let flags = cursor.u8().filter(|&flags| flags < 0x20)?;
    let kind = if flags & 0x08 == 0 { HARD } else { cursor.u8()? };
    // Its order of creation, and the character set of its name.
    cursor.skip(if flags & 0x04 == 0 { 0 } else { 8 })?;
    require(flags & 0x10 == 0 || cursor.u8()? <= 1)?;
    let name = cursor.number(1 << (flags & 3)).filter(|&length| length > 0)?;
    cursor.skip(name as usize)?;
    if kind == HARD {
        return cursor.address().map(drop);
    }
    let length = cursor.u16()?;
    let mut value = Cursor::new(cursor.take(length)?, cursor.format);
    match kind {
        SOFT => require(length > 0),
        // Flags, and the names of the file and of the object.
        EXTERNAL => value.skip(1).and_then(|()| value.skip_text(1)).and_then(|()| value.skip_text(1)),
        _ => require(kind > EXTERNAL),
    }
}

fn check_link_info(cursor: &mut Cursor<'_>) -> Option<()> {
    cursor.expect(&[0])?;
    let flags = cursor.u8().filter(|&flags| flags <= 3)?;
    cursor.skip(if flags & 1 == 0 { 0 } else { 8 })?;
    let (heap, tree) = (defined(cursor.address()?), defined(cursor.address()?));
    cursor.skip(if flags & 2 == 0 { 0 } else { cursor.format.address_width })?;
    require(heap.is_some() == tree.is_some())
}
