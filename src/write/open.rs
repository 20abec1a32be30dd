//! The ways to begin writing a series: creating it, appending to it, and resuming it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use openpmd_core::{Backend, IoContext, Probe};

use super::output::{Lease, Output, Single, State, Target, storage_attributes};
use crate::files::{Claim, Company, Pattern, abandoned, existing, publish, replaceable};
use crate::standard::names;
use crate::{Attributes, Encoding, Error, Options, Result, Series, SeriesWriter};

/// What a series is opened with, once other writers are kept out and dead ones cleared up after.
struct Opening {
    path: PathBuf,
    pattern: Option<Pattern>,
    claim: Claim,
    options: Options,
}

impl SeriesWriter {
    pub(crate) fn create(path: &Path, options: Options) -> Result<Self> {
        let opening = Opening::new(path, options.overwrite, options)?;
        let Opening { path, pattern, options, .. } = &opening;
        if pattern.is_some() && options.replaces_iterations && !options.overwrite {
            return opening.start(Vec::new());
        }
        let entries = existing(path, ..)?;
        if let Some(entry) = entries.first().filter(|_| !options.overwrite) {
            let remedy = "append to it, or ask to overwrite it";
            return Err(Error::AlreadyExists { object: entry.display().to_string(), remedy });
        }
        let replaced = replaceable(entries, pattern.as_ref(), options)?;
        opening.start(replaced)
    }

    /// Opens a series to add to it. The iterations from `resumed` on go with its next commit.
    pub(crate) fn append(path: &Path, resumed: Option<u64>, options: Options) -> Result<Self> {
        if let Some(target) = link_target(path, &options)? {
            // A copy has to take the place of the file, not of the link, and other writers lock its real name.
            return Self::append(&target, resumed, options);
        }
        let opening = Opening::new(path, resumed.is_some(), options)?;
        let Opening { path, pattern, options, .. } = &opening;
        let old = match pattern {
            None if !publish::exists(path) => return opening.start(Vec::new()),
            None => match options.formats.by_content(path)? {
                Some((backend, Probe::Unfinished)) => return opening.take_over(backend),
                _ => Some(options.open(path)?),
            },
            Some(_) => match options.open(path) {
                // Only strays match, and an iteration that needs one's name will be refused.
                Err(Error::NoSeries { .. }) => None,
                Err(Error::Damaged { .. })
                    if resumed
                        .is_some_and(|first| existing(path, ..first).is_ok_and(|kept| kept.is_empty())) =>
                {
                    None
                }
                opened => Some(opened?),
            },
        };
        if let Some(location) = old.as_ref().map(Series::location).filter(|_| pattern.is_none())
            && location != path
        {
            // The path was that of a folder or a `.pmd` file.
            let name = location.file_name().and_then(|name| publish::intended_name(name.to_str()?));
            let location = name.map_or(location.into(), |name| location.with_file_name(name));
            return Self::append(&location, resumed, opening.options);
        }
        let abandoned = match (pattern, resumed) {
            (Some(pattern), Some(first)) => abandoned(pattern, first, options)?,
            _ => Vec::new(),
        };
        match old {
            Some(old) => opening.continuing(&old, resumed, abandoned),
            None => opening.start(abandoned),
        }
    }

    /// A file-based series among files that it does not read. The `replaced` ones go only for a new iteration.
    pub(crate) fn beside(
        replaced: Vec<PathBuf>,
        pattern: Pattern,
        claim: Claim,
        options: Options,
    ) -> Result<Self> {
        let series =
            Opening { path: pattern.to_path(), pattern: Some(pattern), claim, options }.start(replaced)?;
        openpmd_core::engine::lock(&series.output).may_end_empty = false;
        Ok(series)
    }

    /// A series on a backend that keeps no files. `name` is for messages.
    pub(crate) fn without_files(name: &Path, backend: Arc<dyn Backend>, options: Options) -> Result<Self> {
        let (encoding, rules) = (Encoding::GroupBased, options.rules_for(&*backend)?);
        let lease =
            Lease { writer: backend.create(name, encoding.commits(), &options.context)?, partial: None };
        let target = Target::Single(Single::new(name, lease, State::Current));
        let attributes = default_attributes(encoding, None);
        Ok(Self::of(Output::new(backend, (options.context, rules), encoding, target, attributes)))
    }

    pub(super) fn of(output: Output) -> Self {
        Self { output: Arc::new(Mutex::new(output)) }
    }
}

impl Opening {
    /// A writer that `removes` files of the series has it to itself.
    fn new(path: &Path, removes: bool, options: Options) -> Result<Self> {
        let path = std::path::absolute(path).at(path)?;
        let pattern = Pattern::parse(&path)?;
        if let Some(folder) = path.parent().filter(|folder| !folder.is_dir()) {
            // A request that is refused leaves no folders behind.
            options.rules_for(&*new_format(&path, pattern.as_ref(), &options)?.0)?;
            options.context.disk().ensure_folders(folder)?;
        }
        let company = if removes || pattern.is_none() { Company::Nobody } else { Company::OtherIterations };
        Ok(Self { claim: Claim::take(&path, company, &options.context)?, path, pattern, options })
    }

    /// Begins a new series, whose first iteration takes the place of the `replaced` files.
    fn start(self, replaced: Vec<PathBuf>) -> Result<SeriesWriter> {
        let (backend, encoding) = new_format(&self.path, self.pattern.as_ref(), &self.options)?;
        let (path, attributes) = (self.path.clone(), default_attributes(encoding, self.pattern.as_ref()));
        let mut output = self.into_output(backend, encoding, attributes)?;
        if encoding != Encoding::FileBased {
            let partial = (!replaced.is_empty()).then(|| publish::partial_name(&path, &output.token));
            let writer = output.backend.create(
                partial.as_ref().unwrap_or(&path),
                encoding.commits(),
                &output.context,
            )?;
            output.target = Target::Single(Single::new(&path, Lease { writer, partial }, State::Blank));
        }
        output.replaced = replaced;
        output.context.disk().settle_name(&path)?;
        Ok(SeriesWriter::of(output))
    }

    /// Goes on with a file whose writer died before its first commit.
    fn take_over(self, backend: Arc<dyn Backend>) -> Result<SeriesWriter> {
        let (path, encoding) = (self.path.clone(), encoding_for(&self.path, false, self.options.encoding)?);
        let mut output = self.into_output(backend, encoding, default_attributes(encoding, None))?;
        let writer = output.backend.append(&path, encoding.commits(), &output.context)?;
        output.target = Target::Single(Single::new(&path, Lease { writer, partial: None }, State::Current));
        output.attributes_changed = true;
        output.context.disk().settle_name(&path)?;
        Ok(SeriesWriter::of(output))
    }

    /// `abandoned` are the files of a file-based series from the `resumed` iteration on.
    fn continuing(
        mut self,
        old: &Series,
        resumed: Option<u64>,
        abandoned: Vec<PathBuf>,
    ) -> Result<SeriesWriter> {
        let (path, encoding) = (old.location(), old.encoding());
        encoding_for(path, self.pattern.is_some(), Some(encoding))?;
        if self.options.encoding.is_some_and(|wanted| wanted != encoding) {
            return Err(Error::invalid_use(
                path.display(),
                format_args!("it is {encoding}, and appending cannot change that"),
            ));
        }
        if !old.openpmd_version().starts_with("1.") || !old.text(names::BASE_PATH)?.starts_with("/data") {
            return Err(Error::unsupported(path.display(), "only openPMD 1 series can be appended to"));
        }
        let (first, formats) = (old.files().next().unwrap_or(path), &self.options.formats);
        let unreadable = || Error::NoSeries { path: first.into(), reason: formats.unrecognised() };
        let (backend, _) = formats.by_content(first)?.ok_or_else(unreadable)?;
        self.pattern = self.pattern.map(|pattern| {
            // Other readers want one padding throughout, which the lowest number shows best.
            let spelt = first.file_name().and_then(|name| pattern.as_in(name.to_str()?));
            let fits = old.indices().first().is_some_and(|&index| pattern.path(index) == first);
            spelt.filter(|_| !fits).unwrap_or(pattern)
        });
        let mut attributes = group_paths();
        attributes.extend(old.attributes().clone());
        let mut output = self.into_output(backend, encoding, attributes)?;
        output.base_attributes =
            old.iterations_group()?.map(|group| group.attributes().clone()).unwrap_or_default();
        output.base_attributes.remove(names::SNAPSHOT);
        let is_kept = |index: &u64| resumed.is_none_or(|first| *index < first);
        output.stored = old.indices().iter().copied().filter(is_kept).collect();
        output.replaced = abandoned;
        if encoding != Encoding::FileBased {
            output.open_single(old, &output.stored.clone(), false)?;
        }
        output.context.disk().settle_name(path)?;
        Ok(SeriesWriter::of(output))
    }

    /// A single file is not open yet.
    fn into_output(
        self,
        backend: Arc<dyn Backend>,
        encoding: Encoding,
        attributes: Attributes,
    ) -> Result<Output> {
        let settings = (self.options.context.clone(), self.options.rules_for(&*backend)?);
        let target = self.pattern.map_or_else(|| Target::Single(Single::shut(&self.path)), Target::Numbered);
        let mut output = Output::new(backend, settings, encoding, target, attributes);
        output.claim = Some(self.claim);
        output.replacing = Some(self.options).filter(|options| options.replaces_iterations);
        Ok(output)
    }
}

/// Where a symbolic link to the one file of a series leads. That is missing in the middle of a swap.
fn link_target(path: &Path, options: &Options) -> Result<Option<PathBuf>> {
    // A last slash would have the link followed.
    let link: PathBuf = std::path::absolute(path).at(path)?.components().collect();
    let Ok(target) = link.read_link() else { return Ok(None) };
    // This refuses links that form a loop.
    link.try_exists().at(path)?;
    let target: PathBuf = link.with_file_name(target).components().collect();
    let is_series = target.parent().is_some_and(Path::is_dir) && options.formats.claiming(&link).is_some();
    Ok(is_series.then_some(target))
}

fn new_format(
    path: &Path,
    pattern: Option<&Pattern>,
    options: &Options,
) -> Result<(Arc<dyn Backend>, Encoding)> {
    if pattern.is_some_and(Pattern::takes_any_extension) {
        return Err(Error::invalid_use(path.display(), "%E is for reading; a new series needs an extension"));
    }
    Ok((options.backend_for(path)?, encoding_for(path, pattern.is_some(), options.encoding)?))
}

fn encoding_for(path: &Path, is_pattern: bool, wanted: Option<Encoding>) -> Result<Encoding> {
    let encoding = wanted.unwrap_or(if is_pattern { Encoding::FileBased } else { Encoding::GroupBased });
    if is_pattern == (encoding == Encoding::FileBased) {
        return Ok(encoding);
    }
    let need = if is_pattern { "without" } else { "with" };
    Err(Error::invalid_use(path.display(), format_args!("a {encoding} series needs a name {need} %T")))
}

fn group_paths() -> Attributes {
    Attributes::from([
        (names::MESHES_PATH.into(), "meshes/".into()),
        (names::PARTICLES_PATH.into(), "particles/".into()),
    ])
}

fn default_attributes(encoding: Encoding, pattern: Option<&Pattern>) -> Attributes {
    let date = humantime::format_rfc3339_seconds(SystemTime::now())
        .to_string()
        .replace('T', " ")
        .replace('Z', " +0000");
    let mut attributes = storage_attributes(encoding, pattern);
    attributes.append(&mut group_paths());
    attributes.extend([
        (names::VERSION.into(), "1.1.0".into()),
        (names::EXTENSION.into(), 0u32.into()),
        ("software".into(), env!("CARGO_PKG_NAME").into()),
        ("softwareVersion".into(), env!("CARGO_PKG_VERSION").into()),
        ("date".into(), date.into()),
    ]);
    attributes
}
