//! Filters and array elements in HDF5. `tests/interop` holds the same against h5py.

use std::path::Path;

use openpmd::ndarray::{Array1, ArrayD, Dimension, s};
use openpmd::{
    Chunking, Codec, ComponentWriter, DatasetOptions, Error, Grid, JOINED, Options, RecordComponent, Result,
    Rows, Series, Unit, ZfpMode,
};
use tempfile::tempdir;

use crate::Outcome;
use crate::bp_codecs::{ACCURACY, LOSSLESS, ZFP, greatest_error, grid, smooth};

fn with(codec: &Codec) -> DatasetOptions {
    DatasetOptions::new().codec(codec.clone())
}

fn chunked(codec: &Codec, side: &[usize]) -> DatasetOptions {
    with(codec).chunking(Chunking::Shape(side.into()))
}

/// The component that `store` fills, and the size of its file.
fn written(
    path: &Path,
    options: DatasetOptions,
    shape: &[usize],
    store: impl FnOnce(&ComponentWriter<f64>) -> Result<()>,
) -> Result<(RecordComponent, usize)> {
    let series = Options::new().threads(3).overwrite(true).datasets(options).create(path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    store(&iteration.mesh("f", &grid(shape.len()), Unit::NONE)?.scalar(shape)?)?;
    iteration.close()?;
    series.close()?;
    let size = path.metadata().map_or(usize::MAX, |metadata| metadata.len() as usize);
    Ok((Series::open(path)?.iteration(0)?.component("meshes/f")?, size))
}

/// NaN stands for a hole in `expected`.
fn assert_close(component: &RecordComponent, expected: &ArrayD<f64>, tolerance: f64) -> Result<()> {
    let loaded = component.load_chunk_masked(.., f64::NAN)?;
    assert_eq!(loaded.shape(), expected.shape());
    assert!(loaded.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance || a.total_cmp(b).is_eq()));
    Ok(())
}

#[test]
fn every_codec_shrinks_a_field_with_edge_chunks() -> Outcome {
    let (folder, field) = (tempdir()?, smooth(&[37, 50, 23]).mapv(|value| (value * 1024.0).round() / 1024.0));
    for codec in LOSSLESS.iter().chain([&ZFP]) {
        let options = chunked(codec, &[16, 24, 12]).fletcher32(true);
        let (component, size) =
            written(&folder.path().join("s.h5"), options, field.shape(), |f| f.store(&field))?;
        assert_close(&component, &field, if codec.is_lossy() { ACCURACY } else { 0.0 })?;
        assert!(size < field.len() * 6, "{codec:?} takes {size} bytes");
    }
    Ok(())
}

#[test]
fn holes_and_values_that_are_not_finite_spoil_nothing() -> Outcome {
    let (folder, mut field) = (tempdir()?, smooth(&[70, 90]));
    (field[[3, 4]], field[[20, 40]]) = (f64::NAN, f64::INFINITY);
    let (component, size) = written(&folder.path().join("s.h5"), chunked(&ZFP, &[16, 16]), &[70, 90], |f| {
        f.store_chunks([([0, 0], field.slice(s![..66, ..])), ([66, 0], field.slice(s![66.., ..50]))])
    })?;
    field.slice_mut(s![66.., 50..]).fill(f64::NAN);
    assert_close(&component, &field, ACCURACY)?;
    assert_eq!(component.available_chunks().len(), 2);
    assert!(component.load::<f64>().is_err());
    assert!(size < field.len() * 6, "{size}");
    Ok(())
}

#[test]
fn overlapping_stores_cost_neither_accuracy_nor_space() -> Outcome {
    let (folder, field) = (tempdir()?, smooth(&[65, 65, 65]));
    let (path, options) = (folder.path().join("s.h5"), chunked(&ZFP, &[16, 16, 16]));
    let (once, least) = written(&path, options.clone(), field.shape(), |f| f.store(&field))?;
    let once = once.load::<f64>()?;
    let (component, size) = written(&path, options, field.shape(), |f| {
        f.store(&field)?;
        (0..8).try_for_each(|step| {
            f.store_chunk([7 * step, 3, 0], field.slice(s![7 * step..7 * step + 9, 3.., ..]))
        })
    })?;
    assert_eq!(component.load::<f64>()?, once);
    assert!(size < least + 2000, "{size} against {least}");
    Ok(())
}

/// Each chunk counts as 16 KiB, so these are more than a writer keeps in memory.
#[test]
fn chunks_that_left_memory_are_completed_overwritten_and_outgrown() -> Outcome {
    let (folder, field) = (tempdir()?, smooth(&[40, 72_000]));
    for codec in [ZFP, Codec::BLOSC_LZ4] {
        let (component, _) =
            written(&folder.path().join("s.h5"), chunked(&codec, &[16, 8]), &[30, 72_000], |f| {
                f.store_chunk([0, 0], field.slice(s![..13, ..]))?;
                f.store_chunk([13, 0], field.slice(s![13..30, ..]))?;
                f.store_chunk([5, 5], (&field.slice(s![5..9, 5..500]) + 1.0).view())?;
                f.resize([40, 72_000])?;
                f.store_chunk([31, 0], field.slice(s![31.., ..100]))
            })?;
        let mut expected = field.clone();
        expected.slice_mut(s![5..9, 5..500]).mapv_inplace(|value| value + 1.0);
        expected.slice_mut(s![30, ..]).fill(f64::NAN);
        expected.slice_mut(s![31.., 100..]).fill(f64::NAN);
        assert_close(&component, &expected, if codec.is_lossy() { ACCURACY } else { 0.0 })?;
    }
    Ok(())
}

#[test]
fn joined_rows_are_compressed_to_the_last() -> Outcome {
    let (folder, field) = (tempdir()?, smooth(&[9001, 40]));
    let (component, size) = written(&folder.path().join("s.h5"), with(&ZFP), &[JOINED, 40], |f| {
        field.axis_chunks_iter(openpmd::ndarray::Axis(0), 701).try_for_each(|rows| f.append(rows))
    })?;
    assert_close(&component, &field, ACCURACY)?;
    assert!(size < field.len(), "{size}");
    Ok(())
}

/// HDF5 refuses fixed axes, which keep other programs from growing it over its padding, unless a chunk fits.
#[test]
fn a_lossy_dataset_that_stays_short_gets_chunks_that_fit() -> Outcome {
    let (folder, field) = (tempdir()?, smooth(&[40, 9000]));
    for (options, shape) in
        [(chunked(&ZFP, &[8, 65_536]), [40, JOINED]), (chunked(&ZFP, &[64, 8]), [JOINED, 9000])]
    {
        let (component, _) = written(&folder.path().join("s.h5"), options, &shape, |f| f.append(&field))?;
        assert_close(&component, &field, ACCURACY)?;
    }
    Ok(())
}

#[test]
fn ranges_and_patches_bound_what_readers_get() -> Outcome {
    let folder = tempdir()?;
    let x = Array1::from_shape_fn(3000, |row| row as f64 + 0.37);
    for mode in [ZfpMode::Accuracy(8.0), ZfpMode::Precision(10), ZfpMode::Rate(8.0)] {
        let path = folder.path().join("s.h5");
        let series =
            Options::new().overwrite(true).datasets(chunked(&Codec::zfp(mode), &[2048])).create(&path)?;
        let iteration = series.write_iteration(0, 0.0, 1.0)?;
        let ions = iteration.species("ions")?;
        for rows in x.exact_chunks(500) {
            ions.append(Rows::new().column("position/x", rows))?;
        }
        iteration.close()?;
        series.close()?;

        let iteration = Series::open(&path)?.iteration(0)?;
        let load = |path: &str| iteration.component(&format!("particles/ions/{path}"))?.load::<f64>();
        let (loaded, starts) = (load("position/x")?, load("particlePatches/offset/x")?);
        let extents = load("particlePatches/extent/x")?;
        assert_ne!(loaded, x.clone().into_dyn());
        let boxes = iteration.component("particles/ions/position/x")?.available_chunks();
        for (row, &value) in loaded.iter().enumerate() {
            let (tile, range) = (row / 500, boxes[row / 500].range.ok_or("no range")?);
            assert!(range.min().to() <= Some(value) && Some(value) <= range.max().to(), "{mode:?}");
            assert!((starts[tile]..starts[tile] + extents[tile]).contains(&value), "{mode:?}");
            assert!(extents[tile] < 1000.0, "{mode:?}");
        }
    }
    Ok(())
}

#[test]
fn a_damaged_chunk_fails_only_the_slices_that_meet_it() -> Outcome {
    let (folder, field) = (tempdir()?, smooth(&[64, 64]));
    let path = folder.path().join("s.h5");
    let options = DatasetOptions::new().fletcher32(true).chunking(Chunking::Shape(vec![32, 64]));
    written(&path, options, field.shape(), |f| f.store(&field))?;
    let mut bytes = std::fs::read(&path)?;
    let place = bytes.windows(8).position(|word| word == field[[41, 7]].to_le_bytes()).ok_or("not found")?;
    bytes[place] ^= 1;
    std::fs::write(&path, bytes)?;
    // Our own checksum would notice first.
    let component = Options::new().checksums(false).open(&path)?.iteration(0)?.component("meshes/f")?;
    assert_eq!(component.load_chunk::<f64>([0..32, 0..64])?, field.slice(s![..32, ..]).into_dyn());
    let error = component.load::<f64>().err().ok_or("no error")?;
    assert!(matches!(error, Error::Damaged { .. }) && error.to_string().contains("Fletcher"), "{error}");
    Ok(())
}

#[test]
fn the_right_correlated_axes_compress_best() -> Outcome {
    let (folder, mut field) = (tempdir()?, smooth(&[24, 20, 12, 2, 3]));
    field
        .indexed_iter_mut()
        .for_each(|(at, value)| *value *= [5.0, -1.0, 3.0, -7.0, 2.0, 9.0][3 * at[3] + at[4]]);
    let size = |axes: &[usize], element_axes| {
        let codec = Codec::Zfp { mode: ZfpMode::Accuracy(ACCURACY), correlated_axes: Some(axes.into()) };
        let options = with(&codec).element_axes(element_axes);
        let (component, size) =
            written(&folder.path().join("s.h5"), options, field.shape(), |f| f.store(&field))?;
        assert!(greatest_error(&component.load()?, &field) <= ACCURACY);
        Ok::<_, Error>(size)
    };
    assert!(2 * size(&[0, 1, 2], 0)? < size(&[2, 3, 4], 0)?);
    assert!(size(&[0, 1, 2], 2)? < size(&[2, 3, 4], 2)?);
    Ok(())
}

#[test]
fn tensor_components_are_valid_on_every_backend() -> Outcome {
    let folder = tempdir()?;
    let field = ArrayD::from_shape_fn(&[4, 5, 2, 3][..], |at| {
        at.slice().iter().fold(0.0, |n, &i| 10.0 * n + i as f64)
    });
    for extension in ["h5", "bp5", "bp4", "json"] {
        let path = folder.path().join(format!("s.{extension}"));
        let series = Options::new().datasets(DatasetOptions::new().element_axes(2)).create(&path)?;
        let iteration = series.write_iteration(0, 0.0, 1.0)?;
        let mesh = iteration.mesh("f", &Grid::cartesian(["y", "x"]), Unit::NONE)?;
        assert!(mesh.tensor([2, JOINED]).scalar::<f64>([4, 5]).is_err());
        let component = mesh.tensor([2, 3]).scalar::<f64>([4, 5])?;
        component.store_chunk([0, 0, 0, 0], field.slice(s![.., .., ..1, ..]))?;
        component.store_chunk([0, 0, 1, 0], field.slice(s![.., .., 1.., ..]))?;
        iteration.close()?;
        series.close()?;
        let series = Series::open(&path)?;
        assert_eq!(series.iteration(0)?.component("meshes/f")?.load::<f64>()?, field);
        let mut errors = openpmd::Validation::new(&series)
            .findings()
            .filter(|found| found.severity == openpmd::Severity::Error);
        assert_eq!(errors.next().map(|found| found.message), None);
    }
    Ok(())
}

#[test]
fn the_axes_of_an_element_do_not_grow() -> Outcome {
    let (folder, field) = (tempdir()?, smooth(&[4, 3]));
    let (path, options) = (folder.path().join("s.h5"), DatasetOptions::new().element_axes(1));
    let joined = written(&path, options.clone(), &[4, JOINED], |f| f.append(&field));
    assert!(matches!(joined, Err(Error::InvalidUse { .. })));
    let grown = written(&path, options, &[4, 3], |f| f.store(&field).and_then(|()| f.resize([4, 5])));
    assert!(matches!(grown, Err(Error::InvalidUse { .. })));
    Ok(())
}
