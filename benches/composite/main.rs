//! Times composites of a three-level field, and cuts through a sparse 4096³ level. `beside_numpy.py` runs it.
//!
//! `cargo bench --bench composite -- FOLDER` leaves its two series in that folder.

use std::path::{Path, PathBuf};
use std::time::Instant;

use openpmd::ndarray::Array3;
use openpmd::{Field, Grid, Hierarchy, Options, Prolongation, Region, Result, Series, Unit};

const BOX_SIDE: usize = 32;

/// Level 0 is a full cube of this side. Each finer one has a ratio, and the side of a cube of boxes in its middle.
fn write(path: &Path, mut side: usize, levels: &[(usize, usize)]) -> Result<()> {
    let series = Options::new().overwrite(true).create(path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let mut mesh = iteration.mesh("rho", &Grid::cartesian(["z", "y", "x"]), Unit::NONE)?;
    for (level, &(ratio, filled)) in [(1, side)].iter().chain(levels).enumerate() {
        if level > 0 {
            (mesh, side) = (mesh.refined([ratio; 3])?, side * ratio);
        }
        let rho = mesh.scalar::<f64>([side; 3])?;
        rho.set_position([0.5; 3])?;
        for place in Region::whole(&[filled / BOX_SIDE; 3]).slabs(1) {
            let corner: Vec<usize> =
                place.offset().iter().map(|number| (side - filled) / 2 + number * BOX_SIDE).collect();
            rho.store_chunk(corner, &Array3::from_shape_simple_fn([BOX_SIDE; 3], fastrand::f64))?;
        }
    }
    iteration.close()?;
    series.close()
}

/// Prints the best of five times, from opening the file to having the array, and the array's sum.
fn time(name: &str, path: &Path, choose: impl Fn(Hierarchy) -> Result<Field>) -> Result<()> {
    let (mut best, mut sum) = (f64::INFINITY, 0.0);
    for _ in 0..5 {
        let start = Instant::now();
        let values = choose(Series::open(path)?.iteration(0)?.hierarchy("rho")?)?.load::<f64>()?;
        best = best.min(start.elapsed().as_secs_f64());
        sum = values.sum();
    }
    println!("{name} {best} {sum}");
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let folder = std::env::args()
        .skip(1)
        .find(|argument| argument != "--bench")
        .map_or(scratch.path().into(), PathBuf::from);
    let (dense, sparse) = (folder.join("dense.bp5"), folder.join("sparse.bp5"));
    write(&dense, 96, &[(2, 96), (2, 128)])?;
    write(&sparse, 64, &[(8, 128), (8, 128)])?;
    time("repeated", &dense, |rho| rho.composite(2, Prolongation::Repeat))?;
    time("interpolated", &dense, |rho| rho.composite(2, Prolongation::Linear))?;
    time("slice", &sparse, |rho| rho.composite(2, Prolongation::Repeat)?.at("y", 32.0))?;
    time("preview", &sparse, |rho| rho.composite(2, Prolongation::Repeat)?.preview(128))?;
    Ok(())
}
