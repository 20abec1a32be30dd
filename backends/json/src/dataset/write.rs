//! A dataset of the commit in progress. Its text depends on its final shape, so its pieces wait in memory.

use std::borrow::Cow;

use openpmd_core::engine::{self, Summary, View};
use openpmd_core::{
    Context, DatasetSpec, Datatype, Dims, Error, Piece, Region, Result, Scalar, ValueRange, volume,
};

use super::boxes;
use super::exact::{Exact, ExactChunk, Run};
use crate::cells::Cells;
use crate::syntax::{Syntax, list, quoted};
use crate::{keys, types};

/// Holes take space in text too, so the limit is on the shape.
const MAX_CELLS: usize = 1 << 27;

pub(crate) struct PendingDataset {
    path: String,
    datatype: Datatype,
    shape: Dims,
    is_template: bool,
    /// Each box with its packed values. A template drops the values.
    pieces: Vec<(Region, Vec<u8>)>,
    /// The rank that each piece came from.
    writers: Vec<u32>,
}

impl PendingDataset {
    pub(crate) fn new(spec: &DatasetSpec<'_>) -> Result<Self> {
        let mut dataset = Self {
            path: spec.path.into(),
            datatype: spec.datatype,
            shape: Dims::new(),
            is_template: spec.options.is_template,
            pieces: Vec::new(),
            writers: Vec::new(),
        };
        dataset.resize(spec.shape)?;
        Ok(dataset)
    }

    pub(crate) fn resize(&mut self, shape: &[usize]) -> Result<()> {
        if !self.is_template && volume(shape).is_none_or(|cells| cells > MAX_CELLS) {
            let reason = format_args!(
                "a JSON or TOML dataset has at most {MAX_CELLS} cells, unlike {shape:?}; use BP, HDF5 or a template"
            );
            return Err(Error::unsupported(&self.path, reason));
        }
        self.shape = Dims::from_slice(shape);
        Ok(())
    }

    pub(crate) fn store(&mut self, Piece { offset, values, rank, .. }: &Piece<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        if !self.is_template {
            bytes = self.zeroed(values.packed_length())?;
            values.pack_into(&mut bytes);
        }
        self.pieces.push((Region::new(offset, values.extent()), bytes));
        self.writers.push(*rank);
        Ok(())
    }

    fn zeroed(&self, length: usize) -> Result<Vec<u8>> {
        engine::zeroed(length).ok_or_else(|| Error::too_large(&self.path, &self.shape))
    }

    pub(crate) fn ranges(&self) -> Result<Vec<Option<ValueRange>>> {
        let range = |(region, bytes): &(Region, Vec<u8>)| {
            if self.is_template {
                return Ok(None);
            }
            View::from_bytes(bytes, self.datatype, region.extent(), region.extent())
                .with_packed(|bytes| Ok(Summary::of(self.datatype, bytes, false).range))
        };
        self.pieces.iter().map(range).collect()
    }

    /// Prints the dataset's members, with `separator` between them.
    pub(crate) fn print(
        &self,
        syntax: Syntax,
        separator: char,
        context: &Context,
        out: &mut String,
    ) -> Result<()> {
        syntax.key(keys::DATATYPE, out);
        out.push_str(&quoted(types::name(self.datatype)));
        out.push(separator);
        if self.is_template {
            syntax.key(keys::EXTENT, out);
            out.push_str(&list(&self.shape));
            return Ok(());
        }
        let (cells, exact) = self.assemble(syntax)?;
        syntax.key(keys::DATA, out);
        cells.print_on_all_cores(syntax, context, out)?;
        out.push(separator);
        syntax.key(keys::EXACT, out);
        out.push_str(&exact.to_text(syntax));
        Ok(())
    }

    fn assemble(&self, syntax: Syntax) -> Result<(Cells, Exact)> {
        let (whole, bytes) = (Region::whole(&self.shape), self.whole_array()?);
        let (mut cells, inexact) = Cells::of(self.datatype, self.shape.clone(), &bytes, syntax);
        let regions: Vec<&Region> = self.pieces.iter().map(|(region, _)| region).collect();
        for row in boxes::uncovered(&whole, &regions, &self.shape) {
            cells.blank(row, syntax);
        }

        let mut runs = Vec::<Run>::new();
        for cell in inexact {
            let value = Scalar::from_bytes(self.datatype, &bytes[cell * self.datatype.size()..]);
            match runs.last_mut() {
                Some(Run(first, count, bytes)) if *first + *count == cell && bytes == value.as_bytes() => {
                    *count += 1
                }
                _ => runs.push(Run(cell, 1, value.as_bytes().into())),
            }
        }
        let ranges = if engine::overlap(&regions) { self.ranges()? } else { vec![None; regions.len()] };
        let mut exact = Exact {
            element: self.datatype.name().into(),
            shape: self.shape.to_vec(),
            chunks: regions
                .iter()
                .zip(ranges)
                .zip(&self.writers)
                .map(|((region, range), &writer)| ExactChunk::new(region, writer, range))
                .collect(),
            cells: runs,
            checksum: 0,
        };
        exact.checksum = exact.checksum_with(&cells);
        Ok((cells, exact))
    }

    /// The packed values of all cells, with 0 in the holes.
    fn whole_array(&self) -> Result<Cow<'_, [u8]>> {
        let (whole, size) = (Region::whole(&self.shape), self.datatype.size());
        if let Some((_, bytes)) = self.pieces.last().filter(|(region, _)| *region == whole) {
            return Ok(bytes.into());
        }
        let mut array = self.zeroed(whole.volume() * size)?;
        for (region, bytes) in &self.pieces {
            View::from_bytes(bytes, self.datatype, region.extent(), region.extent())
                .place_into(&mut array[region.first_cell_in(&whole) * size..], &self.shape);
        }
        Ok(array.into())
    }
}
