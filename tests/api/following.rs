//! Following a running writer through its files.

use std::time::Duration;

use openpmd::{Arrival, Encoding, Options, Result, Series, Stream, ThreadCommunicator};
use tempfile::tempdir;

use crate::{Outcome, fill, series_kinds, stored_index, write};

const LONG: Duration = Duration::from_secs(60);

/// The number in the data of the next iteration; none for a timeout.
fn next(stream: &mut Stream, timeout: Duration) -> Result<Option<u64>> {
    stream.set_timeout(timeout);
    let Arrival::Iteration(iteration) = stream.next().expect("the stream goes on")? else { return Ok(None) };
    assert_eq!(iteration.time()?, iteration.index() as f64);
    assert_eq!(
        iteration.component("meshes/rho")?.load_chunk_masked(1..4, 9.0)?.as_slice(),
        Some(&[0.5, 9.0, 9.0][..])
    );
    stored_index(&iteration).map(Some)
}

#[test]
fn each_iteration_arrives_once_when_it_is_closed() -> Outcome {
    for ((name, encoding), by_folder) in series_kinds().flat_map(|kind| [(kind.clone(), false), (kind, true)])
    {
        let folder = tempdir()?;
        let (folder, case) = (folder.path().join("later"), format!("{name} {encoding} {by_folder}"));
        let path = folder.join(name);
        let mut stream = Series::follow(if by_folder { &folder } else { &path }, Duration::ZERO)?;
        assert_eq!(next(&mut stream, Duration::ZERO)?, None, "{case}");
        let series = Options::new().encoding(encoding).create(&path)?;
        for index in [10, 5, 200] {
            let iteration = fill(&series, index)?;
            assert_eq!(next(&mut stream, Duration::ZERO)?, None, "{case}");
            iteration.close()?;
            assert_eq!(next(&mut stream, LONG)?, Some(index), "{case}");
        }
        write(series, [300, 400])?;
        assert_eq!([next(&mut stream, LONG)?, next(&mut stream, LONG)?], [Some(300), Some(400)], "{case}");
        if encoding == Encoding::FileBased || case.contains(".h5") {
            assert_eq!(next(&mut stream, Duration::from_millis(5))?, None, "{case}");
        } else {
            assert!(stream.next().is_none() && stream.next().is_none(), "{case}");
        }
    }
    Ok(())
}

#[test]
fn ranks_follow_a_concurrent_writer_together() -> Outcome {
    for (name, encoding) in series_kinds() {
        let folder = tempdir()?;
        let path = folder.path().join(&name);
        std::thread::scope(|scope| {
            scope.spawn(|| write(Options::new().encoding(encoding).create(&path).unwrap(), 0..20).unwrap());
            for seen in ThreadCommunicator::run(3, |ranks| {
                let mut stream = Options::new().communicator(ranks).follow(&path, LONG)?;
                (0..20).map(|_| next(&mut stream, LONG)).collect::<Result<Vec<_>>>()
            }) {
                assert!(seen.unwrap().into_iter().eq((0..20).map(Some)), "{name} {encoding}");
            }
        });
    }
    Ok(())
}

#[test]
fn a_late_iteration_costs_no_more_than_an_early_one() -> Outcome {
    for (name, encoding) in series_kinds().filter(|(name, _)| name.contains(".bp5")) {
        let folder = tempdir()?;
        let path = folder.path().join(name);
        let (series, mut stream) =
            (Options::new().encoding(encoding).create(&path)?, Series::follow(&path, LONG)?);
        let mut costs = Vec::new();
        for index in 1000..1100 {
            fill(&series, index)?.close()?;
            let before = stream.traffic().bytes_read;
            assert_eq!((next(&mut stream, LONG)?, next(&mut stream, Duration::ZERO)?), (Some(index), None));
            costs.push(stream.traffic().bytes_read - before);
        }
        assert!(costs[90..].iter().min() <= costs[2..12].iter().max(), "{encoding} {costs:?}");
    }
    Ok(())
}

#[test]
fn a_broken_file_is_reported_once_and_holds_nothing_up() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run_%T.json");
    write(Series::create(&path)?, [2])?;
    std::fs::write(folder.path().join("run_1.json"), r#"{"data": {}, "attributes": {"openPMD": oops"#)?;
    let mut stream = Series::follow(&path, LONG)?;
    assert_eq!(next(&mut stream, LONG)?, Some(2));
    assert!(next(&mut stream, Duration::ZERO).unwrap_err().to_string().contains("run_1.json"));
    assert_eq!(next(&mut stream, Duration::ZERO)?, None);
    Ok(())
}

#[test]
fn the_newest_iteration_of_a_writer_without_commits_is_held_back() -> Outcome {
    let names = [
        "run_%T.json",
        "run.json",
        #[cfg(feature = "hdf5")]
        "run_%T.h5",
        #[cfg(feature = "hdf5")]
        "run.h5",
    ];
    for name in names {
        let folder = tempdir()?;
        write(Series::create(folder.path().join(name))?, [1, 2])?;
        // Without their seals the files are like another program's. Both formats have it near the end.
        for entry in folder.path().read_dir()? {
            let path = entry?.path();
            let mut bytes = std::fs::read(&path)?;
            let seal = bytes.windows(4).rposition(|word| word == b"seal").expect("a seal");
            bytes[seal] = b'x';
            std::fs::write(path, bytes)?;
        }
        let mut stream = Series::follow(folder.path().join(name), LONG)?;
        assert_eq!(next(&mut stream, LONG)?, Some(1), "{name}");
        let held_back = next(&mut stream, Duration::from_millis(5)).expect_err(name).to_string();
        assert!(held_back.contains("does not mark"), "{held_back}");
    }
    Ok(())
}
