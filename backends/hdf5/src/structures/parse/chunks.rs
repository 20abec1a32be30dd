//! Listing the chunks in a B-tree of version 1. Files in the format of HDF5 1.8 have one too, and so have ours.

use openpmd_core::Dims;

use super::btree::Tree;
use super::dataset::{Chunking, Layout};
use super::messages::{PIPELINE, malformed};
use super::{Header, MAX_STRUCTURE, RawFile, pipeline, require};
use crate::library::{Outcome, StoredChunk};
use crate::structures::number;

const MALFORMED: &str = "its index of chunks is malformed";

impl Header {
    /// The root of the dataset's index, if that is such a tree.
    pub(crate) fn chunk_tree(&self, file: RawFile<'_>) -> Outcome<Option<u64>> {
        Ok(self.old_chunking(file)?.and_then(|chunking| chunking.index))
    }

    /// The chunks in C order. None for another kind of index. Their origins lack the axes of an array element.
    pub(crate) fn stored_chunks(&self, file: RawFile<'_>) -> Outcome<Option<Vec<StoredChunk>>> {
        self.old_chunking(file)?.map(|chunking| list(file, &chunking)).transpose()
    }

    /// Fails unless the library can find the chunks in that tree and undo their filters.
    pub(crate) fn check_chunks(&self, file: RawFile<'_>) -> Outcome<()> {
        let Some(chunking) = self.old_chunking(file)? else { return Ok(()) };
        let chunks = list(file, &chunking)?;
        let filters = match self.first(PIPELINE) {
            Some(message) if message.is_shared => return Ok(()),
            Some(message) => {
                pipeline::parse(&mut file.cursor(message.content)).ok_or_else(|| malformed(PIPELINE))?
            }
            None => Vec::new(),
        };
        chunks.iter().try_for_each(|chunk| pipeline::check_chunk(file, &filters, &chunking, chunk))
    }

    fn old_chunking(&self, file: RawFile<'_>) -> Outcome<Option<Chunking>> {
        Ok(match Layout::of(file, self)? {
            Some(Layout::Chunked(chunking)) if chunking.has_old_index => Some(chunking),
            _ => None,
        })
    }
}

fn list(file: RawFile<'_>, chunking: &Chunking) -> Outcome<Vec<StoredChunk>> {
    let Chunking { sides, index, .. } = chunking;
    // Filters can make a chunk longer, but no large one by much.
    let lengths = 1..=MAX_STRUCTURE.max(4 * chunking.bytes());
    let Some(root) = *index else { return Ok(Vec::new()) };
    // A key has the length and the mask of a chunk, and its first cell with a further 0.
    let (rank, key_length) = (sides.len() - 1, 8 + 8 * sides.len());
    let corner = |key: &[u8]| key[8..].chunks(8).map(|start| number(start) as usize).collect::<Dims>();
    let is_on_grid = |corner: &Dims| {
        let fits = |(start, side): (&usize, &usize)| {
            start.is_multiple_of(*side) && start.checked_add(*side).is_some()
        };
        corner[..rank].iter().zip(sides).all(fits)
    };
    let tree = Tree { file, kind: 1, key_length, capacity: 2 * file.format.chunk_node, malformed: MALFORMED };
    // The keys around the branches above the present one, with their levels.
    let (mut above, mut chunks) = (Vec::<(u8, [Dims; 2])>::new(), Vec::<StoredChunk>::new());
    tree.walk(root, &mut |branch| {
        let corners = branch.keys.map(corner);
        require(corners.iter().all(is_on_grid)).ok_or(MALFORMED)?;
        above.retain(|(level, _)| *level > branch.level);
        above.push((branch.level, corners));
        if let [.., (0, [first, _])] = &above[..] {
            let (origin, key) = (&first[..rank], branch.keys[0]);
            let start = file.format.base.saturating_add(branch.address);
            let place = start..start.saturating_add(number(&key[..4]));
            // A search would miss a chunk that lies outside any of these keys.
            let is_in_order = above.iter().all(|(_, [from, to])| from[..rank] <= *origin && first < to)
                && chunks.last().is_none_or(|last| last.origin[..] < *origin);
            require(is_in_order && first[rank] == 0 && lengths.contains(&(place.end - start)))
                .ok_or(MALFORMED)?;
            chunks.push(StoredChunk {
                origin: Dims::from_slice(origin),
                place,
                skipped_filters: number(&key[4..8]) as u32,
            });
        }
        Ok(())
    })?;
    Ok(chunks)
}
