//! How a dataset is stored. None of it changes what the record API reads back, unless it says so.

/// The storage of one dataset. A backend ignores what has no meaning in its format.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct DatasetOptions {
    /// How HDF5 lays out the values.
    pub chunking: Chunking,
    /// In JSON and TOML, keep the type and shape and drop the values, so that all cells are holes.
    pub is_template: bool,
}

/// The layout of an HDF5 dataset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

    /// Sets [`chunking`](Self::chunking).
    pub fn chunking(self, chunking: Chunking) -> Self {
        Self { chunking, ..self }
    }

    /// Sets [`is_template`](Self::is_template).
    pub fn template(self, is_template: bool) -> Self {
        Self { is_template, ..self }
    }
}
