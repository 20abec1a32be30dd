#![no_main]

use openpmd_fuzz::{plant, seeds, targets};

libfuzzer_sys::fuzz_target!(init: plant("codecs", seeds::codecs), |input: &[u8]| {
    targets::codecs(input);
});
