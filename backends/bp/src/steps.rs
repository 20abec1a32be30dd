//! What every BP version holds: steps of flat, named attributes and variables.

use std::sync::Arc;

use openpmd_core::{Attribute, Block, Datatype, Dims, Probe, Result};

/// Decodes an attribute's value. Most scans need only the names.
pub(crate) type LazyAttribute<'a> = &'a dyn Fn() -> Result<Attribute>;

pub(crate) type AttributeVisitor<'a> = &'a mut dyn FnMut(&str, LazyAttribute<'_>) -> Result<()>;

/// Which attributes a step lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    /// Those that are new or changed, as ADIOS2 writes them.
    Changes,
    /// All of the objects in it.
    Whole,
}

pub(crate) trait Steps: Send + Sync {
    fn count(&self) -> usize;

    /// As [`Reader::refresh`](openpmd_core::Reader::refresh).
    fn refresh(&self) -> Result<Option<Probe>> {
        Ok(None)
    }

    /// Visits a step's attributes in the order of writing; of two with one name, the later counts.
    fn attributes(&self, step: usize, visit: AttributeVisitor<'_>) -> Result<Listing>;

    /// A step's variables, each once.
    fn variables(&self, step: usize) -> Result<Vec<Variable>>;
}

pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Value(Attribute),
    Array(ArrayKind, LazyArray),
}

/// What ADIOS2 fixes for a name the first time it meets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ArrayKind {
    pub(crate) datatype: Datatype,
    pub(crate) has_ranges: bool,
    pub(crate) has_operator: bool,
}

pub(crate) type LazyArray = Arc<dyn Fn() -> Result<Array> + Send + Sync>;

/// The entry of a shape that marks a joined axis.
pub(crate) const JOINED: usize = usize::MAX - 1;

/// An array in one step. If its shape has a [`JOINED`] axis, all blocks start at 0.
#[derive(Default)]
pub(crate) struct Array {
    pub(crate) shape: Dims,
    pub(crate) blocks: Vec<Block>,
    /// The numbers, ascending, of the blocks that are tiles of the same store as the block before.
    pub(crate) further_tiles: Vec<usize>,
}
