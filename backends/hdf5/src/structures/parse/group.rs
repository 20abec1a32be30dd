//! Checking a group of the old kind: a B-tree whose leaves list the links, and a local heap with their names.

use std::collections::BTreeSet;

use super::btree::Tree;
use super::cursor::Cursor;
use super::{RawFile, require, too_large};
use crate::library::Outcome;

const MALFORMED: &str = "its list of links is malformed";

/// Room for millions of iterations. Nothing shows that the length of a heap has grown, and the library copies it all.
const MAX_NAMES: u64 = 32 << 20;

/// `message` is the symbol table of a header.
pub(super) fn check(file: RawFile<'_>, message: &[u8]) -> Outcome<()> {
    let (mut cursor, format) = (file.cursor(message), file.format);
    let (root, heap) = cursor.address().zip(cursor.address()).ok_or(MALFORMED)?;
    let (names, mut leaves) = (Names::read(file, heap)?, BTreeSet::new());
    let leaf_length = 8 + 2 * format.group_leaf * (format.length_width + format.address_width + 24);
    let tree = Tree {
        file,
        kind: 0,
        key_length: format.length_width,
        capacity: 2 * format.group_node,
        malformed: MALFORMED,
    };
    tree.walk(root, &mut |branch| {
        let mut is_sound = branch.keys.iter().all(|key| names.has(crate::structures::number(key)));
        if is_sound && branch.level == 0 {
            let leaf = file.read_up_to(branch.address, leaf_length as u64)?;
            is_sound = leaves.insert(branch.address) && check_leaf(file.cursor(&leaf), &names).is_some();
        }
        Ok(require(is_sound).ok_or(MALFORMED)?)
    })
}

/// The cursor ends with the room that a leaf has.
fn check_leaf(mut cursor: Cursor<'_>, names: &Names) -> Option<()> {
    const SOFT_LINK: u64 = 2;
    cursor.expect(b"SNOD\x01")?;
    cursor.skip(1)?;
    (0..cursor.u16()?).try_for_each(|_| {
        let (name, _header, kind) = (cursor.length()?, cursor.address()?, cursor.u32()?);
        cursor.skip(4)?;
        let target = cursor.u32()?;
        cursor.skip(12)?;
        require(names.has(name) && (kind < SOFT_LINK || kind == SOFT_LINK && names.has(target)))
    })
}

/// A local heap.
pub(super) struct Names {
    /// The offset after its last NUL.
    end: u64,
}

impl Names {
    pub(super) fn read(file: RawFile<'_>, address: u64) -> Outcome<Self> {
        const MALFORMED: &str = "its heap of names is malformed";
        /// The names of a small group follow within this many bytes.
        const FIRST_READ: u64 = 256;
        let start = file.read_up_to(address, FIRST_READ)?;
        let mut cursor = file.cursor(&start);
        let mut parse = || {
            cursor.expect(b"HEAP\0")?;
            cursor.skip(3)?;
            Some((cursor.length()?, cursor.length()?, cursor.address()?))
        };
        let (length, first_free, block) = parse().ok_or(MALFORMED)?;
        if length > MAX_NAMES {
            return Err(too_large("its heap of names", MAX_NAMES));
        }
        let follows = block == address + (start.len() - cursor.rest.len()) as u64;
        let block = match cursor.take(length as usize).filter(|_| follows) {
            Some(block) => block,
            None => &file.read(block, length)?,
        };
        check_free_list(file, block, first_free).ok_or(MALFORMED)?;
        Ok(Self { end: memchr::memrchr(0, block).ok_or(MALFORMED)? as u64 + 1 })
    }

    /// Whether a C string begins at `offset`.
    pub(super) fn has(&self, offset: u64) -> bool {
        offset < self.end
    }
}

fn check_free_list(file: RawFile<'_>, block: &[u8], mut offset: u64) -> Option<()> {
    const END: u64 = 1;
    // A list with more entries than fit is a circle.
    for _ in 0..=block.len() / (2 * file.format.length_width) {
        if offset == END {
            return Some(());
        }
        let from_here = block.get(offset as usize..)?;
        let mut cursor = file.cursor(from_here);
        offset = cursor.length()?;
        require(cursor.length()? <= from_here.len() as u64)?;
    }
    None
}
