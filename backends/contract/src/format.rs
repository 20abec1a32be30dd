//! The format under test, and the scratch series that a check works on.

use std::path::{Path, PathBuf};

use openpmd::{
    Datatype, Encoding, Grid, Iteration, IterationWriter, Options, Result, Series, SeriesWriter, Unit,
};

/// A backend, and what its file format can hold.
#[derive(Clone)]
#[must_use]
pub struct Format {
    pub(crate) options: Options,
    pub(crate) extension: &'static str,
    pub(crate) encodings: Vec<Encoding>,
    pub(crate) refused_types: Vec<Datatype>,
    pub(crate) merges_char: bool,
    pub(crate) writes_in_parallel: bool,
}

impl Format {
    /// The format that `extension` selects: file- and group-based, with every type.
    pub fn new(options: Options, extension: &'static str) -> Self {
        let encodings = vec![Encoding::FileBased, Encoding::GroupBased];
        Self {
            options,
            extension,
            encodings,
            refused_types: Vec::new(),
            merges_char: false,
            writes_in_parallel: false,
        }
    }

    /// It has the variable-based encoding too.
    pub fn with_steps(mut self) -> Self {
        self.encodings.push(Encoding::VariableBased);
        self
    }

    /// Each of several ranks writes its own values to the file, if they are many.
    pub fn with_parallel_writes(mut self) -> Self {
        self.writes_in_parallel = true;
        self
    }

    /// It cannot hold these types, and must refuse them without harm to the rest.
    pub fn without(mut self, datatypes: &[Datatype]) -> Self {
        self.refused_types.extend(datatypes);
        self
    }

    /// It stores `char` as `int8`, and so reads it back as that.
    pub fn merging_char(mut self) -> Self {
        self.merges_char = true;
        self
    }

    /// Runs a check in each encoding, in an empty folder.
    pub fn check(&self, check: impl Fn(&Case) -> Result<()>) {
        for &encoding in &self.encodings {
            println!("checking .{}, {encoding}", self.extension);
            check(&Case::new(self.clone(), encoding)).unwrap_or_else(|error| panic!("{encoding}: {error}"));
        }
    }
}

/// The place for one series, in a folder that is removed afterwards.
pub struct Case {
    pub format: Format,
    pub encoding: Encoding,
    /// With the encoding set.
    pub options: Options,
    pub path: PathBuf,
    pub folder: tempfile::TempDir,
}

impl Case {
    pub fn new(format: Format, encoding: Encoding) -> Self {
        Self::in_folder(format, encoding, tempfile::tempdir().expect("a temporary folder"))
    }

    fn in_folder(format: Format, encoding: Encoding, folder: tempfile::TempDir) -> Self {
        let stem = if encoding == Encoding::FileBased { "run_%06T" } else { "run" };
        let path = folder.path().join(format!("{stem}.{}", format.extension));
        Self { options: format.options.clone().encoding(encoding), format, encoding, path, folder }
    }

    /// Another place with a copy of the files. It is in memory if that can be had, where a sync takes no time.
    pub(crate) fn duplicate(&self) -> Self {
        let folder =
            tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).expect("a temporary folder");
        for path in files_in(self.folder.path()) {
            let copy =
                folder.path().join(path.strip_prefix(self.folder.path()).expect("a file in the folder"));
            let copied =
                if path.is_dir() { std::fs::create_dir(copy) } else { std::fs::copy(path, copy).map(drop) };
            copied.expect("a copy");
        }
        Self::in_folder(self.format.clone(), self.encoding, folder)
    }

    pub(crate) fn hidden_files(&self) -> Vec<String> {
        let name = |path: PathBuf| path.file_name().unwrap_or_default().display().to_string();
        files_in(self.folder.path()).into_iter().map(name).filter(|name| name.starts_with('.')).collect()
    }

    /// Another place, with a thread count.
    pub(crate) fn with_threads(&self, threads: usize) -> Self {
        let mut case = Self::new(self.format.clone(), self.encoding);
        case.options = case.options.threads(threads);
        case
    }

    pub fn create(&self) -> Result<SeriesWriter> {
        self.options.create(&self.path)
    }

    pub fn append(&self) -> Result<SeriesWriter> {
        self.options.append(&self.path)
    }

    pub fn open(&self) -> Result<Series> {
        self.options.open(&self.path)
    }

    /// Writes a series of one iteration, and reads it back.
    pub fn round_trip(&self, fill: impl FnOnce(&IterationWriter) -> Result<()>) -> Result<Iteration> {
        let series = self.create()?;
        let iteration = series.write_iteration(7, 0.5, 0.25)?;
        fill(&iteration)?;
        iteration.close()?;
        series.close()?;
        self.open()?.iteration(7)
    }
}

/// All that is in a folder, each folder before its content.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().map(|entry| entry.expect("an entry").path());
    entries.flat_map(|path| [vec![path.clone()], files_in(&path)].concat()).collect()
}

pub(crate) fn line() -> Grid {
    Grid::cartesian(["x"])
}

pub(crate) fn plane() -> Grid {
    Grid::cartesian(["y", "x"])
}

/// Gives an iteration some values, for [`assert_marked`] to find.
pub(crate) fn mark(iteration: &IterationWriter, value: u64) -> Result<()> {
    iteration.mesh("mark", &line(), Unit::NONE)?.scalar::<u64>([2])?.store(&[value, !value])
}

pub(crate) fn assert_marked(iteration: &Iteration, value: u64) -> Result<()> {
    assert_eq!(values::<u64>(iteration, "meshes/mark")?, [value, !value]);
    Ok(())
}

pub(crate) fn values<T: openpmd::Element>(iteration: &Iteration, path: &str) -> Result<Vec<T>> {
    Ok(iteration.component(path)?.load::<T>()?.into_raw_vec_and_offset().0)
}
