//! The regular grid of a dataset's chunks.

use openpmd_core::{Dims, Region};

pub(crate) struct Grid {
    /// The extent of every chunk. No side is 0.
    pub(crate) side: Dims,
}

impl Grid {
    pub(crate) fn new(side: Dims) -> Self {
        Self { side }
    }

    /// The chunk that begins at `origin`. It may overhang the dataset.
    pub(crate) fn chunk(&self, origin: &[usize]) -> Region {
        Region::new(origin, &self.side)
    }

    /// The first cell of each chunk that meets a non-empty region, in C order.
    pub(crate) fn origins_in(&self, region: &Region) -> impl Iterator<Item = Dims> + use<> {
        let side = self.side.clone();
        let origin =
            move |one: Region| one.offset().iter().zip(&side).map(|(index, side)| index * side).collect();
        self.indices_in(region).slabs(1).map(origin)
    }

    pub(crate) fn count_in(&self, region: &Region) -> usize {
        self.indices_in(region).volume()
    }

    fn indices_in(&self, region: &Region) -> Region {
        region
            .ranges()
            .zip(&self.side)
            .map(|(cells, &side)| cells.start / side..cells.end.div_ceil(side))
            .collect()
    }
}
