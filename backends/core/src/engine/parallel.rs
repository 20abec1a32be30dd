//! Running tasks on all cores.
//!
//! Threads live for one call. A pool would save some 40 µs a call, but would not survive `fork`, and a work-
//! stealing one deadlocks when callers store from its own tasks.

#[cfg(target_os = "linux")]
mod cores;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use super::lock;
use crate::{Context, Result};

/// A thread is started for each this many bytes of work, or the equal in time.
const BYTES_PER_THREAD: usize = 1 << 20;

thread_local! {
    /// How many threads work on the calls that this thread is within. A task may start threads of its own,
    /// but only its share of those that the context allows.
    static SIBLINGS: Cell<usize> = const { Cell::new(1) };
}

/// Calls `task(worker, number)` for each number below `count`, until one fails. `bytes` sizes the whole job.
///
/// Each worker starts in its own stretch of the numbers, so that neighbouring tasks, which tend to share
/// pages, rarely run at the same time. The caller is worker 0.
pub fn for_each(
    context: &Context,
    count: usize,
    bytes: usize,
    task: impl Fn(usize, usize) -> Result<()> + Sync,
) -> Result<()> {
    let siblings = SIBLINGS.get();
    let workers = (context.threads.get() / siblings).min(count).min(bytes / BYTES_PER_THREAD);
    if workers <= 1 {
        return (0..count).try_for_each(|number| task(0, number));
    }
    let start = |stretch: usize| stretch * count / workers;
    let cursors: Vec<AtomicUsize> = (0..workers).map(|stretch| start(stretch).into()).collect();
    let (failed, failure) = (AtomicBool::new(false), Mutex::new(Ok(())));
    let work = |worker: usize| {
        SIBLINGS.set(siblings * workers);
        for stretch in (worker..workers).chain(0..worker) {
            loop {
                let number = cursors[stretch].fetch_add(1, Relaxed);
                if number >= start(stretch + 1) || failed.load(Relaxed) {
                    break;
                }
                if let Err(error) = task(worker, number) {
                    failed.store(true, Relaxed);
                    *lock(&failure) = Err(error);
                }
            }
        }
    };
    #[cfg(target_os = "linux")]
    let home = cores::current();
    thread::scope(|scope| {
        for worker in 1..workers {
            // If the system refuses a thread, the others take over its stretch.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                #[cfg(target_os = "linux")]
                cores::leave(home);
                work(worker)
            });
        }
        // Workers that were put behind this thread get the moment that they need to leave.
        thread::yield_now();
        work(0);
        SIBLINGS.set(siblings);
    });
    std::mem::replace(&mut *lock(&failure), Ok(()))
}

/// Like [`for_each`], and gives the results in the order of the numbers.
pub fn map<T: Send>(
    context: &Context,
    count: usize,
    bytes: usize,
    task: impl Fn(usize, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let slots: Vec<Mutex<Option<T>>> = (0..count).map(|_| Mutex::new(None)).collect();
    for_each(context, count, bytes, |worker, number| {
        let result = task(worker, number)?;
        *lock(&slots[number]) = Some(result);
        Ok(())
    })?;
    Ok(slots.iter().filter_map(|slot| lock(slot).take()).collect())
}

/// Calls `make` on all cores for each number below `count`, and hands the results to `take` in the order of the
/// numbers. Only a few results wait at any time, and most are taken by the thread whose cache holds them.
pub fn in_order<T: Send>(
    context: &Context,
    count: usize,
    bytes: usize,
    make: impl Fn(usize) -> Result<T> + Sync,
    take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let (claimed, advanced, take) = (AtomicUsize::new(0), Condvar::new(), Mutex::new(take));
    let queue = Mutex::new(Queue { due: 0, waiting: BTreeMap::new(), is_broken: false });
    let lead = context.threads.get().saturating_mul(4);
    for_each(context, count, bytes, |_, _| {
        let number = claimed.fetch_add(1, Relaxed);
        let is_too_early = |queue: &mut Queue<T>| number - queue.due >= lead && !queue.is_broken;
        if advanced.wait_while(lock(&queue), is_too_early).unwrap_or_else(PoisonError::into_inner).is_broken {
            return Ok(());
        }
        let guard = BreakUnlessForgotten(&queue, &advanced);
        let result = make(number)?;
        let mut locked = lock(&queue);
        locked.waiting.insert(number, result);
        while let Some(result) = locked.pop_due() {
            drop(locked);
            lock(&take)(result)?;
            locked = lock(&queue);
            locked.due += 1;
            advanced.notify_all();
        }
        std::mem::forget(guard);
        Ok(())
    })
}

struct Queue<T> {
    /// The number whose result is taken next, or is being taken.
    due: usize,
    waiting: BTreeMap<usize, T>,
    is_broken: bool,
}

impl<T> Queue<T> {
    fn pop_due(&mut self) -> Option<T> {
        self.waiting.remove(&self.due)
    }
}

/// After an error or a panic, no thread may go on waiting for its turn.
struct BreakUnlessForgotten<'a, T>(&'a Mutex<Queue<T>>, &'a Condvar);

impl<T> Drop for BreakUnlessForgotten<'_, T> {
    fn drop(&mut self) {
        lock(self.0).is_broken = true;
        self.1.notify_all();
    }
}
