//! What the choice of correlated axes does to ZFP's ratio on a smooth tensor field.
//!
//! `cargo run --release --features hdf5 --example tensor`

use std::error::Error;
use std::path::Path;

use openpmd::ndarray::Array5;
use openpmd::{Codec, DatasetOptions, Grid, Series, Unit, ZfpMode};

const GRID: [usize; 3] = [48, 40, 32];
const ELEMENT: [usize; 2] = [3, 3];
const ACCURACY: f64 = 1e-5;

/// The gradient of a flow in which each component is a wave of its own.
fn gradient() -> Array5<f64> {
    const WAVES: [[f64; 3]; 3] = [[0.9, 0.3, -0.5], [-0.2, 1.0, 0.7], [0.6, -0.8, 0.4]];
    Array5::from_shape_fn((GRID[0], GRID[1], GRID[2], ELEMENT[0], ELEMENT[1]), |(z, y, x, row, column)| {
        let phase: f64 = WAVES[row].iter().zip([z, y, x]).map(|(k, cell)| 0.1 * k * cell as f64).sum();
        WAVES[row][column] * phase.cos()
    })
}

/// Writes the field, and gives the greatest error of what is read back.
fn round_trip(path: &Path, field: &Array5<f64>, options: DatasetOptions) -> openpmd::Result<f64> {
    let series = Series::create(path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let mesh = iteration.mesh("gradient", &Grid::cartesian(["z", "y", "x"]), Unit::NONE)?;
    let component = mesh.tensor(ELEMENT).scalar::<f64>(GRID)?;
    component.set_options(options)?;
    component.store(field)?;
    iteration.close()?;
    series.close()?;

    let loaded = Series::open(path)?.iteration(0)?.component("meshes/gradient")?.load::<f64>()?;
    Ok(loaded.iter().zip(field).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (folder, field) = (tempfile::tempdir()?, gradient());
    let choices: [(&str, &[usize], usize); 6] = [
        ("z, y, x", &[0, 1, 2], 0),
        ("y, x", &[1, 2], 0),
        ("all five", &[0, 1, 2, 3, 4], 0),
        ("x and the element's", &[2, 3, 4], 0),
        ("z, y, x", &[0, 1, 2], 2),
        ("all five", &[0, 1, 2, 3, 4], 2),
    ];
    println!("{:<22}{:<11}{:>6}{:>10}", "correlated axes", "element", "ratio", "error");
    for (number, (name, axes, element_axes)) in choices.into_iter().enumerate() {
        let codec = Codec::Zfp { mode: ZfpMode::Accuracy(ACCURACY), correlated_axes: Some(axes.into()) };
        let path = folder.path().join(format!("choice{number}.h5"));
        let error = round_trip(&path, &field, DatasetOptions::new().codec(codec).element_axes(element_axes))?;
        let ratio = (field.len() * size_of::<f64>()) as f64 / path.metadata()?.len() as f64;
        let element = if element_axes > 0 { "H5T_ARRAY" } else { "number" };
        println!("{name:<22}{element:<11}{ratio:>6.1}{error:>10.1e}");
    }
    Ok(())
}
