//! Walking a B-tree of version 1, which indexes the links of an old group or the chunks of a dataset.

use std::collections::BTreeSet;

use super::{RawFile, require};
use crate::library::Outcome;

pub(super) struct Tree<'a> {
    pub(super) file: RawFile<'a>,
    /// The number by which the nodes tell what they index.
    pub(super) kind: u8,
    pub(super) key_length: usize,
    /// The most children that a node has room for.
    pub(super) capacity: usize,
    /// The message for a fault.
    pub(super) malformed: &'static str,
}

/// A child of a node.
pub(super) struct Branch<'a> {
    /// At level 0 the child is no node, but what the tree indexes.
    pub(super) level: u8,
    pub(super) address: u64,
    /// The keys before and after it.
    pub(super) keys: [&'a [u8]; 2],
}

impl Tree<'_> {
    /// Visits the branches in order, each before those below it. No node is reached twice.
    pub(super) fn walk(&self, root: u64, visit: &mut dyn FnMut(&Branch<'_>) -> Outcome<()>) -> Outcome<()> {
        self.descend(root, None, &mut BTreeSet::new(), visit)
    }

    fn descend(
        &self,
        address: u64,
        level: Option<u8>,
        seen: &mut BTreeSet<u64>,
        visit: &mut dyn FnMut(&Branch<'_>) -> Outcome<()>,
    ) -> Outcome<()> {
        require(seen.insert(address)).ok_or(self.malformed)?;
        let width = self.file.format.address_width;
        let length = 8 + 2 * width + self.capacity * (self.key_length + width) + self.key_length;
        let bytes = self.file.read_up_to(address, length as u64)?;
        for branch in self.branches(&bytes, level).ok_or(self.malformed)? {
            visit(&branch)?;
            if let Some(below) = branch.level.checked_sub(1) {
                self.descend(branch.address, Some(below), seen, visit)?;
            }
        }
        Ok(())
    }

    /// The root may have any level.
    fn branches<'a>(&self, node: &'a [u8], expected: Option<u8>) -> Option<Vec<Branch<'a>>> {
        let mut cursor = self.file.cursor(node);
        cursor.expect(b"TREE")?;
        cursor.expect(&[self.kind])?;
        let (level, count) = (cursor.u8()?, cursor.u16()?);
        require(expected.is_none_or(|expected| expected == level) && count <= self.capacity)?;
        require(count > 0 || expected.is_none() && level == 0)?;
        // Its siblings.
        cursor.skip(2 * self.file.format.address_width)?;
        let mut before = cursor.take(self.key_length)?;
        let branch = |_| {
            let (address, after) = (cursor.address()?, cursor.take(self.key_length)?);
            Some(Branch { level, address, keys: [std::mem::replace(&mut before, after), after] })
        };
        (0..count).map(branch).collect()
    }
}
