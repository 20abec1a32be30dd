//! The list of a dataset's filters, and what the library takes for granted when it undoes them.

use super::cursor::Cursor;
use super::dataset::Chunking;
use super::{RawFile, require};
use crate::filters::{FLETCHER32, SHUFFLE};
use crate::library::{Filter, Outcome, StoredChunk};
use crate::structures::number;

// The library's own filters that we have no codec for.
const SZIP: i32 = 4;
const N_BIT: i32 = 5;
const SCALE_OFFSET: i32 = 6;

const MAX_FILTERS: u8 = 32;

pub(super) fn parse(cursor: &mut Cursor<'_>) -> Option<Vec<Filter>> {
    let (version, count) = (cursor.u8()?, cursor.u8()?);
    require(matches!(version, 1 | 2) && (1..=MAX_FILTERS).contains(&count))?;
    let is_old = version == 1;
    cursor.skip(if is_old { 6 } else { 0 })?;
    let filter = |_| {
        let number = cursor.u16()?;
        let name = if is_old || number >= 256 { cursor.u16()? } else { 0 };
        let (_flags, count) = (cursor.u16()?, cursor.u16()?);
        require(name == 0 || cursor.take(name)?.contains(&0) && (!is_old || name.is_multiple_of(8)))?;
        let parameters: Option<Vec<_>> = (0..count).map(|_| cursor.u32().map(|word| word as u32)).collect();
        cursor.skip(if is_old { 4 * (count % 2) } else { 0 })?;
        Some(Filter::new(number as i32, parameters?))
    };
    (0..count).map(filter).collect()
}

/// The library copies a whole chunk out of whatever the filters give, and some of those trust their input.
pub(super) fn check_chunk(
    file: RawFile<'_>,
    filters: &[Filter],
    chunking: &Chunking,
    chunk: &StoredChunk,
) -> Outcome<()> {
    const MISFIT: &str = "a chunk does not fit its filters";
    let applied =
        filters.iter().zip(0..u32::BITS).filter(|(_, position)| chunk.skipped_filters >> position & 1 == 0);
    let applied: Vec<&Filter> = applied.map(|(filter, _)| filter).collect();
    let checksums =
        |filters: &[&Filter]| 4 * filters.iter().filter(|filter| filter.number == FLETCHER32).count() as u64;
    let compresses = |filter: &&Filter| ![SHUFFLE, FLETCHER32].contains(&filter.number);
    let length = chunk.place.end - chunk.place.start;
    require(length <= file.length && length > checksums(&applied)).ok_or(MISFIT)?;
    let Some(position) = applied.iter().position(compresses) else {
        return Ok(require(length == chunking.bytes() + checksums(&applied)).ok_or(MISFIT)?);
    };
    let (earlier, filter, later) = (&applied[..position], applied[position], &applied[position + 1..]);
    if ![SZIP, N_BIT, SCALE_OFFSET].contains(&filter.number) {
        return Ok(());
    }
    let output = if later.iter().all(|filter| filter.number == FLETCHER32) {
        let first_word = number(&file.read_up_to(chunk.place.start - file.format.base, 4)?);
        Some(Output { length: length - checksums(later), first_word })
    } else {
        None
    };
    Ok(require(fits(filter, chunking, chunking.bytes() + checksums(earlier), output)).ok_or(MISFIT)?)
}

/// What a filter has made.
struct Output {
    length: u64,
    first_word: u64,
}

/// Whether one of the library's own filters can get `input` bytes back. `output` is unknown if others have changed it.
fn fits(filter: &Filter, chunking: &Chunking, input: u64, output: Option<Output>) -> bool {
    /// Before the packed numbers of the scale-offset filter. It begins with the bits that each takes.
    const PREFIX: u64 = 21;
    let element = chunking.sides.last().map_or(1, |&size| size as u64);
    let is_chunk = |cells: u64, size: u64| size == element && cells * size == chunking.bytes();
    let words: Vec<u64> = filter.parameters.iter().map(|&word| word.into()).collect();
    match (filter.number, &words[..]) {
        (SZIP, &[_, 1..=32, 1..=64, 1..=4096]) => output.is_none_or(|output| output.first_word == input),
        // The numbers use all their bits, and are stored as they are.
        (N_BIT, &[_, 1..=u64::MAX, ..]) => output.is_none_or(|output| output.length == input),
        (N_BIT, &[_, _, cells, class, size, _, bits, offset]) => {
            class == 1
                && is_chunk(cells, size)
                && bits + offset <= 8 * size
                && output.is_none_or(|output| cells * bits / 8 <= output.length)
        }
        // Arrays and compounds.
        (N_BIT, &[_, _, cells, _, size, ..]) => is_chunk(cells, size),
        (SCALE_OFFSET, &[scaling, factor, cells, _, size, ..]) if is_chunk(cells, size) => {
            output.is_none_or(|Output { length, first_word: bits }| {
                let is_unchanged = scaling != 0 && factor == 8 * size;
                if is_unchanged {
                    length == input
                } else {
                    bits <= 8 * size && PREFIX + cells * bits / 8 <= length
                }
            })
        }
        _ => false,
    }
}
