//! A failure at each call that changes the file system.

use std::collections::BTreeSet;

use openpmd::backend::disk::{Action, Fault, Faults};
use openpmd::{Options, ThreadCommunicator};

use super::{Outcome, Place, checked, in_each_format, name, run, save, save_as};

#[test]
fn no_failure_leaves_the_run_without_a_checkpoint() -> Outcome {
    in_each_format(|place| {
        for (fault, overlaps) in [(Fault::TornDeath, false), (Fault::FullDisk, true), (Fault::Error, false)] {
            for calls in 0.. {
                let (place, faults) = (Place::new(place.extension)?, Faults::new());
                let observed = place.checkpointing().keep(1).options(Options::new().observer(faults.clone()));
                let checkpoints = if overlaps { observed.overlap(1 << 20) } else { observed }.create()?;
                save(&checkpoints, &[1])?;
                checkpoints.wait()?;
                faults.inject_after(calls, fault);
                let is_reported_safe = save(&checkpoints, &[2]).and(checkpoints.close()).is_ok();
                if !faults.has_struck() {
                    assert!(calls > 5 && is_reported_safe);
                    break;
                }
                let (restart, checkpoints) = place.checkpointing().keep(1).restart()?;
                assert!(checked(&restart, 0)? == 2 || !is_reported_safe, "{fault:?} after {calls} calls");
                assert_eq!(restart.skipped(), []);
                save(&checkpoints, &[3])?;
                assert_eq!(place.names(), ["run_3"]);
            }
        }
        Ok(())
    })
}

#[test]
fn no_kill_leaves_a_fresh_start_with_neither_run() -> Outcome {
    in_each_format(|place| {
        for new in [1, 2] {
            for calls in 0.. {
                let (place, faults) = (Place::new(place.extension)?, Faults::new());
                run(&place.checkpointing(), &[2])?;
                faults.inject_after(calls, Fault::Death);
                let afresh = place.checkpointing().overwrite(true);
                let is_reported_safe =
                    run(&afresh.options(Options::new().observer(faults.clone())), &[new]).is_ok();
                let seen = checked(&place.checkpointing().newest()?, 0)?;
                assert_eq!(checked(&place.checkpointing().restart()?.0, 0)?, seen);
                assert!(seen == new || !is_reported_safe, "after {calls} calls");
                assert_eq!(place.names(), [format!("run_{seen}")]);
                if !faults.has_struck() {
                    break;
                }
            }
        }
        Ok(())
    })
}

#[test]
fn all_is_synced_before_the_old_one_goes_whatever_the_options_say() -> Outcome {
    for ranks in [1, 3] {
        in_each_format(|place| {
            let faults = Faults::new();
            let outcomes = ThreadCommunicator::run(ranks, |communicator| {
                let seat = (communicator.rank(), ranks);
                let options =
                    Options::new().communicator(communicator).durable(false).observer(faults.clone());
                let checkpoints = place.checkpointing().keep(1).options(options).create()?;
                save_as(seat, &checkpoints, 1).and_then(|()| save_as(seat, &checkpoints, 2))
            });
            outcomes.into_iter().collect::<Result<(), _>>()?;

            let (mut unsynced, mut story) = (BTreeSet::new(), Vec::new());
            for call in faults.calls() {
                match call.action {
                    Action::Write { .. } => drop(unsynced.insert(call.path)),
                    Action::Sync => drop(unsynced.remove(&call.path)),
                    Action::SyncFolder if call.path == place.folder.path() => story.push("sync folder"),
                    Action::Rename { to } if name(&to).starts_with("run") => {
                        assert_eq!(unsynced, BTreeSet::new());
                        story.push("publish");
                    }
                    Action::Rename { .. } if call.path == place.file(1) => story.push("remove"),
                    _ => {}
                }
            }
            assert!(story.ends_with(&["publish", "sync folder", "remove"]), "{story:?}");
            Ok(())
        })?;
    }
    Ok(())
}
