//! One rank's values of an iteration, until the ranks close it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::engine::{self, Spool, Summary, View, checksum_share};
use openpmd_core::{
    Context, Contributor, DataFile, DatasetId, DatasetSpec, Delivery, Destination, Piece, Receipt,
};

use super::Team;
use crate::parallel::{Tag, WirePath};
use crate::{Region, Result};

/// The values of a piece, on their way to rank 0.
pub(super) const VALUES: Tag = 1;

/// The most bytes packed for one write.
const SLAB: usize = 2 << 20;

pub(crate) struct Share {
    pub(crate) team: Arc<Team>,
    context: Context,
    /// Without one, the values wait in the spool.
    contributor: Option<Box<dyn Contributor>>,
    spool: Spool,
    datasets: usize,
    pieces: Vec<(DatasetId, Region)>,
    /// Of the pieces that finished contributors have written.
    receipts: Vec<Receipt>,
}

/// What a rank has to do with one of its pieces.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum Order {
    Send,
    /// For each destination: the part, the file, the position, the shape of the array there, and whether a
    /// checksum is wanted.
    Write(Vec<(Region, WirePath, u64, Vec<usize>, bool)>),
}

impl Order {
    pub(super) fn write(destinations: Vec<Destination>) -> Self {
        let wire = |to: Destination| {
            (to.part, to.file.as_path().into(), to.position, to.outer.to_vec(), to.wants_checksum)
        };
        Self::Write(destinations.into_iter().map(wire).collect())
    }
}

impl Share {
    pub(super) fn new(
        team: Arc<Team>,
        contributor: Option<Box<dyn Contributor>>,
        folder: PathBuf,
        context: &Context,
    ) -> Self {
        Self {
            team,
            context: context.clone(),
            contributor,
            spool: Spool::new(folder),
            datasets: 0,
            pieces: Vec::new(),
            receipts: Vec::new(),
        }
    }

    pub(crate) fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        let dataset =
            self.contributor.as_mut().map_or(Ok(self.datasets), |contributor| contributor.declare(spec))?;
        self.datasets += 1;
        Ok(dataset)
    }

    pub(crate) fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        self.pieces.extend(
            pieces.iter().map(|piece| (piece.dataset, Region::new(&piece.offset, piece.values.extent()))),
        );
        match &mut self.contributor {
            Some(contributor) => contributor.store(pieces),
            None => pieces.iter().try_for_each(|piece| self.spool.push(&piece.values).map(drop)),
        }
    }

    /// Leaves the file to other iterations. What is written stays there, where no reader sees it.
    pub(crate) fn pause(&mut self) -> Result<()> {
        if let Some(contributor) = self.contributor.take() {
            self.receipts.extend(contributor.finish()?);
        }
        Ok(())
    }

    /// Goes on with the contributor of a `fresh` share, since the file may have moved. It knows no datasets yet.
    pub(crate) fn go_on(&mut self, fresh: Self) {
        (self.contributor, self.datasets) = (fresh.contributor, 0);
    }

    /// Stops writing, and lists the pieces.
    pub(super) fn finish(&mut self) -> Result<Vec<(DatasetId, Region, Receipt)>> {
        let receipts = if self.contributor.is_some() {
            self.pause()?;
            std::mem::take(&mut self.receipts)
        } else {
            let (views, context) = (self.spool.views()?, &self.context);
            engine::map(context, views.len(), views.iter().map(View::packed_length).sum(), |_, number| {
                let values = &views[number];
                let summary = values
                    .with_packed(|bytes| Ok(Summary::of(values.datatype(), bytes, context.checksums)))?;
                Ok(Receipt { range: summary.range, checksum: summary.checksum(), ticket: Vec::new() })
            })?
        };
        Ok(self
            .pieces
            .drain(..)
            .zip(receipts)
            .map(|((dataset, region), receipt)| (dataset, region, receipt))
            .collect())
    }

    /// Stops writing, since rank 0 may remove the files.
    pub(super) fn abandon(&mut self) {
        self.contributor = None;
    }

    /// Carries out the orders, by piece number. `send` is called for every order to send, with no bytes if they
    /// cannot be had, so that rank 0 never waits in vain.
    pub(super) fn deliver(
        &mut self,
        orders: &[(usize, Order)],
        mut send: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Vec<Delivery>> {
        let (views, outcome) = match self.spool.views() {
            Ok(views) => (views, Ok(())),
            Err(error) => (Vec::new(), Err(error)),
        };
        let mut outcome = outcome.and_then(|()| write_all(&self.context, &views, orders));
        for (piece, _) in orders.iter().filter(|(_, order)| matches!(order, Order::Send)) {
            let transfer = send(views.get(*piece).and_then(View::as_packed).unwrap_or_default());
            outcome = outcome.and_then(|deliveries| transfer.map(|()| deliveries));
        }
        outcome
    }
}

fn write_all(context: &Context, views: &[View<'_>], orders: &[(usize, Order)]) -> Result<Vec<Delivery>> {
    let (mut files, mut deliveries) = (HashMap::new(), Vec::new());
    for (piece, order) in orders {
        let Order::Write(destinations) = order else { continue };
        for (part, path, position, outer, wants_checksum) in destinations {
            let file =
                files.entry(&path.0).or_insert_with(|| DataFile::writable(path.clone().into(), context));
            deliveries.extend(write_box(file, *position, outer, &views[*piece].part(part), *wants_checksum)?);
        }
    }
    files.values().try_for_each(DataFile::settle).map(|()| deliveries)
}

/// Writes `values` into an array of shape `outer`, run by run: the cells between them belong to other ranks.
fn write_box(
    file: &DataFile,
    position: u64,
    outer: &[usize],
    values: &View<'_>,
    wants_checksum: bool,
) -> Result<Option<Delivery>> {
    let (extent, size) = (values.extent(), values.datatype().size());
    let first_of_run = (0..extent.len()).rfind(|&axis| extent[axis] != outer[axis]).unwrap_or(0);
    let run: usize = extent[first_of_run..].iter().product();
    let array = Region::whole(outer);
    let mut delivery = wants_checksum.then_some(Delivery { position, end: position, checksum: 0 });
    for slab in Region::whole(extent).slabs(run.min(SLAB / size)) {
        let position = position + (slab.first_cell_in(&array) * size) as u64;
        values.part(&slab).with_packed(|bytes| {
            if let Some(Delivery { end, checksum, .. }) = &mut delivery {
                let new_end = position + bytes.len() as u64;
                (*checksum, *end) =
                    (checksum_share(*checksum, new_end - *end) ^ engine::checksum(bytes), new_end);
            }
            file.write_at(position, bytes)
        })?;
    }
    Ok(delivery)
}
