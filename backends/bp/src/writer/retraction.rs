//! Which steps a folder loses with some of its iterations.

use openpmd_core::{Entry, Result, Retraction};

use crate::conventions::{self, Meaning};
use crate::steps::Steps;

/// The number of steps before the first that has to go. None if a later one holds something that has to stay.
pub(super) fn steps_to_keep(steps: &dyn Steps, retraction: &Retraction) -> Result<Option<usize>> {
    if let Some(first) = retraction.first_step {
        return Ok(Some(first.min(steps.count())));
    }
    let doomed: foldhash::HashSet<&str> = retraction.groups.iter().map(String::as_str).collect();
    let mut first = None;
    for step in 0..steps.count() {
        let (mut goes, mut stays) = (false, false);
        let mut note = |path: &str| match conventions::subtree(path) {
            Some(group) if doomed.contains(group) => goes = true,
            Some(_) => stays = true,
            None => {}
        };
        steps.attributes(step, &mut |name, _| {
            if let Meaning::Attribute { object: path, .. } | Meaning::Group(path) = Meaning::of(name) {
                note(path);
            }
            Ok(())
        })?;
        for variable in steps.variables(step)? {
            note(&variable.name);
        }
        first = first.or(goes.then_some(step));
        if stays && first.is_some() {
            return Ok(None);
        }
    }
    Ok(Some(first.unwrap_or(steps.count())))
}

/// A step that names no iteration would repeat the one before in openPMD-api's linear access.
pub(super) fn has_iteration(entries: &[Entry<'_>]) -> bool {
    entries.iter().any(|entry| entry.attributes.contains_key("snapshot"))
}
