//! Taking the fields of a structure in turn. Each method gives none where the bytes run out.

use super::Format;
use crate::structures::{UNDEFINED, number};

pub(super) struct Cursor<'a> {
    pub(super) rest: &'a [u8],
    pub(super) format: Format,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8], format: Format) -> Self {
        Self { rest: bytes, format }
    }

    pub(super) fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    pub(super) fn skip(&mut self, length: usize) -> Option<()> {
        self.take(length).map(drop)
    }

    /// Also none for other bytes than these.
    pub(super) fn expect(&mut self, bytes: &[u8]) -> Option<()> {
        super::require(self.take(bytes.len())? == bytes)
    }

    pub(super) fn number(&mut self, width: usize) -> Option<u64> {
        self.take(width).map(number)
    }

    pub(super) fn u8(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    pub(super) fn u16(&mut self) -> Option<usize> {
        self.number(2).map(|number| number as usize)
    }

    pub(super) fn u32(&mut self) -> Option<u64> {
        self.number(4)
    }

    pub(super) fn length(&mut self) -> Option<u64> {
        self.number(self.format.length_width)
    }

    pub(super) fn address(&mut self) -> Option<u64> {
        let bytes = self.take(self.format.address_width)?;
        Some(if bytes.iter().all(|&byte| byte == u8::MAX) { UNDEFINED } else { number(bytes) })
    }

    /// Passes a C string that is padded to a multiple of `alignment`.
    pub(super) fn skip_text(&mut self, alignment: usize) -> Option<()> {
        self.skip((memchr::memchr(0, self.rest)? + 1).next_multiple_of(alignment))
    }
}
