//! A damaged HDF5 file of ours gives an error or the truth.

use std::fs;
use std::path::Path;

use openpmd::backend::{Backend, Context};
use openpmd::ndarray::{ArrayD, s};
use openpmd::{
    Chunking, Codec, DatasetOptions, Error, Grid, JOINED, Options, Result, Rows, Series, ThreadCommunicator,
    Unit,
};
use openpmd_contract::assert_fails;
use openpmd_hdf5::Hdf5;
use tempfile::tempdir;

use crate::Outcome;
use crate::bp_codecs::smooth;
use crate::bp_damage::read;

const SHAPE: [usize; 2] = [601, 700];

/// Writes each dataset in another way. The ranks share the boxes.
fn write_layouts(options: Options, path: &Path, rank: usize, ranks: usize) -> Result<()> {
    let tiles = DatasetOptions::new().chunking(Chunking::Shape(vec![256, 512]));
    let series = (options.datasets_matching(".*/tiles", tiles)?)
        .datasets_matching(".*/packed", DatasetOptions::new().codec(Codec::BLOSC_LZ4))?
        .create(path)?;
    let (iteration, field) = (series.write_iteration(0, 0.0, 1.0)?, smooth(&SHAPE));
    let mesh = iteration.mesh("f", &Grid::cartesian(["y", "x"]), Unit::NONE)?;
    for (name, boxes) in [
        ("whole", &[(0..601, 0..700)][..]),
        ("rows", &[(0..250, 0..700), (250..601, 0..700)]),
        ("tiles", &[(0..601, 0..300), (0..601, 300..700)]),
        ("holes", &[(3..200, 10..400), (300..590, 350..690)]),
        ("overlaps", &[(0..400, 0..700), (200..601, 0..700)]),
        ("packed", &[(0..300, 0..700), (300..500, 0..600)]),
    ] {
        let component = mesh.component::<f64>(name, SHAPE)?;
        for (rows, columns) in boxes.iter().skip(rank).step_by(ranks) {
            component
                .store_chunk([rows.start, columns.start], field.slice(s![rows.clone(), columns.clone()]))?;
        }
    }
    let ions = iteration.species("ions")?;
    ions.component::<u64>("id", [JOINED])?;
    ions.append(Rows::new().column("id", &(0..300_001u64).collect::<Vec<_>>()))?;
    iteration.close()?;
    series.close()
}

fn load(path: &Path, name: &str) -> Result<ArrayD<f64>> {
    Series::open(path)?.iteration(0)?.component(name)?.converted().load_chunk_masked(.., -1.0)
}

#[test]
fn a_flipped_value_is_noticed_in_every_layout() -> Outcome {
    let folder = tempdir()?;
    for ranks in [1, 2] {
        let path = folder.path().join(format!("{ranks}.h5"));
        if ranks == 1 {
            write_layouts(Options::new(), &path, 0, 1)?;
        } else {
            let write = |team: std::sync::Arc<dyn openpmd::Communicator>| {
                write_layouts(Options::new().communicator(team.clone()), &path, team.rank(), ranks)
            };
            ThreadCommunicator::run(ranks, write).into_iter().collect::<Result<()>>()?;
        }
        let names =
            ["whole", "rows", "tiles", "holes", "overlaps", "packed"].map(|name| format!("meshes/f/{name}"));
        for name in names.iter().map(String::as_str).chain(["particles/ions/id"]) {
            let (truth, component) =
                (load(&path, name)?, Series::open(&path)?.iteration(0)?.component(name)?);
            component.verify_chunks(|_| true)?;
            let root = Hdf5.open(&path, &Context::default())?.root()?;
            let dataset =
                root.descend(component.path())?.ok_or("it exists")?.dataset()?.ok_or("it is stored")?;
            assert!(!dataset.blocks().is_empty());
            for block in dataset.blocks() {
                flip(&path, block.offset + block.length / 3)?;
                assert_fails!(load(&path, name), Error::Damaged { .. });
                assert_fails!(component.verify_chunks(|_| true), Error::Damaged { .. });
                flip(&path, block.offset + block.length / 3)?;
            }
            assert_eq!(load(&path, name)?, truth);
        }
    }
    Ok(())
}

fn flip(path: &Path, position: u64) -> std::io::Result<()> {
    use std::os::unix::fs::FileExt;
    let (file, mut byte) = (fs::File::options().read(true).write(true).open(path)?, [0]);
    file.read_exact_at(&mut byte, position)?;
    file.write_all_at(&[byte[0] ^ 1 << (position % 8)], position)
}

#[test]
fn a_flip_in_a_large_attribute_is_noticed() -> Outcome {
    let (folder, state) = (tempdir()?, "state ".repeat(20_000));
    let path = folder.path().join("run.h5");
    let series = Series::create(&path)?;
    for index in [1, 2] {
        let iteration = crate::fill(&series, index)?;
        iteration.set_attribute("state", format!("{index} {state}"))?;
        iteration.close()?;
    }
    series.close()?;
    let start = fs::read(&path)?.windows(7).position(|bytes| bytes == b"2 state").ok_or("it is stored")?;
    flip(&path, start as u64 + 70_000)?;
    let series = Series::open(&path)?;
    assert_eq!(series.iteration(1)?.text("state")?, format!("1 {state}"));
    assert_fails!(series.iteration(2), Error::Damaged { .. });
    Ok(())
}

#[test]
fn flips_and_cuts_never_read_differently_in_silence() -> Outcome {
    let (folder, mut random) = (tempdir()?, fastrand::Rng::with_seed(5));
    let path = folder.path().join("run.h5");
    crate::write(Series::create(&path)?, 1..4)?;
    let (whole, (truth, is_reported)) = (fs::read(&path)?, read(&path));
    assert!(truth.len() == 3 && !is_reported);
    let check = |damage: &str| {
        let (found, is_reported) = read(&path);
        assert!(
            found.iter().all(|(index, content)| truth.get(index) == Some(content)) || !has_checksums(&path),
            "{damage}"
        );
        assert!(is_reported || found.len() == truth.len(), "iterations vanished: {damage}");
    };
    // Most of the zeros are room that nothing uses.
    let used: Vec<usize> = (0..whole.len())
        .filter(|&at| whole[at.saturating_sub(8)..=at].iter().any(|&byte| byte != 0))
        .collect();
    for (number, position) in random.choose_multiple(used, 400).into_iter().enumerate() {
        flip(&path, position as u64)?;
        check(&format!("flip at {position}"));
        if number % 4 == 0 {
            fs::write(&path, &whole[..position])?;
            check(&format!("cut at {position}"));
        }
        fs::write(&path, &whole)?;
    }
    Ok(())
}

/// Without its seal a file gives the same values, but no ranges.
fn has_checksums(path: &Path) -> bool {
    Hdf5.open(path, &Context::default()).and_then(|reader| reader.has_commits()).unwrap_or(true)
}
