//! The part of the options that applies to one family of formats.

use super::Rules;
use crate::{Error, Result};

/// The backends of openPMD-api, which its option strings are arranged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    Adios2,
    Hdf5,
    Json,
    Toml,
}

impl Family {
    pub(super) const ALL: [Self; 4] = [Self::Adios2, Self::Hdf5, Self::Json, Self::Toml];

    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Adios2 => "adios2",
            Self::Hdf5 => "hdf5",
            Self::Json => "json",
            Self::Toml => "toml",
        }
    }

    /// The extension of its usual format.
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Adios2 => "bp",
            Self::Hdf5 => "h5",
            other => other.key(),
        }
    }

    pub(super) fn of(format: &str) -> Option<Self> {
        if format.starts_with("bp") {
            Some(Self::Adios2)
        } else {
            Self::ALL.into_iter().find(|family| family.key().eq_ignore_ascii_case(format))
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    pub(super) rules: Rules,
    /// Which format of the family, if the extension is not to decide.
    pub(super) format: Option<String>,
    pub(super) subfiles: Option<usize>,
    pub(super) has_short_attributes: bool,
    /// What was asked for and cannot be done: the option, and why.
    refusal: Option<(String, String)>,
}

impl Section {
    /// Codes pass one string for all their backends, so a feature that we lack matters only once its family is used.
    pub(super) fn defer_refusal(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(Error::Unsupported { object, reason }) => self.refusal = Some((object, reason)),
            other => other?,
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        self.refusal.as_ref().map_or(Ok(()), |(option, reason)| Err(Error::unsupported(option, reason)))
    }
}
