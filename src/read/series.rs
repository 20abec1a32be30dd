//! Opening a series and listing its iterations.

mod collective;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use openpmd_core::{Context, IoContext};

use super::deref_to;
use super::file::{LazyFile, OpenFile};
use crate::files::{Discovery, Found, SeriesFile, discover};
use crate::standard::names;
use crate::{Encoding, Error, Iteration, Object, Options, Result, SeriesWriter, Skipped, Stream, Traffic};

/// A series opened for reading, as it was at that moment. It dereferences to its root [`Object`], which in a
/// file-based series is that of the last file.
#[derive(Clone)]
pub struct Series {
    root: Object,
    shared: Arc<Shared>,
    /// Set if several ranks have opened the series together.
    team: Option<Arc<Options>>,
}

struct Shared {
    path: PathBuf,
    /// The only file, or the last.
    file: Arc<LazyFile>,
    encoding: Encoding,
    format: &'static str,
    /// The files of a file-based series, unless just one was opened.
    numbered: BTreeMap<u64, SeriesFile>,
    indices: Vec<u64>,
    skipped: Vec<Skipped>,
}

deref_to!(Series, root: Object);

impl Series {
    /// Opens a file, a `%T` pattern, a folder that holds one series, or a `.pmd` file that names one.
    ///
    /// The content decides the format. Stray and unfinished files are left out, and listed by
    /// [`skipped`](Self::skipped).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(path)
    }

    /// Creates a series, with any missing folders. The extension selects the format, and `%T` or `%06T` in the
    /// name gives each iteration a file.
    ///
    /// An existing series is refused, unless [`Options::overwrite`] is set.
    pub fn create(path: impl AsRef<Path>) -> Result<SeriesWriter> {
        Options::new().create(path)
    }

    /// Adds iterations to a series, keeping its format, encoding and attributes. A missing one is created.
    pub fn append(path: impl AsRef<Path>) -> Result<SeriesWriter> {
        Options::new().append(path)
    }

    /// Continues a series for a run that restarts at iteration `first`. Earlier iterations stay. Those from `first`
    /// on belong to the abandoned run: they go, all at once, when the first new iteration is closed, or else when the
    /// series is. A run that fails before that leaves the series as it was. A missing series is created.
    ///
    /// ```
    /// # use openpmd::Series;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.bp5");
    /// # let series = Series::create(&path)?;
    /// # [0, 100, 200].into_iter().try_for_each(|index| series.write_iteration(index, 0.0, 1.0)?.close())?;
    /// # series.close()?;
    /// assert_eq!(Series::open(&path)?.indices(), [0, 100, 200]);
    /// let series = Series::resume(&path, 100)?;
    /// series.write_iteration(100, 0.0, 1.0)?.close()?;
    /// assert_eq!(Series::open(&path)?.indices(), [0, 100]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn resume(path: impl AsRef<Path>, first: u64) -> Result<SeriesWriter> {
        Options::new().resume(path, first)
    }

    /// Follows a series that is being written, or is yet to be created, and gives each iteration when it is whole.
    /// Each wait for one lasts for `timeout` at most. Nothing marks the end of a file-based series, so there the
    /// timeout is all that tells of it.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run_%T.bp5");
    /// use openpmd::{Arrival, Series};
    ///
    /// for arrival in Series::follow(path, std::time::Duration::from_millis(10))? {
    ///     let Arrival::Iteration(iteration) = arrival? else { break };
    ///     println!("{}", iteration.time()?);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn follow(path: impl AsRef<Path>, timeout: Duration) -> Result<Stream> {
        Options::new().follow(path, timeout)
    }

    pub(crate) fn open_alone(path: &Path, options: &Options) -> Result<Self> {
        let _span = tracing::debug_span!("open", path = %path.display()).entered();
        // Files are opened later too, when the working directory may have changed.
        let path = std::path::absolute(path).at(path)?;
        let Discovery { candidates, mut skipped } = discover(&path, options)?;
        let (mut opened, mut failures) = (Vec::new(), Vec::new());
        let mut candidates = std::collections::VecDeque::from(candidates);
        while let Some(found) = candidates.pop_front() {
            let name = found.path();
            match Shared::open(found, &options.context) {
                // Numbers in the names of a folder need not be iterations: `run1.bp5` and `run2.bp5`.
                Ok(shared)
                    if name != path && !shared.numbered.is_empty() && !shared.is_named_by_iteration()? =>
                {
                    candidates.extend(shared.numbered.into_values().map(Found::Single));
                }
                Ok(shared) => opened.push(shared),
                Err(error) => failures.push((name, error)),
            }
        }
        if opened.len() > 1 {
            let candidates = opened.iter().map(|shared| shared.path.display().to_string()).collect();
            return Err(Error::AmbiguousSeries { path, candidates });
        }
        let Some(mut shared) = opened.pop() else {
            let reason = skipped
                .first()
                .map_or("no file there belongs to one".into(), |first| format!("skipped {first}"));
            return Err(failures.pop().map_or(Error::NoSeries { path, reason }, |(_, error)| error));
        };
        skipped.extend(failures.into_iter().map(|(name, error)| Skipped::new(name, error)));
        shared.skipped.append(&mut skipped);
        for skipped in &shared.skipped {
            tracing::warn!("skipped {skipped}");
        }
        Ok(Self { root: shared.file.opened()?.root.clone(), shared: Arc::new(shared), team: None })
    }

    /// The file or pattern that was opened.
    pub fn location(&self) -> &Path {
        &self.shared.path
    }

    /// The name of the file format, such as `bp5`.
    pub fn format(&self) -> &'static str {
        self.shared.format
    }

    /// How the iterations are stored.
    pub fn encoding(&self) -> Encoding {
        self.shared.encoding
    }

    /// The version of the standard, such as `1.1.0`.
    pub fn openpmd_version(&self) -> &str {
        self.text(names::VERSION).unwrap_or_default()
    }

    /// The extensions in use: `ED-PIC` for the bit of openPMD 1, or the names that openPMD 2.0 lists.
    pub fn extensions(&self) -> Vec<&str> {
        match (self.text(names::EXTENSION), self.number::<u64>(names::EXTENSION)) {
            (Ok(list), _) => list.split(';').map(str::trim).filter(|name| !name.is_empty()).collect(),
            (_, Ok(bits)) if bits & 1 == 1 => vec!["ED-PIC"],
            _ => Vec::new(),
        }
    }

    /// Who wrote the series, if it says.
    pub fn author(&self) -> Option<&str> {
        self.text("author").ok()
    }

    /// The program that wrote the series, if it says.
    pub fn software(&self) -> Option<&str> {
        self.text("software").ok()
    }

    /// That program's version, if the series says.
    pub fn software_version(&self) -> Option<&str> {
        self.text("softwareVersion").ok()
    }

    /// When the series was written, if it says.
    pub fn date(&self) -> Option<&str> {
        self.text("date").ok()
    }

    /// The numbers of the iterations, ascending.
    pub fn indices(&self) -> &[u64] {
        &self.shared.indices
    }

    /// Opens the iteration of this number. It involves no other rank, unlike
    /// [`shared_iteration`](Self::shared_iteration).
    pub fn iteration(&self, index: u64) -> Result<Iteration> {
        let _span = tracing::debug_span!("open iteration", index).entered();
        self.file_of(index)?.iteration(index)
    }

    pub(crate) fn file_of(&self, index: u64) -> Result<Arc<OpenFile>> {
        let shared = &*self.shared;
        if shared.indices.binary_search(&index).is_err() {
            let (parent, known) =
                (shared.path.display().to_string(), shared.indices.iter().map(u64::to_string).collect());
            return Err(Error::UnknownName { parent, kind: "iteration", name: index.to_string(), known });
        }
        match shared.numbered.get(&index).filter(|file| file.path != shared.file.name.path) {
            Some(file) => OpenFile::open(file, &self.context).map(Arc::new),
            None => self.last_file(),
        }
    }

    /// Opens each iteration in turn.
    pub fn iterations(&self) -> impl DoubleEndedIterator<Item = Result<Iteration>> + ExactSizeIterator {
        self.indices().iter().map(|&index| self.iteration(index))
    }

    /// The group that holds the iterations, `/data`. In a variable-based series there is none apart from them.
    pub fn iterations_group(&self) -> Result<Option<Object>> {
        let file = self.shared.file.opened()?;
        let is_separate = file.encoding != Encoding::VariableBased
            && self.text(names::BASE_PATH).is_ok_and(|path| path.contains("%T"));
        if is_separate { file.root.descend(&file.base) } else { Ok(None) }
    }

    /// What was left out when opening: stray and unfinished files, and damaged steps.
    pub fn skipped(&self) -> &[Skipped] {
        &self.shared.skipped
    }

    /// The reads made so far through this series and all its handles.
    pub fn traffic(&self) -> Traffic {
        self.context.traffic()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        let numbered = self.shared.numbered.values().map(|file| file.path.as_path());
        numbered.chain([self.shared.file.name.path.as_path()])
    }

    pub(crate) fn last_file(&self) -> Result<Arc<OpenFile>> {
        self.shared.file.opened().cloned()
    }
}

impl Shared {
    fn open(found: Found, context: &Context) -> Result<Self> {
        let (path, mut skipped) = (found.path(), Vec::new());
        let (file, format, numbered) = match found {
            Found::Single(file) => (OpenFile::open(&file, context)?, file.backend.name(), BTreeMap::new()),
            Found::Numbered(_, mut files) => loop {
                let Some((index, last)) = files.pop_last() else {
                    return Err(Error::NoSeries { path, reason: "no file matches".into() });
                };
                match OpenFile::open(&last, context) {
                    Ok(file) => {
                        let format = last.backend.name();
                        files.insert(index, last);
                        break (file, format, files);
                    }
                    Err(error) if files.is_empty() => return Err(error),
                    Err(error) => skipped.push(Skipped::new(last.path, error)),
                }
            },
        };
        let indices = if numbered.is_empty() {
            file.places.keys().copied().collect()
        } else {
            numbered.keys().copied().collect()
        };
        skipped.extend(file.skipped.iter().cloned());
        Ok(Self {
            path,
            encoding: file.encoding,
            file: LazyFile::of(file),
            format,
            numbered,
            indices,
            skipped,
        })
    }

    fn is_named_by_iteration(&self) -> Result<bool> {
        Ok(self.file.opened()?.places.keys().eq(self.indices.last()))
    }
}

impl fmt::Debug for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Series")
            .field("location", &self.location())
            .field("iterations", &self.indices().len())
            .finish()
    }
}
