//! Reading one series on several ranks.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use openpmd::ndarray::{Array3, ArrayD, Slice};
use openpmd::{
    Attribute, Codec, DatasetOptions, Encoding, Error, Grid, Options, Result, Rows, Scalar, Series,
    ThreadCommunicator, Unit, with_element,
};
use tempfile::tempdir;

use crate::{Outcome, series_kinds, stored_index, write};

fn on_ranks<T: Send>(path: &Path, work: impl Fn(usize, Series) -> Result<T> + Sync) -> Vec<Result<T>> {
    ThreadCommunicator::run(3, |ranks| work(ranks.rank(), Options::new().communicator(ranks).open(path)?))
}

fn describe(series: &Series) -> Result<String> {
    let mut text = format!("{:?} {} {:?}", series.indices(), series.encoding(), series.attributes());
    for &index in series.indices() {
        for (path, record) in series.shared_iteration(index)?.records()? {
            for component in record.components()? {
                let values = with_element!(component.datatype(), T => {
                    let zero = Scalar::zero(component.datatype()).to::<T>().expect("its own type");
                    Attribute::from(component.load_chunk_masked(.., zero)?.into_raw_vec_and_offset().0)
                });
                let (chunks, holes) = (component.available_chunks(), component.holes(..)?);
                text.push_str(&path);
                write!(text, "{:?}", (&component, component.attributes(), chunks, holes, values.raw()))
                    .unwrap();
            }
        }
    }
    Ok(text)
}

fn assert_all_see_what_one_does(path: &Path) -> Outcome {
    let expected = describe(&Series::open(path)?)?;
    for seen in on_ranks(path, |_, series| describe(&series)) {
        assert_eq!(seen?, expected, "{}", path.display());
    }
    Ok(())
}

#[test]
fn every_rank_sees_what_a_single_reader_does() -> Outcome {
    for (name, encoding) in series_kinds() {
        let compressed = name.contains(".bp").then(|| DatasetOptions::new().codec(Codec::BLOSC_ZSTD));
        for datasets in [DatasetOptions::new()].into_iter().chain(compressed) {
            let folder = tempdir()?;
            write(
                Options::new().encoding(encoding).datasets(datasets).create(folder.path().join(&name))?,
                [1, 2, 30],
            )?;
            assert_all_see_what_one_does(folder.path())?;
        }
    }
    Ok(())
}

#[test]
fn so_it_does_in_the_files_of_other_programs() -> Outcome {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").read_dir()?;
    let cases = cases.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let is_readable = |case: &&PathBuf| Series::open(case).and_then(|series| describe(&series)).is_ok();
    let readable: Vec<_> = cases.iter().filter(is_readable).collect();
    assert!(readable.len() >= 7);
    readable.into_iter().try_for_each(|case| assert_all_see_what_one_does(case))
}

#[test]
fn other_ranks_read_values_only_and_can_open_an_iteration_alone() -> Outcome {
    for (name, encoding) in series_kinds().filter(|(name, _)| !name.contains(".json")) {
        let folder = tempdir()?;
        let path = folder.path().join(name);
        write(Options::new().encoding(encoding).create(&path)?, [1, 2, 30])?;
        let read = on_ranks(&path, |rank, series| {
            assert_eq!(stored_index(&series.shared_iteration(2)?)?, 2);
            let bytes = series.traffic().bytes_read;
            if rank == 2 {
                assert_eq!(
                    (stored_index(&series.iteration(1)?)?, stored_index(&series.iteration(30)?)?),
                    (1, 30)
                );
            }
            Ok(bytes)
        });
        let read = read.into_iter().collect::<Result<Vec<_>>>()?;
        assert!(read[0] > 16 && read[1..] == [16, 16], "{read:?}");
    }
    Ok(())
}

#[test]
fn a_failure_is_the_same_on_all_ranks() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    let assert_all = |outcomes: Vec<Result<()>>, words: &str| {
        let messages: Vec<String> =
            outcomes.into_iter().map(|outcome| outcome.unwrap_err().to_string()).collect();
        assert!(
            messages.iter().all(|message| *message == messages[0] && message.contains(words)),
            "{messages:?}"
        );
    };
    assert_all(on_ranks(&path, |_, _| Ok(())), "no openPMD series");
    write(Series::create(&path)?, [0, 1, 2])?;
    assert_all(on_ranks(&path, |_, series| series.shared_iteration(9).map(drop)), "no iteration \"9\"");
    assert_all(
        on_ranks(&path, |rank, series| series.shared_iteration(rank as u64).map(drop)),
        "rank 1 opens iteration 1",
    );
    Ok(())
}

#[test]
fn a_replaced_series_is_never_mixed_with_shared_metadata() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    write(Options::new().encoding(Encoding::VariableBased).create(&path)?, [1])?;
    let (series, iteration) =
        on_ranks(&path, |_, series| Ok((series.clone(), series.shared_iteration(1)?))).remove(1)?;
    write(Options::new().overwrite(true).create(&path)?, [5, 1])?;
    for error in [stored_index(&iteration).unwrap_err(), series.iteration(1).unwrap_err()] {
        assert!(error.to_string().contains("replaced"), "{error}");
    }
    Ok(())
}

#[test]
fn splits_are_even_and_lose_or_double_nothing() -> Outcome {
    let (folder, mut random) = (tempdir()?, fastrand::Rng::with_seed(5));
    let path = folder.path().join("run.bp5");
    let series = Series::create(&path)?;
    for index in 0..60 {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        let shape = [0; 3].map(|_| random.usize(1..9));
        let rho =
            iteration.mesh("rho", &Grid::cartesian(["z", "y", "x"]), Unit::NONE)?.scalar::<u8>(shape)?;
        for _ in 0..random.usize(1..6) {
            let offset = shape.map(|side| random.usize(..side));
            let extent = [0, 1, 2].map(|axis| random.usize(1..=shape[axis] - offset[axis]));
            rho.store_chunk(offset, &Array3::from_elem(extent, 1))?;
        }
        iteration.species("ions")?.append(Rows::new().column("id", &vec![0u64; random.usize(..40)]))?;
        iteration.close()?;
    }
    series.close()?;
    for iteration in Series::open(&path)?.iterations() {
        let (iteration, parts) = (iteration?, random.usize(1..30));
        let (rho, ions) = (iteration.component("meshes/rho")?, iteration.species("ions")?);
        let (mut counts, mut cells, mut rows) = (ArrayD::<u8>::zeros(rho.shape()), Vec::new(), Vec::new());
        for part in 0..parts {
            let boxes = rho.split_chunks(part, parts)?;
            for region in &boxes {
                counts
                    .slice_each_axis_mut(|axis| Slice::from(region.range(axis.axis.index())))
                    .mapv_inplace(|count| count + 1);
            }
            cells.push(boxes.iter().map(openpmd::Region::volume).sum::<usize>());
            rows.push(ions.split_rows(part, parts)?);
        }
        assert_eq!(counts, rho.load_chunk_masked(.., 0u8)?);
        assert!(rows.iter().cloned().flatten().eq(0..ions.particle_count()?));
        for sizes in [cells, rows.iter().map(ExactSizeIterator::len).collect()] {
            assert!(sizes.iter().all(|a| sizes.iter().all(|b| a.abs_diff(*b) <= 1)), "{sizes:?}");
        }
        assert!(matches!(rho.split_chunks(parts, parts), Err(Error::InvalidUse { .. })));
    }
    Ok(())
}
