//! The side key of a dataset: what its nested arrays cannot say.

use openpmd_core::{Datatype, Region, Scalar, ValueRange};
use serde::Deserialize;

use crate::cells::Cells;
use crate::syntax::{Syntax, list, quoted};
use crate::types;

#[derive(Deserialize)]
pub(super) struct Exact {
    /// The element type, by its name in this library.
    pub(super) element: String,
    pub(super) shape: Vec<usize>,
    /// The written boxes, in the order of writing.
    pub(super) chunks: Vec<ExactChunk>,
    /// The cells that are `null` or rounded in the arrays.
    pub(super) cells: Vec<Run>,
    /// Of the above and of the values that the arrays show, however they are spelt.
    pub(super) checksum: u32,
}

#[derive(Deserialize)]
pub(super) struct ExactChunk {
    offset: Vec<usize>,
    extent: Vec<usize>,
    pub(super) writer: u32,
    /// The bytes of the least and the greatest value, if chunks overlap. Otherwise the arrays tell.
    #[serde(default, with = "hex")]
    range: Vec<u8>,
}

/// The first cell in C order, the number of cells, and the bytes that each of them holds.
#[derive(Deserialize)]
pub(super) struct Run(pub(super) usize, pub(super) usize, #[serde(with = "hex")] pub(super) Vec<u8>);

impl ExactChunk {
    pub(super) fn new(region: &Region, writer: u32, range: Option<ValueRange>) -> Self {
        let range = range.map(|range| [range.min().as_bytes(), range.max().as_bytes()].concat());
        Self {
            offset: region.offset().into(),
            extent: region.extent().into(),
            writer,
            range: range.unwrap_or_default(),
        }
    }

    pub(super) fn region(&self) -> Option<Region> {
        (self.offset.len() == self.extent.len()).then(|| Region::new(&self.offset, &self.extent))
    }

    pub(super) fn range(&self, datatype: Datatype) -> Option<ValueRange> {
        let (min, max) = self.range.split_at_checked(datatype.size()).filter(|(a, b)| a.len() == b.len())?;
        ValueRange::new(Scalar::from_bytes(datatype, min), Scalar::from_bytes(datatype, max))
    }
}

impl Exact {
    pub(super) fn checksum_with(&self, cells: &Cells) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.element.as_bytes());
        hasher.update(bytemuck::cast_slice(&self.shape));
        for ExactChunk { offset, extent, writer, range } in &self.chunks {
            hasher.update(bytemuck::cast_slice(offset));
            hasher.update(bytemuck::cast_slice(extent));
            hasher.update(&u64::from(*writer).to_le_bytes());
            hasher.update(range);
        }
        for Run(first, count, bytes) in &self.cells {
            hasher.update(bytemuck::cast_slice(&[*first, *count]));
            hasher.update(bytes);
        }
        hasher.update(bytemuck::cast_slice(&cells.words));
        hasher.update(bytemuck::cast_slice(&cells.is_present));
        hasher.finalize()
    }

    /// The element type, if this was written for just these cells.
    pub(super) fn datatype_for(&self, cells: &Cells) -> Option<Datatype> {
        let datatype = Datatype::from_name(&self.element)?;
        let mut end = 0;
        let is_in_order = |Run(first, count, bytes): &Run| {
            let follows = *first >= end;
            end = first.saturating_add(*count);
            follows && end <= cells.is_present.len() && bytes.len() == datatype.size()
        };
        let is_within = |region: Region| region.is_within(&cells.shape);
        let holds = types::stored(datatype) == cells.datatype
            && self.shape == *cells.shape
            && self.chunks.iter().all(|chunk| chunk.region().is_some_and(is_within))
            && self.cells.iter().all(is_in_order)
            // A fuzzer cannot compute checksums.
            && (cfg!(fuzzing) || self.checksum == self.checksum_with(cells));
        holds.then_some(datatype)
    }

    pub(super) fn to_text(&self, syntax: Syntax) -> String {
        let chunks = self.chunks.iter().map(|ExactChunk { offset, extent, writer, range }| {
            let (offset, extent, bounds) = (list(offset), list(extent), quoted(&hex::encode(range)));
            let members = [
                ("offset", &*offset),
                ("extent", &extent),
                ("writer", &writer.to_string()),
                ("range", &bounds),
            ];
            syntax.object(&members[..if range.is_empty() { 3 } else { 4 }])
        });
        let runs = self.cells.iter().map(|run| format!("[{},{},\"{}\"]", run.0, run.1, hex::encode(&run.2)));
        syntax.object(&[
            ("element", &quoted(&self.element)),
            ("shape", &list(&self.shape)),
            ("chunks", &list(chunks)),
            ("cells", &list(runs)),
            ("checksum", &self.checksum.to_string()),
        ])
    }
}
