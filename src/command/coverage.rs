//! Telling the user when cells that nobody wrote pass for data.

use openpmd::{Coverage, Iteration, Level, RecordComponent};

use crate::command::terminal;

/// HDF5 from another program records only which space was allocated. Most of its meshes and particles are written
/// in full, so this warns only on a refinement level, or if the request is about holes.
pub(crate) fn warn_if_vague(
    iteration: &Iteration,
    path: &str,
    component: &RecordComponent,
    asks_for_holes: bool,
) {
    let is_this = |level: &&Level| level.components().iter().any(|other| other.path() == component.path());
    // A mesh that belongs to no sound hierarchy can still be shown.
    let lacks_boxes = || {
        let hierarchy = iteration.hierarchy(path);
        hierarchy
            .is_ok_and(|all| all.levels().iter().find(is_this).is_some_and(|level| level.boxes().is_err()))
    };
    if component.coverage() != Coverage::Exact && (asks_for_holes || lacks_boxes()) {
        let reason = "the file does not record which cells were written, so its zeros may be holes";
        terminal::note("warning", format_args!("{}: {reason}", component.path()));
    }
}
