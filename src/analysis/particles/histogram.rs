//! Histograms with NumPy's bins. Threads find each particle's bin, and take turns to add the weights in the order of
//! the rows, so that the sums depend on neither the threads nor the blocks.

use std::ops::{Range, RangeInclusive};

use ndarray::ArrayD;
use openpmd_core::engine::{self, Buffer};
use openpmd_core::volume;

use super::ParticleQuery;
use super::mask::Mask;
use super::quantity::Quantity;
use super::scan::Scan;
use crate::{Error, ParticleSpecies, Result};

/// The most bins of a histogram, over all its axes.
const MAX_BINS: usize = 1 << 26;

/// Stands for the bin of a particle that is in none.
const OUTSIDE: u32 = u32::MAX;

/// One axis of a histogram: bins of equal width along a column.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bins {
    column: String,
    count: usize,
    range: Option<RangeInclusive<f64>>,
}

impl Bins {
    /// `count` bins from the least to the greatest finite value of the selected particles, which may take a pass over
    /// the column.
    pub fn new(column: impl Into<String>, count: usize) -> Self {
        Self { column: column.into(), count, range: None }
    }

    /// Spans this range, in the units of the query. Particles outside it are not counted.
    pub fn range(self, range: RangeInclusive<f64>) -> Self {
        Self { range: Some(range), ..self }
    }
}

/// The result of [`ParticleQuery::histogram`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Histogram {
    /// For each axis, one more edge than bins. A bin holds its lower edge, and the last its upper edge too.
    pub edges: Vec<Vec<f64>>,
    /// The sum of the weights in each bin, with the axes in the order given.
    pub sums: ArrayD<f64>,
}

impl ParticleQuery {
    /// Bins the particles that pass the filter along one or more axes, in bounded memory. Each counts with its
    /// value in the column `weights`, such as `weighting`, or else as 1. The query's own columns play no part.
    pub fn histogram(
        &self,
        species: &ParticleSpecies,
        axes: &[Bins],
        weights: Option<&str>,
    ) -> Result<Histogram> {
        let shape: Vec<usize> = axes.iter().map(|axis| axis.count).collect();
        let Some(bins) = volume(&shape).filter(|bins| (1..=MAX_BINS).contains(bins) && !axes.is_empty())
        else {
            let reason = format!("a histogram has from 1 to {MAX_BINS} bins, not {shape:?}");
            return Err(Error::invalid_use(species.path(), reason));
        };
        let names: Vec<String> =
            axes.iter().map(|axis| axis.column.clone()).chain(weights.map(Into::into)).collect();
        let scan = self.scan(species, &names)?;
        scan.columns.iter().try_for_each(Quantity::check_real)?;
        let (columns, weights) = (&scan.columns[..axes.len()], scan.columns.get(axes.len()));

        let spans = spans(&scan, axes)?;
        let edges =
            axes.iter().zip(spans).map(|(axis, span)| edges(axis, span)).collect::<Result<Vec<_>>>()?;

        let too_large = || Error::too_large("a histogram", &shape);
        let mut sums: Vec<f64> = engine::zeroed(bins).ok_or_else(too_large)?;
        scan.fold(
            |rows, mask| {
                let mut places = Buffer::new(mask.count().saturating_mul(size_of::<u32>()))?;
                places.fill(0);
                for (column, edges) in columns.iter().zip(&edges) {
                    let values = selected(column, rows, mask)?;
                    add_axis(bytemuck::cast_slice_mut(&mut places), bytemuck::cast_slice(&values), edges);
                }
                Ok((places, weights.map(|weights| selected(weights, rows, mask)).transpose()?))
            },
            |(places, weights)| match weights {
                Some(weights) => {
                    add_weights(&mut sums, &places, bytemuck::cast_slice(&weights).iter().copied())
                }
                None => add_weights(&mut sums, &places, std::iter::repeat(1.0)),
            },
        )?;
        Ok(Histogram { edges, sums: ArrayD::from_shape_vec(&shape[..], sums).map_err(|_| too_large())? })
    }
}

/// The least and the greatest finite value along each axis that has no range.
fn spans(scan: &Scan, axes: &[Bins]) -> Result<Vec<(f64, f64)>> {
    let known = |(axis, column): (&Bins, &Quantity)| match axis.range {
        Some(_) => Some(EMPTY_SPAN),
        None => scan.predicate.is_none().then(|| column.exact_span()).flatten(),
    };
    let known: Vec<_> = axes.iter().zip(&scan.columns).map(known).collect();
    let mut spans: Vec<_> = known.iter().map(|span| span.unwrap_or(EMPTY_SPAN)).collect();
    if known.contains(&None) {
        let measure = |known: Option<_>, column, rows: &_, mask: &_| {
            known.map_or_else(|| Ok(finite_span(bytemuck::cast_slice(&selected(column, rows, mask)?))), Ok)
        };
        scan.fold(
            |rows, mask| {
                known
                    .iter()
                    .zip(&scan.columns)
                    .map(|(&known, column)| measure(known, column, rows, mask))
                    .collect()
            },
            |found: Vec<_>| spans.iter_mut().zip(found).for_each(|(span, more)| *span = hull(*span, more)),
        )?;
    }
    Ok(spans)
}

/// The values of the rows that passed, as packed `f64`.
fn selected(column: &Quantity, rows: &Range<usize>, mask: &Mask) -> Result<Buffer> {
    let (values, count) = (column.read_f64(rows)?, mask.count());
    if count == rows.len() {
        return Ok(values);
    }
    let mut passed = Buffer::new(count * size_of::<f64>())?;
    mask.gather::<f64>(&values, bytemuck::cast_slice_mut(&mut passed));
    Ok(passed)
}

const EMPTY_SPAN: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

fn hull(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

fn finite_span(values: &[f64]) -> (f64, f64) {
    // The engine's scan is much quicker, but takes infinities for values.
    let range = engine::Summary::of(crate::Datatype::F64, bytemuck::cast_slice(values), false).range;
    match range.and_then(|range| range.min().to::<f64>().zip(range.max().to::<f64>())) {
        Some((min, max)) if min.is_finite() && max.is_finite() => (min, max),
        _ => values
            .iter()
            .filter(|value| value.is_finite())
            .map(|&value| (value, value))
            .fold(EMPTY_SPAN, hull),
    }
}

/// The edges of `numpy.linspace`, to the bit. `span` is that of the values, for an axis without a range.
fn edges(axis: &Bins, (min, max): (f64, f64)) -> Result<Vec<f64>> {
    let spread = |low: f64, high: f64| {
        let step = (high - low) / axis.count as f64;
        let edges: Vec<f64> = (0..axis.count).map(|bin| bin as f64 * step + low).chain([high]).collect();
        (step.is_finite() && edges.is_sorted_by(|a, b| a < b)).then_some(edges)
    };
    let (low, high) = match &axis.range {
        Some(range) => range.clone().into_inner(),
        None if min > max => (0.0, 1.0),
        None if min == max => (min - 0.5, max + 0.5),
        None => (min, max),
    };
    // Values that differ too little to put the bins between them get room around them.
    let room = 4.0 * f64::EPSILON * low.abs().max(f64::MIN_POSITIVE) * axis.count as f64;
    let widened = || axis.range.is_none().then(|| spread(low - room, high + room)).flatten();
    spread(low, high).or_else(widened).ok_or_else(|| {
        let reason = format!("{} bins of finite width cannot span from {low:?} to {high:?}", axis.count);
        Error::invalid_use(&axis.column, reason)
    })
}

/// Extends each particle's place among the bins, in C order, by one more axis.
#[multiversion::multiversion(targets("x86_64+avx2"))]
#[allow(clippy::needless_bitwise_bool, reason = "without branches, the loops use vector instructions")]
fn add_axis(places: &mut [u32], values: &[f64], edges: &[f64]) {
    const LANES: usize = 64;
    /// Added to a number, it leaves the nearest integer in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let count = edges.len() as u32 - 1;
    let (low, high) = (edges[0], edges[count as usize]);
    let per_unit = f64::from(count) / (high - low);
    // In bins, a bound on the rounding of both the edges and a value's position among them.
    let doubt = 16.0 * (f64::EPSILON * low.abs().max(high.abs()) + f64::MIN_POSITIVE) * per_unit;
    for (places, values) in places.chunks_mut(LANES).zip(values.chunks(LANES)) {
        let (mut bins, mut are_sure) = ([0; LANES], per_unit.is_normal());
        for (bin, &value) in bins.iter_mut().zip(values) {
            let from_centre = (value - low) * per_unit - 0.5;
            let rounded = from_centre + ROUNDER;
            let is_inside = (low <= value) & (value <= high);
            are_sure &= !is_inside | ((from_centre - (rounded - ROUNDER)).abs() < 0.5 - doubt);
            *bin = if is_inside { rounded.to_bits() as u32 } else { OUTSIDE };
        }
        if !are_sure {
            for (bin, &value) in bins.iter_mut().zip(values).filter(|(_, value)| (low..=high).contains(value))
            {
                let around = edges.get(*bin as usize..*bin as usize + 2);
                if !around.is_some_and(|around| around[0] <= value && value < around[1]) {
                    *bin = edges[1..count as usize].partition_point(|&edge| edge <= value) as u32;
                }
            }
        }
        for (place, bin) in places.iter_mut().zip(bins) {
            let is_outside = (*place == OUTSIDE) | (bin == OUTSIDE);
            *place = if is_outside { OUTSIDE } else { place.wrapping_mul(count).wrapping_add(bin) };
        }
    }
}

fn add_weights(sums: &mut [f64], places: &[u8], weights: impl Iterator<Item = f64>) {
    for (&place, weight) in bytemuck::cast_slice::<u8, u32>(places).iter().zip(weights) {
        if let Some(sum) = sums.get_mut(place as usize) {
            *sum += weight;
        }
    }
}
