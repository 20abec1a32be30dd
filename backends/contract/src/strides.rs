//! Random ways for an array to lie in memory.

use openpmd::ndarray::{ArrayD, Slice};
use proptest::prelude::*;

/// What lies around and between the cells of an array.
pub(crate) const PADDING: f64 = -7.0;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// The place of each axis in memory, slowest first.
    order: Vec<usize>,
    /// The ghost cells and the step of each axis in memory.
    axes: Vec<(usize, isize)>,
}

impl Layout {
    pub(crate) fn any(rank: usize) -> impl Strategy<Value = Self> + use<> {
        let c_order: Vec<usize> = (0..rank).collect();
        let order = prop_oneof![
            2 => Just(c_order.clone()),
            1 => Just((0..rank).rev().collect()),
            1 => Just(c_order).prop_shuffle(),
        ];
        let spacing = (0..3usize, prop::sample::select(&[1, 1, 1, -1, 2, -2][..]));
        let axes = prop_oneof![1 => Just(vec![(0, 1); rank]), 2 => prop::collection::vec(spacing, rank)];
        (order, axes).prop_map(|(order, axes)| Self { order, axes })
    }

    /// An array full of [`PADDING`], within a larger allocation of the same.
    pub(crate) fn allocate(&self, shape: &[usize]) -> ArrayD<f64> {
        let mut padded = vec![0; shape.len()];
        for (side, &place) in shape.iter().zip(&self.order) {
            let (ghosts, step) = self.axes[place];
            padded[place] = side * step.unsigned_abs() + 2 * ghosts;
        }
        let mut array = ArrayD::from_elem(padded, PADDING);
        array.slice_each_axis_inplace(|axis| {
            let (ghosts, step) = self.axes[axis.axis.index()];
            Slice::from(ghosts..axis.len - ghosts).step_by(step)
        });
        array.permuted_axes(self.order.clone())
    }

    /// An array whose values count up from `next`, so that no two cells of a test are equal.
    pub(crate) fn numbered(&self, shape: &[usize], next: &mut f64) -> ArrayD<f64> {
        let mut array = self.allocate(shape);
        array.map_inplace(|cell| {
            *next += 1.0;
            *cell = *next;
        });
        array
    }
}
