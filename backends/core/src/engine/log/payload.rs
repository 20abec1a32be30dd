//! What a block log appends: values, and perhaps a way to encode them.

use std::sync::Arc;

use crate::engine::{Summary, View};
use crate::{Result, ValueRange};

/// Compresses, or otherwise encodes, the blocks of a dataset.
pub trait Encoder: Send + Sync {
    /// The most bytes that encoding adds to a block.
    fn overhead(&self) -> usize;

    /// Encodes packed, aligned `values` to the start of `out`, which is longer by the overhead.
    fn encode(&self, extent: &[usize], values: &[u8], out: &mut [u8]) -> Result<Encoded>;
}

/// What an [`Encoder`] made of a block.
#[derive(Clone, Copy, Debug)]
pub struct Encoded {
    /// The number of bytes.
    pub length: usize,
    /// If readers get other values than were given, their bounds.
    pub range: Option<ValueRange>,
}

/// One block to append. One with an encoder is a single task, so keep it to a few megabytes.
#[derive(Clone)]
pub struct Payload<'a> {
    /// The values, at any strides.
    pub values: View<'a>,
    /// What turns them into the stored bytes; none if they are stored as they are.
    pub encoder: Option<Arc<dyn Encoder>>,
}

impl<'a> From<View<'a>> for Payload<'a> {
    fn from(values: View<'a>) -> Self {
        Self { values, encoder: None }
    }
}

impl Payload<'_> {
    /// The most bytes that it takes when stored.
    pub(super) fn capacity(&self) -> usize {
        self.values.packed_length() + self.encoder.as_ref().map_or(0, |encoder| encoder.overhead())
    }

    /// Puts the stored bytes at the start of `out`, and gives their number and the range that readers get.
    pub(super) fn encode(&self, out: &mut [u8]) -> Result<(usize, Option<ValueRange>)> {
        let out = &mut out[..self.capacity()];
        self.values.with_packed(|values| {
            let encoded = if let Some(encoder) = &self.encoder {
                encoder.encode(self.values.extent(), values, out)?
            } else {
                out.copy_from_slice(values);
                Encoded { length: values.len(), range: None }
            };
            let range = encoded.range.or_else(|| Summary::of(self.values.datatype(), values, false).range);
            Ok((encoded.length, range))
        })
    }
}
