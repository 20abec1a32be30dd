//! `openpmd diff`: comparing two series.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use openpmd::{Comparison, Options};

use crate::command::input::Input;
use crate::command::{FINDINGS, terminal};

#[derive(clap::Args)]
pub(crate) struct Diff {
    /// A file, a %T pattern, a folder or a .pmd file
    a: PathBuf,
    /// The series to compare it with
    b: PathBuf,
    /// How far floats in components may differ, as stored
    #[arg(long, default_value_t = 0.0, value_name = "X", value_parser = tolerance)]
    atol: f64,
    /// How far floats in components and attributes may differ, as a fraction of the larger one
    #[arg(long, default_value_t = 0.0, value_name = "X", value_parser = tolerance)]
    rtol: f64,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let is_valid = |value: &f64| value.is_finite() && *value >= 0.0;
    text.parse().ok().filter(is_valid).ok_or("expected a number that is not negative, such as 1e-9")
}

impl Diff {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let (a, b) = (Input::open(&self.a, options)?, Input::open(&self.b, options)?);
        let comparison = Comparison::new(&a, &b).absolute_tolerance(self.atol).relative_tolerance(self.rtol);
        let indices = comparison.indices();
        let progress = terminal::progress(indices.len(), "iterations");
        let in_iterations =
            progress.wrap_iter(indices.into_iter()).map(|index| comparison.in_iteration(index));

        let mut status = ExitCode::SUCCESS;
        for differences in [comparison.outside_iterations()].into_iter().chain(in_iterations) {
            let differences = differences?;
            if differences.is_empty() {
                continue;
            }
            status = ExitCode::from(FINDINGS);
            let printed = progress.suspend(|| {
                differences.iter().try_for_each(|found| writeln!(out, "{}", terminal::printable(found)))?;
                out.flush()
            });
            match printed {
                // The series differ, whether or not anyone reads how.
                Err(error) if terminal::is_closed_pipe(&error) => break,
                other => other?,
            }
        }
        Ok(status)
    }
}
