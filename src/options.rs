//! Settings for opening and writing a series.

mod compression;
pub(crate) mod rules;
mod section;
mod table;
mod text;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use openpmd_core::disk::Observer;
use openpmd_core::{Backend, Context};

pub(crate) use self::rules::Rules;
use self::section::{Family, Section};
pub use self::text::parse_option_text;
use crate::files::Formats;
use crate::stream::Follower;
use crate::{Communicator, DatasetOptions, Encoding, Error, Result, Series, SeriesWriter, Stream};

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
    pub(crate) replaces_iterations: bool,
    pub(crate) communicator: Option<Arc<dyn Communicator>>,
    pub(crate) subfiles: Option<usize>,
    has_own_threads: bool,
    rules: Rules,
    /// From an option string: the family of formats for new files, and the settings of each.
    family: Option<Family>,
    sections: BTreeMap<Family, Section>,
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
        self.has_own_threads = threads > 0;
        self
    }

    /// Whether blocks get checksums when written and are verified when read whole. On by default.
    pub fn checksums(mut self, checksums: bool) -> Self {
        self.context.checksums = checksums;
        self
    }

    /// Whether closing an iteration returns only once it would survive a loss of power: its values, its metadata
    /// and its name are synced, on all ranks. Off by default; a closed iteration survives a killed job either way.
    pub fn durable(mut self, durable: bool) -> Self {
        self.context.durable = durable;
        self
    }

    /// Shows each change to the file system to an observer, which may fail it. With
    /// [`Faults`](crate::backend::disk::Faults), a test can fill the disk or kill the writer at any call.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.context.observer = Some(observer);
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

    /// Lets an iteration be written again. Closing it then replaces the old one in one step; until then that stays.
    ///
    /// [`create`](Self::create) then accepts a `%T` pattern that has files, and leaves alone those that it does not
    /// write. In a single BP or text file, each replacement copies the other iterations; to restart a run, use
    /// [`resume`](Self::resume).
    pub fn replace_iterations(mut self, replace: bool) -> Self {
        self.replaces_iterations = replace;
        self
    }

    /// Opens the series on all ranks of a communicator. Opening and closing it, and closing an iteration, are
    /// then collective. In between, each rank declares and stores what it has, in any order, or nothing.
    ///
    /// For reading, only opening the series and [`Series::shared_iteration`] are collective.
    pub fn communicator(mut self, communicator: Arc<dyn Communicator>) -> Self {
        self.communicator = Some(communicator);
        self
    }

    /// The number of BP subfiles that the ranks write to, up to one each. The default, also chosen by 0, is one
    /// for each rank, and at most 8 for each machine.
    pub fn subfiles(mut self, subfiles: usize) -> Self {
        self.subfiles = Some(subfiles).filter(|&count| count > 0);
        self
    }

    /// How datasets are stored, unless a component [says otherwise](crate::ComponentWriter::set_options).
    pub fn datasets(mut self, options: DatasetOptions) -> Self {
        self.rules.default = Some(options);
        self
    }

    /// How the datasets are stored whose whole path matches a regular expression, either within the iteration
    /// (`meshes/E/.*`) or from the root. The first match wins over later ones, and over [`datasets`](Self::datasets).
    pub fn datasets_matching(mut self, expression: &str, options: DatasetOptions) -> Result<Self> {
        self.rules.select(expression, options)?;
        Ok(self)
    }

    /// Applies an option string as openPMD-api takes them: JSON, TOML, or `@` and the path of a file.
    ///
    /// ```
    /// let text = r#"{"adios2": {"dataset": {"operators": [{"type": "blosc", "parameters": {"clevel": "1"}}]}}}"#;
    /// let options = openpmd::Options::new().with_text(text)?;
    /// # Ok::<(), openpmd::Error>(())
    /// ```
    pub fn with_text(mut self, text: &str) -> Result<Self> {
        text::apply(text, &mut self)?;
        Ok(self)
    }

    /// Adds a format of your own. It is tried before the built-in ones.
    pub fn backend(mut self, backend: impl Backend + 'static) -> Self {
        self.formats.add(Arc::new(backend));
        self
    }

    /// As [`Series::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Series> {
        let options = self.for_one_series();
        match options.communicator.clone() {
            Some(communicator) => Series::open_together(&*communicator, path.as_ref(), options),
            None => Series::open_alone(path.as_ref(), &options),
        }
    }

    /// As [`Series::follow`]. With a communicator, this and each wait are collective: rank 0 watches the files,
    /// and all ranks get the same arrivals.
    pub fn follow(&self, path: impl AsRef<Path>, timeout: Duration) -> Result<Stream> {
        let mut options = self.for_one_series();
        if let Some(communicator) = options.communicator.clone() {
            options.share_cores(communicator.neighbours(path.as_ref())?);
        }
        let context = options.context.clone();
        Ok(Stream::new(Follower::new(path.as_ref(), options)?, timeout, context))
    }

    /// As [`Series::create`].
    pub fn create(&self, path: impl AsRef<Path>) -> Result<SeriesWriter> {
        self.write(path.as_ref(), SeriesWriter::create)
    }

    /// As [`Series::append`].
    pub fn append(&self, path: impl AsRef<Path>) -> Result<SeriesWriter> {
        self.write(path.as_ref(), |path, options| SeriesWriter::append(path, None, options))
    }

    /// As [`Series::resume`]. With a communicator, `first` is that of rank 0.
    pub fn resume(&self, path: impl AsRef<Path>, first: u64) -> Result<SeriesWriter> {
        self.write(path.as_ref(), |path, options| SeriesWriter::append(path, Some(first), options))
    }

    pub(crate) fn write(
        &self,
        path: &Path,
        open: impl FnOnce(&Path, Self) -> Result<SeriesWriter>,
    ) -> Result<SeriesWriter> {
        let mut options = self.for_one_series();
        match options.communicator.take() {
            Some(communicator) => SeriesWriter::in_team(&communicator, path, options, open),
            None => open(path, options),
        }
    }

    /// Leaves cores for the other ranks of a machine, unless the number of threads was set.
    pub(crate) fn share_cores(&mut self, ranks: usize) {
        if !self.has_own_threads {
            self.context.threads =
                NonZero::new(self.context.threads.get() / ranks.max(1)).unwrap_or(NonZero::<usize>::MIN);
        }
    }

    /// The backend for a new series at `path`.
    pub(crate) fn backend_for(&self, path: &Path) -> Result<Arc<dyn Backend>> {
        let named = |extension: &str| self.formats.for_new_file(&path.with_extension(extension));
        let family_of_path = self.formats.by_extension(path).and_then(|backend| Family::of(backend.name()));
        let family = self.family.or(family_of_path);
        match family.and_then(|family| self.sections.get(&family)?.format.as_deref()) {
            Some(format) if format.starts_with("bp") => named(format),
            Some(engine) => Err(Error::unsupported(
                "option adios2.engine.type",
                format_args!("there is no engine {engine:?}"),
            )),
            None => match family.filter(|_| family != family_of_path) {
                Some(family) => named(family.extension()),
                None => self.formats.for_new_file(path),
            },
        }
    }

    /// The options of the datasets that `backend` writes.
    pub(crate) fn rules_for(&self, backend: &dyn Backend) -> Result<Rules> {
        let section = Family::of(backend.name())
            .and_then(|family| self.sections.get(&family))
            .cloned()
            .unwrap_or_default();
        section.check()?;
        let rules = section.rules.before(&self.rules);
        rules.check()?;
        Ok(rules)
    }

    pub(crate) fn for_one_series(&self) -> Self {
        let mut options = Self { context: self.context.fresh(), ..self.clone() };
        for (family, _) in self.sections.iter().filter(|(_, section)| section.has_short_attributes) {
            options.formats.shorten_attributes(family.extension());
        }
        options
    }
}
