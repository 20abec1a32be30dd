//! Particles as aligned rows: selecting, loading, binning and extracting them.
//!
//! A [`ParticleQuery`] is bound to a species as a `Scan`, which cuts the rows that it cannot rule out into pieces
//! that fit in a core's cache. Each piece is read and tested by one thread.

mod column;
mod extract;
mod filter;
mod histogram;
mod mask;
mod patches;
mod predicate;
mod quantity;
mod runs;
mod scan;
mod source;

use std::fmt;

pub use self::column::{Column, Particles};
pub use self::filter::{Filter, FilterError};
pub use self::histogram::{Bins, Histogram};
use self::quantity::Quantity;
use self::scan::Scan;
use crate::standard::names;
use crate::{Error, ParticleSpecies, Result};

/// Which particles and which of their columns to read. One query serves any number of species and iterations.
///
/// A column is named by the path of a component, such as `momentum/z` or `weighting`. The name of an axis alone,
/// such as `z`, gives the absolute position in metres. Rows keep their stored order, constants are expanded, and a
/// hole in any column that the query uses is an [`Error::Unwritten`].
///
/// ```
/// # use openpmd::*;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run_%T.bp5");
/// # let series = Series::create(&path)?;
/// # let iteration = series.write_iteration(0, 0.0, 1.0)?;
/// # iteration.species("electrons")?.append(Rows::new().column("momentum/z", &[0.0, 2e-21]).column("id", &[7u64, 8]))?;
/// # iteration.close()?;
/// let electrons = Series::open(path)?.iteration(0)?.species("electrons")?;
/// let query = ParticleQuery::new().columns(["id", "momentum/z"]).filter(Filter::parse("momentum/z > 1e-21")?).in_si();
/// assert_eq!(query.load(&electrons)?.values::<u64>("id")?, [8]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ParticleQuery {
    columns: Option<Vec<String>>,
    filter: Option<Filter>,
    is_si: bool,
    skipping: Skipping,
}

/// What a query relies on to leave rows unread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Skipping {
    /// Nothing: every row is tested.
    Never,
    /// The minima and maxima that are sure to bound the values. The answer is that of `Never`.
    #[default]
    Safe,
    /// All minima and maxima, and the particle patches. You vouch that a file from another program has no NaN
    /// and no lossy compression in the filtered columns, and that its particles lie within their patches.
    Trusting,
}

impl ParticleQuery {
    /// All columns of all particles, as stored.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these columns, in this order.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Keeps only the particles that pass this filter, and any earlier ones.
    pub fn filter(self, filter: Filter) -> Self {
        let filter = match self.filter {
            Some(earlier) => earlier.and(filter),
            None => filter,
        };
        Self { filter: Some(filter), ..self }
    }

    /// Gives and compares values in SI, with `positionOffset` added to `position`. Floats, and integers whose
    /// `unitSI` is not 1, become `f64`.
    pub fn in_si(self) -> Self {
        Self { is_si: true, ..self }
    }

    /// Chooses what to rely on to leave rows unread.
    pub fn skipping(self, skipping: Skipping) -> Self {
        Self { skipping, ..self }
    }

    /// The chosen columns, or else all components. In SI those leave out `positionOffset`.
    pub fn column_names(&self, species: &ParticleSpecies) -> Result<Vec<String>> {
        if let Some(names) = &self.columns {
            return Ok(names.clone());
        }
        let mut paths = Vec::new();
        for name in species.record_names()? {
            if self.is_si && name == names::POSITION_OFFSET {
                continue;
            }
            for component in species.record(&name)?.components()? {
                paths.push(component.path()[species.path().len()..].trim_start_matches('/').to_owned());
            }
        }
        Ok(paths)
    }

    /// The number of particles that pass the filter.
    pub fn count(&self, species: &ParticleSpecies) -> Result<usize> {
        let mut count = 0;
        self.scan(species, &[])?.fold(|_, mask| Ok(mask.count()), |passed| count += passed)?;
        Ok(count)
    }

    /// Loads the particles that pass the filter.
    pub fn load(&self, species: &ParticleSpecies) -> Result<Particles> {
        let scan = self.scan(species, &self.column_names(species)?)?;
        scan.load(&scan.pieces)
    }

    /// Loads the particles that pass the filter, in batches of at least one and at most `max_rows` rows.
    pub fn batches(&self, species: &ParticleSpecies, max_rows: usize) -> Result<Batches> {
        if max_rows == 0 {
            return Err(Error::invalid_use(species.path(), "a batch needs room for at least one row"));
        }
        let scan = self.scan(species, &self.column_names(species)?)?;
        Ok(Batches { scan, max_rows, next_piece: 0, surplus: None })
    }

    fn scan(&self, species: &ParticleSpecies, columns: &[String]) -> Result<Scan> {
        let columns = columns.iter().map(|name| Quantity::named(species, name, self.is_si));
        Scan::new(species, self, columns.collect::<Result<_>>()?)
    }
}

/// The batches of [`ParticleQuery::batches`]. It owns all that it needs, and ends after an error.
pub struct Batches {
    scan: Scan,
    max_rows: usize,
    next_piece: usize,
    /// Loaded rows that did not fit in one batch, and the first that has not been handed out.
    surplus: Option<(Particles, usize)>,
}

impl Batches {
    /// How many of the species' rows are still to be read and tested, for showing progress.
    pub fn rows_to_scan(&self) -> usize {
        self.scan.pieces[self.next_piece..].iter().map(ExactSizeIterator::len).sum()
    }

    fn next_batch(&mut self) -> Result<Option<Particles>> {
        loop {
            if let Some((rows, start)) = self.surplus.take() {
                let end = start.saturating_add(self.max_rows).min(rows.len());
                let batch = rows.slice(start..end)?;
                self.surplus = (end < rows.len()).then_some((rows, end));
                return Ok(Some(batch));
            }
            let pieces = scan::leading(&self.scan.pieces[self.next_piece..], self.max_rows);
            if pieces.is_empty() {
                return Ok(None);
            }
            self.next_piece += pieces.len();
            let rows = self.scan.load(pieces)?;
            if rows.len() > self.max_rows {
                self.surplus = Some((rows, 0));
            } else if !rows.is_empty() {
                return Ok(Some(rows));
            }
        }
    }
}

impl Iterator for Batches {
    type Item = Result<Particles>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().inspect_err(|_| self.next_piece = self.scan.pieces.len()).transpose()
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batches({} rows to scan)", self.rows_to_scan())
    }
}
