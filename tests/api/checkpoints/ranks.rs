//! Restarting on the same number of ranks, and on another.

use std::ops::Range;

use openpmd::ndarray::Array2;
use openpmd::{Error, Grid, JOINED, Region, Restart, Result, Rows, ThreadCommunicator, Unit};

use super::{Outcome, Place, assert_fails, checked, fill, in_each_format, save_as};

/// The lengths of the appends of each writer.
const TILES: [&[u64]; 4] = [&[], &[3, 0, 9000], &[0], &[1, 20]];

fn ids_of(rank: usize) -> Vec<u64> {
    (0..TILES[rank].iter().sum()).rev().map(|row| 100_000 * rank as u64 + row).collect()
}

/// In no order, and none on rank 2.
fn boxes_of(rank: usize) -> Vec<Region> {
    [5, 1].into_iter().filter(|_| rank != 2).map(|row| Region::new(&[row, 4 * rank], &[2, 3])).collect()
}

fn on_ranks<T: Send>(
    place: &Place,
    ranks: usize,
    work: impl Fn(&Restart, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let restart = |all: std::sync::Arc<_>| work(&place.shared(&all).restart()?.0, all.rank());
    ThreadCommunicator::run(ranks, restart).into_iter().collect()
}

fn write_tiles(place: &Place) -> Result<()> {
    let outcomes = ThreadCommunicator::run(TILES.len(), |all| {
        let (checkpoints, rank) = (place.shared(&all).create()?, all.rank());
        let (checkpoint, mut ids) = (checkpoints.begin(7, 0.0, 1.0)?, ids_of(rank));
        for (part, &rows) in (0..).zip(TILES[rank]) {
            let (ions, tile) = (checkpoint.species("ions")?, ids.drain(..rows as usize).collect::<Vec<_>>());
            ions.constant("charge", 2.0)?;
            ions.append_part(part, Rows::new().column("id", &tile))?;
            let history = Array2::from_shape_fn([tile.len(), 2], |(row, _)| tile[row]);
            ions.component("history", [JOINED, 2])?.append(&history)?;
        }
        checkpoint.species("none")?.column::<u64>("id")?;
        for region in boxes_of(rank) {
            let owner =
                checkpoint.mesh("owner", &Grid::cartesian(["y", "x"]), Unit::NONE)?.scalar([8, 16])?;
            owner.store_chunk(region.offset(), &Array2::from_elem([2, 3], rank as u32))?;
        }
        checkpoint.commit(&format!("from rank {rank}"), &vec![rank; rank])?;
        checkpoints.close()
    });
    outcomes.into_iter().collect()
}

fn load_ids(restart: &Restart) -> Result<Vec<u64>> {
    let rows = restart.rows("ions")?;
    let ids: Vec<u64> = rows.load("id")?.into_iter().collect();
    assert!(rows.load::<u64>("history")?.into_iter().eq(ids.iter().flat_map(|&id| [id, id])));
    assert!(rows.load::<f64>("charge")?.into_iter().eq(ids.iter().map(|_| 2.0)));
    assert!(restart.rows("none")?.load::<u64>("id")?.is_empty());
    Ok(ids)
}

#[test]
fn each_rank_gets_its_own_back_or_an_even_share() -> Outcome {
    in_each_format(|place| {
        write_tiles(place)?;
        on_ranks(place, TILES.len(), |restart, rank| {
            assert_eq!((load_ids(restart)?, restart.boxes("meshes/owner")?), (ids_of(rank), boxes_of(rank)));
            let appends =
                restart.rows("ions")?.ranges().iter().map(|rows| rows.len() as u64).collect::<Vec<_>>();
            assert!(appends.iter().eq(TILES[rank].iter().filter(|&&rows| rows > 0)));
            assert_eq!(
                (restart.state()?, restart.rank_state()?),
                ("from rank 0".to_owned(), vec![rank; rank])
            );
            Ok(())
        })?;
        for ranks in [1, 3, 5] {
            let shares = on_ranks(place, ranks, |restart, _| {
                assert_fails(restart.rank_state::<Vec<usize>>(), "states of 4 ranks");
                assert_fails(restart.rank_state_bytes(), "states of 4 ranks");
                for rank in 0..restart.writers() {
                    assert_eq!(restart.state_of_rank::<Vec<usize>>(rank)?, vec![rank; rank]);
                }
                let cells = restart.boxes("meshes/owner")?.into_iter().flat_map(|region| region.slabs(1));
                Ok((load_ids(restart)?, cells.collect::<Vec<_>>()))
            })?;
            let (ids, cells): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
            assert!(ids.iter().all(|share| share.len().abs_diff(ids[0].len()) <= 1));
            assert_eq!(ids.concat(), (0..TILES.len()).flat_map(ids_of).collect::<Vec<_>>());
            let mut expected: Vec<_> =
                (0..TILES.len()).flat_map(boxes_of).flat_map(|region| region.slabs(1)).collect();
            let mut cells = cells.concat();
            expected.sort();
            cells.sort();
            assert_eq!(cells, expected);
        }
        Ok(())
    })
}

#[test]
fn rows_that_were_stored_twice_come_back_once() -> Outcome {
    let stores: [&[Range<u64>]; 2] = [&[2..6, 3..4, 0..3], &[8..9, 5..10]];
    in_each_format(|place| {
        let outcomes = ThreadCommunicator::run(2, |all| {
            let checkpoints = place.shared(&all).create()?;
            let checkpoint = checkpoints.begin(7, 0.0, 1.0)?;
            let ions = checkpoint.species("ions")?;
            // This one comes first, and has few of the rows.
            ions.component::<u64>("flag", [10])?.store_chunk([all.rank()], &[1])?;
            for rows in stores[all.rank()] {
                let ids: Vec<u64> = rows.clone().collect();
                ions.component::<u64>("id", [10])?.store_chunk([rows.start as usize], &ids)?;
            }
            checkpoint.commit(&(), &())?;
            checkpoints.close()
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        let ids =
            |restart: &Restart, _| Ok(restart.rows("ions")?.load("id")?.into_iter().collect::<Vec<u64>>());
        assert_eq!(on_ranks(place, 2, ids)?, [&[2, 3, 4, 5, 0, 1][..], &[8, 6, 7, 9]]);
        Ok(())
    })
}

#[test]
fn each_particle_falls_to_one_region() -> Outcome {
    const NAN: f64 = f64::NAN;
    // Rank 1 has no region, and the last of rank 3 lies over one of rank 2.
    let regions: [&[[Range<f64>; 2]]; 4] = [
        &[[0.0..1.0, 0.0..2.0]],
        &[],
        &[[1.0..2.0, 0.0..1.0], [2.0..3.0, 1.0..2.0]],
        &[[1.0..2.0, 1.0..2.0], [2.0..3.0, 0.0..2.0]],
    ];
    let mut particles = vec![
        ([0.0, 0.0], 0),
        ([1.0, 0.5], 2),
        ([1.0, 1.0], 3),
        ([1.0f64.next_down(), 1.0], 0),
        ([2.5, 1.5], 2),
        ([3.0, 0.5], 3),
        ([1.5, 2.0], 3),
        ([1.5, -7.0], 2),
        ([-1e9, 0.5], 0),
        ([f64::INFINITY, 0.5], 0),
        ([1.5, NAN], 2),
        ([NAN, NAN], 0),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    particles.extend((0..30_000).map(|_| {
        let [x, y] = [3 * 64, 2 * 64].map(|end| f64::from(random.u8(..end)) / 64.0);
        let holds = |own: &&[[Range<f64>; 2]]| own.iter().any(|[xs, ys]| xs.contains(&x) && ys.contains(&y));
        ([x, y], regions.iter().position(holds).unwrap())
    }));
    in_each_format(|place| {
        let checkpoints = place.checkpointing().create()?;
        let checkpoint = checkpoints.begin(1, 0.0, 1.0)?;
        let (ions, ids) = (checkpoint.species("ions")?, (0..particles.len() as u64).collect::<Vec<_>>());
        ions.constant("positionOffset/y", 5)?.set_unit_si(2.0)?;
        let (x, y): (Vec<_>, Vec<_>) = particles.iter().map(|&([x, y], _)| (x, y as f32 - 10.0)).unzip();
        ions.append(Rows::new().column("position/x", &x).column("position/y", &y).column("id", &ids))?;
        checkpoint.commit(&(), &())?;
        checkpoints.close()?;

        on_ranks(place, regions.len(), |restart, rank| {
            let found = restart.rows_by_region("ions", &["x", "y"], regions[rank])?.load::<u64>("id")?;
            assert!(
                found.iter().eq(ids.iter().filter(|&&id| particles[id as usize].1 == rank)),
                "rank {rank}"
            );
            assert_fails(restart.rows_by_region("ions", &["x", "y"], regions[1]), "no rank has a region");
            assert_fails(restart.rows_by_region("ions", &["x", "z"], regions[rank]), "no component \"z\"");
            assert_fails(restart.rows_by_region("ions", &["x"], regions[rank]), "a range for each axis");
            Ok(())
        })?;
        Ok(())
    })
}

#[test]
fn ranks_agree_on_failures_and_on_damage_that_one_of_them_finds() -> Outcome {
    const RANKS: usize = 3;
    for overlaps in [false, true] {
        in_each_format(|place| {
            let outcomes = ThreadCommunicator::run(RANKS, |all| {
                let (plain, rank) = (place.shared(&all), all.rank());
                assert!(matches!(plain.restart(), Err(Error::NoSeries { .. })));
                assert_fails(plain.clone().keep(1 + rank).create(), "other checkpoints, settings");
                let checkpoints = if overlaps { plain.overlap(1 << 20) } else { plain }.create()?;
                save_as((rank, RANKS), &checkpoints, 1)?;
                let unstorable =
                    fill(&checkpoints, 2, (rank, RANKS))?.commit(&(), &(rank == 1).then_some(()));
                assert_fails(unstorable.and(checkpoints.wait()), "Some(())");
                let checkpoint = fill(&checkpoints, 3, (rank, RANKS))?;
                if rank == 2 {
                    drop(checkpoint);
                } else {
                    assert_fails(
                        checkpoint.commit(&(), &()).and(checkpoints.wait()),
                        "rank 2 has dropped it",
                    );
                }
                save_as((rank, RANKS), &checkpoints, 4)?;
                checkpoints.wait()
            });
            assert_eq!(outcomes.into_iter().collect::<Result<Vec<_>>>()?, [Some(4); RANKS]);
            assert_eq!(place.names(), ["run_1", "run_4"]);

            place.damage(4, RANKS - 1)?;
            let outcomes = ThreadCommunicator::run(RANKS, |all| {
                let (restart, checkpoints) = place.shared(&all).restart()?;
                let found = (checked(&restart, all.rank())?, restart.skipped().len());
                save_as((all.rank(), RANKS), &checkpoints, 4).and(checkpoints.close()).map(|()| found)
            });
            assert_eq!(outcomes.into_iter().collect::<Result<Vec<_>>>()?, [(1, 1); RANKS]);
            assert_eq!(on_ranks(place, RANKS, checked)?, [4; RANKS]);
            Ok(())
        })?;
    }
    Ok(())
}
