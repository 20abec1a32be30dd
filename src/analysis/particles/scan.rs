//! A query bound to a species: the pieces to read, and running through them on all cores.

use std::ops::Range;
use std::sync::Mutex;

use openpmd_core::Context;
use openpmd_core::engine::{self, lock};

use super::ParticleQuery;
use super::column::{Column, Particles};
use super::mask::Mask;
use super::predicate::Predicate;
use super::quantity::Quantity;
use super::runs::Runs;
use super::source::{Source, rows_of};
use crate::{Error, ParticleSpecies, Result};

/// The rows that one thread takes at a time: a few columns of them fit in its second-level cache.
const PIECE_ROWS: usize = 32 << 10;

/// Pieces grow beyond that where a species would have more of them than this, since it may be all constants of
/// any length.
const MAX_PIECES: usize = 1 << 22;

pub(super) struct Scan {
    pub(super) columns: Vec<Quantity>,
    /// Ascending and disjoint. The rows between them are sure to fail the filter.
    pub(super) pieces: Vec<Range<usize>>,
    pub(super) predicate: Option<Predicate>,
    context: Context,
    /// What reading one row of one column costs, in the bytes by which the engine sizes its work.
    cost: usize,
}

impl Scan {
    pub(super) fn new(
        species: &ParticleSpecies,
        query: &ParticleQuery,
        columns: Vec<Quantity>,
    ) -> Result<Self> {
        let predicate = query.filter.as_ref().map(|filter| Predicate::new(species, filter, query.is_si));
        let predicate = predicate.transpose()?;
        let filtered = predicate.iter().flat_map(|predicate| &predicate.quantities);
        let sources: Vec<&Source> = filtered.chain(&columns).flat_map(Quantity::sources).collect();
        let rows = common_length(&sources)?.map_or_else(|| species.particle_count(), Ok)?;
        let ruled_out =
            predicate.as_ref().map(|predicate| predicate.ruled_out(species, rows, query.skipping));
        let pieces = cut(&sources, rows, &ruled_out.transpose()?.unwrap_or_default().complement(rows));
        let is_encoded =
            sources.iter().flat_map(|source| source.blocks()).any(|block| block.decoder.is_some());
        let cost = if is_encoded { 64 } else { 16 };
        Ok(Self { columns, pieces, predicate, context: species.context.clone(), cost })
    }

    /// Tests the pieces first, so that each column is allocated once, at its final size, and filled in place.
    pub(super) fn load(&self, pieces: &[Range<usize>]) -> Result<Particles> {
        let test = |_, number: usize| self.mask(&pieces[number]).map(|mask| (mask.count(), mask));
        let masks = engine::map(&self.context, pieces.len(), self.cost_of(pieces, self.tested()), test)?;
        let hits: Vec<_> = pieces.iter().zip(masks).filter(|(_, (count, _))| *count > 0).collect();
        let counts: Vec<usize> = hits.iter().map(|(_, (count, _))| *count).collect();
        let rows = counts.iter().sum();

        let allocate = |quantity: &Quantity| Column::zeroed(&quantity.name, quantity.datatype, rows);
        let mut columns = self.columns.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let slots: Vec<_> =
            columns.iter_mut().flat_map(|column| column.slots(&counts)).map(Mutex::new).collect();
        let cost = self.cost_of(hits.iter().map(|(piece, _)| *piece), self.columns.len());
        engine::for_each(&self.context, slots.len(), cost, |_, number| {
            let (quantity, (piece, (count, mask))) =
                (&self.columns[number / hits.len()], &hits[number % hits.len()]);
            let mut slot = lock(&slots[number]);
            if let Some(source) = quantity.as_stored().filter(|_| *count == piece.len())
                && let Some(bytes) = slot.bytes_mut()
            {
                return source.read_into(piece, bytes);
            }
            slot.gather(&quantity.read(piece)?, mask);
            Ok(())
        })?;
        drop(slots);
        Ok(Particles::new(columns, rows))
    }

    /// Calls `summarise` on all cores for each piece in which a row passes, and hands the results to `merge` in the
    /// order of the rows.
    pub(super) fn fold<T: Send>(
        &self,
        summarise: impl Fn(&Range<usize>, &Mask) -> Result<T> + Sync,
        mut merge: impl FnMut(T) + Send,
    ) -> Result<()> {
        let cost = self.cost_of(&self.pieces, self.tested() + self.columns.len());
        let make = |number: usize| {
            let mask = self.mask(&self.pieces[number])?;
            (mask.count() > 0).then(|| summarise(&self.pieces[number], &mask)).transpose()
        };
        engine::in_order(&self.context, self.pieces.len(), cost, make, |result| {
            result.into_iter().for_each(&mut merge);
            Ok(())
        })
    }

    fn mask(&self, piece: &Range<usize>) -> Result<Mask> {
        self.predicate.as_ref().map_or(Ok(Mask::Full(piece.len())), |predicate| predicate.mask(piece))
    }

    fn tested(&self) -> usize {
        self.predicate.as_ref().map_or(0, |predicate| predicate.quantities.len())
    }

    fn cost_of<'a>(&self, pieces: impl IntoIterator<Item = &'a Range<usize>>, columns: usize) -> usize {
        pieces.into_iter().map(ExactSizeIterator::len).sum::<usize>().saturating_mul(columns * self.cost)
    }
}

/// The first pieces that have at most `max_rows` together, but at least one while there are any.
pub(super) fn leading(pieces: &[Range<usize>], max_rows: usize) -> &[Range<usize>] {
    let mut rows = 0;
    let fitting = pieces.iter().take_while(|piece| {
        rows += piece.len();
        rows <= max_rows
    });
    &pieces[..fitting.count().max(1).min(pieces.len())]
}

/// None if all are constants.
fn common_length(sources: &[&Source]) -> Result<Option<usize>> {
    let mut lengths = sources.iter().filter_map(|source| Some((source.component.path(), source.length()?)));
    let Some((first, rows)) = lengths.next() else { return Ok(None) };
    match lengths.find(|&(_, length)| length != rows) {
        None => Ok(Some(rows)),
        Some((second, length)) => Err(Error::Misaligned {
            first: first.into(),
            second: second.into(),
            reason: format!("they have {rows} and {length} rows"),
        }),
    }
}

/// Cuts the `candidates` into pieces along the blocks of one column. A compressed block is decoded whole, so that
/// column is the one with the longest, and those are never cut.
fn cut(sources: &[&Source], rows: usize, candidates: &Runs) -> Vec<Range<usize>> {
    let longest_encoded = |source: &&&Source| {
        let encoded = source.blocks().iter().filter(|block| block.decoder.is_some());
        (encoded.map(|block| rows_of(&block.chunk).len()).max(), source.length())
    };
    let blocks = sources.iter().rev().max_by_key(longest_encoded).map_or(&[][..], |source| source.blocks());
    let mut ends: Vec<(usize, bool)> =
        blocks.iter().map(|block| (rows_of(&block.chunk).end.min(rows), block.decoder.is_some())).collect();
    ends.sort_unstable();
    ends.push((rows, false));

    let target = PIECE_ROWS.max(rows / MAX_PIECES);
    let (mut pieces, mut start) = (Vec::<Range<usize>>::new(), 0);
    for (end, is_encoded) in ends {
        let length = end - start;
        let step = if is_encoded { length } else { length.div_ceil(length.div_ceil(target).max(1)) }.max(1);
        let cells = (start..end).step_by(step).map(|first| first..end.min(first.saturating_add(step)));
        for cell in cells.filter_map(|cell| candidates.hull_within(&cell)) {
            match pieces.last_mut() {
                Some(last) if last.end == cell.start && cell.end - last.start <= target => {
                    last.end = cell.end
                }
                _ => pieces.push(cell),
            }
        }
        start = end;
    }
    pieces
}
