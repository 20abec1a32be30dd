//! Which cells of a dataset of ours are written, after another program may have changed it.
//!
//! The ledger's boxes count as far as they still have space in the file, without their ranges. The other cells
//! that have space are read: those that no longer hold the hole marker were written.

use openpmd_core::engine::{Buffer, Plan, ViewMut, uncovered};
use openpmd_core::{Chunk, Context, Coverage, Region, Result};

use super::table::{Stored, anonymous};
use crate::ledger::{hole_marker, is_marker_distinctive};

/// The most bytes that are looked at in one piece.
const SLAB: usize = 8 << 20;

pub(super) fn written(
    context: &Context,
    stored: &Stored,
    ledger: Option<Vec<Chunk>>,
    full_volume: usize,
) -> Result<(Vec<Chunk>, Coverage)> {
    let (datatype, whole) = (stored.datatype, Region::whole(&stored.shape));
    if ledger.is_none() && full_volume == whole.volume() && stored.is_fully_allocated() {
        return Ok((stored.allocated(), Coverage::Exact));
    }
    if ledger.is_none() && !is_marker_distinctive(datatype) {
        return Ok((stored.allocated(), Coverage::UpperBound));
    }
    let allocated = stored.with_written(stored.allocated())?;
    let mut written = Vec::new();
    for chunk in ledger.unwrap_or_default() {
        let Some(region) = chunk.region.intersection(&whole) else { continue };
        let plan = Plan::new(&allocated, region.clone())?;
        let parts = uncovered(&region, &plan.holes().iter().collect::<Vec<_>>());
        written.extend(parts.into_iter().map(|region| Chunk { region, writer: chunk.writer, range: None }));
    }

    let recorded = stored.with_written(written.clone())?;
    let (marker, mut coverage) = (hole_marker(datatype), Coverage::Exact);
    for tile in stored.tiles() {
        for slab in
            Plan::new(&recorded, tile)?.holes().iter().flat_map(|hole| hole.slabs(SLAB / datatype.size()))
        {
            let mut bytes = Buffer::new(slab.volume() * datatype.size())?;
            let mut target = ViewMut::from_bytes(&mut bytes, datatype, slab.extent());
            Plan::new(&allocated, slab.clone())?.run(context, &mut target, 1.0, None)?;
            let changed: Vec<bool> =
                bytes.chunks_exact(datatype.size()).map(|cell| cell != marker.as_bytes()).collect();
            if is_marker_distinctive(datatype) || changed.iter().all(|&cell| cell == changed[0]) {
                written.extend(boxes_of(&changed, &slab, 0).into_iter().map(anonymous));
            } else {
                coverage = Coverage::UpperBound;
                written.push(anonymous(slab));
            }
        }
    }
    Ok((written, coverage))
}

/// Disjoint boxes that make up the set cells of `mask`, which spans `region` along the axes from `axis` on.
fn boxes_of(mask: &[bool], region: &Region, axis: usize) -> Vec<Region> {
    if mask.iter().all(|&cell| cell == mask[0]) {
        return if mask[0] { vec![region.clone()] } else { Vec::new() };
    }
    let layers: Vec<&[bool]> = mask.chunks(mask.len() / region.extent()[axis]).collect();
    let (mut boxes, mut start) = (Vec::new(), region.offset()[axis]);
    for alike in layers.chunk_by(|a, b| a == b) {
        let mut part = region.clone();
        part.set_range(axis, start..start + alike.len());
        boxes.extend(boxes_of(alike[0], &part, axis + 1));
        start += alike.len();
    }
    boxes
}
