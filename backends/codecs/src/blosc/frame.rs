//! Reading Blosc2 frames of one chunk: a `MessagePack` header with fields at fixed places, the chunk, and a
//! second chunk that holds the position of the first.

use openpmd_core::engine::{Buffer, View};
use openpmd_core::{Context, Datatype, Region, volume};

use super::Chunk;
use super::decode::{repeat, special_value};
use crate::error::{ensure, field};
use crate::{CodecError, Result};

const MAGIC: &[u8] = b"\xa8b2frame\0";
const HEADER_LENGTH: usize = 11;
const RAW_LENGTH: usize = 30;
const STORED_LENGTH: usize = 39;
const ELEMENT_SIZE: usize = 48;
const METALAYER_COUNT: usize = 92;

/// Fills `raw` from a frame. The blocks of a `b2nd` array are put back in C order.
pub fn decompress_frame(context: &Context, frame: &[u8], raw: &mut [u8]) -> Result<()> {
    ensure(frame.get(1..).is_some_and(|rest| rest.starts_with(MAGIC)), "this is not a Blosc2 frame")?;
    let body = tail(frame, big_endian::<4>(frame, HEADER_LENGTH)?)?;
    let positions = Chunk::parse(tail(body, big_endian::<8>(frame, STORED_LENGTH)?)?)?;
    let mut position = [0; 8];
    if positions.raw_length() != position.len() {
        return Err(CodecError::Lacking("a reader for Blosc2 frames of several chunks".into()));
    }
    positions.decompress(context, &mut position)?;

    let element_size = big_endian::<4>(frame, ELEMENT_SIZE)?;
    let tiling = array_layer(frame)?.map(|layer| Tiling::parse(layer, element_size)).transpose()?;
    if let Some(tiling) = &tiling {
        ensure(volume(&tiling.shape) == Some(raw.len()), "a Blosc2 array holds the wrong number of bytes")?;
    }
    if position[7] >= 0x80 {
        // A chunk of one special value is not stored: its code takes the place of its position.
        let is_whole = tiling.is_some() || big_endian::<8>(frame, RAW_LENGTH)? == raw.len();
        ensure(is_whole, "a Blosc2 frame holds the wrong number of bytes")?;
        repeat(special_value(position[7] & 7, element_size)?, 0, raw);
        return Ok(());
    }
    let chunk = Chunk::parse(tail(body, usize::from_le_bytes(position))?)?;
    match tiling {
        Some(tiling) => tiling.decompress(&chunk, raw),
        None => chunk.decompress(context, raw),
    }
}

fn tail(bytes: &[u8], start: usize) -> Result<&[u8]> {
    bytes.get(start..).ok_or(CodecError::Damaged("a position lies outside its Blosc2 frame"))
}

fn big_endian<const N: usize>(bytes: &[u8], offset: usize) -> Result<usize> {
    Ok(field::<N>(bytes, offset)?.into_iter().fold(0, |number, byte| number << 8 | usize::from(byte)))
}

/// The content of the metalayer that describes an array, and all that follows it.
fn array_layer(frame: &[u8]) -> Result<Option<&[u8]>> {
    // Each entry is a short string and a tagged position. The content has a tag and a length before it.
    let mut entry = METALAYER_COUNT + 2;
    for _ in 0..big_endian::<2>(frame, METALAYER_COUNT)? {
        let end = entry + 1 + big_endian::<1>(frame, entry)? % 32;
        let position = big_endian::<4>(frame, end + 1)?;
        if matches!(&frame[entry + 1..end], b"b2nd" | b"caterva") {
            return tail(frame, position + 5).map(Some);
        }
        entry = end + 5;
    }
    Ok(None)
}

/// An array that is stored as whole, padded blocks. Both shapes end with the bytes of an element.
struct Tiling {
    shape: Vec<usize>,
    block: Vec<usize>,
}

impl Tiling {
    /// The layer has a version, the rank, and lists of tagged numbers: the shapes of array, chunk and block.
    fn parse(layer: &[u8], element_size: usize) -> Result<Self> {
        let rank = big_endian::<1>(layer, 2)?;
        let list = |start: usize, step: usize, side: fn(&[u8], usize) -> Result<usize>| {
            let sides = (0..rank).map(|axis| side(layer, start + axis * step + 2));
            sides.chain([Ok(element_size)]).collect::<Result<Vec<_>>>()
        };
        let shape = list(3, 9, big_endian::<8>)?;
        let chunk = list(4 + 9 * rank, 5, big_endian::<4>)?;
        let block = list(5 + 14 * rank, 5, big_endian::<4>)?;
        let fits = block.iter().zip(&shape).all(|(block, side)| (1..=*side).contains(block));
        ensure(rank < 16 && chunk == shape && fits, "a Blosc2 array has shapes that do not match")?;
        Ok(Self { shape, block })
    }

    fn decompress(&self, chunk: &Chunk<'_>, raw: &mut [u8]) -> Result<()> {
        let counts: Vec<usize> =
            self.shape.iter().zip(&self.block).map(|(side, block)| side.div_ceil(*block)).collect();
        let (grid, whole) = (Region::whole(&counts), Region::whole(&self.shape));
        let block_length: usize = self.block.iter().product();
        ensure(
            chunk.block_length == block_length
                && grid.volume().checked_mul(block_length) == Some(chunk.raw_length()),
            "a Blosc2 array does not match its chunk",
        )?;
        let mut block = Buffer::new(block_length)?;
        for (number, index) in grid.slabs(1).enumerate() {
            chunk.decompress_blocks(number, &mut block)?;
            let place: Region = (index.offset().iter().zip(&self.block).zip(&self.shape))
                .map(|((index, block), &side)| index * block..side.min((index + 1) * block))
                .collect();
            View::from_bytes(&block, Datatype::U8, &self.block, place.extent())
                .place_into(&mut raw[place.first_cell_in(&whole)..], &self.shape);
        }
        Ok(())
    }
}
