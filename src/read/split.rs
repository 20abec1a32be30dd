//! Dividing what was written among readers. Each works out its own part, without a message.

use std::ops::Range;

use openpmd_core::engine::{overlap, partition};

use crate::{Error, Object, ParticleSpecies, RecordComponent, Region, Result};

impl RecordComponent {
    /// The boxes that reader number `part` of `parts` should load. Together, the parts hold each written cell
    /// once, and they differ by one cell at most. A chunk is cut only where one part ends within it.
    pub fn split_chunks(&self, part: usize, parts: usize) -> Result<Vec<Region>> {
        let (boxes, _) = self.written_once();
        let total = boxes.iter().fold(0usize, |cells, region| cells.saturating_add(region.volume()));
        if total == usize::MAX {
            return Err(Error::too_large(self.path(), self.shape()));
        }
        let (wanted, mut first, mut own) = (even_part(self, total, part, parts)?, 0, Vec::new());
        for region in boxes {
            let (cells, volume) =
                (wanted.start.saturating_sub(first)..wanted.end.saturating_sub(first), region.volume());
            cut(region, 0, cells.start..cells.end.min(volume), &mut own);
            first += volume;
        }
        Ok(own)
    }

    /// Boxes that hold each written cell once, and whether the chunks overlap. If they do not, these are the chunks.
    pub(crate) fn written_once(&self) -> (Vec<Region>, bool) {
        let chunks: Vec<Region> = self.available_chunks().into_iter().map(|chunk| chunk.region).collect();
        let borrowed: Vec<&Region> = chunks.iter().collect();
        if !overlap(&borrowed) {
            return (chunks, false);
        }
        let mut boxes = Vec::new();
        partition(&Region::whole(self.shape()), &borrowed, |part, owner| {
            boxes.extend(owner.map(|_| part.clone()))
        });
        (boxes, true)
    }
}

impl ParticleSpecies {
    /// The rows that reader number `part` of `parts` should load. The parts follow each other, and differ by one
    /// row at most.
    pub fn split_rows(&self, part: usize, parts: usize) -> Result<Range<usize>> {
        even_part(self, self.particle_count()?, part, parts)
    }
}

fn even_part(object: &Object, total: usize, part: usize, parts: usize) -> Result<Range<usize>> {
    if part >= parts {
        return Err(Error::invalid_use(object.path(), format_args!("{parts} parts have no number {part}")));
    }
    let start = |part: usize| (total as u128 * part as u128 / parts as u128) as usize;
    Ok(start(part)..start(part + 1))
}

/// Adds the boxes that make up some `cells` of a region, counted in C order. Before `axis`, it is one cell thick.
fn cut(region: Region, axis: usize, cells: Range<usize>, boxes: &mut Vec<Region>) {
    if cells.is_empty() {
        return;
    }
    if cells.len() == region.volume() {
        return boxes.push(region);
    }
    let (layer, origin) = (region.volume() / region.extent()[axis], region.offset()[axis]);
    let mut start = cells.start;
    // Up to three: the end of a layer, whole layers, and the beginning of one.
    while start < cells.end {
        let (first, skipped) = (start / layer, start % layer);
        let layers = if skipped == 0 { ((cells.end - start) / layer).max(1) } else { 1 };
        let (mut slab, end) = (region.clone(), cells.end.min((first + layers) * layer));
        slab.set_range(axis, origin + first..origin + first + layers);
        cut(slab, axis + 1, skipped..end - first * layer, boxes);
        start = end;
    }
}
