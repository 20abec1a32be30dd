//! Grids, and the kinds of mesh component.

use openpmd::ndarray::{Array2, Array3, ShapeBuilder, array, s};
use openpmd::{DataOrder, Datatype, Error, Geometry, Grid, JOINED, Region, Result, Scalar, Unit, ValueRange};

use crate::Case;
use crate::format::{line, plane, values};

pub fn every_geometry_round_trips(case: &Case) -> Result<()> {
    let grids = [
        Grid::cartesian(["z", "y", "x"]).spacing([0.1, 0.2, 0.3]).offset([-1.0, 0.0, 1e-9]).unit_si(1e-6),
        Grid::theta_mode(2, ["r", "z"]),
        Grid::new(Geometry::Cylindrical, ["r", "t", "z"]),
        Grid::new(Geometry::Spherical, ["r"]),
        Grid::new(Geometry::Other("other:phase".into()), ["x", "px"]).parameters("any text"),
    ];
    let unit = Unit::LENGTH.pow(-1.5) * Unit::MASS;
    let iteration = case.round_trip(|iteration| {
        for (number, grid) in grids.iter().enumerate() {
            let component =
                iteration.mesh(&format!("m{number}"), grid, unit)?.scalar::<f32>(vec![3; grid.rank()])?;
            component.set_position(vec![0.5; grid.axis_labels.len()])?;
        }
        Ok(())
    })?;
    for (number, grid) in grids.iter().enumerate() {
        let mesh = iteration.mesh(&format!("m{number}"))?;
        assert_eq!((&mesh.grid()?, mesh.unit()?), (grid, unit));
        assert_eq!(mesh.scalar()?.shape(), vec![3; grid.rank()]);
        assert_eq!(mesh.scalar()?.position()?, vec![0.5; grid.axis_labels.len()]);
    }
    Ok(())
}

pub fn scalar_constant_and_empty(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let mesh = |name| iteration.mesh(name, &plane(), Unit::NONE);
        mesh("scalar")?.scalar::<i32>([1, 2])?.store(&array![[1, 2]])?;
        mesh("uniform")?.scalar_constant(2.5f32, [1 << 30, 1 << 30])?;
        mesh("vector")?.constant("x", -1i8, [2, 1])?;
        mesh("vector")?.component::<u16>("y", [0, 5])?.store(&Array2::zeros((0, 5)))?;
        mesh("bare").map(drop)
    })?;
    assert_eq!(iteration.mesh_names()?, ["scalar", "uniform", "vector"]);
    assert!(iteration.mesh("scalar")?.is_scalar()? && !iteration.mesh("vector")?.is_scalar()?);
    assert_eq!(values::<i32>(&iteration, "meshes/scalar")?, [1, 2]);
    let uniform = iteration.mesh("uniform")?.scalar()?;
    assert_eq!(uniform.constant(), Some(2.5f32.into()));
    assert_eq!(uniform.load_chunk::<f32>([7..8, 9..11])?, array![[2.5, 2.5]].into_dyn());
    assert_fails!(uniform.load::<f32>(), Error::TooLarge { .. });
    assert_eq!(values::<i8>(&iteration, "meshes/vector/x")?, [-1, -1]);
    let empty = iteration.component("meshes/vector/y")?;
    assert_eq!((empty.datatype(), empty.available_chunks()), (Datatype::U16, vec![]));
    assert_eq!(empty.load::<u16>()?.shape(), [0, 5]);
    Ok(())
}

pub fn components_grow(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let rho = iteration.mesh("rho", &plane(), Unit::NONE)?.scalar::<i32>([0, 0])?;
        rho.resize([1, 2])?;
        rho.store(&array![[1, 2]])?;
        rho.resize([2, 3])?;
        rho.store_chunk([1, 1], &array![[3, 4]])?;
        assert_fails!(rho.resize([5, 2]), Error::InvalidUse { .. });
        assert_fails!(rho.resize([9]), Error::WrongRank { .. });
        rho.resize([3, 3])
    })?;
    let rho = iteration.component("meshes/rho")?.load_chunk_masked(.., -1)?;
    assert_eq!(rho, array![[1, 2, -1], [-1, 3, 4], [-1, -1, -1]].into_dyn());
    Ok(())
}

pub fn chunks_are_the_written_boxes(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let level = iteration.mesh("E_lvl1", &plane(), Unit::NONE)?.component::<f64>("x", [8, 8])?;
        level.store_chunk([6, 5], &array![[f64::NAN, 3.0, -1.0]])?;
        level.store_chunk([3, 3], &Array2::zeros((0, 2)))?;
        level.store_chunks([([0, 0], &array![[4.0], [5.0]]), ([0, 1], &array![[7.0], [6.0]])])
    })?;
    let level = iteration.component("meshes/E_lvl1/x")?;
    let chunks = level.available_chunks();
    assert_eq!(chunks.iter().map(|chunk| chunk.region.volume()).sum::<usize>(), 7);
    for chunk in &chunks {
        let stored = level.load_chunk::<f64>(&chunk.region)?;
        let bounds = [f64::min, f64::max].map(|pick| Scalar::from(stored.fold(f64::NAN, |a, &b| pick(a, b))));
        assert!(chunk.range.is_none() || chunk.range == ValueRange::new(bounds[0], bounds[1]), "{chunk:?}");
    }
    let written = [([6, 5], [1, 3]), ([0, 0], [2, 1]), ([0, 1], [2, 1])];
    let regions: Vec<Region> = chunks.into_iter().map(|chunk| chunk.region).collect();
    assert_eq!(regions, written.map(|(offset, extent)| Region::new(&offset, &extent)));
    Ok(())
}

/// Whatever the orders of grid and memory, each label stays with its axis.
pub fn fortran_order_is_not_transposed(case: &Case) -> Result<()> {
    let cell = |(x, y, z)| (10_000 * x + 100 * y + z) as u32;
    let (column_major, row_major) =
        (Array3::from_shape_fn((4, 3, 2).f(), cell), Array3::from_shape_fn((4, 3, 2), cell));
    let iteration = case.round_trip(|iteration| {
        for (name, order) in [("c", DataOrder::C), ("f", DataOrder::F)] {
            let grid = Grid::cartesian(["x", "y", "z"]).spacing([1.0, 2.0, 3.0]).offset([4.0, 5.0, 6.0]);
            let index =
                iteration.mesh(name, &grid.data_order(order), Unit::NONE)?.scalar::<u32>([1, 3, 2])?;
            index.set_position([0.0, 0.25, 0.5])?;
            index.store(row_major.slice(s![..1, .., ..]))?;
            index.resize([4, 3, 2])?;
            index.store_chunk([1, 0, 0], column_major.slice(s![1.., .., ..]))?;
            assert_eq!(index.shape()?, [4, 3, 2]);
        }
        Ok(())
    })?;
    let (c, f) = (iteration.mesh("c")?, iteration.mesh("f")?);
    assert_eq!((c.data_order(), f.data_order()), (DataOrder::C, DataOrder::F));
    assert_eq!(c.scalar()?.load::<u32>()?, row_major.view().into_dyn());
    assert_eq!(f.scalar()?.load::<u32>()?, row_major.t().into_dyn());
    assert_eq!(c.grid()?.axis_labels, ["x", "y", "z"]);
    assert_eq!(f.texts("axisLabels")?, ["x", "y", "z"]);
    assert_eq!(f.grid()?, Grid::cartesian(["z", "y", "x"]).spacing([3.0, 2.0, 1.0]).offset([6.0, 5.0, 4.0]));
    assert_eq!(f.scalar()?.position()?, [0.5, 0.25, 0.0]);
    Ok(())
}

pub fn any_axis_can_be_joined(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let mesh = iteration.mesh("streak", &plane(), Unit::NONE)?;
        assert_fails!(mesh.scalar::<u8>([JOINED, JOINED]), Error::InvalidUse { .. });
        let streak = mesh.scalar::<u8>([2, JOINED])?;
        streak.append(&array![[1], [4]])?;
        assert_fails!(streak.append(&array![[9, 9]]), Error::WrongShape { .. });
        assert_fails!(streak.store_chunk([0, 0], &array![[9]]), Error::InvalidUse { .. });
        streak.append(&array![[2, 3], [5, 6]])?;
        iteration.mesh("never", &line(), Unit::NONE)?.scalar::<u8>([JOINED]).map(drop)
    })?;
    assert_eq!(iteration.component("meshes/streak")?.load::<u8>()?, array![[1, 2, 3], [4, 5, 6]].into_dyn());
    assert_eq!(iteration.component("meshes/never")?.shape(), [0]);
    Ok(())
}
