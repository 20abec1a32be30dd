//! Creating a series, or appending to one.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use openpmd_core::engine::lock;
use openpmd_core::{Backend, IoContext, Probe};

use super::object::check_attribute;
use super::output::{Lease, Output, Target, create_folder_of, storage_attributes};
use crate::files::{Pattern, publish, replaced_by};
use crate::standard::names;
use crate::{Attribute, Attributes, Encoding, Error, IterationWriter, Options, Result, Series, Traffic};

/// A series being written, from [`Series::create`] or [`Series::append`].
///
/// Its attributes are stored with each iteration that is closed after they are set.
pub struct SeriesWriter {
    pub(crate) output: Arc<Mutex<Output>>,
}

impl SeriesWriter {
    pub(crate) fn create(path: &Path, options: Options) -> Result<Self> {
        let path = std::path::absolute(path).at(path)?;
        let pattern = Pattern::parse(&path)?;
        let replaced = replaced_by(&path, pattern.as_ref(), &options)?;
        Self::start(path, pattern, replaced, options)
    }

    fn start(
        path: PathBuf,
        pattern: Option<Pattern>,
        replaced: Vec<PathBuf>,
        options: Options,
    ) -> Result<Self> {
        if pattern.as_ref().is_some_and(Pattern::takes_any_extension) {
            return Err(Error::invalid_use(
                path.display(),
                "%E is for reading; a new series needs an extension",
            ));
        }
        let backend = options.backend_for(&path)?;
        let rules = options.rules_for(&*backend)?;
        let encoding = encoding_for(&path, pattern.is_some(), options.encoding)?;
        let attributes = default_attributes(encoding, pattern.as_ref());
        create_folder_of(&path, &options.context)?;
        let token = publish::new_token();
        let target = if let Some(pattern) = pattern {
            Target::Numbered(pattern)
        } else {
            let partial = (!replaced.is_empty()).then(|| publish::partial_name(&path, &token));
            let writer =
                backend.create(partial.as_ref().unwrap_or(&path), encoding.commits(), &options.context)?;
            options.context.disk().settle_name(&path)?;
            Target::Single { path, writer: Some(Lease { writer, partial }), is_blank: true }
        };
        let mut output = Output::new(backend, (options.context, rules), encoding, target, attributes);
        (output.replaced, output.token) = (replaced, token);
        Ok(Self { output: Arc::new(Mutex::new(output)) })
    }

    /// A series on a backend that keeps no files. `name` is for messages.
    pub(crate) fn without_files(name: &Path, backend: Arc<dyn Backend>, options: Options) -> Result<Self> {
        let (encoding, rules) = (Encoding::GroupBased, options.rules_for(&*backend)?);
        let writer = Some(Lease {
            writer: backend.create(name, encoding.commits(), &options.context)?,
            partial: None,
        });
        let (target, attributes) = (
            Target::Single { path: name.into(), writer, is_blank: false },
            default_attributes(encoding, None),
        );
        Ok(Self {
            output: Arc::new(Mutex::new(Output::new(
                backend,
                (options.context, rules),
                encoding,
                target,
                attributes,
            ))),
        })
    }

    pub(crate) fn append(path: &Path, options: Options) -> Result<Self> {
        let path = std::path::absolute(path).at(path)?;
        let pattern = Pattern::parse(&path)?;
        let old = match &pattern {
            Some(pattern) if pattern.entries()?.is_empty() => None,
            Some(_) => match options.open(&path) {
                // Only strays match, and an iteration that needs one's name will be refused.
                Err(Error::NoSeries { .. }) => None,
                opened => Some(opened?),
            },
            None if !publish::exists(&path) => None,
            None => match options.formats.by_content(&path)? {
                Some((backend, Probe::Unfinished)) => {
                    let (encoding, rules) =
                        (encoding_for(&path, false, options.encoding)?, options.rules_for(&*backend)?);
                    let writer = backend.append(&path, encoding.commits(), &options.context)?;
                    let target = Target::Single {
                        path,
                        writer: Some(Lease { writer, partial: None }),
                        is_blank: false,
                    };
                    let mut output = Output::new(
                        backend,
                        (options.context, rules),
                        encoding,
                        target,
                        default_attributes(encoding, None),
                    );
                    output.attributes_changed = true;
                    return Ok(Self { output: Arc::new(Mutex::new(output)) });
                }
                _ => Some(options.open(&path)?),
            },
        };
        match old {
            Some(old) => Self::continuing(&old, options),
            None => Self::start(path, pattern, Vec::new(), options),
        }
    }

    fn continuing(old: &Series, options: Options) -> Result<Self> {
        let (path, encoding) = (old.location(), old.encoding());
        let pattern = Pattern::parse(path)?;
        encoding_for(path, pattern.is_some(), Some(encoding))?;
        if options.encoding.is_some_and(|wanted| wanted != encoding) {
            return Err(Error::invalid_use(
                path.display(),
                format_args!("it is {encoding}, and appending cannot change that"),
            ));
        }
        if !old.openpmd_version().starts_with("1.") || !old.text(names::BASE_PATH)?.starts_with("/data") {
            return Err(Error::unsupported(path.display(), "only openPMD 1 series can be appended to"));
        }
        let first = old.files().next().unwrap_or(path);
        let unreadable = || Error::NoSeries { path: first.into(), reason: options.formats.unrecognised() };
        let (backend, _) = options.formats.by_content(first)?.ok_or_else(unreadable)?;
        let rules = options.rules_for(&*backend)?;
        let target = if let Some(pattern) = pattern {
            // Other readers want one padding throughout, which the lowest number shows best.
            let spelt = first.file_name().and_then(|name| pattern.as_in(name.to_str()?));
            let fits = old.indices().first().is_some_and(|&index| pattern.path(index) == first);
            Target::Numbered(spelt.filter(|_| !fits).unwrap_or(pattern))
        } else {
            let writer = backend.append(path, encoding.commits(), &options.context)?;
            Target::Single {
                path: path.into(),
                writer: Some(Lease { writer, partial: None }),
                is_blank: false,
            }
        };
        let mut attributes = group_paths();
        attributes.extend(old.attributes().clone());
        let mut output = Output::new(backend, (options.context, rules), encoding, target, attributes);
        output.base_attributes =
            old.iterations_group()?.map(|group| group.attributes().clone()).unwrap_or_default();
        output.base_attributes.remove(names::SNAPSHOT);
        output.stored = old.indices().iter().copied().collect();
        Ok(Self { output: Arc::new(Mutex::new(output)) })
    }

    /// Begins an iteration at `time`, reached by a step of `dt`, both in seconds unless
    /// [`set_time_unit_si`](IterationWriter::set_time_unit_si) says otherwise.
    ///
    /// A file-based series can have any number open at once; the others have one.
    pub fn write_iteration(&self, index: u64, time: f64, dt: f64) -> Result<IterationWriter> {
        let attributes = [(names::TIME, time), (names::DT, dt), (names::TIME_UNIT_SI, 1.0)];
        IterationWriter::begin(
            &self.output,
            index,
            attributes.map(|(name, value)| (name.into(), value.into())).into(),
        )
    }

    /// The iterations that the series holds so far, ascending.
    pub fn indices(&self) -> Vec<u64> {
        lock(&self.output).stored.iter().copied().collect()
    }

    /// Sets an attribute of the series.
    ///
    /// `openPMD` may be set to `1.0.0`, `1.0.1` or `1.1.0`; it, `meshesPath` and `particlesPath` are fixed once
    /// there is an iteration. The attributes that describe the encoding cannot be set.
    pub fn set_attribute(&self, name: &str, value: impl Into<Attribute>) -> Result<()> {
        let (mut output, mut value) = (lock(&self.output), value.into());
        check_attribute(&*output.backend, "/", &output.attributes, name, &value)?;
        if let (names::MESHES_PATH | names::PARTICLES_PATH, Some(path)) = (name, value.text()) {
            let path = path.strip_suffix('/').unwrap_or(path);
            path.split('/').try_for_each(names::check_record)?;
            value = format!("{path}/").into();
        }
        if output.attributes.get(name) == Some(&value) {
            return Ok(());
        }
        let has_iterations = !output.stored.is_empty() || !output.open.is_empty();
        let refusal = match name {
            names::BASE_PATH | names::ITERATION_ENCODING | names::ITERATION_FORMAT => {
                "follows from the series' name and encoding"
            }
            names::VERSION if !matches!(value.text(), Some("1.0.0" | "1.0.1" | "1.1.0")) => {
                "can be 1.0.0, 1.0.1 or 1.1.0"
            }
            names::VERSION | names::MESHES_PATH | names::PARTICLES_PATH if has_iterations => {
                "is fixed once there is an iteration"
            }
            names::MESHES_PATH | names::PARTICLES_PATH
                if nests_with_other_group(&output.attributes, name, &value) =>
            {
                "cannot be, hold or lie in the other of meshesPath and particlesPath"
            }
            names::EXTENSION if value.datatype() != Some(crate::Datatype::U32) => "is a uint32",
            _ => {
                Arc::make_mut(&mut output.attributes).insert(name.to_owned().into(), value);
                output.attributes_changed = true;
                return Ok(());
            }
        };
        Err(Error::invalid_attribute("/", name, refusal))
    }

    /// Sets who wrote the series, best as `Name <email>`.
    pub fn set_author(&self, author: &str) -> Result<()> {
        self.set_attribute("author", author)
    }

    /// Sets the program that wrote the series. The default is this library.
    pub fn set_software(&self, name: &str, version: &str) -> Result<()> {
        self.set_attribute("software", name)?;
        self.set_attribute("softwareVersion", version)
    }

    /// Sets the name of the group of meshes. The default is `meshes`.
    pub fn set_meshes_path(&self, path: &str) -> Result<()> {
        self.set_attribute(names::MESHES_PATH, path)
    }

    /// Sets the name of the group of species. The default is `particles`.
    pub fn set_particles_path(&self, path: &str) -> Result<()> {
        self.set_attribute(names::PARTICLES_PATH, path)
    }

    /// Declares extensions of the standard by their bits; ED-PIC is 1. Their attributes are yours to set.
    pub fn set_extensions(&self, bits: u32) -> Result<()> {
        self.set_attribute(names::EXTENSION, bits)
    }

    /// The reads and writes made so far for this series.
    pub fn traffic(&self) -> Traffic {
        lock(&self.output).context.traffic()
    }

    /// Finishes the series. Dropping it keeps all closed iterations too, but cannot report.
    ///
    /// # Errors
    /// [`Error::Unclosed`] if an iteration was dropped or is still open, and [`Error::InvalidUse`] if attributes
    /// were changed after the last iteration. The closed iterations are stored all the same.
    pub fn close(self) -> Result<()> {
        self.close_in_place()
    }

    pub(crate) fn close_in_place(&self) -> Result<()> {
        lock(&self.output).close()
    }
}

impl fmt::Debug for SeriesWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SeriesWriter").field(&lock(&self.output).location()).finish()
    }
}

fn encoding_for(path: &Path, is_pattern: bool, wanted: Option<Encoding>) -> Result<Encoding> {
    let encoding = wanted.unwrap_or(if is_pattern { Encoding::FileBased } else { Encoding::GroupBased });
    if is_pattern == (encoding == Encoding::FileBased) {
        return Ok(encoding);
    }
    let need = if is_pattern { "without" } else { "with" };
    Err(Error::invalid_use(path.display(), format_args!("a {encoding} series needs a name {need} %T")))
}

fn nests_with_other_group(attributes: &Attributes, name: &str, path: &Attribute) -> bool {
    let other = if name == names::MESHES_PATH { names::PARTICLES_PATH } else { names::MESHES_PATH };
    let paths = attributes.get(other).and_then(Attribute::text).zip(path.text());
    paths.is_some_and(|(a, b)| a.starts_with(b) || b.starts_with(a))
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
