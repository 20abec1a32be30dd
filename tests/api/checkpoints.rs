//! Checkpoints and restarts, in BP5 and HDF5.

mod faults;
mod keeping;
mod overlap;
mod ranks;
mod state;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd::ndarray::Array1;
use openpmd::{
    CheckpointWriter, Checkpointing, Checkpoints, Communicator, Grid, Options, Restart, Result, Rows, Unit,
};

use crate::{Outcome, name};

const EXTENSIONS: &[&str] = &[
    "bp5",
    #[cfg(feature = "hdf5")]
    "h5",
];

/// The cells of the mesh that each rank stores.
const CELLS: usize = 10_000;

/// An empty folder for checkpoints of one format.
struct Place {
    folder: tempfile::TempDir,
    extension: &'static str,
}

fn in_each_format(test: impl Fn(&Place) -> Outcome) -> Outcome {
    EXTENSIONS.iter().try_for_each(|extension| test(&Place::new(extension)?))
}

impl Place {
    fn new(extension: &'static str) -> std::io::Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, extension })
    }

    fn file(&self, number: impl std::fmt::Display) -> PathBuf {
        self.folder.path().join(format!("run_{number}.{}", self.extension))
    }

    fn checkpointing(&self) -> Checkpointing {
        Checkpointing::new(self.file("%T"))
    }

    fn shared(&self, communicator: &Arc<dyn Communicator>) -> Checkpointing {
        self.checkpointing().options(Options::new().communicator(communicator.clone()))
    }

    /// All names but the lock's, without the format's extension.
    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path());
        let mut names: Vec<_> = (entries.filter(|path| !name(path).contains("%T")))
            .map(|path| name(&path).replace(&format!(".{}", self.extension), ""))
            .collect();
        names.sort();
        names
    }

    /// Flips a bit in the mesh of a rank.
    fn damage(&self, index: u64, rank: usize) -> Outcome {
        let value = mesh_values(index, rank)[CELLS / 2].to_le_bytes();
        for file in files_of(&self.file(index)) {
            let mut bytes = fs::read(&file)?;
            if let Some(position) = bytes.windows(8).position(|window| window == value) {
                bytes[position] ^= 1;
                return Ok(fs::write(file, bytes)?);
            }
        }
        Err("the value is not in the checkpoint".into())
    }
}

fn files_of(path: &Path) -> Vec<PathBuf> {
    fs::read_dir(path)
        .map_or(vec![path.into()], |entries| entries.map(|entry| entry.unwrap().path()).collect())
}

fn mesh_values(index: u64, rank: usize) -> Array1<f64> {
    (0..CELLS).map(|cell| index as f64 + 0.1 + (rank * CELLS + cell) as f64 / 1e5).collect()
}

/// Begins a checkpoint in which rank `rank` of `ranks` has a box of a mesh and two particles.
fn fill(checkpoints: &Checkpoints, index: u64, (rank, ranks): (usize, usize)) -> Result<CheckpointWriter> {
    let checkpoint = checkpoints.begin(index, index as f64, 1.0)?;
    let store = || {
        let rho = checkpoint.mesh("rho", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([ranks * CELLS])?;
        rho.store_chunk([rank * CELLS], &mesh_values(index, rank))?;
        let rows = Rows::new().column("position/x", &[0.5, 1.5]);
        checkpoint.species("ions")?.append(rows.column("id", &[index, rank as u64]))
    };
    store().map(|()| checkpoint)
}

fn save_as(seat: (usize, usize), checkpoints: &Checkpoints, index: u64) -> Result<()> {
    fill(checkpoints, index, seat)?.commit(&index, &(index, seat.0))
}

fn save(checkpoints: &Checkpoints, indices: &[u64]) -> Result<()> {
    indices.iter().try_for_each(|&index| save_as((0, 1), checkpoints, index))
}

fn run(checkpointing: &Checkpointing, indices: &[u64]) -> Result<()> {
    let checkpoints = checkpointing.create()?;
    save(&checkpoints, indices)?;
    checkpoints.close()
}

/// Checks that a rank gets back all that [`save_as`] stored, and gives the checkpoint's number.
fn checked(restart: &Restart, rank: usize) -> Result<u64> {
    let (index, boxes) = (restart.index(), restart.boxes("meshes/rho")?);
    assert_eq!((restart.state()?, restart.rank_state()?, boxes.len()), (index, (index, rank), 1));
    assert_eq!(
        restart.component("meshes/rho")?.load_chunk::<f64>(&boxes[0])?,
        mesh_values(index, rank).into_dyn()
    );
    assert_eq!(restart.rows("ions")?.load::<u64>("id")?.as_slice(), Some(&[index, rank as u64][..]));
    Ok(index)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
