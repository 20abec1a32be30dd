//! Creating, appending and overwriting. An iteration is whole or absent.

use openpmd::{Encoding, Error, Result, Rows, SeriesWriter, Unit};

use crate::Case;
use crate::format::{assert_marked, line, mark, values};

fn write(series: &SeriesWriter, indices: &[u64]) -> Result<()> {
    indices.iter().try_for_each(|&index| {
        let iteration = series.write_iteration(index, index as f64, 1.0)?;
        mark(&iteration, index)?;
        iteration.close()
    })
}

fn finish(series: SeriesWriter, indices: &[u64]) -> Result<()> {
    write(&series, indices)?;
    series.close()
}

fn assert_holds(case: &Case, indices: &[u64]) -> Result<()> {
    let series = case.open()?;
    assert_eq!((series.indices(), series.skipped()), (indices, &[][..]));
    for (iteration, &index) in series.iterations().zip(indices) {
        let iteration = iteration?;
        assert_eq!((iteration.index(), iteration.time()?), (index, index as f64));
        assert_eq!(iteration.mesh_names()?, ["mark"]);
        assert_marked(&iteration, index)?;
    }
    Ok(())
}

fn entries(case: &Case) -> usize {
    case.folder.path().read_dir().expect("the folder").count()
}

pub fn iterations_keep_their_numbers(case: &Case) -> Result<()> {
    let series = case.create()?;
    write(&series, &[100, 9, u64::MAX, 0, 12_345_678])?;
    assert_fails!(series.write_iteration(9, 0.0, 1.0), Error::AlreadyExists { .. });
    assert_eq!(series.indices(), [0, 9, 100, 12_345_678, u64::MAX]);
    series.close()?;
    assert_holds(case, &[0, 9, 100, 12_345_678, u64::MAX])
}

pub fn a_series_may_be_empty(case: &Case) -> Result<()> {
    case.create()?.close()?;
    if case.encoding == Encoding::FileBased {
        assert_fails!(case.open(), Error::NoSeries { .. });
    } else {
        assert_holds(case, &[])?;
    }
    finish(case.append()?, &[4])?;
    assert_holds(case, &[4])
}

pub fn appending_keeps_what_is_there(case: &Case) -> Result<()> {
    let series = case.append()?;
    series.set_author("first")?;
    finish(series, &[10, 20])?;
    finish(case.append()?, &[])?;
    let series = case.append()?;
    assert_eq!(series.indices(), [10, 20]);
    assert_fails!(series.write_iteration(20, 0.0, 1.0), Error::AlreadyExists { .. });
    finish(series, &[30, 15])?;
    assert_eq!(case.open()?.author(), Some("first"));
    assert_holds(case, &[10, 15, 20, 30])
}

pub fn creating_replaces_nothing(case: &Case) -> Result<()> {
    finish(case.create()?, &[1, 2])?;
    assert_fails!(case.create(), Error::AlreadyExists { .. });
    assert_holds(case, &[1, 2])
}

pub fn overwriting_replaces_everything(case: &Case) -> Result<()> {
    let series = case.create()?;
    series.set_author("old")?;
    finish(series, &[1, 2, 3])?;
    finish(case.options.clone().overwrite(true).create(&case.path)?, &[5, 2])?;
    assert_eq!(case.open()?.author(), None);
    assert_eq!(entries(case), if case.encoding == Encoding::FileBased { 2 } else { 1 });
    assert_holds(case, &[2, 5])
}

pub fn a_failed_overwrite_keeps_the_old(case: &Case) -> Result<()> {
    finish(case.create()?, &[1, 2])?;
    let before = entries(case);
    let series = case.options.clone().overwrite(true).create(&case.path)?;
    mark(&series.write_iteration(1, 0.0, 1.0)?, 99)?;
    assert_fails!(series.close(), Error::Unclosed { .. });
    assert_eq!(entries(case), before);
    assert_holds(case, &[1, 2])
}

pub fn dropped_iterations_are_absent(case: &Case) -> Result<()> {
    let series = case.create()?;
    let begin = |index| {
        let iteration = series.write_iteration(index, -1.0, 1.0)?;
        mark(&iteration, 99)?;
        iteration.mesh("lost", &line(), Unit::NONE)?.scalar::<f64>([50_000])?.store(&vec![1.0; 50_000])?;
        Ok::<_, Error>(iteration)
    };
    drop(begin(0)?);
    write(&series, &[1])?;
    begin(2)?.abandon();
    begin(3)?.abandon();
    drop(begin(4)?);
    write(&series, &[3, 4])?;
    drop(begin(5)?);
    assert_fails!(series.close(), Error::Unclosed { iterations } if iterations == [0, 5]);
    assert_holds(case, &[1, 3, 4])?;
    finish(case.append()?, &[5])?;
    assert_holds(case, &[1, 3, 4, 5])
}

pub fn closed_iterations_outlive_their_writer(case: &Case) -> Result<()> {
    let series = case.create()?;
    write(&series, &[1, 2])?;
    let unfinished = series.write_iteration(3, 3.0, 1.0)?;
    mark(&unfinished, 3)?;
    // No destructor runs, as when a process is killed.
    std::mem::forget((series, unfinished));
    let series = case.open()?;
    assert_eq!(series.indices(), [1, 2]);
    assert_marked(&series.iteration(2)?, 2)
}

/// Back-transformed diagnostics fill several iterations piece by piece.
pub fn only_files_can_be_open_together(case: &Case) -> Result<()> {
    let series = case.create()?;
    let first = series.write_iteration(0, 0.0, 1.0)?;
    if case.encoding != Encoding::FileBased {
        assert_fails!(series.write_iteration(1, 0.0, 1.0), Error::InvalidUse { .. });
        mark(&first, 0)?;
        first.close()?;
        finish(series, &[1])?;
        return assert_holds(case, &[0, 1]);
    }
    let open = [first, series.write_iteration(1, 0.0, 1.0)?, series.write_iteration(2, 0.0, 1.0)?];
    for slice in (0..3).rev() {
        for iteration in &open {
            let value = [10 * iteration.index() + slice as u64];
            iteration.mesh("rho", &line(), Unit::NONE)?.scalar([3])?.store_chunk([slice], &value)?;
            iteration.species("beam")?.append(Rows::new().column("id", &value))?;
        }
    }
    open[1].close()?;
    assert_eq!(case.open()?.indices(), [1]);
    open[2].close()?;
    open[0].close()?;
    series.close()?;
    for index in 0..3 {
        let (iteration, base) = (case.open()?.iteration(index)?, 10 * index);
        assert_eq!(values::<u64>(&iteration, "meshes/rho")?, [base, base + 1, base + 2]);
        assert_eq!(values::<u64>(&iteration, "particles/beam/id")?, [base + 2, base + 1, base]);
    }
    Ok(())
}

/// One name is stored, absent, constant, empty and stored again, and no iteration shows another's.
pub fn records_come_and_go(case: &Case) -> Result<()> {
    let contents: [Option<&[f64]>; 6] =
        [Some(&[1.0, 2.0]), None, Some(&[5.0; 3]), Some(&[]), Some(&[3.0, 4.0, 6.0, 7.0]), None];
    let series = case.create()?;
    for (index, content) in (0..).zip(contents) {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        if let Some(content) = content {
            let mesh = iteration.mesh("E", &line(), Unit::NONE)?;
            if index == 2 {
                mesh.constant("x", content[0], [content.len()])?;
            } else {
                mesh.component::<f64>("x", [content.len()])?.store(content)?;
            }
        }
        iteration.close()?;
    }
    series.close()?;
    for (index, content) in (0..).zip(contents) {
        let iteration = case.open()?.iteration(index)?;
        match content {
            Some(content) => assert_eq!(values::<f64>(&iteration, "meshes/E/x")?, content),
            None => assert!(iteration.mesh_names()?.is_empty()),
        }
    }
    Ok(())
}

pub fn handles_work_across_threads(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let rho = &iteration.mesh("rho", &line(), Unit::NONE)?.scalar::<u64>([4])?;
        let ions = &iteration.species("ions")?;
        std::thread::scope(|scope| {
            let work = |cell: u64| {
                scope.spawn(move || {
                    rho.store_chunk([cell as usize], &[cell])?;
                    ions.append(Rows::new().column("id", &[cell; 3]).column("twin", &[cell; 3]))
                })
            };
            [0, 1, 2, 3].map(work).into_iter().try_for_each(|thread| thread.join().expect("a store"))
        })
    })?;
    let load = |path| {
        let iteration = iteration.clone();
        std::thread::spawn(move || values::<u64>(&iteration, path))
    };
    let threads = ["meshes/rho", "particles/ions/id", "particles/ions/twin"].map(load);
    let [rho, ids, twins] = threads.map(|thread| thread.join().expect("a load"));
    let ids = ids?;
    assert_eq!((rho?, ids.len(), &twins?), (vec![0, 1, 2, 3], 12, &ids));
    Ok(())
}
