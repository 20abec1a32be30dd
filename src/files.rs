//! The files of a series: their names, their formats, and finding them.

mod claim;
mod discover;
mod families;
mod formats;
mod pattern;
pub(crate) mod publish;
mod repair_scope;
mod replace;
mod swap;

use std::fmt;
use std::path::PathBuf;

pub(crate) use claim::{Claim, Company};
pub(crate) use discover::{Discovery, Found, SeriesFile, discover};
pub(crate) use formats::{Formats, holds_checkpoints, keeps_empty_groups, may_lose_attribute_types};
pub(crate) use pattern::Pattern;
pub(crate) use repair_scope::RepairScope;
pub(crate) use replace::{abandoned, existing, replaceable};
pub(crate) use swap::Swap;

/// Something that looked like part of a series, and was left out so that the rest could be opened.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Skipped {
    /// The file.
    #[serde(serialize_with = "serialize_lossily")]
    pub path: PathBuf,
    /// What is wrong with it, or with a part of it.
    pub reason: String,
}

impl Skipped {
    pub(crate) fn new(path: impl Into<PathBuf>, reason: impl fmt::Display) -> Self {
        Self { path: path.into(), reason: reason.to_string() }
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.reason)
    }
}

fn serialize_lossily<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
