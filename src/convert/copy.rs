//! Copying stored objects, with their attributes and values, into a draft.

use std::collections::HashSet;

use openpmd_core::engine::{self, Buffer, Plan, View, ViewMut};
use openpmd_core::{Block, Dataset, MAX_DEPTH};

use crate::standard::{LevelName, names};
use crate::write::draft::{Array, Draft, Id, Store};
use crate::{Coverage, Error, Object, RecordComponent, Region, Result};

/// Larger chunks are copied in slabs of this size, each of which becomes a chunk.
const MAX_CHUNK_BYTES: usize = 64 << 20;

fn is_below(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// With `wanted`, only what lies on the way to those paths, or below them.
pub(super) fn copy_children(
    draft: &mut Draft,
    parent: Id,
    source: &Object,
    wanted: Option<&[String]>,
    depth: usize,
) -> Result<()> {
    if depth == MAX_DEPTH {
        return Err(Error::too_deep(source.path()));
    }
    for name in source.child_names()? {
        let path = names::join(source.path(), &name);
        if wanted.is_some_and(|wanted| {
            !wanted.iter().any(|other| is_below(&path, other) || is_below(other, &path))
        }) {
            continue;
        }
        let (child, id) = (source.child(&name)?, draft.child(parent, &name)?);
        draft.objects[id].attributes = child.attributes().clone();
        if child.is_component()? {
            copy_component(draft, id, &RecordComponent::try_from(child)?)?;
        } else {
            copy_children(draft, id, &child, wanted, depth + 1)?;
        }
    }
    Ok(())
}

fn copy_component(draft: &mut Draft, id: Id, source: &RecordComponent) -> Result<()> {
    // The draft writes these for a constant. Beside real data they are left over from an earlier step.
    draft.objects[id].attributes.retain(|name, _| !matches!(&**name, names::VALUE | names::SHAPE));
    if source.coverage() != Coverage::Exact && is_in_finer_level(source.path()) {
        // The copy's boxes would vouch for the zeros around the fine data.
        draft.objects[id].attributes.insert(names::BOXES_ARE_UPPER_BOUND.into(), 1u8.into());
    }
    let array = match source.constant() {
        Some(value) => Array::constant(value, source.shape()),
        None => Array::new(source.datatype(), source.shape()),
    };
    draft.declare(id, None, array)?;
    source.node.dataset()?.map_or(Ok(()), |dataset| copy_values(draft, id, &dataset, source))
}

/// Whether this is a scalar mesh such as `rho_lvl1`, or a component of one such as `E_lvl1`. Patches have no gaps.
fn is_in_finer_level(path: &str) -> bool {
    path.rsplit('/').take(2).map(LevelName::parse).any(|name| name.level > 0 && name.patch.is_none())
}

fn copy_values(draft: &mut Draft, id: Id, dataset: &Dataset, source: &RecordComponent) -> Result<()> {
    let (datatype, context) = (dataset.datatype(), &source.context);
    let max_cells = MAX_CHUNK_BYTES / datatype.size();
    dataset.blocks().iter().try_for_each(Block::check_storage)?;
    // Slabs, tiles and partly hidden chunks are not verified as they are read, and the copy would give damaged values
    // a good checksum.
    let overlap = engine::overlap(&dataset.chunks().map(|chunk| &chunk.region).collect::<Vec<_>>());
    let (rank, ranks) = draft.rank_and_size();
    if id % ranks == rank {
        let written: HashSet<&Region> = dataset.chunks().map(|chunk| &chunk.region).collect();
        source.verify_chunks(|chunk| {
            overlap || chunk.region.volume() > max_cells || !written.contains(&chunk.region)
        })?;
    }
    // The copy has no fill value, so cells that read as a number have to hold it. NaN stands for a hole.
    let fill = dataset.fill().filter(|fill| !fill.to_number().parts().0.is_nan());
    let boxes: Vec<Region> = match fill {
        Some(_) => vec![Region::whole(dataset.shape())],
        None => dataset.chunks().map(|chunk| chunk.region.clone()).collect(),
    };
    // Each rank takes a stretch of the slabs, which keeps their order. Lone slabs are dealt out in turn.
    let slabs = || boxes.iter().flat_map(|region| region.slabs(max_cells));
    let total: u128 = boxes.iter().map(|region| region.volume() as u128).sum();
    let first = if slabs().nth(1).is_none() { id } else { 0 };
    let mut cells_before = 0;
    for slab in slabs() {
        let owner = (first + (cells_before * ranks as u128 / total) as usize) % ranks;
        cells_before += slab.volume() as u128;
        if owner != rank {
            continue;
        }
        let (plan, extent) = (Plan::new(dataset, slab.clone())?, slab.extent());
        let mut bytes = Buffer::new(slab.volume() * datatype.size())?;
        plan.run(context, &mut ViewMut::from_bytes(&mut bytes, datatype, extent), 1.0, fill)?;
        let values = View::from_bytes(&bytes, datatype, extent, extent);
        draft.store([Store { id, offset: Some(slab.offset().into()), values }])?;
    }
    Ok(())
}
