//! `openpmd validate`: checking a series against the standard.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use openpmd::{Options, Severity, Validation};

use crate::command::{FINDINGS, terminal};

#[derive(clap::Args)]
pub(crate) struct Validate {
    /// A file, a %T pattern, a folder or a .pmd file
    series: PathBuf,
}

impl Validate {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let series = options.open(&self.series)?;
        let validation = Validation::new(&series);
        let progress = terminal::progress(series.indices().len(), "iterations");
        let in_iterations =
            progress.wrap_iter(series.indices().iter()).map(|&index| validation.in_iteration(index));

        // The checks go on when nobody reads the findings, since the exit status depends on all of them.
        let (mut errors, mut warnings, mut printed) = (0, 0, Ok(()));
        for findings in [validation.outside_iterations()].into_iter().chain(in_iterations) {
            let count = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
            (errors, warnings) = (errors + count, warnings + findings.len() - count);
            if printed.is_ok() && !findings.is_empty() {
                printed = progress.suspend(|| {
                    findings
                        .iter()
                        .try_for_each(|finding| writeln!(out, "{}", terminal::printable(finding)))?;
                    out.flush()
                });
            }
        }
        progress.finish_and_clear();
        terminal::ignore_closed_pipe(
            printed.and_then(|()| writeln!(out, "errors: {errors}, warnings: {warnings}")),
        )?;
        Ok(if errors > 0 { ExitCode::from(FINDINGS) } else { ExitCode::SUCCESS })
    }
}
