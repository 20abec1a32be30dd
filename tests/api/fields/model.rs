//! Random hierarchies, against a model that works out one cell at a time from coordinates.

use fastrand::Rng;
use openpmd::ndarray::{ArrayD, Dimension, IxDyn, Slice};
use openpmd::{DataOrder, Grid, IterationWriter, Options, Prolongation, Region, Result, Unit};

use super::written_as;
use crate::Outcome;

const LABELS: [&str; 3] = ["z", "y", "x"];

struct ModelLevel {
    ratio: Vec<usize>,
    position: Vec<f64>,
    boxes: Vec<Region>,
    /// NaN outside the boxes.
    values: ArrayD<f64>,
}

fn random_box(rng: &mut Rng, shape: &[usize]) -> Region {
    let range = |&side: &usize| {
        let start = rng.usize(0..side);
        start..rng.usize(start + 1..=side)
    };
    shape.iter().map(range).collect()
}

fn cut<T: Clone>(values: &ArrayD<T>, region: &Region, steps: &[usize]) -> ArrayD<T> {
    let slice = |axis: usize| Slice::from(region.range(axis)).step_by(steps[axis] as isize);
    values.slice_each_axis(|axis| slice(axis.axis.index())).to_owned()
}

fn random_levels(rng: &mut Rng) -> Vec<ModelLevel> {
    let rank = rng.usize(1..=3);
    let mut shape: Vec<usize> = (0..rank).map(|_| rng.usize(1..=9 / rank)).collect();
    let position: Vec<f64> = (0..rank).map(|_| [0.0, 0.5, 0.25][rng.usize(..3)]).collect();
    let level = |number: usize| {
        let ratio: Vec<usize> =
            (0..rank).map(|_| if number == 0 { 1 } else { rng.usize(1..=5 - rank) }).collect();
        shape.iter_mut().zip(&ratio).for_each(|(side, ratio)| *side *= ratio);
        let mut boxes: Vec<Region> = (0..rng.usize(1..=3)).map(|_| random_box(rng, &shape)).collect();
        if number == 0 && rng.bool() {
            boxes = vec![Region::whole(&shape)];
        }
        // Some patch reaches the last cell, so that the level cannot be taken for one of nodes.
        boxes.push(shape.iter().map(|&side| side - 1..side).collect());
        let values = ArrayD::from_shape_fn(&shape[..], |cell| {
            let is_held = boxes.iter().any(|held| held.meets(&Region::new(cell.slice(), &vec![1; rank])));
            if is_held { rng.f64() } else { f64::NAN }
        });
        ModelLevel { ratio, position: position.clone(), boxes, values }
    };
    (0..3).map(level).collect()
}

fn write(iteration: &IterationWriter, levels: &[ModelLevel], rng: &mut Rng) -> Result<()> {
    let rank = levels[0].ratio.len();
    let grid = Grid::cartesian(LABELS[..rank].to_vec()).spacing(vec![0.3; rank]).offset(vec![-7.1; rank]);
    let order = if rng.bool() { DataOrder::C } else { DataOrder::F };
    let mut mesh = iteration.mesh("E", &grid.data_order(order), Unit::NONE)?;
    for (number, level) in levels.iter().enumerate() {
        if number > 0 {
            mesh = mesh.refined(&level.ratio)?;
        }
        let has_patches = number > 0 && rng.bool();
        for (patch, region) in level.boxes.iter().enumerate() {
            let (record, shape, corner) = if has_patches {
                (mesh.patch(patch, region.offset())?, region.extent(), vec![0; rank])
            } else {
                (mesh.clone(), level.values.shape(), region.offset().to_vec())
            };
            let component = record.component("x", shape)?;
            component.set_position(&level.position)?;
            component.store_chunk(corner, &cut(&level.values, region, &[1; 3]))?;
        }
    }
    Ok(())
}

/// The composite of a level, from that of the level below. Holes are NaN.
fn refine(below: &ArrayD<f64>, level: &ModelLevel, prolongation: Prolongation) -> ArrayD<f64> {
    ArrayD::from_shape_fn(level.values.shape(), |cell| {
        if !level.values[&cell].is_nan() {
            return level.values[&cell];
        }
        // In cells of the level below.
        let place = |axis: usize| (cell[axis] as f64 + level.position[axis]) / level.ratio[axis] as f64;
        let repeated = below[IxDyn(&(0..cell.ndim()).map(|axis| place(axis) as usize).collect::<Vec<_>>())];
        let mut interpolated = 0.0;
        for (other, value) in below.indexed_iter().filter(|_| prolongation == Prolongation::Linear) {
            let hat = |axis: usize| {
                let index = (place(axis) - level.position[axis]).clamp(0.0, (below.shape()[axis] - 1) as f64);
                (1.0 - (index - other[axis] as f64).abs()).max(0.0)
            };
            let weight: f64 = (0..cell.ndim()).map(hat).product();
            interpolated += if weight > 1e-12 { weight * value } else { 0.0 };
        }
        if prolongation == Prolongation::Repeat || interpolated.is_nan() { repeated } else { interpolated }
    })
}

/// The cells of the first level over which one of the others has a value.
fn covered(levels: &[ModelLevel]) -> ArrayD<bool> {
    let mut mask = levels[0].values.map(|_| false);
    if let Some(next) = levels.get(1) {
        for (cell, &is_covered) in covered(&levels[1..]).indexed_iter() {
            let parent: Vec<usize> =
                cell.slice().iter().zip(&next.ratio).map(|(cell, ratio)| cell / ratio).collect();
            mask[&parent[..]] |= is_covered || !next.values[&cell].is_nan();
        }
    }
    mask
}

#[test]
fn any_cut_of_any_composite_is_that_of_the_model() -> Outcome {
    let names: Vec<&str> =
        ["a.bp5", "a.bp4", "a.json"].into_iter().chain(cfg!(feature = "hdf5").then_some("a.h5")).collect();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (levels, name) = (random_levels(rng), names[seed as usize % names.len()]);
        let file = written_as(name, &Options::new(), |iteration| write(iteration, &levels, rng))?;
        let (hierarchy, rank) = (file.iteration.hierarchy("E/x")?, levels[0].ratio.len());
        for prolongation in [Prolongation::Repeat, Prolongation::Linear] {
            let mut whole = levels[0].values.clone();
            for (number, level) in levels.iter().enumerate() {
                if number > 0 {
                    whole = refine(&whole, level, prolongation);
                }
                let composite = hierarchy.composite(number, prolongation)?.ordered(&LABELS[..rank])?;
                let steps: Vec<usize> = (0..rank).map(|_| rng.usize(1..=4)).collect();
                let cuts = [
                    (Region::whole(whole.shape()), vec![1; rank]),
                    (Region::whole(whole.shape()), steps.clone()),
                    (random_box(rng, whole.shape()), vec![1; rank]),
                    (random_box(rng, whole.shape()), steps),
                ];
                for (region, steps) in cuts {
                    let case =
                        format!("seed {seed}, level {number}, {prolongation:?}, {region} by {steps:?}");
                    let (field, expected) =
                        (composite.part(&region)?.strided(&steps)?, cut(&whole, &region, &steps));
                    let found = field.load_masked(-1.0)?;
                    let agree =
                        |(a, b): (&f64, &f64)| if b.is_nan() { *a == -1.0 } else { (a - b).abs() < 1e-12 };
                    assert_eq!(found.shape(), expected.shape(), "{case}");
                    assert!(found.iter().zip(&expected).all(agree), "{case}\n{found}\n{expected}");
                    assert_eq!(
                        field.load::<f64>().is_err(),
                        expected.iter().any(|value| value.is_nan()),
                        "{case}"
                    );
                    assert_eq!(field.covered()?, cut(&covered(&levels[number..]), &region, &steps), "{case}");
                }
            }
        }
    }
    Ok(())
}
