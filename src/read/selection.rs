//! Ways to say which cells to load.

use std::ops::{Range, RangeFull};

use crate::Region;

/// The cells to load: `..` for all, a [`Region`], or a range for each axis such as `[0..8, 4..6]`.
pub trait Selection {
    /// The box that this means in a component of the given shape. It need not lie within it.
    fn region(self, shape: &[usize]) -> Region;
}

impl Selection for RangeFull {
    fn region(self, shape: &[usize]) -> Region {
        Region::whole(shape)
    }
}

impl Selection for Region {
    fn region(self, _: &[usize]) -> Region {
        self
    }
}

impl Selection for &Region {
    fn region(self, _: &[usize]) -> Region {
        self.clone()
    }
}

impl Selection for Range<usize> {
    fn region(self, shape: &[usize]) -> Region {
        [self].region(shape)
    }
}

impl<const RANK: usize> Selection for [Range<usize>; RANK] {
    fn region(self, _: &[usize]) -> Region {
        self.into_iter().collect()
    }
}
