//! Staging between ranks that are threads.

use std::fmt::Debug;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use openpmd::ndarray::Array2;
use openpmd::{
    Arrival, Grid, Iteration, Result, Role, Rows, StagedWriter, Staging, Stream, ThreadCommunicator, Unit,
    WhenFull,
};

fn run<T: Send + Debug>(
    staging: &Staging,
    ranks: usize,
    write: impl Fn(usize, StagedWriter) -> Result<T> + Sync,
    read: impl Fn(usize, Stream) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    ThreadCommunicator::run(ranks, |communicator| {
        let rank = communicator.rank();
        match staging.clone().connect(communicator)? {
            Role::Writer(series) => write(rank, series),
            Role::Reader(stream) => read(rank, stream),
        }
    })
}

fn succeed<T>(outcomes: Vec<Result<T>>) -> Vec<T> {
    outcomes.into_iter().map(Result::unwrap).collect()
}

/// Rank 1 has no particles.
fn ids(rank: usize, index: u64) -> Vec<u64> {
    (0..if rank == 1 { 0 } else { 3 + rank as u64 })
        .map(|row| 1000 * index + 100 * rank as u64 + row)
        .collect()
}

/// Each rank fills the left half of 100 rows of the mesh.
fn store(series: &StagedWriter, rank: usize, index: u64) -> Result<()> {
    let iteration = series.write_iteration(index, index as f64, 1.0)?;
    let rho = iteration.mesh("rho", &Grid::cartesian(["y", "x"]), Unit::NONE)?.scalar([500, 1000])?;
    rho.store_chunk([100 * rank, 0], &Array2::from_elem((100, 500), (10 * index + rank as u64) as f64))?;
    let ids = ids(rank, index);
    let x: Vec<f64> = ids.iter().map(|&id| id as f64).collect();
    iteration.species("ions")?.append(Rows::new().column("id", &ids).column("position/x", &x))?;
    iteration.close()
}

fn check(iteration: &Iteration, writers: usize) -> Result<u64> {
    let (index, ions) = (iteration.index(), iteration.species("ions")?);
    let expected: Vec<u64> = (0..writers).flat_map(|rank| ids(rank, index)).collect();
    assert_eq!(ions.component("id")?.load()?.as_slice(), Some(&expected[..]));
    assert_eq!(ions.component("position/x")?.converted().load()?.as_slice(), Some(&expected[..]));
    let rows = ions.patches()?.expect("derived patches").rows()?;
    assert!(
        rows.iter()
            .map(ExactSizeIterator::len)
            .eq((0..writers).filter(|&rank| rank != 1).map(|rank| 3 + rank))
    );
    let rho = iteration.component("meshes/rho")?.load_chunk_masked(.., -1.0)?;
    for (y, x) in (0..500).step_by(33).flat_map(|y| [(y, 0), (y, 499), (y, 500)]) {
        let is_written = y / 100 < writers && x < 500;
        assert_eq!(rho[[y, x]], if is_written { (10 * index + y as u64 / 100) as f64 } else { -1.0 });
    }
    Ok(index)
}

fn read_all(stream: Stream, writers: usize) -> Result<Vec<u64>> {
    let index = |arrival| match arrival? {
        Arrival::Iteration(iteration) => check(&iteration, writers),
        other => panic!("{other:?}"),
    };
    stream.map(index).collect()
}

fn write_all(rank: usize, series: StagedWriter) -> Result<Vec<u64>> {
    (0..5).try_for_each(|index| store(&series, rank, index))?;
    series.close()
}

fn next(stream: &mut Stream) -> Result<Iteration> {
    let Arrival::Iteration(iteration) = stream.next().expect("an arrival")? else { panic!("no iteration") };
    Ok(iteration)
}

#[test]
fn every_reader_gets_every_iteration() {
    for (writers, readers, queue) in [(1, 1, 1), (1, 3, 2), (3, 1, 9), (5, 2, 1)] {
        let staging = Staging::new(writers).queue(queue);
        let seen =
            succeed(run(&staging, writers + readers, write_all, |_, stream| read_all(stream, writers)));
        assert!(seen[..writers].iter().all(Vec::is_empty));
        assert!(seen[writers..].iter().all(|seen| *seen == [0, 1, 2, 3, 4]));
    }
}

#[test]
fn a_reader_fetches_only_what_it_asks_for() {
    succeed(run(&Staging::new(3), 4, write_all, |_, mut stream| {
        let rho = next(&mut stream)?.component("meshes/rho")?;
        let metadata = stream.traffic().bytes_read;
        assert!(metadata < 8000, "{metadata}");
        assert_eq!(rho.load_chunk::<f64>([199..202, 0..500])?.sum(), 2500.0);
        assert_eq!(stream.traffic().bytes_read - metadata, 3 * 500 * 8);
        drop(rho);
        read_all(stream, 3)
    }));
}

#[test]
fn a_full_queue_makes_the_writers_wait() {
    let closed = AtomicU64::new(0);
    let write = |rank, series: StagedWriter| {
        for index in 0..4 {
            store(&series, rank, index)?;
            closed.fetch_max(index + 1, SeqCst);
        }
        series.close()
    };
    succeed(run(&Staging::new(2).queue(2), 3, write, |_, mut stream| {
        let held = [next(&mut stream)?, next(&mut stream)?];
        assert!(next(&mut stream).unwrap_err().to_string().contains("fill the queue"));
        stream.set_timeout(Duration::from_millis(10));
        assert!(matches!(stream.next(), Some(Ok(Arrival::TimedOut))));
        assert!(closed.load(SeqCst) <= 2);
        assert_eq!([check(&held[0], 2)?, check(&held[1], 2)?], [0, 1]);
        drop(held);
        stream.set_timeout(Duration::MAX);
        read_all(stream, 2).inspect(|rest| assert_eq!(rest, &[2, 3]))
    }));
}

#[test]
fn a_full_queue_drops_and_tells_both_sides() {
    let written = Barrier::new(4);
    let write = |rank, series: StagedWriter| {
        (0..5).try_for_each(|index| store(&series, rank, index))?;
        written.wait();
        series.close()
    };
    let dropped = run(&Staging::new(2).when_full(WhenFull::Drop), 4, write, |_, mut stream| {
        written.wait();
        assert_eq!([check(&next(&mut stream)?, 2)?, check(&next(&mut stream)?, 2)?], [0, 1]);
        let index =
            |arrival| if let Ok(Arrival::Dropped(index)) = arrival { index } else { panic!("{arrival:?}") };
        Ok(stream.map(index).collect())
    });
    assert_eq!(succeed(dropped), [[2, 3, 4]; 4]);
}

#[test]
fn readers_can_leave_at_any_time() {
    // One leaves at once, one with a question open, and one reads on.
    let seen = succeed(run(&Staging::new(2).queue(1), 5, write_all, |rank, mut stream| {
        if rank == 3 {
            stream.set_timeout(Duration::ZERO);
            stream.next();
        }
        if rank == 4 { read_all(stream, 2) } else { Ok(Vec::new()) }
    }));
    assert_eq!(seen[4], [0, 1, 2, 3, 4]);

    let leave = |_, mut stream| Ok(vec![next(&mut stream)?.index()]);
    for outcome in &run(&Staging::new(2).queue(1), 3, write_all, leave)[..2] {
        assert!(outcome.as_ref().unwrap_err().to_string().contains("all readers have left"));
    }
    let dropped = succeed(run(&Staging::new(2).queue(1).when_full(WhenFull::Drop), 3, write_all, leave));
    assert!(dropped[0].len() >= 3 && dropped[0] == dropped[1], "{dropped:?}");
}

#[test]
fn a_writer_that_gives_up_ends_the_stream_after_the_whole_iterations() {
    for (quitter, has_begun) in [(0, false), (2, false), (0, true), (1, true)] {
        let write = |rank, series: StagedWriter| {
            store(&series, rank, 0)?;
            if rank == quitter {
                let iteration = has_begun.then(|| series.write_iteration(1, 1.0, 1.0));
                drop((series, iteration));
                return Ok(Vec::new());
            }
            store(&series, rank, 1).map(|()| Vec::new())
        };
        let outcomes = run(&Staging::new(3), 5, write, |_, stream| read_all(stream, 3));
        assert!((0..3).all(|rank| outcomes[rank].is_ok() == (rank == quitter)), "{outcomes:?}");
        assert!(outcomes[3..].iter().all(|seen| seen.as_ref().unwrap() == &[0]));
    }
}

#[test]
fn the_stream_goes_on_after_a_failed_iteration() {
    let write = |rank, series: StagedWriter| {
        assert!(store(&series, rank, rank as u64).is_err());
        store(&series, rank, 7)?;
        assert!(series.close().is_err());
        Ok(Vec::new())
    };
    assert_eq!(succeed(run(&Staging::new(2), 3, write, |_, stream| read_all(stream, 2)))[2], [7]);
}

#[test]
fn impossible_settings_fail_on_all_ranks() {
    type ByRank = fn(usize) -> Staging;
    let cases: [(ByRank, &str); 4] = [
        (|_| Staging::new(0), "needs writers and readers"),
        (|_| Staging::new(3), "needs writers and readers"),
        (|_| Staging::new(1).queue(0), "room for one"),
        (|rank| Staging::new(1).queue(1 + rank), "rank 1 has other settings"),
    ];
    for (staging, words) in cases {
        for outcome in ThreadCommunicator::run(3, |ranks| staging(ranks.rank()).connect(ranks)) {
            assert!(outcome.unwrap_err().to_string().contains(words));
        }
    }
}
