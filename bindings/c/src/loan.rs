//! Telling callers that the library is done with their arrays.

use std::cell::RefCell;
use std::ffi::c_void;

/// Calls back once it is dropped. That happens while the series is locked, so the callback waits for the end of the
/// call, and can then use the library itself.
pub(crate) struct Loan {
    pub(crate) release: Option<unsafe extern "C" fn(*mut c_void)>,
    pub(crate) context: *mut c_void,
}

// SAFETY: the header says that the callback comes from the thread that ends the loan.
unsafe impl Send for Loan {}

thread_local! {
    static FINISHED: RefCell<Vec<Loan>> = const { RefCell::new(Vec::new()) };
}

impl Loan {
    fn call_back(&mut self) {
        if let Some(release) = self.release.take() {
            // SAFETY: the caller gave this function for this context.
            unsafe { release(self.context) }
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.release.is_some() {
            let context = self.context;
            let _ = FINISHED
                .try_with(|all| all.borrow_mut().push(Self { release: self.release.take(), context }));
            // It is still due only if the thread is ending, and has no list any more.
            self.call_back();
        }
    }
}

pub(crate) fn return_finished() {
    FINISHED.try_with(RefCell::take).unwrap_or_default().iter_mut().for_each(Loan::call_back);
}
