//! The value of `--region` and `--box`.

use std::str::FromStr;

use anyhow::{Result, ensure};
use openpmd::Region;

/// An index or a range for each axis. Negative numbers count from the end.
#[derive(Clone)]
pub(crate) struct Slices(Vec<Slice>);

#[derive(Clone, Copy)]
enum Slice {
    Index(i128),
    Range(Option<i128>, Option<i128>),
}

impl FromStr for Slices {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bound =
            |text: &str| Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose();
        let slice = |text: &str| match text.split_once(':') {
            Some((start, end)) => Ok(Slice::Range(bound(start)?, bound(end)?)),
            None => text.trim().parse().map(Slice::Index),
        };
        // `openpmd chunks` prints regions in brackets.
        let axes = text.trim().trim_start_matches('[').trim_end_matches(']').split(',');
        axes.map(|axis| slice(axis).map_err(|_| format!("{axis:?} is neither an index nor START:END")))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Slices {
    /// The cells in a component of this shape, and their shape without the axes that have a single index.
    pub(crate) fn resolve(&self, option: &str, shape: &[usize]) -> Result<(Region, Vec<usize>)> {
        ensure!(
            self.0.len() == shape.len(),
            "{option} needs one entry for each axis of the shape {shape:?}, not {}; `:` is a whole axis",
            self.0.len()
        );
        let (mut ranges, mut kept) = (Vec::new(), Vec::new());
        for (axis, (&slice, &side)) in self.0.iter().zip(shape).enumerate() {
            let side = side as i128;
            let place = |index: i128| if index < 0 { index + side } else { index };
            let (start, end) = match slice {
                Slice::Index(index) => (place(index), place(index).saturating_add(1)),
                Slice::Range(start, end) => (start.map_or(0, place), end.map_or(side, place)),
            };
            ensure!(
                [start, end].iter().all(|bound| (0..=side).contains(bound)),
                "{option} is out of bounds along axis {axis} of the shape {shape:?}"
            );
            ensure!(start <= end, "{option} ends before it starts along axis {axis}");
            ranges.push(start as usize..end as usize);
            if matches!(slice, Slice::Range(..)) {
                kept.push((end - start) as usize);
            }
        }
        Ok((ranges.into_iter().collect(), kept))
    }
}
