//! The links of a large group: a fractal heap that holds them, and a B-tree that finds them by name.
//!
//! The heap is one block, to which links are only added. A reader never looks at a link that its tree does not know,
//! so new ones can go into the block that is in use. For that it must not have HDF5's checksum, and the seal has one
//! instead. A full block is copied into one of twice the size.

mod tree;

use crc32fast::Hasher;
use openpmd_core::Result;

use self::tree::{Record, Tree};
use super::{Addressed, Link, Tail, UNDEFINED, lookup3};

/// The heap's header, which its block follows.
const HEADER: u64 = 146;

/// The block begins with a signature, a version, the address of the header, and its own offset in the heap.
const BLOCK_PREFIX: usize = 17;

const MIN_BLOCK: usize = 512;

/// Where an index is stored.
#[derive(Clone, Copy)]
pub(crate) struct IndexPlace {
    /// The addresses of the two headers.
    pub(crate) heap: u64,
    pub(crate) tree: u64,
    /// How many bytes of the block are in use, and their CRC-32.
    pub(crate) used: u64,
    pub(crate) checksum: u32,
}

impl IndexPlace {
    /// The bytes of the block that are in use.
    pub(crate) fn read_block(&self, file: Addressed<'_>) -> Result<Vec<u8>> {
        let block = file.read(self.heap.saturating_add(HEADER), self.used)?;
        let is_intact = block.len() >= BLOCK_PREFIX && crc32fast::hash(&block) == self.checksum;
        if is_intact { Ok(block) } else { Err(file.damaged_index()) }
    }
}

pub(crate) struct Index {
    block: Vec<u8>,
    tree: Tree,
    /// What is in the file of it.
    pub(crate) stored: Option<IndexPlace>,
}

impl Index {
    pub(crate) fn new() -> Self {
        Self { block: vec![0; BLOCK_PREFIX], tree: Tree::new(), stored: None }
    }

    pub(crate) fn load(file: Addressed<'_>, place: IndexPlace) -> Result<Self> {
        Ok(Self { block: place.read_block(file)?, tree: Tree::load(file, place.tree)?, stored: Some(place) })
    }

    /// Whether the link takes the place of another of its name.
    pub(crate) fn insert(&mut self, file: Addressed<'_>, link: &Link) -> Result<bool> {
        let encoded = link.encode();
        let record = Record {
            hash: lookup3(&link.name),
            offset: self.block.len() as u32,
            length: encoded.len() as u16,
        };
        self.block.extend(encoded);
        let name = |other: &Record| self.block.get(other.offset as usize..).and_then(Link::name_in);
        self.tree.insert(file, record, &|other| {
            (other.hash.cmp(&record.hash)).then_with(|| name(other).cmp(&Some(&link.name)))
        })
    }

    /// Adds what is new to `tail`. Links that fit into the stored block are given instead, with their address.
    pub(crate) fn store(&mut self, tail: &mut Tail) -> Option<(u64, Vec<u8>)> {
        if self.block.len() == BLOCK_PREFIX {
            return None;
        }
        let with_room = self.stored.filter(|old| self.block.len() <= capacity(old.used as usize));
        let (heap, old_bytes, mut hasher) = match with_room {
            Some(old) => (old.heap, old.used as usize, Hasher::new_with_initial(old.checksum)),
            None => (self.push_heap(tail), 0, Hasher::new()),
        };
        let added = &self.block[old_bytes..];
        hasher.update(added);
        let (tree, used) = (self.tree.store(tail), self.block.len() as u64);
        self.stored = Some(IndexPlace { heap, tree, used, checksum: hasher.finalize() });
        with_room.map(|old| (heap + HEADER + old.used, added.into()))
    }

    fn push_heap(&mut self, tail: &mut Tail) -> u64 {
        let (address, size) = (tail.end(), capacity(self.block.len()) as u64);
        // Nothing depends on the number of objects, but the library counts it down as it removes links.
        let objects = size / 8;
        tail.push(&[
            // IDs have 7 bytes, and there are no filters and no flags.
            b"FRHP\0\x07\0\0\0\0",
            &(Link::MAX_LENGTH as u32).to_le_bytes(),
            // No huge objects, and no free space: the library puts its own links into further blocks.
            bytemuck::bytes_of(&[0, UNDEFINED, 0, UNDEFINED]),
            // The space, that which is allocated, the next block's offset, and the objects: managed, huge and tiny.
            bytemuck::bytes_of(&[size, size, 0, objects, 0, 0, 0, 0]),
            // The table of further blocks: its width, their least and greatest size, the bits of an offset, its rows.
            &4u16.to_le_bytes(),
            bytemuck::bytes_of(&[size, size.max(1 << 16)]),
            bytemuck::bytes_of(&[32u16, 1]),
            // The root is a block, and not such a table.
            &(address + HEADER).to_le_bytes(),
            &[0; 2],
        ]);
        self.block[..BLOCK_PREFIX]
            .copy_from_slice(&[b"FHDB\0", &address.to_le_bytes()[..], &[0; 4]].concat());
        tail.bytes.extend(&self.block);
        tail.pad(address + HEADER, size as usize);
        address
    }
}

fn capacity(used: usize) -> usize {
    used.next_power_of_two().max(MIN_BLOCK)
}
