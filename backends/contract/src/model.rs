//! Random stores, holes, strides and joins, held against plain arrays in memory.

use std::ops::Range;

use openpmd::ndarray::{ArrayD, Ix1, Slice};
use openpmd::{DataOrder, Encoding, Error, Grid, RecordComponent, Region, Result, Rows, Unit};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::Case;
use crate::format::values;
use crate::strides::{Layout, PADDING};

const THREADS: [usize; 3] = [1, 2, 5];

/// In the model, a cell that was never written. Stored values are positive.
const HOLE: f64 = -1.0;

/// Each encoding and thread count gets cases of its own, the same in every run.
fn run<S: Strategy>(case: &Case, cases: u32, strategy: &S, check: fn(&Case, S::Value) -> Result<()>) {
    for threads in THREADS {
        let rng_seed = RngSeed::Fixed(10 * case.encoding as u64 + threads as u64);
        let config = Config {
            cases,
            rng_seed,
            failure_persistence: None,
            max_shrink_time: 20_000,
            ..Config::default()
        };
        let outcome =
            TestRunner::new(config).run(strategy, |value| Ok(check(&case.with_threads(threads), value)?));
        outcome.unwrap_or_else(|failure| panic!("{threads} threads: {failure}"));
    }
}

#[derive(Clone, Debug)]
struct Stores {
    shape: Vec<usize>,
    order: DataOrder,
    /// The boxes of each call.
    calls: Vec<Vec<(Region, Layout)>>,
    loads: Vec<(Region, Layout)>,
}

/// A box that covers at least `least` eighths of each axis.
fn boxes(shape: &[usize], least: usize) -> impl Strategy<Value = (Region, Layout)> + use<> {
    let range = |side: usize| {
        let lengths = prop_oneof![1 => Just(side), 3 => (side * least / 8).max(1)..=side];
        lengths.prop_flat_map(move |length| (0..=side - length).prop_map(move |start| start..start + length))
    };
    let ranges: Vec<_> = shape.iter().copied().map(range).collect();
    (ranges.prop_map(|ranges| ranges.into_iter().collect()), Layout::any(shape.len()))
}

fn stores(shape: Vec<usize>, least: usize, count: Range<usize>) -> impl Strategy<Value = Stores> {
    let order = prop_oneof![Just(DataOrder::C), Just(DataOrder::F)];
    let calls = vec(vec(boxes(&shape, least), 1..3), count.clone());
    (order, calls, vec(boxes(&shape, least), count)).prop_map(move |(order, calls, loads)| Stores {
        shape: shape.clone(),
        order,
        calls,
        loads,
    })
}

fn check_stores(case: &Case, Stores { shape, order, calls, loads }: Stores) -> Result<()> {
    let (mut model, mut next) = (ArrayD::from_elem(shape.clone(), HOLE), 0.0);
    let iteration = case.round_trip(|iteration| {
        let grid = Grid::cartesian((0..shape.len()).map(|axis| format!("x{axis}"))).data_order(order);
        let component = iteration.mesh("rho", &grid, Unit::NONE)?.scalar::<f64>(&shape)?;
        for call in &calls {
            let mut arrays: Vec<_> = call
                .iter()
                .map(|(region, layout)| (region, layout.numbered(region.extent(), &mut next)))
                .collect();
            component.store_chunks(arrays.iter().map(|(region, array)| (region.offset(), array)))?;
            for (region, array) in &mut arrays {
                model.slice_each_axis_mut(|axis| Slice::from(region.range(axis.axis.index()))).assign(array);
                // The store is done with the array, so this must not reach the file.
                array.fill(PADDING);
            }
        }
        Ok(())
    })?;
    let component = iteration.component("meshes/rho")?;
    let model = if order == DataOrder::F { model.reversed_axes() } else { model };
    assert!(component.load_chunk_masked(.., HOLE)? == model, "the whole array differs");
    for (region, layout) in loads {
        let region = if order == DataOrder::F {
            (0..region.rank()).rev().map(|axis| region.range(axis)).collect()
        } else {
            region
        };
        check_load(&component, &model, &region, &layout)?;
    }
    Ok(())
}

fn check_load(
    component: &RecordComponent,
    model: &ArrayD<f64>,
    region: &Region,
    layout: &Layout,
) -> Result<()> {
    let expected = model.slice_each_axis(|axis| Slice::from(region.range(axis.axis.index())));
    let written = expected.mapv(|value| value != HOLE);
    assert!(component.validity_mask(region)? == written, "the mask of {region} differs");
    let holes = written.fold(0, |holes, &is_written| holes + usize::from(!is_written));
    match component.converted().load_chunk::<i32>(region) {
        Ok(loaded) => {
            assert!(holes == 0 && loaded == expected.mapv(|value| value as i32), "{region} differs")
        }
        result => assert_fails!(result, Error::Unwritten { cells, .. } if cells == holes),
    }
    let mut target = layout.allocate(region.extent());
    component.load_chunk_masked_into(region, HOLE, &mut target)?;
    assert!(target == expected, "{region} differs in {layout:?}");
    let touched = target.into_raw_vec_and_offset().0.into_iter().filter(|&cell| cell != PADDING).count();
    assert_eq!(touched, region.volume(), "a load wrote outside its array");
    Ok(())
}

pub fn small_stores_match(case: &Case) -> Result<()> {
    let shapes = prop_oneof![vec(1..9usize, 1..=4), vec(1..80usize, 2)];
    run(case, 30, &shapes.prop_flat_map(|shape| stores(shape, 0, 1..6)), check_stores);
    Ok(())
}

/// Every box has over 4 MiB, from which the engine uses threads. The encoding makes no difference to that.
pub fn large_stores_match(case: &Case) -> Result<()> {
    let shape = if case.encoding == Encoding::FileBased { vec![90, 95, 101] } else { vec![601, 1201] };
    if case.encoding != Encoding::VariableBased {
        run(case, 1, &stores(shape, 7, 2..3), check_stores);
    }
    Ok(())
}

/// The rows of each append, and how its column of positions lies in memory.
fn check_joins(case: &Case, blocks: Vec<(usize, Layout)>) -> Result<()> {
    let (mut model, mut patches, mut next) = (Vec::new(), Vec::new(), 0.0);
    let iteration = case.round_trip(|iteration| {
        let ions = iteration.species("ions")?;
        for (rows, layout) in blocks {
            let x = layout.numbered(&[rows], &mut next).into_dimensionality::<Ix1>().expect("one axis");
            let ids: Vec<u32> = x.iter().map(|&x| x as u32).collect();
            ions.append(Rows::new().column("position/x", &x).column("id", &ids))?;
            patches.extend((rows > 0).then_some(model.len()..model.len() + rows));
            model.extend(ids);
        }
        Ok(())
    })?;
    assert!(values::<u32>(&iteration, "particles/ions/id")? == model, "the ids differ");
    let x = values::<f64>(&iteration, "particles/ions/position/x")?;
    assert!(x.iter().copied().eq(model.into_iter().map(f64::from)), "the positions differ");
    let Some(stored) = iteration.species("ions")?.patches()? else {
        assert_eq!(patches, []);
        return Ok(());
    };
    assert_eq!(stored.rows()?, patches);
    let starts = values::<f64>(&iteration, "particles/ions/particlePatches/offset/x")?;
    let least = patches.into_iter().map(|rows| x[rows].iter().copied().fold(f64::MAX, f64::min));
    assert_eq!(starts, least.collect::<Vec<_>>());
    Ok(())
}

pub fn joins_match(case: &Case) -> Result<()> {
    run(case, 10, &vec((prop_oneof![0..3usize, 0..300usize], Layout::any(1)), 1..12), check_joins);
    Ok(())
}

/// Blocks that are batched, written singly and split over threads take turns.
pub fn large_joins_match(case: &Case) -> Result<()> {
    let sizes = [9, 20_000, 20_000, 70_000, 600_000, 1].map(|rows| (Just(rows), Layout::any(1)));
    if case.encoding == Encoding::GroupBased {
        run(case, 2, &Vec::from(sizes).prop_shuffle(), check_joins);
    }
    Ok(())
}
