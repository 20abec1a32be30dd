//! Bringing `md.idx`, `md.0` and `mmd.0` into the state in which a writer closes them. ADIOS2 waits for ever on
//! the active flag, crashes on a torn record, and ruins a file that it appends to after a tail.
//!
//! The data files are never changed.

use std::path::Path;

use openpmd_core::disk::Mender;
use openpmd_core::{Context, DataFile, Error, Repair, RepairMode, Result, Storage};

use super::FORMATS_FILE;
use super::index::{self, ACTIVE_FLAG, Index, StepLocation};
use super::reader::Bp5Reader;
use super::step;
use crate::journal::{INDEX_FILE, METADATA_FILE};
use crate::repair::{CLOSE, arrays, has_values, no_step, read_start};
use crate::steps::{Array, Steps};

pub(super) fn repair(folder: &Path, mode: RepairMode, context: &Context) -> Result<Repair> {
    let (index_path, mut mender) = (folder.join(INDEX_FILE), Mender::new(mode, context));
    mender.lock(&index_path)?;
    let old_bytes = read_start(&index_path, u64::MAX)?.unwrap_or_default();
    let metadata = DataFile::new(folder.join(METADATA_FILE), context);
    let (mut index, mut header) = sound_header(&old_bytes, &index_path, &metadata)?;
    let (old_steps, is_active, is_garbled) = (index.steps.clone(), index.is_active, index.damage.is_some());
    let metadata_length = metadata.length().unwrap_or(0);
    if old_steps.is_empty() && !is_garbled && metadata_length == 0 {
        return Err(no_step(folder));
    }
    index.steps = step::recover(&metadata, &old_steps);
    let reader = Bp5Reader::with_index(folder, index, context)?;

    let (mut steps, committed) =
        (reader.index.steps.clone(), if is_active { old_steps.len() } else { usize::MAX });
    steps.truncate(judge(&reader, committed, context, &mut mender.report)?);
    let Some(metadata_end) = steps.iter().map(StepLocation::end).max() else {
        // ADIOS2 writes the header of the index together with its first record.
        let has_died = old_steps.is_empty()
            && !is_garbled
            && (is_active || (old_bytes.is_empty() && index_path.exists()))
            && step::end_of_step(&metadata, 0).is_none_or(|end| end == metadata_length);
        let reason = "no step can be read, and the data files do not tell what they hold";
        return Err(if has_died { no_step(folder) } else { Error::damaged(folder, "its metadata", reason) });
    };
    if metadata_length > metadata_end && (!is_active || is_garbled) && steps.len() == reader.count() {
        let loss = format!("{INDEX_FILE} does not say where the values are from step {} on", steps.len());
        mender.report.losses.push(loss);
    }
    bridge_gaps(&mut steps, &reader);

    // The index comes last, so that until then the file is still marked as unfinished.
    let formats = DataFile::new(folder.join(FORMATS_FILE), context);
    for (file, end) in [(&formats, reader.formats.length), (&metadata, metadata_end)] {
        if let Some(bytes @ 1..) = file.length()?.checked_sub(end) {
            let name = file.path().file_name().unwrap_or_default().display();
            mender.report.changes.push(format!("cut {bytes} byte(s) off the end of {name}"));
            mender.cut(file.path(), end)?;
        }
    }
    if is_active {
        mender.report.changes.push(CLOSE.into());
    }
    let is_sound = old_bytes.starts_with(&header) && reader.index.length == old_bytes.len() as u64;
    if !is_sound || records(&steps) != records(&old_steps) {
        mender.report.changes.push(format!("write a new {INDEX_FILE} for {} step(s)", steps.len()));
        header[ACTIVE_FLAG] = 0;
        mender.replace(&index_path, &[header, records(&steps)].concat())?;
    } else if is_active {
        mender.set_flag(&index_path, ACTIVE_FLAG as u64, 0)?;
    }
    Ok(mender.report)
}

fn records(steps: &[StepLocation]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        step.encode(number == 0 || steps[number - 1].subfiles != step.subfiles, &mut bytes);
    }
    bytes
}

/// The index and its header. A file that we began gets our header back, if its own is lost or says otherwise.
fn sound_header(bytes: &[u8], path: &Path, metadata: &DataFile) -> Result<(Index, Vec<u8>)> {
    let (parsed, mut header) = (Index::parse(bytes, path), Index::encode_header());
    let is_plain = |index: &Index| !index.layout.is_column_major && !index.layout.flattens_steps;
    match bytes.split_at_checked(index::HEADER_LENGTH) {
        Some((_, records)) if !parsed.as_ref().is_ok_and(is_plain) && step::locate(metadata, 0).is_some() => {
            return Ok((Index::parse(&[&header, records].concat(), path)?, header));
        }
        Some((own, _)) => header = own.into(),
        None => {}
    }
    Ok((parsed?, header))
}

/// Gives the number of steps to keep, and reports those that are damaged. Steps from `committed` on were never
/// made visible, so they count only if all of their values are there.
fn judge(reader: &Bp5Reader, committed: usize, context: &Context, report: &mut Repair) -> Result<usize> {
    let mut kept = 0;
    for number in 0..reader.count() {
        let arrays = read_step(reader, number);
        if number >= committed {
            if !arrays.is_ok_and(|arrays| arrays.iter().all(|array| has_values(array, context))) {
                break;
            }
            report.changes.push(format!("list step {number}, which its writer had stored whole"));
            kept = number + 1;
            continue;
        }
        match arrays {
            Ok(arrays) => {
                kept = number + 1;
                let mut blocks =
                    arrays.iter().flat_map(|array| &array.blocks).filter(|block| block.length > 0);
                if let Some(error) = blocks.find_map(|block| block.check_storage().err()) {
                    report.losses.push(format!("step {number} lacks values: {error}"));
                }
            }
            Err(error @ Error::Damaged { .. }) => {
                report.losses.push(format!("step {number} is lost: {error}"))
            }
            Err(error) => return Err(error),
        }
    }
    if let Some(number) = reader.index.steps[..kept].iter().position(StepLocation::is_unknown) {
        let reason =
            format_args!("step {number} is damaged and unlisted; `openpmd convert` copies the others");
        return Err(Error::damaged(reader.index_file.path(), "its records", reason));
    }
    Ok(kept)
}

fn read_step(reader: &Bp5Reader, number: usize) -> Result<Vec<Array>> {
    reader.attributes(number, &mut |_, value| value().map(drop))?;
    arrays(reader.variables(number)?)
}

/// ADIOS2 appends after the tail that a killed writer left, and then cannot read across it. It passes over the
/// same bytes if they count as the end of the step before.
fn bridge_gaps(steps: &mut [StepLocation], reader: &Bp5Reader) {
    for number in 1..steps.len() {
        let (next, step) = (steps[number].position, &mut steps[number - 1]);
        if next > step.end() && read_step(reader, number).is_ok() {
            step.size = next - step.position;
        }
    }
}
