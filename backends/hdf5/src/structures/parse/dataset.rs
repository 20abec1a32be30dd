//! The messages that describe a dataset, and whether they agree with each other.

use openpmd_core::{Dims, MAX_RANK};

use super::cursor::Cursor;
use super::group::Names;
use super::messages::{EXTERNAL_FILES, FILL, LAYOUT, OLD_FILL, SHAPE, TYPE, malformed, resolve_type};
use super::{Collection, Header, RawFile, defined, require};
use crate::library::Outcome;
use crate::structures::lookup3;

// The classes of layouts.
const COMPACT: u8 = 0;
const CONTIGUOUS: u8 = 1;
const CHUNKED: u8 = 2;
const VIRTUAL: u8 = 3;

pub(super) struct Shape {
    rank: usize,
    /// It saturates.
    pub(super) cells: u64,
}

impl Shape {
    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (version, rank, flags, kind) =
            (cursor.u8()?, usize::from(cursor.u8()?), cursor.u8()?, cursor.u8()?);
        match (version, kind) {
            (1, _) => cursor.skip(4)?,
            (2, 0) => require(rank == 0)?,
            (2, 1) => {}
            (2, 2) => return (rank == 0).then_some(Self { rank, cells: 0 }),
            _ => return None,
        }
        require(rank <= MAX_RANK)?;
        let mut sides = Cursor::new(cursor.take(rank * cursor.format.length_width)?, cursor.format);
        let cells = (0..rank).try_fold(1u64, |cells, _| {
            let side = sides.length()?;
            // The greatest sides follow, if there are any.
            (flags & 1 == 0 || side <= cursor.length()?).then(|| cells.saturating_mul(side))
        })?;
        Some(Self { rank, cells })
    }
}

pub(super) enum Layout {
    /// With its length, unless the message is too old to tell or there are no values yet.
    InOnePiece(Option<u64>),
    Chunked(Chunking),
    /// The address of a collection in the global heap, and the number of the mapping in it.
    Virtual(u64, u64),
}

pub(super) struct Chunking {
    /// The last is the size of an element.
    pub(super) sides: Dims,
    /// Whether the index is a B-tree of version 1. All later kinds have checksums.
    pub(super) has_old_index: bool,
    pub(super) index: Option<u64>,
}

impl Chunking {
    pub(super) fn bytes(&self) -> u64 {
        self.sides.iter().fold(1, |bytes, &side| bytes.saturating_mul(side as u64))
    }

    fn new(sides: Dims, has_old_index: bool, index: u64) -> Option<Self> {
        let this = Self { sides, has_old_index, index: defined(index) };
        let limit = if has_old_index { u32::MAX.into() } else { u64::MAX - 1 };
        ((2..=MAX_RANK + 1).contains(&this.sides.len()) && (1..=limit).contains(&this.bytes()))
            .then_some(this)
    }

    /// From version 4 on.
    fn parse(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (flags, count, width) = (cursor.u8()?, cursor.u8()?, cursor.u8()?);
        require(flags <= 3 && (1..=8).contains(&width))?;
        let sides = sides(cursor, count, width.into())?;
        let parameters = match cursor.u8()? {
            // A single chunk, with its length and its mask if it is filtered.
            1 if flags & 2 != 0 => cursor.format.length_width + 4,
            1 | 2 => 0,
            // A fixed array, an extensible one, and a B-tree of version 2.
            3 => 1,
            4 => 5,
            5 => 6,
            _ => return None,
        };
        cursor.skip(parameters)?;
        Self::new(sides, false, cursor.address()?)
    }
}

fn sides(cursor: &mut Cursor<'_>, count: u8, width: usize) -> Option<Dims> {
    (0..count).map(|_| cursor.number(width).map(|side| side as usize)).collect()
}

impl Layout {
    /// None if the object has none.
    pub(super) fn of(file: RawFile<'_>, header: &Header) -> Outcome<Option<Self>> {
        header.first(LAYOUT).map(|message| Self::read(file, message.content)).transpose()
    }

    fn read(file: RawFile<'_>, content: &[u8]) -> Outcome<Self> {
        Self::parse(&mut file.cursor(content)).ok_or_else(|| malformed(LAYOUT))
    }

    fn parse(cursor: &mut Cursor<'_>) -> Option<Self> {
        let compact = |cursor: &mut Cursor<'_>, width| {
            let length = cursor.number(width)?;
            cursor.skip(length as usize).map(|()| Self::InOnePiece(Some(length)))
        };
        match (cursor.u8()?, cursor.u8()?) {
            (1 | 2, count) => {
                let class = cursor.u8()?;
                cursor.skip(5)?;
                let address = if class == COMPACT { 0 } else { cursor.address()? };
                let sides = sides(cursor, count, 4)?;
                match class {
                    COMPACT => compact(cursor, 4),
                    CONTIGUOUS => Some(Self::InOnePiece(None)),
                    CHUNKED => Chunking::new(sides, true, address).map(Self::Chunked),
                    _ => None,
                }
            }
            (3..=5, COMPACT) => compact(cursor, 2),
            (3..=5, CONTIGUOUS) => {
                Some(Self::InOnePiece(defined(cursor.address()?).and(Some(cursor.length()?))))
            }
            (3, CHUNKED) => {
                let (count, address) = (cursor.u8()?, cursor.address()?);
                Chunking::new(sides(cursor, count, 4)?, true, address).map(Self::Chunked)
            }
            (4 | 5, CHUNKED) => Chunking::parse(cursor).map(Self::Chunked),
            (4 | 5, VIRTUAL) => Some(Self::Virtual(cursor.address()?, cursor.u32()?)),
            _ => None,
        }
    }
}

/// The bytes of the value in a message of either kind; 0 if it has none.
pub(super) fn fill_length(kind: u8, cursor: &mut Cursor<'_>) -> Option<u64> {
    let has_value = kind == OLD_FILL
        || match cursor.u8()? {
            // After the times of allocating and of filling.
            1 | 2 => cursor.take(3)?[2] != 0,
            3 => cursor.u8()? & 0x30 == 0x20,
            _ => return None,
        };
    let length = if has_value { (cursor.u32()? as i32).max(0) as u64 } else { 0 };
    cursor.skip(length as usize).map(|()| length)
}

/// Fails if the object is a dataset whose messages contradict each other.
pub(super) fn check(file: RawFile<'_>, header: &Header) -> Outcome<()> {
    let (layout, shape, datatype) = match (Layout::of(file, header)?, header.first(SHAPE), header.first(TYPE))
    {
        (Some(layout), Some(shape), Some(datatype)) => (layout, shape, datatype),
        (None, None, _) => return Ok(()),
        _ => return Err("it lacks a type, a shape or a layout".into()),
    };
    // What is in the table of shared messages stays unknown. We read no dataset that has pointers.
    let shape = (!shape.is_shared).then(|| Shape::parse(&mut file.cursor(shape.content))).flatten();
    let size = resolve_type(file, datatype)?.filter(|found| !found.has_pointers).map(|found| found.size);
    let fits = match layout {
        Layout::InOnePiece(length) => (length.zip(shape).zip(size))
            .is_none_or(|((length, shape), size)| shape.cells.saturating_mul(size) <= length),
        Layout::Chunked(Chunking { sides, .. }) => {
            shape.is_none_or(|shape| shape.rank + 1 == sides.len())
                && size.is_none_or(|size| sides.last() == Some(&(size as usize)))
        }
        Layout::Virtual(..) => true,
    };
    require(fits).ok_or("its layout does not fit its shape and type")?;
    let value = header.first(FILL).or_else(|| header.first(OLD_FILL)).filter(|value| !value.is_shared);
    match (value.and_then(|value| fill_length(value.kind, &mut file.cursor(value.content))), size) {
        (Some(length @ 1..), Some(size)) if length != size => Err(malformed(FILL)),
        _ => Ok(()),
    }
}

/// The mapping of a virtual layout has a checksum, but the library compares it only after decoding.
pub(super) fn check_mapping(file: RawFile<'_>, layout: &[u8]) -> Outcome<()> {
    let Layout::Virtual(address, number) = Layout::read(file, layout)? else { return Ok(()) };
    let Some(address) = defined(address) else { return Ok(()) };
    let collection = Collection::read(file, address)?;
    let mapping =
        collection.object(number).filter(|_| collection.is_whole).and_then(<[u8]>::split_last_chunk);
    let is_intact = mapping.is_some_and(|(covered, checksum)| lookup3(covered).to_le_bytes() == *checksum);
    require(is_intact).ok_or_else(|| "its list of source datasets is malformed".into())
}

pub(super) fn check_external_files(file: RawFile<'_>, content: &[u8]) -> Outcome<()> {
    let parse = |mut cursor: Cursor<'_>| {
        cursor.expect(&[1])?;
        cursor.skip(3)?;
        let (slots, used, heap) = (cursor.u16()?, cursor.u16()?, cursor.address()?);
        require((1..=slots).contains(&used))?;
        // Each has a name, an offset and a length.
        let names = (0..used)
            .map(|_| cursor.length().filter(|_| cursor.skip(2 * file.format.length_width).is_some()));
        Some((heap, names.collect::<Option<Vec<_>>>()?))
    };
    let (heap, offsets) = parse(file.cursor(content)).ok_or_else(|| malformed(EXTERNAL_FILES))?;
    let names = Names::read(file, heap)?;
    require(offsets.into_iter().all(|offset| names.has(offset))).ok_or_else(|| malformed(EXTERNAL_FILES))
}
