//! Small writes to a data file, between and after its blocks.

use std::ops::Range;

use openpmd_core::{DataFile, Result, Storage};

/// Reading and rewriting up to this many bytes between two patches takes less time than a second write.
const BRIDGE: u64 = 4 << 10;

const MAX_SPAN: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Patches {
    bytes: Vec<u8>,
    /// The position of each in the file, and its place in `bytes`.
    list: Vec<(u64, Range<usize>)>,
}

impl Patches {
    pub(super) fn add(&mut self, position: u64, encode: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        encode(&mut self.bytes);
        self.list.push((position, start..self.bytes.len()));
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    /// The patches do not overlap, and all bytes between them are in the file.
    pub(super) fn apply(&self, file: &DataFile) -> Result<()> {
        let mut list = self.list.clone();
        list.sort_unstable_by_key(|(position, _)| *position);
        let end = |(position, place): &(u64, Range<usize>)| position + place.len() as u64;
        let mut span = Vec::new();
        for run in list.chunk_by(|a, b| b.0 - end(a) <= BRIDGE && a.0 / MAX_SPAN == b.0 / MAX_SPAN) {
            let start = run[0].0;
            span.resize((end(&run[run.len() - 1]) - start) as usize, 0);
            if let Some([_, after_last_gap]) = run.windows(2).rfind(|pair| end(&pair[0]) < pair[1].0) {
                file.read_at(start, &mut span[..(after_last_gap.0 - start) as usize])?;
            }
            for (position, place) in run {
                span[(position - start) as usize..][..place.len()]
                    .copy_from_slice(&self.bytes[place.clone()]);
            }
            file.write_at(start, &span)?;
        }
        Ok(())
    }
}
