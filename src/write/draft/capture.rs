//! What the draft of a checkpoint does besides: it notes this rank's stores, and holds values back for a thread
//! that writes them later.

use std::collections::HashMap;
use std::sync::Mutex;

use openpmd_core::engine::{self, View, lock};
use openpmd_core::{Context, DatasetId, Piece};

use super::{Draft, Id};
use crate::write::output::Sink;
use crate::write::team::Ending;
use crate::{Datatype, Error, Region, Result};

/// Pieces start on a multiple of this, which suits every element type.
const ALIGNMENT: usize = 16;

/// The most bytes that one thread copies at a time.
const SLAB: usize = 2 << 20;

pub(super) struct Capture {
    context: Context,
    /// The most bytes to hold.
    memory: usize,
    used: usize,
    /// The packed values of each store that is held back.
    held: Vec<(Vec<u8>, Vec<Held>)>,
    stored: HashMap<DatasetId, Vec<Region>>,
}

struct Held {
    dataset: DatasetId,
    datatype: Datatype,
    region: Region,
    start: usize,
}

impl Capture {
    /// Notes the pieces, and tells whether it has copied them too.
    pub(super) fn take(&mut self, pieces: &[Piece<'_>]) -> Result<bool> {
        let region = |piece: &Piece<'_>| Region::new(&piece.offset, piece.values.extent());
        for piece in pieces {
            self.stored.entry(piece.dataset).or_default().push(region(piece));
        }
        let space = |piece: &Piece<'_>| {
            piece.values.packed_length().saturating_add(ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT
        };
        let length = pieces.iter().map(space).fold(0, usize::saturating_add);
        let Some(mut bytes) =
            (1..=self.memory - self.used).contains(&length).then(|| engine::zeroed(length)).flatten()
        else {
            return Ok(false);
        };
        let (mut rest, mut slabs, mut held) = (&mut bytes[..], Vec::new(), Vec::new());
        for piece @ Piece { dataset, values, .. } in pieces {
            let (datatype, start) = (values.datatype(), length - rest.len());
            held.push(Held { dataset: *dataset, datatype, region: region(piece), start });
            let (mut room, mut target);
            (room, rest) = rest.split_at_mut(space(piece));
            for slab in Region::whole(values.extent()).slabs(SLAB / datatype.size()) {
                (target, room) = room.split_at_mut(slab.volume() * datatype.size());
                slabs.push((values.part(&slab), Mutex::new(target)));
            }
        }
        engine::for_each(&self.context, slabs.len(), length, |_, number| {
            let (values, target) = &slabs[number];
            values.pack_into(&mut lock(target));
            Ok(())
        })?;
        self.used += length;
        self.held.push((bytes, held));
        Ok(true)
    }
}

impl Draft {
    /// Makes this the draft of a checkpoint, which may hold `memory` bytes of values back.
    pub(crate) fn start_capture(&mut self, memory: usize) {
        let context = lock(&self.output).context.clone();
        self.capture = Some(Capture { context, memory, used: 0, held: Vec::new(), stored: HashMap::new() });
    }

    pub(crate) fn is_checkpoint(&self) -> bool {
        self.capture.is_some()
    }

    /// Hands all waiting values to the backend, and later ones at once.
    pub(crate) fn stop_holding(&mut self) -> Result<()> {
        self.check_open()?;
        self.write_held()?;
        self.capture.iter_mut().for_each(|capture| capture.memory = 0);
        self.store_parts()
    }

    pub(super) fn write_held(&mut self) -> Result<()> {
        let Some(capture) = self.capture.as_mut().filter(|capture| capture.used > 0) else { return Ok(()) };
        capture.used = 0;
        let stores = std::mem::take(&mut capture.held);
        let pieces = stores.iter().flat_map(|(bytes, held)| {
            held.iter().map(|Held { dataset, datatype, region, start }| Piece {
                dataset: *dataset,
                offset: region.offset().into(),
                values: View::from_bytes(&bytes[*start..], *datatype, region.extent(), region.extent()),
                rank: 0,
            })
        });
        self.write_pieces(&pieces.collect::<Vec<_>>())
    }

    /// The boxes that this rank has stored in each array, in order.
    pub(crate) fn captured_boxes(&self) -> Vec<(Id, Vec<Region>)> {
        let boxes = |id| Some((id, self.capture.as_ref()?.stored.get(&self.array(id)?.dataset?)?.clone()));
        (0..self.objects.len()).filter_map(boxes).collect()
    }

    /// Ends the iteration because of `error`, and gives the error that all ranks get.
    pub(crate) fn give_up(&mut self, error: Error) -> Error {
        self.fail(&error);
        let is_shared = matches!(self.sink, Some(Sink::Shared(_)));
        is_shared.then(|| self.end_share(Ending::Discard).err()).flatten().unwrap_or(error)
    }
}
