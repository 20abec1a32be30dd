//! Keeping a forked child away from the files that its parent writes.

use std::fmt::Display;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use openpmd::{Error, Result};

/// The forks that lie between the first process and this one. Unlike the process id, it costs no system call.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// The process that opened something.
#[derive(Clone, Copy)]
pub(crate) struct Process(usize);

impl Process {
    pub(crate) fn current() -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        static ONCE: Once = Once::new();
        ONCE.call_once(|| {
            // SAFETY: the handler only changes an atomic, which a child may do.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        });
        Self(FORKS.load(Relaxed))
    }

    pub(crate) fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }

    pub(crate) fn check(self, object: impl Display) -> Result<()> {
        let reason = "it was opened before this process was forked, and only the parent can write to it";
        if self.is_current() { Ok(()) } else { Err(Error::invalid_use(object, reason)) }
    }
}
