//! Laying out a dataset whose values the ranks write themselves.
//!
//! A rank writes a box run by run, since the cells between belong to others. So the layout has to give long runs.

use std::collections::BTreeMap;

use openpmd_core::engine::{View, checksum_share};
use openpmd_core::{
    Chunk, DatasetId, Datatype, Delivery, Destination, Dims, Region, RemotePiece, Result, Storage,
};

use super::Values;
use crate::grid::Grid;
use crate::ledger::hole_marker;
use crate::write::array::{Array, Layout};
use crate::write::chunking::{self, Choice};

/// Fewer bytes than this are sent to rank 0, which writes them together with their neighbours.
const MIN_DATASET: usize = 64 << 10;

/// Likewise if the average run is shorter than this: a write then costs more than sending its bytes.
const MIN_RUN: usize = 2 << 10;

/// With runs of this length, a contiguous dataset is written as fast as chunks are.
const LONG_RUN: usize = 64 << 10;

impl Values {
    /// See [`Writer::place`](openpmd_core::Writer::place).
    pub(in crate::write) fn place(
        &mut self,
        dataset: DatasetId,
        pieces: &[RemotePiece],
    ) -> Result<Option<Vec<Vec<Destination>>>> {
        let pending = &mut self.datasets[dataset];
        if pending.array.is_filtered() || pending.array.options.element_axes > 0 {
            return Ok(None);
        }
        let array = &mut pending.array;
        array.written.extend(pieces.iter().map(|RemotePiece { rank, region, receipt, .. }| Chunk {
            region: region.clone(),
            writer: Some(*rank),
            range: receipt.range,
        }));
        // The shape is final.
        array.growing_axis = None;
        let Some(choice) = choose(array) else {
            array.written.clear();
            return Ok(None);
        };
        let (Choice::Rows(side) | Choice::Tiles(side)) = &choice;
        let (grid, datatype) = (Grid::new(side.clone()), array.datatype);
        let unfilled = unfilled_chunks(array, &grid);
        pending.layout = Some(Layout::new(array, &choice, &mut self.queue)?);

        // These get the marker in every cell, before the ranks write theirs over it.
        for origin in unfilled {
            let key = (dataset, origin);
            let assembly = self.begin_assembly(&key)?;
            self.queue_chunk(&key, assembly)?;
        }
        self.queue.drain()?;

        let Some(layout) = &mut self.datasets[dataset].layout else { return Ok(None) };
        let wants_checksum = self.context.checksums;
        let mut destinations = vec![Vec::new(); pieces.len()];
        for (RemotePiece { region, .. }, destinations) in pieces.iter().zip(&mut destinations) {
            for (chunk, part) in parts(&grid, region) {
                let address = layout.place(&chunk.offset().into(), &mut self.queue)?;
                let position = address + (part.first_cell_in(&chunk) * datatype.size()) as u64;
                self.shared.insert(address, address + layout.length as u64);
                // An unfilled chunk has the checksum of markers, and this part will replace some.
                if let Some(checksum) = self.checksums.get_mut(&address) {
                    *checksum ^= share_of_markers(datatype, &chunk, &part)?;
                }
                destinations.push(Destination {
                    part: part.relative_to(region),
                    file: self.queue.file.path().into(),
                    position,
                    wants_checksum,
                    outer: grid.side.clone(),
                });
            }
        }
        Ok(Some(destinations))
    }

    /// See [`Writer::delivered`](openpmd_core::Writer::delivered).
    pub(in crate::write) fn delivered(&mut self, deliveries: &[Delivery]) {
        for delivery in deliveries {
            if let Some((&chunk, &end)) = self.shared.range(..=delivery.position).next_back() {
                *self.checksums.entry(chunk).or_default() ^=
                    checksum_share(delivery.checksum, end - delivery.end);
            }
        }
    }
}

/// What a `part` that holds hole markers adds to the checksum of its `chunk`.
fn share_of_markers(datatype: Datatype, chunk: &Region, part: &Region) -> Result<u32> {
    let (run, size) = (part.volume() / runs(part, chunk.extent()), datatype.size());
    let (marker, cells) = (hole_marker(datatype), [run]);
    let of_run = View::repeat(&marker, &cells).with_packed(|bytes| Ok(crc32fast::hash(bytes)))?;
    let following = |slab: Region| ((chunk.volume() - slab.first_cell_in(chunk) - run) * size) as u64;
    Ok(part.slabs(run).fold(0, |share, slab| share ^ checksum_share(of_run, following(slab))))
}

/// None if sending the values to rank 0 is faster.
fn choose(array: &Array) -> Option<Choice> {
    let boxes = || array.written.iter().map(|chunk| &chunk.region);
    let bytes = boxes().map(Region::volume).sum::<usize>() * array.datatype.size();
    if bytes < MIN_DATASET {
        return None;
    }
    let contiguous_runs: usize = boxes().map(|region| runs(region, &array.shape)).sum();
    // Chunks follow the boxes unless it is known that those fill the dataset.
    let choice = chunking::choose(
        array,
        contiguous_runs == array.written.len() || bytes / contiguous_runs >= LONG_RUN,
    );
    let (Choice::Rows(side) | Choice::Tiles(side)) = &choice;
    let grid = Grid::new(side.clone());
    let writes: usize =
        boxes().flat_map(|region| parts(&grid, region)).map(|(_, part)| runs(&part, side)).sum();
    (bytes / writes >= MIN_RUN).then_some(choice)
}

/// The number of separate stretches that a box takes in an array of shape `outer`.
fn runs(region: &Region, outer: &[usize]) -> usize {
    let extent = region.extent();
    extent[..(0..extent.len()).rfind(|&axis| extent[axis] != outer[axis]).unwrap_or(0)].iter().product()
}

/// Each chunk that meets a region, with the cells that they share.
fn parts(grid: &Grid, region: &Region) -> impl Iterator<Item = (Region, Region)> {
    grid.origins_in(region).filter_map(move |origin| {
        let chunk = grid.chunk(&origin);
        chunk.intersection(region).map(|part| (chunk, part))
    })
}

/// The first cells of the chunks that the disjoint written boxes meet but do not fill.
fn unfilled_chunks(array: &Array, grid: &Grid) -> Vec<Dims> {
    let mut cells = BTreeMap::<Region, usize>::new();
    for (chunk, part) in array.written.iter().flat_map(|written| parts(grid, &written.region)) {
        *cells.entry(chunk).or_default() += part.volume();
    }
    cells
        .iter()
        .filter(|&(chunk, &cells)| cells < chunk.volume())
        .map(|(chunk, _)| chunk.offset().into())
        .collect()
}
