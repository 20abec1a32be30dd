//! The workloads that write. Their checksum comes from reading the output back.

use openpmd::ndarray::ArrayView2;
use openpmd::{Checkpointing, Grid, IterationWriter, Result, Rows, Unit};

use crate::input::{Boxes, Tile};
use crate::subject::{AXES, FIELDS, Subject, VECTORS};

const UNITS: [Unit; 2] = [Unit::ELECTRIC_FIELD, Unit::MAGNETIC_FIELD];

pub(crate) fn mesh(subject: &Subject, boxes: &Boxes) -> Result<f64> {
    let series = subject.options.create(&subject.path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    store_fields(&iteration, boxes)?;
    iteration.close()?;
    series.close().map(|()| 0.0)
}

/// Also prints how long the simulation was held up, which is all of the time unless the environment variable
/// `OVERLAP_MIB` gives memory for a copy.
pub(crate) fn checkpoint(subject: &Subject, boxes: &Boxes) -> Result<f64> {
    let start = std::time::Instant::now();
    let mut checkpointing = Checkpointing::new(&subject.path).options(subject.options.clone());
    if let Ok(memory) = std::env::var("OVERLAP_MIB") {
        checkpointing =
            checkpointing.overlap(memory.parse::<usize>().expect("OVERLAP_MIB is a number") << 20);
    }
    let checkpoints = checkpointing.create()?;
    let checkpoint = checkpoints.begin(0, 0.0, 1.0)?;
    store_fields(&checkpoint, boxes)?;
    checkpoint.commit(&(), &())?;
    println!("held up for {:.3} s", start.elapsed().as_secs_f64());
    checkpoints.close().map(|()| 0.0)
}

fn store_fields(iteration: &IterationWriter, boxes: &Boxes) -> Result<()> {
    for ((field, unit), components) in FIELDS.into_iter().zip(UNITS).zip(boxes.values.chunks(3)) {
        let mesh = iteration.mesh(field, &Grid::cartesian(["z", "y", "x"]), unit)?;
        for (axis, values) in AXES.into_iter().zip(components) {
            mesh.component::<f64>(axis, boxes.shape)?.store_chunks(boxes.corners.iter().zip(values))?;
        }
    }
    Ok(())
}

pub(crate) fn particles(subject: &Subject, tiles: &[Tile]) -> Result<f64> {
    let series = subject.options.create(&subject.path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let electrons = iteration.species("electrons")?;
    for tile in tiles {
        let columns = VECTORS.into_iter().chain(["weighting"]).zip(&tile.columns);
        electrons.append(
            columns
                .fold(Rows::new(), |rows, (path, values)| rows.column(path, values))
                .column("id", &tile.ids),
        )?;
    }
    iteration.close()?;
    series.close().map(|()| 0.0)
}

pub(crate) fn many(subject: &Subject, iterations: u64, values: &[f64]) -> Result<f64> {
    let plane = ArrayView2::from_shape([16, 16], values).expect("there are 256 values");
    let grid = Grid::cartesian(["y", "x"]);
    let columns: Vec<String> = ["position", "positionOffset", "momentum"]
        .iter()
        .flat_map(|record| AXES.map(|axis| format!("{record}/{axis}")))
        .collect();
    let series = subject.options.create(&subject.path)?;
    for step in 0..iterations {
        let iteration = series.write_iteration(step, step as f64, 1.0)?;
        for (field, unit) in FIELDS.into_iter().zip(UNITS) {
            let mesh = iteration.mesh(field, &grid, unit)?;
            for axis in AXES {
                mesh.component::<f64>(axis, [16, 16])?.store(plane)?;
            }
        }
        for name in ["electrons", "ions"] {
            let species = iteration.species(name)?;
            for path in &columns {
                species.component::<f64>(path, [values.len()])?.store(values)?;
            }
        }
        iteration.close()?;
    }
    series.close().map(|()| 0.0)
}
