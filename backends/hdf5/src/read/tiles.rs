//! Finding the stored blocks of a dataset, and how each is read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use openpmd_core::{Block, Chunk, Context, Dataset, Decoder, Dims, Region, Result, volume};

use super::source::Source;
use crate::filters::Applied;
use crate::grid::Grid;
use crate::image::Image;
use crate::ledger::{Ledger, index_checksum};
use crate::library::{Description, Filter, Layout, Object, Outcome, StoredChunk};
use crate::structures::Header;

/// The library reads this many bytes of an unchunked dataset at a time, or more if that makes too many blocks.
const SLAB: usize = 1 << 20;
const MAX_SLABS: usize = 1 << 16;

/// Looking for a missing chunk takes as long as passing this many entries of the index, and back.
const ENTRIES_PER_MISS: usize = 256;

const MISFIT: &str = "its checksums do not fit its layout";

/// The blocks of a dataset of `image`. If the `ledger` `is_current`, they are held against it, and get its checksums.
pub(super) fn find(
    source: &Arc<Source>,
    image: &Image,
    object: &Object,
    description: &Description,
    ledger: Option<&Ledger>,
    is_current: bool,
) -> Outcome<Vec<Block>> {
    let (expected, current) = (ledger.map_or(&[][..], |ledger| &ledger.boxes), ledger.filter(|_| is_current));
    let checked = current.filter(|ledger| !ledger.checksums.is_empty());
    let whole = Region::whole(&description.shape);
    let by_address = |region, place: Range<u64>| Block {
        chunk: Chunk { region, writer: None, range: None },
        storage: image.file.clone(),
        offset: place.start,
        length: place.end - place.start,
        decoder: None,
        checksum: None,
    };
    let library: Arc<dyn Decoder> = Arc::new(ThroughLibrary(source.clone()));
    let by_library = |region| Block { decoder: Some(library.clone()), ..by_address(region, 0..0) };
    let mut blocks: Vec<Block> = match &description.layout {
        Layout::Contiguous(None) => Vec::new(),
        Layout::Contiguous(Some(place)) if description.is_verbatim => match checked {
            Some(ledger) => slabs(description, place.start, ledger)?
                .map(|(slab, place)| by_address(slab, place))
                .collect(),
            None => vec![by_address(whole, place.clone())],
        },
        Layout::Contiguous(_) | Layout::Elsewhere => {
            let cells = (SLAB / description.datatype.size()).max(whole.volume() / MAX_SLABS);
            whole.slabs(cells.max(description.element_cells)).map(by_library).collect()
        }
        Layout::Chunked(side) => {
            let grid = Grid::new(side.clone());
            let mut by_mask = BTreeMap::new();
            let block = |chunk: StoredChunk| {
                let region = grid.chunk(&chunk.origin);
                let inside = region.intersection(&whole)?;
                let is_plain = description.has_plain_edges && inside != region;
                let skipped = if is_plain { u32::MAX } else { chunk.skipped_filters };
                let own = by_mask.entry(skipped).or_insert_with(|| {
                    let filters = Applied::new(&description.filters, skipped);
                    Arc::new(Unfilter { filters, context: source.context.clone() })
                });
                if !description.is_verbatim || !own.filters.are_known() {
                    return Some(by_library(inside));
                }
                let decoder = (!own.filters.is_empty()).then(|| own.clone() as Arc<dyn Decoder>);
                Some(Block { decoder, ..by_address(region, chunk.place) })
            };
            let chunks = stored_chunks(image, object, &grid, &whole, expected)?;
            if current.is_some_and(|ledger| ledger.index_checksum != index_checksum(&chunks)) {
                return Err("its index of chunks fails its checksum".into());
            }
            chunks.into_iter().filter_map(block).collect()
        }
    };
    if let Some(ledger) = checked {
        if blocks.len() != ledger.checksums.len() {
            return Err(MISFIT.into());
        }
        blocks
            .iter_mut()
            .zip(&ledger.checksums)
            .for_each(|(block, &checksum)| block.checksum = Some(checksum));
    }
    Ok(blocks)
}

/// The parts of a contiguous dataset at `start` that have checksums, with their addresses.
fn slabs(
    Description { shape, datatype, .. }: &Description,
    start: u64,
    ledger: &Ledger,
) -> Outcome<impl Iterator<Item = (Region, Range<u64>)> + use<>> {
    let (mut side, count) = (shape.clone(), ledger.checksums.len() as u64);
    let rows = ledger.rows_per_checksum;
    *side.first_mut().ok_or(MISFIT)? = rows;
    let length = volume(&side).and_then(|cells| cells.checked_mul(datatype.size())).ok_or(MISFIT)? as u64;
    if shape[0].div_ceil(rows) as u64 != count
        || length.saturating_mul(count).checked_add(start.max(1)).is_none()
    {
        return Err(MISFIT.into());
    }
    Ok((0..count).map(move |number| {
        let (mut slab, first) = (Region::whole(&side), number as usize * rows);
        slab.set_range(0, first..first.saturating_add(rows));
        (slab, start + number * length..start + (number + 1) * length)
    }))
}

/// `expected` are boxes that probably meet all chunks.
///
/// In C order. The indexes of HDF5 1.10 and later are left to the library. That version cannot list chunks in linear
/// time, so they are looked up where that is cheaper.
fn stored_chunks(
    image: &Image,
    object: &Object,
    grid: &Grid,
    whole: &Region,
    expected: &[Chunk],
) -> Outcome<Vec<StoredChunk>> {
    let file = image.raw()?;
    if let Some(mut chunks) = Header::read(file, object.address()?, &[])?.stored_chunks(file)? {
        for chunk in &mut chunks {
            chunk.origin.resize(whole.rank(), 0);
        }
        return Ok(chunks);
    }
    let count = object.chunk_count()?;
    let look_up = |origins: &mut dyn Iterator<Item = Dims>| {
        let found: Vec<_> =
            origins.filter_map(|origin| object.find_chunk(image, origin)).take(count).collect();
        (found.len() == count).then_some(found)
    };
    let look_within = |boxes: Vec<Region>| {
        let lookups = boxes.iter().fold(0usize, |sum, region| sum.saturating_add(grid.count_in(region)));
        let affordable = (count.saturating_mul(count) / ENTRIES_PER_MISS).saturating_add(16 * count + 1024);
        let origins = || boxes.iter().flat_map(|region| grid.origins_in(region)).collect::<BTreeSet<_>>();
        (lookups <= affordable + boxes.len()).then(|| look_up(&mut origins().into_iter()))?
    };
    let expected = expected.iter().filter_map(|chunk| chunk.region.intersection(whole)).collect();
    if let Some(found) = look_within(expected).or_else(|| look_within(vec![whole.clone()])) {
        return Ok(found);
    }
    let listed: BTreeSet<Dims> =
        (0..count).map(|number| object.chunk_origin(number, whole.rank())).collect::<Outcome<_>>()?;
    look_up(&mut listed.into_iter()).ok_or_else(|| "its index of chunks is inconsistent".into())
}

/// Undoes the filters of a chunk with our own codecs.
struct Unfilter {
    filters: Applied,
    context: Context,
}

impl Decoder for Unfilter {
    fn decode(&self, dataset: &Dataset, block: &Block, stored: &[u8], values: &mut [u8]) -> Result<()> {
        self.filters.undo(&self.context, stored, values).map_err(|error| {
            error.at(block.storage.path(), format_args!("{}, chunk {}", dataset.path(), block.chunk.region))
        })
    }
}

/// Has the library read, unfilter and convert a block. This holds its lock.
struct ThroughLibrary(Arc<Source>);

impl Decoder for ThroughLibrary {
    fn decode(&self, dataset: &Dataset, block: &Block, _: &[u8], values: &mut [u8]) -> Result<()> {
        self.0.with(dataset.path(), |open| {
            let object = open.file.object(dataset.path())?;
            object.read(&block.chunk.region, values).or_else(|failure| {
                object.describe()?.filters.iter().try_for_each(Filter::require)?;
                Err(failure)
            })
        })
    }
}
