//! Files of each stored-format version, which every later version has to open whole.
//!
//! The files never change. A new version gets a folder of its own, from `cargo test --features hdf5 record -- --ignored`.

use std::path::Path;

use openpmd::ndarray::{Array3, s};
use openpmd::{
    Checkpointing, Codec, DatasetOptions, Encoding, Grid, IterationWriter, Options, Result, Rows, Series,
    Unit, ZfpMode,
};

use crate::{Outcome, copy, in_project};

const VERSIONS: [&str; 1] = ["tests/stored/1"];

const STATE: (u64, &str) = (u64::MAX, "laser");

fn kinds() -> impl Iterator<Item = (&'static str, Encoding, Option<Codec>)> {
    let (group, zfp) = (Encoding::GroupBased, Codec::zfp(ZfpMode::Accuracy(1e-3)));
    let all = [
        ("files_%T.bp5", Encoding::FileBased, None),
        ("groups.bp5", group, Some(Codec::BLOSC_LZ4)),
        ("steps.bp5", Encoding::VariableBased, Some(zfp.clone())),
        ("groups.bp4", group, None),
        ("groups.json", group, None),
        ("groups.toml", group, None),
        ("files_%T.h5", Encoding::FileBased, None),
        ("groups.h5", group, Some(zfp)),
    ];
    all.into_iter().filter(|(name, ..)| is_built_in(name))
}

fn checkpoint_names() -> impl Iterator<Item = &'static str> {
    ["checkpoint_%T.bp5", "checkpoint_%T.h5"].into_iter().filter(|name| is_built_in(name))
}

fn is_built_in(name: &str) -> bool {
    cfg!(feature = "hdf5") || Path::new(name).extension().is_some_and(|extension| extension != "h5")
}

/// The last plane is a hole.
fn field(index: u64) -> Array3<f64> {
    Array3::from_shape_fn([4, 6, 8], |(z, y, x)| index as f64 + (z * 48 + y * 8 + x) as f64 / 64.0)
}

fn fill(iteration: &IterationWriter) -> Result<()> {
    let index = iteration.index();
    iteration.set_attribute("comment", "größer")?;
    let mesh = iteration.mesh("E", &Grid::cartesian(["z", "y", "x"]), Unit::ELECTRIC_FIELD)?;
    mesh.component::<f64>("x", [5, 6, 8])?.store_chunk([0, 0, 0], &field(index))?;
    let ions = iteration.species("ions")?;
    ions.constant("charge", 2.0)?;
    ions.append(Rows::new().column("id", &[index, u64::MAX]))?;
    ions.append(Rows::new().column("id", &[9u64]))
}

fn check(series: &Series, indices: &[u64], tolerance: f64) -> Outcome {
    assert_eq!(series.indices(), indices);
    assert!(series.verify().is_sound() && series.skipped().is_empty());
    for &index in indices {
        let iteration = series.iteration(index)?;
        assert_eq!((iteration.time()?, iteration.text("comment")?), (index as f64, "größer"));
        let values = iteration.component("meshes/E/x")?.load_chunk_masked(.., -1.0)?;
        assert!(
            values.slice(s![..4, .., ..]).iter().zip(field(index)).all(|(a, b)| (a - b).abs() <= tolerance)
        );
        assert!(values.slice(s![4, .., ..]).iter().all(|&value| value == -1.0));
        let ions = iteration.species("ions")?;
        assert_eq!(ions.component("id")?.load::<u64>()?.as_slice(), Some(&[index, u64::MAX, 9][..]));
        assert_eq!(ions.component("charge")?.load::<f64>()?.as_slice(), Some(&[2.0; 3][..]));
    }
    Ok(())
}

fn add(path: &Path, options: &Options, index: u64) -> Result<()> {
    let series = options.append(path)?;
    let iteration = series.write_iteration(index, index as f64, 1.0)?;
    fill(&iteration)?;
    iteration.close()?;
    series.close()
}

#[test]
fn stored_series_open_whole_and_can_be_continued() -> Outcome {
    for version in VERSIONS {
        let folder = tempfile::tempdir()?;
        copy(&in_project(version), folder.path())?;
        for (name, _, codec) in kinds() {
            let (path, tolerance) = (
                folder.path().join(name),
                if codec.is_some_and(|codec| codec.is_lossy()) { 1e-3 } else { 0.0 },
            );
            let series = Series::open(&path)?;
            check(&series, &[1, 2], tolerance)?;
            let is_text = name.contains(".json") || name.contains(".toml");
            assert!(is_text || series.verify().unchecked.blocks == 0, "{name} has lost its checksums");
            add(&path, &Options::new(), 3)?;
            check(&Series::open(&path)?, &[1, 2, 3], tolerance)?;
        }
        for name in checkpoint_names() {
            let restart = Checkpointing::new(folder.path().join(name)).newest()?;
            assert_eq!(restart.state::<(u64, String)>()?, (STATE.0, STATE.1.into()));
            assert_eq!(restart.rank_state::<f64>()?, f64::INFINITY);
            check(&Series::open(folder.path().join(name))?, &[7], 0.0)?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "it writes the files of the newest version, where there are none"]
fn record() -> Outcome {
    let folder = in_project(VERSIONS[VERSIONS.len() - 1]);
    std::fs::create_dir(&folder)?;
    for (name, encoding, codec) in kinds() {
        let datasets = codec.into_iter().fold(DatasetOptions::new(), DatasetOptions::codec);
        let options = Options::new().encoding(encoding).datasets(datasets);
        [1, 2].into_iter().try_for_each(|index| add(&folder.join(name), &options, index))?;
    }
    for name in checkpoint_names() {
        let checkpoints = Checkpointing::new(folder.join(name)).create()?;
        let checkpoint = checkpoints.begin(7, 7.0, 1.0)?;
        fill(&checkpoint)?;
        checkpoint.commit(&STATE, &f64::INFINITY)?;
        checkpoints.close()?;
    }
    Ok(())
}
