//! Finding damage by reading all that is stored.

use std::fmt;
use std::io::ErrorKind;
use std::path::Path;

use openpmd_core::{Block, Dataset, Probe, engine};

use crate::files::{Formats, Pattern, publish};
use crate::standard::names;
use crate::{Error, Iteration, Object, Region, Series, Skipped};

/// What reading every block has shown.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.bp5");
/// # let series = openpmd::Series::create(&path)?;
/// # series.write_iteration(100, 0.0, 1.0)?.close()?;
/// # series.close()?;
/// let verification = openpmd::Series::open(path)?.verify();
/// for fault in &verification.faults {
///     println!("{fault}");
/// }
/// assert!(verification.is_sound());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default, serde::Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Verification {
    /// What could not be read, by iteration, object and block.
    pub faults: Vec<Fault>,
    /// The files and steps that are unfinished, or too damaged to tell their iteration.
    pub skipped: Vec<Skipped>,
    /// The blocks that agree with their checksums.
    pub verified: Amount,
    /// The blocks that could be read but have no checksum, so that changed values would not show.
    pub unchecked: Amount,
}

/// A count of stored blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Amount {
    /// Their number.
    pub blocks: u64,
    /// Their size as stored.
    pub bytes: u64,
}

/// A part of an iteration that cannot be read.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// The iteration.
    pub iteration: u64,
    /// Such as `/data/100/meshes/E/x`; none if the whole iteration does not open.
    pub object: Option<String>,
    /// The cells of the block; none if the fault is in the metadata.
    pub block: Option<Region>,
    /// What reading it gives.
    #[serde(serialize_with = "serialize_as_text")]
    pub error: Error,
}

fn serialize_as_text<S: serde::Serializer>(error: &Error, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(error)
}

impl Fault {
    /// False if the data may be fine, and this process lacks the permission, memory or codec to read it.
    pub fn is_damage(&self) -> bool {
        match &self.error {
            Error::Unsupported { .. } | Error::TooLarge { .. } => false,
            Error::Io { cause, .. } => {
                !matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::OutOfMemory)
            }
            _ => true,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "iteration {}", self.iteration)?;
        self.object.iter().try_for_each(|object| write!(f, ", {object}"))?;
        self.block.iter().try_for_each(|block| write!(f, ", block {block}"))?;
        match &self.error {
            // The error would name the object a second time.
            Error::Damaged { path, reason, .. } if self.block.is_some() => {
                write!(f, ": {}: {reason}", path.display())
            }
            error => write!(f, ": {error}"),
        }
    }
}

impl Series {
    /// Reads every block of every iteration, on all cores and in bounded memory, and goes on after faults.
    pub fn verify(&self) -> Verification {
        self.verify_iterations(self.indices().iter().copied())
    }

    /// As [`verify`](Self::verify) for some iterations. What opening the series skipped is always reported,
    /// since it may be a newer write of one of them.
    pub fn verify_iterations(&self, indices: impl IntoIterator<Item = u64>) -> Verification {
        let skipped =
            self.skipped().iter().filter(|skipped| !self.is_stray(&skipped.path)).cloned().collect();
        let mut all = Verification { skipped, ..Verification::default() };
        if let Ok(file) = self.last_file()
            && matches!(file.name.backend.probe(&file.name.path), Ok(Probe::Active))
        {
            let reason = "it was never closed: its writer is still running, or died and it needs a repair";
            all.skipped.push(Skipped::new(&file.name.path, reason));
        }
        for index in indices {
            let opened = self.file_of(index).and_then(|file| {
                // Opening the series has looked into its last file only.
                if self.last_file()?.name.path != file.name.path {
                    all.skipped.extend_from_slice(&file.skipped);
                }
                file.iteration(index)
            });
            match opened {
                Ok(iteration) => all.add_iteration(&iteration, 0, 1),
                Err(error) => all.faults.push(Fault { iteration: index, object: None, block: None, error }),
            }
        }
        all
    }

    /// Whether neither the name of a file in the folder nor its content suggests that it was part of a series.
    fn is_stray(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let pattern = Pattern::parse(self.location()).ok().flatten();
        path != self.location()
            && publish::intended_name(&name).is_none()
            && pattern.is_none_or(|pattern| pattern.index(&name).is_none())
            && Formats::default().claiming(path).is_none()
    }
}

impl Iteration {
    /// Reads every block of this iteration, as [`Series::verify`] does.
    pub fn verify(&self) -> Verification {
        self.verify_part(0, 1)
    }

    /// Reads the blocks that fall to number `part` of `parts` readers, who get about as many bytes each.
    pub(crate) fn verify_part(&self, part: usize, parts: usize) -> Verification {
        let mut verification = Verification::default();
        verification.add_iteration(self, part, parts);
        verification
    }
}

/// A dataset, and the path by which it was reached.
type Found = (String, std::sync::Arc<Dataset>);

impl Verification {
    /// Whether all could be read, and nothing was skipped.
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty() && self.skipped.is_empty()
    }

    fn add_iteration(&mut self, iteration: &Iteration, part: usize, parts: usize) {
        let mut datasets = Vec::new();
        self.find_datasets(iteration.index(), iteration, &mut datasets);
        let mut blocks: Vec<(&Found, &Block)> = datasets
            .iter()
            .flat_map(|found| found.1.blocks().iter().map(move |block| (found, block)))
            .collect();
        let (total, mut before) = (blocks.iter().map(|(_, block)| u128::from(block.length)).sum::<u128>(), 0);
        blocks.retain(|(_, block)| {
            let reader = before * parts as u128 / (total + 1);
            before += u128::from(block.length);
            reader == part as u128
        });
        let context = &iteration.context;
        let check = |&(found, block): &(&Found, &Block)| engine::check_block(context, &found.1, block).err();
        // Large blocks keep all threads busy one at a time, and small ones do so together.
        let mut errors = Vec::with_capacity(blocks.len());
        for run in blocks.chunk_by(|(_, a), (_, b)| !is_large(a) && !is_large(b)) {
            let bytes =
                run.iter().fold(0, |sum: usize, (_, block)| sum.saturating_add(block.length as usize));
            let outcomes = engine::map(context, run.len(), bytes, |_, number| Ok(check(&run[number])));
            errors.extend(outcomes.expect("no task fails"));
        }
        for (((path, _), block), error) in blocks.into_iter().zip(errors) {
            if let Some(error) = error {
                let (object, block) = (Some(path.clone()), Some(block.chunk.region.clone()));
                self.faults.push(Fault { iteration: iteration.index(), object, block, error });
            } else {
                let amount = if block.checksum.is_some() { &mut self.verified } else { &mut self.unchecked };
                amount.blocks += 1;
                amount.bytes += block.length;
            }
        }
    }

    /// Collects those at and below an object, whether or not the standard knows them.
    fn find_datasets(&mut self, iteration: u64, object: &Object, datasets: &mut Vec<Found>) {
        let fault = |path: &str, error| Fault { iteration, object: Some(path.into()), block: None, error };
        let names = object.node.dataset().and_then(|dataset| {
            datasets.extend(dataset.map(|dataset| (object.path().into(), dataset)));
            object.child_names()
        });
        match names {
            Err(error) => self.faults.push(fault(object.path(), error)),
            Ok(children) => {
                for name in children {
                    match object.child(&name) {
                        Ok(child) => self.find_datasets(iteration, &child, datasets),
                        Err(error) => self.faults.push(fault(&names::join(object.path(), &name), error)),
                    }
                }
            }
        }
    }
}

/// An encoded block is decoded by one thread, whatever its size.
fn is_large(block: &Block) -> bool {
    block.decoder.is_none() && block.length >= 16 << 20
}
