//! What a killed writer leaves is repaired, and so is an index that is lost.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use openpmd::backend::disk::{Fault, Faults};
use openpmd::{Encoding, Error, Options, Repair, RepairMode, Result, Series};
use openpmd_contract::assert_fails;
use tempfile::tempdir;

use crate::bp_damage::{for_each_damage, read, sample};
use crate::{Outcome, copy, fill, in_project, stored_index, write};

/// The changes to all files, as one.
fn repair(options: &Options, path: &Path, mode: RepairMode) -> Result<Repair> {
    let mut all = Repair::default();
    for (_, repair) in options.repair(path, mode)? {
        let repair = repair?;
        all.changes.extend(repair.changes);
        all.losses.extend(repair.losses);
        all.backups.extend(repair.backups);
    }
    Ok(all)
}

fn apply(path: &Path) -> Result<Repair> {
    repair(&Options::new(), path, RepairMode::Apply)
}

fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| contents(&entry.expect("an entry").path())).collect(),
        Err(_) => [(path.into(), fs::read(path).expect("a file"))].into(),
    }
}

/// The iterations of a series in which nothing is amiss.
fn sound_iterations(path: &Path) -> Result<Vec<u64>> {
    let series = Series::open(path)?;
    let verification = series.verify();
    assert!(verification.is_sound(), "{verification:?}");
    series.iterations().map(|iteration| stored_index(&iteration?)).collect()
}

#[test]
fn a_writer_and_then_the_repair_can_die_at_any_call() -> Outcome {
    for name in ["run.bp5", "run_%T.bp5", "run.bp4", "run.json", "run_%T.json", "run.toml"] {
        for calls in 0.. {
            let (folder, faults) = (tempdir()?, Faults::new());
            let (path, options) = (folder.path().join(name), Options::new().observer(faults.clone()));
            let series = options.create(&path)?;
            fill(&series, 1)?.close()?;
            faults.inject_after(calls, Fault::TornDeath);
            let is_closed = fill(&series, 2).and_then(|iteration| iteration.close()).is_ok();
            drop(series.close());
            if !faults.has_struck() {
                assert!(calls > 2, "{name}");
                break;
            }

            let before = contents(folder.path());
            let planned = repair(&Options::new(), &path, RepairMode::DryRun)?;
            assert!(
                contents(folder.path()) == before && planned.losses.is_empty(),
                "{name}, {calls}: {planned:?}"
            );
            for repair_calls in 0.. {
                let (scratch, faults) = (tempdir()?, Faults::new());
                copy(folder.path(), scratch.path())?;
                let path = scratch.path().join(name);
                faults.inject_after(repair_calls, Fault::TornDeath);
                let outcome = repair(&Options::new().observer(faults.clone()), &path, RepairMode::Apply);
                assert!(Series::open(&path)?.iteration(1)?.verify().is_sound());
                let again = apply(&path)?;
                let found = sound_iterations(&path)?;
                assert!(found == [1, 2] || (found == [1] && !is_closed), "{name}, {calls}, {repair_calls}");
                if !faults.has_struck() {
                    assert_eq!((outcome?.changes, again), (planned.changes, Repair::default()));
                    break;
                }
            }
        }
    }
    Ok(())
}

#[test]
fn an_overwrite_that_was_decided_is_completed() -> Outcome {
    let mut completed = 0;
    for calls in 0.. {
        let (folder, faults) = (tempdir()?, Faults::new());
        let path = folder.path().join("run_%T.json");
        write(Series::create(&path)?, [1, 2])?;
        let series = Options::new().overwrite(true).observer(faults.clone()).create(&path)?;
        faults.inject_after(calls, Fault::Death);
        drop(write(series, [7]));
        if !faults.has_struck() {
            break;
        }
        let before = Series::open(&path)?.indices().to_vec();
        let planned = repair(&Options::new(), &path, RepairMode::DryRun)?;
        assert_eq!(apply(&path)?.changes, planned.changes);
        completed += usize::from(planned.changes.iter().any(|change| change.contains("replace")));
        assert_eq!(sound_iterations(&path)?, before);
        assert!(before.iter().all(|index| folder.path().join(format!("run_{index}.json")).exists()));
    }
    assert!(completed > 0);
    Ok(())
}

#[test]
fn a_live_writer_is_left_alone() -> Outcome {
    for name in ["run.bp5", "run_%T.bp5", "run.bp4", "run.json", "run_%T.toml"] {
        let folder = tempdir()?;
        let path = folder.path().join(name);
        let series = Series::create(&path)?;
        fill(&series, 1)?.close()?;
        let open = fill(&series, 2)?;
        for (path, mode) in
            [(&*path, RepairMode::DryRun), (&path, RepairMode::Apply), (folder.path(), RepairMode::Apply)]
        {
            assert_fails!(repair(&Options::new(), path, mode), Error::InvalidUse { .. });
        }
        open.close()?;
        series.close()?;
        assert_eq!(sound_iterations(&path)?, [1, 2]);
    }
    Ok(())
}

#[test]
fn our_bp5_index_is_rebuilt_and_nothing_is_invented() -> Outcome {
    let (folder, path) = sample("bp5", Encoding::VariableBased, &[1, 2, 3])?;
    let (truth, scratch) = (read(&path).0, folder.path().join("scratch.bp5"));
    for_each_damage(&path, 40, |damage| {
        copy(&path, &scratch).expect(damage);
        let (before, outcome) = (read(&scratch).0, apply(&scratch));
        let (found, is_reported) = read(&scratch);
        assert!(found.iter().all(|(index, content)| truth.get(index) == Some(content)), "{damage}");
        assert!(before.keys().all(|index| found.contains_key(index)), "{damage}: {outcome:?}");
        let admits_loss = outcome.as_ref().map_or(true, |repair| !repair.losses.is_empty());
        assert!(found == truth || is_reported || admits_loss, "{damage}: {outcome:?}");
        assert!(!damage.starts_with("md.idx") || (found == truth && !is_reported), "{damage}: {outcome:?}");
        fs::remove_dir_all(&scratch).expect(damage);
    })
}

#[test]
fn what_adios2_did_not_list_is_kept_and_reported() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    copy(&in_project("tests/data/api016_bp5_variable/data.bp5"), &path)?;
    assert_eq!(apply(&path)?, Repair::default());
    let (truth, index, metadata) =
        (read(&path).0, fs::read(path.join("md.idx"))?, fs::read(path.join("md.0"))?);

    fs::remove_file(path.join("md.idx"))?;
    assert_fails!(apply(&path), Error::Damaged { .. });
    fs::write(path.join("md.idx"), &index[..index.len() - 5])?;
    let repaired = apply(&path)?;
    assert_eq!(repaired.losses.len(), 1);
    assert_eq!([fs::read(path.join("md.0"))?, fs::read(&repaired.backups[0])?].concat(), metadata);
    let (found, is_reported) = read(&path);
    assert!(!is_reported && found.keys().eq(truth.keys().take(truth.len() - 1)));
    Ok(())
}

#[test]
fn a_whole_partial_file_is_kept_from_the_next_writer() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run_%T.bp5");
    write(Series::create(&path)?, [1, 2])?;
    fs::rename(folder.path().join("run_2.bp5"), folder.path().join(".run_2.bp5.7.partial"))?;
    fs::create_dir(folder.path().join("run_3.bp5"))?;
    fs::write(folder.path().join("run_4.json"), r#"{"__openPMD_internal":{},"data":{"4":{}}}"#)?;
    let repaired = apply(folder.path())?;
    assert!(
        repaired.changes.len() == 3 && repaired.changes[0].ends_with("rename it to run_2.bp5"),
        "{repaired:?}"
    );
    write(Series::append(&path)?, [3])?;
    assert_eq!(sound_iterations(&path)?, [1, 3]);
    fs::rename(&repaired.backups[0], folder.path().join("run_2.bp5"))?;
    assert_eq!(sound_iterations(&path)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_cut_text_keeps_its_whole_iterations() -> Outcome {
    let iteration =
        |index| format!(r#""{index}":{{"meshes":{{"µ":{{"data":[{index}.5],"datatype":"DOUBLE"}}}}}}"#);
    let head = r#"{"__openPMD_internal":{},"attributes":{"openPMD":"1.1.0"},"data":{"#;
    let text = format!(r#"{head}{},{}}},"platform_byte_widths":{{"LONG":8}}}}"#, iteration(1), iteration(2));
    let ends =
        [1, 2].map(|index| text.find(&iteration(index)).expect("an iteration") + iteration(index).len());
    for cut in 25..text.len() {
        let folder = tempdir()?;
        let path = folder.path().join("run.json");
        fs::write(&path, &text.as_bytes()[..cut])?;
        assert_fails!(Series::open(&path), Error::Damaged { .. });
        let repaired = apply(&path)?;
        assert_eq!(fs::read(&repaired.backups[0])?, &text.as_bytes()[..cut]);
        let whole = ends.iter().filter(|&&end| end <= cut).count();
        assert_eq!((path.exists(), read(&path).0.len()), (whole > 0, whole), "{cut}");
        assert_eq!(repaired.losses.is_empty(), whole == 0 || cut > ends[1], "{cut}");
    }
    Ok(())
}
