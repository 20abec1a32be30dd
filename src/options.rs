//! Settings for opening and writing a series.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::{Backend, Context};

use crate::files::Formats;
use crate::{DatasetOptions, Encoding, Result, Series, SeriesWriter};

/// Opens, creates or appends to a series with other than the default settings.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.bp5");
/// use openpmd::{Encoding, Options};
///
/// let series = Options::new().encoding(Encoding::VariableBased).threads(4).overwrite(true).create(path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) context: Context,
    pub(crate) formats: Formats,
    pub(crate) encoding: Option<Encoding>,
    pub(crate) overwrite: bool,
    pub(crate) datasets: DatasetOptions,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most threads that one call uses, the caller's included. The default, also chosen by 0, is one for
    /// each core that the process may run on.
    pub fn threads(mut self, threads: usize) -> Self {
        self.context.threads = NonZero::new(threads).unwrap_or(Context::default().threads);
        self
    }

    /// Whether blocks get checksums when written and are verified when read whole. On by default.
    pub fn checksums(mut self, checksums: bool) -> Self {
        self.context.checksums = checksums;
        self
    }

    /// How a new series stores its iterations. The default is file-based if the name has `%T`, else group-based.
    pub fn encoding(mut self, encoding: Encoding) -> Self {
        self.encoding = Some(encoding);
        self
    }

    /// Lets [`create`](Self::create) replace an existing series, all of it. The old one stays until the first
    /// new iteration is closed.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// How datasets are stored, unless a component [says otherwise](crate::ComponentWriter::set_options).
    pub fn datasets(mut self, options: DatasetOptions) -> Self {
        self.datasets = options;
        self
    }

    /// Adds a format of your own. It is tried before the built-in ones.
    pub fn backend(mut self, backend: impl Backend + 'static) -> Self {
        self.formats.add(Arc::new(backend));
        self
    }

    /// As [`Series::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Series> {
        Series::open_with(path.as_ref(), &self.for_one_series())
    }

    /// As [`Series::create`].
    pub fn create(&self, path: impl AsRef<Path>) -> Result<SeriesWriter> {
        SeriesWriter::create(path.as_ref(), self.for_one_series())
    }

    /// As [`Series::append`].
    pub fn append(&self, path: impl AsRef<Path>) -> Result<SeriesWriter> {
        SeriesWriter::append(path.as_ref(), self.for_one_series())
    }

    fn for_one_series(&self) -> Self {
        Self { context: self.context.fresh(), ..self.clone() }
    }
}
