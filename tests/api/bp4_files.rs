//! What only BP4 and BP3 have: repair from the data files, a second path for one file, and short strings.

use std::fs;
use std::path::Path;

use openpmd::{
    Codec, DatasetOptions, Encoding, Error, Grid, Options, Repair, RepairMode, Result, Series, Unit,
};
use openpmd_contract::assert_fails;
use tempfile::tempdir;

use crate::bp_damage::{for_each_damage, read, sample};
use crate::{Outcome, copy, in_project, write};

fn repair(path: &Path, mode: RepairMode) -> Result<Repair> {
    Options::new().repair(path, mode)?.remove(0).1
}

fn lose_metadata(path: &Path) -> Outcome {
    fs::remove_file(path.join("md.0"))?;
    Ok(fs::remove_file(path.join("md.idx"))?)
}

#[test]
fn our_metadata_is_rebuilt_byte_for_byte() -> Outcome {
    for datasets in [DatasetOptions::new(), DatasetOptions::new().codec(Codec::BLOSC_LZ4)] {
        let folder = tempdir()?;
        let path = folder.path().join("run.bp4");
        let series = Options::new().threads(3).datasets(datasets).create(&path)?;
        let iteration = series.write_iteration(0, 0.0, 1.0)?;
        let mesh = iteration.mesh("E", &Grid::cartesian(["x"]), Unit::NONE)?;
        let (long, values) = (mesh.component::<f64>("x", [2_000_000])?, vec![0.5; 700_000]);
        long.store_chunks([([0], &values), ([600_000], &values), ([1_000_000], &values)])?;
        mesh.component::<f32>("unwritten", [2_000_000])?;
        iteration.close()?;
        write(series, [1, 2])?;
        assert_eq!(repair(&path, RepairMode::Apply)?, Repair::default());

        let metadata = fs::read(path.join("md.0"))?;
        lose_metadata(&path)?;
        assert_fails!(Series::open(&path), Error::Damaged { reason, .. } if reason.contains("openpmd repair"));
        let planned = repair(&path, RepairMode::DryRun)?;
        assert!(!planned.changes.is_empty() && !path.join("md.0").exists());
        assert_eq!(repair(&path, RepairMode::Apply)?, planned);
        assert!(fs::read(path.join("md.0"))? == metadata);
        assert_eq!(Series::open(&path)?.indices(), [0, 1, 2]);
    }
    Ok(())
}

#[test]
fn repair_undoes_damage_to_metadata_and_invents_nothing() -> Outcome {
    let (folder, path) = sample("bp4", Encoding::VariableBased, &[1, 2, 3])?;
    let (truth, scratch) = (read(&path).0, folder.path().join("scratch.bp4"));
    for_each_damage(&path, 25, |damage| {
        copy(&path, &scratch).expect(damage);
        if damage.starts_with("data") {
            lose_metadata(&scratch).expect(damage);
        }
        let outcome = repair(&scratch, RepairMode::Apply);
        let found = read(&scratch).0;
        assert!(found.iter().all(|(index, content)| truth.get(index) == Some(content)), "{damage}");
        assert!(damage.starts_with("data") || found == truth, "{damage}: {outcome:?}");
        fs::remove_dir_all(&scratch).expect(damage);
    })
}

#[test]
fn a_cut_index_is_kept_and_a_live_writer_left_alone() -> Outcome {
    let (_folder, path) = sample("bp4", Encoding::GroupBased, &[1, 2, 3])?;
    let writer = Series::append(&path)?;
    assert_fails!(repair(&path, RepairMode::Apply), Error::InvalidUse { .. });
    writer.close()?;
    let cut = fs::read(path.join("md.idx"))?[..150].to_vec();
    fs::write(path.join("md.idx"), &cut)?;
    assert_fails!(Series::append(&path), Error::Damaged { .. });
    assert_eq!(fs::read(&repair(&path, RepairMode::Apply)?.backups[0])?, cut);
    assert_eq!(Series::open(&path)?.indices(), [1, 2, 3]);
    Ok(())
}

#[test]
fn the_metadata_of_adios2_is_rebuilt_as_far_as_it_is_known() -> Outcome {
    let (folder, source) = (tempdir()?, in_project("tests/data/column_major_bp4/data.bp4"));
    copy(&source, folder.path())?;
    assert_eq!(repair(folder.path(), RepairMode::Apply)?, Repair::default());
    lose_metadata(folder.path())?;
    assert!(repair(folder.path(), RepairMode::Apply)?.losses.is_empty());
    assert_eq!(read(folder.path()), (read(&source).0, false));

    // Here the records of each array all have the box of its last block.
    let (folder, source) = (tempdir()?, in_project("tests/data/joined_bp4/data_10.bp4"));
    copy(&source, folder.path())?;
    fs::remove_file(folder.path().join("md.idx"))?;
    assert!(repair(folder.path(), RepairMode::Apply)?.losses.is_empty());
    assert_eq!(read(folder.path()), (read(&source).0, false));
    lose_metadata(folder.path())?;
    assert!(repair(folder.path(), RepairMode::Apply)?.losses[0].contains("2 block(s)"));
    let component = |file: &Path, path| Series::open(file)?.iteration(10)?.component(path);
    let ids = |file| component(file, "particles/e/id")?.load::<u64>();
    assert_eq!(ids(folder.path())?, ids(&source)?);
    assert_fails!(component(folder.path(), "meshes/E/x")?.load::<f32>(), Error::Unwritten { cells: 132, .. });
    Ok(())
}

#[test]
fn a_bp3_file_includes_its_data_folder() -> Outcome {
    let folder = tempdir()?;
    copy(&in_project("tests/interop/recorded/bp3"), folder.path())?;
    let series = Series::open(folder.path())?;
    assert_eq!((series.indices(), series.skipped()), (&[0, 4][..], &[][..]));
    let field = series.iteration(4)?.component("meshes/E/x")?.load::<f64>()?;
    assert!(field.iter().any(|&value| value != 0.0));

    write(Options::new().overwrite(true).create(folder.path().join("openpmd_%06T.bp"))?, [7])?;
    let left = folder.path().read_dir()?.map(|entry| Ok(entry?.file_name()));
    assert_eq!(left.collect::<std::io::Result<Vec<_>>>()?, ["openpmd_000007.bp"]);
    Ok(())
}

#[test]
fn a_string_that_bp4_cannot_hold_is_refused() -> Outcome {
    let (_folder, path) = sample("bp4", Encoding::GroupBased, &[1])?;
    let (series, longest) = (Series::append(&path)?, "x".repeat(65_535));
    assert_fails!(series.set_attribute("deck", longest.clone() + "x"), Error::InvalidAttribute { .. });
    series.set_attribute("deck", longest.as_str())?;
    write(series, [2])?;
    assert_eq!(Series::open(&path)?.attributes()["deck"].text(), Some(&*longest));
    Ok(())
}
