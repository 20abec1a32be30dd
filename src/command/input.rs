//! Opening the series and the component that the command line names.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use openpmd::{Iteration, Options, RecordComponent, Series, Traffic};

use crate::command::coverage::warn_if_vague;
use crate::command::terminal;

/// A series that reports what it skipped when opened, and traces its traffic when dropped.
pub(crate) struct Input(Series);

impl Input {
    pub(crate) fn open(path: &Path, options: &Options) -> Result<Self> {
        let series = Self::open_quietly(path, options)?;
        for skipped in series.skipped() {
            terminal::note("warning", format_args!("skipped {skipped}"));
        }
        Ok(series)
    }

    pub(crate) fn open_quietly(path: &Path, options: &Options) -> Result<Self> {
        Ok(Self(options.open(path)?))
    }
}

impl Deref for Input {
    type Target = Series;

    fn deref(&self) -> &Series {
        &self.0
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        let Traffic { reads, bytes_read, .. } = self.traffic();
        tracing::debug!(series = ?self.location(), reads, bytes_read, "traffic");
    }
}

#[derive(clap::Args)]
pub(crate) struct ComponentAddress {
    /// A file, a %T pattern, a folder or a .pmd file
    series: PathBuf,
    /// Such as meshes/E/x or particles/electrons/weighting
    pub(crate) path: String,
    /// The iteration [default: the last]
    #[arg(long, short, value_name = "N")]
    iteration: Option<u64>,
}

impl ComponentAddress {
    pub(crate) fn component(&self, iteration: &Iteration, asks_for_holes: bool) -> Result<RecordComponent> {
        let component = iteration.component(&self.path)?;
        warn_if_vague(iteration, &self.path, &component, asks_for_holes);
        Ok(component)
    }

    pub(crate) fn open_iteration(&self, options: &Options) -> Result<(Input, Iteration)> {
        let series = Input::open(&self.series, options)?;
        let index = (self.iteration.or(series.indices().last().copied()))
            .with_context(|| format!("{} has no iterations", series.location().display()))?;
        let iteration = series.iteration(index)?;
        Ok((series, iteration))
    }
}
