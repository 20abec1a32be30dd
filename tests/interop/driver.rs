//! This library's side of the interoperability tests.
//!
//! - `write SERIES ENCODING SCENARIO INDEX...` adds iterations to a series, which may be new.
//! - `together SERIES ENCODING SUBFILES INDEX...` creates a series on three ranks.
//! - `restart SERIES ENCODING FIRST|replace RUN INDEX...` resumes a series, or replaces iterations, as that run.
//! - `read SERIES` prints each object as JSON, by its path in a digest of `oracle.py`.
//! - `survey` reads all of the series that each line of input names, and prints its sound iterations and its errors.
//! - `histogram SERIES COLUMN...` prints the edges and sums of 70 weighted bins along each column of the species `e`.
//! - `follow SERIES` waits for an iteration for each line of input, which gives the milliseconds, and prints what came.
//! - `live SERIES ENCODING` writes the iteration that each line of input names, and answers when it is closed.
//! - `stepwise SERIES FIRST END` appends small iterations. Before each change to the file it prints that, and waits for
//!   a line of input.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use openpmd::backend::disk::{Action, Call, Fate, Observer};
use openpmd::ndarray::{Array2, Array3, ShapeBuilder, s};
use openpmd::{
    Arrival, Attribute, Bins, Codec, DataOrder, DatasetOptions, Encoding, Grid, IterationWriter, Object,
    Options, ParticleQuery, RecordComponent, Result, Rows, Scalar, Series, ThreadCommunicator, Unit, ZfpMode,
    with_element,
};
use serde_json::{Map, Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["read", path] => println!("{}", Value::Object(read(&Series::open(path)?)?)),
        ["write", path, encoding, scenario, indices @ ..] => {
            let encoding = encoding_named(encoding)?;
            let series = Options::new().encoding(encoding).threads(4).append(path)?;
            for index in indices {
                let iteration = series.write_iteration(index.parse()?, index.parse()?, 0.5)?;
                match *scenario {
                    "sample" => sample(&iteration)?,
                    "large" => large(&iteration)?,
                    "orders" => orders(&iteration)?,
                    _ => return Err("unknown scenario".into()),
                }
                iteration.close()?;
            }
            series.close()?;
        }
        ["histogram", path, columns @ ..] => {
            let axes: Vec<_> = columns.iter().map(|&column| Bins::new(column, 70)).collect();
            let species = Series::open(path)?.iteration(0)?.species("e")?;
            let histogram = ParticleQuery::new().histogram(&species, &axes, Some("weighting"))?;
            println!("{}", json!([histogram.edges, histogram.sums.as_slice()]));
        }
        ["restart", path, encoding, how, run, indices @ ..] => {
            restart(path, encoding, how, run.parse()?, indices)?
        }
        ["survey"] => {
            for line in std::io::stdin().lines() {
                println!("{}", survey(&line?));
            }
        }
        ["follow", path] => follow(path)?,
        ["stepwise", path, first, end] => {
            let series = Options::new().observer(Arc::new(Stepwise)).append(path)?;
            for index in first.parse()?..end.parse()? {
                series.set_attribute("tens", index / 10)?;
                let iteration = series.write_iteration(index, 0.0, 1.0)?;
                iteration
                    .mesh("f", &Grid::cartesian(["y", "x"]), Unit::NONE)?
                    .scalar([1, 2])?
                    .store(&ramp([1, 2], index))?;
                iteration.close()?;
                println!("closed");
            }
            series.close()?;
        }
        ["live", path, encoding] => {
            let series = Options::new().encoding(encoding_named(encoding)?).create(path)?;
            for line in std::io::stdin().lines() {
                let line = line?;
                let iteration = series.write_iteration(line.parse()?, line.parse()?, 0.5)?;
                sample(&iteration)?;
                iteration.close()?;
                println!("closed");
            }
            series.close()?;
        }
        ["together", path, encoding, subfiles, indices @ ..] => {
            let options = (Options::new().encoding(encoding_named(encoding)?).subfiles(subfiles.parse()?))
                .datasets_matching(".*/packed", DatasetOptions::new().codec(Codec::BLOSC_LZ4))?
                .datasets_matching(
                    ".*/lossy",
                    DatasetOptions::new().codec(Codec::zfp(ZfpMode::Accuracy(8.0))),
                )?;
            let indices = indices.iter().map(|index| index.parse()).collect::<Result<Vec<u64>, _>>()?;
            let outcomes = ThreadCommunicator::run(3, |communicator| {
                let rank = communicator.rank();
                let series = options.clone().communicator(communicator).create(path)?;
                for &index in &indices {
                    let iteration = series.write_iteration(index, 0.0, 1.0)?;
                    share(&iteration, rank)?;
                    iteration.close()?;
                }
                series.close()
            });
            outcomes.into_iter().collect::<Result<()>>()?;
        }
        _ => return Err("unknown command".into()),
    }
    Ok(())
}

#[derive(Debug)]
struct Stepwise;

impl Observer for Stepwise {
    fn before(&self, call: &Call) -> Fate {
        match call.action {
            Action::Write { offset, length } => println!("write {offset} {length}"),
            _ => println!("other"),
        }
        std::io::stdin().lines().next();
        Fate::Proceed
    }
}

fn encoding_named(name: &str) -> Result<Encoding, &'static str> {
    let encodings = [Encoding::FileBased, Encoding::GroupBased, Encoding::VariableBased];
    encodings.into_iter().find(|known| known.name() == name).ok_or("unknown encoding")
}

fn restart(path: &str, encoding: &str, how: &str, run: u64, indices: &[&str]) -> Result<(), Box<dyn Error>> {
    let options = Options::new().encoding(encoding_named(encoding)?);
    let series = match how {
        "replace" => options.replace_iterations(true).append(path)?,
        first => options.resume(path, first.parse()?)?,
    };
    for index in indices {
        let iteration = series.write_iteration(index.parse()?, run as f64, 1.0)?;
        let mesh = iteration.mesh("run", &Grid::cartesian(["x"]), Unit::NONE)?;
        mesh.scalar([2])?.store(&[iteration.index(), run])?;
        iteration.close()?;
    }
    Ok(series.close()?)
}

fn follow(path: &str) -> Result<(), Box<dyn Error>> {
    let mut stream = Series::follow(path, Duration::ZERO)?;
    for line in std::io::stdin().lines() {
        stream.set_timeout(Duration::from_millis(line?.parse()?));
        let answer = match stream.next().transpose()? {
            Some(Arrival::Iteration(iteration)) => {
                let ids = Vec::from_iter(iteration.component("particles/electrons/id")?.load::<u64>()?);
                json!({ "index": iteration.index(), "time": iteration.time()?, "ids": ids })
            }
            Some(_) => json!("timed out"),
            None => json!("end"),
        };
        println!("{answer}");
    }
    Ok(())
}

fn ramp(shape: [usize; 2], start: u64) -> Array2<f64> {
    Array2::from_shape_fn(shape, |(y, x)| start as f64 + (y * shape[1] + x) as f64)
}

/// Iteration `n` has `n % 3` blocks of electrons, and only odd ones have the mesh `odd`.
fn sample(iteration: &IterationWriter) -> Result<()> {
    let (index, grid) = (iteration.index(), Grid::cartesian(["y", "x"]));
    iteration.set_attribute("is_odd", index % 2 == 1)?;
    // BP refuses it, since openPMD-api would fail on it there.
    match iteration.set_attribute("no_numbers", Vec::<f64>::new()) {
        Err(openpmd::Error::InvalidAttribute { .. }) => {}
        other => other?,
    }
    iteration.set_attribute("no_text", "")?;
    let (e, values) = (iteration.mesh("E", &grid, Unit::ELECTRIC_FIELD)?, ramp([4, 6], 100 * index));
    let halves = [([0, 0], values.slice(s![.., ..3])), ([0, 3], values.slice(s![.., 3..]))];
    e.component("x", [4, 6])?.store_chunks(halves)?;
    e.component::<f64>("z", [4, 6])?;
    iteration.mesh("B", &grid, Unit::MAGNETIC_FIELD)?.constant("x", index as f32, [4, 6])?;
    iteration.mesh("rho_lvl1", &grid, Unit::CHARGE_DENSITY)?.scalar([8, 12])?.store_chunk([2, 3], &values)?;
    if index % 2 == 1 {
        iteration.mesh("odd", &grid, Unit::NONE)?.scalar([4, 6])?.store(&values)?;
    }

    let electrons = iteration.species("electrons")?;
    electrons.constant("charge", -1.0)?;
    electrons.column::<u64>("id")?;
    electrons.column::<f64>("position/x")?;
    for block in 0..index % 3 {
        let ids = [0, 1].map(|row| 100 * index + 2 * block + row);
        electrons
            .append(Rows::new().column("id", &ids).column("position/x", &ids.map(|id| id as f64 / 2.0)))?;
    }
    Ok(())
}

/// Overlapping boxes, large enough to be spread over subfiles. Even iterations have one small box.
fn large(iteration: &IterationWriter) -> Result<()> {
    let index = iteration.index();
    let rho = iteration.mesh("rho", &Grid::cartesian(["y", "x"]), Unit::NONE)?.scalar([1000, 1000])?;
    if index.is_multiple_of(2) {
        return rho.store_chunk([0, 0], &ramp([2, 2], index));
    }
    let boxes: Vec<_> = (0..8).map(|number| ramp([300, 1000], index + number)).collect();
    rho.store_chunks(boxes.iter().enumerate().map(|(number, values)| ([100 * number, 0], values)))
}

/// What one of three ranks has: boxes side by side and boxes that overlap, both also compressed, and rows.
fn share(iteration: &IterationWriter, rank: usize) -> Result<()> {
    let (index, grid) = (iteration.index(), Grid::cartesian(["y", "x"]));
    let (e, values) = (iteration.mesh("E", &grid, Unit::NONE)?, ramp([100, 100], index + rank as u64));
    for name in ["boxes", "packed"] {
        e.component(name, [100, 300])?.store_chunk([0, 100 * rank], &values)?;
    }
    let b = iteration.mesh("B", &grid, Unit::NONE)?;
    for name in ["boxes", "packed", "lossy"] {
        b.component(name, [100, 220])?.store_chunk([0, 60 * rank], &values)?;
    }
    let ids: Vec<u64> = (index + 10_000 * rank as u64..).take(10_000).collect();
    iteration.species("electrons")?.append(Rows::new().column("id", &ids))
}

/// The same field in each order of grid and memory: 10000 ix + 100 iy + iz.
fn orders(iteration: &IterationWriter) -> Result<()> {
    for (name, order) in [("c", DataOrder::C), ("f", DataOrder::F)] {
        let grid = Grid::cartesian(["x", "y", "z"])
            .spacing([1.0, 2.0, 3.0])
            .offset([10.0, 20.0, 30.0])
            .data_order(order);
        let values = Array3::from_shape_fn((4, 3, 5).f(), |(x, y, z)| (10_000 * x + 100 * y + z) as f64);
        iteration.mesh(name, &grid, Unit::NONE)?.scalar([4, 3, 5])?.store(&values)?;
    }
    Ok(())
}

fn read(series: &Series) -> Result<Map<String, Value>> {
    // The digests lie beside the recorded series.
    assert!(
        series.skipped().iter().all(|skipped| skipped.to_string().contains("expected.json")),
        "{:?}",
        series.skipped()
    );
    let mut nodes = Map::from_iter([("/".into(), json!({ "attributes": series.attributes() }))]);
    for iteration in series.iterations() {
        let iteration = iteration?;
        let path = format!("/data/{}", iteration.index());
        nodes.insert(path.clone(), json!({ "attributes": iteration.attributes() }));
        for (name, group) in
            [("meshes", iteration.meshes_group()?), ("particles", iteration.particles_group()?)]
        {
            group.map_or(Ok(()), |group| visit(&group, format!("{path}/{name}"), &mut nodes))?;
        }
    }
    Ok(nodes)
}

fn survey(path: &str) -> Value {
    let series = match Options::new().threads(1).open(path) {
        Ok(series) => series,
        Err(error) => return json!({ "sound": [], "errors": [error.to_string()] }),
    };
    let mut errors: Vec<_> = series.skipped().iter().map(ToString::to_string).collect();
    let mut sound = Vec::new();
    for &index in series.indices() {
        let faults = series.verify_iterations([index]).faults;
        sound.extend(faults.is_empty().then_some(index));
        errors.extend(faults.iter().map(ToString::to_string));
    }
    json!({ "sound": sound, "errors": errors })
}

fn visit(object: &Object, path: String, nodes: &mut Map<String, Value>) -> Result<()> {
    for name in object.child_names()? {
        visit(&object.child(&name)?, format!("{path}/{name}"), nodes)?;
    }
    let mut node = json!({ "attributes": object.attributes() });
    if object.is_component()? {
        let component = RecordComponent::try_from(object.clone())?;
        let values = with_element!(component.datatype(), T => {
            let zero = Scalar::zero(component.datatype()).to::<T>().expect("its own type");
            Attribute::from(component.load_chunk_masked(.., zero)?.into_raw_vec_and_offset().0)
        });
        node["dtype"] = json!(component.datatype());
        node["shape"] = json!(component.shape());
        node["constant"] = json!(component.constant().is_some());
        node["chunks"] = json!(component.available_chunks());
        node["bytes"] = json!(values.raw().map(|(_, bytes)| bytes));
    }
    nodes.insert(path, node);
    Ok(())
}
