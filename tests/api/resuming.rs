//! What resuming and overwriting leave alone, among damaged files, links, strangers and other users.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use openpmd::backend::disk::{Fault, Faults};
use openpmd::backend::{Backend, Commits, Context, Entry};
use openpmd::{Attributes, Conversion, Encoding, Error, Options, Result, Series};
use openpmd_contract::assert_fails;
use tempfile::tempdir;

use crate::{Outcome, fill, series_kinds, stored_index, write};

/// The iterations at a path, as their data says.
fn found(path: &Path) -> Result<Vec<u64>> {
    Series::open(path)?.iterations().map(|iteration| stored_index(&iteration?)).collect()
}

fn set_mode(path: &Path, mode: u32) -> std::io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Has permissions apply to `work` even if root runs the tests. It must start no threads.
fn unprivileged<T: Send>(work: impl FnOnce(Options) -> T + Send) -> T {
    const NOBODY: libc::uid_t = 65534;
    let work = || {
        // SAFETY: the call takes no pointers and affects only this thread. For other users than root it does nothing.
        unsafe { libc::setfsuid(NOBODY) };
        work(Options::new().threads(1))
    };
    std::thread::scope(|scope| scope.spawn(work).join().expect("no panic"))
}

#[test]
fn damage_in_the_abandoned_steps_is_no_obstacle() -> Outcome {
    for (name, encoding) in [
        ("run.bp5", Encoding::GroupBased),
        ("run.bp5", Encoding::VariableBased),
        ("run.bp4", Encoding::GroupBased),
    ] {
        let folder = tempdir()?;
        let (path, data) = (folder.path().join(name), folder.path().join(name).join("data.0"));
        write(Options::new().encoding(encoding).create(&path)?, [1, 2])?;
        let length = data.metadata()?.len();
        write(Series::append(&path)?, [3, 4])?;
        File::options().write(true).open(data)?.set_len(length)?;
        for first in [4, 5] {
            assert_fails!(Series::resume(&path, first), Error::Damaged { .. });
        }
        write(Series::resume(&path, 3)?, [5])?;
        assert_eq!(found(&path)?, [1, 2, 5]);
    }
    Ok(())
}

#[test]
fn a_series_whose_only_file_is_damaged_can_be_resumed() -> Outcome {
    let folder = tempdir()?;
    let (path, file) = (folder.path().join("run_%T.json"), folder.path().join("run_5.json"));
    write(Series::create(&path)?, [5])?;
    File::options().write(true).open(&file)?.set_len(file.metadata()?.len() - 50)?;
    assert_fails!(Series::resume(&path, 6), Error::Damaged { .. });
    write(Series::resume(&path, 4)?, [4, 5])?;
    assert_eq!(found(&path)?, [4, 5]);
    Ok(())
}

#[test]
fn what_is_no_iteration_is_not_lost_with_the_last_one() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.json");
    write(Series::create(&path)?, [1])?;
    let mut document: serde_json::Value = serde_json::from_slice(&fs::read(&path)?)?;
    document["data"]["notes"] = document["data"]["1"].clone();
    fs::write(&path, document.to_string())?;
    assert_fails!(Series::resume(&path, 0), Error::Unsupported { reason, .. } if reason.contains("/data/notes"));
    assert!(fs::read_to_string(&path)?.contains("notes"));
    Ok(())
}

#[test]
fn an_iteration_that_could_not_begin_removes_nothing() -> Outcome {
    let folder = tempdir()?;
    let (path, faults) = (folder.path().join("run_%T.bp5"), Faults::new());
    write(Series::create(&path)?, [1, 2])?;
    let options = Options::new().observer(faults.clone()).overwrite(true);
    for first in [None, Some(2)] {
        let series = first.map_or_else(|| options.create(&path), |first| options.resume(&path, first))?;
        faults.inject_after(0, Fault::Error);
        assert_fails!(series.write_iteration(2, 0.0, 1.0), Error::Io { .. });
        assert_fails!(series.close(), Error::InvalidUse { .. });
        assert_eq!(found(&path)?, [1, 2]);
    }
    Ok(())
}

#[test]
fn a_series_is_not_converted_into_its_own_resumption() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    write(Series::create(&path)?, [1, 2, 3])?;
    let source = Series::open(&path)?;
    let outcome = Conversion::new(&source).iterations([2]).write_to(Series::resume(&path, 2)?);
    assert_fails!(outcome, Error::InvalidUse { .. });
    assert_eq!(found(&path)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_series_that_is_spelt_differently_is_not_abandoned() -> Outcome {
    let (folder, elsewhere) = (tempdir()?, tempdir()?);
    let path = folder.path().join("run_%06T.bp5");
    write(Series::create(&path)?, [0, 300])?;
    write(Series::create(elsewhere.path().join("run_%T.bp5"))?, [0, 500])?;
    crate::copy(elsewhere.path(), folder.path())?;
    assert_fails!(Series::resume(&path, 400), Error::AlreadyExists { remedy, .. } if remedy.contains("two series"));
    assert_eq!(found(&folder.path().join("run_%T.bp5"))?, [0, 500]);
    Ok(())
}

#[test]
fn a_file_that_is_no_openpmd_or_cannot_be_read_stays() -> Outcome {
    let folder = tempdir()?;
    let (path, other) = (folder.path().join("run_%T.bp5"), folder.path().join("run_9.bp5"));
    write(Series::create(&path)?, [1, 2])?;
    let attributes = Attributes::from([("mine".into(), 1u8.into())]);
    let mut plain = openpmd_bp::Bp5.create(&other, Commits::Single, &Context::default())?;
    plain.commit(&[Entry { path: "/", attributes: &attributes, dataset: None }])?;
    plain.close()?;
    write(Series::resume(&path, 2)?, [3])?;
    write(Options::new().overwrite(true).create(&path)?, [4, 5])?;
    assert_eq!((found(&path)?, other.exists()), (vec![4, 5], true));

    set_mode(folder.path(), 0o777)?;
    set_mode(&folder.path().join("run_5.bp5/md.idx"), 0)?;
    assert_fails!(unprivileged(|options| options.resume(&path, 5)), Error::Io { .. });
    assert_fails!(unprivileged(|options| options.overwrite(true).create(&path)), Error::Io { .. });
    Ok(())
}

#[test]
fn resuming_goes_through_a_link_and_keeps_the_permissions() -> Outcome {
    for (name, encoding) in series_kinds().filter(|(_, encoding)| *encoding != Encoding::FileBased) {
        let folder = tempdir()?;
        let (link, real) = (folder.path().join(&name), folder.path().join("scratch").join(&name));
        write(Options::new().encoding(encoding).create(&real)?, [1, 2, 3])?;
        symlink(Path::new("scratch").join(&name), &link)?;
        set_mode(&real, 0o710)?;
        for (first, expected) in [(2, &[1, 4][..]), (0, &[4])] {
            write(Series::resume(&link, first)?, [4])?;
            assert_eq!(found(&real)?, expected, "{name}");
            assert_eq!((link.is_symlink(), real.metadata()?.mode() & 0o777), (true, 0o710), "{name}");
        }
    }
    let folder = tempdir()?;
    symlink("loop.bp5", folder.path().join("loop.bp5"))?;
    assert_fails!(Series::append(folder.path().join("loop.bp5")), Error::Io { .. });
    Ok(())
}

#[test]
fn the_writer_of_another_user_is_not_taken_for_dead() -> Outcome {
    let folder = tempdir()?;
    let (path, lock) = (folder.path().join("run_%T.json"), folder.path().join(".run_%T.json.lock"));
    let is_refusal = |reason: &str| reason.contains("another writer");
    set_mode(folder.path(), 0o777)?;
    let first = Series::create(&path)?;
    let open = fill(&first, 1)?;
    assert_eq!(lock.metadata()?.mode() & 0o777, 0o666);
    for mode in [0o666, 0o444] {
        set_mode(&lock, mode)?;
        let second = unprivileged(|options| options.resume(&path, 0));
        assert_fails!(second, Error::InvalidUse { reason, .. } if is_refusal(&reason));
    }
    open.close()?;
    first.close()?;
    assert_eq!(found(&path)?, [1]);

    // A dead writer's lock file blocks nobody, and still serves to keep the next one alone.
    File::create(&lock)?;
    set_mode(&lock, 0o444)?;
    set_mode(&folder.path().join("run_1.json"), 0o644)?;
    let second = unprivileged(|options| options.resume(&path, 2))?;
    assert_fails!(Series::resume(&path, 0), Error::InvalidUse { reason, .. } if is_refusal(&reason));
    write(second, [2])?;
    assert_eq!(found(&path)?, [1, 2]);
    Ok(())
}
