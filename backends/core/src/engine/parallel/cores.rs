//! Getting a new thread off the core of the one that started it.
//!
//! Linux leaves it there if the other cores were busy a moment ago, and moves it only after some milliseconds. A short
//! job would then run on one core.

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

pub(super) fn current() -> usize {
    sched_getcpu()
}

/// Moves this thread to another of its cores, if it is on that one. It is not bound there.
pub(super) fn leave(core: usize) {
    if current() == core
        && core < CpuSet::MAX_CPU
        && let Ok(allowed) = sched_getaffinity(None)
    {
        let mut others = allowed;
        others.unset(core);
        // If this is refused, as it is where there is no other, the thread stays.
        let _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
    }
}
