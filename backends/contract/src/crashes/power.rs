//! What a loss of power would leave.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use openpmd::backend::disk::{Action, Call, Fate, Observer, PARTIAL};
use openpmd::backend::engine::lock;

use crate::Case;
use crate::format::files_in;

/// After each call, makes an image of the folder as a spiteful disk would leave it: with the effect of that call, and
/// without all earlier writes that were not synced. Names are as they are now.
pub(super) struct PowerLoss {
    /// Empty.
    blank: Case,
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By inode, which the open file keeps from being used again.
    synced: HashMap<u64, (File, Vec<u8>)>,
    last: Option<Call>,
    images: Vec<(Option<Call>, Case)>,
}

impl std::fmt::Debug for PowerLoss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.fmt(f)
    }
}

fn inode(path: &Path) -> u64 {
    path.metadata().expect("a file").ino()
}

impl State {
    fn sync(&mut self, path: &Path) {
        self.synced.insert(inode(path), (File::open(path).expect("a file"), fs::read(path).expect("a file")));
    }
}

impl PowerLoss {
    pub(super) fn new(case: &Case) -> Self {
        let mut state = State::default();
        files_in(case.folder.path()).iter().filter(|path| path.is_file()).for_each(|path| state.sync(path));
        let blank = Case::new(case.format.clone(), case.encoding);
        Self { blank, folder: case.folder.path().into(), state: Mutex::new(state) }
    }

    /// Those since the last time, or with `is_at_rest` one of all that is synced and nothing else.
    pub(super) fn take_images(&self, is_at_rest: bool) -> Vec<(Option<Call>, Case)> {
        let mut state = lock(&self.state);
        if is_at_rest || state.last.is_some() {
            self.add_image(&mut state);
        }
        std::mem::take(&mut state.images)
    }

    fn add_image(&self, state: &mut State) {
        let (image, call) = (self.blank.duplicate(), state.last.take());
        for path in files_in(&self.folder) {
            let copy =
                image.folder.path().join(path.strip_prefix(&self.folder).expect("a file in the folder"));
            if path.is_dir() {
                fs::create_dir(copy).expect("a new folder");
                continue;
            }
            let mut bytes =
                state.synced.get(&inode(&path)).map(|(_, bytes)| bytes.clone()).unwrap_or_default();
            match call.as_ref().filter(|call| call.path == path).map(|call| &call.action) {
                Some(&Action::Write { offset, length }) => {
                    let range = offset as usize..(offset + length) as usize;
                    bytes.resize(bytes.len().max(range.end), 0);
                    bytes[range.clone()].copy_from_slice(&fs::read(&path).expect("a file")[range]);
                }
                Some(&Action::SetLength(length)) => bytes.resize(length as usize, 0),
                _ => {}
            }
            fs::write(copy, bytes).expect("a new file");
        }
        state.images.push((call, image));
    }
}

impl Observer for PowerLoss {
    fn before(&self, call: &Call) -> Fate {
        let mut state = lock(&self.state);
        if state.last.is_some() {
            self.add_image(&mut state);
        }
        match call.action {
            Action::Sync => state.sync(&call.path),
            Action::SyncFolder => {}
            _ => state.last = Some(call.clone()),
        }
        Fate::Proceed
    }
}

/// After these calls, each write is followed by a sync of its file, and each new name by a sync of its folder.
pub(super) fn assert_all_synced(calls: &[Call]) {
    let mut unsynced = BTreeSet::<PathBuf>::new();
    for Call { path, action } in calls {
        let folder = path.parent().expect("a folder");
        match action {
            Action::Write { .. } => drop(unsynced.insert(path.clone())),
            Action::Sync | Action::SyncFolder => drop(unsynced.remove(path)),
            Action::Create | Action::CreateFolder | Action::Link { .. } => {
                unsynced.insert(folder.into());
            }
            Action::Rename { to } | Action::Exchange { with: to } => {
                let (inside, rest): (BTreeSet<_>, _) =
                    unsynced.into_iter().partition(|other| other.starts_with(path));
                let stays_hidden = to.to_string_lossy().ends_with(PARTIAL);
                assert!(
                    inside.is_empty() || stays_hidden,
                    "{inside:?} not synced before {action:?}, in {calls:#?}"
                );
                unsynced = rest;
                unsynced.extend(inside.iter().filter_map(|old| Some(to.join(old.strip_prefix(path).ok()?))));
                unsynced.insert(folder.into());
            }
            Action::Remove => unsynced.retain(|other| !other.starts_with(path)),
            Action::SetLength(_) | Action::Allocate { .. } => {}
        }
    }
    assert!(unsynced.is_empty(), "{unsynced:?} not synced in {calls:#?}");
    assert!(calls.iter().any(|call| call.action == Action::SyncFolder));
}
