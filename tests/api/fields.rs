//! Refinement levels, composites and coordinates.

mod model;

use std::f64::consts::FRAC_PI_2;
use std::path::Path;

use openpmd::ndarray::{Array, Array1, Array2, Array3, ArrayD, Dimension, ShapeBuilder, arr1, arr2, s};
use openpmd::{
    Codec, DataOrder, DatasetOptions, Datatype, Grid, Iteration, IterationWriter, MeshWriter, Options,
    Prolongation, Region, Result, Series, Unit,
};
use tempfile::TempDir;

use crate::Outcome;

/// A series of one iteration, opened again.
struct Written {
    series: Series,
    iteration: Iteration,
    _folder: TempDir,
}

fn written_as(
    name: &str,
    options: &Options,
    fill: impl FnOnce(&IterationWriter) -> Result<()>,
) -> Result<Written> {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let series = options.create(folder.path().join(name))?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    fill(&iteration)?;
    iteration.close()?;
    series.close()?;
    let series = Series::open(folder.path().join(name))?;
    Ok(Written { iteration: series.iteration(0)?, series, _folder: folder })
}

fn written(fill: impl FnOnce(&IterationWriter) -> Result<()>) -> Result<Written> {
    written_as("run.bp5", &Options::new(), fill)
}

/// A mesh along x, named as by a writer that knows nothing of levels.
fn line(iteration: &IterationWriter, name: &str, spacing: f64, offset: f64) -> Result<MeshWriter> {
    iteration.mesh(name, &Grid::cartesian(["x"]).spacing([spacing]).offset([offset]), Unit::NONE)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, message: &str) {
    let error = result.expect_err(message).to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn levels_are_written_with_the_names_and_attributes_of_the_proposal() -> Outcome {
    let file = written(|iteration| {
        let grid =
            Grid::cartesian(["x", "z"]).spacing([4.0, 9.0]).offset([1.0, -1.0]).data_order(DataOrder::F);
        let e = iteration.mesh("E", &grid, Unit::ELECTRIC_FIELD)?;
        e.constant("x", 0.0, [4, 2])?;
        let fine = e.refined([2, 3])?;
        let ones = Array2::<f64>::ones((2, 1));
        fine.component("x", [8, 6])?.store_chunks([([0, 3], &ones), ([4, 0], &ones)])?;
        let finest = fine.refined([2, 1])?;
        finest.patch(7, [2, 3])?.constant("x", 2.0, [2, 1])?;
        assert_fails(e.refined([2]), "has 2 axes, not 1");
        assert_fails(e.refined([2, 0]), "ratios of 1 or more");
        assert_fails(e.refined([2, 2]), "already exists");
        assert_fails(e.patch(0, [0, 0]), "only a level");
        Ok(())
    })?;
    assert_eq!(file.iteration.mesh_names()?, ["E", "E_lvl1", "E_lvl2_7"]);
    let patch = file.iteration.mesh("E_lvl2_7")?;
    assert_eq!(patch.numbers::<u64>("refinementRatio")?, [2, 1]);
    assert_eq!(patch.numbers::<f64>("gridSpacing")?, [1.0, 3.0]);
    assert_eq!(patch.numbers::<f64>("gridGlobalOffset")?, [3.0, 8.0]);
    assert_eq!(patch.unit()?, Unit::ELECTRIC_FIELD);

    let ex = file.iteration.hierarchy("meshes/E_lvl1/x")?;
    let [_, middle, finest] = ex.levels() else { panic!("{ex:?}") };
    assert_eq!((middle.ratio(), finest.ratio(), finest.shape()), (vec![3, 2], vec![1, 2], vec![6, 16]));
    assert_eq!(middle.boxes()?, [Region::new(&[3, 0], &[1, 2]), Region::new(&[0, 4], &[1, 2])]);
    assert_eq!(middle.bounding_box()?, Some(Region::whole(&[4, 6])));
    assert_eq!(finest.boxes()?, [Region::new(&[3, 2], &[1, 2])]);
    assert_fails(ex.composite(3, Prolongation::Repeat), "it has: 0, 1, 2");
    Ok(())
}

#[test]
fn ratios_come_from_noisy_spacings_and_levels_may_differ_in_type_and_unit() -> Outcome {
    let file = written(|iteration| {
        let coarse = line(iteration, "n", 0.3, 0.0)?.scalar([3])?;
        coarse.store(&[1i32, 2, 3])?;
        coarse.set_unit_si(10.0)?;
        // It sticks out of the domain.
        line(iteration, "n_lvl1", f64::from(0.1f32), -0.1)?.scalar([3])?.store(&[0.25f32, 0.5, 0.75])?;
        line(iteration, "n_lvl1x", 1.0, 0.0)?.scalar([1])?.store(&[0.0])
    })?;
    let n = file.iteration.hierarchy("n")?;
    let composite = n.composite(1, Prolongation::Repeat)?;
    assert_eq!((n.finest(), composite.datatype()?), (1, Datatype::F64));
    let expected = arr1(&[0.5, 0.75, 10.0, 20.0, 20.0, 20.0, 30.0, 30.0, 30.0]).into_dyn();
    assert_eq!(composite.load::<f64>()?, expected);
    assert_eq!(n.field(0)?.load::<i32>()?, arr1(&[1, 2, 3]).into_dyn());
    assert_eq!(n.field(0)?.in_si().load::<i32>()?, arr1(&[10, 20, 30]).into_dyn());
    assert_fails(n.composite(1, Prolongation::Linear)?.load::<i32>(), "need a float type");
    Ok(())
}

#[test]
fn a_level_may_be_shifted_by_part_of_a_cell_or_end_on_a_node() -> Outcome {
    let file = written(|iteration| {
        for (name, offset, position, cells) in [("a", 0.375, 0.5, 8), ("b", 0.0, 0.0, 7)] {
            let coarse = line(iteration, name, 1.0, 0.0)?.scalar([4])?;
            coarse.store(&Array1::from_shape_fn(4, |cell| cell as f64 + position))?;
            coarse.set_position([position])?;
            let fine = line(iteration, &format!("{name}_lvl1"), 0.5, offset)?.scalar([cells])?;
            fine.store_chunk([0], &[-1.0])?;
            fine.set_position([position])?;
        }
        Ok(())
    })?;
    let load = |name, prolongation| -> Result<Vec<f64>> {
        Ok(file.iteration.hierarchy(name)?.composite(1, prolongation)?.load()?.into_iter().collect())
    };
    assert_eq!(load("a", Prolongation::Repeat)?, [-1.0, 1.5, 1.5, 2.5, 2.5, 3.5, 3.5, 3.5]);
    assert_eq!(load("a", Prolongation::Linear)?, [-1.0, 1.125, 1.625, 2.125, 2.625, 3.125, 3.5, 3.5]);
    assert_eq!(load("b", Prolongation::Linear)?, [-1.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0]);
    Ok(())
}

#[test]
fn records_that_do_not_refine_each_other_are_refused() -> Outcome {
    let file = written(|iteration| {
        let meshes = [
            ("gap_lvl2", 0.25, 0.0),
            ("odd_lvl1", 0.4, 0.0),
            ("wrong_lvl1", 0.5, 0.0),
            ("apart_lvl1_0", 0.5, 0.0),
            ("apart_lvl1_1", 0.5, 1.2),
            ("tiny_lvl1", 1e-18, 0.0),
            ("flat", 0.0, 0.0),
        ];
        let bases = ["gap", "odd", "wrong", "apart", "tiny", "other"].map(|name| (name, 1.0, 0.0));
        for (name, spacing, offset) in meshes.into_iter().chain(bases) {
            line(iteration, name, spacing, offset)?.scalar_constant(0.0, [4])?;
        }
        iteration.mesh("other_lvl1", &Grid::cartesian(["y"]), Unit::NONE)?.scalar_constant(0.0, [4])?;
        line(iteration, "wrong_lvl1", 0.5, 0.0)?.set_attribute("refinementRatio", [4u64])
    })?;
    for (name, message) in [
        ("gap", "has level 2, but not level 1"),
        ("odd", "ratio of 2.5"),
        ("wrong", "ratio of 2, not 4"),
        ("apart", "between those of the first patch"),
        ("tiny", "too many cells"),
        ("flat", "are 0 wide"),
        ("other", "its axes are"),
        ("gap_lvl1", "has no mesh"),
    ] {
        assert_fails(file.iteration.hierarchy(name), message);
    }
    Ok(())
}

fn recorded(name: &str) -> Result<Iteration> {
    Series::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop/recorded/refined").join(name))?
        .iteration(160)
}

#[test]
fn a_sum_over_uncovered_cells_is_that_of_the_composite() -> Outcome {
    let rho = recorded("three_levels.bp5")?.hierarchy("rho")?;
    let cell_area = |field: &openpmd::Field| field.axes().iter().map(|axis| axis.spacing).product::<f64>();
    let mut charge = 0.0;
    for level in 0..3 {
        let field = rho.field(level)?;
        let (values, covered) = (field.load_masked(0.0)?, field.covered()?);
        let visible = values.iter().zip(&covered).filter(|(_, covered)| !**covered);
        charge += visible.map(|(value, _)| value * cell_area(&field)).sum::<f64>();
    }
    let composite = rho.composite(2, Prolongation::Repeat)?;
    assert!((composite.load::<f64>()?.sum() * cell_area(&composite) / charge - 1.0).abs() < 1e-12);
    Ok(())
}

#[cfg(feature = "hdf5")]
#[test]
fn the_boxes_of_warpx_hdf5_have_to_be_given() -> Outcome {
    let known = recorded("three_levels.bp5")?.hierarchy("E/y")?;
    let mut vague = recorded("three_levels.h5")?.hierarchy("E/y")?;
    assert_eq!(vague.composite(0, Prolongation::Repeat)?.load::<f64>()?, known.field(0)?.load::<f64>()?);
    for level in [1, 2] {
        let message = format!("boxes of level {level} cannot be known");
        assert_fails(vague.composite(2, Prolongation::Repeat), &message);
        assert_fails(vague.field(level), &message);
        assert_fails(vague.level(level)?.boxes(), &message);
        assert_fails(vague.field(0)?.covered(), &message);
        vague = vague.with_boxes(level, known.level(level)?.boxes()?)?;
    }
    for prolongation in [Prolongation::Repeat, Prolongation::Linear] {
        assert_eq!(
            vague.composite(2, prolongation)?.load::<f64>()?,
            known.composite(2, prolongation)?.load::<f64>()?
        );
    }
    assert_fails(vague.with_boxes(1, [Region::whole(&[999, 1])]), "out of bounds");
    assert_fails(known.with_boxes(1, [Region::whole(&[1, 1])]), "never written");
    Ok(())
}

#[cfg(feature = "hdf5")]
#[test]
fn a_copy_of_warpx_hdf5_knows_its_boxes_no_better() -> Outcome {
    let original = Series::open(crate::in_project("tests/interop/recorded/refined/three_levels.h5"))?;
    let (known, folder) = (recorded("three_levels.bp5")?.hierarchy("E/y")?, tempfile::tempdir()?);
    let mut copy = original.clone();
    for name in ["copy_%T.bp5", "copy.h5", "copy.bp4"] {
        openpmd::Conversion::new(&copy).write_to(Series::create(folder.path().join(name))?)?;
        copy = Series::open(folder.path().join(name))?;
        assert!(openpmd::Comparison::new(&original, &copy).differences()?.is_empty());
        let vague = copy.iteration(160)?.hierarchy("E/y")?;
        assert_fails(vague.composite(1, Prolongation::Repeat), "does not record which cells were written");
        let given = vague.with_boxes(1, known.level(1)?.boxes()?)?.composite(1, Prolongation::Repeat)?;
        assert_eq!(given.load::<f64>()?, known.composite(1, Prolongation::Repeat)?.load::<f64>()?);
    }
    Ok(())
}

#[test]
fn a_level_that_warpx_wrote_completely_is_not_trusted() -> Outcome {
    let folder = tempfile::tempdir()?;
    let series = Series::create(folder.path().join("run.bp5"))?;
    series.set_software("WarpX", "26.10")?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    line(&iteration, "rho", 1.0, 0.0)?.scalar([2])?.store(&[1.0, 2.0])?;
    line(&iteration, "rho_lvl1", 0.5, 0.0)?.scalar([4])?.store(&[0.0, 0.0, 3.0, 4.0])?;
    iteration.close()?;
    series.close()?;
    let rho = Series::open(folder.path())?.iteration(0)?.hierarchy("rho")?;
    assert_fails(rho.composite(1, Prolongation::Repeat), "diag_lo");
    let composite = rho.with_boxes(1, [Region::new(&[2], &[2])])?.composite(1, Prolongation::Repeat)?;
    assert_eq!(composite.load::<f64>()?, arr1(&[1.0, 1.0, 3.0, 4.0]).into_dyn());
    Ok(())
}

#[test]
fn cuts_through_a_sparse_4096_cube_read_little() -> Outcome {
    let file = written(|iteration| {
        let mut rho =
            iteration.mesh("rho", &Grid::cartesian(["z", "y", "x"]).spacing([64.0; 3]), Unit::NONE)?;
        rho.scalar([64; 3])?.store(&Array3::from_elem([64; 3], 1u8))?;
        for (level, side) in [(2u8, 512), (3, 4096)] {
            rho = rho.refined([8; 3])?;
            let values = Array3::from_elem([32; 3], level);
            rho.scalar([side; 3])?.store_chunks([([side / 2; 3], &values), ([side - 32; 3], &values)])?;
        }
        Ok(())
    })?;
    let rho = file.iteration.hierarchy("rho")?.composite(2, Prolongation::Repeat)?;
    let before = file.series.traffic().bytes_read;
    let slice = rho.at("y", 2050.0)?.load::<u8>()?;
    assert_eq!(slice.shape(), [4096, 4096]);
    assert_eq!([2047, 2048, 2079, 2080, 2303, 2304].map(|cell| slice[[cell, cell]]), [1, 3, 3, 2, 2, 1]);
    let preview = rho.preview(32)?.load::<u8>()?;
    assert_eq!([15, 16, 17, 18, 30].map(|cell| preview[[cell; 3]]), [1, 3, 2, 1, 2]);
    assert!(file.series.traffic().bytes_read - before < 1 << 20);
    Ok(())
}

#[test]
fn steps_through_large_fields_pick_the_right_cells() -> Outcome {
    let values = Array2::from_shape_fn((1500, 3000), |(z, x)| (3000 * z + x) as u32);
    for datasets in [DatasetOptions::new(), DatasetOptions::new().codec(Codec::BLOSC_LZ4)] {
        let file = written_as("run.bp5", &Options::new().datasets(datasets), |iteration| {
            iteration
                .mesh("n", &Grid::cartesian(["z", "x"]), Unit::NONE)?
                .scalar([1500, 3000])?
                .store(&values)
        })?;
        for [rows, columns] in [[1, 100], [30, 7], [700, 2500]] {
            let picked = file.iteration.field("n")?.strided([rows, columns])?.load::<u32>()?;
            let expected = values.slice(s![..;rows, ..;columns]);
            assert_eq!(picked, expected.into_dyn());
        }
    }
    Ok(())
}

#[test]
fn named_axes_and_coordinates_do_not_depend_on_the_data_order() -> Outcome {
    let values = Array3::from_shape_fn((4, 3, 5), |(x, y, z)| (100 * x + 10 * y + z) as f64);
    for order in [DataOrder::C, DataOrder::F] {
        let file = written(|iteration| {
            let grid = Grid::cartesian(["x", "y", "z"]).spacing([1.0, 2.0, 4.0]).offset([8.0, 0.0, -8.0]);
            let ex = iteration
                .mesh("E", &grid.unit_si(0.5).data_order(order), Unit::NONE)?
                .component("x", [4, 3, 5])?;
            ex.set_position([0.5, 0.0, 0.0])?;
            ex.store(&values)
        })?;
        let ex = file.iteration.field("E/x")?.ordered(["x", "y", "z"])?;
        assert_eq!(ex.load::<f64>()?.as_slice(), values.as_slice());
        assert_eq!(ex.axes()[0].coordinates().collect::<Vec<_>>(), [4.25, 4.75, 5.25, 5.75]);
        let mut column_major = ArrayD::zeros(ex.shape().f());
        ex.load_into(None::<f64>, &mut column_major)?;
        assert_eq!(column_major, values.view().into_dyn());

        let plane = ex.at("y", 0.6)?.within("z", -2.0, 2.5)?.ordered(["z", "x"])?.strided([2, 3])?;
        assert_eq!(plane.load::<f32>()?, arr2(&[[11.0, 311.0], [13.0, 313.0]]).into_dyn());
        assert_eq!(plane.axis("z")?.coordinates().collect::<Vec<_>>(), [-2.0, 2.0]);
        assert_eq!(plane.axis("x")?.coordinates().collect::<Vec<_>>(), [4.25, 5.75]);
        assert_eq!(plane.at("x", 5.7)?.at("z", 1.0)?.load::<f64>()?.into_iter().collect::<Vec<_>>(), [313.0]);
        assert_eq!(ex.part([1..1, 0..3, 0..5])?.load::<f64>()?.shape(), [0, 3, 5]);

        assert_fails(ex.at("y", 3.1), "lies outside");
        assert_fails(ex.at("y", f64::NAN), "lies outside");
        assert_fails(ex.within("x", 4.3, 4.7), "no value lies");
        assert_fails(plane.at("y", 0.0), "it has: z, x");
        assert_fails(ex.ordered(["x", "x", "z"]), "each of its axes once");
        assert_fails(ex.strided([1, 0, 1]), "cannot be 0");
        assert_fails(ex.at_angle(0.0), "only thetaMode");
    }
    Ok(())
}

#[test]
fn modes_are_summed_at_an_angle_also_in_a_composite() -> Outcome {
    for (parameters, sign) in [("m=2;imag=+", 1.0), ("m=2;imag=-", -1.0)] {
        let file = written(|iteration| {
            let rho =
                iteration.mesh("rho", &Grid::theta_mode(2, ["r", "z"]).parameters(parameters), Unit::NONE)?;
            let modes =
                Array::from_shape_fn((3, 1, 2), |index| [1.0, 10.0, 100.0][index.0] * (index.2 + 1) as f64);
            rho.scalar([3, 1, 2])?.store(&modes)?;
            rho.refined([1, 2])?
                .scalar([3, 1, 4])?
                .store_chunk([0, 0, 3], &(&modes * 1.5).slice(s![.., .., 1..]))
        })?;
        let rho = file.iteration.hierarchy("rho")?;
        let composite = rho.composite(1, Prolongation::Repeat)?;
        assert_eq!(composite.at_angle(0.0)?.load::<f64>()?, arr2(&[[11.0, 11.0, 22.0, 33.0]]).into_dyn());
        let turned = composite.at_angle(FRAC_PI_2)?.ordered(["z", "r"])?.load::<f64>()?;
        assert_eq!(turned.raw_dim().slice(), [4, 1]);
        assert!((turned[[3, 0]] - (3.0 + sign * 300.0)).abs() < 1e-12);
        assert_eq!(rho.field(1)?.at_angle(1.0)?.holes()?, [Region::whole(&[1, 3])]);
        assert_fails(composite.part([0..1, 0..1, 0..4])?.at_angle(0.0), "every other mode");
    }
    Ok(())
}
