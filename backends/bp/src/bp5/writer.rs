//! The metadata of a step that we write.
//!
//! BP5 gives a writer one subfile per step, so we list one writer for each subfile that has blocks.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use openpmd_core::engine::{BlockLog, Margins, Placement};
use openpmd_core::{Context, Result};

use super::ffs::FormatId;
use super::formats::Formats;
use super::index::{ACTIVE_FLAG, Index, StepLocation};
use super::reader::Bp5Reader;
use super::variables::encode::{self, ListedBlock};
use super::{FORMATS_FILE, attributes, step};
use crate::journal::{Journal, JournalLayout, METADATA_FILE};
use crate::writer::{Existing, PendingBlock, Step, Version};

#[derive(Default)]
pub(super) struct Bp5Writer {
    known_formats: HashSet<FormatId>,
    /// The writer map in force; none if the next step has to state it.
    subfiles: Option<Arc<[u64]>>,
}

impl Version for Bp5Writer {
    const JOURNAL: JournalLayout = JournalLayout {
        files: &[FORMATS_FILE, METADATA_FILE],
        header: Index::encode_header,
        active_flag: ACTIVE_FLAG,
    };
    const MARGINS: Margins = Margins::NONE;

    fn resume(folder: &Path, context: &Context) -> Result<Existing<Self>> {
        let old = Bp5Reader::open(folder, context)?;
        Ok(Existing {
            version: Self { known_formats: old.formats.ids().collect(), subfiles: None },
            index_damage: old.index_damage()?,
            is_plain: !old.index.layout.is_column_major && !old.index.layout.flattens_steps,
            lengths: vec![old.formats.length, old.metadata_length(), old.index.length],
            steps: Box::new(old),
        })
    }

    fn lengths_after(folder: &Path, steps: usize, context: &Context) -> Result<Option<Vec<u64>>> {
        // Formats that no step uses do no harm.
        let old = Bp5Reader::open(folder, context)?;
        let last = &old.index.steps[steps - 1];
        Ok(Some(vec![old.formats.length, last.position + last.size, last.record_end]))
    }

    fn commit(&mut self, step: &Step<'_>, log: &BlockLog, journal: &mut Journal) -> Result<()> {
        let listings = list_blocks(step.blocks, log.placements());
        // Readers expect the first subfile, even if it is empty.
        log.file(0).length()?;
        let starts: Arc<[u64]> = listings.iter().map(Listing::start).collect();
        let subfiles = listings.iter().map(|listing| listing.lane as u64).collect();
        let mut location = StepLocation {
            position: journal.length(1),
            size: 0,
            record_end: 0,
            subfiles,
            data: starts.clone(),
        };

        let description = encode::describe(step.arrays);
        let variables = |writer: usize, out: &mut Vec<u8>| {
            encode::encode(description.id, step.arrays, &listings[writer].blocks, starts[writer], out);
        };
        let metadata = step::encode(&mut location, variables, |out| attributes::encode(step.attributes, out));

        let (mut formats, mut records) = (Vec::new(), Vec::new());
        for description in [&description, &attributes::DESCRIPTION] {
            if !self.known_formats.contains(&description.id) {
                Formats::encode(description, &mut formats);
            }
        }
        location.encode(self.subfiles.as_ref() != Some(&location.subfiles), &mut records);
        journal.publish(log, &[&formats, &metadata], &records)?;
        self.known_formats.extend([description.id, attributes::DESCRIPTION.id]);
        self.subfiles = Some(location.subfiles);
        Ok(())
    }
}

/// What one writer lists: blocks of each array, all in one lane.
struct Listing<'a> {
    lane: usize,
    blocks: Vec<Vec<ListedBlock<'a>>>,
}

impl Listing<'_> {
    fn start(&self) -> u64 {
        self.blocks.iter().flatten().map(|block| block.placement.offset).min().unwrap_or(0)
    }
}

/// By lane, ascending, from lane 0.
fn list_blocks<'a>(arrays: &'a [Vec<PendingBlock>], placements: &'a [Placement]) -> Vec<Listing<'a>> {
    let new_listing = |lane| Listing { lane, blocks: arrays.iter().map(|_| Vec::new()).collect() };
    let mut listings = BTreeMap::from([(0, new_listing(0))]);
    for (array, blocks) in arrays.iter().enumerate() {
        for (order, &PendingBlock { ref region, number, store, rank }) in (0..).zip(blocks) {
            let placement = &placements[number];
            let listing = listings.entry(placement.lane).or_insert_with(|| new_listing(placement.lane));
            listing.blocks[array].push(ListedBlock { region, placement, order, store, rank });
        }
    }
    listings.into_values().collect()
}
