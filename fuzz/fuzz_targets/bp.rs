#![no_main]

use openpmd_fuzz::{plant, seeds, targets};

libfuzzer_sys::fuzz_target!(init: plant("bp", seeds::bp), |input: &[u8]| {
    targets::bp(input);
});
