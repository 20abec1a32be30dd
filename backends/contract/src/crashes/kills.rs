//! Real kills: the test runs itself again as a writer, which gets `SIGKILL` at a random moment.
//!
//! A timer of the kernel sends it. A run is shorter than a time slice, so on a busy machine a process that slept to
//! send it would come too early or too late.

use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use openpmd::{Result, ThreadCommunicator};

use super::Scenario;
use crate::{Case, Format};

/// The number of kills for each encoding.
const COUNT: &str = "OPENPMD_KILLS";
const DEFAULT_COUNT: usize = 7;

/// Tells the writer its orders: the numbers of the encoding and the scenario, the repeats, the ranks, the calls before
/// the timer starts and its nanoseconds; the series; and the file whose length counts the calls that have returned.
const ORDERS: &str = "OPENPMD_KILLS_ORDERS";

/// Makes an iteration of 5 MB, which all threads write.
const MANY_REPEATS: usize = 2000;

/// `test` is the name of the calling test, within its binary.
pub fn real_kills_lose_nothing(format: &Format, test: &str) {
    if let Ok(orders) = std::env::var(ORDERS) {
        return obey(format, &orders);
    }
    let count = std::env::var(COUNT).map_or(DEFAULT_COUNT, |count| count.parse().expect("a number of kills"));
    format.check(|case| kill_repeatedly(case, test, count));
}

fn kill_repeatedly(case: &Case, test: &str, count: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(6);
    let encoding = case.format.encodings.iter().position(|&encoding| encoding == case.encoding).unwrap_or(0);
    let (mut in_iterations, mut late, mut span) = (0, 0, [Duration::from_millis(2); 2]);
    for (number, scenario) in Scenario::ALL.into_iter().enumerate().cycle().take(count) {
        let is_large = case.format.writes_in_parallel && random.usize(..8) == 0;
        let scenario = Scenario { repeats: if is_large { MANY_REPEATS } else { 1 }, ..scenario };
        let (prepared, span) = (scenario.prepare(case)?, &mut span[usize::from(is_large)]);
        let ranks = 1 + usize::from(random.usize(..4) == 0);
        loop {
            // Most kills wait until the series is open.
            let (case, calls) = (prepared.duplicate(), usize::from(random.usize(..8) > 0));
            let delay = span.mul_f64(random.f64());
            let orders =
                format!("{encoding} {number} {} {ranks} {calls} {}", scenario.repeats, delay.as_nanos());
            let progress = scenario.killed_after(kill(test, &orders, &case.path));
            scenario.assert_recovers(&case, &progress, &format!("the kill {orders}: {progress:?}"));
            // The span follows the length of a run. A kill that comes after the end does not count.
            let is_late = progress.is_finished == Some(true);
            *span = span.mul_f64(if is_late { 0.7 } else { 1.05 });
            in_iterations += usize::from(progress.closed.last() == Some(&false));
            late += usize::from(is_late);
            if !is_late {
                break;
            }
        }
    }
    println!(
        ".{} {}: {count} of {count} kills survived, {in_iterations} within an iteration and the rest while opening \
         or closing the series; {late} more came too late",
        case.format.extension, case.encoding
    );
    Ok(())
}

/// Gives the number of the writer's calls that had returned.
fn kill(test: &str, orders: &str, series: &Path) -> usize {
    let returned = tempfile::NamedTempFile::new().expect("a temporary file");
    let status = Command::new(std::env::current_exe().expect("this program"))
        .args([test, "--exact", "--nocapture"])
        .env(ORDERS, format!("{orders}\n{}\n{}", series.display(), returned.path().display()))
        .stdout(Stdio::null())
        .status()
        .expect("a writer");
    assert!(status.signal() == Some(libc::SIGKILL) || status.success(), "the writer failed by itself");
    returned.as_file().metadata().expect("a file").len() as usize
}

fn obey(format: &Format, orders: &str) {
    let [numbers, series, returned] = orders.lines().collect::<Vec<_>>()[..] else { panic!("{orders}") };
    let numbers: Vec<usize> = numbers.split(' ').map(|number| number.parse().expect("a number")).collect();
    let [encoding, scenario, repeats, ranks, calls, delay] = numbers[..] else { panic!("{orders}") };
    let options = format.options.clone().encoding(format.encodings[encoding]);
    let scenario = Scenario { repeats, ..Scenario::ALL[scenario] };
    let returned = std::fs::File::create(returned).expect("a file");
    let run = |options: &openpmd::Options, rank| {
        let progress = scenario.run(options, series.as_ref(), (rank, ranks), |progress| {
            assert!(!progress.has_failed(), "{progress:?}");
            let position = progress.closed.len() + usize::from(progress.is_finished.is_some());
            // Rank 0 makes the files, so it is the one to have returned before the next call can show.
            if rank == 0 {
                returned.write_all_at(b".", position as u64).expect("a write");
                if position + 1 == calls {
                    start_timer(delay);
                }
            }
        });
        assert!(!progress.has_failed(), "{progress:?}");
    };
    if calls == 0 {
        start_timer(delay);
    }
    if ranks == 1 {
        run(&options, 0);
    } else {
        ThreadCommunicator::run(ranks, |team| run(&options.clone().communicator(team.clone()), team.rank()));
    }
}

fn start_timer(nanoseconds: usize) {
    const SECOND: i64 = 1_000_000_000;
    // Zero would stop the timer.
    let nanoseconds = nanoseconds.max(1) as i64;
    // SAFETY: zeros are valid for these plain structures, and each pointer is to a local that outlives its call.
    unsafe {
        let (mut event, mut time, mut timer): (libc::sigevent, libc::itimerspec, libc::timer_t) =
            std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGKILL);
        (time.it_value.tv_sec, time.it_value.tv_nsec) = (nanoseconds / SECOND, nanoseconds % SECOND);
        assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer), 0);
        assert_eq!(libc::timer_settime(timer, 0, &raw const time, std::ptr::null_mut()), 0);
    }
}
