//! The filters of a new dataset, and putting its chunks through them.

use openpmd_codecs::blosc::Blosc;
use openpmd_codecs::zfp::{Zfp, axes};
use openpmd_codecs::{CodecError, Result, bzip2, deflate, fletcher32, shuffle, zstd};
use openpmd_core::engine::Buffer;
use openpmd_core::{BloscCompressor, Codec, DatasetOptions, Datatype, Dims, ValueRange, ZfpMode};

use super::{BLOSC, BZIP2, DEFLATE, FLETCHER32, SHUFFLE, ZFP, ZSTD};
use crate::library::Filter;

/// The most axes of a ZFP stream.
const ZFP_AXES: usize = 4;

/// The versions of the Blosc filter and of its chunks.
const BLOSC_VERSIONS: [u32; 2] = [2, 2];

/// A shuffle, a compressor and a checksum, in this order. Each may be absent.
pub(crate) struct Pipeline {
    pub(crate) filters: Vec<Filter>,
    /// The size of the elements that are shuffled.
    shuffle: Option<usize>,
    compressor: Option<Compressor>,
    has_checksum: bool,
}

enum Compressor {
    Deflate(u8),
    Zstd(u8),
    Bzip2(u8),
    Blosc(Blosc, usize),
    Zfp(Zfp),
}

/// A chunk as it is stored.
pub(crate) struct Encoded {
    pub(crate) bytes: Buffer,
    /// Bit `i` is set if filter `i` was not applied.
    pub(crate) skipped_filters: u32,
    /// If something was lost, bounds of the numbers that a reader gets.
    pub(crate) lossy_range: Option<ValueRange>,
}

/// Whether a dataset gets any filter.
pub(crate) fn is_wanted(options: &DatasetOptions, datatype: Datatype) -> bool {
    options.has_fletcher32 || codec_for(options, datatype).is_some()
}

pub(crate) fn is_lossy(options: &DatasetOptions, datatype: Datatype) -> bool {
    codec_for(options, datatype).is_some_and(Codec::is_lossy)
}

/// ZFP takes only some types.
fn codec_for(options: &DatasetOptions, datatype: Datatype) -> Option<&Codec> {
    match (options.codec.as_ref()?, part_type(datatype)) {
        (codec, Datatype::F32 | Datatype::F64) => Some(codec),
        (codec, _) if codec.is_lossy() => None,
        (codec, Datatype::I32 | Datatype::U32 | Datatype::I64 | Datatype::U64) => Some(codec),
        (Codec::Zfp { .. }, _) => Some(&Codec::Deflate { level: 1, shuffle: true }),
        (codec, _) => Some(codec),
    }
}

fn part_type(datatype: Datatype) -> Datatype {
    match datatype {
        Datatype::ComplexF32 => Datatype::F32,
        Datatype::ComplexF64 => Datatype::F64,
        other => other,
    }
}

impl Pipeline {
    /// For chunks of the extent `side`, which ends with the axes of the element.
    pub(crate) fn new(options: &DatasetOptions, datatype: Datatype, side: &[usize]) -> Result<Self> {
        let bytes_from = |axis: usize| side[axis..].iter().product::<usize>() * datatype.size();
        let codec = codec_for(options, datatype);
        // The library insists on the size of the whole element.
        let shuffle =
            matches!(codec, Some(Codec::Deflate { shuffle: true, .. } | Codec::Zstd { shuffle: true, .. }))
                .then(|| bytes_from(side.len() - options.element_axes));
        let compressor = codec.map(|codec| Compressor::new(codec, datatype, side)).transpose()?;
        let (compressor, compression) = compressor.unzip();
        let filters = [
            shuffle.map(|size| Filter::new(SHUFFLE, [size as u32])),
            compression,
            options.has_fletcher32.then(|| Filter::new(FLETCHER32, [])),
        ];
        let filters = filters.into_iter().flatten().collect();
        Ok(Self { filters, shuffle, compressor, has_checksum: options.has_fletcher32 })
    }

    /// A chunk skips the shuffle and the compressor if it does not shrink, if ZFP cannot keep its promises for
    /// it, or unless it `may_compress`.
    pub(crate) fn encode(&self, values: &[u8], may_compress: bool) -> Result<Encoded> {
        let mut out = Buffer::new(values.len())?;
        let compressed = match (self.compressor.as_ref().filter(|_| may_compress), self.shuffle) {
            (None, _) => None,
            (Some(compressor), None) => compressor.compress(values, &mut out)?,
            (Some(compressor), Some(size)) => {
                let mut planes = Buffer::new(values.len())?;
                shuffle::shuffle(size, values, &mut planes);
                compressor.compress(&planes, &mut out)?
            }
        };
        let (payload, skipped_filters, lossy_range) = match compressed {
            Some((length, range)) if length < values.len() => (&out[..length], 0, range),
            _ => (values, (1 << (self.filters.len() - usize::from(self.has_checksum))) - 1, None),
        };
        let mut bytes = Buffer::new(payload.len() + usize::from(self.has_checksum) * fletcher32::LENGTH)?;
        let (start, end) = bytes.split_at_mut(payload.len());
        start.copy_from_slice(payload);
        if self.has_checksum {
            end.copy_from_slice(&fletcher32::checksum(payload));
        }
        Ok(Encoded { bytes, skipped_filters, lossy_range })
    }
}

impl Compressor {
    /// With the filter as its plugin would record it.
    fn new(codec: &Codec, datatype: Datatype, side: &[usize]) -> Result<(Self, Filter)> {
        Ok(match *codec {
            Codec::Deflate { level, .. } => (Self::Deflate(level), Filter::new(DEFLATE, [level.into()])),
            Codec::Zstd { level, .. } => (Self::Zstd(level), Filter::new(ZSTD, [level.into()])),
            Codec::Bzip2 { level } => (Self::Bzip2(level), Filter::new(BZIP2, [level.into()])),
            Codec::Blosc { compressor, level, shuffle } => {
                let code = match compressor {
                    BloscCompressor::BloscLz => 0,
                    BloscCompressor::Lz4 => 1,
                    BloscCompressor::Zlib => 4,
                    BloscCompressor::Zstd => 5,
                };
                let (width, cells) = (datatype.size(), side.iter().product::<usize>());
                let settings = [width as u32, (cells * width) as u32, level.into(), shuffle as u32, code];
                let filter = Filter::new(BLOSC, [&BLOSC_VERSIONS[..], &settings].concat());
                (Self::Blosc(Blosc::new(compressor, level, shuffle), width), filter)
            }
            Codec::Zfp { mode, ref correlated_axes } => {
                let (zfp, header) = zfp_stream(mode, correlated_axes.as_deref(), datatype, side)?;
                (Self::Zfp(zfp), Filter::new(ZFP, header))
            }
            _ => return Err(CodecError::Lacking(format!("an HDF5 filter for {codec:?}"))),
        })
    }

    /// The length, and the range if something was lost.
    fn compress(&self, raw: &[u8], out: &mut [u8]) -> Result<Option<(usize, Option<ValueRange>)>> {
        let length = match *self {
            Self::Deflate(level) => deflate::compress(level, raw, out),
            Self::Zstd(level) => zstd::compress(level, raw, out),
            Self::Bzip2(level) => bzip2::compress(level, raw, out),
            Self::Blosc(blosc, size) => blosc.compress(size, raw, out)?,
            Self::Zfp(zfp) => return Ok(zfp.compress(raw, out)?.map(|made| (made.length, made.range))),
        };
        Ok(length.map(|length| (length, None)))
    }
}

/// H5Z-ZFP decodes a chunk as one packed array, whose type and shape it takes from this header alone. So what lies
/// side by side in a chunk cannot get a stream of its own, but it can get an axis: the parts of complex numbers do,
/// and so does each run of axes that are not correlated.
fn zfp_stream(
    mode: ZfpMode,
    correlated: Option<&[usize]>,
    datatype: Datatype,
    side: &[usize],
) -> Result<(Zfp, Vec<u32>)> {
    let is_correlated = |axis| correlated.is_none_or(|axes| axes.contains(&axis));
    let mut kinds: Vec<_> =
        side.iter().enumerate().map(|(axis, &side)| (side, is_correlated(axis))).collect();
    kinds.extend(datatype.is_complex().then_some((2, false)));
    kinds.retain(|&(side, _)| side > 1);
    let runs = kinds.chunk_by(|a, b| !a.1 && !b.1);
    let sides: Dims = runs.map(|run| run.iter().map(|&(side, _)| side).product()).collect();
    let mode = match mode {
        // ZFP would spend as many bits again on padding the two parts to four.
        ZfpMode::Rate(bits) if datatype.is_complex() && sides.last() == Some(&2) => ZfpMode::Rate(bits / 2.0),
        mode => mode,
    };
    // The fewer the axes, the longer the sides that the header can hold.
    for rank in (1..=ZFP_AXES).rev() {
        let zfp = Zfp::new(mode, part_type(datatype), &axes::merged(sides.iter().copied(), rank))?;
        if let Some(header) = zfp.header_words() {
            return Ok((zfp, header));
        }
    }
    Err(CodecError::Lacking(format!("a ZFP header for {mode:?} and chunks of {side:?}")))
}
