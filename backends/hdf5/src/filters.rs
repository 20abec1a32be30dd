//! HDF5's filters, with our own codecs. The library only records which filters a dataset has.

mod pipeline;

use openpmd_codecs::zfp::Zfp;
use openpmd_codecs::{CodecError, Result, blosc, bzip2, deflate, fletcher32, shuffle, zstd};
use openpmd_core::Context;
use openpmd_core::engine::Buffer;

pub(crate) use self::pipeline::{Encoded, Pipeline, is_lossy, is_wanted};
use crate::library::Filter;

// The numbers under which the filters are registered.
const DEFLATE: i32 = 1;
pub(crate) const SHUFFLE: i32 = 2;
pub(crate) const FLETCHER32: i32 = 3;
const BZIP2: i32 = 307;
const BLOSC: i32 = 32001;
const ZFP: i32 = 32013;
const ZSTD: i32 = 32015;
const BLOSC2: i32 = 32026;

const COMPRESSORS: [i32; 6] = [DEFLATE, BZIP2, BLOSC, ZFP, ZSTD, BLOSC2];

const WRONG_LENGTH: CodecError = CodecError::Damaged("the chunk has the wrong length");

/// The filters that one chunk went through, in that order.
pub(crate) struct Applied(Vec<Filter>);

impl Applied {
    /// Bit `i` of `skipped` leaves out filter `i`.
    pub(crate) fn new(filters: &[Filter], skipped: u32) -> Self {
        let applied = filters.iter().zip(0..u32::BITS).filter(|(_, position)| skipped >> position & 1 == 0);
        Self(applied.map(|(filter, _)| filter.clone()).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether we can undo them. Of two compressors, the second would give an unknown number of bytes.
    pub(crate) fn are_known(&self) -> bool {
        let mut others = self.0.iter().filter(|filter| ![SHUFFLE, FLETCHER32].contains(&filter.number));
        others.next().is_none_or(|filter| COMPRESSORS.contains(&filter.number)) && others.next().is_none()
    }

    /// Fills `values`, which have the length of a whole chunk.
    pub(crate) fn undo(&self, context: &Context, stored: &[u8], values: &mut [u8]) -> Result<()> {
        undo_all(context, &self.0, stored, values)
    }
}

fn undo_all(context: &Context, filters: &[Filter], stored: &[u8], values: &mut [u8]) -> Result<()> {
    let Some((last, earlier)) = filters.split_last() else {
        return (stored.len() == values.len()).then(|| values.copy_from_slice(stored)).ok_or(WRONG_LENGTH);
    };
    if last.number == FLETCHER32 {
        return undo_all(context, earlier, fletcher32::verify(stored)?, values);
    } else if earlier.is_empty() {
        return undo(context, last, stored, values);
    }
    let checksums = earlier.iter().filter(|filter| filter.number == FLETCHER32).count();
    let length =
        if last.number == SHUFFLE { stored.len() } else { values.len() + checksums * fletcher32::LENGTH };
    let mut between = Buffer::new(length)?;
    undo(context, last, stored, &mut between)?;
    undo_all(context, earlier, &between, values)
}

fn undo(context: &Context, filter: &Filter, stored: &[u8], raw: &mut [u8]) -> Result<()> {
    match (filter.number, &filter.parameters[..]) {
        (SHUFFLE, _) if stored.len() != raw.len() => Err(WRONG_LENGTH),
        (SHUFFLE, &[size @ 1..=u32::MAX]) => {
            shuffle::unshuffle((size as usize).min(raw.len()), stored, raw);
            Ok(())
        }
        (DEFLATE, _) => deflate::decompress(stored, raw),
        (BZIP2, _) => bzip2::decompress(stored, raw),
        (ZSTD, _) => zstd::decompress(stored, raw),
        (BLOSC, _) => blosc::decompress(context, stored, raw),
        (BLOSC2, _) => blosc::decompress_frame(context, stored, raw),
        (ZFP, header) => Zfp::from_header_words(header)?.decompress(stored, raw).map(drop),
        _ => Err(CodecError::Damaged("a filter has invalid parameters")),
    }
}
