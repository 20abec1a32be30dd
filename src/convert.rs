//! Copying a series into another format or encoding.

mod copy;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::engine::lock;

use self::copy::copy_children;
use crate::standard::names;
use crate::write::draft::{Completion, ITERATION};
use crate::{
    Attributes, Error, Iteration, IterationWriter, Object, ParticleQuery, Result, Series, SeriesWriter,
};

/// Copies a series in bounded memory. Holes, constants, attributes and their types stay as they are, and so do
/// objects in an iteration that the standard does not know. Nothing is added, but for a mark on
/// refinement levels whose boxes are not [exact](crate::RecordComponent::coverage).
///
/// ```
/// # use openpmd::*;
/// # let folder = tempfile::tempdir()?;
/// # let (old, new) = (folder.path().join("old_%T.bp5"), folder.path().join("new.bp5"));
/// # Series::create(&old)?.write_iteration(100, 0.0, 1.0)?.close()?;
/// Conversion::new(&Series::open(old)?).iterations([100]).write_to(Series::create(new)?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Conversion<'a> {
    source: &'a Series,
    indices: Vec<u64>,
    records: Option<Vec<String>>,
    particles: Option<(String, ParticleQuery)>,
    progress: Box<dyn FnMut(u64) + 'a>,
}

impl<'a> Conversion<'a> {
    /// Prepares to copy all of `source`.
    pub fn new(source: &'a Series) -> Self {
        Self {
            source,
            indices: source.indices().into(),
            records: None,
            particles: None,
            progress: Box::new(|_| {}),
        }
    }

    /// Copies only these iterations.
    pub fn iterations(self, indices: impl IntoIterator<Item = u64>) -> Self {
        Self {
            indices: indices.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
            ..self
        }
    }

    /// Copies only what lies at or below these paths, such as `meshes/E` or `particles/electrons`.
    pub fn records(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            records: Some(paths.into_iter().map(|path| path.into().trim_matches('/').into()).collect()),
            ..self
        }
    }

    /// Copies only what a query selects of one species, which every iteration must have, in place of any
    /// [`records`](Self::records). Constants stay constants, a position keeps its offset, and the patches are new.
    pub fn particles(self, species: impl Into<String>, query: ParticleQuery) -> Self {
        Self { particles: Some((species.into(), query)), ..self }
    }

    /// Calls `progress` with the number of each iteration that has been copied.
    pub fn on_progress(self, progress: impl FnMut(u64) + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Makes the copy in a new series, and closes that. Gives the paths of any objects outside the iterations,
    /// which are not copied.
    pub fn write_to(mut self, target: SeriesWriter) -> Result<Vec<String>> {
        self.check(&target)?;
        let base = self.source.iterations_group()?;
        let mut base_attributes = base.as_ref().map(|base| base.attributes().clone()).unwrap_or_default();
        base_attributes.remove(names::SNAPSHOT);
        lock(&target.output).base_attributes = base_attributes;
        adopt_attributes(&target, self.source.attributes());

        for &index in &self.indices {
            let iteration = self.source.iteration(index)?;
            // Each file of a series has root attributes of its own. A single file keeps the latest of each.
            adopt_attributes(&target, iteration.root.attributes());
            let copy = IterationWriter::begin(&target.output, index, iteration.own_attributes())?;
            let mut draft = copy.lock()?;
            if let Some((species, query)) = &self.particles {
                query.extract(&iteration, species, &mut draft)?;
                draft.close(Completion::Full)?;
            } else {
                copy_children(
                    &mut draft,
                    ITERATION,
                    &iteration,
                    self.stored_paths(&iteration)?.as_deref(),
                    0,
                )?;
                draft.close(Completion::AsIs)?;
            }
            (self.progress)(index);
        }
        let output = Arc::clone(&target.output);
        target.close()?;
        let crate::Traffic { writes, bytes_written, .. } = lock(&output).context.traffic();
        tracing::debug!(writes, bytes_written, "traffic");

        let base_path = self.source.text(names::BASE_PATH).unwrap_or("/data");
        let base_name = base_path.split('/').find(|name| !matches!(*name, "" | "."));
        let outside = self
            .source
            .child_names()?
            .into_iter()
            .filter(|name| base_name.is_some_and(|base| base != "%T" && base != name));
        Ok(outside.map(|name| format!("/{name}")).collect())
    }

    /// Finds what is wrong with the request before anything is written.
    fn check(&self, target: &SeriesWriter) -> Result<()> {
        let real = |path: &Path| path.canonicalize().ok();
        // A single file that is resumed may lose iterations without being replaced.
        let location = target.location();
        let replaced: HashSet<_> =
            lock(&target.output).replaced.iter().chain([&location]).filter_map(|path| real(path)).collect();
        if let Some(file) =
            self.source.files().find(|file| real(file).is_some_and(|file| replaced.contains(&file)))
        {
            return Err(Error::invalid_use(file.display(), "a series cannot be converted onto itself"));
        }
        if let Some(&missing) =
            self.indices.iter().find(|index| self.source.indices().binary_search(index).is_err())
        {
            self.source.iteration(missing)?;
        }
        let (mut unmatched, mut known) = (self.records.clone().unwrap_or_default(), Vec::new());
        for &index in self.indices.iter().rev() {
            if unmatched.is_empty() {
                break;
            }
            let iteration = self.source.iteration(index)?;
            unmatched.retain(|path| !matches!(resolve(&iteration, path), Ok(Some(_))));
            known = iteration.records()?.into_iter().map(|(path, _)| path).collect();
        }
        let parent = self.source.location().display().to_string();
        unmatched.pop().map_or(Ok(()), |name| Err(Error::UnknownName { parent, kind: "record", name, known }))
    }

    /// The paths in the file of the objects to copy, and of the groups that the series' attributes promise.
    fn stored_paths(&self, iteration: &Iteration) -> Result<Option<Vec<String>>> {
        let Some(records) = &self.records else { return Ok(None) };
        let mut paths = Vec::new();
        for path in records {
            paths.extend(resolve(iteration, path)?.map(|object| object.path().to_owned()));
        }
        // No object has this name, so the group is kept and its members are not.
        let groups = [iteration.meshes_group()?, iteration.particles_group()?];
        paths.extend(groups.iter().flatten().map(|group| names::join(group.path(), "\0")));
        Ok(Some(paths))
    }
}

fn resolve(iteration: &Iteration, path: &str) -> Result<Option<Object>> {
    let (group, rest) = match names::split(path) {
        ("meshes", rest) => (iteration.meshes_group()?, rest.unwrap_or_default()),
        ("particles", None) => (iteration.particles_group()?, ""),
        ("particles", Some(rest)) => {
            let (name, rest) = names::split(rest);
            let is_known = iteration.species_names()?.iter().any(|known| known == name);
            let species = is_known.then(|| iteration.species(name)).transpose()?;
            (species.map(|species| Object::clone(&species)), rest.unwrap_or_default())
        }
        _ => (Some(Object::clone(iteration)), path),
    };
    group.map_or(Ok(None), |group| group.descend(rest))
}

/// Gives the target the source's root attributes, but for those that say how it is stored.
fn adopt_attributes(target: &SeriesWriter, source: &Attributes) {
    let mut output = lock(&target.output);
    let mut attributes = source.clone();
    for name in [names::BASE_PATH, names::ITERATION_ENCODING, names::ITERATION_FORMAT] {
        attributes
            .extend(output.attributes.get_key_value(name).map(|(name, value)| (name.clone(), value.clone())));
    }
    output.attributes = Arc::new(attributes);
}
