//! An iteration that makes way for others in a single file, and goes on afterwards.

use std::ops::Range;
use std::path::Path;

use openpmd::{
    Codec, DatasetOptions, Encoding, Error, Grid, IterationWriter, Options, Result, Rows, Series,
    ThreadCommunicator, Unit, ZfpMode,
};

use crate::{Outcome, fill, series_kinds, stored_index, write};

const ACCURACY: f64 = 1e-3;

fn single_files() -> impl Iterator<Item = (String, Encoding)> {
    series_kinds().filter(|(_, encoding)| *encoding != Encoding::FileBased)
}

fn wave(cells: Range<usize>, shift: f64) -> Vec<f64> {
    cells.map(|cell| (cell as f64 / 100.0).sin() + shift).collect()
}

/// Stores one row, and a rank's part of two thirds of a field: those from `third` on.
fn store(
    iteration: &IterationWriter,
    length: usize,
    third: usize,
    (rank, ranks): (usize, usize),
) -> Result<()> {
    let field = iteration.mesh("E", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([length])?;
    // The rows come first, so that the datasets are not numbered in the order of their objects.
    let id = [(10 * rank + third) as u64];
    iteration.species("ions")?.append(Rows::new().column("id", &id))?;
    (third..third + 2).try_for_each(|part| {
        let [start, end] = [rank, rank + 1].map(|rank| (part * ranks + rank) * length / (3 * ranks));
        field.store_chunk([start], &wave(start..end, third as f64))
    })
}

/// Iteration 1 is begun first and closed last. In between, one iteration is abandoned and two are stored.
fn interleave(options: &Options, path: &Path, length: usize, seat: (usize, usize)) -> Result<()> {
    let series = options.create(path)?;
    let first = series.write_iteration(1, 0.0, 1.0)?;
    store(&first, length, 0, seat)?;
    first.set_aside()?;
    for index in [9, 2, 3] {
        let other = series.write_iteration(index, 0.0, 1.0)?;
        store(&other, length, 1, seat)?;
        assert!(first.take_up().is_err() && first.set_attribute("a", 1).is_err());
        if index == 9 {
            other.abandon();
            continue;
        }
        other.close()?;
        if index == 2 {
            first.take_up()?;
            first.set_aside()?;
        }
    }
    if seat.1 == 1 {
        assert_eq!(Series::open(path)?.indices(), [2, 3]);
    }
    first.take_up()?;
    store(&first, length, 1, seat)?;
    first.close()?;
    series.close()
}

fn check(path: &Path, length: usize, ranks: u64, tolerance: f64) -> Outcome {
    let series = Series::open(path)?;
    assert_eq!(series.indices(), [1, 2, 3]);
    let expected = [wave(0..length / 3, 0.0), wave(length / 3..length, 1.0)].concat();
    for (index, start) in [(1, 0), (2, length / 3), (3, length / 3)] {
        let field = series.iteration(index)?.component("meshes/E")?;
        let found = field.load_chunk::<f64>(start..length)?;
        assert!(found.iter().zip(&expected[start..]).all(|(a, b)| (a - b).abs() <= tolerance));
    }
    let ids = series.iteration(1)?.component("particles/ions/id")?.load::<u64>()?;
    assert!(ids.into_iter().eq((0..ranks).flat_map(|rank| [10 * rank, 10 * rank + 1])));
    Ok(())
}

#[test]
fn it_keeps_its_values_with_any_codec_and_any_ranks() -> Outcome {
    let zfp = Codec::zfp(ZfpMode::Accuracy(ACCURACY));
    for (name, encoding) in single_files() {
        // The long field is in the file by the time it is set aside.
        let long = if name.ends_with("json") { 30 } else { 900_000 };
        let cases =
            [(None, 30), (None, long), (Some(Codec::BLOSC_LZ4), long / 2), (Some(zfp.clone()), long / 10)];
        for (codec, length) in cases {
            println!("{name} {encoding:?} {codec:?} {length}");
            let tolerance = if codec == Some(zfp.clone()) { ACCURACY } else { 0.0 };
            let mut options = Options::new().encoding(encoding).overwrite(true);
            if let Some(codec) = codec {
                options = options.datasets(DatasetOptions::new().codec(codec));
            }
            let folder = tempfile::tempdir()?;
            let path = folder.path().join(&name);
            // From the second run on, the file is hidden at first, and moves with its first iteration.
            for _ in 0..if length == 30 { 2 } else { 1 } {
                interleave(&options, &path, length, (0, 1))?;
                check(&path, length, 1, tolerance)?;
            }
            for subfiles in if length == 30 { 1..3 } else { 2..3 } {
                ThreadCommunicator::run(2, |ranks| {
                    let seat = (ranks.rank(), 2);
                    interleave(&options.clone().subfiles(subfiles).communicator(ranks), &path, length, seat)
                        .unwrap();
                });
                check(&path, length, 2, tolerance)?;
            }
        }
    }
    Ok(())
}

#[test]
fn it_outlasts_the_dropping_of_an_abandoned_run() -> Outcome {
    for (name, encoding) in single_files() {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(name);
        write(Options::new().encoding(encoding).create(&path)?, [1, 2, 3, 4])?;
        let series = Series::resume(&path, 2)?;
        let first = series.write_iteration(2, 0.0, 1.0)?;
        let values = wave(0..if path.ends_with("run.json") { 30 } else { 400_000 }, 0.0);
        first.mesh("E", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([values.len()])?.store(&values)?;
        first.set_aside()?;
        fill(&series, 3)?.close()?;
        assert_eq!(Series::open(&path)?.indices(), [1, 3]);
        first.take_up()?;
        first.close()?;
        series.close()?;
        let series = Series::open(&path)?;
        assert_eq!((series.indices(), stored_index(&series.iteration(3)?)?), (&[1, 2, 3][..], 3));
        assert!(series.iteration(2)?.component("meshes/E")?.load::<f64>()?.iter().eq(&values));
    }
    Ok(())
}

#[test]
fn one_that_is_dropped_is_reported_and_costs_no_other() -> Outcome {
    for (name, encoding) in single_files() {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(name);
        let series = Options::new().encoding(encoding).create(&path)?;
        let first = fill(&series, 1)?;
        first.set_aside()?;
        let second = fill(&series, 2)?;
        drop(first);
        assert!(series.write_iteration(3, 0.0, 1.0).is_err());
        second.close()?;
        assert!(matches!(series.close(), Err(Error::Unclosed { iterations }) if iterations == [1]));
        let series = Series::open(&path)?;
        assert_eq!((series.indices(), stored_index(&series.iteration(2)?)?), (&[2][..], 2));
    }
    Ok(())
}

#[test]
fn steps_that_disagree_on_compression_are_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.bp5");
    let series = Options::new().encoding(Encoding::VariableBased).create(&path)?;
    let begin = |index, options| -> Result<IterationWriter> {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        let field = iteration.mesh("E", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([99])?;
        field.set_options(options)?;
        field.store(&wave(0..99, 0.0)).map(|()| iteration)
    };
    let first = begin(1, DatasetOptions::new().codec(Codec::BLOSC_LZ4))?;
    first.set_aside()?;
    begin(2, DatasetOptions::new())?.close()?;
    assert!(first.take_up().unwrap_err().to_string().contains("same options"));
    assert!(first.close().is_err() && series.close().is_err());
    assert_eq!(Series::open(&path)?.indices(), [2]);
    Ok(())
}

#[test]
fn a_series_that_replaces_iterations_refuses_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    let series = Options::new().replace_iterations(true).append(folder.path().join("run.bp5"))?;
    write(series, [1])?;
    let series = Options::new().replace_iterations(true).append(folder.path().join("run.bp5"))?;
    let iteration = fill(&series, 2)?;
    assert!(iteration.set_aside().unwrap_err().to_string().contains("close it first"));
    Ok(iteration.close()?)
}
