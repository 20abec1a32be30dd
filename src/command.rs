//! The `openpmd` command. Each subcommand has a module, and uses the library's public API alone.

mod chunks;
mod convert;
mod coverage;
mod diff;
mod dump;
mod field;
mod input;
mod iterations;
mod launcher;
mod ls;
mod plot;
mod region;
mod repair;
mod select;
mod terminal;
mod validate;
mod verify;
mod whole_file;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use openpmd::Options;
use tracing_subscriber::fmt::format::FmtSpan;

/// Inspects, extracts, converts and compares openPMD series.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 fine, 1 differences or faults found, 2 an error.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The most threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Global options")]
    threads: Option<usize>,
    /// Print the time of each step, and the bytes read and written, on stderr
    #[arg(long, global = true, help_heading = "Global options")]
    trace: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the iterations, and the records of one with their types, shapes, units and ranges
    Ls(ls::Ls),
    /// List the boxes of a component that were written
    Chunks(chunks::Chunks),
    /// Print the values of a component, or save them as a .npy file
    Dump(dump::Dump),
    /// Print or save the particles that meet a condition, as CSV or as a new series
    Select(select::Select),
    /// Draw a field, a composite of refinement levels or a phase space as a PNG
    Plot(plot::Plot),
    /// Copy a series, or part of it, into another format or encoding
    Convert(convert::Convert),
    /// Compare the logical content of two series
    Diff(diff::Diff),
    /// Check a series against the openPMD standard and its ED-PIC extension
    Validate(validate::Validate),
    /// Read every block, and name what is damaged or unfinished
    Verify(verify::Verify),
    /// Make what a killed writer left readable to every tool, and rebuild lost indices
    Repair(repair::Repair),
}

/// The exit status when a check has findings.
const FINDINGS: u8 = 1;
/// The exit status after an error.
const FAILURE: u8 = 2;

/// Runs the command. The first argument is its own name. After `--help` or a mistake in the arguments, it ends the process.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let Arguments { command, threads, trace } = Arguments::parse_from(arguments);
    if trace {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_span_events(FmtSpan::CLOSE)
            .with_timer(tracing_subscriber::fmt::time::uptime())
            .with_target(false)
            .with_writer(io::stderr)
            .log_internal_errors(false)
            .init();
    }
    run(&command, &Options::new().threads(threads.unwrap_or(0))).unwrap_or_else(|error| {
        if error.downcast_ref().is_some_and(terminal::is_closed_pipe) {
            return ExitCode::SUCCESS;
        }
        terminal::note("error", format_args!("{error:#}"));
        ExitCode::from(FAILURE)
    })
}

fn run(command: &Command, options: &Options) -> anyhow::Result<ExitCode> {
    let out = &mut BufWriter::new(io::stdout().lock());
    let status = match command {
        Command::Ls(ls) => ls.run(options, out),
        Command::Chunks(chunks) => chunks.run(options, out),
        Command::Dump(dump) => dump.run(options, out),
        Command::Select(select) => select.run(options, out),
        Command::Plot(plot) => plot.run(options),
        Command::Convert(convert) => convert.run(options),
        Command::Validate(validate) => validate.run(options, out),
        Command::Diff(diff) => diff.run(options, out),
        Command::Verify(verify) => verify.run(options, out),
        Command::Repair(repair) => repair.run(options, out),
    }?;
    terminal::ignore_closed_pipe(out.flush())?;
    Ok(status)
}
