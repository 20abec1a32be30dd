//! A file being read. The library has it open only while it is among the few that were used last.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use openpmd_core::engine::lock;
use openpmd_core::{Context, DataFile, Error, Result, Storage};

use crate::image::Image;
use crate::library::{File, Object, Outcome, locked};
use crate::snapshot::{QUICK_SEARCH, Snapshot};

/// Each costs the library over half a megabyte.
const MAX_OPEN: usize = 16;

/// The last that was used comes last.
static OPEN: Mutex<Vec<Arc<Open>>> = Mutex::new(Vec::new());

pub(super) struct Source {
    file: Arc<DataFile>,
    pub(super) context: Context,
    /// The state in which it was opened. It is read in that state until another program changes it.
    first: OnceLock<Snapshot>,
    /// Whether that state was made up, and stays whatever happens.
    is_fixed: bool,
}

pub(super) struct Open {
    pub(super) file: File,
    pub(super) image: Arc<Image>,
    /// What the seal says, if there is one and the list of iterations agrees with it.
    pub(super) trusted_from: Option<u64>,
    has_damaged_index: bool,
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
    pub(super) fn new(path: &Path, state: Option<Snapshot>, context: &Context) -> Arc<Self> {
        Arc::new(Self {
            file: Arc::new(DataFile::new(path.into(), context)),
            context: context.clone(),
            is_fixed: state.is_some(),
            first: state.map(OnceLock::from).unwrap_or_default(),
        })
    }

    /// What is wrong with the file as a whole, although it opens.
    pub(super) fn damage(&self, open: &Open) -> Vec<(&'static str, String)> {
        let cut = self.first.get().and_then(|first| first.full_length);
        let cut = cut.map(|length| ("its end", format!("it is cut short; {length} bytes are needed")));
        let index =
            open.has_damaged_index.then(|| ("/data", "its list of iterations fails its checksum".into()));
        cut.into_iter().chain(index).collect()
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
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
            Arc::new(self.open_anew(revision)?)
        };
        let mut all = lock(&OPEN);
        if all.len() == MAX_OPEN {
            all.remove(0);
        }
        all.push(open.clone());
        Ok(open)
    }

    fn open_anew(&self, revision: (u64, SystemTime)) -> Result<Open> {
        let now = Snapshot::take(&self.file, revision.0, QUICK_SEARCH)?;
        let first = self.first.get_or_init(|| now.clone());
        let snapshot = if self.is_fixed || first.leads_to(&now) { first } else { &now };
        let index = snapshot.seal.and_then(|seal| seal.index);
        let has_damaged_index = match index.map(|index| index.read_block(snapshot.addressed(&self.file))) {
            Some(Err(Error::Damaged { .. })) => true,
            other => other.transpose().map(|_| false)?,
        };
        let trusted_from = snapshot.seal.filter(|_| !has_damaged_index).map(|seal| seal.trusted_from);
        let image = snapshot.image(&self.file);
        let file = File::open(&image).map_err(|failure| image.explain("/", failure))?;
        Ok(Open { file, image, trusted_from, has_damaged_index, revision })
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
