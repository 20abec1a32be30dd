//! One dataset from what several steps wrote under its name.

use std::sync::Arc;

use openpmd_core::engine::partition;
use openpmd_core::{Block, Chunk, Dataset, Datatype, Dims, Region, Result, Scalar, ValueRange};

use crate::steps::{Array, JOINED, LazyArray};

/// One step's share of a dataset.
pub(super) struct Installment {
    pub(super) array: LazyArray,
    /// Whether the step wrote the dataset's attributes again, as a restarted writer does.
    pub(super) is_redeclared: bool,
}

/// A later step either goes on filling the dataset, as back-transformed output does, or writes it anew after
/// a restart. In that case the earlier blocks go, so that they cannot show through its holes.
pub(super) fn dataset(path: &str, datatype: Datatype, installments: &[Installment]) -> Result<Dataset> {
    let mut whole = Array::default();
    for installment in installments {
        let mut next = (installment.array)()?;
        if whole.blocks.is_empty() || starts_anew(&whole, &next, installment.is_redeclared) {
            whole = next;
        } else {
            whole.shape = next.shape;
            whole.further_tiles.extend(next.further_tiles.iter().map(|number| whole.blocks.len() + number));
            whole.blocks.append(&mut next.blocks);
        }
    }
    if let Some(axis) = whole.shape.iter().position(|&side| side == JOINED) {
        let mut total = 0usize;
        for block in &mut whole.blocks {
            let (region, start) = (&mut block.chunk.region, total);
            total = total.saturating_add(region.extent()[axis]);
            region.set_range(axis, start..total);
        }
        whole.shape[axis] = total;
    }
    if whole.further_tiles.is_empty() {
        return Dataset::new(path.into(), datatype, whole.shape, whole.blocks);
    }
    let stores = stores(&whole);
    Dataset::tiled(path.into(), datatype, whole.shape, whole.blocks, stores)
}

/// The boxes as they were stored, before they were cut into tiles.
fn stores(array: &Array) -> Vec<Chunk> {
    let (mut stores, mut further_tiles) = (Vec::<Chunk>::new(), array.further_tiles.iter().peekable());
    for (number, Block { chunk, .. }) in array.blocks.iter().enumerate() {
        let begun = further_tiles.next_if_eq(&&number).and_then(|_| stores.pop());
        stores.push(begun.map_or_else(
            || chunk.clone(),
            |begun| Chunk {
                region: begun.region.hull(&chunk.region),
                range: begun.range.into_iter().chain(chunk.range).reduce(ValueRange::union),
                writer: begun.writer,
            },
        ));
    }
    stores
}

fn starts_anew(old: &Array, new: &Array, is_redeclared: bool) -> bool {
    if old.shape.contains(&JOINED) || new.shape.contains(&JOINED) {
        return is_redeclared || old.shape != new.shape;
    }
    if old.shape.len() != new.shape.len() || old.shape.iter().zip(&new.shape).any(|(old, new)| new < old) {
        return true;
    }
    let fresh: Vec<&Region> =
        new.blocks.iter().map(|block| &block.chunk.region).filter(|new| !new.is_empty()).collect();
    let Some(hull) = fresh.iter().copied().cloned().reduce(|hull, other| hull.hull(&other)) else {
        return false;
    };
    let near: Vec<&Region> =
        old.blocks.iter().map(|block| &block.chunk.region).filter(|old| old.meets(&hull)).collect();
    // Put last, old blocks take from the new ones exactly the cells that both have.
    let cells_of_new = |boxes: &[&Region]| {
        let mut cells = 0u128;
        partition(&hull, boxes, |part, owner| {
            cells +=
                if owner.is_some_and(|position| position < fresh.len()) { part.volume() as u128 } else { 0 };
        });
        cells
    };
    !near.is_empty() && cells_of_new(&fresh) != cells_of_new(&[&fresh[..], &near[..]].concat())
}

/// A global value, as an array of one.
pub(super) fn single_value(value: Scalar) -> LazyArray {
    Arc::new(move || {
        let chunk = Chunk { region: Region::whole(&[1]), writer: None, range: ValueRange::new(value, value) };
        let (storage, length) = (Arc::new(value.as_bytes().to_vec()), value.as_bytes().len() as u64);
        let block = Block { chunk, storage, offset: 0, length, decoder: None, checksum: None };
        Ok(Array { shape: Dims::from_slice(&[1]), blocks: vec![block], ..Array::default() })
    })
}
