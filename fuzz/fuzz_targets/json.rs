#![no_main]

use openpmd_fuzz::{plant, seeds, targets};

libfuzzer_sys::fuzz_target!(init: plant("json", seeds::json), |input: &[u8]| {
    targets::json(input);
});
