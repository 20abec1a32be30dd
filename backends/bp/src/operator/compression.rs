//! Writing the blocks of an array with an operator.

use std::path::Path;
use std::sync::Arc;

use openpmd_codecs::blosc::Blosc;
use openpmd_core::engine::{Encoded, Encoder, Payload};
use openpmd_core::{Codec, DatasetSpec, Datatype, Piece, Region, Result, ZfpMode};

use super::tiles::tiles;
use super::{NULL, SIZED_HEADER, blosc, bzip2, frame, sized_header, zfp};

/// Fewer bytes than this are not worth a header, and every header is shorter.
const MIN_LENGTH: usize = 128;

/// How the blocks of one array are stored.
pub(crate) struct Compression {
    path: String,
    datatype: Datatype,
    method: Method,
    correlated_axes: Option<Vec<usize>>,
}

#[derive(Clone, Copy)]
enum Method {
    Null,
    Blosc(Blosc),
    Bzip2(u8),
    Zfp(ZfpMode),
}

impl Method {
    fn of(spec: &DatasetSpec<'_>) -> Option<Self> {
        match spec.options.codec.as_ref()? {
            // ADIOS2's parameters cannot select ZFP's reversible mode.
            Codec::Zfp { mode: ZfpMode::Reversible, .. } => Blosc::of(&Codec::BLOSC_ZSTD).map(Self::Blosc),
            Codec::Zfp { mode, .. } => zfp::suits(spec.datatype).then_some(Self::Zfp(*mode)),
            Codec::Bzip2 { level } => Some(Self::Bzip2(*level)),
            codec => Blosc::of(codec).map(Self::Blosc),
        }
    }
}

impl Compression {
    /// Whether the dataset has a codec that applies to its type.
    pub(crate) fn is_wanted(spec: &DatasetSpec<'_>) -> bool {
        Method::of(spec).is_some()
    }

    /// For an array with an operator. If none is wanted now, its blocks get the null operator.
    pub(crate) fn new(spec: &DatasetSpec<'_>) -> Arc<Self> {
        let method = Method::of(spec).unwrap_or(Method::Null);
        let correlated_axes = match (&spec.options.codec, method) {
            (Some(Codec::Zfp { correlated_axes, .. }), Method::Zfp(_)) => correlated_axes.clone(),
            _ => None,
        };
        Arc::new(Self { path: spec.path.into(), datatype: spec.datatype, method, correlated_axes })
    }

    /// The same, or a lossless way if this one is not.
    pub(crate) fn lossless(&self) -> Arc<Self> {
        let method = match self.method {
            Method::Zfp(_) => Blosc::of(&Codec::BLOSC_ZSTD).map_or(Method::Null, Method::Blosc),
            method => method,
        };
        Arc::new(Self { path: self.path.clone(), datatype: self.datatype, method, correlated_axes: None })
    }

    /// The blocks that a store becomes: its tiles if it is compressed, and otherwise itself.
    pub(crate) fn blocks<'a>(
        compression: Option<&Arc<Self>>,
        piece: &Piece<'a>,
        mut add: impl FnMut(Region, Payload<'a>),
    ) {
        let Some(compression) = compression else {
            return add(Region::new(&piece.offset, piece.values.extent()), piece.values.clone().into());
        };
        for tile in tiles(piece.values.extent(), compression.correlated_axes.as_deref()) {
            let place =
                tile.ranges().zip(&piece.offset).map(|(range, shift)| range.start + shift..range.end + shift);
            add(
                place.collect(),
                Payload { values: piece.values.part(&tile), encoder: Some(compression.clone()) },
            );
        }
    }

    fn compress(
        &self,
        extent: &[usize],
        values: &[u8],
        out: &mut [u8],
    ) -> openpmd_codecs::Result<Option<Encoded>> {
        let length = match self.method {
            _ if values.len() < MIN_LENGTH => None,
            Method::Null => None,
            Method::Blosc(settings) => blosc::compress(settings, self.datatype.size(), values, out)?,
            Method::Bzip2(level) => bzip2::compress(level, values, out),
            Method::Zfp(mode) => return zfp::compress(mode, self.datatype, extent, values, out),
        };
        Ok(length.map(|length| Encoded { length, range: None }))
    }
}

impl Encoder for Compression {
    fn overhead(&self) -> usize {
        SIZED_HEADER
    }

    fn encode(&self, extent: &[usize], values: &[u8], out: &mut [u8]) -> Result<Encoded> {
        let compressed = self.compress(extent, values, &mut out[..values.len()]);
        Ok(compressed.map_err(|error| error.at(Path::new("(memory)"), &self.path))?.unwrap_or_else(|| {
            out[SIZED_HEADER..].copy_from_slice(values);
            Encoded { length: frame(&sized_header(NULL, values.len()), values.len(), out), range: None }
        }))
    }
}
