//! The writers' side of staging, as a backend whose blocks stay in the memory of the rank that stored them.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use openpmd_core::engine::{Summary, View};
use openpmd_core::{
    Backend, Commits, Context, Contributor, DatasetId, DatasetSpec, Destination, Entry, IoContext, Piece,
    Probe, Reader, Receipt, RemotePiece, Seat, Writer,
};

use super::NAME;
use super::protocol::{Object, Serial};
use super::server::Depot;
use crate::parallel::{decode, encode};
use crate::read::{Address, Table};
use crate::standard::names;
use crate::{Chunk, Error, Region, Result, ValueRange};

pub(super) struct StagingBackend(pub(super) Arc<Depot>);

impl Backend for StagingBackend {
    fn name(&self) -> &'static str {
        NAME
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn probe(&self, _: &Path) -> Result<Probe> {
        Ok(Probe::Foreign)
    }

    fn open(&self, _: &Path, _: &Context) -> Result<Arc<dyn Reader>> {
        Err(Error::unsupported(NAME, "it is read as a stream"))
    }

    fn create(&self, _: &Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Publisher { depot: self.0.clone(), tables: Vec::new() }))
    }

    fn append(&self, _: &Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        Err(Error::unsupported(NAME, "it cannot be appended to"))
    }

    fn contribute(&self, _: &Path, _: Seat, _: &Context) -> Result<Option<Box<dyn Contributor>>> {
        let (depot, serial) = (self.0.clone(), self.0.begin()?);
        Ok(Some(Box::new(Stocker { depot, serial, shelf: Vec::new(), datasets: 0, receipts: Vec::new() })))
    }
}

/// Copies values to the end of a shelf, and gives their position and range.
fn shelve(shelf: &mut Vec<u8>, values: &View<'_>) -> Result<(u64, Option<ValueRange>)> {
    /// Small enough to be still in cache when it is copied.
    const SLAB: usize = 256 << 10;
    let (offset, datatype, mut summary) = (shelf.len() as u64, values.datatype(), None::<Summary>);
    shelf.try_reserve(values.packed_length()).map_err(|_| ErrorKind::OutOfMemory.into()).at(NAME.as_ref())?;
    for slab in Region::whole(values.extent()).slabs(SLAB / datatype.size()) {
        let next = values.part(&slab).with_packed(|bytes| {
            shelf.extend_from_slice(bytes);
            Ok(Summary::of(datatype, bytes, false))
        })?;
        summary = Some(match summary {
            Some(summary) => summary.then(&next),
            None => next,
        });
    }
    Ok((offset, summary.and_then(|summary| summary.range)))
}

/// Fills one rank's shelf. A ticket is the serial and the position.
struct Stocker {
    depot: Arc<Depot>,
    serial: Serial,
    shelf: Vec<u8>,
    datasets: usize,
    receipts: Vec<Receipt>,
}

impl Contributor for Stocker {
    fn declare(&mut self, _: &DatasetSpec<'_>) -> Result<DatasetId> {
        self.datasets += 1;
        Ok(self.datasets - 1)
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        for piece in pieces {
            let (offset, range) = shelve(&mut self.shelf, &piece.values)?;
            self.receipts.push(Receipt { range, checksum: None, ticket: encode(&(self.serial, offset))? });
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Receipt>> {
        let Self { depot, serial, shelf: filled, receipts, .. } = *self;
        depot.with_shelf(serial, |empty| *empty = filled);
        Ok(receipts)
    }
}

/// On rank 0, collects the block tables.
struct Publisher {
    depot: Arc<Depot>,
    tables: Vec<Table>,
}

impl Publisher {
    fn add(&mut self, dataset: DatasetId, chunk: Chunk, source: u32, offset: u64) {
        self.tables[dataset].blocks.push(Address { chunk, source, offset, checksum: None });
    }
}

impl Writer for Publisher {
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        self.tables.push(Table::new(spec.path, spec.datatype, spec.shape));
        Ok(self.tables.len() - 1)
    }

    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.tables[dataset].shape = shape.into();
        Ok(())
    }

    /// Takes what rank 0 derives while closing, such as patches.
    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        for Piece { dataset, offset, values, rank } in pieces {
            let (position, range) =
                self.depot.with_shelf(self.depot.current(), |shelf| shelve(shelf, values))?;
            let region = Region::new(offset, values.extent());
            self.add(*dataset, Chunk { region, writer: Some(*rank), range }, 0, position);
        }
        Ok(())
    }

    fn place(&mut self, dataset: DatasetId, pieces: &[RemotePiece]) -> Result<Option<Vec<Vec<Destination>>>> {
        let current = self.depot.current();
        for RemotePiece { rank, region, receipt, .. } in pieces {
            let (serial, offset): (Serial, u64) = decode(&receipt.ticket)?;
            if serial != current {
                return Err(Error::invalid_use(NAME, format_args!("rank {rank} is out of step with rank 0")));
            }
            self.add(
                dataset,
                Chunk { region: region.clone(), writer: Some(*rank), range: receipt.range },
                *rank,
                offset,
            );
        }
        Ok(Some(vec![Vec::new(); pieces.len()]))
    }

    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        Ok(self.tables[dataset].blocks.iter().map(|block| block.chunk.range).collect())
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        let mut tables: Vec<_> = self.tables.drain(..).map(Some).collect();
        // The group of all iterations follows the root, and names the iteration if there is one.
        let index = entries.get(1).and_then(|base| base.attributes.get(names::SNAPSHOT)?.number());
        let object = |entry: &Entry<'_>| -> Object {
            (
                entry.path.into(),
                entry.attributes.clone(),
                entry.dataset.and_then(|dataset| tables[dataset].take()),
            )
        };
        let objects = encode(&entries.iter().map(object).collect::<Vec<_>>())?;
        index.map_or(Ok(()), |index| self.depot.publish(index, objects))
    }

    fn discard(&mut self) {
        self.tables.clear();
    }

    /// The stream ends with the server, which also covers a series that is never closed.
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
