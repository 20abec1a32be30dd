//! A verified checkpoint, and each rank's share of it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::owners::Owners;
use super::ranks::Ranks;
use super::stored::{Column, Group, Stores};
use super::{RowShare, regions, state};
use crate::read::deref_to;
use crate::{Error, Iteration, ParticleSpecies, RecordComponent, Region, Result, Skipped};

/// The checkpoint that a run goes on from. It dereferences to its [`Iteration`].
///
/// Take what you need before the run has committed so many more that this one is removed. Only
/// [`rows_by_region`](Self::rows_by_region) is collective.
#[derive(Clone)]
pub struct Restart {
    iteration: Iteration,
    ranks: Ranks,
    group: Group,
    /// None on another number of ranks.
    own: Option<Arc<Own>>,
    skipped: Vec<Skipped>,
}

/// What this rank stored in each component, by the path within the iteration.
struct Own {
    boxes: BTreeMap<String, Vec<Region>>,
    owners: Owners,
}

deref_to!(Restart, iteration: Iteration);

impl Restart {
    /// Collective.
    pub(super) fn new(ranks: Ranks, iteration: Iteration, skipped: Vec<Skipped>) -> Result<Self> {
        let group = ranks.agree(Group::open(&iteration))?;
        let own = (group.writers() == ranks.size())
            .then(|| Own::read(&ranks, &group, &iteration).map(Arc::new))
            .transpose()?;
        Ok(Self { iteration, ranks, group, own, skipped })
    }

    /// The newer files that could not be restarted from, newest first, with what is wrong with each.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// The number of ranks that wrote the checkpoint.
    pub fn writers(&self) -> usize {
        self.group.writers()
    }

    /// The state of the whole simulation.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T> {
        state::decode(&self.state_bytes()?, format_args!("the state of checkpoint {}", self.index()))
    }

    /// The state that this rank committed.
    ///
    /// # Errors
    /// If the number of ranks has changed. Only the application knows how to make new states from
    /// [those there are](Self::state_of_rank).
    pub fn rank_state<T: DeserializeOwned>(&self) -> Result<T> {
        self.state_of_rank(self.own_rank()?)
    }

    /// The state of any of the [`writers`](Self::writers).
    pub fn state_of_rank<T: DeserializeOwned>(&self, rank: usize) -> Result<T> {
        let name = format!("the state of rank {rank} in checkpoint {}", self.index());
        state::decode(&self.state_bytes_of_rank(rank)?, name)
    }

    /// As [`state`](Self::state), as stored.
    pub fn state_bytes(&self) -> Result<Vec<u8>> {
        self.group.state()
    }

    /// As [`rank_state`](Self::rank_state), as stored.
    pub fn rank_state_bytes(&self) -> Result<Vec<u8>> {
        self.state_bytes_of_rank(self.own_rank()?)
    }

    /// As [`state_of_rank`](Self::state_of_rank), as stored.
    pub fn state_bytes_of_rank(&self, rank: usize) -> Result<Vec<u8>> {
        if rank >= self.writers() {
            return Err(
                self.misuse(format_args!("none of its {} ranks has the number {rank}", self.writers()))
            );
        }
        self.group.bytes_of(rank, Column::RankStates)
    }

    /// This rank's particles of a species. On as many ranks as wrote them, those are its own, in their order. On
    /// another number they are [split evenly](ParticleSpecies::split_rows). A row that was stored more than once is
    /// given once, to the lowest rank that stored it.
    pub fn rows(&self, species: &str) -> Result<RowShare> {
        let species = self.species(species)?;
        let rows = match self.own_rows(&species)? {
            Some(rows) => rows,
            None => vec![species.split_rows(self.ranks.rank(), self.ranks.size())?],
        };
        Ok(RowShare::new(species, rows))
    }

    /// The particles that lie in this rank's `regions`, in their stored order. This is collective, and a rank may
    /// have any number of regions, each with a range for each of the `axes`.
    ///
    /// A particle lies at `position + positionOffset`, in the unit that `position` is stored in. It goes to exactly
    /// one rank: the lowest with a region that holds it, which a range does up to but without its end. Outside
    /// all regions, the nearest counts. A coordinate that is NaN is passed over.
    pub fn rows_by_region<R: AsRef<[Range<f64>]>>(
        &self,
        species: &str,
        axes: &[&str],
        regions: &[R],
    ) -> Result<RowShare> {
        self.ranks.check_alike(&(species, axes))?;
        let species = self.ranks.agree(self.species(species))?;
        let regions = regions.iter().map(|region| region.as_ref().into()).collect();
        let rows = regions::deal_out(&self.ranks, &species, axes, regions)?;
        Ok(RowShare::new(species, rows))
    }

    /// This rank's boxes of the [component](Iteration::component) at `path`, with their axes as stored. On as many
    /// ranks as wrote them, those are the boxes that it stored, in their order. On another number, and for a
    /// constant, the cells are [split evenly](RecordComponent::split_chunks).
    pub fn boxes(&self, path: &str) -> Result<Vec<Region>> {
        let component = self.component(path)?;
        match self.own_part(&component) {
            Some((own, path)) => Ok(own.boxes.get(path).cloned().unwrap_or_default()),
            None => component.split_chunks(self.ranks.rank(), self.ranks.size()),
        }
    }

    /// What this rank stored, and the component's name there. None if that says nothing about the component.
    fn own_part<'a>(&self, component: &'a RecordComponent) -> Option<(&Own, &'a str)> {
        let own = self.own.as_deref().filter(|_| component.constant().is_none())?;
        Some((own, within(self, component.path())?))
    }

    /// The records line up, so the first that has all rows tells, or else the one with the most.
    fn own_rows(&self, species: &ParticleSpecies) -> Result<Option<Vec<Range<usize>>>> {
        let mut best: Option<(usize, Vec<Range<usize>>)> = None;
        for name in species.record_names()? {
            for component in species.record(&name)?.components()? {
                let Some((own, path)) = self.own_part(&component) else { continue };
                let (total, rows) = own.owners.of(path);
                if component.shape().first() == Some(&total) {
                    return Ok(Some(rows));
                }
                if best.as_ref().is_none_or(|(most, _)| total > *most) {
                    best = Some((total, rows));
                }
            }
        }
        Ok(best.map(|(_, rows)| rows))
    }

    fn own_rank(&self) -> Result<usize> {
        let (then, now) = (self.writers(), self.ranks.size());
        if then != now {
            return Err(self.misuse(format_args!(
                "it has the states of {then} ranks and the run has {now}, so none is this rank's; \
                 make one from state_of_rank"
            )));
        }
        Ok(self.ranks.rank())
    }

    fn misuse(&self, reason: fmt::Arguments<'_>) -> Error {
        Error::invalid_use(format_args!("checkpoint {}", self.index()), reason)
    }
}

impl fmt::Debug for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Restart")
            .field("index", &self.index())
            .field("skipped", &self.skipped)
            .finish_non_exhaustive()
    }
}

fn within<'a>(iteration: &Iteration, path: &'a str) -> Option<&'a str> {
    Some(path.strip_prefix(iteration.path())?.trim_start_matches('/'))
}

impl Own {
    /// Collective.
    fn read(ranks: &Ranks, group: &Group, iteration: &Iteration) -> Result<Self> {
        let (boxes, particles) = (own_boxes(ranks, group)?, ranks.agree(iteration.particles_group())?);
        let particles = particles.as_ref().and_then(|group| within(iteration, group.path()));
        let columns = boxes.iter().filter(|(path, _)| particles.is_some_and(|group| path.starts_with(group)));
        Ok(Self { owners: Owners::agree(ranks, columns)?, boxes })
    }
}

/// Collective, since joined rows follow those of the lower ranks.
fn own_boxes(ranks: &Ranks, group: &Group) -> Result<BTreeMap<String, Vec<Region>>> {
    let bytes = group.bytes_of(ranks.rank(), Column::Stores);
    let mut stores: Stores =
        ranks.agree(bytes.and_then(|bytes| state::decode(&bytes, "the list of stores")))?;
    let joined = stores
        .iter()
        .filter_map(|(path, array)| Some((path.clone(), array.boxes.last()?.get(array.joined_axis?)?.1)));
    let (mut firsts, mut totals) =
        (ranks.gather(joined.collect::<Vec<_>>())?, BTreeMap::<String, usize>::new());
    for (path, rows) in firsts.iter_mut().flatten() {
        let total = totals.entry(path.clone()).or_default();
        (*rows, *total) = (*total, total.saturating_add(*rows));
    }
    for (path, first) in ranks.scatter(firsts)? {
        let Some(array) = stores.get_mut(&path) else { continue };
        for (start, end) in array.boxes.iter_mut().filter_map(|ends| ends.get_mut(array.joined_axis?)) {
            (*start, *end) = (start.saturating_add(first), end.saturating_add(first));
        }
    }
    let region = |ends: Vec<(usize, usize)>| ends.into_iter().map(|(start, end)| start..end).collect();
    Ok(stores
        .into_iter()
        .map(|(path, array)| (path, array.boxes.into_iter().map(region).collect()))
        .collect())
}
