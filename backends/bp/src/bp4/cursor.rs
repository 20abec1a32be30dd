//! BP4's fields are unaligned and of varying length, so they are read and written one after another.

use bytemuck::Pod;

use crate::bytes::{Append, Bytes, Malformed, Parsed};

/// The longest string, whose length is a `u16`.
pub(super) const MAX_STRING: usize = u16::MAX as usize;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    pub(super) position: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(super) fn is_done(&self) -> bool {
        self.position == self.bytes.len()
    }

    #[inline]
    pub(super) fn take(&mut self, length: usize) -> Parsed<&'a [u8]> {
        let bytes = self.bytes.part(self.position, length)?;
        self.position += length;
        Ok(bytes)
    }

    #[inline]
    pub(super) fn number<T: Pod>(&mut self) -> Parsed<T> {
        self.take(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// Bytes that follow their length, which is an `L`.
    #[inline]
    pub(super) fn counted<L: Pod + Into<u64>>(&mut self) -> Parsed<&'a [u8]> {
        let length = self.number::<L>()?.into();
        self.take(length as usize)
    }

    #[inline]
    pub(super) fn string(&mut self) -> Parsed<&'a [u8]> {
        self.counted::<u16>()
    }

    /// The bytes that `read` passes over.
    pub(super) fn span(&mut self, read: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<&'a [u8]> {
        let start = self.position;
        read(self)?;
        Ok(&self.bytes[start..self.position])
    }

    pub(super) fn expect(&mut self, tag: [u8; 4]) -> Parsed<()> {
        if self.number::<[u8; 4]>()? == tag { Ok(()) } else { Err(Malformed("a record lacks its tag")) }
    }

    /// The items that `read` finds in the rest, up to the first error.
    pub(super) fn each<T>(
        mut self,
        mut read: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> impl Iterator<Item = Parsed<T>> {
        std::iter::from_fn(move || {
            (!self.is_done()).then(|| read(&mut self).inspect_err(|_| self.position = self.bytes.len()))
        })
    }
}

pub(super) trait Fields {
    /// `text` is no longer than [`MAX_STRING`].
    fn put_string(&mut self, text: &[u8]);

    /// Fills in a field that was not known when it was appended.
    fn set<T: Pod>(&mut self, position: usize, number: T);
}

impl Fields for Vec<u8> {
    fn put_string(&mut self, text: &[u8]) {
        self.put(text.len() as u16);
        self.extend_from_slice(text);
    }

    fn set<T: Pod>(&mut self, position: usize, number: T) {
        self[position..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&number));
    }
}
