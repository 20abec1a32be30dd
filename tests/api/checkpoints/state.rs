//! The application's own state.

use std::collections::BTreeMap;
use std::ffi::CString;

use serde::{Deserialize, Serialize};

use super::{Outcome, Place, assert_fails, in_each_format};

#[derive(Debug, Serialize, Deserialize)]
struct State {
    doubles: Vec<f64>,
    singles: Vec<f32>,
    wide: (u128, i128),
    bytes: CString,
    by_tile: BTreeMap<(u8, i64), Option<Phase>>,
    text: String,
}

#[derive(Debug, Serialize, Deserialize)]
enum Phase {
    Idle,
    Ramp(Option<u8>),
    Flat { until: f64 },
}

#[derive(Serialize, Deserialize)]
struct Chain(Vec<Chain>);

#[test]
fn state_comes_back_bit_for_bit() -> Outcome {
    let mut random = fastrand::Rng::with_seed(1);
    let odd_nans = [0x7ff0_0000_0000_0001, 0xfff4_0000_0000_0000, 0x7ff8_0000_4f50_4d44].map(f64::from_bits);
    let special = [f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY, 5e-324, 0.1].into_iter().chain(odd_nans);
    let phases = [None, Some(Phase::Idle), Some(Phase::Ramp(None)), Some(Phase::Flat { until: 1.5 })];
    let state = State {
        doubles: special.chain((0..100_000).map(|_| f64::from_bits(random.u64(..)))).collect(),
        singles: vec![f32::NAN, f32::from_bits(0xffc0_4f50), f32::INFINITY, -0.0, 1e-45, 0.1],
        wide: (u128::MAX, i128::MIN),
        bytes: CString::new((1..=255).cycle().take(100_000).collect::<Vec<u8>>())?,
        by_tile: (0..).map(|tile| (tile, i64::MIN)).zip(phases).collect(),
        text: "µ\0".repeat(5000),
    };
    let bits = |state: &State| {
        let singles = state.singles.iter().map(|single| single.to_bits().into());
        (
            format!("{state:?}"),
            state.doubles.iter().map(|double| double.to_bits()).chain(singles).collect::<Vec<u64>>(),
        )
    };
    in_each_format(|place| {
        let checkpoints = place.checkpointing().create()?;
        checkpoints.begin(0, 0.0, 1.0)?.commit(&state, "mine")?;
        let restart = place.checkpointing().newest()?;
        assert!(bits(&restart.state()?) == bits(&state));
        assert_eq!(restart.rank_state::<String>()?, "mine");
        assert_fails(restart.state::<u64>(), "the state of checkpoint 0: it cannot be read as u64");
        assert_fails(restart.rank_state::<State>(), "the state of rank 0 in checkpoint 0");
        assert_fails(restart.state_of_rank::<String>(1), "has the number 1");

        let large = (0..=255).collect::<Vec<u8>>().repeat(1 << 16);
        checkpoints.begin(1, 0.0, 1.0)?.commit_bytes(&[], &large)?;
        let restart = place.checkpointing().newest()?;
        assert!(restart.state_bytes()?.is_empty() && restart.rank_state_bytes()? == large);
        assert_fails(restart.state::<u64>(), "not CBOR");
        assert_fails(restart.rank_state::<u64>(), "more than that");
        Ok(())
    })
}

#[test]
fn state_that_would_not_come_back_is_refused() -> Outcome {
    let place = Place::new("bp5")?;
    let checkpoints = place.checkpointing().create()?;
    let chain = |links| (1..links).fold(Chain(Vec::new()), |rest, _| Chain(vec![rest]));
    assert_fails(checkpoints.begin(1, 0.0, 1.0)?.commit(&[Some(None::<u8>)], &()), "Some(None)");
    assert_fails(checkpoints.begin(1, 0.0, 1.0)?.commit(&(), &chain(129)), "128 deep");
    checkpoints.begin(1, 0.0, 1.0)?.commit(&Some(Some(1)), &chain(128))?;
    let restart = place.checkpointing().newest()?;
    assert_eq!((restart.state()?, restart.rank_state::<Chain>()?.0.len()), (Some(Some(1)), 1));
    Ok(())
}
