//! Checkpoints, and restarting from them.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::path::PathBuf;

use openpmd::backend::IoContext;
use openpmd::{Checkpointing, Datatype, Options, ParticleSpecies, Restart, RowShare, with_element};
use openpmd_compat::{Checkpoints, Handle};

use crate::arguments::{Text, answer, give, required, slice};
use crate::dataset::Chunks;
use crate::object::{Object, handle, is_not};
use crate::status::{Failure, Result, Status, guard};
use crate::value::Value;

/// Where and how a run keeps its checkpoints. Zero is the default of all but the path.
#[repr(C)]
pub struct CheckpointSettings {
    /// A pattern for BP5 or HDF5 files, such as "checkpoints/run_%06T.bp5".
    pub path: Text,
    /// An option string, or NULL.
    pub options: Text,
    /// How many to keep. The default is 2.
    pub keep: usize,
    /// If not 0, a thread finishes each checkpoint, and holds copies of at most this many bytes. With several ranks,
    /// that needs MPI_THREAD_MULTIPLE.
    pub overlap: usize,
    /// The Fortran handle of an MPI communicator, or NULL.
    pub communicator: *const c_int,
    /// Whether a new run may start over checkpoints. They stay until its first one is safe.
    pub overwrite: bool,
}

/// The parts of space that a rank owns.
#[repr(C)]
pub struct Regions {
    /// The number of axes.
    pub rank: usize,
    /// Their names, which are those of the components of position.
    pub axes: *const *const c_char,
    /// The number of regions.
    pub count: usize,
    /// For each region, and in it for each axis, the start and the end.
    pub bounds: *const f64,
}

pub(crate) struct RowsOfRank {
    share: RowShare,
    species: ParticleSpecies,
}

impl CheckpointSettings {
    /// # Safety
    /// The communicator is null, or points to the handle of one.
    unsafe fn parse(&self) -> Result<(Checkpointing, PathBuf)> {
        openpmd_compat::print_warnings(false);
        let path = self.path.path()?;
        let path = std::path::absolute(path).at(path)?;
        let mut options = Options::new().with_text(self.options.options()?)?;
        if !self.communicator.is_null() {
            // SAFETY: the caller's promise.
            options = options.communicator(unsafe { openpmd_compat::communicator(*self.communicator) }?);
        }
        let keep = if self.keep == 0 { Checkpointing::DEFAULT_KEEP } else { self.keep };
        let settings = Checkpointing::new(&path).options(options).keep(keep).overwrite(self.overwrite);
        Ok((if self.overlap == 0 { settings } else { settings.overlap(self.overlap) }, path))
    }
}

fn leak(open: openpmd::Checkpoints, path: PathBuf) -> *mut Object {
    Object::Checkpoints(Box::new(Checkpoints::new(open, path))).leak()
}

fn checkpoints_of(object: Option<&Object>) -> Result<&Checkpoints> {
    match required(object, "checkpoints")? {
        Object::Checkpoints(open) => Ok(open),
        _ => Err(is_not("a run's checkpoints")),
    }
}

fn restart_of(object: Option<&Object>) -> Result<&Restart> {
    match required(object, "restart")? {
        Object::Restart(restart, _) => Ok(restart),
        _ => Err(is_not("a restart")),
    }
}

/// Starts the checkpoints of a new run. End them with openpmd_close(). With a communicator, that and the next four
/// calls are collective, like this one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_create_checkpoints(
    settings: Option<&CheckpointSettings>,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || {
        // SAFETY: the caller's settings are valid.
        let (settings, path) = unsafe { required(settings, "settings")?.parse() }?;
        Ok(leak(settings.create()?, path))
    })
}

/// Finds the newest checkpoint that is whole, which is then read like any iteration, and opens the run's checkpoints
/// for more. If `checkpoints` is NULL, it only reads. With no checkpoint it gives OPENPMD_ERROR_NO_SERIES.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_restart(
    settings: Option<&CheckpointSettings>,
    restart: Option<&mut *mut Object>,
    mut checkpoints: Option<&mut *mut Object>,
) -> Status {
    if let Some(result) = &mut checkpoints {
        **result = std::ptr::null_mut();
    }
    give(restart, || {
        // SAFETY: the caller's settings are valid.
        let (settings, path) = unsafe { required(settings, "settings")?.parse() }?;
        let restart = match checkpoints {
            Some(result) => {
                let (restart, open) = settings.restart()?;
                *result = leak(open, path.clone());
                restart
            }
            None => settings.newest()?,
        };
        let iteration = Handle::of_iteration(openpmd::Iteration::clone(&restart), &path);
        Ok(Object::Restart(Box::new(restart), iteration).leak())
    })
}

/// Begins a checkpoint, which is filled like any iteration. If it is released uncommitted, it is not stored.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_begin_checkpoint(
    checkpoints: Option<&Object>,
    index: u64,
    time: f64,
    dt: f64,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || Ok(Object::Part(checkpoints_of(checkpoints)?.begin(index, time, dt)?).leak()))
}

/// Stores a checkpoint durably, with rank 0's `state` and each rank's `rank_state`, and removes those that are no
/// longer kept. Sizes are in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_commit_checkpoint(
    checkpoint: Option<&Object>,
    state: *const c_void,
    state_size: usize,
    rank_state: *const c_void,
    rank_state_size: usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller gives as many bytes.
        let (state, rank_state) = unsafe {
            (
                slice(state.cast::<u8>(), state_size, "state")?,
                slice(rank_state.cast::<u8>(), rank_state_size, "rank_state")?,
            )
        };
        let checkpoint = handle(checkpoint)?;
        checkpoint.set_checkpoint_state(state.into(), rank_state.into())?;
        Ok(checkpoint.close_iteration()?)
    })
}

/// Waits until all committed checkpoints are on the disk, and reports a failure of the thread that writes them.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_wait_for_checkpoints(checkpoints: Option<&Object>) -> Status {
    guard(|| Ok(checkpoints_of(checkpoints)?.wait().map(drop)?))
}

/// The number of the checkpoint.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_restart_index(restart: Option<&Object>, result: Option<&mut u64>) -> Status {
    answer(result, || Ok(restart_of(restart)?.index()))
}

/// The number of ranks that wrote the checkpoint.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_restart_writers(restart: Option<&Object>, result: Option<&mut usize>) -> Status {
    answer(result, || Ok(restart_of(restart)?.writers()))
}

/// The bytes of the whole simulation's state, aligned for any struct.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_restart_state(restart: Option<&Object>, result: Option<&mut *mut Value>) -> Status {
    give(result, || Value::of_bytes(Datatype::U8, &restart_of(restart)?.state_bytes()?, true))
}

/// The bytes of the state of one of the ranks that wrote the checkpoint.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_restart_rank_state(
    restart: Option<&Object>,
    rank: usize,
    result: Option<&mut *mut Value>,
) -> Status {
    give(result, || Value::of_bytes(Datatype::U8, &restart_of(restart)?.state_bytes_of_rank(rank)?, true))
}

/// This rank's boxes of a component such as "meshes/E/x": those that it stored, or on another number of ranks an even
/// share.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_restart_boxes(
    restart: Option<&Object>,
    path: Text,
    result: Option<&mut *mut Chunks>,
) -> Status {
    give(result, || {
        let (restart, path) = (restart_of(restart)?, path.get("path")?);
        let boxes = restart.boxes(path)?.into_iter().map(|region| (region, None));
        Ok(Chunks::leak(restart.component(path)?.shape().len(), boxes.collect()))
    })
}

/// This rank's particles of a species, for openpmd_load_rows(). If `regions` is NULL, they are those that it stored, or
/// on another number of ranks an even share. Otherwise the call is collective, and each particle goes to the one rank
/// whose region holds it or is nearest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_restart_rows(
    restart: Option<&Object>,
    species: Text,
    regions: Option<&Regions>,
    result: Option<&mut *mut Object>,
) -> Status {
    give(result, || {
        let (restart, name) = (restart_of(restart)?, species.get("species")?);
        let share = match regions {
            None => restart.rows(name)?,
            Some(Regions { rank: 0, .. }) => return Err(Failure::argument("regions", "has no axes")),
            Some(&Regions { rank, axes, count, bounds }) => {
                // SAFETY: the caller's regions describe their lists.
                let (axes, bounds) = unsafe {
                    (
                        slice(axes.cast::<Text>(), rank, "axes")?,
                        slice(bounds.cast::<[f64; 2]>(), count.saturating_mul(rank), "bounds")?,
                    )
                };
                let axes: Vec<&str> = axes.iter().map(|axis| axis.get("axes")).collect::<Result<_>>()?;
                let ranges: Vec<Range<f64>> = bounds.iter().map(|&[start, end]| start..end).collect();
                restart.rows_by_region(name, &axes, &ranges.chunks(rank).collect::<Vec<_>>())?
            }
        };
        Ok(Object::Rows(Box::new(RowsOfRank { share, species: restart.species(name)? })).leak())
    })
}

/// The values of a component such as "position/x" for these particles, in its stored type.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_load_rows(
    rows: Option<&Object>,
    path: Text,
    result: Option<&mut *mut Value>,
) -> Status {
    give(result, || {
        let Object::Rows(rows) = required(rows, "rows")? else { return Err(is_not("the rows of a restart")) };
        let path = path.get("path")?;
        with_element!(rows.species.component(path)?.datatype(), T => {
            Ok(Value::of_numbers(rows.share.load::<T>(path)?.into_raw_vec_and_offset().0))
        })
    })
}
