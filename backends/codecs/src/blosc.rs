//! Blosc. A chunk is a header, a table of block positions, and blocks that are shuffled and compressed one
//! by one, as a single stream or as one for each byte of the element.
//!
//! Chunks of versions 2 to 5 are read. Version 2 is written, which both c-blosc and c-blosc2 read.

mod blosclz;
mod decode;
mod encode;
mod frame;

pub use decode::{Chunk, decompress};
pub use encode::Blosc;
pub use frame::decompress_frame;

/// Version, compressor version, flags and element size, then the raw, block and stored lengths as `i32`.
const HEADER: usize = 16;

const BYTE_SHUFFLE: u8 = 1;
const IS_COPY: u8 = 2;
const BIT_SHUFFLE: u8 = 4;
const DELTA: u8 = 8;
const IS_UNSPLIT: u8 = 16;

// The compressor, in the top bits of the flags.
const COMPRESSOR_SHIFT: u8 = 5;
const BLOSCLZ: u8 = 0;
const LZ4: u8 = 1;
const SNAPPY: u8 = 2;
const ZLIB: u8 = 3;
const ZSTD: u8 = 4;

/// Whether version 2 allows a whole block one stream for each byte of the element.
fn can_split(element_size: usize, block_length: usize) -> bool {
    element_size <= 16 && block_length / element_size >= 128
}
