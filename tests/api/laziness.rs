//! Cost follows what is read, not what the series holds. Counters show it without a clock.

use std::fs;

use openpmd::ndarray::Array2;
use openpmd::{Encoding, Grid, Options, Series, Unit};
use tempfile::tempdir;

use crate::{Outcome, stored_index, write};

const BINARY_FORMATS: &[&str] = &[
    "bp5",
    "bp4",
    #[cfg(feature = "hdf5")]
    "h5",
];

#[test]
fn one_iteration_of_many_files_costs_no_more_than_one_of_few() -> Outcome {
    let cost = |count: u64| {
        let folder = tempdir()?;
        write(Series::create(folder.path().join("run_%T.bp5"))?, 1000..1000 + count)?;
        let series = Series::open(folder.path())?;
        assert_eq!(stored_index(&series.iteration(1001)?)?, 1001);
        Ok::<_, Box<dyn std::error::Error>>(series.traffic())
    };
    assert_eq!(cost(3)?, cost(100)?);
    Ok(())
}

#[test]
fn cost_per_iteration_stays_flat_in_one_file() -> Outcome {
    for encoding in [Encoding::GroupBased, Encoding::VariableBased] {
        let cost = |count: u64| {
            let folder = tempdir()?;
            let path = folder.path().join("run.bp5");
            write(Options::new().encoding(encoding).create(&path)?, 1000..1000 + count)?;
            let sizes = fs::read_dir(&path)?.map(|entry| Ok(entry?.metadata()?.len()));
            let (size, series) = (sizes.sum::<std::io::Result<u64>>()?, Series::open(&path)?);
            series.iterations().try_for_each(|iteration| stored_index(&iteration?).map(drop))?;
            Ok::<_, Box<dyn std::error::Error>>(
                [size, series.traffic().bytes_read].map(|bytes| bytes / count),
            )
        };
        let (few, many) = (cost(20)?, cost(400)?);
        assert!(
            few.iter().zip(many).all(|(few, many)| many <= few + few / 4),
            "{encoding}: {few:?}, {many:?}"
        );
    }
    Ok(())
}

#[test]
fn only_the_blocks_of_a_sparse_level_are_stored_and_read() -> Outcome {
    BINARY_FORMATS.iter().copied().try_for_each(check_sparse_level)
}

fn check_sparse_level(extension: &str) -> Outcome {
    const SIDE: usize = 128;
    const BLOCK_BYTES: u64 = 8 * (SIDE * SIDE) as u64;
    let folder = tempdir()?;
    let series = Series::create(folder.path().join("run").with_extension(extension))?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let rho = iteration.mesh("rho", &Grid::cartesian(["y", "x"]), Unit::NONE)?.scalar([1 << 20, 1 << 20])?;
    let block = Array2::<f64>::ones([SIDE, SIDE]);
    rho.store_chunks((0..20).map(|number| ([number * SIDE; 2], &block)))?;
    iteration.close()?;
    assert!((20 * BLOCK_BYTES..21 * BLOCK_BYTES).contains(&series.traffic().bytes_written));
    series.close()?;

    let series = Series::open(folder.path())?;
    assert!(series.location().metadata()?.len() < 22 * BLOCK_BYTES, "{extension}");
    let rho = series.iteration(0)?.component("meshes/rho")?;
    assert_eq!((rho.available_chunks().len(), rho.range().map(|range| range.max())), (20, Some(1.0.into())));
    assert_eq!(rho.load_chunk_masked([0..SIDE, SIDE..2 * SIDE], 0.0)?.sum(), 0.0);
    let metadata = series.traffic().bytes_read;
    assert!(metadata < BLOCK_BYTES / 4, "{metadata}");
    rho.load_chunk::<f64>([SIDE..2 * SIDE, SIDE..2 * SIDE])?;
    assert_eq!(series.traffic().bytes_read - metadata, BLOCK_BYTES);
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn open_files_are_bounded_however_many_handles_live() -> Outcome {
    BINARY_FORMATS.iter().copied().try_for_each(check_open_files)
}

#[cfg(target_os = "linux")]
fn check_open_files(extension: &str) -> Outcome {
    let folder = tempdir()?;
    let root = folder.path().canonicalize()?;
    let open_files = || {
        let targets =
            fs::read_dir("/proc/self/fd")?.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        Ok::<_, std::io::Error>(targets.filter(|target| target.starts_with(&root)).count())
    };
    let series = Series::create(root.join("run_%T").with_extension(extension))?;
    let iterations =
        (0..300).map(|index| series.write_iteration(index, 0.0, 1.0)).collect::<Result<Vec<_>, _>>()?;
    for iteration in &iterations {
        // Large enough to go to the file at once.
        iteration.species("ions")?.column("id")?.append(&vec![iteration.index(); 40_000])?;
    }
    assert!(open_files()? <= 128, "{} while writing", open_files()?);
    iterations.iter().try_for_each(openpmd::IterationWriter::close)?;
    series.close()?;

    let iterations = Series::open(&root)?.iterations().collect::<Result<Vec<_>, _>>()?;
    for iteration in iterations.iter().chain(&iterations) {
        assert_eq!(stored_index(iteration)?, iteration.index());
    }
    assert!(open_files()? <= 128, "{} while reading", open_files()?);
    drop(iterations);
    assert_eq!(open_files()?, 0);
    Ok(())
}
