//! Checking the description of a type.

use openpmd_core::MAX_RANK;

use super::cursor::Cursor;
use super::require;

/// The library decodes types within types by recursion.
const MAX_NESTING: usize = 64;

// The classes of types.
const INTEGER: u8 = 0;
const FLOAT: u8 = 1;
const TIME: u8 = 2;
const STRING: u8 = 3;
const BIT_FIELD: u8 = 4;
const OPAQUE: u8 = 5;
const COMPOUND: u8 = 6;
const REFERENCE: u8 = 7;
const ENUM: u8 = 8;
const VARIABLE: u8 = 9;
const ARRAY: u8 = 10;
const COMPLEX: u8 = 11;

/// HDF5 1.10 knows three.
const LAST_VERSION: u8 = if cfg!(hdf5_2) {
    5
} else if cfg!(hdf5_1_12) {
    4
} else {
    3
};

#[derive(Clone, Copy)]
pub(super) struct Type {
    pub(super) size: u64,
    /// Whether it is a string or a sequence of variable length.
    pub(super) is_variable: bool,
    /// Whether any part of it points to other bytes, and so has another size in memory.
    pub(super) has_pointers: bool,
    class: u8,
}

impl Type {
    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Option<Self> {
        Self::nested(cursor, 0)
    }

    fn nested(cursor: &mut Cursor<'_>, depth: usize) -> Option<Self> {
        let (first, flags, size) = (cursor.u8()?, cursor.number(3)?, cursor.u32()?);
        let (version, class, members) = (first >> 4, first & 0xf, flags as u16);
        require((1..=LAST_VERSION).contains(&version) && size > 0 && depth < MAX_NESTING)?;
        let name_alignment = if version < 3 { 8 } else { 1 };
        let inner = |cursor: &mut Cursor<'_>| Self::nested(cursor, depth + 1);
        let mut has_pointers = matches!(class, REFERENCE | VARIABLE);
        match class {
            INTEGER | BIT_FIELD => check_bits(cursor, size)?,
            FLOAT => {
                // The library refuses one way of normalising, and half of the flags for the VAX's order of bytes.
                require(flags & 0x30 != 0x30 && (version < 3 || flags & 0x41 != 0x40))?;
                check_bits(cursor, size)?;
                cursor.skip(8)?;
            }
            TIME => cursor.skip(2)?,
            STRING | REFERENCE => {}
            OPAQUE => cursor.skip(usize::from(flags as u8)).filter(|()| flags.is_multiple_of(8))?,
            COMPOUND => {
                let mut places = Vec::new();
                for _ in 0..members {
                    cursor.skip_text(name_alignment)?;
                    let offset =
                        cursor.number(if version < 3 { 4 } else { size.ilog2() as usize / 8 + 1 })?;
                    let cells = if version == 1 { cells_of_old_member(cursor)? } else { 1 };
                    let member = inner(cursor)?;
                    places.push((offset, offset.checked_add(cells.checked_mul(member.size)?)?));
                    has_pointers |= member.has_pointers;
                }
                places.sort_unstable();
                require(places.last()?.1 <= size && places.windows(2).all(|pair| pair[0].1 <= pair[1].0))?;
            }
            ENUM => {
                inner(cursor).filter(|base| base.class == INTEGER && base.size == size)?;
                (0..members).try_for_each(|_| cursor.skip_text(name_alignment))?;
                cursor.skip(usize::from(members) * size as usize)?;
            }
            // A sequence or a string.
            VARIABLE => inner(cursor).and(require(flags & 0xf <= 1))?,
            ARRAY => {
                let rank = usize::from(cursor.u8()?);
                require((1..=MAX_RANK).contains(&rank))?;
                // Old versions have padding, and a permutation of the axes.
                let is_old = usize::from(version < 3);
                cursor.skip(3 * is_old)?;
                let cells = product(cursor, rank)?;
                cursor.skip(4 * rank * is_old)?;
                let base = inner(cursor)?;
                has_pointers = base.has_pointers;
                require(has_pointers || cells.checked_mul(base.size)? == size)?;
            }
            COMPLEX if version >= 5 => inner(cursor).and_then(|part| require(2 * part.size == size))?,
            _ => return None,
        }
        Some(Self { size, is_variable: class == VARIABLE, has_pointers, class })
    }
}

/// The offset and the precision of a number.
fn check_bits(cursor: &mut Cursor<'_>, size: u64) -> Option<()> {
    let (offset, precision) = (cursor.u16()?, cursor.u16()?);
    require(precision > 0 && (offset + precision) as u64 <= 8 * size)
}

/// Before there were array types, a member could have up to four axes.
fn cells_of_old_member(cursor: &mut Cursor<'_>) -> Option<u64> {
    let rank = usize::from(cursor.u8().filter(|&rank| rank <= 4)?);
    cursor.skip(11)?;
    let cells = product(cursor, rank)?;
    cursor.skip(4 * (4 - rank)).map(|()| cells)
}

fn product(cursor: &mut Cursor<'_>, rank: usize) -> Option<u64> {
    (0..rank).try_fold(1u64, |cells, _| cells.checked_mul(cursor.u32().filter(|&side| side > 0)?))
}
