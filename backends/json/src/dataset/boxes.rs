//! Boxes within an array that is held whole, in C order.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::{Error, Region, Result, Storage, engine};

/// The cells of each row of `region`, as positions in an array of `shape`.
pub(super) fn rows(region: &Region, shape: &[usize]) -> impl Iterator<Item = Range<usize>> + use<> {
    let (whole, length) = (Region::whole(shape), region.extent().last().copied().unwrap_or(1));
    region.slabs(length).map(move |row| row.first_cell_in(&whole)).map(move |first| first..first + length)
}

/// The rows of `outer` that none of `boxes` covers, as positions in an array of `shape`.
pub(super) fn uncovered(outer: &Region, boxes: &[&Region], shape: &[usize]) -> Vec<Range<usize>> {
    let mut boxes = boxes.to_vec();
    boxes.retain(|region| region.rank() == outer.rank() && region.meets(outer));
    engine::uncovered(outer, &boxes).iter().flat_map(|part| rows(part, shape)).collect()
}

/// Disjoint boxes that cover the present cells: runs along the last axis, joined where neighbours are equal.
pub(super) fn covering(is_present: &[bool], shape: &[usize]) -> Vec<Region> {
    if !is_present.contains(&true) {
        return Vec::new();
    }
    if !is_present.contains(&false) {
        return vec![Region::whole(shape)];
    }
    let mut boxes = Vec::<Region>::new();
    // The boxes that reach the layer before, by their cross-section.
    let mut open = HashMap::<Region, usize>::new();
    for (layer, cells) in is_present.chunks_exact(is_present.len() / shape[0]).enumerate() {
        let sections = covering(cells, &shape[1..]).into_iter().map(|section| {
            let number = open.get(&section).copied().unwrap_or_else(|| {
                boxes.push(std::iter::once(layer..layer).chain(section.ranges()).collect());
                boxes.len() - 1
            });
            let start = boxes[number].offset()[0];
            boxes[number].set_range(0, start..layer + 1);
            (section, number)
        });
        open = sections.collect();
    }
    boxes
}

/// All values of a dataset.
pub(super) struct Array {
    pub(super) file: PathBuf,
    pub(super) whole: Region,
    pub(super) cell_size: usize,
    pub(super) bytes: Vec<u8>,
}

/// Presents a box of an array as the packed bytes of a block, without a copy.
pub(super) struct Window {
    pub(super) array: Arc<Array>,
    pub(super) region: Region,
}

impl Window {
    pub(super) fn length(&self) -> u64 {
        (self.region.volume() * self.array.cell_size) as u64
    }
}

impl Storage for Window {
    fn path(&self) -> &Path {
        &self.array.file
    }

    fn require(&self, length: u64) -> Result<()> {
        if length <= self.length() {
            return Ok(());
        }
        Err(Error::damaged(self.path(), &self.region, "the block is shorter than was asked for"))
    }

    fn read_at(&self, offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        self.require(offset.saturating_add(buffer.len() as u64))?;
        let Array { whole, cell_size, bytes, .. } = &*self.array;
        let (extent, shape) = (self.region.extent(), whole.extent());
        // From this axis on, the box is one stretch of the array.
        let cut = (0..extent.len()).rfind(|&axis| extent[axis] != shape[axis]).unwrap_or(0);
        let stretch = extent[cut..].iter().product::<usize>() * cell_size;
        let stride = shape[cut..].iter().product::<usize>() * cell_size;
        let (first, mut offset) = (self.region.first_cell_in(whole) * cell_size, offset as usize);
        while !buffer.is_empty() {
            let (mut rest, mut position, mut stride) = (offset / stretch, first + offset % stretch, stride);
            for axis in (0..cut).rev() {
                position += rest % extent[axis] * stride;
                (rest, stride) = (rest / extent[axis], stride * shape[axis]);
            }
            let length = buffer.len().min(stretch - offset % stretch);
            buffer[..length].copy_from_slice(&bytes[position..position + length]);
            (buffer, offset) = (&mut buffer[length..], offset + length);
        }
        Ok(())
    }
}
