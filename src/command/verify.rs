//! `openpmd verify`: finds damage by reading all that is stored.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;
use openpmd::{Amount, Error, Options, Skipped, Verification};

use crate::command::input::Input;
use crate::command::iterations::{self, Pick};
use crate::command::{FAILURE, FINDINGS, terminal};

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// A file, a %T pattern, a folder or a .pmd file
    series: PathBuf,
    /// The iterations to read, such as 0,100-200,last [default: all]
    #[arg(long, short, alias = "iteration", value_name = "LIST", value_delimiter = ',')]
    iterations: Vec<Pick>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Report {
    iterations: Vec<u64>,
    #[serde(flatten)]
    found: Verification,
}

impl Verify {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let report = self.report(options)?;
        let status = if report.found.faults.iter().any(|fault| !fault.is_damage()) {
            FAILURE
        } else if report.found.is_sound() {
            0
        } else {
            FINDINGS
        };
        terminal::ignore_closed_pipe(if self.json {
            terminal::json(out, &report)
        } else {
            report.print(out)
        })?;
        Ok(ExitCode::from(status))
    }

    fn report(&self, options: &Options) -> Result<Report> {
        let series = match Input::open_quietly(&self.series, options) {
            Ok(series) => series,
            // That is a finding of this command, not a failure to run it.
            Err(error) if matches!(error.downcast_ref(), Some(Error::Damaged { .. })) => {
                let mut found = Verification::default();
                found.skipped.push(Skipped { path: self.series.clone(), reason: error.to_string() });
                return Ok(Report { iterations: Vec::new(), found });
            }
            Err(error) => return Err(error),
        };
        let iterations = match &self.iterations[..] {
            [] => series.indices().to_vec(),
            picks => iterations::resolve(picks, &series)?,
        };
        let progress = terminal::progress(iterations.len(), "iterations");
        let found = series.verify_iterations(progress.wrap_iter(iterations.iter().copied()));
        Ok(Report { iterations, found })
    }
}

impl Report {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Verification { faults, skipped, verified, unchecked, .. } = &self.found;
        for fault in faults {
            let label = if fault.is_damage() { "damaged" } else { "not read" };
            writeln!(out, "{label}: {}", terminal::printable(fault))?;
        }
        skipped.iter().try_for_each(|skipped| writeln!(out, "skipped: {}", terminal::printable(skipped)))?;
        let amount = |Amount { blocks, bytes }: &Amount| format!("{blocks} ({})", HumanBytes(*bytes));
        writeln!(out, "blocks verified: {}, without a checksum: {}", amount(verified), amount(unchecked))?;
        let (iterations, faults, skipped) = (self.iterations.len(), faults.len(), skipped.len());
        writeln!(out, "iterations: {iterations}, faults: {faults}, skipped: {skipped}")
    }
}
