//! Checked access to untrusted little-endian bytes.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt::Display;
use std::path::Path;

use bytemuck::Pod;
use openpmd_core::Error;

/// What is wrong with some bytes. The caller knows which file and object they belong to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Malformed(pub(crate) &'static str);

pub(crate) type Parsed<T> = Result<T, Malformed>;

impl Malformed {
    pub(crate) fn at(self, path: &Path, object: impl Display) -> Error {
        Error::damaged(path, object, self.0)
    }
}

const OUTSIDE: Malformed = Malformed("a length or position points outside the metadata");

pub(crate) trait Bytes {
    fn part(&self, offset: usize, length: usize) -> Parsed<&[u8]>;

    /// `count` items of `size` bytes.
    fn items(&self, offset: usize, count: usize, size: usize) -> Parsed<&[u8]> {
        self.part(offset, count.checked_mul(size).ok_or(OUTSIDE)?)
    }

    fn number<T: Pod>(&self, offset: usize) -> Parsed<T> {
        self.part(offset, size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// A NUL-terminated string.
    fn c_string(&self, offset: usize) -> Parsed<Cow<'_, str>>;
}

impl Bytes for [u8] {
    #[inline]
    fn part(&self, offset: usize, length: usize) -> Parsed<&[u8]> {
        self.get(offset..).and_then(|rest| rest.get(..length)).ok_or(OUTSIDE)
    }

    fn c_string(&self, offset: usize) -> Parsed<Cow<'_, str>> {
        let text =
            self.get(offset..).and_then(|rest| CStr::from_bytes_until_nul(rest).ok()).ok_or(OUTSIDE)?;
        Ok(text.to_str().map_or_else(|_| text.to_string_lossy(), Cow::Borrowed))
    }
}

/// The whole numbers in `bytes`.
pub(crate) fn numbers<T: Pod>(bytes: &[u8]) -> impl ExactSizeIterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

pub(crate) trait Append {
    fn put<T: Pod>(&mut self, number: T);

    fn pad_to(&mut self, multiple: usize);
}

impl Append for Vec<u8> {
    #[inline]
    fn put<T: Pod>(&mut self, number: T) {
        self.extend_from_slice(bytemuck::bytes_of(&number));
    }

    fn pad_to(&mut self, multiple: usize) {
        self.resize(self.len().next_multiple_of(multiple), 0);
    }
}
