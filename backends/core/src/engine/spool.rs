//! Keeping values until their place is known, in bounded memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::Mmap;

use super::{View, zeroed};
use crate::{Datatype, Dims, IoContext, Region, Result};

/// All spools of the process together hold at most this much in memory.
const MAX_MEMORY: usize = 128 << 20;
static MEMORY_IN_USE: AtomicUsize = AtomicUsize::new(0);

const SLAB: usize = 2 << 20;

/// Copies of arrays, numbered from 0. What does not fit in memory goes to a file that has no name.
pub struct Spool {
    /// Where that file is made: beside the output, since `/tmp` is often memory itself.
    folder: PathBuf,
    arrays: Vec<(Datatype, Dims, Place)>,
    memory: usize,
    file: Option<File>,
    file_length: usize,
    mapping: Option<Mmap>,
}

enum Place {
    Memory(Vec<u8>),
    File(usize),
}

impl Spool {
    /// An empty spool.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, arrays: Vec::new(), memory: 0, file: None, file_length: 0, mapping: None }
    }

    /// Copies non-empty values, and gives their number.
    pub fn push(&mut self, values: &View<'_>) -> Result<usize> {
        let length = values.packed_length();
        let claim = |used: usize| used.checked_add(length).filter(|&total| total <= MAX_MEMORY);
        let has_room = MEMORY_IN_USE.fetch_update(Relaxed, Relaxed, claim).is_ok();
        self.memory += if has_room { length } else { 0 };
        let place = match has_room.then(|| zeroed(length)).flatten() {
            Some(mut bytes) => {
                values.pack_into(&mut bytes);
                Place::Memory(bytes)
            }
            None => Place::File(self.spill(values)?),
        };
        self.arrays.push((values.datatype(), Dims::from_slice(values.extent()), place));
        Ok(self.arrays.len() - 1)
    }

    fn spill(&mut self, values: &View<'_>) -> Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder).at(&self.folder)?),
        };
        let (start, whole) = (self.file_length.next_multiple_of(64), Region::whole(values.extent()));
        let size = values.datatype().size();
        for slab in whole.slabs(SLAB / size) {
            let position = (start + slab.first_cell_in(&whole) * size) as u64;
            values.part(&slab).with_packed(|bytes| file.write_all_at(bytes, position).at(&self.folder))?;
        }
        (self.file_length, self.mapping) = (start + values.packed_length(), None);
        Ok(start)
    }

    /// All arrays, in order.
    pub fn views(&mut self) -> Result<Vec<View<'_>>> {
        if let (Some(file), None) = (&self.file, &self.mapping) {
            // SAFETY: the file has no name, so nothing else can change it, and `spill` drops the mapping.
            self.mapping = Some(unsafe { Mmap::map(file) }.at(&self.folder)?);
        }
        let spilled = self.mapping.as_deref().unwrap_or_default();
        let views = self.arrays.iter().map(|(datatype, extent, place)| {
            let bytes = match place {
                Place::Memory(bytes) => bytes,
                Place::File(start) => &spilled[*start..],
            };
            View::from_bytes(bytes, *datatype, extent, extent)
        });
        Ok(views.collect())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        MEMORY_IN_USE.fetch_sub(self.memory, Relaxed);
    }
}
