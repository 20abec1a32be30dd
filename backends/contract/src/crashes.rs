//! A failure, a death or a loss of power at any call that changes the file system costs nothing that was closed.
//!
//! These checks take a few seconds for each format, so [`contract_tests!`](crate::contract_tests) leaves them to
//! [`crash_tests!`](crate::crash_tests).

mod kills;
mod power;
mod scenario;

use std::sync::Arc;

use openpmd::backend::disk::{Action, Fault, Faults};
use openpmd::{Result, ThreadCommunicator};

pub use self::kills::real_kills_lose_nothing;
use self::power::{PowerLoss, assert_all_synced};
pub use self::scenario::Scenario;
use self::scenario::{Progress, contents};
use crate::Case;

/// Defines a test for each scenario. The argument is an expression for the [`Format`](crate::Format).
#[macro_export]
macro_rules! crash_tests {
    ($format:expr) => {
        $crate::crash_tests! { @tests $format;
            creating: failures_lose_nothing, CREATE;
            creating_durably: durable_failures_lose_nothing, CREATE;
            appending: failures_lose_nothing, APPEND;
            overwriting: failures_lose_nothing, OVERWRITE;
            resuming_durably: durable_failures_lose_nothing, RESUME;
            resuming_out_of_order: failures_lose_nothing, RESUME_OUT_OF_ORDER;
            resuming_to_write_nothing: failures_lose_nothing, RESUME_AND_CLOSE;
            replacing: failures_lose_nothing, REPLACE;
            resuming_in_a_team: failures_in_a_team_lose_nothing, RESUME;
        }

        #[test]
        fn real_kills() {
            let name = concat!(module_path!(), "::real_kills").split_once("::").expect("a crate name").1;
            $crate::crashes::real_kills_lose_nothing(&$format, name);
        }

        #[test]
        fn syncs_are_in_order() {
            for scenario in $crate::crashes::Scenario::ALL {
                $format.check(|case| $crate::crashes::syncs_are_in_order(case, &scenario));
            }
        }
    };
    (@tests $format:expr; $($name:ident: $check:ident, $scenario:ident;)+) => {
        $(#[test]
        fn $name() {
            $format.check(|case| $crate::crashes::$check(case, &$crate::crashes::Scenario::$scenario));
        })+
    };
}

pub fn failures_lose_nothing(case: &Case, scenario: &Scenario) -> Result<()> {
    sweep(case, scenario, false, 1)
}

pub fn durable_failures_lose_nothing(case: &Case, scenario: &Scenario) -> Result<()> {
    sweep(case, scenario, true, 1)
}

pub fn failures_in_a_team_lose_nothing(case: &Case, scenario: &Scenario) -> Result<()> {
    sweep(case, scenario, true, 2)
}

/// Runs a scenario twice for each of its calls: with a failure there, and with a death.
fn sweep(case: &Case, scenario: &Scenario, is_durable: bool, ranks: usize) -> Result<()> {
    let (prepared, mut random) = (scenario.prepare(case)?, fastrand::Rng::with_seed(6));
    let failures = [Fault::Error, Fault::ShortWrite, Fault::FullDisk];
    for number in 0.. {
        for fault in [failures[random.usize(..3)], [Fault::Death, Fault::TornDeath][random.usize(..2)]] {
            let (case, faults) = (prepared.duplicate(), Faults::new());
            faults.inject_after(number, fault);
            let progress = run(&case, scenario, &faults, is_durable, ranks);
            let Some(call) = faults.calls().into_iter().nth(number) else {
                assert!(number > 2 && !progress.has_failed(), "{progress:?}");
                return Ok(());
            };
            let context = format!("{fault:?} at call {number}, {call:?}: {progress:?}");
            let is_essential =
                matches!(call.action, Action::Write { .. } | Action::Sync | Action::Rename { .. });
            assert!(progress.has_failed() || !is_essential, "no error for {context}");
            scenario.assert_recovers(&case, &progress, &context);
        }
    }
    Ok(())
}

fn run(case: &Case, scenario: &Scenario, faults: &Arc<Faults>, is_durable: bool, ranks: usize) -> Progress {
    let options = case.options.clone().durable(is_durable).observer(faults.clone());
    if ranks == 1 {
        return scenario.run(&options, &case.path, (0, 1), |_| {});
    }
    let mut all = ThreadCommunicator::run(ranks, |communicator| {
        let rank = communicator.rank();
        scenario.run(&options.clone().communicator(communicator), &case.path, (rank, ranks), |_| {})
    });
    assert!(all.iter().all(|progress| progress.closed == all[0].closed), "the ranks disagree: {all:?}");
    all.swap_remove(0)
}

/// Nothing becomes visible before what it refers to is synced, and nothing is left to sync once an iteration is closed.
pub fn syncs_are_in_order(case: &Case, scenario: &Scenario) -> Result<()> {
    let prepared = scenario.prepare(case)?;
    let case = prepared.duplicate();
    let power = Arc::new(PowerLoss::new(&case));
    let options = case.options.clone().durable(true).observer(power.clone());
    let check = |progress: &Progress, is_between_calls: bool| {
        for (call, image) in power.take_images(is_between_calls) {
            let context = format!("a loss of power after {call:?}: {progress:?}");
            let found = contents(&image).unwrap_or_else(|error| panic!("{error} after {context}"));
            assert!(scenario.outcomes(progress).contains(&found), "{found:?} after {context}");
        }
    };
    let progress = scenario.run(&options, &case.path, (0, 1), |progress| {
        // Until the call returned, it might not have had its effect.
        check(&progress.interrupted(), false);
        check(progress, true);
    });
    assert!(!progress.has_failed(), "{progress:?}");

    // Names, and the files of other ranks. A new series gets new folders too.
    let (case, faults) = (prepared.duplicate(), Faults::new());
    let folder = case.folder.path().join(if scenario.before.is_empty() { "new/folders" } else { "" });
    let path = folder.join(case.path.file_name().unwrap_or_default());
    let options = case.options.clone().durable(true).observer(faults.clone());
    let barrier = std::sync::Barrier::new(2);
    let calls = std::sync::Mutex::new(Vec::new());
    ThreadCommunicator::run(2, |communicator| {
        let rank = communicator.rank();
        let progress =
            scenario.run(&options.clone().communicator(communicator), &path, (rank, 2), |progress| {
                if !progress.closed.is_empty() {
                    calls.lock().expect("no panic").push(faults.calls());
                }
                barrier.wait();
            });
        assert!(!progress.has_failed(), "{progress:?}");
    });
    for calls in calls.into_inner().expect("no panic") {
        assert_all_synced(&calls);
    }
    Ok(())
}
