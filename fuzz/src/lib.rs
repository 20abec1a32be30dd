//! What the fuzz targets share. `tests/api` compiles `seeds` and `targets` too, which keeps them working.

pub mod seeds;
pub mod targets;

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::path::Path;

/// Fills the corpus of a target with valid inputs, unless it has some.
pub fn plant(target: &str, make: fn(&Path) -> seeds::Seeds) {
    let fuzz = Path::new(env!("CARGO_MANIFEST_DIR"));
    let corpus = fuzz.join("corpus").join(target);
    if fs::read_dir(&corpus).is_ok_and(|mut entries| entries.next().is_some()) {
        return;
    }
    fs::create_dir_all(&corpus).expect("a folder for the corpus");
    for (number, seed) in make(&fuzz.join("..")).expect("seeds").into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("room for the corpus");
    }
}

/// No input of the fuzzer's sizes justifies more.
const MAX_ALLOCATION: usize = 256 << 20;

/// libFuzzer's `-malloc_limit_mb` needs a sanitizer, and those need a nightly compiler.
struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

fn check(size: usize) {
    if size > MAX_ALLOCATION {
        eprintln!("an allocation of {size} bytes\n{}", std::backtrace::Backtrace::force_capture());
        std::process::abort();
    }
}

// SAFETY: each call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        check(size);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
