//! A damaged BP file gives an error or the truth, and a killed writer's file can be continued.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use openpmd::ndarray::Array4;
use openpmd::{
    Codec, DatasetOptions, Encoding, Error, Grid, Object, Options, RecordComponent, Region, Result, Series,
    ThreadCommunicator, Unit, ZfpMode,
};
use openpmd_contract::assert_fails;
use tempfile::{TempDir, tempdir};

use crate::{Outcome, in_project, name, stored_index, write};

/// In the order of writing. BP4 has no `mmd.0`.
const FILES: [&str; 5] = ["data.0", "data.1", "mmd.0", "md.0", "md.idx"];

/// Each with the position of the flag that marks its index as open.
const VERSIONS: [(&str, usize); 2] = [("bp5", 39), ("bp4", 38)];

fn files(path: &Path) -> Vec<PathBuf> {
    FILES.iter().map(|file| path.join(file)).filter(|file| file.exists()).collect()
}

pub(crate) fn sample(version: &str, encoding: Encoding, indices: &[u64]) -> Result<(TempDir, PathBuf)> {
    let folder = tempdir().expect("a temporary folder");
    let [pattern, file] = if encoding == Encoding::FileBased { ["run_%T", "run_1"] } else { ["run"; 2] };
    let [pattern, file] = [pattern, file].map(|stem| format!("{stem}.{version}"));
    write(Options::new().encoding(encoding).create(folder.path().join(pattern))?, indices.iter().copied())?;
    let path = folder.path().join(file);
    Ok((folder, path))
}

/// All attributes and values at and below an object.
fn describe(object: &Object) -> Result<String> {
    let mut lines = vec![format!("{} {:?}", object.path(), object.attributes())];
    if object.is_component()? {
        let component = RecordComponent::try_from(object.clone())?.converted();
        lines.push(format!("{component:?} {:?}", component.available_chunks()));
        // Nothing protects a foreign file's shapes, and a large sparse array is legal.
        if openpmd::backend::volume(component.shape()).is_some_and(|cells| cells < 100_000) {
            lines.push(format!("{:?}", component.load_chunk_masked(.., -1.0)?));
        }
    }
    for child in object.child_names()? {
        lines.push(describe(&object.child(&child)?)?);
    }
    Ok(lines.join("\n"))
}

/// What each readable iteration holds, and whether anything was reported.
pub(crate) fn read(path: &Path) -> (BTreeMap<u64, String>, bool) {
    let Ok(series) = Series::open(path) else { return (BTreeMap::new(), true) };
    let content = |index| {
        Ok::<_, Error>(format!("{:?} {}", series.attributes(), describe(&*series.iteration(index)?)?))
    };
    let found: BTreeMap<_, _> =
        series.indices().iter().filter_map(|&index| Some((index, content(index).ok()?))).collect();
    let is_reported = found.len() < series.indices().len() || !series.skipped().is_empty();
    (found, is_reported)
}

/// Calls `check` with one file of the folder damaged at a time: a bit flipped, or the end cut off.
pub(crate) fn for_each_damage(path: &Path, count: usize, mut check: impl FnMut(&str)) -> Outcome {
    let mut random = fastrand::Rng::with_seed(5);
    for file in files(path) {
        let whole = fs::read(&file)?;
        let positions = random.choose_multiple(0..whole.len(), count);
        for (number, position) in positions.into_iter().enumerate() {
            let (mut flipped, bit) = (whole.clone(), random.u8(0..8));
            flipped[position] ^= 1 << bit;
            fs::write(&file, flipped)?;
            check(&format!("{}, bit {bit} of byte {position}", name(&file)));
            if number % 3 == 0 {
                fs::write(&file, &whole[..position])?;
                check(&format!("{}, cut at {position}", name(&file)));
            }
        }
        fs::remove_file(&file)?;
        check(&format!("{}, removed", name(&file)));
        fs::write(&file, whole)?;
    }
    Ok(())
}

/// Fails if a damaged file reads differently in silence, or verifies. Gives the number of readable iterations.
fn check_against(truth: &BTreeMap<u64, String>, path: &Path, damage: &str) -> usize {
    let (found, is_reported) = read(path);
    for (index, content) in &found {
        assert_eq!(Some(content), truth.get(index), "{}: {damage}", path.display());
    }
    assert!(is_reported || found == *truth, "{}: iterations vanished: {damage}", path.display());
    let verifies = || Series::open(path).is_ok_and(|series| series.verify().is_sound());
    assert!(!is_reported || !verifies(), "{}: verify misses it: {damage}", path.display());
    found.len()
}

/// Two ranks with a subfile each write tiles in two codecs. The way to decode four axes depends on ADIOS2's version.
fn write_compressed(path: &Path) -> Result<()> {
    let options = (Options::new().datasets(DatasetOptions::new().codec(Codec::BLOSC_LZ4)))
        .datasets_matching(".*/lossy", DatasetOptions::new().codec(Codec::zfp(ZfpMode::Precision(10))))?;
    let write = |communicator: std::sync::Arc<dyn openpmd::Communicator>| {
        let rank = communicator.rank();
        let series = options.clone().communicator(communicator).create(path)?;
        for index in [1, 2] {
            let iteration = series.write_iteration(index, 0.0, 1.0)?;
            let mesh = iteration.mesh("f", &Grid::cartesian(["t", "z", "y", "x"]), Unit::NONE)?;
            let values =
                Array4::from_shape_fn([2, 2, 4, 4], |(t, _, y, _)| (t + y + rank) as f32 + index as f32);
            for name in ["exact", "lossy"] {
                mesh.component::<f32>(name, [4, 2, 4, 4])?.store_chunk([2 * rank, 0, 0, 0], &values)?;
            }
            iteration.close()?;
        }
        series.close()
    };
    ThreadCommunicator::run(2, write).into_iter().collect()
}

#[test]
fn our_files_never_read_differently_in_silence() -> Outcome {
    let mut cases = 0;
    for (version, _) in VERSIONS {
        let (folder, encodings) =
            (tempdir()?, [Encoding::FileBased, Encoding::GroupBased, Encoding::VariableBased]);
        let compressed = folder.path().join(format!("run.{version}"));
        write_compressed(&compressed)?;
        assert!(version == "bp4" || compressed.join("data.1").exists());
        let samples = encodings.map(|encoding| sample(version, encoding, &[1, 2, 3]));
        for sample in samples.into_iter().chain([Ok((folder, compressed))]) {
            let (_folder, path) = sample?;
            let (truth, is_reported) = read(&path);
            assert!(!truth.is_empty() && !is_reported);
            for_each_damage(&path, 60, |damage| {
                let readable = check_against(&truth, &path, damage);
                // Formats are shared, and BP4's header says how to read the rest.
                let is_local = damage.starts_with("data") || (damage.starts_with("md.0") && version == "bp5");
                assert!(!is_local || !damage.contains("bit") || readable + 1 >= truth.len(), "{damage}");
                cases += 1;
            })?;
        }
    }
    assert!(cases > 1500, "{cases}");
    Ok(())
}

/// The index has no checksum of its own, so each of its bits is tried, and each length.
#[test]
fn damage_to_the_records_of_an_index_spares_the_other_steps() -> Outcome {
    for (version, _) in VERSIONS {
        let folder = tempdir()?;
        let path = folder.path().join(format!("run.{version}"));
        // These steps differ in nothing that the index says but their place. Each writer states its subfiles anew.
        for indices in [1..2, 2..4] {
            let series = Series::append(&path)?;
            indices.into_iter().try_for_each(|index| series.write_iteration(index, 0.0, 1.0)?.close())?;
            series.close()?;
        }
        let (truth, whole) = (read(&path).0, fs::read(path.join("md.idx"))?);
        for position in 0..whole.len() {
            for bit in 0..8 {
                let (mut flipped, damage) = (whole.clone(), format!("bit {bit} of byte {position}"));
                flipped[position] ^= 1 << bit;
                fs::write(path.join("md.idx"), flipped)?;
                let readable = check_against(&truth, &path, &damage);
                // These bytes name the subfile of two steps.
                let spared = if version == "bp5" && (179..187).contains(&position) { 1 } else { 2 };
                assert!(position < 64 || readable >= spared, "{version}: {damage}");
            }
            fs::write(path.join("md.idx"), &whole[..position])?;
            let readable = check_against(&truth, &path, &format!("cut at {position}"));
            assert!(position < 192 || readable == 3, "{version}: cut at {position}");
        }
    }
    Ok(())
}

#[test]
fn the_version_in_the_header_does_not_change_our_values() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    write_compressed(&path)?;
    let (truth, mut index) = (read(&path), fs::read(path.join("md.idx"))?);
    index[33] ^= 1;
    fs::write(path.join("md.idx"), index)?;
    assert_eq!(read(&path), truth);
    Ok(())
}

#[test]
fn a_step_does_not_pass_for_foreign_once_its_seal_is_gone() -> Outcome {
    let (_folder, path) = sample("bp5", Encoding::GroupBased, &[1, 2])?;
    let (truth, whole) = (read(&path).0, fs::read(path.join("md.0"))?);
    for zeros in [1, 8, 32, 56, 64, 512] {
        fs::write(path.join("md.0"), [&whole[..whole.len() - zeros], &vec![0; zeros]].concat())?;
        assert_eq!(check_against(&truth, &path, &format!("{zeros} zeros")), 1);
    }
    Ok(())
}

/// They have no checksums, so values may change; but the reader must return.
#[test]
fn foreign_files_never_panic() -> Outcome {
    for case in [
        "api016_bp5_variable/data.bp5",
        "joined_bp5/data_0.bp5",
        "column_major_bp5/data.bp5",
        "joined_bp4/data_0.bp4",
    ] {
        let (folder, source) = (tempdir()?, in_project("tests/data").join(case));
        for file in files(&source) {
            fs::write(folder.path().join(name(&file)), fs::read(&file)?)?;
        }
        assert!(!read(folder.path()).1, "{case}");
        let mut reports = 0;
        for_each_damage(folder.path(), 60, |_| reports += usize::from(read(folder.path()).1))?;
        assert!(reports > 20, "{case}: {reports}");
    }
    Ok(())
}

#[test]
fn a_bad_block_is_named_and_spares_the_rest() -> Outcome {
    let (_folder, path) = sample("bp5", Encoding::GroupBased, &[1, 2])?;
    let mut data = fs::read(path.join("data.0"))?;
    data[0] ^= 1;
    fs::write(path.join("data.0"), data)?;
    let load = |options: Options, index| {
        options.open(&path)?.iteration(index)?.component("meshes/rho")?.load_chunk::<f64>(0..2)
    };
    assert_fails!(load(Options::new(), 1), Error::Damaged { path, object, .. } if name(&path) == "data.0" && object.contains("/data/1/meshes/rho"));
    assert_eq!(load(Options::new(), 2)?[0], 2.0);
    assert_eq!(load(Options::new().checksums(false), 1)?[0], 1f64.next_up());

    let verification = Series::open(&path)?.verify();
    let [fault] = &verification.faults[..] else { panic!("{verification:?}") };
    assert_eq!((fault.iteration, fault.object.as_deref()), (1, Some("/data/1/meshes/rho")));
    assert!(fault.is_damage() && fault.block == Some(Region::new(&[0], &[2])));
    Ok(())
}

/// A step goes out as data, formats, metadata and index, and its writer may die at any byte of that.
#[test]
fn a_killed_writers_file_can_be_continued() -> Outcome {
    let contents = |path: &Path| {
        files(path)
            .into_iter()
            .map(|file| (file.clone(), fs::read(file).expect("a file")))
            .collect::<Vec<_>>()
    };
    let mut random = fastrand::Rng::with_seed(6);
    let encodings = [Encoding::GroupBased, Encoding::VariableBased];
    for ((version, active_flag), encoding) in
        VERSIONS.into_iter().flat_map(|version| encodings.map(|each| (version, each)))
    {
        let (_folder, path) = sample(version, encoding, &[1, 2])?;
        let before = contents(&path);
        write(Series::append(&path)?, [3])?;
        let after = contents(&path);
        for torn in (0..after.len()).cycle().take(40) {
            for (number, ((file, new), (_, old))) in after.iter().zip(&before).enumerate() {
                let cut = if number == torn {
                    random.usize(old.len()..new.len().max(old.len() + 1))
                } else {
                    old.len()
                };
                let mut bytes = new[..if number < torn { new.len() } else { cut }].to_vec();
                if name(file) == "md.idx" {
                    bytes[active_flag] = 1;
                }
                fs::write(file, bytes)?;
            }
            assert_eq!(Series::open(&path)?.indices(), [1, 2]);
            write(Series::append(&path)?, [4, 3])?;
            let series = Series::open(&path)?;
            let stored =
                series.iterations().map(|iteration| stored_index(&iteration?)).collect::<Result<Vec<_>>>()?;
            assert_eq!((stored, series.skipped()), (vec![1, 2, 3, 4], &[][..]));
        }
    }
    Ok(())
}

#[test]
fn a_second_writer_is_refused() -> Outcome {
    for (version, _) in VERSIONS {
        let (_folder, path) = sample(version, Encoding::GroupBased, &[1])?;
        let first = Series::append(&path)?;
        assert_fails!(Series::append(&path), Error::InvalidUse { .. });
        write(first, [2])?;
        assert_eq!(Series::open(&path)?.indices(), [1, 2]);
    }
    Ok(())
}

#[test]
fn appending_never_builds_on_damage() -> Outcome {
    type Damage = fn(&mut Vec<u8>);
    // The second flips a bit in the length of the last record, and marks the writer as killed.
    let cases: [(&str, Damage); 2] = [
        ("data.0", |bytes| bytes.truncate(bytes.len() - 40)),
        ("md.idx", |bytes| {
            let last_record = bytes.len() - 41;
            (bytes[39], bytes[last_record + 2]) = (1, 1);
        }),
    ];
    for (name, damage) in cases {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("run.bp5");
        crate::write(Series::create(&path)?, [1, 2, 3])?;
        let mut bytes = std::fs::read(path.join(name))?;
        damage(&mut bytes);
        std::fs::write(path.join(name), &bytes)?;
        assert!(matches!(Series::append(&path), Err(openpmd::Error::Damaged { .. })), "{name}");
        assert_eq!(std::fs::read(path.join(name))?, bytes);
    }
    Ok(())
}
