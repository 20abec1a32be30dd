//! A state of a file: its superblock and its seal. Our commits overwrite nothing else, so an old one stays readable.

use std::sync::Arc;

use openpmd_core::{DataFile, Result};

use crate::image::Image;
use crate::seal::Seal;
use crate::structures::{Addressed, Superblock};

/// Opening a file that is cut short searches this many bytes for the last whole commit.
pub(crate) const QUICK_SEARCH: u64 = 256 << 20;

/// The header of a root that we make is shorter than this.
const MAX_ROOT_HEADER: u64 = 128;

#[derive(Clone)]
pub(crate) struct Snapshot {
    /// None if it is beyond us, and left to the library.
    pub(crate) superblock: Option<Superblock>,
    pub(crate) seal: Option<Seal>,
    pub(crate) length: u64,
    /// For a file that is cut short, the length that it should have. The superblock then describes what is left.
    pub(crate) full_length: Option<u64>,
}

impl Snapshot {
    /// The present state. `reach` is how far from a cut to search for a seal.
    pub(crate) fn take(file: &DataFile, mut length: u64, reach: u64) -> Result<Self> {
        let Some(superblock) = Superblock::find(file, length)? else {
            return Ok(Self { superblock: None, seal: None, length, full_length: None });
        };
        let end = superblock.end();
        if end.saturating_add(crate::seal::LENGTH) > length {
            // A writer may have committed since the length was taken.
            length = file.current_length()?;
        }
        if end <= length {
            let seal = Seal::at(file, end, length)?.filter(|seal| seal.root == superblock.root());
            return Ok(Self { superblock: Some(superblock), seal, length, full_length: None });
        }
        // Our commits end with the root. After another program's, going back to a seal would hide what it has added.
        let was_ours =
            end.saturating_sub(superblock.base.saturating_add(superblock.root())) <= MAX_ROOT_HEADER;
        let seal = if was_ours { Seal::last(file, length, reach)? } else { None };
        let superblock = match seal {
            Some(seal) => superblock.with_end(seal.end).with_root(seal.root),
            None => superblock.with_end(length),
        };
        Ok(Self { superblock: Some(superblock), seal, length, full_length: Some(end) })
    }

    /// Whether only our own commits lie between this state and a `later` one.
    pub(crate) fn leads_to(&self, later: &Self) -> bool {
        (self.seal.zip(later.seal))
            .is_some_and(|(old, new)| old.trusted_from == new.trusted_from && old.end <= new.end)
    }

    pub(crate) fn addressed<'a>(&self, file: &'a DataFile) -> Addressed<'a> {
        Addressed { file, base: self.superblock.as_ref().map_or(0, |superblock| superblock.base) }
    }

    /// The file in this state.
    pub(crate) fn image(&self, file: &Arc<DataFile>) -> Arc<Image> {
        let is_all_ours = self.seal.is_some_and(|seal| seal.trusted_from == 0);
        let image = Image::with_guard(file.clone(), self.length, !is_all_ours);
        self.superblock.iter().for_each(|superblock| image.write(superblock.base, superblock.bytes()));
        image
    }
}
