//! `openpmd chunks`: the boxes that were written.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use openpmd::Options;

use crate::command::input::ComponentAddress;
use crate::command::terminal;

#[derive(clap::Args)]
pub(crate) struct Chunks {
    #[command(flatten)]
    address: ComponentAddress,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Chunks {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let (_series, iteration) = self.address.open_iteration(options)?;
        let chunks = self.address.component(&iteration, true)?.available_chunks();
        if self.json {
            terminal::json(out, &chunks)?;
        } else {
            let rows = chunks.iter().map(|chunk| {
                [
                    chunk.region.to_string(),
                    chunk.writer.map_or("-".into(), |writer| writer.to_string()),
                    chunk.range.map_or("-".into(), |range| range.min().to_string()),
                    chunk.range.map_or("-".into(), |range| range.max().to_string()),
                ]
            });
            terminal::table(
                out,
                [["region", "writer", "min", "max"].map(String::from)].into_iter().chain(rows),
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
