//! A version 2 B-tree of links, copied on write: a change stores new nodes along its path, and touches no old one.

use std::cmp::Ordering;

use openpmd_core::Result;

use crate::structures::{Addressed, Tail, number};

const NODE_SIZE: usize = 512;
const RECORD_SIZE: usize = 11;

/// A signature, version 0, and the type for names of links.
const PREFIX: usize = 6;
const VERSION_AND_TYPE: [u8; 2] = [0, 5];

/// Without the checksum.
const HEADER_SIZE: usize = 34;

/// Far more than a heap can fill.
const MAX_DEPTH: usize = 8;

/// The hash of a link's name, and the link's place in the heap.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) hash: u32,
    pub(super) offset: u32,
    pub(super) length: u16,
}

pub(super) struct Tree {
    root: Child,
    /// Leaves have depth 0.
    depth: usize,
}

enum Child {
    Stored(Pointer),
    Changed(Node),
}

#[derive(Clone, Copy)]
struct Pointer {
    address: u64,
    records: usize,
    /// The records in the node and below it.
    total: u64,
}

#[derive(Default)]
struct Node {
    records: Vec<Record>,
    /// One more than there are records, or none.
    children: Vec<Child>,
}

/// How a record compares with the one that is inserted.
type Order<'a> = &'a dyn Fn(&Record) -> Ordering;

impl Tree {
    pub(super) fn new() -> Self {
        Self { root: Child::Changed(Node::default()), depth: 0 }
    }

    pub(super) fn load(file: Addressed<'_>, address: u64) -> Result<Self> {
        let header = file.read_checked(address, HEADER_SIZE)?;
        let [depth, address, records, total] =
            [12..14, 16..24, 24..26, 26..34].map(|field| number(&header[field]));
        if depth as usize > MAX_DEPTH {
            return Err(file.damaged_index());
        }
        Ok(Self {
            root: Child::Stored(Pointer { address, records: records as usize, total }),
            depth: depth as usize,
        })
    }

    /// Whether the record replaces an equal one.
    pub(super) fn insert(&mut self, file: Addressed<'_>, record: Record, order: Order<'_>) -> Result<bool> {
        let root = self.root.change(file, self.depth)?;
        let has_replaced = root.insert(file, self.depth, record, order)?;
        if let Some((middle, right)) = root.split(self.depth) {
            let left = Child::Changed(std::mem::take(root));
            *root = Node { records: vec![middle], children: vec![left, right] };
            self.depth += 1;
        }
        Ok(has_replaced)
    }

    /// Adds the changed nodes and a header, and gives the address of that.
    pub(super) fn store(&mut self, tail: &mut Tail) -> u64 {
        let root = self.root.store(tail, self.depth);
        tail.push(&[
            b"BTHD",
            &VERSION_AND_TYPE,
            &(NODE_SIZE as u32).to_le_bytes(),
            bytemuck::bytes_of(&[RECORD_SIZE as u16, self.depth as u16]),
            // The percentages at which the library splits and merges nodes.
            &[100, 40],
            &root.address.to_le_bytes(),
            &(root.records as u16).to_le_bytes(),
            &root.total.to_le_bytes(),
        ])
    }
}

impl Child {
    fn change(&mut self, file: Addressed<'_>, depth: usize) -> Result<&mut Node> {
        match self {
            Self::Changed(node) => Ok(node),
            Self::Stored(pointer) => {
                *self = Self::Changed(Node::load(file, *pointer, depth)?);
                self.change(file, depth)
            }
        }
    }

    fn store(&mut self, tail: &mut Tail, depth: usize) -> Pointer {
        let pointer = match self {
            Self::Stored(pointer) => *pointer,
            Self::Changed(node) => node.store(tail, depth),
        };
        *self = Self::Stored(pointer);
        pointer
    }
}

impl Node {
    fn insert(
        &mut self,
        file: Addressed<'_>,
        depth: usize,
        record: Record,
        order: Order<'_>,
    ) -> Result<bool> {
        match self.records.binary_search_by(order) {
            Ok(position) => {
                self.records[position] = record;
                Ok(true)
            }
            Err(position) if depth == 0 => {
                self.records.insert(position, record);
                Ok(false)
            }
            Err(position) => {
                let child = self.children[position].change(file, depth - 1)?;
                let has_replaced = child.insert(file, depth - 1, record, order)?;
                if let Some((middle, right)) = child.split(depth - 1) {
                    self.records.insert(position, middle);
                    self.children.insert(position + 1, right);
                }
                Ok(has_replaced)
            }
        }
    }

    /// If the node is too full, it gives up its middle record and all that follows.
    fn split(&mut self, depth: usize) -> Option<(Record, Child)> {
        if self.records.len() <= Level::at(depth).max_records {
            return None;
        }
        let kept = self.records.len() / 2 + 1;
        let children = if depth == 0 { Vec::new() } else { self.children.split_off(kept) };
        let right = Self { records: self.records.split_off(kept), children };
        Some((self.records.pop()?, Child::Changed(right)))
    }

    fn load(file: Addressed<'_>, pointer: Pointer, depth: usize) -> Result<Self> {
        let (width, count) = (Level::at(depth).pointer_size, pointer.records);
        let bytes = file.read_checked(pointer.address, PREFIX + count * RECORD_SIZE + (count + 1) * width)?;
        let (records, pointers) = bytes[PREFIX..].split_at(count * RECORD_SIZE);
        let record = |bytes: &[u8]| Record {
            hash: number(&bytes[..4]) as u32,
            offset: number(&bytes[5..9]) as u32,
            length: number(&bytes[9..]) as u16,
        };
        let child = |bytes: &[u8]| {
            let total = number(if depth == 1 { &bytes[8..] } else { &bytes[9..] });
            Child::Stored(Pointer { address: number(&bytes[..8]), records: bytes[8].into(), total })
        };
        Ok(Self {
            records: records.chunks(RECORD_SIZE).map(record).collect(),
            children: pointers.chunks(width.max(1)).map(child).collect(),
        })
    }

    fn store(&mut self, tail: &mut Tail, depth: usize) -> Pointer {
        let (mut bytes, mut total) = (Vec::new(), self.records.len() as u64);
        for Record { hash, offset, length } in &self.records {
            bytes.extend(
                [&hash.to_le_bytes()[..], &[0], &offset.to_le_bytes(), &length.to_le_bytes()].concat(),
            );
        }
        let width = Level::at(depth).pointer_size;
        for child in &mut self.children {
            let below = child.store(tail, depth - 1);
            let pointer =
                [&below.address.to_le_bytes()[..], &[below.records as u8], &below.total.to_le_bytes()];
            bytes.extend(&pointer.concat()[..width]);
            total = total.saturating_add(below.total);
        }
        let address = tail.push(&[if depth == 0 { b"BTLF" } else { b"BTIN" }, &VERSION_AND_TYPE, &bytes]);
        tail.pad(address, NODE_SIZE);
        Pointer { address, records: self.records.len(), total }
    }
}

/// What the format derives from the size of a node.
struct Level {
    /// An address and a count of records; and, unless that is of a leaf, as many bytes as its total may need.
    pointer_size: usize,
    max_records: usize,
    max_total: u64,
}

impl Level {
    fn at(depth: usize) -> Self {
        let below = depth.checked_sub(1).map_or(0, |depth| Self::at(depth).max_total);
        let pointer_size = match depth {
            0 => 0,
            1 => 9,
            _ => 9 + below.ilog2() as usize / 8 + 1,
        };
        let max_records = (NODE_SIZE - PREFIX - 4 - pointer_size) / (RECORD_SIZE + pointer_size);
        Self { pointer_size, max_records, max_total: (max_records as u64 + 1) * below + max_records as u64 }
    }
}
