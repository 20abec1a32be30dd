//! Rebuilding `md.idx` and `md.0`. A step whose metadata is intact keeps it; the others get theirs from the
//! data files, which are never changed.

mod rebuild;
mod scan;

use std::path::Path;

use openpmd_core::disk::Mender;
use openpmd_core::{Context, Error, Probe, Repair, RepairMode, Result};

use self::rebuild::rebuild;
use self::scan::Survey;
use super::header::{self, Release};
use super::index::{self, Index, StepLocation};
use super::reader::MetadataFile;
use super::records::OUR_NAME;
use super::step::{self, EncodedStep, StepBuilder};
use crate::journal::{INDEX_FILE, METADATA_FILE, data_file};
use crate::repair::{CLOSE, arrays, no_step, read_start};
use crate::subfiles::Subfiles;

/// A longer run of steps without a trace is taken for a damaged step number.
const MAX_GAP: usize = 1000;

pub(super) fn repair(folder: &Path, mode: RepairMode, context: &Context) -> Result<Repair> {
    let (index_path, metadata_path) = (folder.join(INDEX_FILE), folder.join(METADATA_FILE));
    let mut mender = Mender::new(mode, context);
    mender.lock(&index_path)?;
    let is_unfinished = matches!(index::probe(folder), Ok(Probe::Unfinished));
    let old_index_bytes = read_start(&index_path, u64::MAX)?.unwrap_or_default();
    let old_index = Index::parse(&old_index_bytes, &index_path).unwrap_or_default();
    let release = release_of(folder).map_err(|error| if is_unfinished { no_step(folder) } else { error })?;
    let old = MetadataFile { files: Subfiles::of_folder(folder, context), release, context: context.clone() };

    let steps = recover(&old, &old_index, &Survey::take(folder, context)?, &mut mender.report)?;
    if steps.is_empty() && is_unfinished {
        return Err(no_step(folder));
    } else if steps.is_empty() {
        return Err(Error::damaged(folder, "its data files", "they hold no whole step"));
    }
    let mut metadata = header::encode(header::METADATA_TITLE, release);
    if let Some(start) = read_start(&metadata_path, header::LENGTH as u64)?
        && start.first_chunk().is_some_and(|start| header::parse(start, &metadata_path).is_ok())
    {
        metadata = start;
    }
    let (mut index, mut locations) = (header::encode(index::TITLE, release), Vec::new());
    for (number, step) in steps.iter().enumerate() {
        locations.push(step.location_at(metadata.len() as u64));
        locations[number].encode(number, &mut index);
        metadata.extend_from_slice(&step.bytes);
    }

    let mut replacements = Vec::new();
    if read_start(&metadata_path, u64::MAX)?.as_ref() != Some(&metadata) {
        replacements.push((metadata_path, metadata));
    }
    if old_index.is_active {
        mender.report.changes.push(CLOSE.into());
    }
    if old_index.is_active || old_index.steps != locations || old_index_bytes.len() != index.len() {
        replacements.push((index_path, index));
    }
    for (path, bytes) in replacements {
        let name = path.file_name().unwrap_or_default().display();
        mender.report.changes.push(format!("write a new {name} for {} step(s)", steps.len()));
        mender.replace(&path, &bytes)?;
    }
    Ok(mender.report)
}

/// From the first header that is left.
fn release_of(folder: &Path) -> Result<Release> {
    let mut outcome = Err(Error::damaged(folder, "its headers", "none is left"));
    for path in [folder.join(METADATA_FILE), data_file(folder, 0), folder.join(INDEX_FILE)] {
        if let Some(start) = read_start(&path, header::LENGTH as u64)?.unwrap_or_default().first_chunk() {
            outcome = outcome.or_else(|_| header::parse(start, &path));
        }
    }
    outcome
}

fn recover(
    old: &MetadataFile,
    index: &Index,
    survey: &Survey,
    report: &mut Repair,
) -> Result<Vec<EncodedStep>> {
    let (mut steps, mut position, mut whole) = (Vec::new(), Some(header::LENGTH as u64), 0);
    let (last, mut rebuilt) = (survey.last_step().max(index.steps.len()), Vec::new());
    let is_sound = (index.is_active || !index.steps.is_empty())
        && old.files.metadata.length().is_ok_and(|length| index.damage(length).is_none());
    loop {
        let number = steps.len();
        let walked = position.and_then(|position| step::locate(&old.files.metadata, position).ok());
        let listed = index.steps.get(number).copied();
        let mut intact = None;
        for location in listed.into_iter().chain(walked) {
            if intact.is_none() && is_intact(old, number, &location)? {
                intact = Some(location);
            }
        }
        position = intact.or(listed).or(walked).map(|location| location.end);
        let step_number = number as u32 + 1;
        let step = match intact {
            Some(location) => EncodedStep::read(&old.files.metadata, &location)?,
            None if number >= last || number - whole > MAX_GAP => break,
            None => match rebuild(survey, step_number) {
                Ok((step, unplaced)) => {
                    if unplaced > 0 {
                        report.losses.push(format!(
                            "step {number} has holes for {unplaced} block(s) whose place ADIOS2 did not record"
                        ));
                    }
                    rebuilt.push(number);
                    step
                }
                // The writer died in this step.
                Err(_) if is_sound && number >= index.steps.len() && number + 1 == last => break,
                Err(reason) => {
                    report.losses.push(format!("step {number} cannot be rebuilt: {}", reason.0));
                    if survey.has_foreign_steps_after(step_number) {
                        report.losses.push(
                            "the steps after it are left out, as they may rest on its attributes".into(),
                        );
                        break;
                    }
                    // Steps are numbered without gaps, so an empty one keeps its place.
                    let mut empty = StepBuilder::new();
                    empty.add_group(OUR_NAME, false, 0, step_number, 0);
                    steps.push(empty.finish(true));
                    continue;
                }
            },
        };
        steps.push(step);
        whole = steps.len();
    }
    steps.truncate(whole);
    for run in rebuilt.chunk_by(|a, b| a + 1 == *b) {
        let steps = match *run {
            [first, .., last] => format!("steps {first} to {last}"),
            _ => format!("step {}", run[0]),
        };
        report.changes.push(format!("rebuild the metadata of {steps} from the data files"));
    }
    if rebuilt.last().is_some_and(|&last| last + 1 == whole && survey.has_foreign_steps_after(last as u32)) {
        report
            .doubts
            .push(format!("ADIOS2's data files do not say whether its writer finished step {}", whole - 1));
    }
    Ok(steps)
}

/// Whether all of a step's metadata can be read. A failure of the system says nothing about that.
fn is_intact(old: &MetadataFile, number: usize, location: &StepLocation) -> Result<bool> {
    let read = || {
        old.attributes(number, location, &mut |_, value| value().map(drop))?;
        arrays(old.variables(number, location)?).map(drop)
    };
    match read() {
        Ok(()) => Ok(location.has_groups()),
        Err(Error::Damaged { .. }) => Ok(false),
        Err(_) if !old.files.path().exists() => Ok(false),
        Err(error) => Err(error),
    }
}
