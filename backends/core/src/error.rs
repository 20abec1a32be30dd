//! The one error type of the library and its backends.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::{Datatype, MAX_DEPTH, Region};

/// The result of any fallible call in the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. `object` is a path inside the series, such as `/data/100/meshes/E/x`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The operating system refused or failed.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },

    /// A file is cut short, fails its checksum or breaks its format.
    #[error("{} is damaged at {object}: {reason}", path.display())]
    Damaged { path: PathBuf, object: String, reason: String },

    /// The request or the file is valid, but beyond this backend or this build.
    #[error("{object}: {reason}")]
    Unsupported { object: String, reason: String },

    /// Nothing at the path is an openPMD series.
    #[error("no openPMD series at {}: {reason}", path.display())]
    NoSeries { path: PathBuf, reason: String },

    /// A folder or pattern holds more than one series.
    #[error("{} holds more than one series; name one of: {}", path.display(), list(candidates))]
    AmbiguousSeries { path: PathBuf, candidates: Vec<String> },

    /// Writing would replace a series, an iteration or a component.
    #[error("{object} already exists; {remedy}")]
    AlreadyExists { object: String, remedy: &'static str },

    /// A lookup found nothing.
    #[error("{parent} has no {kind} {name:?}; it has: {}", list(known))]
    UnknownName { parent: String, kind: &'static str, name: String, known: Vec<String> },

    /// The standard or the format forbids a name.
    #[error("illegal name {name:?}: {reason}")]
    IllegalName { name: String, reason: &'static str },

    /// The element type differs from the declared or stored one.
    #[error("{object} holds {expected}, not {found}")]
    WrongType { object: String, expected: Datatype, found: Datatype },

    /// The number of axes differs from the declared or stored one.
    #[error("{object} has {expected} axes, not {found}")]
    WrongRank { object: String, expected: usize, found: usize },

    /// An array does not have the shape that the call needs.
    #[error("{object} needs an array of shape {expected:?}, not {found:?}")]
    WrongShape { object: String, expected: Vec<usize>, found: Vec<usize> },

    /// A region reaches beyond its component.
    #[error("region {region} is out of bounds for {object}, of shape {shape:?}")]
    OutOfBounds { object: String, region: Box<Region>, shape: Vec<usize> },

    /// A plain load met cells that nobody wrote.
    #[error(
        "{object}: {cells} of the requested cells were never written, in {}; \
         use a masked load to choose a fill value",
        list(holes)
    )]
    Unwritten { object: String, cells: usize, holes: Vec<Region> },

    /// A value does not exist in the type that was asked for.
    #[error("{object}: the value {value} does not fit in {datatype}")]
    Unrepresentable { object: String, value: String, datatype: Datatype },

    /// The columns of one append differ in length.
    #[error("{species}: columns differ in length: {}", list(lengths.iter().map(|(name, n)| format!("{name} has {n}"))))]
    UnequalColumns { species: String, lengths: Vec<(String, usize)> },

    /// An append has other columns than the first one had.
    #[error("{species}: rows must keep the columns {}, but these have {}", list(expected), list(found))]
    ChangedColumns { species: String, expected: Vec<String>, found: Vec<String> },

    /// Row `i` would not be the same particle in two components.
    #[error("{first} and {second} do not line up: {reason}")]
    Misaligned { first: String, second: String, reason: String },

    /// An attribute has a value that the standard or the format does not allow.
    #[error("attribute {name:?} of {object} {reason}")]
    InvalidAttribute { object: String, name: String, reason: String },

    /// An option is misspelt, or has a value that it cannot take.
    #[error("option {key}: {reason}")]
    InvalidOption { key: String, reason: String },

    /// A call contradicts the standard or an earlier call. Nothing was changed.
    #[error("{object}: {reason}")]
    InvalidUse { object: String, reason: String },

    /// The iteration or series takes no more writes.
    #[error("{object} is closed")]
    Closed { object: String },

    /// Iterations were begun and never closed, so they are not in the series.
    #[error("iterations never closed, and so not stored: {}", list(iterations))]
    Unclosed { iterations: Vec<u64> },

    /// A collective call failed, on every rank alike.
    #[error("{reason}")]
    Collective { reason: String },

    /// The memory for a result cannot be had.
    #[error("{object}: not enough memory for an array of shape {shape:?}; load a smaller region")]
    TooLarge { object: String, shape: Vec<usize> },
}

impl Error {
    /// An [`Error::Damaged`].
    pub fn damaged(path: impl Into<PathBuf>, object: impl Display, reason: impl Display) -> Self {
        Self::Damaged { path: path.into(), object: object.to_string(), reason: reason.to_string() }
    }

    /// An [`Error::Unsupported`].
    pub fn unsupported(object: impl Display, reason: impl Display) -> Self {
        Self::Unsupported { object: object.to_string(), reason: reason.to_string() }
    }

    /// An [`Error::Unsupported`] for an object that lies deeper than [`MAX_DEPTH`].
    pub fn too_deep(object: impl Display) -> Self {
        Self::unsupported(object, format_args!("it is nested more than {MAX_DEPTH} deep"))
    }

    /// An [`Error::TooLarge`].
    pub fn too_large(object: impl Display, shape: &[usize]) -> Self {
        Self::TooLarge { object: object.to_string(), shape: shape.into() }
    }

    /// An [`Error::InvalidOption`].
    pub fn invalid_option(key: impl Display, reason: impl Display) -> Self {
        Self::InvalidOption { key: key.to_string(), reason: reason.to_string() }
    }

    /// An [`Error::InvalidUse`].
    pub fn invalid_use(object: impl Display, reason: impl Display) -> Self {
        Self::InvalidUse { object: object.to_string(), reason: reason.to_string() }
    }

    /// An [`Error::InvalidAttribute`]; `reason` continues the sentence "attribute x of y …".
    pub fn invalid_attribute(object: impl Display, name: &str, reason: impl Display) -> Self {
        Self::InvalidAttribute { object: object.to_string(), name: name.into(), reason: reason.to_string() }
    }
}

/// Adds the path to an error of the operating system.
pub trait IoContext<T> {
    /// Turns a failure into [`Error::Io`] about `path`.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.into(), cause })
    }
}

/// Items for a message, with the middle of a long list left out.
fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    const HEAD: usize = 24;
    const TAIL: usize = 2;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    let count = items.len();
    if count > HEAD + TAIL + 1 {
        items.splice(HEAD..count - TAIL, [format!("… {} more …", count - HEAD - TAIL)]);
    }
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
