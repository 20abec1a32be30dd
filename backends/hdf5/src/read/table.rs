//! The block table of a dataset: its stored blocks, and the best account of which cells were written.

use std::sync::Arc;

use openpmd_core::{Block, Chunk, Coverage, Dataset, Datatype, Dims, Region, Result, Scalar};

use super::source::Source;
use super::{audit, tiles};
use crate::ledger::Pointer;

/// What the file says about a dataset.
pub(super) struct Stored {
    pub(super) path: String,
    pub(super) datatype: Datatype,
    pub(super) shape: Dims,
    pub(super) blocks: Vec<Block>,
}

enum Origin {
    /// Another program made it, perhaps with a fill value.
    Foreign(Option<Scalar>),
    /// We wrote these boxes, and nobody has changed the file since.
    Sealed(Vec<Chunk>),
    /// We made it, and it may have been changed. The ledger is lost if it was copied into another file.
    Unsealed { ledger: Option<Vec<Chunk>>, full_volume: usize },
}

pub(super) fn build(source: &Arc<Source>, path: &str) -> Result<Dataset> {
    let (stored, origin) = source.with(path, |open| {
        let object = open.file.object(path)?;
        let (description, image) = (object.describe()?, object.image()?);
        let (datatype, rank) = (description.datatype, description.shape.len());
        let pointer = Pointer::parse(&object.comment()?);
        let ledger = pointer.as_ref().map(|pointer| pointer.load(&*image.file, datatype, rank));
        let ledger = match ledger.transpose() {
            Ok(ledger) => ledger.flatten(),
            Err(error) => return Ok(Err(error)),
        };
        let is_current = pointer.is_some() && open.vouches_for(&object)?;
        if is_current && ledger.is_none() {
            return Err("its list of written boxes fails its checksum".into());
        }
        let blocks = tiles::find(source, &image, &object, &description, ledger.as_ref(), is_current)?;
        let origin = match (pointer, ledger.map(|ledger| ledger.boxes)) {
            (None, _) => Origin::Foreign(description.fill),
            (_, Some(boxes)) if is_current => Origin::Sealed(boxes),
            (Some(pointer), ledger) => Origin::Unsealed { ledger, full_volume: pointer.full_volume },
        };
        Ok(Ok((Stored { path: path.into(), datatype, shape: description.shape, blocks }, origin)))
    })??;

    let (written, coverage, fill) = match origin {
        Origin::Foreign(fill) => (stored.allocated(), Coverage::UpperBound, fill),
        Origin::Sealed(boxes) => (boxes, Coverage::Exact, None),
        Origin::Unsealed { ledger, full_volume } => {
            let (boxes, coverage) = audit::written(&source.context, &stored, ledger, full_volume)?;
            (boxes, coverage, None)
        }
    };
    let dataset = Dataset::tiled(stored.path, stored.datatype, stored.shape, stored.blocks, written)?;
    Ok(dataset.with_coverage(coverage).with_fill(fill))
}

impl Stored {
    /// The cells of each block that lie within the shape.
    pub(super) fn tiles(&self) -> impl Iterator<Item = Region> {
        let whole = Region::whole(&self.shape);
        self.blocks.iter().filter_map(move |block| block.chunk.region.intersection(&whole))
    }

    pub(super) fn is_fully_allocated(&self) -> bool {
        let cells = self.tiles().fold(0usize, |cells, tile| cells.saturating_add(tile.volume()));
        cells == Region::whole(&self.shape).volume()
    }

    /// The cells that have space in the file; as one box if all do.
    pub(super) fn allocated(&self) -> Vec<Chunk> {
        if self.is_fully_allocated() {
            vec![anonymous(Region::whole(&self.shape))]
        } else {
            self.tiles().map(anonymous).collect()
        }
    }

    pub(super) fn with_written(&self, written: Vec<Chunk>) -> Result<Dataset> {
        Dataset::tiled(self.path.clone(), self.datatype, self.shape.clone(), self.blocks.clone(), written)
    }
}

/// A box of which nothing else is known.
pub(super) fn anonymous(region: Region) -> Chunk {
    Chunk { region, writer: None, range: None }
}
