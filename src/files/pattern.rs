//! File names with an iteration number in them: `run_%T.bp5`, `run_%06T.bp5`.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// In place of an extension, this matches any.
const ANY_EXTENSION: &str = "%E";

/// File names are at most this long.
const MAX_PADDING: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pattern {
    pub(crate) folder: PathBuf,
    prefix: String,
    /// The least number of digits in new names.
    pub(crate) padding: usize,
    suffix: String,
}

impl Pattern {
    pub(crate) fn new(folder: &Path, prefix: &str, padding: usize, suffix: &str) -> Self {
        Self { folder: folder.into(), prefix: prefix.into(), padding, suffix: suffix.into() }
    }

    /// None if the file name has no placeholder.
    pub(crate) fn parse(path: &Path) -> Result<Option<Self>> {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return Ok(None) };
        let mut placeholders = name.match_indices('%').filter_map(|(start, _)| {
            let rest = name[start + 1..].trim_start_matches(|c: char| c.is_ascii_digit());
            Some((&name[..start], &name[start + 1..name.len() - rest.len()], rest.strip_prefix('T')?))
        });
        let Some((prefix, digits, suffix)) = placeholders.next() else { return Ok(None) };
        let padding = if digits.is_empty() { Some(0) } else { digits.parse().ok() };
        match padding.filter(|&padding| padding <= MAX_PADDING && placeholders.next().is_none()) {
            Some(padding) => Ok(Some(Self::new(path.parent().unwrap_or(path), prefix, padding, suffix))),
            None => Err(Error::IllegalName {
                name: name.into(),
                reason: "a pattern has one placeholder, such as %T or %06T",
            }),
        }
    }

    pub(crate) fn takes_any_extension(&self) -> bool {
        self.suffix.ends_with(ANY_EXTENSION)
    }

    pub(crate) fn path(&self, index: u64) -> PathBuf {
        self.folder.join(format!("{}{index:0width$}{}", self.prefix, self.suffix, width = self.padding))
    }

    /// The digits in a file name that matches, whatever their padding and the case of the extension.
    pub(crate) fn digits<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (stem, suffix) = match self.suffix.rsplit_once('.') {
            None => (name, self.suffix.as_str()),
            Some((suffix, wanted)) => {
                let matches =
                    |(_, found): &(&str, &str)| wanted == ANY_EXTENSION || found.eq_ignore_ascii_case(wanted);
                (name.rsplit_once('.').filter(matches)?.0, suffix)
            }
        };
        let digits = stem.strip_prefix(&self.prefix)?.strip_suffix(suffix)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(digits)
    }

    pub(crate) fn index(&self, name: &str) -> Option<u64> {
        self.digits(name)?.parse().ok()
    }

    pub(crate) fn index_of(&self, path: &Path) -> Option<u64> {
        self.index(path.file_name()?.to_str()?)
    }

    /// One name for all paddings.
    pub(crate) fn unpadded(&self) -> PathBuf {
        Self { padding: 0, ..self.clone() }.to_path()
    }

    /// The pattern of the same series, padded and spelt as this file of it is.
    pub(crate) fn as_in(&self, name: &str) -> Option<Self> {
        let digits = self.digits(name)?;
        let padding = if digits.len() > 1 && digits.starts_with('0') { digits.len() } else { 0 };
        Some(Self::new(&self.folder, &self.prefix, padding, &name[self.prefix.len() + digits.len()..]))
    }

    /// The file name without its extension, as the `iterationFormat` attribute has it.
    pub(crate) fn stem(&self) -> String {
        let name = self.name();
        name.rsplit_once('.').map_or(&*name, |(stem, _)| stem).into()
    }

    fn name(&self) -> String {
        let padding = if self.padding == 0 { String::new() } else { format!("0{}", self.padding) };
        format!("{}%{padding}T{}", self.prefix, self.suffix)
    }

    pub(crate) fn to_path(&self) -> PathBuf {
        self.folder.join(self.name())
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_path().display().fmt(f)
    }
}
