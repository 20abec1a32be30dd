//! The files of a series being written: it lends each iteration a backend writer, and publishes the result.

mod single;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::{Backend, Commits, Context, Entry, Writer};

pub(super) use self::single::{Single, State};
use super::team::{Share, Team};
use crate::files::{Claim, Pattern, Swap, existing, publish, replaceable};
use crate::options::Rules;
use crate::standard::names;
use crate::{Attributes, Encoding, Error, Options, Result, Series};

#[allow(clippy::struct_excessive_bools, reason = "they are independent facts about the run")]
pub(crate) struct Output {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) context: Context,
    pub(super) rules: Arc<Rules>,
    pub(crate) encoding: Encoding,
    pub(super) target: Target,
    /// Part of the names of this writer's hidden files.
    pub(super) token: String,
    /// The files that go when this run has an iteration of its own: those that it overwrites, or has abandoned.
    pub(crate) replaced: Vec<PathBuf>,
    /// Whether they also go if it is closed without one.
    pub(super) may_end_empty: bool,
    /// Whether an iteration could not begin or was lost, or the series is dropped, on any rank.
    pub(super) has_failed: bool,
    /// One that was decided, and could not be completed.
    swap: Option<Swap>,
    /// If iterations may be written again: the options with which to find the old ones.
    pub(super) replacing: Option<Options>,
    /// Shared with the iteration that is being committed.
    pub(crate) attributes: Arc<Attributes>,
    /// Those of the group of all iterations.
    pub(crate) base_attributes: Attributes,
    /// Whether `attributes` differ from those that went out last.
    pub(super) attributes_changed: bool,
    pub(super) stored: BTreeSet<u64>,
    pub(super) open: BTreeSet<u64>,
    /// The open iteration that writes to a single file. Any others are set aside.
    pub(super) holder: Option<u64>,
    pub(super) dropped: BTreeSet<u64>,
    /// Whether this run has stored an iteration.
    has_stored: bool,
    /// Last, so that it is released after the files.
    pub(super) claim: Option<Claim>,
}

pub(super) enum Target {
    /// Several ranks write the series, and rank 0 has its files.
    Team(Arc<Team>),
    Numbered(Pattern),
    Single(Single),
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
            may_end_empty: true,
            has_failed: false,
            swap: None,
            replacing: None,
            attributes: Arc::new(attributes),
            base_attributes: Attributes::new(),
            attributes_changed: false,
            stored: BTreeSet::new(),
            open: BTreeSet::new(),
            holder: None,
            dropped: BTreeSet::new(),
            has_stored: false,
            claim: None,
        }
    }

    pub(super) fn location(&self) -> PathBuf {
        match &self.target {
            Target::Team(team) => team.location.clone(),
            Target::Numbered(pattern) => pattern.to_path(),
            Target::Single(single) => single.path.clone(),
        }
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.location().parent().map(Path::to_path_buf).unwrap_or_default()
    }

    pub(super) fn begin(&mut self, index: u64) -> Result<Sink> {
        let sink = self.sink_for(index).inspect_err(|_| self.has_failed = true)?;
        self.open.insert(index);
        // Only storing it makes up for an earlier failure.
        self.has_failed |= self.dropped.remove(&index);
        Ok(sink)
    }

    fn sink_for(&mut self, index: u64) -> Result<Sink> {
        if self.open.contains(&index) || (self.stored.contains(&index) && self.replacing.is_none()) {
            return Err(written_once(format!("iteration {index} of {}", self.location().display())));
        }
        self.check_file_is_free()?;
        self.lend(index)
    }

    pub(super) fn check_file_is_free(&self) -> Result<()> {
        let Some(other) = self.holder else { return Ok(()) };
        let reason = format_args!(
            "iteration {other} is still open; close it or set it aside, or use a file-based series (with %T)"
        );
        Err(Error::invalid_use(self.location().display(), reason))
    }

    /// What takes the values of an iteration that is new, or was set aside.
    pub(super) fn lend(&mut self, index: u64) -> Result<Sink> {
        self.complete_swap()?;
        let sink = match &self.target {
            Target::Team(team) => Sink::Shared(Box::new(team.clone().begin(index, self)?)),
            Target::Numbered(pattern) => {
                self.take_iteration(index)?;
                Sink::Own(
                    self.create_numbered(&pattern.path(index))
                        .inspect_err(|_| self.release_iteration(index))?,
                )
            }
            Target::Single(_) => Sink::Own(
                self.lend_single(Some(index))?
                    .ok_or_else(|| Error::Closed { object: self.location().display().to_string() })?,
            ),
        };
        self.holder = (self.encoding != Encoding::FileBased).then_some(index);
        Ok(sink)
    }

    /// Takes back the writer of a single file from an iteration that is set aside.
    pub(super) fn take_back(&mut self, lease: Lease) {
        if let Target::Single(single) = &mut self.target {
            single.lease = Some(lease);
        }
    }

    /// Notes that an iteration is no longer open.
    pub(super) fn forget(&mut self, index: u64, is_deliberate: bool) {
        self.open.remove(&index);
        self.holder.take_if(|holder| *holder == index);
        self.dropped.extend((!is_deliberate).then_some(index));
    }

    /// Keeps other writers from an iteration of a file-based series.
    pub(super) fn take_iteration(&self, index: u64) -> Result<()> {
        self.claim.as_ref().map_or(Ok(()), |claim| claim.take_iteration(index))
    }

    pub(super) fn release_iteration(&self, index: u64) {
        self.claim.iter().for_each(|claim| claim.release_iteration(index));
    }

    fn create_numbered(&self, path: &Path) -> Result<Lease> {
        if publish::exists(path) && !self.replaced.iter().any(|old| old == path) {
            let old = |options: &Options| replaceable(vec![path.into()], self.pattern(), options);
            if self.replacing.as_ref().map(old).transpose()?.is_none_or(|old| old.is_empty()) {
                return Err(written_once(path.display().to_string()));
            }
        }
        let partial = publish::partial_name(path, &self.token);
        let created = self.backend.create(&partial, Commits::Single, &self.context);
        let writer = created.inspect_err(|_| publish::discard(self.context.disk(), &partial))?;
        Ok(Lease { writer, partial: Some(partial) })
    }

    fn pattern(&self) -> Option<&Pattern> {
        if let Target::Numbered(pattern) = &self.target { Some(pattern) } else { None }
    }

    /// The writer of a single file, ready to take the iteration `index`. None once it is closed or lost.
    fn lend_single(&mut self, index: Option<u64>) -> Result<Option<Lease>> {
        let is_replacement = index.is_some_and(|index| self.stored.contains(&index));
        if let (Target::Single(single), Some(options)) = (&mut self.target, &self.replacing)
            && (is_replacement || single.state == State::Shut)
        {
            let closed = single.give_up(self.context.disk());
            single.state = State::Shut;
            let old = closed.and_then(|()| Series::open_alone(&single.path, options))?;
            let keep = self.stored.iter().copied().filter(|&kept| Some(kept) != index).collect();
            self.open_single(&old, &keep, is_replacement)?;
        }
        Ok(if let Target::Single(single) = &mut self.target { single.lease.take() } else { None })
    }

    /// Takes back the writer of an iteration that it has committed with the series' `attributes`.
    pub(super) fn finish(&mut self, index: u64, lease: Lease, attributes: &Arc<Attributes>) -> Result<()> {
        self.forget(index, true);
        let published = match self.pattern() {
            Some(pattern) => self.publish(lease, &pattern.path(index), Some(index)),
            None => self.publish_single(lease),
        };
        self.release_iteration(index);
        if published.is_err() {
            self.dropped.insert(index);
            return published;
        }
        self.stored.insert(index);
        self.has_stored = true;
        self.attributes_changed &= !Arc::ptr_eq(&self.attributes, attributes);
        Ok(())
    }

    /// Takes back the writer of an iteration that will not be stored.
    pub(super) fn abandon(&mut self, index: u64, mut lease: Lease, is_deliberate: bool) {
        self.forget(index, is_deliberate);
        lease.writer.discard();
        if let Target::Single(single) = &mut self.target {
            single.lease = Some(lease);
            if self.stored.contains(&index) {
                // The writer was to drop the old iteration, which has to stay now.
                warn(single.give_up(self.context.disk()));
                single.state = State::Shut;
            }
        } else if let Lease { writer, partial: Some(partial) } = lease {
            drop(writer);
            publish::discard(self.context.disk(), &partial);
        }
        self.release_iteration(index);
    }

    /// Closes a file, and gives it its name if it is hidden. `index` is that of a numbered one.
    fn publish(&mut self, lease: Lease, path: &Path, index: Option<u64>) -> Result<()> {
        let closed = lease.writer.close();
        let Some(partial) = lease.partial else { return closed };
        let published = closed.and_then(|()| {
            self.complete_swap()?;
            let replaced = [&*self.replaced, &self.earlier_files(path, index)?].concat();
            publish::publish(self.context.disk(), &partial, path, &replaced)
        });
        if published.as_ref().is_err_and(|error| !matches!(error, Error::AlreadyExists { .. })) {
            publish::discard(self.context.disk(), &partial);
        }
        self.swap = published?;
        self.replaced.clear();
        self.complete_swap()?;
        self.context.disk().settle_name(path)
    }

    /// The files of an earlier write of a numbered iteration, if that may be replaced.
    fn earlier_files(&self, path: &Path, index: Option<u64>) -> Result<Vec<PathBuf>> {
        let (Some(options), Some(index)) = (&self.replacing, index) else { return Ok(Vec::new()) };
        let mut entries = vec![path.to_owned()];
        if !publish::exists(path) {
            // It may be spelt with another padding.
            entries = if self.stored.contains(&index) {
                existing(&self.location(), index..=index)?
            } else {
                Vec::new()
            };
        }
        entries.retain(|entry| !self.replaced.contains(entry));
        replaceable(entries, self.pattern(), options)
    }

    fn complete_swap(&mut self) -> Result<()> {
        self.swap.as_ref().map_or(Ok(()), |swap| swap.complete(self.context.disk()))?;
        self.swap = None;
        Ok(())
    }

    /// A file that takes the place of another moves there after its first commit, and is continued there.
    fn publish_single(&mut self, mut lease: Lease) -> Result<()> {
        let path = self.location();
        if lease.partial.is_some() {
            self.publish(lease, &path, None)?;
            lease = Lease {
                writer: self.backend.append(&path, self.encoding.commits(), &self.context)?,
                partial: None,
            };
        }
        self.target = Target::Single(Single::new(&path, lease, State::Current));
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<()> {
        if let Target::Team(team) = &self.target {
            return team.close(self);
        }
        let mut is_undone = false;
        if self.open.is_empty() {
            // A run that has only failed takes nothing away.
            let counts =
                (self.dropped.is_empty() && !self.has_failed && self.may_end_empty) || self.has_stored;
            is_undone = !counts && self.may_end_empty && self.awaits_commit();
            let closed = if counts { self.close_files() } else { Ok(()) };
            self.give_up();
            closed?;
        }
        let iterations: Vec<u64> = self.open.union(&self.dropped).copied().collect();
        if !iterations.is_empty() {
            return Err(Error::Unclosed { iterations });
        }
        if is_undone {
            let reason =
                "the run failed, or a rank dropped it, before it had an iteration, so it stays as it was";
            return Err(Error::invalid_use(self.location().display(), reason));
        }
        if self.attributes_changed && !self.stored.is_empty() {
            let reason = "its attributes were changed after its last iteration, and are stored only with one";
            return Err(Error::invalid_use(self.location().display(), reason));
        }
        Ok(())
    }

    /// Whether closing has files or iterations to remove, or a file to make.
    fn awaits_commit(&self) -> bool {
        let is_pending = |single: &Single| matches!(single.state, State::Blank | State::Retracting);
        !self.replaced.is_empty() || matches!(&self.target, Target::Single(single) if is_pending(single))
    }

    fn close_files(&mut self) -> Result<()> {
        self.complete_swap()?;
        let Target::Single(_) = self.target else {
            let old: Vec<&Path> = self.replaced.iter().map(PathBuf::as_path).collect();
            let Some(last) = old.last() else { return Ok(()) };
            self.swap = Some(Swap::decide(self.context.disk(), last, None, &old)?);
            self.replaced.clear();
            return self.complete_swap();
        };
        let (Some(mut lease), Target::Single(single)) = (self.lend_single(None)?, &mut self.target) else {
            return Ok(());
        };
        if single.state != State::Current || (self.attributes_changed && self.stored.is_empty()) {
            // A series without iterations is still a valid file, and it takes a commit to drop any.
            let root = Entry { path: "/", attributes: &self.attributes, dataset: None };
            let base = Entry { path: BASE, attributes: &self.base_attributes, dataset: None };
            if let Err(error) = lease.writer.commit(&[root, base]) {
                lease.writer.discard();
                single.lease = Some(lease);
                return Err(error);
            }
        }
        let path = single.path.clone();
        self.publish(lease, &path, None)
    }

    /// Lets go of the series, and changes nothing more that readers see.
    fn give_up(&mut self) {
        if let Target::Single(single) = &mut self.target {
            warn(single.give_up(self.context.disk()));
            single.state = State::Current;
        }
        (self.replaced, self.swap, self.claim) = (Vec::new(), None, None);
    }
}

fn written_once(object: String) -> Error {
    Error::AlreadyExists { object, remedy: "an iteration is written once, unless the series is resumed" }
}

fn warn(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("a file that was given up could not be closed: {error}");
    }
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

impl Drop for Output {
    fn drop(&mut self) {
        self.has_failed = true;
        if let Target::Team(team) = &self.target
            && let Err(error @ Error::Collective { .. }) = team.close(self)
        {
            tracing::warn!("a dropped series could not be closed: {error}");
        }
        self.give_up();
    }
}
