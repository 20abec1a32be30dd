//! The public API and the command, in one binary so that it links once.

mod bp4_files;
mod bp_codecs;
mod bp_damage;
mod bp_ranks;
mod checkpoints;
mod collective;
#[cfg(feature = "cli")]
mod command;
mod contract;
mod crashes;
mod discovery;
mod fields;
mod following;
mod fuzzed;
#[cfg(feature = "hdf5")]
mod hdf5_commits;
#[cfg(feature = "hdf5")]
mod hdf5_damage;
#[cfg(feature = "hdf5")]
mod hdf5_filters;
mod laziness;
mod options;
mod particles;
mod repair;
mod resuming;
mod setting_aside;
mod staging;
mod stored;
mod text_files;
mod validation;

use std::path::Path;

use openpmd::{Encoding, Grid, Iteration, IterationWriter, Result, Rows, SeriesWriter, Unit};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A name for a series in each format and encoding.
fn series_kinds() -> impl Iterator<Item = (String, Encoding)> {
    let kinds = |extension| {
        [
            (format!("run_%T.{extension}"), Encoding::FileBased),
            (format!("run.{extension}"), Encoding::GroupBased),
        ]
    };
    ["bp5", "bp4", "json"]
        .into_iter()
        .chain(cfg!(feature = "hdf5").then_some("h5"))
        .flat_map(kinds)
        .chain([("run.bp5".into(), Encoding::VariableBased)])
}

/// Begins a small iteration, with values of its own.
fn fill(series: &SeriesWriter, index: u64) -> Result<IterationWriter> {
    let (iteration, value) = (series.write_iteration(index, index as f64, 1.0)?, index as f64);
    let rho = iteration.mesh("rho", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([6])?;
    rho.store_chunks([([0], &[value, 0.5]), ([4], &[1.5, -value])])?;
    let ions = iteration.species("ions")?;
    ions.constant("charge", value)?;
    ions.append(Rows::new().column("id", &[index, 77]))?;
    Ok(iteration)
}

/// Writes such iterations, and closes the series.
fn write(series: SeriesWriter, indices: impl IntoIterator<Item = u64>) -> Result<()> {
    indices.into_iter().try_for_each(|index| fill(&series, index)?.close())?;
    series.close()
}

/// The number that [`write`] stored in an iteration's data.
fn stored_index(iteration: &Iteration) -> Result<u64> {
    Ok(iteration.component("particles/ions/id")?.load::<u64>()?[0])
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn in_project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn copy(from: &Path, to: &Path) -> Outcome {
    std::fs::create_dir_all(to)?;
    for entry in from.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            copy(&path, &to.join(name(&path)))?;
        } else {
            std::fs::copy(&path, to.join(name(&path)))?;
        }
    }
    Ok(())
}
