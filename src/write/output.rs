//! The files of a series being written: it lends each iteration a backend writer, and publishes the result.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::{Backend, Commits, Context, Entry, Writer};

use super::team::{Share, Team};
use crate::files::{Pattern, publish};
use crate::options::Rules;
use crate::standard::names;
use crate::{Attributes, Encoding, Error, Result};

pub(crate) struct Output {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) context: Context,
    pub(super) rules: Arc<Rules>,
    pub(crate) encoding: Encoding,
    pub(super) target: Target,
    /// Part of the names of this writer's hidden files.
    pub(super) token: String,
    /// The files of the series that this one overwrites. They go when it has an iteration of its own.
    pub(crate) replaced: Vec<PathBuf>,
    /// Shared with the iteration that is being committed.
    pub(crate) attributes: Arc<Attributes>,
    /// Those of the group of all iterations.
    pub(crate) base_attributes: Attributes,
    /// Whether `attributes` differ from those that went out last.
    pub(super) attributes_changed: bool,
    pub(super) stored: BTreeSet<u64>,
    pub(super) open: BTreeSet<u64>,
    pub(super) dropped: BTreeSet<u64>,
}

pub(super) enum Target {
    /// Several ranks write the series, and rank 0 has its files.
    Team(Arc<Team>),
    Numbered(Pattern),
    Single {
        path: PathBuf,
        /// None while an iteration has it.
        writer: Option<Lease>,
        /// Whether this run made the file, and has committed nothing to it.
        is_blank: bool,
    },
}

/// What takes the values of an iteration.
pub(crate) enum Sink {
    Own(Lease),
    Shared(Box<Share>),
}

/// A backend writer, and the hidden name of its file if that is not published yet.
pub(crate) struct Lease {
    pub(crate) writer: Box<dyn Writer>,
    pub(super) partial: Option<PathBuf>,
}

impl Encoding {
    pub(super) fn commits(self) -> Commits {
        match self {
            Self::FileBased => Commits::Single,
            Self::GroupBased => Commits::Accumulate,
            Self::VariableBased => Commits::Steps,
        }
    }
}

impl Output {
    pub(super) fn new(
        backend: Arc<dyn Backend>,
        (context, rules): (Context, Rules),
        encoding: Encoding,
        target: Target,
        attributes: Attributes,
    ) -> Self {
        Self {
            backend,
            context,
            rules: Arc::new(rules),
            encoding,
            target,
            token: publish::new_token(),
            replaced: Vec::new(),
            attributes: Arc::new(attributes),
            base_attributes: Attributes::new(),
            attributes_changed: false,
            stored: BTreeSet::new(),
            open: BTreeSet::new(),
            dropped: BTreeSet::new(),
        }
    }

    pub(super) fn location(&self) -> PathBuf {
        match &self.target {
            Target::Team(team) => team.location.clone(),
            Target::Numbered(pattern) => pattern.to_path(),
            Target::Single { path, .. } => path.clone(),
        }
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.location().parent().map(Path::to_path_buf).unwrap_or_default()
    }

    pub(super) fn begin(&mut self, index: u64) -> Result<Sink> {
        let exists = |object: String| Error::AlreadyExists { object, remedy: "an iteration is written once" };
        if self.stored.contains(&index) || self.open.contains(&index) {
            return Err(exists(format!("iteration {index} of {}", self.location().display())));
        }
        let sink = match &mut self.target {
            Target::Team(team) => Sink::Shared(Box::new(team.clone().begin(index, self)?)),
            Target::Numbered(pattern) => {
                let path = pattern.path(index);
                if publish::exists(&path) && !self.replaced.contains(&path) {
                    return Err(exists(path.display().to_string()));
                }
                let partial = publish::partial_name(&path, &self.token);
                let writer = self.backend.create(&partial, Commits::Single, &self.context)?;
                Sink::Own(Lease { writer, partial: Some(partial) })
            }
            Target::Single { path, writer, .. } => {
                Sink::Own(writer.take().ok_or_else(|| match self.open.first() {
                    Some(&other) => still_open(path, other),
                    None => Error::Closed { object: path.display().to_string() },
                })?)
            }
        };
        self.open.insert(index);
        self.dropped.remove(&index);
        Ok(sink)
    }

    /// Takes back the writer of an iteration that it has committed with the series' `attributes`.
    pub(super) fn finish(&mut self, index: u64, lease: Lease, attributes: &Arc<Attributes>) -> Result<()> {
        self.open.remove(&index);
        let published = match &self.target {
            Target::Numbered(pattern) => self.publish(lease, &pattern.path(index)),
            _ => self.publish_single(lease),
        };
        if published.is_err() {
            self.dropped.insert(index);
            return published;
        }
        self.stored.insert(index);
        self.attributes_changed &= !Arc::ptr_eq(&self.attributes, attributes);
        Ok(())
    }

    /// Takes back the writer of an iteration that will not be stored.
    pub(super) fn abandon(&mut self, index: u64, mut lease: Lease, is_deliberate: bool) {
        self.open.remove(&index);
        if !is_deliberate {
            self.dropped.insert(index);
        }
        lease.writer.discard();
        match &mut self.target {
            Target::Single { writer, .. } => *writer = Some(lease),
            _ => remove_quietly(lease, None, &self.context),
        }
    }

    fn publish(&mut self, lease: Lease, path: &Path) -> Result<()> {
        lease.writer.close()?;
        if let Some(partial) = lease.partial {
            publish::publish(self.context.disk(), &partial, path, &self.replaced)?;
            self.replaced.clear();
        }
        Ok(())
    }

    /// A file that overwrites another moves into place after its first commit, and is continued there.
    fn publish_single(&mut self, mut lease: Lease) -> Result<()> {
        if lease.partial.is_some() {
            let path = self.location();
            self.publish(lease, &path)?;
            lease = Lease {
                writer: self.backend.append(&path, self.encoding.commits(), &self.context)?,
                partial: None,
            };
        }
        if let Target::Single { writer, is_blank, .. } = &mut self.target {
            (*writer, *is_blank) = (Some(lease), false);
        }
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<()> {
        if let Target::Team(team) = &self.target {
            return team.close(self);
        }
        if self.open.is_empty() && (self.dropped.is_empty() || !self.stored.is_empty()) {
            self.close_files()?;
        }
        let iterations: Vec<u64> = self.open.union(&self.dropped).copied().collect();
        if !iterations.is_empty() {
            return Err(Error::Unclosed { iterations });
        }
        if self.attributes_changed && !self.stored.is_empty() {
            let reason = "its attributes were changed after its last iteration, and are stored only with one";
            return Err(Error::invalid_use(self.location().display(), reason));
        }
        Ok(())
    }

    fn close_files(&mut self) -> Result<()> {
        let Target::Single { path, writer, is_blank } = &mut self.target else {
            return self.replaced.drain(..).try_for_each(|old| self.context.disk().remove(&old));
        };
        let Some(mut lease) = writer.take() else { return Ok(()) };
        if *is_blank || (self.attributes_changed && self.stored.is_empty()) {
            // A series without iterations is still a valid file.
            let root = Entry { path: "/", attributes: &self.attributes, dataset: None };
            lease
                .writer
                .commit(&[root, Entry { path: BASE, attributes: &self.base_attributes, dataset: None }])?;
        }
        let path = path.clone();
        self.publish(lease, &path)
    }
}

pub(super) fn still_open(path: &Path, other: u64) -> Error {
    let reason =
        format!("iteration {other} is still open; only a file-based series (with %T) can have several");
    Error::invalid_use(path.display(), reason)
}

/// The group of all iterations.
pub(super) const BASE: &str = "/data";

/// The attributes that follow from how a series is stored.
pub(super) fn storage_attributes(encoding: Encoding, pattern: Option<&Pattern>) -> Attributes {
    let numbered = format!("{BASE}/%T/");
    let format = match (pattern, encoding) {
        (Some(pattern), _) => pattern.stem(),
        (None, Encoding::VariableBased) => BASE.into(),
        (None, _) => numbered.clone(),
    };
    Attributes::from([
        (names::BASE_PATH.into(), numbered.into()),
        (names::ITERATION_ENCODING.into(), encoding.name().into()),
        (names::ITERATION_FORMAT.into(), format.into()),
    ])
}

pub(super) fn create_folder_of(path: &Path, context: &Context) -> Result<()> {
    path.parent().map_or(Ok(()), |folder| context.disk().ensure_folders(folder))
}

/// Removes a file of ours that holds nothing: the lease's partial one, or else `path`.
fn remove_quietly(lease: Lease, path: Option<&Path>, context: &Context) {
    drop(lease.writer);
    if let Some(Err(error)) = lease.partial.as_deref().or(path).map(|path| context.disk().remove(path)) {
        tracing::warn!("an unfinished file could not be removed: {error}");
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Target::Team(team) = &self.target
            && let Err(error @ Error::Collective { .. }) = team.close(self)
        {
            tracing::warn!("a dropped series could not be closed: {error}");
        }
        if let Target::Single { path, writer, is_blank } = &mut self.target
            && let Some(lease) = writer.take()
        {
            if *is_blank {
                remove_quietly(lease, Some(path), &self.context);
            } else if let Err(error) = lease.writer.close() {
                tracing::warn!("a dropped series could not be closed: {error}");
            }
        }
    }
}
