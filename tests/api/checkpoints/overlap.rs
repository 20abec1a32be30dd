//! Writing while the simulation goes on.

use std::sync::{Arc, RwLock};

use openpmd::backend::disk::{Action, Call, Fate, Fault, Faults, Observer};
use openpmd::ndarray::{Array2, s};
use openpmd::{Error, Grid, Options, Result, Series, ThreadCommunicator, Unit};

use super::{Outcome, assert_fails, checked, fill, in_each_format, save, save_as};

/// A disk whose writes of values wait while a test holds the lock.
#[derive(Debug, Default)]
struct SlowDisk(RwLock<()>);

impl Observer for SlowDisk {
    fn before(&self, call: &Call) -> Fate {
        if matches!(call.action, Action::Write { length: 4096.., .. }) {
            drop(self.0.read());
        }
        Fate::Proceed
    }
}

#[test]
fn ranks_go_on_and_write_diagnostics_while_the_disk_stalls() -> Outcome {
    for ranks in [1, 3] {
        in_each_format(|place| {
            let outcomes = ThreadCommunicator::run(ranks, |communicator| {
                let (seat, disk) = ((communicator.rank(), ranks), Arc::new(SlowDisk::default()));
                let options = Options::new().communicator(communicator);
                let checkpointing = place.checkpointing().options(options.clone().observer(disk.clone()));
                let checkpoints = checkpointing.overlap(1 << 20).create()?;
                let stall = disk.0.write();
                save_as(seat, &checkpoints, 1)?;
                assert!(!place.file(1).exists());
                crate::write(options.create(place.folder.path().join("diags/%T.bp5"))?, [1, 2])?;
                drop(stall);
                assert_eq!(checkpoints.wait()?, Some(1));
                save_as(seat, &checkpoints, 2)?;
                drop(checkpoints);
                checked(&place.checkpointing().options(options).newest()?, seat.0)
            });
            assert_eq!(outcomes.into_iter().collect::<Result<Vec<_>>>()?, vec![2; ranks]);
            assert_eq!(Series::open(place.folder.path().join("diags"))?.indices(), [1, 2]);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn values_beyond_the_memory_are_written_at_once_and_in_order() -> Outcome {
    const SIDE: usize = 1024;
    in_each_format(|place| {
        let faults = Faults::new();
        let options = Options::new().threads(1).observer(faults.clone());
        let checkpoints = place.checkpointing().options(options).overlap(20 << 20).create()?;
        let checkpoint = checkpoints.begin(1, 0.0, 1.0)?;
        let rho =
            checkpoint.mesh("rho", &Grid::cartesian(["y", "x"]), Unit::NONE)?.scalar([9 * SIDE, SIDE])?;
        let mut buffer = Array2::<f64>::zeros([SIDE + 2, SIDE]);
        for slab in 0..9 {
            buffer.fill(slab as f64);
            // Each covers the last two rows of the one before.
            rho.store_chunk([slab * (SIDE - 2), 0], buffer.slice(s![1..=SIDE, ..]))?;
            let lengths = faults.calls().into_iter().map(|call| match call.action {
                Action::Write { length, .. } => length,
                _ => 0,
            });
            let written = lengths.sum::<u64>() >> 20;
            assert!(if slab < 2 { written == 0 } else { slab < 8 || written >= 72 - 20 }, "{written} MiB");
        }
        checkpoint.commit(&(), &())?;
        assert!(matches!(rho.store_chunk([0, 0], buffer.slice(s![..1, ..])), Err(Error::Closed { .. })));
        checkpoints.close()?;
        let rows = 9 * (SIDE - 2);
        let column =
            place.checkpointing().newest()?.component("meshes/rho")?.load_chunk::<f64>([0..rows, 7..8])?;
        assert!(column.into_iter().eq((0..rows).map(|row| (row / (SIDE - 2)) as f64)));
        Ok(())
    })
}

#[test]
fn a_failure_reaches_the_next_call_once() -> Outcome {
    in_each_format(|place| {
        let faults = Faults::new();
        let options = Options::new().observer(faults.clone());
        let checkpoints = place.checkpointing().options(options).overlap(1 << 20).create()?;
        let fail = |index| {
            faults.clear();
            let checkpoint = fill(&checkpoints, index, (0, 1))?;
            faults.inject_after(0, Fault::FullDisk);
            checkpoint.commit(&(), &())
        };
        save(&checkpoints, &[1])?;
        fail(2)?;
        assert_fails(checkpoints.begin(3, 0.0, 1.0), "No space left");
        fail(3)?;
        assert_fails(checkpoints.wait(), "No space left");
        assert_eq!(checkpoints.wait()?, Some(1));
        fail(4)?;
        assert_fails(checkpoints.close(), "No space left");
        assert_eq!(place.names(), ["run_1"]);
        Ok(())
    })
}
