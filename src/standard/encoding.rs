//! The ways of laying out iterations.

use std::fmt;

/// How a series stores its iterations.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, borsh::BorshSerialize, borsh::BorshDeserialize,
)]
#[serde(rename_all = "camelCase")]
pub enum Encoding {
    /// A file for each iteration.
    FileBased,
    /// One file, with a group for each iteration.
    GroupBased,
    /// One file, with a step for each iteration and the same names in every step. Only BP has steps.
    VariableBased,
}

impl Encoding {
    /// The value of the `iterationEncoding` attribute.
    pub const fn name(self) -> &'static str {
        match self {
            Self::FileBased => "fileBased",
            Self::GroupBased => "groupBased",
            Self::VariableBased => "variableBased",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        [Self::FileBased, Self::GroupBased, Self::VariableBased]
            .into_iter()
            .find(|encoding| encoding.name() == name)
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
