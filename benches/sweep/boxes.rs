//! A mesh of any type, shape and boxes, through the Rust interface. `sweep.py` gives the arguments and the protocol.

use std::error::Error;
use std::io;
use std::time::Instant;

use openpmd::ndarray::{Array3, ShapeBuilder, Slice};
use openpmd::{Element, Grid, Options, Region, Result, Unit};

const PROBE: usize = 2;

struct Job {
    path: String,
    options: Options,
    layout: String,
    /// Of components, or of probes.
    count: usize,
    shape: [usize; 3],
    sides: [usize; 3],
}

type Work<'a> = Box<dyn FnOnce() -> Result<f64> + 'a>;

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [action, path, options, datatype, layout, numbers @ ..] = &arguments[..] else {
        return Err("run benches/sweep/sweep.py".into());
    };
    let numbers = numbers.iter().map(|number| number.parse()).collect::<std::result::Result<Vec<_>, _>>()?;
    let [count, z, y, x, depth, height, width] = numbers[..] else { return Err("seven numbers".into()) };
    let (path, options, layout) = (path.clone(), Options::new().with_text(options)?, layout.clone());
    let job = Job { path, options, layout, count, shape: [z, y, x], sides: [depth, height, width] };
    let work = if datatype == "f4" { prepare::<f32>(action, &job) } else { prepare::<f64>(action, &job) };
    println!("ready");
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let start = Instant::now();
    let checksum = work()?;
    println!("{}", serde_json::json!({"seconds": start.elapsed().as_secs_f64(), "checksum": checksum}));
    // Freeing the input would only keep the driver waiting.
    std::process::exit(0)
}

fn prepare<'a, T: Element + From<u16> + Into<f64>>(action: &str, job: &'a Job) -> Work<'a> {
    match action {
        "write" => {
            let boxes = &*boxes::<T>(job).leak();
            Box::new(move || write(job, boxes))
        }
        "read" => Box::new(|| read::<T>(job)),
        _ => Box::new(|| probe::<T>(job)),
    }
}

fn ghosts(job: &Job) -> usize {
    if job.layout == "ghosts" { 2 } else { 0 }
}

fn boxes<T: From<u16>>(job: &Job) -> Vec<([usize; 3], Array3<T>)> {
    let starts = |axis: usize| (0..job.shape[axis]).step_by(job.sides[axis]);
    let corners = starts(0).flat_map(|z| starts(1).flat_map(move |y| starts(2).map(move |x| [z, y, x])));
    let values = |at: [usize; 3]| {
        let sides = [0, 1, 2].map(|axis| job.sides[axis].min(job.shape[axis] - at[axis]) + 2 * ghosts(job));
        Array3::from_shape_fn(sides.set_f(job.layout == "fortran"), |(z, y, x)| {
            T::from((7 * (at[0] + z) + 3 * (at[1] + y) + at[2] + x) as u16)
        })
    };
    corners.map(|corner| (corner, values(corner))).collect()
}

fn write<T: Element>(job: &Job, boxes: &[([usize; 3], Array3<T>)]) -> Result<f64> {
    let series = job.options.create(&job.path)?;
    let (iteration, ghosts) = (series.write_iteration(0, 0.0, 1.0)?, ghosts(job));
    for number in 0..job.count {
        let mesh = iteration.mesh(&format!("m{number}"), &Grid::cartesian(["z", "y", "x"]), Unit::NONE)?;
        let inner = boxes.iter().map(|(corner, values)| {
            (corner, values.slice_each_axis(|axis| Slice::from(ghosts..axis.len - ghosts)))
        });
        mesh.scalar::<T>(job.shape)?.store_chunks(inner)?;
    }
    iteration.close()?;
    series.close().map(|()| 0.0)
}

fn read<T: Element + Into<f64>>(job: &Job) -> Result<f64> {
    let iteration = job.options.open(&job.path)?.iteration(0)?;
    let sum = |number| {
        let values = iteration.component(&format!("meshes/m{number}"))?.load::<T>()?;
        Ok(values.into_raw_vec_and_offset().0.into_iter().step_by(512).map(Into::into).sum::<f64>())
    };
    (0..job.count).map(sum).sum()
}

fn probe<T: Element + Into<f64>>(job: &Job) -> Result<f64> {
    let component = job.options.open(&job.path)?.iteration(0)?.component("meshes/m0")?;
    let last = |number: usize| {
        let corner = [(0, 7919), (1, 104_729), (2, 1_299_709)]
            .map(|(axis, prime)| number * prime % 1_000_003 % (job.shape[axis] - PROBE));
        Ok(component.load_chunk::<T>(Region::new(&corner, &[PROBE; 3]))?[[1, 1, 1]].into())
    };
    (0..job.count).map(last).sum()
}
