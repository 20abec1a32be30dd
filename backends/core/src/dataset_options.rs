//! How a dataset is stored. None of it changes what the record API reads back, unless it says so.

use crate::Codec;

/// The storage of one dataset. A backend ignores what has no meaning in its format.
#[derive(Clone, Debug, Default, PartialEq, borsh::BorshSerialize, borsh::BorshDeserialize)]
#[non_exhaustive]
#[must_use]
pub struct DatasetOptions {
    /// The compression, in BP and HDF5.
    pub codec: Option<Codec>,
    /// In HDF5, add the Fletcher-32 checksum to each chunk.
    pub has_fletcher32: bool,
    /// In HDF5, store this many of the last axes inside the element, as an `H5T_ARRAY`. openPMD-api and yt
    /// cannot read such datasets.
    pub element_axes: usize,
    /// How HDF5 lays out the values.
    pub chunking: Chunking,
    /// In JSON and TOML, keep the type and shape and drop the values, so that all cells are holes.
    pub is_template: bool,
}

/// The layout of an HDF5 dataset.
#[derive(Clone, Debug, Default, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub enum Chunking {
    /// Whatever suits the way in which the dataset is written.
    #[default]
    Auto,
    /// One array, unless growing or compressing it needs chunks.
    None,
    /// Chunks of this shape, slowest axis first. Datasets of another rank get [`Auto`](Self::Auto).
    Shape(Vec<usize>),
}

impl DatasetOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`codec`](Self::codec).
    pub fn codec(self, codec: Codec) -> Self {
        Self { codec: Some(codec), ..self }
    }

    /// Sets [`has_fletcher32`](Self::has_fletcher32).
    pub fn fletcher32(self, has_fletcher32: bool) -> Self {
        Self { has_fletcher32, ..self }
    }

    /// Sets [`element_axes`](Self::element_axes).
    pub fn element_axes(self, element_axes: usize) -> Self {
        Self { element_axes, ..self }
    }

    /// Sets [`chunking`](Self::chunking).
    pub fn chunking(self, chunking: Chunking) -> Self {
        Self { chunking, ..self }
    }

    /// Sets [`is_template`](Self::is_template).
    pub fn template(self, is_template: bool) -> Self {
        Self { is_template, ..self }
    }
}
