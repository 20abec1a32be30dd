//! Picks the backend for a path. Apart from option strings, only this module tells formats apart by name.

#[cfg(not(feature = "hdf5"))]
mod without_hdf5;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::{Backend, Probe};
#[cfg(feature = "hdf5")]
use openpmd_hdf5::Hdf5;
use openpmd_json::{AttributeMode, Json, Toml};

#[cfg(not(feature = "hdf5"))]
use self::without_hdf5::Hdf5;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Formats(Vec<Arc<dyn Backend>>);

impl Default for Formats {
    fn default() -> Self {
        Self(vec![
            Arc::new(openpmd_bp::Bp5),
            Arc::new(openpmd_bp::Bp4),
            Arc::new(openpmd_bp::Bp3),
            Arc::new(Hdf5),
            Arc::new(Json::default()),
            Arc::new(Toml::default()),
        ])
    }
}

impl Formats {
    pub(crate) fn add(&mut self, backend: Arc<dyn Backend>) {
        self.0.insert(0, backend);
    }

    /// Makes the text format of that name write its attributes in the short form.
    pub(crate) fn shorten_attributes(&mut self, name: &str) {
        let short: [Arc<dyn Backend>; 2] =
            [Arc::new(Json::new(AttributeMode::Short)), Arc::new(Toml::new(AttributeMode::Short))];
        for backend in short.into_iter().filter(|backend| backend.name() == name) {
            self.0.iter_mut().filter(|known| known.name() == name).for_each(|known| *known = backend.clone());
        }
    }

    /// The backend that the extension of `path` selects, in any case.
    pub(crate) fn by_extension(&self, path: &Path) -> Option<&Arc<dyn Backend>> {
        let extension = path.extension()?;
        self.0
            .iter()
            .find(|backend| backend.extensions().iter().any(|known| extension.eq_ignore_ascii_case(known)))
    }

    pub(crate) fn for_new_file(&self, path: &Path) -> Result<Arc<dyn Backend>> {
        self.by_extension(path).cloned().ok_or_else(|| {
            let known: Vec<&str> = self.0.iter().flat_map(|backend| backend.extensions()).copied().collect();
            Error::unsupported(
                path.display(),
                format_args!("the extension selects no format; use .{}", known.join(", .")),
            )
        })
    }

    pub(crate) fn by_name(&self, name: &str) -> Result<Arc<dyn Backend>> {
        let backend = self.0.iter().find(|backend| backend.name() == name);
        backend.cloned().ok_or_else(|| Error::unsupported(name, "this rank has no such backend"))
    }

    /// The backend that recognises the content of `path`. The extension only decides which is asked first.
    pub(crate) fn by_content(&self, path: &Path) -> Result<Option<(Arc<dyn Backend>, Probe)>> {
        for backend in self.by_extension(path).into_iter().chain(&self.0) {
            match backend.probe(path)? {
                Probe::Foreign => {}
                probe => return Ok(Some((backend.clone(), probe))),
            }
        }
        Ok(None)
    }

    /// The backend that recognises the content of `path`, if only to find it damaged.
    pub(crate) fn claiming(&self, path: &Path) -> Option<Arc<dyn Backend>> {
        let claims = |backend: &&Arc<dyn Backend>| !matches!(backend.probe(path), Ok(Probe::Foreign));
        self.by_extension(path).into_iter().chain(&self.0).find(claims).cloned()
    }

    /// The paths beside `path` that are part of it.
    pub(crate) fn companions(&self, path: &Path) -> Vec<PathBuf> {
        self.by_content(path).ok().flatten().map(|(backend, _)| backend.companions(path)).unwrap_or_default()
    }

    /// Why [`by_content`](Self::by_content) found nothing.
    pub(crate) fn unrecognised(&self) -> String {
        let names: Vec<&str> = self.0.iter().map(|backend| backend.name()).collect();
        format!("its content is in none of the formats {}", names.join(", "))
    }
}

/// Whether the format keeps every value exactly and under a checksum, whichever rank writes it.
pub(crate) fn holds_checkpoints(backend: &dyn Backend) -> bool {
    [openpmd_bp::Bp5.name(), Hdf5.name()].contains(&backend.name())
}

/// BP has only the groups that hold something.
pub(crate) fn keeps_empty_groups(format: &str) -> bool {
    ![openpmd_bp::Bp5.name(), openpmd_bp::Bp4.name(), openpmd_bp::Bp3.name()].contains(&format)
}

/// The short attributes of JSON and TOML all read as 64-bit numbers.
pub(crate) fn may_lose_attribute_types(format: &str) -> bool {
    [Json::default().name(), Toml::default().name()].contains(&format)
}
