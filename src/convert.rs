//! Copying a series into another format or encoding.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::engine::{self, Buffer, Plan, View, ViewMut, lock};
use openpmd_core::{Block, Dataset, MAX_DEPTH};

use crate::standard::{LevelName, names};
use crate::write::draft::{Array, Completion, Draft, ITERATION, Id, Store};
use crate::{
    Attributes, Coverage, Error, Iteration, IterationWriter, Object, ParticleQuery, RecordComponent, Region,
    Result, Series, SeriesWriter,
};

/// Larger chunks are copied in slabs of this size, each of which becomes a chunk.
const MAX_CHUNK_BYTES: usize = 64 << 20;

/// Copies a series in bounded memory. Holes, constants, attributes and their types stay as they are, and so do
/// objects in an iteration that the standard does not know. Nothing is added, but for a mark on
/// refinement levels whose boxes are not [exact](RecordComponent::coverage).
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

fn is_below(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn copy_children(
    draft: &mut Draft,
    parent: Id,
    source: &Object,
    wanted: Option<&[String]>,
    depth: usize,
) -> Result<()> {
    if depth == MAX_DEPTH {
        return Err(Error::too_deep(source.path()));
    }
    for name in source.child_names()? {
        let path = names::join(source.path(), &name);
        if wanted.is_some_and(|wanted| {
            !wanted.iter().any(|other| is_below(&path, other) || is_below(other, &path))
        }) {
            continue;
        }
        let (child, id) = (source.child(&name)?, draft.child(parent, &name)?);
        draft.objects[id].attributes = child.attributes().clone();
        if child.is_component()? {
            copy_component(draft, id, &RecordComponent::try_from(child)?)?;
        } else {
            copy_children(draft, id, &child, wanted, depth + 1)?;
        }
    }
    Ok(())
}

fn copy_component(draft: &mut Draft, id: Id, source: &RecordComponent) -> Result<()> {
    // The draft writes these for a constant. Beside real data they are left over from an earlier step.
    draft.objects[id].attributes.retain(|name, _| !matches!(&**name, names::VALUE | names::SHAPE));
    if source.coverage() != Coverage::Exact && is_in_finer_level(source.path()) {
        // The copy's boxes would vouch for the zeros around the fine data.
        draft.objects[id].attributes.insert(names::BOXES_ARE_UPPER_BOUND.into(), 1u8.into());
    }
    let array = match source.constant() {
        Some(value) => Array::constant(value, source.shape()),
        None => Array::new(source.datatype(), source.shape()),
    };
    draft.declare(id, None, array)?;
    source.node.dataset()?.map_or(Ok(()), |dataset| copy_values(draft, id, &dataset, source))
}

/// Whether this is a scalar mesh such as `rho_lvl1`, or a component of one such as `E_lvl1`. Patches have no gaps.
fn is_in_finer_level(path: &str) -> bool {
    path.rsplit('/').take(2).map(LevelName::parse).any(|name| name.level > 0 && name.patch.is_none())
}

fn copy_values(draft: &mut Draft, id: Id, dataset: &Dataset, source: &RecordComponent) -> Result<()> {
    let (datatype, context) = (dataset.datatype(), &source.context);
    let max_cells = MAX_CHUNK_BYTES / datatype.size();
    dataset.blocks().iter().try_for_each(Block::check_storage)?;
    // Slabs, tiles and partly hidden chunks are not verified as they are read, and the copy would give damaged values
    // a good checksum.
    let overlap = engine::overlap(&dataset.chunks().map(|chunk| &chunk.region).collect::<Vec<_>>());
    let (rank, ranks) = draft.rank_and_size();
    if id % ranks == rank {
        let written: HashSet<&Region> = dataset.chunks().map(|chunk| &chunk.region).collect();
        source.verify_chunks(|chunk| {
            overlap || chunk.region.volume() > max_cells || !written.contains(&chunk.region)
        })?;
    }
    // The copy has no fill value, so cells that read as a number have to hold it. NaN stands for a hole.
    let fill = dataset.fill().filter(|fill| !fill.to_number().parts().0.is_nan());
    let boxes: Vec<Region> = match fill {
        Some(_) => vec![Region::whole(dataset.shape())],
        None => dataset.chunks().map(|chunk| chunk.region.clone()).collect(),
    };
    // Each rank takes a stretch of the slabs, which keeps their order. Lone slabs are dealt out in turn.
    let slabs = || boxes.iter().flat_map(|region| region.slabs(max_cells));
    let total: u128 = boxes.iter().map(|region| region.volume() as u128).sum();
    let first = if slabs().nth(1).is_none() { id } else { 0 };
    let mut cells_before = 0;
    for slab in slabs() {
        let owner = (first + (cells_before * ranks as u128 / total) as usize) % ranks;
        cells_before += slab.volume() as u128;
        if owner != rank {
            continue;
        }
        let (plan, extent) = (Plan::new(dataset, slab.clone())?, slab.extent());
        let mut bytes = Buffer::new(slab.volume() * datatype.size())?;
        plan.run(context, &mut ViewMut::from_bytes(&mut bytes, datatype, extent), 1.0, fill)?;
        let values = View::from_bytes(&bytes, datatype, extent, extent);
        draft.store([Store { id, offset: Some(slab.offset().into()), values }])?;
    }
    Ok(())
}
