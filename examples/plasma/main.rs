//! A particle-in-cell simulation of the two-stream instability, which writes openPMD and reads it back. Kill it at
//! any time: with `--restart` it goes on from its newest checkpoint, and ends as if nothing had happened.
//!
//! ```sh
//! cargo run --release --example plasma [-- [--restart] [SERIES [CHECKPOINTS]]]
//! mpirun -n 4 target/release/examples/plasma   # built with --features mpi
//! ```

mod checkpoint;
mod output;
mod physics;
mod ranks;
mod summary;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use openpmd::{Checkpointing, Result, Series};

use crate::physics::Plasma;
use crate::ranks::Ranks;

const DEFAULT_SERIES: &str = "diags/plasma_%06T.bp5";
const STEPS: u64 = 120;
const STEPS_PER_OUTPUT: u64 = 20;
const STEPS_PER_CHECKPOINT: u64 = 30;
/// For the copy of a checkpoint that is written while the simulation goes on.
const CHECKPOINT_MEMORY: usize = 64 << 20;

fn main() -> ExitCode {
    let mut paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let restarts = paths.extract_if(.., |argument| argument.as_os_str() == "--restart").count() > 0;
    if paths.len() > 2 || paths.iter().any(|path| path.as_os_str().as_encoded_bytes().starts_with(b"-")) {
        eprintln!(
            "usage: plasma [--restart] [SERIES [CHECKPOINTS]]\n\
            Without --restart they must be new. The default, {DEFAULT_SERIES}, is replaced by each run.\n\
            By default the checkpoints go to a folder beside the series."
        );
        return ExitCode::from(2);
    }
    run(&paths, restarts).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(named: &[PathBuf], restarts: bool) -> Result<()> {
    let ranks = Ranks::start();
    let path = named.first().map_or(Path::new(DEFAULT_SERIES), PathBuf::as_path);
    let checkpointing = Checkpointing::new(named.get(1).cloned().unwrap_or_else(|| checkpoints_beside(path)))
        .options(ranks.options())
        .overlap(CHECKPOINT_MEMORY)
        .overwrite(named.is_empty());
    // A restart does not write the diagnostics before its checkpoint again, so they have to be as safe.
    let options = ranks.options().durable(true);

    let (mut plasma, checkpoints, series);
    if restarts {
        let restart;
        (restart, checkpoints) = checkpointing.restart()?;
        plasma = checkpoint::restore(&restart, &ranks)?;
        series = options.resume(path, plasma.step + 1)?;
    } else {
        (plasma, checkpoints) = (Plasma::new(&ranks)?, checkpointing.create()?);
        series = options.overwrite(named.is_empty()).create(path)?;
        series.set_software("openpmd plasma example", env!("CARGO_PKG_VERSION"))?;
        output::write(&series, &plasma)?;
        checkpoint::save(&checkpoints, &plasma)?;
    }
    while plasma.step < STEPS {
        plasma.advance(&ranks)?;
        if plasma.step.is_multiple_of(STEPS_PER_OUTPUT) {
            output::write(&series, &plasma)?;
        }
        if plasma.step.is_multiple_of(STEPS_PER_CHECKPOINT) {
            checkpoint::save(&checkpoints, &plasma)?;
        }
    }
    checkpoints.close()?;
    series.close()?;
    if ranks.is_first() { summary::print(&Series::open(path)?, &plasma) } else { Ok(()) }
}

/// For `diags/run_%T.h5` or `diags/run.h5`, this is `diags/checkpoints/run_%06T.bp5`.
fn checkpoints_beside(series: &Path) -> PathBuf {
    let stem = series.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.split('%').next().unwrap_or_default().trim_end_matches('_');
    series.with_file_name("checkpoints").join(format!("{name}_%06T.bp5"))
}
