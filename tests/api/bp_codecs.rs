//! Compression in BP. `tests/interop` holds the same against ADIOS2.

use std::fs;
use std::path::Path;

use openpmd::ndarray::{Array1, ArrayD, ArrayViewD, Dimension, IxDyn, s};
use openpmd::{
    BloscCompressor, Codec, Complex, DatasetOptions, Element, Encoding, Error, Grid, Options,
    RecordComponent, Region, Result, Rows, Series, Shuffle, Unit, ZfpMode,
};
use tempfile::tempdir;

use crate::Outcome;

pub(crate) const ACCURACY: f64 = 1e-4;
pub(crate) const ZFP: Codec = Codec::zfp(ZfpMode::Accuracy(ACCURACY));
pub(crate) const LOSSLESS: [Codec; 7] = [
    Codec::BLOSC_LZ4,
    Codec::BLOSC_ZSTD,
    Codec::Blosc { compressor: BloscCompressor::BloscLz, level: 5, shuffle: Shuffle::None },
    Codec::Deflate { level: 1, shuffle: true },
    Codec::Zstd { level: 3, shuffle: false },
    Codec::Bzip2 { level: 1 },
    Codec::zfp(ZfpMode::Reversible),
];

fn options(codec: &Codec) -> Options {
    Options::new().threads(3).overwrite(true).datasets(DatasetOptions::new().codec(codec.clone()))
}

pub(crate) fn smooth(shape: &[usize]) -> ArrayD<f64> {
    ArrayD::from_shape_fn(shape, |index| {
        (index.slice().iter().zip(1..)).map(|(&i, axis)| (0.02 * f64::from(axis) * i as f64).cos()).product()
    })
}

pub(crate) fn grid(rank: usize) -> Grid {
    Grid::cartesian(["a", "b", "c", "d", "e"][..rank].to_vec())
}

/// Stores the values in one call, and gives them as a component with the size of its data files.
fn stored<T: Element>(
    path: &Path,
    codec: &Codec,
    values: ArrayViewD<'_, T>,
) -> Result<(RecordComponent, u64)> {
    let series = options(codec).create(path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    iteration.mesh("f", &grid(values.ndim()), Unit::NONE)?.scalar::<T>(values.shape())?.store(values)?;
    iteration.close()?;
    series.close()?;
    let files = (0..3).filter_map(|lane| fs::metadata(path.join(format!("data.{lane}"))).ok());
    Ok((Series::open(path)?.iteration(0)?.component("meshes/f")?, files.map(|file| file.len()).sum()))
}

pub(crate) fn greatest_error(a: &ArrayD<f64>, b: &ArrayD<f64>) -> f64 {
    (a - b).iter().map(|error| error.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

#[test]
fn lossless_codecs_keep_every_bit_of_any_block() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    let mut steps = smooth(&[31, 17, 23]).mapv(|value| (8.0 * value).round());
    steps.slice_mut(s![3, 4, ..3]).assign(&Array1::from(vec![f64::NAN, f64::INFINITY, -0.0]));
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = ArrayD::from_shape_simple_fn(IxDyn(&[5001]), || rng.u8(..));
    for codec in &LOSSLESS {
        let (component, size) = stored(&path, codec, steps.t())?;
        assert_eq!(component.load::<f64>()?.mapv(f64::to_bits), steps.t().mapv(f64::to_bits), "{codec:?}");
        assert!(size < 8 * steps.len() as u64 / 3, "{codec:?} takes {size} bytes");
        for length in [1, 127, 128, 5001] {
            let noise = noise.slice(s![..length]).into_dyn();
            let (component, size) = stored(&path, codec, noise.view())?;
            assert_eq!(component.load::<u8>()?, noise, "{codec:?}");
            assert!(size < length as u64 + 32, "{codec:?} takes {size} bytes for {length}");
        }
    }
    Ok(())
}

#[test]
fn zfp_keeps_its_accuracy_and_stays_within_the_stored_range() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    for shape in [&[999][..], &[5, 301], &[30, 1, 21], &[9, 14, 33], &[5, 6, 7, 9], &[3, 2, 5, 7, 11]] {
        let values = smooth(shape);
        for codec in [ZFP, Codec::zfp(ZfpMode::Precision(9)), Codec::zfp(ZfpMode::Rate(5.5))] {
            let (component, size) = stored(&path, &codec, values.view())?;
            let (loaded, range) = (component.load::<f64>()?, component.range().ok_or("no range")?);
            assert!(size < 4 * values.len() as u64, "{codec:?} {shape:?}");
            assert!(greatest_error(&loaded, &values) <= if codec == ZFP { ACCURACY } else { 0.5 });
            assert!(
                loaded
                    .iter()
                    .all(|&value| range.min().to() <= Some(value) && Some(value) <= range.max().to())
            );
        }
    }
    Ok(())
}

#[test]
fn zfp_stores_exactly_what_it_would_spoil() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    for outlier in [f64::NAN, f64::NEG_INFINITY, 1e30] {
        let mut values = smooth(&[20, 30]);
        values[[7, 9]] = outlier;
        let loaded = stored(&path, &ZFP, values.view())?.0.load::<f64>()?;
        assert_eq!(loaded.mapv(f64::to_bits), values.mapv(f64::to_bits));
    }
    let counts = smooth(&[20, 30]).mapv(|value| (1e15 * value) as i64);
    assert_eq!(stored(&path, &Codec::zfp(ZfpMode::Rate(4.0)), counts.view())?.0.load::<i64>()?, counts);
    Ok(())
}

#[test]
fn zfp_compresses_complex_values() -> Outcome {
    let folder = tempdir()?;
    for shape in [&[999][..], &[40, 27], &[9, 14, 33]] {
        let values = smooth(shape).mapv(|phase| Complex::new(phase.cos(), phase.sin()));
        let (component, size) = stored(&folder.path().join("run.bp5"), &ZFP, values.view())?;
        let errors = component.load::<Complex<f64>>()? - &values;
        assert!(errors.iter().all(|error| error.re.abs() <= ACCURACY && error.im.abs() <= ACCURACY));
        assert!(size < 8 * values.len() as u64, "{shape:?}");
    }
    Ok(())
}

#[test]
fn the_right_correlated_axes_compress_a_tensor_field_best() -> Outcome {
    let folder = tempdir()?;
    let field = smooth(&[20, 28, 36]);
    let values = ArrayD::from_shape_fn(IxDyn(&[20, 28, 36, 3, 3]), |i| {
        (field[[i[0], i[1], i[2]]] + (i[3] * 17 + i[4] * 5) as f64).sin()
    });
    let size = |correlated_axes| {
        let codec = Codec::Zfp { mode: ZfpMode::Accuracy(ACCURACY), correlated_axes };
        let (component, size) = stored(&folder.path().join("run.bp5"), &codec, values.view())?;
        assert!(greatest_error(&component.load()?, &values) <= ACCURACY);
        Ok::<_, Error>(size)
    };
    let (grid, all, element) = (size(Some(vec![0, 1, 2]))?, size(None)?, size(Some(vec![3, 4]))?);
    assert!(4 * grid < all && 4 * grid < element, "{grid}, {all}, {element}");
    Ok(())
}

#[test]
fn a_large_store_stays_one_chunk_and_a_slice_reads_little_of_it() -> Outcome {
    ["run.bp4", "run.bp5"].into_iter().try_for_each(check_large_store)
}

fn check_large_store(name: &str) -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join(name);
    let values = smooth(&[130, 121, 110]);
    let (component, size) = stored(&path, &Codec::BLOSC_LZ4, values.view())?;
    assert!(component.load::<f64>()? == values);
    let chunks = component.available_chunks();
    assert_eq!(
        chunks.iter().map(|chunk| &chunk.region).collect::<Vec<_>>(),
        [&Region::whole(values.shape())]
    );
    let least = values.iter().copied().reduce(f64::min);
    assert_eq!(chunks[0].range.and_then(|range| range.min().to()), least);

    let series = Series::open(&path)?;
    let row = series.iteration(0)?.component("meshes/f")?.load_chunk::<f64>([5..6, 7..8, 0..110])?;
    assert_eq!(row, values.slice(s![5..6, 7..8, ..]).into_dyn());
    assert!(series.traffic().bytes_read < size / 3);
    Ok(())
}

#[test]
fn many_stores_keep_their_order_their_holes_and_their_rows() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    let series = options(&Codec::BLOSC_LZ4).create(&path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let mesh = iteration.mesh("f", &grid(1), Unit::NONE)?.scalar::<f64>([2_000_000])?;
    let (ions, mut rng) = (iteration.species("ions")?, fastrand::Rng::with_seed(2));
    let (mut expected, mut lengths) = (vec![-1.0; 2_000_000], Vec::new());
    for number in 0..40u32 {
        let longest = if number % 8 == 0 { 900_000 } else { 40_000 };
        let (start, values) = (rng.usize(..1_000_000), vec![f64::from(number); rng.usize(1..longest)]);
        mesh.store_chunk([start], &values)?;
        expected[start..][..values.len()].copy_from_slice(&values);
        ions.append(Rows::new().column("weighting", &values).column("id", &vec![number; values.len()]))?;
        lengths.push(values.len());
    }
    iteration.close()?;
    series.close()?;

    let iteration = Series::open(&path)?.iteration(0)?;
    assert!(iteration.component("meshes/f")?.load_chunk_masked(.., -1.0)?.into_iter().eq(expected));
    let ids = iteration.component("particles/ions/id")?;
    assert!(ids.available_chunks().iter().map(|chunk| chunk.region.volume()).eq(lengths));
    assert!(
        ids.load::<u32>()?.mapv(f64::from)
            == iteration.component("particles/ions/weighting")?.load::<f64>()?
    );
    Ok(())
}

#[test]
fn plain_steps_can_follow_compressed_ones_but_not_the_reverse() -> Outcome {
    let folder = tempdir()?;
    let (path, values) = (folder.path().join("run.bp5"), smooth(&[20, 30]));
    let add = |options: Options, index| {
        let series = options.encoding(Encoding::VariableBased).append(&path)?;
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        iteration.mesh("f", &grid(2), Unit::NONE)?.scalar::<f64>([20, 30])?.store(&values)?;
        iteration.close()?;
        series.close()
    };
    add(options(&Codec::BLOSC_ZSTD), 0)?;
    add(Options::new(), 1)?;
    for index in [0, 1] {
        assert_eq!(Series::open(&path)?.iteration(index)?.component("meshes/f")?.load::<f64>()?, values);
    }
    fs::remove_dir_all(&path)?;
    add(Options::new(), 0)?;
    assert!(matches!(add(options(&Codec::BLOSC_ZSTD), 1), Err(Error::Unsupported { .. })));
    Ok(())
}

#[test]
fn damaged_blocks_and_unknown_operators_are_errors() -> Outcome {
    let folder = tempdir()?;
    let (path, values) = (folder.path().join("run.bp5"), smooth(&[20, 30]).mapv(f64::round));
    let data = path.join("data.0");
    let load = |checksums, bytes: &[u8]| {
        fs::write(&data, bytes).expect("the folder is writable");
        Options::new().checksums(checksums).open(&path)?.iteration(0)?.component("meshes/f")?.load::<f64>()
    };
    for codec in [Codec::BLOSC_LZ4, Codec::Bzip2 { level: 1 }, ZFP] {
        stored(&path, &codec, values.view())?;
        let whole = fs::read(&data)?;
        for (position, flip) in (0..70).flat_map(|position| [(position, 1), (position, 0xff)]) {
            let mut damaged = whole.clone();
            damaged[position] ^= flip;
            assert!(matches!(load(true, &damaged), Err(Error::Damaged { .. })));
            // Without checksums, as in ADIOS2's files, the decoders meet the damage. Sizes are checked.
            assert!(
                load(false, &damaged).is_err() || !(4..12).contains(&position),
                "{codec:?} at {position}"
            );
        }
        let error = load(false, &[&[6], &whole[1..]].concat()).expect_err("SZ is not supported");
        assert!(matches!(error, Error::Unsupported { .. }) && error.to_string().contains("SZ"), "{error}");
    }
    Ok(())
}
