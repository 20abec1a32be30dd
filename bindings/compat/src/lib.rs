//! The object model of openPMD-api on top of [`openpmd`], shared by the Python and C++ interfaces.
//!
//! A [`Series`] owns the files, and finishes them when its last clone is dropped. Everything in it is a [`Handle`]:
//! untyped, cheap to clone, and shared. When writing, looking a name up creates the object, with openPMD-api's
//! default attributes. Loads and stores are done when they return; only a [`Span`] or a lent array
//! waits for a flush.
//!
//! ```
//! use openpmd::{Datatype, ndarray::arr1};
//! use openpmd_compat::{Access, Dataset, Series};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("run_%T.bp5");
//! let series = Series::open(&path, Access::Create, "{}", None)?;
//! let ex = series.iteration(100)?.child("meshes")?.child("E")?.child("x")?;
//! ex.reset_dataset(&Dataset::new(Datatype::F64, &[4]))?;
//! ex.store_chunk(&[2], arr1(&[1.0, 2.0]).view().into())?;
//! drop(series);
//!
//! let series = Series::open(&path, Access::ReadOnly, "{}", None)?;
//! assert_eq!(series.iteration(100)?.descend("meshes/E/x")?.shape()?[..], [4]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod checkpoint;
mod communicator;
mod handle;
mod kind;
mod options;
mod process;
mod reading;
mod series;
mod span;
mod strided;
mod warnings;
mod writing;

pub use openpmd;

pub use self::access::Access;
pub use self::checkpoint::Checkpoints;
pub use self::communicator::communicator;
pub use self::handle::{Dataset, Handle, Holes, merge_boxes};
pub use self::kind::{Kind, SCALAR};
pub use self::options::{FILE_EXTENSIONS, merge_options};
pub use self::series::{Series, finish_dropped_series};
pub use self::span::Span;
pub use self::strided::Strided;
pub use self::warnings::print_warnings;
