//! `openpmd repair`: makes what a killed writer left readable to every program.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use openpmd::{Options, RepairMode};

use crate::command::{FAILURE, FINDINGS, terminal};

#[derive(clap::Args)]
pub(crate) struct Repair {
    /// A file, a pattern with %T, a folder or a .pmd file. No writer may have it open
    series: PathBuf,
    /// Tell what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Repair {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let (mode, change) =
            if self.dry_run { (RepairMode::DryRun, "would") } else { (RepairMode::Apply, "done") };
        let (mut status, mut rows) = (0, Vec::new());
        for (path, outcome) in options.repair(&self.series, mode)? {
            let repair = match outcome {
                Ok(repair) => repair,
                Err(error) => {
                    terminal::note("error", error);
                    status = FAILURE;
                    continue;
                }
            };
            let mut lines: Vec<_> = repair.changes.into_iter().map(|text| (change, text)).collect();
            lines.extend(repair.backups.iter().map(|backup| ("kept", backup.display().to_string())));
            lines.extend(repair.doubts.into_iter().map(|text| ("unsure", text)));
            status = status.max(if repair.losses.is_empty() { 0 } else { FINDINGS });
            lines.extend(repair.losses.into_iter().map(|text| ("lost", text)));
            if lines.is_empty() {
                lines.push(("fine", "it needs no repair".into()));
            }
            let name = path.file_name().unwrap_or_default().display();
            rows.extend(lines.into_iter().map(|(kind, text)| [name.to_string(), kind.into(), text]));
        }
        terminal::table(out, rows)?;
        Ok(ExitCode::from(status))
    }
}
