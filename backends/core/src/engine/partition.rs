//! Which box, if any, each cell of a region belongs to.

use crate::{Dims, Region};

/// Cuts `region` into disjoint parts, and calls `visit` with each and with the position of the last of
/// `boxes` that covers it; none for a hole. Every box meets the region.
///
/// It sweeps one axis after another, so its cost follows the number of boxes, not of cells.
pub fn partition(region: &Region, boxes: &[&Region], mut visit: impl FnMut(&Region, Option<usize>)) {
    if !region.is_empty() {
        let mut positions: Vec<usize> = (0..boxes.len()).collect();
        sweep(&axis_order(region, boxes), &mut region.clone(), &mut positions, boxes, &mut visit);
    }
}

/// Disjoint parts that make up the cells of `region` in none of `boxes`. Every box meets the region.
pub fn uncovered(region: &Region, boxes: &[&Region]) -> Vec<Region> {
    let mut parts = Vec::new();
    partition(region, boxes, |part, owner| parts.extend(owner.is_none().then(|| part.clone())));
    parts
}

/// Whether any two of the non-empty `boxes` share a cell.
pub fn overlap(boxes: &[&Region]) -> bool {
    let [first, rest @ ..] = boxes else { return false };
    if boxes.windows(2).all(|pair| follows(pair[1], pair[0])) {
        return false;
    }
    let hull = rest.iter().fold((*first).clone(), |hull, other| hull.hull(other));
    let mut covered = 0u128;
    partition(&hull, boxes, |part, owner| covered += owner.map_or(0, |_| part.volume() as u128));
    covered != boxes.iter().map(|region| region.volume() as u128).sum::<u128>()
}

/// Whether `next` comes after `previous` as in a grid walked in C order. The relation is transitive and
/// implies that the two are disjoint.
fn follows(next: &Region, previous: &Region) -> bool {
    next.ranges().zip(previous.ranges()).find(|(a, b)| a != b).is_some_and(|(a, b)| a.start >= b.end)
}

/// Many boxes are swept first along the axis where the fewest lie abreast. Along their length, columns that all
/// end differently would cut each other into a quadratic number of parts.
fn axis_order(region: &Region, boxes: &[&Region]) -> Dims {
    const FEW: usize = 64;
    let mut axes: Dims = (0..region.rank()).collect();
    if boxes.len() > FEW {
        let abreast = |axis: usize| {
            let side = region.extent()[axis];
            boxes.iter().map(|other| other.extent()[axis].min(side) as u128).sum::<u128>() / side as u128
        };
        axes.sort_by_cached_key(|&axis| abreast(axis));
    }
    axes
}

/// The boxes at `positions` cover `part` along all but the `remaining` axes.
fn sweep(
    remaining: &[usize],
    part: &mut Region,
    positions: &mut [usize],
    boxes: &[&Region],
    visit: &mut impl FnMut(&Region, Option<usize>),
) {
    let Some((&axis, later_axes)) = remaining.split_first().filter(|_| !positions.is_empty()) else {
        return visit(part, positions.iter().max().copied());
    };
    let whole = part.range(axis);
    let range = |position: usize| boxes[position].range(axis);
    positions.sort_unstable_by_key(|&position| range(position).start);
    let mut waiting = positions.iter().copied().peekable();
    let mut live = smallvec::SmallVec::<[usize; 4]>::new();
    let mut start = whole.start;
    while start < whole.end {
        live.retain(|position| range(*position).end > start);
        live.extend(std::iter::from_fn(|| waiting.next_if(|&position| range(position).start <= start)));
        let next_start = waiting.peek().map_or(whole.end, |&position| range(position).start);
        let end =
            live.iter().map(|&position| range(position).end).fold(next_start.min(whole.end), usize::min);
        part.set_range(axis, start..end);
        sweep(later_axes, part, &mut live, boxes, visit);
        start = end;
    }
    part.set_range(axis, whole);
}
