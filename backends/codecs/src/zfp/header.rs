//! ZFP's own header, which holds the mode, type and shape.

use zfp_rs::{ZfpBitStreamRef, ZfpBitStreamRefMut, ZfpHeaderMask};

use super::Zfp;
use crate::{CodecError, Result};

/// The versions of ZFP (1.0.1), of its stream format (5) and of H5Z-ZFP (1.1.1).
const VERSIONS: u32 = 0x1010_5111;

/// Room for the longest header, of 148 bits.
type Words = [u64; 3];

impl Zfp {
    /// A word of versions and then the header, as H5Z-ZFP keeps them with a dataset. None if a side is too
    /// long: the sides share 48 bits.
    pub fn header_words(&self) -> Option<Vec<u32>> {
        let mut words = Words::default();
        let mut stream = ZfpBitStreamRefMut::from_words(&mut words);
        let bits = stream.write_header(&self.config, &self.field, ZfpHeaderMask::FULL).ok()?;
        stream.flush();
        Some([&[VERSIONS], &bytemuck::cast_slice(&words)[..bits.div_ceil(32)]].concat())
    }

    /// The reverse of [`header_words`](Self::header_words).
    pub fn from_header_words(stored: &[u32]) -> Result<Self> {
        let (mut words, stored) = (Words::default(), stored.get(1..).unwrap_or_default());
        bytemuck::cast_slice_mut(&mut words)
            .iter_mut()
            .zip(stored)
            .for_each(|(to, from): (&mut u32, _)| *to = *from);
        let header = ZfpBitStreamRef::from_words(&words).read_header(ZfpHeaderMask::FULL).ok();
        header
            .filter(|header| header.bits_read <= 32 * stored.len())
            .and_then(|header| header.config.zip(header.metadata))
            .map(|(config, field)| Self { config, field, tolerance: config.accuracy() })
            .ok_or(CodecError::Damaged("a ZFP header is invalid"))
    }
}
