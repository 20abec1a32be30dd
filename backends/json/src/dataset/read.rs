//! Builds the block table of a dataset. Only its text tells its shape, so all of it is parsed.

use std::sync::Arc;

use openpmd_core::engine::{self, Summary, View};
use openpmd_core::{Block, Chunk, Dataset, Datatype, Error, Region, Result, ValueRange};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::boxes::{self, Array, Window};
use super::exact::{Exact, ExactChunk, Run};
use crate::cells::{Cells, Fault};
use crate::document::{Document, Object};
use crate::syntax::Syntax;
use crate::{keys, types};

pub(crate) fn read(document: &Document, object: &Object, path: &str) -> Result<Dataset> {
    let damaged = |reason: &str| Error::damaged(&document.path, path, reason);
    let name = object.value(keys::DATATYPE).and_then(|name| name.as_str());
    let name = name.ok_or_else(|| damaged("it has data, but no string as its datatype"))?;
    let datatype = types::parse(name, document.has_narrow_long).map_err(|reason| damaged(&reason))?;
    let Some(text) = document.text_of(object, keys::DATA) else {
        let extent =
            object.value(keys::EXTENT).and_then(|extent| with_integers::<Vec<usize>>(extent.clone()).ok());
        let extent =
            extent.ok_or_else(|| damaged("it has neither data nor a list of lengths as its extent"))?;
        return Dataset::new(path.into(), datatype, extent.into(), Vec::new());
    };
    let mut cells = Cells::parse(text, datatype, document.syntax).map_err(|Fault { position, reason }| {
        damaged(&format!("{reason}{}", document.place_of(text, position)))
    })?;
    if cells.shape.is_empty() {
        return Err(damaged(&format!("its data is no array{}", document.place_of(text, 0))));
    }

    let exact =
        document.text_of(object, keys::EXACT).map(|text| serde_json::from_str(text).and_then(with_integers));
    let mut exact: Option<Exact> = exact.transpose().map_err(|error| {
        damaged(&format!("{} is malformed ({error}); delete it to read the data as shown", keys::EXACT))
    })?;
    if let Some(datatype) = exact.as_ref().and_then(|exact| exact.datatype_for(&cells)) {
        cells.datatype = datatype;
    } else if let Some(stale) = exact.take() {
        tracing::warn!(
            "{path} in {} was edited, so it is read as its text shows it",
            document.path.display()
        );
        if document.syntax == Syntax::Toml {
            keep_holes(&stale, &mut cells);
        }
    }
    let mut bytes = cells.to_bytes().map_err(|cell| {
        damaged(&format!("value number {cell}, counted from 0, does not fit in {}", cells.datatype))
    })?;
    let cell_size = cells.datatype.size();
    for Run(first, count, value) in exact.iter().flat_map(|exact| &exact.cells) {
        let run = &mut bytes[first * cell_size..][..count * cell_size];
        run.chunks_exact_mut(cell_size).for_each(|cell| cell.copy_from_slice(value));
    }

    let array = Array { file: document.path.clone(), whole: Region::whole(&cells.shape), cell_size, bytes };
    let chunks = chunks(&array, &cells, exact.as_ref())?;
    let array = Arc::new(array);
    let blocks = chunks.into_iter().map(|chunk| {
        let window = Window { array: array.clone(), region: chunk.region.clone() };
        Block {
            chunk,
            offset: 0,
            length: window.length(),
            storage: Arc::new(window),
            decoder: None,
            checksum: None,
        }
    });
    Dataset::new(path.into(), cells.datatype, cells.shape, blocks.collect())
}

/// Some programs save every number with a decimal point.
fn with_integers<T: DeserializeOwned>(mut value: Value) -> serde_json::Result<T> {
    fn mend(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(mend),
            Value::Object(members) => members.values_mut().for_each(mend),
            _ => {
                if let Some(number) =
                    value.as_f64().filter(|&number| value.is_f64() && number == number as u64 as f64)
                {
                    *value = (number as u64).into();
                }
            }
        }
    }
    mend(&mut value);
    serde_json::from_value(value)
}

fn written(exact: &Exact) -> Vec<Region> {
    exact.chunks.iter().filter_map(ExactChunk::region).collect()
}

/// An edit elsewhere must not turn TOML's filler into data: a hole stays one until it gets another value.
fn keep_holes(stale: &Exact, cells: &mut Cells) {
    let known = Region::whole(&cells.shape).intersection(&Region::whole(&stale.shape));
    let Some(known) = known.filter(|_| stale.shape.len() == cells.shape.len()) else { return };
    for cell in boxes::uncovered(&known, &written(stale).iter().collect::<Vec<_>>(), &cells.shape)
        .into_iter()
        .flatten()
    {
        cells.is_present[cell] = !cells.holds_filler(cell);
    }
}

fn chunks(array: &Array, cells: &Cells, exact: Option<&Exact>) -> Result<Vec<Chunk>> {
    let regions = exact.map_or_else(|| boxes::covering(&cells.is_present, &cells.shape), written);
    let mut filled: Vec<&Region> = regions.iter().collect();
    filled.retain(|region| !region.is_empty());
    let recorded = exact.filter(|_| engine::overlap(&filled));
    let chunks =
        regions.into_iter().enumerate().filter(|(_, region)| !region.is_empty()).map(|(number, region)| {
            let range = match recorded {
                Some(exact) => exact.chunks[number].range(cells.datatype),
                None => range_of(array, cells.datatype, &region)?,
            };
            Ok(Chunk { region, writer: exact.map(|exact| exact.chunks[number].writer), range })
        });
    chunks.collect()
}

fn range_of(array: &Array, datatype: Datatype, region: &Region) -> Result<Option<ValueRange>> {
    let shape = array.whole.extent();
    View::from_bytes(&array.bytes, datatype, shape, shape)
        .part(region)
        .with_packed(|bytes| Ok(Summary::of(datatype, bytes, false).range))
}
