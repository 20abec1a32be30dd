//! The loops that pick, repeat and interpolate values, and their division among threads.

use std::sync::Mutex;

use ndarray::{ArrayViewMut1, ArrayViewMutD, Axis, Ix1, Ix2, Slice};
use openpmd_core::engine::{for_each, lock, zeroed};
use openpmd_core::{Context, volume};

use super::link::Stencil;
use crate::{Complex, Element, Error, Number, Region, Result};

/// The bytes that one thread fills at a time: whole huge pages, mostly.
const SLAB_BYTES: usize = 4 << 20;

/// Zeros for an array of this shape, whose pages cost nothing until they are touched.
pub(super) fn allocate<T: Element>(object: &str, shape: &[usize]) -> Result<Vec<T>> {
    volume(shape).and_then(zeroed).ok_or_else(|| Error::too_large(object, shape))
}

/// Those zeros as an array.
pub(super) fn shaped<'a, T>(
    object: &str,
    shape: &[usize],
    values: &'a mut [T],
) -> Result<ArrayViewMutD<'a, T>> {
    ArrayViewMutD::from_shape(shape, values).map_err(|_| Error::too_large(object, shape))
}

/// How far apart neighbours along each axis are in a packed array.
pub(super) fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product()).collect()
}

pub(super) fn window<'a, T>(array: &'a mut ArrayViewMutD<'_, T>, part: &Region) -> ArrayViewMutD<'a, T> {
    array.slice_each_axis_mut(|axis| Slice::from(part.range(axis.axis.index())))
}

/// Cuts an array into slabs, and calls `task` with each and its place, on all cores. `bytes` sizes the whole job.
pub(super) fn for_each_slab<T: Element>(
    context: &Context,
    mut array: ArrayViewMutD<'_, T>,
    bytes: usize,
    task: impl Fn(&Region, &mut ArrayViewMutD<'_, T>) -> Result<()> + Sync,
) -> Result<()> {
    let whole = Region::whole(array.shape());
    let Some(axis) = whole.extent().iter().position(|&side| side > 1) else {
        return task(&whole, &mut array);
    };
    let thickness = whole.extent()[axis].div_ceil(bytes.div_ceil(SLAB_BYTES).max(1));
    let slabs: Vec<_> = array.axis_chunks_iter_mut(Axis(axis), thickness).map(Mutex::new).collect();
    for_each(context, slabs.len(), bytes, |_, number| {
        let (mut slab, mut place) = (lock(&slabs[number]), whole.clone());
        place.set_range(axis, number * thickness..number * thickness + slab.shape()[axis]);
        task(&place, &mut slab)
    })
}

/// Calls `task` with pieces that make up some `parts` of an array, and their places, on all cores.
pub(super) fn for_each_piece<T: Element>(
    context: &Context,
    array: &mut ArrayViewMutD<'_, T>,
    parts: &[Region],
    task: impl Fn(&Region, ArrayViewMutD<'_, T>) + Sync,
) -> Result<()> {
    let cells: usize = parts.iter().map(Region::volume).sum();
    for_each_slab(context, array.view_mut(), cells * size_of::<T>(), |place, slab| {
        for piece in parts.iter().filter(|part| part.meets(place)).filter_map(|part| part.intersection(place))
        {
            task(&piece, window(slab, &piece.relative_to(place)));
        }
        Ok(())
    })
}

/// The entries of each axis' table that belong to a box.
pub(super) fn tables_in<'a, T>(tables: &'a [Vec<T>], part: &Region) -> Vec<&'a [T]> {
    tables.iter().zip(part.ranges()).map(|(table, range)| &table[range]).collect()
}

/// Gives each cell the source value at the sum of its axes' offsets.
pub(super) fn gather<T: Copy>(mut array: ArrayViewMutD<'_, T>, source: &[T], offsets: &[&[usize]]) {
    let fill_row = |row: ArrayViewMut1<'_, T>, source: &[T], columns: &[usize]| {
        set_row(row, columns.iter().map(|&offset| source[offset]));
    };
    match offsets {
        [] => array.fill(source[0]),
        [columns] => fill_row(array.into_dimensionality::<Ix1>().expect(RANKS), source, columns),
        // Rows are short and many, and cheaper to reach with the rank known.
        [rows, columns] => {
            let mut plane = array.into_dimensionality::<Ix2>().expect(RANKS);
            let mut previous: Option<(usize, ArrayViewMut1<'_, T>)> = None;
            for (mut row, &offset) in plane.outer_iter_mut().zip(*rows) {
                match &previous {
                    // A copy moves whole vectors, where picking moves one value at a time.
                    Some((same, filled)) if *same == offset => row.assign(filled),
                    _ => fill_row(row.view_mut(), &source[offset..], columns),
                }
                previous = Some((offset, row));
            }
        }
        [first, rest @ ..] => {
            for (layer, &offset) in array.outer_iter_mut().zip(*first) {
                gather(layer, &source[offset..], rest);
            }
        }
    }
}

const RANKS: &str = "there is a table for each axis";

/// Interpolates along each axis. The stencils hold offsets into `source`, and `corners` is `[(0, 1.0)]` at first.
pub(super) fn interpolate<T: Element>(
    mut array: ArrayViewMutD<'_, T>,
    source: &[T],
    stencils: &[&[Stencil]],
    corners: &[(usize, f64)],
) {
    let (first, rest) = stencils.split_first().expect(RANKS);
    if !rest.is_empty() {
        let mut next = Vec::new();
        for (layer, &Stencil { low, high, weight }) in array.outer_iter_mut().zip(*first) {
            next.clear();
            next.extend(corners.iter().map(|&(offset, share)| (offset + low, share * (1.0 - weight))));
            if high != low {
                next.extend(corners.iter().map(|&(offset, share)| (offset + high, share * weight)));
            }
            interpolate(layer, source, rest, &next);
        }
        return;
    }
    // The outer axes are blended once for each coarse cell, not for each fine one.
    let (start, end) = (first[0].low, first[first.len() - 1].high + 1);
    let mut blended = vec![Complex::new(0.0, 0.0); end - start];
    for &(offset, share) in corners {
        for (sum, &value) in blended.iter_mut().zip(&source[offset + start..]) {
            *sum += widen(value) * share;
        }
    }
    let value = |&Stencil { low, high, weight }: &Stencil| {
        let (a, b) = (blended[low - start], blended[high - start]);
        // A mean lies between its values, so only rounding at the very end of a type's range can fail.
        narrow(if high == low { a } else { a * (1.0 - weight) + b * weight })
            .unwrap_or(source[corners[0].0 + low])
    };
    set_row(array.into_dimensionality::<Ix1>().expect(RANKS), first.iter().map(value));
}

#[inline]
fn set_row<T>(mut row: ArrayViewMut1<'_, T>, values: impl Iterator<Item = T>) {
    match row.as_slice_mut() {
        Some(packed) => packed.iter_mut().zip(values).for_each(|(cell, value)| *cell = value),
        None => row.iter_mut().zip(values).for_each(|(cell, value)| *cell = value),
    }
}

#[inline]
pub(super) fn widen<T: Element>(value: T) -> Complex<f64> {
    let (re, im) = value.to_number().parts();
    Complex::new(re, im)
}

#[inline]
pub(super) fn narrow<T: Element>(value: Complex<f64>) -> Option<T> {
    T::from_number(if T::DATATYPE.is_complex() {
        Number::Complex(value.re, value.im)
    } else {
        Number::Real(value.re)
    })
}
