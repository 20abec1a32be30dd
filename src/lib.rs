//! Fast, safe reading and writing of [openPMD](https://www.openpmd.org) meshes and particles.
//!
//! A [`Series`] holds iterations, and each [`Iteration`] holds meshes and particle species. Loads return their
//! data, stores are done with the caller's array when they return, and an iteration is stored whole or not at
//! all.
//!
//! ```
//! use openpmd::ndarray::{Array2, s};
//! use openpmd::{Grid, Rows, Series, Unit};
//!
//! # let folder = tempfile::tempdir()?;
//! # let diags = folder.path();
//! let series = Series::create(diags.join("run_%06T.bp5"))?;
//! let iteration = series.write_iteration(100, 1e-13, 1e-15)?;
//!
//! let grid = Grid::cartesian(["z", "x"]).spacing([1e-6, 2e-6]);
//! let ex = iteration.mesh("E_lvl1", &grid, Unit::ELECTRIC_FIELD)?.component::<f64>("x", [16, 16])?;
//! let patch = Array2::from_elem((12, 12), 3.0);
//! ex.store_chunk([4, 4], patch.slice(s![2..-2, 2..-2]))?; // without its ghost cells
//!
//! let electrons = iteration.species("electrons")?;
//! electrons.constant("charge", -1.602e-19)?;
//! electrons.append(Rows::new().column("position/x", &[0.1, 0.2]).column("id", &[7u64, 8]))?;
//! electrons.append(Rows::new().column("position/x", &[0.3]).column("id", &[9u64]))?;
//! iteration.close()?;
//! series.close()?;
//!
//! let iteration = Series::open(diags)?.iteration(100)?;
//! let ex = iteration.mesh("E_lvl1")?.component("x")?;
//! assert_eq!(ex.available_chunks()[0].region.extent(), [8, 8]);
//! let field = ex.load_chunk_masked(.., f64::NAN)?;
//! assert!(field[[0, 0]].is_nan() && field[[4, 4]] == 3.0);
//!
//! let ids = iteration.species("electrons")?.component("id")?.load::<u64>()?;
//! assert_eq!(ids.as_slice(), Some(&[7, 8, 9][..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The command reaches the library by its name, as any other program does.
#[cfg(feature = "cli")]
extern crate self as openpmd;

mod analysis;
mod checkpoint;
#[cfg(feature = "cli")]
#[doc(hidden)] // For `src/bin` and the Python package.
pub mod command;
mod convert;
mod diff;
mod files;
mod options;
mod parallel;
mod read;
mod repair;
mod standard;
mod stream;
mod validate;
mod verify;
mod write;

#[cfg(feature = "mpi")]
pub use mpi;
pub use ndarray;
/// The traits and the block engine, for writing a backend of your own.
pub use openpmd_core as backend;
pub use openpmd_core::{
    Attribute, Attributes, BloscCompressor, Char, Chunk, Chunking, Codec, Complex, Coverage, DatasetOptions,
    Datatype, Element, Error, LongDouble, Number, Region, Repair, RepairMode, Result, Scalar, Shuffle,
    Traffic, ValueRange, Values, ZfpMode, f16, with_element,
};

pub use openpmd_json::{AttributeMode, Json, Toml};

pub use self::analysis::fields::{Field, GridAxis, Hierarchy, Level, Prolongation};
pub use self::analysis::particles::{
    Batches, Bins, Column, Filter, FilterError, Histogram, ParticleQuery, Particles, Skipping,
};
pub use self::checkpoint::{CheckpointWriter, Checkpointing, Checkpoints, Restart, RowShare};
pub use self::convert::Conversion;
pub use self::diff::{Comparison, Difference, DifferenceKind, Side};
pub use self::files::Skipped;
pub use self::options::Options;
#[cfg(feature = "mpi")]
pub use self::parallel::MpiCommunicator;
pub use self::parallel::{Communicator, Tag, ThreadCommunicator};
pub use self::read::{
    Iteration, Mesh, Object, ParticlePatches, ParticleSpecies, Record, RecordComponent, Selection, Series,
};
pub use self::standard::{DataOrder, Encoding, Geometry, Grid, Unit};
pub use self::stream::{Arrival, Role, StagedWriter, Staging, Stream, WhenFull};
pub use self::validate::{Finding, Severity, Validation};
pub use self::verify::{Amount, Fault, Verification};
pub use self::write::{
    ComponentWriter, IterationWriter, JOINED, MeshWriter, ObjectWriter, RecordWriter, Rows, SeriesWriter,
    SpeciesWriter,
};

// For `bindings/compat` alone.
#[doc(hidden)]
pub use self::{
    options::parse_option_text,
    write::{Format, RawId, RawIteration},
};
