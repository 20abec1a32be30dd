//! A file being read. The library has it open only while it is among the few that were used last.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use openpmd_core::engine::lock;
use openpmd_core::{Context, DataFile, Result};

use crate::image::Image;
use crate::library::{File, Object, Outcome, locked};
use crate::seal;

/// Each costs the library over half a megabyte.
const MAX_OPEN: usize = 16;

/// The last that was used comes last.
static OPEN: Mutex<Vec<Arc<Open>>> = Mutex::new(Vec::new());

pub(super) struct Source {
    file: Arc<DataFile>,
    pub(super) context: Context,
}

pub(super) struct Open {
    pub(super) file: File,
    pub(super) image: Arc<Image>,
    /// What the [`seal`] says.
    pub(super) trusted_from: Option<u64>,
    revision: (u64, SystemTime),
}

impl Open {
    /// Whether an object is in this file, and no other program has had that open for writing since it was made.
    pub(super) fn vouches_for(&self, object: &Object) -> Outcome<bool> {
        let Some(trusted_from) = self.trusted_from else { return Ok(false) };
        Ok(Arc::ptr_eq(&object.image()?, &self.image)
            && (trusted_from == 0 || trusted_from <= object.address()?))
    }
}

impl Source {
    pub(super) fn new(path: &Path, context: &Context) -> Arc<Self> {
        Arc::new(Self { file: Arc::new(DataFile::new(path.into(), context)), context: context.clone() })
    }

    /// Runs `action` on the open file, under the library's lock. `object` is for messages.
    pub(super) fn with<T>(&self, object: &str, action: impl FnOnce(&Open) -> Outcome<T>) -> Result<T> {
        locked(|| {
            let open = self.open()?;
            action(&open).map_err(|failure| open.image.explain(object, failure))
        })
    }

    fn open(&self) -> Result<Arc<Open>> {
        let revision = self.file.revision()?;
        // Metadata that the library has cached does not fit what a writer has added since.
        let open = if let Some(open) = self.take().filter(|open| open.revision == revision) {
            open
        } else {
            let image = Image::new(self.file.clone(), revision.0);
            let file = File::open(&image).map_err(|failure| image.explain("/", failure))?;
            Arc::new(Open { file, trusted_from: seal::trusted_from(&image)?, image, revision })
        };
        let mut all = lock(&OPEN);
        if all.len() == MAX_OPEN {
            all.remove(0);
        }
        all.push(open.clone());
        Ok(open)
    }

    fn take(&self) -> Option<Arc<Open>> {
        let mut all = lock(&OPEN);
        let position = all.iter().rposition(|open| Arc::ptr_eq(&open.image.file, &self.file))?;
        Some(all.remove(position))
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        drop(self.take());
    }
}
