//! `openpmd select`: the particles that pass a filter, as CSV or as a new series.

mod id_file;
mod table;

use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use openpmd::{Conversion, Error, Filter, Options, ParticleQuery, ParticleSpecies, Series, Skipping};

use crate::command::input::Input;
use crate::command::iterations::{self, Pick};
use crate::command::whole_file::{WholeFile, has_extension};
use crate::command::{convert, terminal};

/// The most values that are in memory at a time, as numbers and as text.
const BATCH_VALUES: usize = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Select {
    /// A file, a %T pattern, a folder or a .pmd file
    series: PathBuf,
    /// Such as electrons
    species: String,
    /// The iteration [default: the last]
    #[arg(long, short, value_name = "N")]
    iteration: Option<u64>,
    /// Several iterations, such as 0,100-200,last or 0- for all; CSV gets a first column with their numbers
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "iteration")]
    iterations: Vec<Pick>,
    /// A condition such as 'momentum/z > 1e-21 and -2e-6 <= x < 2e-6'; x, y and z are absolute, in metres
    #[arg(long = "where", value_name = "EXPRESSION", allow_hyphen_values = true)]
    filters: Vec<Filter>,
    /// Keep only the particles whose ids are in this file: one on each line, or CSV with a column named id
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Such as id,position/x,weighting [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Give and compare values in SI, with positionOffset added to position
    #[arg(long)]
    si: bool,
    /// What to rely on to leave particles unread
    #[arg(long, default_value = "safe")]
    skipping: SkippingName,
    /// A .csv file, or a new series whose extension selects the format [default: print CSV]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace an existing output
    #[arg(long, requires = "output")]
    overwrite: bool,
    #[arg(from_global)]
    threads: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SkippingName {
    /// Test every particle
    Never,
    /// The minima and maxima that are sure to be right
    Safe,
    /// Also those of other programs, and patches; NaN, lossy codecs or wrong patches can then cost particles
    Trusting,
}

impl Select {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let series = Input::open(&self.series, options)?;
        let query = self.query()?;
        let indices = self.usable_iterations(&series, &query)?;
        match &self.output {
            None => {
                // On a terminal the rows themselves show the progress.
                let with_progress = !io::stdout().is_terminal();
                self.write_csv(&series, &indices, query, with_progress, |text| Ok(out.write_all(text)?))?;
            }
            Some(path) if has_extension(path, "csv") => {
                let mut file = WholeFile::create(path, self.overwrite)?;
                self.write_csv(&series, &indices, query, true, |text| file.write(text))?;
                file.finish()?;
            }
            Some(path) => {
                let conversion = Conversion::new(&series).particles(self.species_name(), query);
                convert::write(conversion, indices, path, options.clone(), self.overwrite)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn query(&self) -> Result<ParticleQuery> {
        let mut query = ParticleQuery::new().skipping(match self.skipping {
            SkippingName::Never => Skipping::Never,
            SkippingName::Safe => Skipping::Safe,
            SkippingName::Trusting => Skipping::Trusting,
        });
        query = self.filters.iter().cloned().fold(query, ParticleQuery::filter);
        if let Some(path) = &self.ids {
            let ids =
                id_file::read(path).with_context(|| format!("cannot read ids from {}", path.display()))?;
            query = query.filter(Filter::ids(ids));
        }
        if !self.columns.is_empty() {
            query = query.columns(self.columns.iter().map(|name| name.trim()));
        }
        Ok(if self.si { query.in_si() } else { query })
    }

    /// Other commands take paths, so one is accepted here too.
    fn species_name(&self) -> &str {
        let name = self.species.trim_matches('/');
        name.strip_prefix("particles/").unwrap_or(name)
    }

    fn species(&self, series: &Series, index: u64) -> openpmd::Result<ParticleSpecies> {
        series.iteration(index)?.species(self.species_name())
    }

    /// Finds what is wrong with the request before anything is written. Programs leave out a species, or its
    /// records, while it has no particles, and such iterations are passed over if others remain.
    fn usable_iterations(&self, series: &Series, query: &ParticleQuery) -> Result<Vec<u64>> {
        let one = [self.iteration.map_or(Pick::Last, Pick::One)];
        let picks = if self.iterations.is_empty() { &one[..] } else { &self.iterations };
        let (mut usable, mut empty, mut absence) = (Vec::new(), Vec::new(), None);
        for index in iterations::resolve(picks, series)? {
            let species = self.species(series, index);
            let is_empty = species.as_ref().map_or(true, |species| matches!(species.particle_count(), Ok(0)));
            match species.and_then(|species| query.batches(&species, 1)) {
                Ok(_) => usable.push(index),
                Err(error @ Error::UnknownName { .. }) if is_empty => {
                    empty.push(index);
                    absence = Some(error);
                }
                Err(Error::Unwritten { object, cells, .. }) => {
                    bail!(
                        "{object} has no value for {cells} particles; `openpmd chunks` lists the rows that it has"
                    )
                }
                Err(error) => return Err(error.into()),
            }
        }
        match absence {
            Some(error) if usable.is_empty() => return Err(error.into()),
            Some(_) => {
                let (species, empty) = (&self.species, iterations::summarise(&empty));
                terminal::note("warning", format_args!("{species} has no particles in iterations {empty}"));
            }
            None => {}
        }
        Ok(usable)
    }

    fn write_csv(
        &self,
        series: &Series,
        indices: &[u64],
        query: ParticleQuery,
        with_progress: bool,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut names = Vec::new();
        for &index in indices {
            let species = self.species(series, index)?;
            names = query.column_names(&species)?;
            if species.particle_count().map_or(true, |count| count > 0) {
                break;
            }
        }
        ensure!(!names.is_empty(), "{} has no records", self.species);
        let is_numbered = !self.iterations.is_empty();
        write(&table::header(
            is_numbered.then_some("iteration").into_iter().chain(names.iter().map(String::as_str)),
        )?)?;

        let mut context = openpmd::backend::Context::default();
        context.threads = self.threads.and_then(NonZero::new).unwrap_or(context.threads);
        let (batch_rows, query) = (BATCH_VALUES.div_ceil(names.len()), query.columns(names));
        let progress = with_progress.then(|| terminal::progress(0, "particles"));
        for &index in indices {
            let species = self.species(series, index)?;
            if matches!(species.particle_count(), Ok(0)) {
                continue;
            }
            let prefix = if is_numbered { format!("{index},") } else { String::new() };
            let mut batches = query.batches(&species, batch_rows)?;
            let total = batches.rows_to_scan();
            while let Some(batch) = batches.next() {
                table::rows(&batch?, &prefix, &context)?.iter().try_for_each(|text| write(text))?;
                if let Some(progress) = &progress {
                    progress.set_message(format!("particles of iteration {index}"));
                    progress.set_length(total as u64);
                    progress.set_position((total - batches.rows_to_scan()) as u64);
                }
            }
        }
        Ok(())
    }
}
