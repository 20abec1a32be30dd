//! Resuming a series, writing an iteration again, and writers that meet.

use openpmd::{Encoding, Error, Result, SeriesWriter};

use crate::Case;
use crate::format::{mark, values};

/// Each iteration is marked with its number plus `run`.
fn write(series: &SeriesWriter, run: u64, indices: &[u64]) -> Result<()> {
    indices.iter().try_for_each(|&index| {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        mark(&iteration, index + run)?;
        iteration.close()
    })
}

fn finish(series: SeriesWriter, run: u64, indices: &[u64]) -> Result<()> {
    write(&series, run, indices)?;
    series.close()
}

fn marks(case: &Case) -> Result<Vec<u64>> {
    case.open()?.iterations().map(|iteration| Ok(values::<u64>(&iteration?, "meshes/mark")?[0])).collect()
}

pub fn resuming_drops_the_abandoned_run(case: &Case) -> Result<()> {
    let resume = |first| case.options.resume(&case.path, first);
    let series = resume(50)?;
    series.set_author("first")?;
    finish(series, 1, &[10, 20, 30, 40])?;

    let series = resume(20)?;
    assert_eq!(series.indices(), [10]);
    assert_fails!(series.write_iteration(10, 0.0, 1.0), Error::AlreadyExists { .. });
    series.write_iteration(20, 0.0, 1.0)?.abandon();
    assert_eq!(marks(case)?, [11, 21, 31, 41]);
    write(&series, 2, &[30])?;
    assert_eq!(marks(case)?, [11, 32]);
    finish(series, 2, &[50, 20, 60])?;
    assert_eq!(marks(case)?, [11, 22, 32, 52, 62]);

    // Iteration 20 stays, though it was written after one that goes.
    finish(resume(25)?, 3, &[50, 70])?;
    assert_eq!(marks(case)?, [11, 22, 53, 73]);
    finish(resume(70)?, 4, &[])?;
    finish(resume(99)?, 5, &[60])?;
    assert_eq!(marks(case)?, [11, 22, 53, 65]);
    finish(resume(0)?, 6, &[20])?;
    assert_eq!((marks(case)?, case.open()?.author()), (vec![26], Some("first")));
    assert!(case.open()?.skipped().is_empty() && case.hidden_files().is_empty());
    Ok(())
}

pub fn a_failed_resume_keeps_everything(case: &Case) -> Result<()> {
    finish(case.create()?, 1, &[10, 30, 20, 40])?;
    for first in [0, 25, 40] {
        drop(case.options.resume(&case.path, first)?);
        let series = case.options.resume(&case.path, first)?;
        mark(&series.write_iteration(40, 0.0, 1.0)?, 0)?;
        assert_fails!(series.close(), Error::Unclosed { .. });
        let series = case.options.resume(&case.path, first)?;
        drop(series.write_iteration(40, 0.0, 1.0)?);
        series.write_iteration(40, 0.0, 1.0)?.abandon();
        assert_fails!(series.close(), Error::InvalidUse { .. });
        assert_eq!((marks(case)?, case.hidden_files()), (vec![11, 21, 31, 41], vec![]));
    }
    Ok(())
}

pub fn iterations_can_be_replaced(case: &Case) -> Result<()> {
    finish(case.create()?, 1, &[10, 20, 30])?;
    let options = case.options.clone().replace_iterations(true);
    let series = options.append(&case.path)?;
    let iteration = series.write_iteration(20, 0.0, 1.0)?;
    mark(&iteration, 0)?;
    assert_eq!(marks(case)?, [11, 21, 31]);
    iteration.abandon();
    write(&series, 2, &[40, 10])?;
    assert_eq!(marks(case)?, [12, 21, 31, 42]);
    finish(series, 3, &[40])?;
    assert_eq!(marks(case)?, [12, 21, 31, 43]);
    finish(options.resume(&case.path, 40)?, 4, &[20])?;
    assert_eq!(marks(case)?, [12, 24, 31]);
    if case.encoding == Encoding::FileBased {
        finish(options.create(&case.path)?, 5, &[30, 50])?;
        assert_eq!(marks(case)?, [12, 24, 35, 55]);
    } else {
        assert_fails!(options.create(&case.path), Error::AlreadyExists { .. });
    }
    assert!(case.open()?.skipped().is_empty() && case.hidden_files().is_empty());
    Ok(())
}

pub fn a_second_writer_is_refused(case: &Case) -> Result<()> {
    let is_refusal = |reason: &str| reason.contains("another writer");
    let first = case.create()?;
    write(&first, 1, &[10])?;
    assert_fails!(case.options.resume(&case.path, 0), Error::InvalidUse { reason, .. } if is_refusal(&reason));
    let overwriting = case.options.clone().overwrite(true);
    assert_fails!(overwriting.create(&case.path), Error::InvalidUse { reason, .. } if is_refusal(&reason));
    let open = first.write_iteration(20, 0.0, 1.0)?;
    mark(&open, 21)?;
    if case.encoding == Encoding::FileBased {
        let second = case.append()?;
        assert_fails!(second.write_iteration(20, 0.0, 1.0), Error::InvalidUse { reason, .. } if is_refusal(&reason));
        finish(second, 2, &[30])?;
        open.close()?;
        first.close()?;
    } else {
        assert_fails!(case.append(), Error::InvalidUse { reason, .. } if is_refusal(&reason));
        open.close()?;
        first.close()?;
        finish(case.append()?, 2, &[30])?;
    }
    assert_eq!((marks(case)?, case.hidden_files()), (vec![11, 21, 32], vec![]));
    Ok(())
}
