//! The choice of compression. Each backend stores it in the form that its format's other readers decode.

/// A way to compress a dataset.
#[derive(Clone, Debug, PartialEq, borsh::BorshSerialize, borsh::BorshDeserialize)]
#[non_exhaustive]
pub enum Codec {
    /// Blosc: a shuffle, then a compressor at a level from 1 to 9. Lossless.
    Blosc {
        /// What compresses the shuffled bytes.
        compressor: BloscCompressor,
        /// From 1, the fastest, to 9.
        level: u8,
        /// How the bytes are rearranged first.
        shuffle: Shuffle,
    },
    /// Deflate, as in zlib. Lossless.
    Deflate {
        /// From 1, the fastest, to 9.
        level: u8,
        /// Whether the bytes are shuffled first.
        shuffle: bool,
    },
    /// Zstandard. Lossless.
    Zstd {
        /// From 1, the fastest, to 22.
        level: u8,
        /// Whether the bytes are shuffled first.
        shuffle: bool,
    },
    /// bzip2. Lossless.
    Bzip2 {
        /// The block size, from 1 to 9 times 100 kB.
        level: u8,
    },
    /// ZFP, for floating-point data. Integers, particle patches, and blocks with NaN or infinity stay exact.
    Zfp {
        /// How much may be lost.
        mode: ZfpMode,
        /// The axes along which neighbouring values are alike, numbered as stored, slowest first. They are
        /// compressed together, and the others apart. None means all.
        correlated_axes: Option<Vec<usize>>,
    },
}

/// The compressor inside Blosc.
#[derive(Clone, Copy, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
#[allow(missing_docs, reason = "these are their names")]
pub enum BloscCompressor {
    BloscLz,
    Lz4,
    Zlib,
    Zstd,
}

/// How Blosc brings the like parts of neighbouring values together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub enum Shuffle {
    /// Not at all.
    None,
    /// Byte by byte.
    Byte,
    /// Bit by bit.
    Bit,
}

/// What ZFP holds fixed.
#[derive(Clone, Copy, Debug, PartialEq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub enum ZfpMode {
    /// The greatest absolute error.
    Accuracy(f64),
    /// The number of bit planes, which bounds the error relative to nearby values.
    Precision(u32),
    /// The bits stored per value.
    Rate(f64),
    /// Nothing is lost.
    Reversible,
}

impl Codec {
    /// Blosc with Zstandard and bit shuffle: a good lossless choice for fields and particles.
    pub const BLOSC_ZSTD: Self =
        Self::Blosc { compressor: BloscCompressor::Zstd, level: 1, shuffle: Shuffle::Bit };

    /// Blosc with LZ4 and byte shuffle: the fastest.
    pub const BLOSC_LZ4: Self =
        Self::Blosc { compressor: BloscCompressor::Lz4, level: 1, shuffle: Shuffle::Byte };

    /// ZFP over all axes.
    pub const fn zfp(mode: ZfpMode) -> Self {
        Self::Zfp { mode, correlated_axes: None }
    }

    /// Whether readers may get other values than were stored.
    pub fn is_lossy(&self) -> bool {
        matches!(self, Self::Zfp { mode, .. } if *mode != ZfpMode::Reversible)
    }

    /// What is wrong with the parameters, if anything.
    pub fn fault(&self) -> Option<&'static str> {
        let (is_valid, rule) = match *self {
            Self::Blosc { level, .. } | Self::Deflate { level, .. } | Self::Bzip2 { level } => {
                ((1..=9).contains(&level), "the level of this codec is from 1 to 9")
            }
            Self::Zstd { level, .. } => ((1..=22).contains(&level), "a Zstandard level is from 1 to 22"),
            Self::Zfp { mode, .. } => match mode {
                ZfpMode::Accuracy(error) => {
                    (error > 0.0 && error.is_finite(), "ZFP's accuracy is a positive number")
                }
                ZfpMode::Precision(bits) => ((1..=64).contains(&bits), "ZFP's precision is from 1 to 64"),
                ZfpMode::Rate(bits) => (bits > 0.0 && bits <= 64.0, "ZFP's rate is above 0 and at most 64"),
                ZfpMode::Reversible => (true, ""),
            },
        };
        (!is_valid).then_some(rule)
    }
}
