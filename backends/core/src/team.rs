//! What a backend may add so that several ranks write their own bytes at once.
//!
//! Rank 0 has the [`Writer`](crate::Writer), and learns of all pieces when the iteration is closed. Until then
//! each rank keeps its pieces in a spool, unless the format has a [`Contributor`] that can write them at once.

use std::path::PathBuf;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::{DatasetId, DatasetSpec, Dims, Piece, Region, Result, ValueRange};

/// Where a rank's bytes go, in formats that spread them over several files.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Seat {
    /// The number of its file.
    pub subfile: usize,
    /// Whether other ranks write to that file too.
    pub is_shared: bool,
}

/// One rank's part in a commit of a format that can store a piece before knowing where it lies in its dataset.
pub trait Contributor: Send {
    /// As [`Writer::declare`](crate::Writer::declare). The numbers are this rank's own.
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId>;

    /// As [`Writer::store`](crate::Writer::store). Offsets along a joined axis count this rank's rows only.
    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()>;

    /// Waits for the writes, syncs them if the context is durable, and gives a receipt for each piece, in order.
    fn finish(self: Box<Self>) -> Result<Vec<Receipt>>;
}

/// What rank 0 is told of a piece.
#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Receipt {
    /// The least and greatest value.
    pub range: Option<ValueRange>,
    /// The CRC-32 of the packed values, if they are in a spool and checksums are on.
    pub checksum: Option<u32>,
    /// Where a [`Contributor`] has put them, in its backend's own terms. Empty if they are in a spool.
    pub ticket: Vec<u8>,
}

/// A piece that some rank holds or has written.
#[derive(Clone, Debug)]
pub struct RemotePiece {
    /// That rank.
    pub rank: u32,
    /// The file of its [`Seat`].
    pub subfile: usize,
    /// The cells, in the whole dataset.
    pub region: Region,
    /// What the rank said of them.
    pub receipt: Receipt,
}

/// Where a rank has to write a box of a spooled piece: into a C-order array that lies in a file.
#[derive(Clone, Debug)]
pub struct Destination {
    /// The box, counted from the piece's first cell.
    pub part: Region,
    /// The file, which exists.
    pub file: PathBuf,
    /// The position of the box's first cell.
    pub position: u64,
    /// The shape of the array.
    pub outer: Dims,
    /// Whether the writer wants a [`Delivery`] for it.
    pub wants_checksum: bool,
}

/// What a rank has written to a [`Destination`].
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Delivery {
    /// The destination's position.
    pub position: u64,
    /// The position after the box's last cell.
    pub end: u64,
    /// The box's [share](crate::engine::checksum_share) in the CRC-32 of the bytes between the two.
    pub checksum: u32,
}
