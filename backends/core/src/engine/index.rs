//! Finding the boxes that meet a region without looking at all of them.

use std::ops::Range;

use crate::Region;

const LEAF_SIZE: usize = 16;

/// A static tree of bounding boxes over numbered boxes of any rank.
pub(crate) struct BoxIndex {
    /// Box numbers, ordered so that each node covers a stretch.
    order: Vec<usize>,
    /// Depth first, so a node's descendants follow it. Boxes that are in sequence need none.
    nodes: Vec<IndexNode>,
}

struct IndexNode {
    bounds: Region,
    stretch: Range<usize>,
    /// The first node that is not a descendant.
    after: usize,
}

impl BoxIndex {
    pub(crate) fn new<'a>(count: usize, box_of: impl Fn(usize) -> &'a Region + Copy) -> Self {
        let mut index = Self { order: (0..count).collect(), nodes: Vec::new() };
        if !is_sequence((0..count).map(box_of)) {
            index.build(0..count, box_of);
        }
        index
    }

    fn build<'a>(&mut self, stretch: Range<usize>, box_of: impl Fn(usize) -> &'a Region + Copy) {
        let numbers = &mut self.order[stretch.clone()];
        let first = box_of(numbers[0]);
        let bounds = numbers.iter().fold(first.clone(), |bounds, &number| bounds.hull(box_of(number)));
        // Split where the most boxes lie side by side, which need not be the longest axis.
        let axis = (0..bounds.rank()).max_by_key(|&axis| bounds.extent()[axis] / first.extent()[axis].max(1));
        let position = self.nodes.len();
        self.nodes.push(IndexNode { bounds, stretch: stretch.clone(), after: 0 });
        if let Some(axis) = axis.filter(|_| stretch.len() > LEAF_SIZE) {
            let half = stretch.len() / 2;
            numbers.select_nth_unstable_by_key(half, |&number| box_of(number).offset()[axis]);
            self.build(stretch.start..stretch.start + half, box_of);
            self.build(stretch.start + half..stretch.end, box_of);
        }
        self.nodes[position].after = self.nodes.len();
    }

    /// The numbers of the boxes that meet `region`, ascending.
    pub(crate) fn find<'a>(&self, region: &Region, box_of: impl Fn(usize) -> &'a Region) -> Vec<usize> {
        if self.nodes.is_empty() {
            let along = |boxed: &Region| boxed.ranges().next().unwrap_or_default();
            let first =
                self.order.partition_point(|&number| along(box_of(number)).end <= along(region).start);
            let near = (first..self.order.len())
                .take_while(|&number| along(box_of(number)).start < along(region).end);
            return near.filter(|&number| box_of(number).meets(region)).collect();
        }
        let (mut found, mut position) = (Vec::new(), 0);
        while let Some(node) = self.nodes.get(position) {
            let meets = node.bounds.meets(region);
            if meets && node.after == position + 1 {
                found.extend(
                    self.order[node.stretch.clone()].iter().filter(|&&number| box_of(number).meets(region)),
                );
            }
            position = if meets { position + 1 } else { node.after };
        }
        found.sort_unstable();
        found
    }
}

/// Whether each box lies beyond the one before along the slowest axis, as the tiles of particles do.
fn is_sequence<'a>(mut boxes: impl Iterator<Item = &'a Region>) -> bool {
    let follow =
        |end, next: &Region| next.ranges().next().filter(|rows| end <= rows.start).map(|rows| rows.end);
    boxes.try_fold(0, follow).is_some()
}
