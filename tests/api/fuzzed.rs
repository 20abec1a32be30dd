//! The fuzz targets take their seeds, and survive damage to them.

#[path = "../../fuzz/src/seeds.rs"]
mod seeds;
#[path = "../../fuzz/src/targets.rs"]
mod targets;

use std::path::Path;

use crate::{Outcome, in_project};

fn check(target: fn(&[u8]) -> bool, seeds: fn(&Path) -> seeds::Seeds) -> Outcome {
    let (mut random, mut refusals) = (fastrand::Rng::with_seed(7), 0);
    for (number, seed) in seeds(&in_project(""))?.into_iter().enumerate() {
        assert!(target(&seed), "seed {number}");
        for _ in 0..8 {
            let (mut flipped, position) = (seed.clone(), random.usize(..seed.len()));
            flipped[position] ^= 1 << random.u8(0..8);
            refusals += usize::from(!target(&flipped)) + usize::from(!target(&seed[..position]));
        }
    }
    assert!(refusals > 20, "{refusals}");
    Ok(())
}

#[test]
fn bp() -> Outcome {
    check(targets::bp, seeds::bp)
}

#[test]
fn json() -> Outcome {
    check(targets::json, seeds::json)
}

#[test]
fn options() -> Outcome {
    check(targets::options, seeds::options)
}

#[test]
fn codecs() -> Outcome {
    check(targets::codecs, seeds::codecs)
}
