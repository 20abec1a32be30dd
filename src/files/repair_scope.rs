//! The files that a repair looks at. Unlike those of a series that is opened, they may be damaged or hidden.

use std::path::{Path, PathBuf};

use super::discover::{file_names, is_link_file, listing, read_link_file};
use super::{Pattern, Swap, publish};
use crate::{Options, Result};

pub(crate) struct RepairScope {
    pub(crate) folder: PathBuf,
    /// The file or pattern, unless all of the folder is meant.
    pub(crate) series: Option<PathBuf>,
}

impl RepairScope {
    pub(crate) fn of(path: &Path, options: &Options) -> Result<Self> {
        let path = if is_link_file(path, options)? { read_link_file(path)? } else { path.into() };
        // This drops a last `.`, which no listing has.
        let path: PathBuf = path.components().collect();
        Ok(if path.is_dir() && options.formats.claiming(&path).is_none() {
            Self { folder: path, series: None }
        } else {
            Self { folder: path.parent().unwrap_or(&path).into(), series: Some(path) }
        })
    }

    /// The files, damaged and partial ones included, each with the path of its content.
    pub(crate) fn files(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut files = Vec::new();
        for (name, content) in listing(&self.folder)? {
            if self.includes(publish::intended_name(&name).unwrap_or(&name))? {
                files.push((self.folder.join(name), content));
            }
        }
        Ok(files)
    }

    /// The names for which a swap was decided and not completed.
    pub(crate) fn swaps(&self) -> Result<Vec<PathBuf>> {
        let names = file_names(&self.folder)?;
        let subjects = names.iter().filter_map(|name| Swap::subject(name));
        let included = subjects.filter(|name| self.includes(name).unwrap_or(false));
        Ok(included.map(|name| self.folder.join(name)).filter(|path| Swap::of(path).is_some()).collect())
    }

    fn includes(&self, name: &str) -> Result<bool> {
        let Some(series) = &self.series else { return Ok(!name.starts_with('.')) };
        Ok(series.file_name().is_some_and(|own| own == name)
            || Pattern::parse(series)?.is_some_and(|pattern| pattern.index(name).is_some()))
    }
}
