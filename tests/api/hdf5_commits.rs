//! A single HDF5 file is whole between any two writes. `tests/interop` holds the same against h5py.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use openpmd::backend::disk::{Action, Call, Fate, Fault, Faults, Observer};
use openpmd::{Error, Options, Result, Rows, Series, SeriesWriter};
use openpmd_contract::assert_fails;
use tempfile::tempdir;

use crate::{Outcome, fill, stored_index, write};

/// The list of iterations has three levels by then.
const MANY: u64 = 1200;

fn add_small(series: &SeriesWriter, index: u64) -> Result<()> {
    let iteration = series.write_iteration(index, 0.0, 1.0)?;
    iteration.species("ions")?.append(Rows::new().column("id", &[index]))?;
    iteration.close()
}

/// Looks at the file before each call, as it would be if the writer died there.
#[derive(Debug)]
struct Inspector {
    path: PathBuf,
    /// The number of iterations that were closed.
    closed: Mutex<u64>,
}

impl Observer for Inspector {
    fn before(&self, call: &Call) -> Fate {
        let closed = *self.closed.lock().expect("no panic");
        if closed > 0 {
            let series = Series::open(&self.path).expect("it opens");
            assert!(
                series.skipped().is_empty() && series.indices().iter().copied().eq(0..closed),
                "{call:?}"
            );
            assert_eq!(series.number::<u64>("hundreds").expect("it is there"), (closed - 1) / 100);
            for index in [closed - 1, closed * 7919 % 1201 % closed] {
                assert_eq!(
                    series.iteration(index).and_then(|it| stored_index(&it)).expect("it is whole"),
                    index
                );
            }
        }
        Fate::Proceed
    }
}

#[test]
fn every_prefix_of_the_writes_shows_the_closed_iterations() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.h5");
    let inspector = Arc::new(Inspector { path: path.clone(), closed: Mutex::new(0) });
    for first in (0..MANY).step_by(150) {
        // The inspector takes longer the more iterations there are, so it sees the start and the root's last split.
        let options = if [0, 900].contains(&first) {
            Options::new().observer(inspector.clone())
        } else {
            Options::new()
        };
        let series = options.threads(1).append(&path)?;
        for index in first..first + 150 {
            series.set_attribute("hundreds", index / 100)?;
            add_small(&series, index)?;
            *inspector.closed.lock().expect("no panic") += 1;
        }
        series.close()?;
    }
    let series = Series::open(&path)?;
    assert_eq!(
        series.iterations().map(|it| stored_index(&it?)).collect::<Result<Vec<_>>>()?,
        (0..MANY).collect::<Vec<_>>()
    );
    assert!(fs::metadata(&path)?.len() < MANY * 5000);
    Ok(())
}

#[test]
fn a_commit_changes_only_unused_bytes_and_then_the_superblock() -> Outcome {
    let (folder, faults) = (tempdir()?, Faults::new());
    let path = folder.path().join("run.h5");
    let series = Options::new().durable(true).observer(faults.clone()).create(&path)?;
    add_small(&series, 0)?;
    for index in 1..60 {
        let (old, calls) = (fs::read(&path)?, faults.calls().len());
        add_small(&series, index)?;
        let new = fs::read(&path)?;
        assert!(old.iter().zip(&new).skip(48).all(|(old, new)| old == new || *old == 0));
        let actions: Vec<Action> = faults.calls().into_iter().skip(calls).map(|call| call.action).collect();
        let switch = Action::Write { offset: 0, length: 48 };
        assert!(actions.ends_with(&[Action::Sync, switch, Action::Sync]), "{actions:?}");
    }
    Ok(())
}

#[test]
fn a_writer_goes_on_after_any_failed_call() -> Outcome {
    let folder = tempdir()?;
    for (closed, fault) in
        (0..3).flat_map(|closed| [Fault::Error, Fault::ShortWrite].map(|fault| (closed, fault)))
    {
        for call in 0.. {
            let (path, faults) = (folder.path().join(format!("{closed}-{fault:?}-{call}.h5")), Faults::new());
            let series = Options::new().durable(true).observer(faults.clone()).create(&path)?;
            (0..closed).try_for_each(|index| fill(&series, index)?.close())?;
            faults.inject_after(call, fault);
            let outcome = fill(&series, closed).and_then(|iteration| iteration.close());
            assert_eq!(outcome.is_err(), faults.has_struck());
            if outcome.is_ok() {
                break;
            }
            assert!(closed == 0 || Series::open(&path)?.indices().iter().copied().eq(0..closed));
            write(series, closed..4)?;
            assert_eq!(stored_indices(&path)?, [0, 1, 2, 3]);
        }
    }
    Ok(())
}

fn stored_indices(path: &Path) -> Result<Vec<u64>> {
    Series::open(path)?.iterations().map(|iteration| stored_index(&iteration?)).collect()
}

#[test]
fn a_cut_file_is_read_and_repaired_up_to_its_last_whole_commit() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.h5");
    write(Series::create(&path)?, 0..4)?;
    let whole = fs::read(&path)?;
    fs::write(&path, &whole[..whole.len() - 1000])?;
    assert_eq!(stored_indices(&path)?, [0, 1, 2]);
    assert!(Series::open(&path)?.skipped()[0].to_string().contains("cut short"));
    assert_fails!(Series::append(&path), Error::Damaged { .. });

    let repair = |mode| Options::new().repair(&path, mode)?.remove(0).1;
    assert_eq!(repair(openpmd::RepairMode::DryRun)?.changes.len(), 1);
    assert_eq!(fs::read(&path)?, whole[..whole.len() - 1000]);
    assert_eq!(fs::read(&repair(openpmd::RepairMode::Apply)?.backups[0])?, whole[..48]);
    assert_eq!(repair(openpmd::RepairMode::Apply)?, openpmd::Repair::default());
    write(Series::append(&path)?, 3..5)?;
    assert_eq!(stored_indices(&path)?, [0, 1, 2, 3, 4]);
    Ok(())
}
