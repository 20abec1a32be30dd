//! The data files that one metadata file points into, each opened when a block in it is first read.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use openpmd_core::engine::lock;
use openpmd_core::{Context, DataFile, Storage};

use crate::journal::{METADATA_FILE, data_file};

pub(crate) struct Subfiles {
    pub(crate) metadata: Arc<DataFile>,
    name: Box<dyn Fn(u64) -> PathBuf + Send + Sync>,
    known: Mutex<HashMap<u64, Arc<DataFile>>>,
}

impl Subfiles {
    pub(crate) fn new(
        metadata: DataFile,
        name: impl Fn(u64) -> PathBuf + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { metadata: Arc::new(metadata), name: Box::new(name), known: Mutex::default() })
    }

    /// Those of a BP4 or BP5 folder.
    pub(crate) fn of_folder(folder: &Path, context: &Context) -> Arc<Self> {
        let (metadata, folder) = (DataFile::new(folder.join(METADATA_FILE), context), folder.to_owned());
        Self::new(metadata, move |number| data_file(&folder, number as usize))
    }

    /// That of the metadata file.
    pub(crate) fn path(&self) -> &Path {
        self.metadata.path()
    }

    pub(crate) fn get(&self, number: u64) -> Arc<dyn Storage> {
        let open = || Arc::new(self.metadata.companion((self.name)(number)));
        lock(&self.known).entry(number).or_insert_with(open).clone()
    }
}
