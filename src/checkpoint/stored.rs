//! The group that makes an iteration a checkpoint. It lies beside the meshes and particles, where other readers
//! do not look, and holds datasets, since attributes have neither room nor checksums of their own.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::{ArrayView1, arr2};
use openpmd_core::engine::View;
use serde::{Deserialize, Serialize};

use super::state;
use crate::write::draft::{Array, Draft, ITERATION, Id, Store};
use crate::{DatasetOptions, Error, Iteration, JOINED, Object, RecordComponent, Region, Result};

const GROUP: &str = "checkpoint";
const VERSION: (&str, u32) = ("checkpointVersion", 1);
/// The same in all checkpoints since a fresh start.
const RUN: &str = "run";
const STATE: &str = "state";
/// A row for each rank: how many bytes it has in each [`Column`].
const LENGTHS: &str = "lengths";

/// Bytes of which each rank has some.
#[derive(Clone, Copy)]
pub(super) enum Column {
    RankStates,
    Stores,
}

impl Column {
    fn name(self) -> &'static str {
        ["rankStates", "stores"][self as usize]
    }
}

/// What a rank stored in each component, by its path within the iteration. The block tables would tell too, but
/// they do not survive a conversion.
pub(super) type Stores = BTreeMap<String, Boxes>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Boxes {
    /// Along it, offsets count this rank's rows only.
    pub(super) joined_axis: Option<usize>,
    /// For each store and axis, the start and the end.
    pub(super) boxes: Vec<Vec<(usize, usize)>>,
}

/// Adds the group to a draft that has all its values.
pub(super) fn write(draft: &mut Draft, run: &str, state: &[u8], rank_state: &[u8]) -> Result<()> {
    let prefix = draft.objects[ITERATION].path.len() + 1;
    let describe = |(id, regions): (Id, Vec<Region>)| {
        let ends = |region: &Region| region.ranges().map(|range| (range.start, range.end)).collect();
        let joined_axis = draft.array(id).and_then(|array| array.joined_axis);
        (
            draft.objects[id].path[prefix..].into(),
            Boxes { joined_axis, boxes: regions.iter().map(ends).collect() },
        )
    };
    let stores = state::encode(&draft.captured_boxes().into_iter().map(describe).collect::<Stores>())?;

    if draft.find(ITERATION, GROUP).is_some() {
        return Err(Error::IllegalName {
            name: GROUP.into(),
            reason: "a checkpoint needs this group itself",
        });
    }
    let group = draft.child(ITERATION, GROUP)?;
    draft.objects[group].attributes.extend([(VERSION.0.into(), VERSION.1.into()), (RUN.into(), run.into())]);
    let lengths = arr2(&[[rank_state.len() as u64, stores.len() as u64]]);
    append(draft, group, LENGTHS, lengths.view().into())?;
    [(STATE, state), (Column::RankStates.name(), rank_state), (Column::Stores.name(), &stores)]
        .into_iter()
        .try_for_each(|(name, bytes)| append(draft, group, name, ArrayView1::from(bytes).into()))
}

fn append(draft: &mut Draft, group: Id, name: &str, values: View<'_>) -> Result<()> {
    let shape = [&[JOINED], &values.extent()[1..]].concat();
    let array = Array { options: Some(DatasetOptions::new()), ..Array::new(values.datatype(), &shape) };
    let id = draft.declare(group, Some(name), array)?;
    draft.store([Store { id, offset: None, values }])
}

pub(super) fn is_checkpoint(iteration: &Iteration) -> Result<bool> {
    Ok(iteration.find(GROUP)?.is_some_and(|group| group.attributes().contains_key(VERSION.0)))
}

pub(super) fn run_of(iteration: &Iteration) -> Result<String> {
    Ok(iteration.child(GROUP)?.text(RUN)?.into())
}

/// The group of a checkpoint that is being read.
#[derive(Clone)]
pub(super) struct Group {
    object: Object,
    lengths: Vec<[usize; 2]>,
}

impl Group {
    pub(super) fn open(iteration: &Iteration) -> Result<Self> {
        let object = iteration.child(GROUP)?;
        if object.number::<u32>(VERSION.0)? != VERSION.1 {
            return Err(Error::unsupported(object.path(), "a later release of this library has written it"));
        }
        let table = RecordComponent::try_from(object.child(LENGTHS)?)?;
        let lengths = table.load_chunk::<u64>([0..table.shape().first().copied().unwrap_or(0), 0..2])?;
        let lengths = lengths.outer_iter().map(|row| [row[0] as usize, row[1] as usize]).collect();
        Ok(Self { object, lengths })
    }

    pub(super) fn writers(&self) -> usize {
        self.lengths.len()
    }

    pub(super) fn state(&self) -> Result<Vec<u8>> {
        self.load(STATE, None)
    }

    /// `rank` is one of the writers.
    pub(super) fn bytes_of(&self, rank: usize, column: Column) -> Result<Vec<u8>> {
        let end_of = |ranks: usize| {
            self.lengths[..ranks].iter().map(|row| row[column as usize]).fold(0, usize::saturating_add)
        };
        self.load(column.name(), Some(end_of(rank)..end_of(rank + 1)))
    }

    fn load(&self, name: &str, range: Option<Range<usize>>) -> Result<Vec<u8>> {
        let bytes = RecordComponent::try_from(self.object.child(name)?)?;
        let loaded = range.map_or_else(|| bytes.load(), |range| bytes.load_chunk(range))?;
        Ok(loaded.into_raw_vec_and_offset().0)
    }
}
