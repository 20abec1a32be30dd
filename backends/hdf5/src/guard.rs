//! Checking the structures that have no checksum, at the moment when the library reads them.
//!
//! So only what is used gets checked, however the library came to it: by a path, a soft or external link, a named
//! type or a virtual dataset. A fault makes the read fail, before the library has decoded anything of the structure.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::Metadata;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use openpmd_core::engine::lock;

use crate::library::Outcome;
use crate::structures::{Collection, Header, RawFile};

/// The library does not know the length of a header, and begins with this many bytes or the rest of the file.
const FIRST_READ: u64 = 512;

/// What is known of one open file. Addresses count from the superblock.
#[derive(Default)]
pub(crate) struct Guard {
    /// Reads of headers that have passed, and of their further parts where those could be taken for a header.
    passed: HashSet<Range<u64>>,
    /// The roots of indexes of chunks that have not been checked, each with the header of its dataset.
    chunk_trees: HashMap<u64, u64>,
    /// Where the last string came from.
    strings: Option<Collection>,
}

/// The linked files whose guards are kept.
const MAX_LINKED: usize = 16;

/// A file's device, inode, length and time of last change.
type Revision = (u64, u64, u64, i64, i64);

impl Guard {
    /// The library opens a linked file anew for each link and each read, so its guard has to outlive that.
    pub(crate) fn of_linked(file: &Metadata) -> Arc<Mutex<Self>> {
        static RECENT: Mutex<VecDeque<(Revision, Arc<Mutex<Guard>>)>> = Mutex::new(VecDeque::new());
        let (revision, mut recent) =
            ((file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()), lock(&RECENT));
        let known = recent.iter().position(|(other, _)| *other == revision);
        let guard = known.and_then(|position| recent.remove(position)).unwrap_or_default().1;
        recent.push_front((revision, Arc::clone(&guard)));
        recent.truncate(MAX_LINKED);
        guard
    }

    /// The library has asked for `bytes` as a part of some header, in a file whose addresses stop at `end`.
    pub(crate) fn check_header(
        &mut self,
        file: RawFile<'_>,
        address: u64,
        bytes: &[u8],
        end: u64,
    ) -> Outcome<()> {
        let may_be_first = |read: &Range<u64>| read.end == end.min(read.start.saturating_add(FIRST_READ));
        let read = address..address + bytes.len() as u64;
        if !may_be_first(&read) || !Header::may_begin_with(bytes) || self.passed.contains(&read) {
            return Ok(());
        }
        let header = Header::read(file, address, bytes)?;
        header.check(file)?;
        self.chunk_trees.extend(header.chunk_tree(file)?.map(|root| (root, address)));
        let remainders =
            header.chunks().map(|chunk| if chunk.start == address { read.end..chunk.end } else { chunk });
        self.passed.extend(remainders.filter(may_be_first));
        self.passed.insert(read);
        Ok(())
    }

    /// The library has asked for a node of some B-tree. Those of a group were checked with its header.
    pub(crate) fn check_node(&mut self, file: RawFile<'_>, address: u64) -> Outcome<()> {
        if let Some(&dataset) = self.chunk_trees.get(&address) {
            Header::read(file, dataset, &[])?.check_chunks(file)?;
            self.chunk_trees.remove(&address);
        }
        Ok(())
    }

    /// The string of variable length that `reference` stands for.
    pub(crate) fn string(&mut self, file: RawFile<'_>, reference: &[u8]) -> Outcome<Vec<u8>> {
        Collection::string(file, reference, &mut self.strings)
    }
}
