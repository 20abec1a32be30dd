//! ZFP, as a bare bit stream for one packed array of one to four axes.

pub mod axes;
mod fidelity;
mod header;
mod volume;

use bytemuck::Pod;
use openpmd_core::engine::{Buffer, ViewMut};
use openpmd_core::{Datatype, ValueRange, ZfpMode, volume};
use zfp_rs::{
    ZfpBitStreamRef, ZfpBitStreamRefMut, ZfpConfig, ZfpDimensionality, ZfpField, ZfpFieldMetadata,
    ZfpFieldMut, ZfpScalar, ZfpScalarType, ZfpStreamAlignment,
};

use crate::error::ensure;
use crate::{CodecError, Result};

/// A stream is made of words of this many bytes.
const WORD: usize = 8;

/// The mode, type and shape of a stream, none of which it holds itself.
#[derive(Clone, Copy, Debug)]
pub struct Zfp {
    config: ZfpConfig,
    field: ZfpFieldMetadata,
    /// The greatest error that is promised.
    tolerance: Option<f64>,
}

/// What [`Zfp::compress`] made.
#[derive(Clone, Copy, Debug)]
pub struct Compressed {
    /// The bytes of the stream, a multiple of 8.
    pub length: usize,
    /// For floats in a lossy mode, bounds of the values that the stream gives.
    pub range: Option<ValueRange>,
}

/// Calls a generic function with the Rust type of a ZFP type.
macro_rules! with_scalar {
    ($scalar:expr, $function:ident($($argument:expr),*)) => {
        match $scalar {
            ZfpScalarType::I32 => $function::<i32>($($argument),*),
            ZfpScalarType::I64 => $function::<i64>($($argument),*),
            ZfpScalarType::F32 => $function::<f32>($($argument),*),
            ZfpScalarType::F64 => $function::<f64>($($argument),*),
        }
    };
}

impl Zfp {
    /// For a C-order array. Axes of one cell do not count. Unsigned integers are taken as signed.
    pub fn new(mode: ZfpMode, datatype: Datatype, extent: &[usize]) -> Result<Self> {
        let scalar_type = match datatype {
            Datatype::I32 | Datatype::U32 => ZfpScalarType::I32,
            Datatype::I64 | Datatype::U64 => ZfpScalarType::I64,
            Datatype::F32 => ZfpScalarType::F32,
            Datatype::F64 => ZfpScalarType::F64,
            _ => return Err(CodecError::Lacking(format!("ZFP for {datatype}"))),
        };
        let bytes = volume(extent).and_then(|cells| cells.checked_mul(datatype.size()));
        ensure(bytes.is_some_and(|bytes| bytes > 0), "a ZFP array is empty or too large")?;
        // ZFP lists the fastest axis first.
        let sides: Vec<usize> = extent.iter().rev().copied().filter(|&side| side != 1).collect();
        let axes = ZfpDimensionality::try_from(sides.len().max(1) as u32)
            .map_err(|_| CodecError::Lacking("ZFP for more than four axes".into()))?;
        let mut dims = [1, 0, 0, 0];
        dims[..sides.len()].copy_from_slice(&sides);
        let config = match mode {
            ZfpMode::Accuracy(error) => ZfpConfig::fixed_accuracy(error),
            ZfpMode::Precision(bits) => ZfpConfig::fixed_precision(bits),
            ZfpMode::Rate(bits) => {
                ZfpConfig::fixed_rate(bits, scalar_type, axes, ZfpStreamAlignment::Unaligned)
                    .map_err(|_| CodecError::Damaged("a ZFP rate is out of range"))?
            }
            ZfpMode::Reversible => ZfpConfig::reversible(),
        };
        let tolerance = if let ZfpMode::Accuracy(error) = mode { Some(error) } else { None };
        Ok(Self { config, field: ZfpFieldMetadata { scalar_type, dims }, tolerance })
    }

    /// The type of the values.
    pub fn datatype(&self) -> Datatype {
        match self.field.scalar_type {
            ZfpScalarType::I32 => Datatype::I32,
            ZfpScalarType::I64 => Datatype::I64,
            ZfpScalarType::F32 => Datatype::F32,
            ZfpScalarType::F64 => Datatype::F64,
        }
    }

    /// The number of bytes that the values take.
    pub fn raw_length(&self) -> usize {
        self.sides().product::<usize>() * self.datatype().size()
    }

    /// Compresses packed values, which are aligned for their type.
    ///
    /// None also where the values have to be stored exactly, because a lossy mode would not keep its
    /// promise: there is a NaN or an infinity, an accuracy would be missed, or they are integers.
    pub fn compress(&self, values: &[u8], out: &mut [u8]) -> Result<Option<Compressed>> {
        self.check_length(values)?;
        if self.config == ZfpConfig::reversible() {
            return Ok(self.encode(values, out)?.map(|length| Compressed { length, range: None }));
        }
        fidelity::compress_lossily(self, values, out)
    }

    /// Fills `values`, which are aligned for their type, and gives the number of 8-byte words that were used.
    /// The last word of the stream may be partial.
    pub fn decompress(&self, stored: &[u8], values: &mut [u8]) -> Result<usize> {
        self.check_length(values)?;
        if let Some(shape) = volume::shape(self)
            && let Some(words) =
                self.decompress_in_place(stored, &mut ViewMut::from_bytes(values, self.datatype(), &shape))?
        {
            return Ok(words);
        }
        self.with_words(stored, |words| with_scalar!(self.field.scalar_type, decode(self, words, values)))
    }

    /// The same for a box of a larger array. None, with nothing done, unless it is a volume of floats in the
    /// stream's shape, and the mode is accuracy or precision.
    pub fn decompress_in_place(&self, stored: &[u8], values: &mut ViewMut<'_>) -> Result<Option<usize>> {
        match self.field.scalar_type {
            ZfpScalarType::F32 => self.decompress_volume::<f32>(stored, values),
            ZfpScalarType::F64 => self.decompress_volume::<f64>(stored, values),
            ZfpScalarType::I32 | ZfpScalarType::I64 => Ok(None),
        }
    }

    fn decompress_volume<T: volume::Float>(
        &self,
        stored: &[u8],
        values: &mut ViewMut<'_>,
    ) -> Result<Option<usize>> {
        let values = values
            .as_volume::<T>()
            .filter(|values| volume::shape(self).is_some_and(|shape| values.shape() == shape));
        values.map(|values| self.with_words(stored, |words| volume::decode(self, words, values))).transpose()
    }

    /// `decode` gives the number of bytes that it has used.
    fn with_words(&self, stored: &[u8], decode: impl FnOnce(&[u64]) -> Option<usize>) -> Result<usize> {
        let blocks: usize = self.sides().map(|side| side.div_ceil(4)).product();
        ensure(blocks.div_ceil(8) <= stored.len(), CUT_SHORT)?;
        let mut words = Buffer::new(stored.len().next_multiple_of(WORD))?;
        words[..stored.len()].copy_from_slice(stored);
        words[stored.len()..].fill(0);
        decode(bytemuck::cast_slice(&words))
            .filter(|&length| length <= words.len())
            .map(|length| length / WORD)
            .ok_or(CodecError::Damaged(CUT_SHORT))
    }

    fn encode(&self, values: &[u8], out: &mut [u8]) -> Result<Option<usize>> {
        let mut words = Buffer::new(out.len() - out.len() % WORD)?;
        let length =
            with_scalar!(self.field.scalar_type, encode(self, values, bytemuck::cast_slice_mut(&mut words)));
        Ok(length.inspect(|&length| out[..length].copy_from_slice(&words[..length])))
    }

    fn sides(&self) -> impl Iterator<Item = usize> {
        self.field.dims.into_iter().filter(|&side| side > 0)
    }

    fn check_length(&self, values: &[u8]) -> Result<()> {
        ensure(values.len() == self.raw_length(), "a ZFP array holds the wrong number of bytes")
    }
}

const CUT_SHORT: &str = "a ZFP stream is cut short";

fn encode<T: ZfpScalar + Pod>(zfp: &Zfp, values: &[u8], words: &mut [u64]) -> Option<usize> {
    let field = ZfpField::new(bytemuck::cast_slice::<u8, T>(values), zfp.field.dims).ok()?;
    ZfpBitStreamRefMut::from_words(words).compress(&zfp.config, &field).ok()
}

fn decode<T: ZfpScalar + Pod>(zfp: &Zfp, words: &[u64], values: &mut [u8]) -> Option<usize> {
    let mut field = ZfpFieldMut::new(bytemuck::cast_slice_mut::<u8, T>(values), zfp.field.dims).ok()?;
    ZfpBitStreamRef::from_words(words).decompress(&zfp.config, &mut field).ok()
}
