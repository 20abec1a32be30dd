//! Our side of `compare.py`.
//!
//! `codecs INPUT SERIES OPTIONS` writes the arrays in the folder INPUT as meshes of a new series, reads them
//! back, and prints the seconds that each took.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::time::Instant;

use bytemuck::Pod;
use openpmd::ndarray::ArrayViewD;
use openpmd::{Element, Grid, IterationWriter, Options, RecordComponent, Unit};

type Outcome = Result<(), Box<dyn Error>>;

#[derive(serde::Deserialize)]
struct Array {
    is_double: bool,
    shape: Vec<usize>,
    /// The offset and extent of each.
    chunks: Vec<(Vec<usize>, Vec<usize>)>,
    /// The bytes of one chunk after another, in words so that they are aligned.
    #[serde(skip)]
    words: Vec<u64>,
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, path, options] = &arguments[..] else { return Err("run benches/codecs/compare.py".into()) };
    let (input, options) = (Path::new(input), Options::new().with_text(options)?);
    let mut arrays: Vec<Array> = serde_json::from_slice(&fs::read(input.join("arrays.json"))?)?;
    for (number, array) in arrays.iter_mut().enumerate() {
        array.words = bytemuck::pod_collect_to_vec(&fs::read(input.join(number.to_string()))?);
    }

    let start = Instant::now();
    let series = options.create(path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    for (number, array) in arrays.iter().enumerate() {
        let store = if array.is_double { store::<f64> } else { store::<f32> };
        store(&iteration, &format!("a{number}"), array)?;
    }
    iteration.close()?;
    series.close()?;
    let writing = start.elapsed();

    let iteration = options.open(path)?.iteration(0)?;
    for (number, array) in arrays.iter().enumerate() {
        let load = if array.is_double { load::<f64> } else { load::<f32> };
        load(&iteration.component(&format!("meshes/a{number}"))?)?;
    }
    println!("{} {}", writing.as_secs_f64(), start.elapsed().saturating_sub(writing).as_secs_f64());
    Ok(())
}

fn store<T: Element + Pod>(iteration: &IterationWriter, name: &str, array: &Array) -> Outcome {
    let labels: Vec<String> = (0..array.shape.len()).map(|axis| format!("x{axis}")).collect();
    let (mut values, mut chunks) = (bytemuck::cast_slice::<u64, T>(&array.words), Vec::new());
    for (offset, extent) in &array.chunks {
        let cells = values.split_off(..extent.iter().product()).ok_or("the input is cut short")?;
        chunks.push((offset, ArrayViewD::from_shape(&extent[..], cells)?));
    }
    let mesh = iteration.mesh(name, &Grid::cartesian(labels), Unit::NONE)?;
    Ok(mesh.scalar::<T>(&array.shape)?.store_chunks(chunks)?)
}

fn load<T: Element + Pod>(component: &RecordComponent) -> Outcome {
    std::hint::black_box(component.load_chunk_masked(.., T::zeroed())?);
    Ok(())
}
