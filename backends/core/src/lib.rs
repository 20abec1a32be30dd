//! What the `openpmd` crate and its backends share: the [`Backend`] trait, the vocabulary that it speaks, and
//! the block [`engine`] that moves bulk data for every format.
//!
//! A backend presents a file as a tree of attributes in which each dataset is a table of [`Block`]s. It
//! knows nothing of meshes or particles.

#[cfg(not(all(unix, target_pointer_width = "64", target_endian = "little")))]
compile_error!("openpmd needs a 64-bit, little-endian Unix system");

mod attribute;
mod backend;
mod codec;
mod context;
mod dataset;
mod dataset_options;
mod datatype;
pub mod disk;
pub mod engine;
mod error;
mod long_double;
mod number;
mod region;
mod scalar;
mod storage;
mod team;
mod tree;

pub use attribute::{Attribute, Attributes, Values};
pub use backend::{
    Aside, Backend, Commits, DatasetId, DatasetSpec, Entry, Node, Piece, Probe, Reader, Repair, RepairMode,
    Retraction, Writer,
};
pub use codec::{BloscCompressor, Codec, Shuffle, ZfpMode};
pub use context::{Context, Traffic};
pub use dataset::{Block, Chunk, Coverage, Dataset, Decoder};
pub use dataset_options::{Chunking, DatasetOptions};
pub use datatype::{Char, Datatype, Element};
pub use error::{Error, IoContext, Result};
pub use half::f16;
pub use long_double::LongDouble;
pub use num_complex::Complex;
pub use number::Number;
pub use region::{Dims, MAX_RANK, Region, volume};
pub use scalar::{Scalar, ValueRange};
pub use storage::{DataFile, Storage};
pub use team::{Contributor, Delivery, Destination, Receipt, RemotePiece, Seat};
pub use tree::{LazyDataset, MAX_DEPTH, Tree};
