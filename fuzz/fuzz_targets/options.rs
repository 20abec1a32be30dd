#![no_main]

use openpmd_fuzz::{plant, seeds, targets};

libfuzzer_sys::fuzz_target!(init: plant("options", seeds::options), |input: &[u8]| {
    targets::options(input);
});
