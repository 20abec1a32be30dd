//! Boxes of cells.

use std::fmt;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::{Error, Result};

/// One number for each axis, slowest axis first.
pub type Dims = SmallVec<[usize; 3]>;

/// The most axes that a dataset may have.
pub const MAX_RANK: usize = 32;

/// The number of cells in a shape; none if it overflows.
pub fn volume(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        Some(0)
    } else {
        shape.iter().try_fold(1usize, |cells, &side| cells.checked_mul(side))
    }
}

/// A box of cells: where it starts and how far it reaches along each axis, slowest axis first.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Region {
    offset: Dims,
    extent: Dims,
}

// The derived one pushes each number, which shows where there are many small blocks.
impl Clone for Region {
    #[inline]
    fn clone(&self) -> Self {
        Self { offset: copied(&self.offset), extent: copied(&self.extent) }
    }
}

/// As `Dims::from_slice`, but without a call for the usual ranks.
#[inline]
pub(crate) fn copied<T: Copy + Default>(numbers: &[T]) -> SmallVec<[T; 3]> {
    if numbers.len() > 3 {
        return SmallVec::from_slice(numbers);
    }
    let inline = std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or_default());
    SmallVec::from_buf_and_len(inline, numbers.len())
}

impl Region {
    /// The box that starts at `offset`.
    ///
    /// # Panics
    /// If the two differ in length.
    pub fn new(offset: &[usize], extent: &[usize]) -> Self {
        assert_eq!(offset.len(), extent.len(), "a region needs one offset for each extent");
        Self { offset: copied(offset), extent: copied(extent) }
    }

    /// All cells of a shape.
    pub fn whole(shape: &[usize]) -> Self {
        Self { offset: smallvec![0; shape.len()], extent: Dims::from_slice(shape) }
    }

    /// The first cell.
    pub fn offset(&self) -> &[usize] {
        &self.offset
    }

    /// The number of cells along each axis.
    pub fn extent(&self) -> &[usize] {
        &self.extent
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.extent.len()
    }

    /// The number of cells, saturating.
    pub fn volume(&self) -> usize {
        volume(&self.extent).unwrap_or(usize::MAX)
    }

    /// Whether the box has no cells.
    pub fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// The cells along one axis.
    #[inline]
    pub fn range(&self, axis: usize) -> Range<usize> {
        self.offset[axis]..self.offset[axis].saturating_add(self.extent[axis])
    }

    /// The cells along each axis.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.offset.iter().zip(&self.extent).map(|(&start, &length)| start..start.saturating_add(length))
    }

    /// Moves and resizes the box along one axis.
    pub fn set_range(&mut self, axis: usize, range: Range<usize>) {
        (self.offset[axis], self.extent[axis]) = (range.start, range.len());
    }

    /// Whether the box has the rank of `shape` and lies inside it.
    pub fn is_within(&self, shape: &[usize]) -> bool {
        self.rank() == shape.len()
            && (self.offset.iter().zip(&self.extent).zip(shape))
                .all(|((start, &length), &side)| start.checked_add(length).is_some_and(|end| end <= side))
    }

    /// Fails unless the box [is within](Self::is_within) the shape of `object`.
    pub fn check_within(&self, shape: &[usize], object: &str) -> Result<()> {
        if self.rank() != shape.len() {
            Err(Error::WrongRank { object: object.into(), expected: shape.len(), found: self.rank() })
        } else if self.is_within(shape) {
            Ok(())
        } else {
            Err(Error::OutOfBounds {
                object: object.into(),
                region: Box::new(self.clone()),
                shape: shape.into(),
            })
        }
    }

    /// Whether the two boxes share a cell.
    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        self.ranges().zip(other.ranges()).all(|(a, b)| a.start.max(b.start) < a.end.min(b.end))
    }

    /// The cells in both boxes, if any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let mut common = self.clone();
        for (axis, (a, b)) in self.ranges().zip(other.ranges()).enumerate() {
            common.set_range(axis, Some(a.start.max(b.start)..a.end.min(b.end)).filter(|r| !r.is_empty())?);
        }
        Some(common)
    }

    /// The smallest box that holds both.
    #[must_use]
    pub fn hull(mut self, other: &Self) -> Self {
        for (axis, b) in other.ranges().enumerate() {
            let a = self.range(axis);
            self.set_range(axis, a.start.min(b.start)..a.end.max(b.end));
        }
        self
    }

    /// This box in the coordinates of `outer`, which holds it.
    #[must_use]
    pub fn relative_to(&self, outer: &Self) -> Self {
        let mut moved = self.clone();
        moved.offset.iter_mut().zip(&outer.offset).for_each(|(inner, outer)| *inner -= outer);
        moved
    }

    /// How many cells of `outer` come before this box's first, in C order.
    pub fn first_cell_in(&self, outer: &Self) -> usize {
        let axes = self.offset.iter().zip(&outer.offset).zip(&outer.extent);
        axes.fold(0, |cells, ((inner, outer), side)| cells * side + inner - outer)
    }

    /// Cuts the box into pieces of at most `max_cells` cells that follow each other in C order.
    pub fn slabs(&self, max_cells: usize) -> impl Iterator<Item = Self> + use<> {
        // Axes after `cut` stay whole, `cut` advances by `step`, and those before it by one.
        let (mut cut, mut step) = (self.rank().saturating_sub(1), max_cells.max(1));
        while cut > 0 && step >= self.extent[cut].max(1) {
            step /= self.extent[cut].max(1);
            cut -= 1;
        }
        let whole = self.clone();
        let clip = move |slab: &mut Self, whole: &Self| {
            slab.extent[cut] = step.min(whole.range(cut).end - slab.offset[cut]);
        };
        let first = (!self.is_empty()).then(|| {
            let mut slab = self.clone();
            if slab.rank() > 0 {
                slab.extent[..cut].fill(1);
                clip(&mut slab, &whole);
            }
            slab
        });
        std::iter::successors(first, move |slab| {
            let axis =
                (0..whole.rank().min(cut + 1)).rfind(|&axis| slab.range(axis).end < whole.range(axis).end)?;
            let mut next = slab.clone();
            next.offset[axis] += next.extent[axis];
            next.offset[axis + 1..].copy_from_slice(&whole.offset[axis + 1..]);
            clip(&mut next, &whole);
            Some(next)
        })
    }
}

impl FromIterator<Range<usize>> for Region {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let (offset, extent) = ranges.into_iter().map(|range| (range.start, range.len())).unzip();
        Self { offset, extent }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes: Vec<String> = self.ranges().map(|range| format!("{}:{}", range.start, range.end)).collect();
        f.pad(&format!("[{}]", axes.join(", ")))
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Region {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("offset", self.offset()), ("extent", self.extent())])
    }
}

impl borsh::BorshSerialize for Region {
    fn serialize<W: std::io::Write>(&self, writer: &mut W) -> std::io::Result<()> {
        self.ranges().collect::<SmallVec<[_; 3]>>().as_slice().serialize(writer)
    }
}

impl borsh::BorshDeserialize for Region {
    fn deserialize_reader<R: std::io::Read>(reader: &mut R) -> std::io::Result<Self> {
        Vec::<Range<usize>>::deserialize_reader(reader).map(Self::from_iter)
    }
}
