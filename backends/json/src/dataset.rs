//! Datasets: from stored pieces to text, and from text to a table of blocks.

mod boxes;
mod exact;
mod read;
mod write;

pub(crate) use self::read::read;
pub(crate) use self::write::PendingDataset;
