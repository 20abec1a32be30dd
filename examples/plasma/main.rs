//! A particle-in-cell simulation of the two-stream instability, which writes openPMD and reads it back.
//!
//! ```sh
//! cargo run --release --example plasma [-- SERIES]
//! mpirun -n 4 target/release/examples/plasma   # built with --features mpi
//! ```

mod output;
mod physics;
mod ranks;
mod summary;

use std::ffi::OsString;
use std::process::ExitCode;

use openpmd::{Result, Series};

use crate::physics::Plasma;
use crate::ranks::Ranks;

const DEFAULT_SERIES: &str = "diags/plasma_%06T.bp5";
const STEPS: u64 = 120;
const STEPS_PER_OUTPUT: u64 = 20;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if arguments.len() > 1 || arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"-")) {
        eprintln!(
            "usage: plasma [SERIES]\nSERIES must be new. The default, {DEFAULT_SERIES}, is replaced by each run."
        );
        return ExitCode::from(2);
    }
    run(arguments.into_iter().next()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(named: Option<OsString>) -> Result<()> {
    let ranks = Ranks::start();
    let options = ranks.options().overwrite(named.is_none());
    let path = named.unwrap_or(DEFAULT_SERIES.into());
    let series = options.create(&path)?;
    series.set_software("openpmd plasma example", env!("CARGO_PKG_VERSION"))?;

    let mut plasma = Plasma::new(&ranks)?;
    output::write(&series, &plasma)?;
    while plasma.step < STEPS {
        plasma.advance(&ranks)?;
        if plasma.step.is_multiple_of(STEPS_PER_OUTPUT) {
            output::write(&series, &plasma)?;
        }
    }
    series.close()?;
    if ranks.is_first() { summary::print(&Series::open(&path)?) } else { Ok(()) }
}
