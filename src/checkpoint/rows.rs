//! Loading one rank's particles.

use std::ops::Range;

use ndarray::{ArrayD, Axis, Slice};
use openpmd_core::{engine, volume};

use crate::{Element, Error, ParticleSpecies, RecordComponent, Region, Result};

/// Runs of rows that start less than this many bytes apart are loaded together, gaps included.
const NEAR: usize = 64 << 10;

/// The most bytes of such a load.
const WINDOW: usize = 16 << 20;

/// The particles of a species that fall to this rank. Every component is loaded in the same order.
#[derive(Clone, Debug)]
pub struct RowShare {
    species: ParticleSpecies,
    ranges: Vec<Range<usize>>,
}

impl RowShare {
    pub(super) fn new(species: ParticleSpecies, mut ranges: Vec<Range<usize>>) -> Self {
        ranges.retain(|range| !range.is_empty());
        Self { species, ranges }
    }

    /// The rows of the species. If they are the rank's own, there is a range for each append that had any.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// The number of particles.
    pub fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).fold(0, usize::saturating_add)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Loads these rows of the [component](ParticleSpecies::component) at `path`, in its stored type.
    pub fn load<T: Element>(&self, path: &str) -> Result<ArrayD<T>> {
        let component = self.species.component(path)?;
        let row = component.shape().get(1..).unwrap_or_default();
        if self.is_empty() {
            return component.load_chunk(rows_of(&component, 0..0));
        }
        let shape = [&[self.len()], row].concat();
        let array = volume(&shape)
            .and_then(engine::zeroed)
            .and_then(|zeros| ArrayD::from_shape_vec(&*shape, zeros).ok());
        let mut array = array.ok_or_else(|| Error::too_large(component.path(), &shape))?;

        let row_bytes = (array.len() / self.len() * size_of::<T>()).max(1);
        let (mut rest, mut filled) = (&self.ranges[..], 0);
        while let Some(first) = rest.first() {
            let is_joined = |pair: &[Range<usize>]| pair[0].end == pair[1].start;
            let is_near = |pair: &[Range<usize>]| {
                (pair[0].end..pair[0].start + NEAR / row_bytes).contains(&pair[1].start)
                    && pair[1].end - first.start <= WINDOW / row_bytes
            };
            let count = |fits: &dyn Fn(&[Range<usize>]) -> bool| {
                1 + rest.windows(2).take_while(|pair| fits(pair)).count()
            };
            let (joined, near) = (count(&is_joined), count(&is_near));
            let runs;
            (runs, rest) = rest.split_at(joined.max(near));
            let span = first.start..runs[runs.len() - 1].end;
            let mut next = |rows: usize| {
                filled += rows;
                Slice::from(filled - rows..filled)
            };
            if joined >= near {
                let target = array.slice_axis_mut(Axis(0), next(span.len()));
                component.load_chunk_into(rows_of(&component, span), target)?;
                continue;
            }
            let window = component.load_chunk::<T>(rows_of(&component, span))?;
            for run in runs {
                let values =
                    window.slice_axis(Axis(0), (run.start - first.start..run.end - first.start).into());
                array.slice_axis_mut(Axis(0), next(run.len())).assign(&values);
            }
        }
        Ok(array)
    }
}

fn rows_of(component: &RecordComponent, rows: Range<usize>) -> Region {
    [rows].into_iter().chain(component.shape().iter().skip(1).map(|&side| 0..side)).collect()
}
