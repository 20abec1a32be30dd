//! Several ranks writing one series. Each check runs on every rank, so it serves threads and MPI alike.

mod faulty;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use openpmd::ndarray::{Array2, s};
use openpmd::{
    Communicator, Conversion, Error, IterationWriter, JOINED, Options, Region, Result, Rows, Series,
    SeriesWriter, ThreadCommunicator, Unit,
};

use self::faulty::FullDisk;
use crate::Case;
use crate::format::{line, plane, values};

/// One rank's view of a case.
pub struct Member {
    pub communicator: Arc<dyn Communicator>,
    /// Without the communicator.
    pub options: Options,
    /// The same on all ranks.
    pub path: PathBuf,
    /// See [`Format::with_parallel_writes`](crate::Format::with_parallel_writes).
    pub writes_in_parallel: bool,
}

pub type Check = fn(&Member) -> Result<()>;

/// Each needs a path of its own.
pub const CHECKS: [(&str, Check); 10] = [
    ("rows", rows_are_ordered_by_rank),
    ("boxes", boxes_come_from_all_ranks),
    ("bytes", large_pieces_are_written_by_their_ranks),
    ("failure", a_failed_write_fails_everywhere),
    ("disagreements", disagreements_fail_everywhere),
    ("drops", a_dropped_iteration_fails_everywhere),
    ("series", series_are_appended_to_and_overwritten),
    ("failed runs", a_run_that_comes_to_nothing_removes_nothing),
    ("order", ranks_that_close_different_things_fail),
    ("conversion", conversion_is_shared),
];

pub fn ranks_write_together(case: &Case) -> Result<()> {
    for (size, subfiles) in [(1, 0), (2, 0), (3, 1), (8, 3)] {
        for (name, check) in CHECKS {
            println!("{name} on {size} ranks");
            let case = Case::new(case.format.clone(), case.encoding);
            let options = case.options.clone().subfiles(subfiles);
            let member = |communicator| Member {
                communicator,
                options: options.clone(),
                path: case.path.clone(),
                writes_in_parallel: case.format.writes_in_parallel,
            };
            ThreadCommunicator::run(size, |communicator| check(&member(communicator)))
                .into_iter()
                .collect::<Result<()>>()?;
        }
    }
    Ok(())
}

pub fn threads_append_in_the_order_of_their_parts(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let ions = iteration.species("ions")?;
        let append = |part: u64| {
            std::thread::sleep(Duration::from_millis(12 - 3 * part));
            (0..2).try_for_each(|block| {
                let id = 10 * part + block;
                ions.append_part(part, Rows::new().column("id", &[id]).column("position/x", &[id as f64]))
            })
        };
        std::thread::scope(|scope| {
            let threads = [1, 2, 3, 4].map(|part| scope.spawn(move || append(part)));
            threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
        })?;
        assert_fails!(ions.append_part(0, Rows::new().column("id", &[0u64])), Error::ChangedColumns { .. });
        ions.append(Rows::new().column("id", &[7u64]).column("position/x", &[7.0]))
    })?;
    let expected = [7, 10, 11, 20, 21, 30, 31, 40, 41];
    assert_eq!(values::<u64>(&iteration, "particles/ions/id")?, expected);
    assert_eq!(values::<f64>(&iteration, "particles/ions/position/x")?, expected.map(|id| id as f64));
    Ok(())
}

impl Member {
    fn rank_and_size(&self) -> (usize, usize) {
        (self.communicator.rank(), self.communicator.size())
    }

    fn together(&self) -> Options {
        self.options.clone().communicator(self.communicator.clone())
    }

    fn open(&self) -> Result<Series> {
        self.options.open(&self.path)
    }

    /// Asserts that a call failed alike on all ranks, with `cause` in its message.
    fn assert_same_failure(&self, result: Result<()>, cause: &str) -> Result<()> {
        let Err(Error::Collective { reason }) = result else { panic!("expected {cause:?}, got {result:?}") };
        assert!(reason.contains(cause), "{reason:?} does not say {cause:?}");
        assert_eq!(self.communicator.broadcast(reason.clone().into())?, reason.as_bytes());
        Ok(())
    }

    /// Writes an iteration in which each rank has one particle.
    fn write_marked(&self, series: &SeriesWriter, index: u64) -> Result<()> {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        iteration
            .species("marks")?
            .append(Rows::new().column("id", &[index + self.communicator.rank() as u64]))?;
        iteration.close()
    }

    fn assert_marked(&self, indices: &[u64]) -> Result<()> {
        let series = self.open()?;
        assert_eq!((series.indices(), series.skipped()), (indices, &[][..]));
        for &index in indices {
            let expected: Vec<u64> = (index..).take(self.communicator.size()).collect();
            assert_eq!(values::<u64>(&series.iteration(index)?, "particles/marks/id")?, expected);
        }
        Ok(())
    }
}

/// The lengths of a rank's tiles. Every third rank has none, starting with rank 0 of a large group.
fn tiles(rank: usize, size: usize) -> Vec<usize> {
    if size > 1 && (rank + size) % 3 == 2 { Vec::new() } else { vec![3 + rank, 0, 40_000 / size, 1] }
}

fn ids(rank: usize, size: usize) -> Vec<u64> {
    ((rank as u64) << 32..).take(tiles(rank, size).iter().sum()).collect()
}

fn rows_are_ordered_by_rank(member: &Member) -> Result<()> {
    let (rank, size) = member.rank_and_size();
    let series = member.together().create(&member.path)?;
    for index in [0, 10] {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        // The early ranks come late.
        std::thread::sleep(Duration::from_millis(4 * (size - rank) as u64));
        let mut species = None;
        let mut rest = &ids(rank, size)[..];
        for length in tiles(rank, size) {
            let (id, x): (&[u64], Vec<f64>) =
                (&rest[..length], rest[..length].iter().map(|&id| id as f64).collect());
            rest = &rest[length..];
            let electrons = species.insert(iteration.species("electrons")?);
            electrons.constant("charge", -1.0)?;
            let rows = Rows::new();
            electrons.append(if rank % 2 == 0 {
                rows.column("id", id).column("position/x", &x)
            } else {
                rows.column("position/x", &x).column("id", id)
            })?;
        }
        iteration.close()?;
        if let Some(electrons) = species {
            let start = (0..rank).map(|other| ids(other, size).len()).sum();
            assert_eq!(electrons.appended_rows()?, start..start + ids(rank, size).len());
        }
    }
    series.close()?;

    let expected: Vec<u64> = (0..size).flat_map(|rank| ids(rank, size)).collect();
    let writers: Vec<u32> =
        (0..size).filter(|&rank| !tiles(rank, size).is_empty()).flat_map(|rank| [rank as u32; 3]).collect();
    for iteration in member.open()?.iterations() {
        let iteration = iteration?;
        let electrons = iteration.species("electrons")?;
        assert_eq!(values::<u64>(&iteration, "particles/electrons/id")?, expected);
        assert!(
            values::<f64>(&iteration, "particles/electrons/position/x")?
                .into_iter()
                .eq(expected.iter().map(|&id| id as f64))
        );
        assert_eq!(electrons.component("charge")?.shape(), [expected.len()]);
        let patches = electrons.patches()?.expect("patches");
        assert_eq!(patches.writer_ranks()?.unwrap_or(vec![0; 3]), writers);
        assert!(
            patches
                .rows()?
                .iter()
                .zip(&writers)
                .all(|(rows, &rank)| expected[rows.clone()].iter().all(|id| id >> 32 == u64::from(rank)))
        );
    }
    Ok(())
}

fn boxes_come_from_all_ranks(member: &Member) -> Result<()> {
    let (rank, size) = member.rank_and_size();
    let field = Array2::from_shape_fn((6, 5 * size), |(y, x)| (100 * y + x) as f64);
    let series = member.together().create(&member.path)?;
    if rank == size - 1 {
        series.set_author("the last rank")?;
    }
    let iteration = series.write_iteration(3, 0.0, 1.0)?;
    let mesh = iteration.mesh("E", &plane(), Unit::ELECTRIC_FIELD)?;
    let ex = mesh.component::<f64>("x", field.shape())?;
    ex.store_chunk([1, 5 * rank], field.slice(s![1.., 5 * rank..5 * rank + 4]))?;
    if rank == size / 2 {
        ex.set_unit_si(2.0)?;
    }
    mesh.component::<i32>("overlapping", [2, size + 1])?
        .store_chunk([0, rank], &Array2::from_elem((2, 2), rank as i32))?;
    mesh.component::<u8>("joined", [2, JOINED])?.append(&Array2::from_elem((2, 1), rank as u8))?;
    let growing = mesh.component::<u8>("growing", [1, 1])?;
    growing.resize([1, rank + 1])?;
    growing.store_chunk([0, rank], &Array2::from_elem((1, 1), rank as u8))?;
    iteration.close()?;
    series.close()?;

    let series = member.open()?;
    let (iteration, ranks) = (series.iteration(3)?, (0..size as u8).collect::<Vec<_>>());
    let ex = iteration.component("meshes/E/x")?;
    let expected =
        Array2::from_shape_fn(field.dim(), |(y, x)| if y == 0 || x % 5 == 4 { -1.0 } else { field[(y, x)] });
    assert_eq!(ex.load_chunk_masked(.., -1.0)?, expected.into_dyn());
    assert_eq!((ex.unit_si()?, series.author()), (2.0, Some("the last rank")));
    let boxes = (0..size).map(|rank| (Region::new(&[1, 5 * rank], &[5, 4]), Some(rank as u32)));
    let chunks = ex.available_chunks().into_iter().map(|chunk| (chunk.region, chunk.writer));
    assert_eq!(chunks.collect::<Vec<_>>(), boxes.collect::<Vec<_>>());
    let last_wins: Vec<i32> = (0..=size).map(|x| x.min(size - 1) as i32).collect();
    assert_eq!(values::<i32>(&iteration, "meshes/E/overlapping")?, last_wins.repeat(2));
    assert_eq!(values::<u8>(&iteration, "meshes/E/joined")?, ranks.repeat(2));
    assert_eq!(values::<u8>(&iteration, "meshes/E/growing")?, ranks);
    Ok(())
}

/// Numbers that do not compress.
fn noise(seed: usize) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(seed)
}

fn large_pieces_are_written_by_their_ranks(member: &Member) -> Result<()> {
    const SIDE: usize = 96;
    const ROWS: usize = 9_001;
    let (rank, size) = member.rank_and_size();
    let field = Array2::from_shape_fn((SIDE, SIDE * size), |(y, x)| noise(SIDE * x + y));
    let (ids, own) = ((0..ROWS * size).map(noise).collect::<Vec<_>>(), SIDE * rank..SIDE * (rank + 1));
    let series = member.together().create(&member.path)?;
    for index in [0, 1] {
        let (iteration, before) = (series.write_iteration(index, 0.0, 1.0)?, series.traffic().bytes_written);
        let mesh = iteration.mesh("E", &plane(), Unit::NONE)?;
        let values = field.slice(s![.., own.clone()]);
        mesh.component::<u64>("full", field.shape())?.store_chunk([0, own.start], values)?;
        mesh.component::<u64>("sparse", [3 * SIDE, SIDE * size])?.store_chunk([7, own.start], values)?;
        iteration.species("e")?.append(Rows::new().column("id", &ids[ROWS * rank..][..ROWS]))?;
        iteration.close()?;
        let (written, expected) =
            (series.traffic().bytes_written - before, 8 * (2 * SIDE * SIDE + ROWS) as u64);
        if member.writes_in_parallel {
            // Rank 0 adds the metadata and marks the holes.
            assert!(
                written >= expected && (rank == 0 || written < 2 * expected),
                "{written} of {expected} bytes"
            );
        }
    }
    series.close()?;

    let mut sparse = Array2::zeros((3 * SIDE, SIDE * size));
    sparse.slice_mut(s![7..7 + SIDE, ..]).assign(&field);
    let series = member.open()?;
    for iteration in series.iterations().skip(rank % 2).take(1) {
        let iteration = iteration?;
        assert!(iteration.component("meshes/E/full")?.load::<u64>()? == field.view().into_dyn());
        assert!(
            iteration.component("meshes/E/sparse")?.load_chunk_masked(.., 0u64)? == sparse.view().into_dyn()
        );
        assert!(values::<u64>(&iteration, "particles/e/id")? == ids);
        let chunks = iteration.component("particles/e/id")?.available_chunks();
        assert_eq!(chunks.len(), size);
        for (rank, (chunk, ids)) in (0..).zip(chunks.iter().zip(ids.chunks(ROWS))) {
            let greatest = chunk.range.and_then(|range| range.max().to::<u64>());
            assert_eq!(chunk.writer, Some(rank));
            assert!(!member.writes_in_parallel || greatest == ids.iter().max().copied());
        }
    }
    Ok(())
}

fn a_failed_write_fails_everywhere(member: &Member) -> Result<()> {
    let (rank, size) = member.rank_and_size();
    let series = member.together().create(&member.path)?;
    member.write_marked(&series, 0)?;
    series.close()?;
    if size == 1 {
        return Ok(());
    }
    let full_disk = FullDisk { name: member.open()?.format() };
    let options = if rank == size - 1 { member.together().backend(full_disk) } else { member.together() };
    let series = options.append(&member.path)?;
    let cause = format!("rank {} could not write", size - 1);
    member.assert_same_failure(member.write_marked(&series, 1), &cause)?;
    member.assert_same_failure(series.close(), "not stored: 1")?;
    member.assert_marked(&[0])?;

    let series = member.together().append(&member.path)?;
    member.write_marked(&series, 2)?;
    series.close()?;
    member.assert_marked(&[0, 2])
}

fn disagreements_fail_everywhere(member: &Member) -> Result<()> {
    type Fill = fn(&IterationWriter, bool) -> Result<()>;
    let faults: [(&str, Fill); 5] = [
        ("holds float64, not float32", |iteration, odd| {
            let mesh = iteration.mesh("rho", &line(), Unit::NONE)?;
            if odd { mesh.scalar::<f32>([2]).map(drop) } else { mesh.scalar::<f64>([2])?.store(&[1.0, 2.0]) }
        }),
        ("its shape is [2], not [3]", |iteration, odd| {
            iteration.mesh("rho", &line(), Unit::NONE)?.scalar::<f64>([2 + usize::from(odd)]).map(drop)
        }),
        ("\"note\"", |iteration, odd| iteration.set_attribute("note", odd)),
        ("must keep the columns", |iteration, odd| {
            iteration.species("e")?.append(Rows::new().column(if odd { "a" } else { "b" }, &[1.0]))
        }),
        ("do not line up", |iteration, odd| {
            let species = iteration.species("e")?;
            species.column::<f64>("a")?.append(&vec![1.0; 1 + usize::from(odd)])?;
            species.column::<f64>("b")?.append(&[1.0])
        }),
    ];
    let (rank, size) = member.rank_and_size();
    let series = member.together().create(&member.path)?;
    member.write_marked(&series, 0)?;
    for (index, (cause, fill)) in (1..).zip(faults).filter(|_| size > 1) {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        fill(&iteration, rank == size - 1)?;
        member.assert_same_failure(iteration.close(), cause)?;
    }
    member.write_marked(&series, 9)?;
    if size > 1 {
        member.assert_same_failure(series.close(), "1, 2, 3, 4, 5")?
    } else {
        series.close()?
    }
    member.assert_marked(&[0, 9])
}

fn a_dropped_iteration_fails_everywhere(member: &Member) -> Result<()> {
    let (rank, size) = member.rank_and_size();
    let series = member.together().create(&member.path)?;
    member.write_marked(&series, 0)?;
    for (index, dropper) in [(1, 0), (2, size - 1)] {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        iteration.species("marks")?.append(Rows::new().column("id", &[0u64]))?;
        if rank != dropper {
            assert_fails!(iteration.close(), Error::Collective { reason } if reason.contains(&format!("rank {dropper} has dropped")));
        }
    }
    series.write_iteration(3, 0.0, 1.0)?.abandon();
    member.write_marked(&series, 3)?;
    member.assert_same_failure(series.close(), "not stored: 1, 2")?;
    member.assert_marked(&[0, 3])
}

fn series_are_appended_to_and_overwritten(member: &Member) -> Result<()> {
    let write = |series: SeriesWriter, indices: &[u64]| {
        indices.iter().try_for_each(|&index| member.write_marked(&series, index))?;
        series.close()
    };
    write(member.together().create(&member.path)?, &[1, 2])?;
    member.assert_same_failure(member.together().create(&member.path).map(drop), "already exists")?;
    write(member.together().append(&member.path)?, &[3])?;
    member.assert_marked(&[1, 2, 3])?;
    write(member.together().overwrite(true).create(&member.path)?, &[2, 7])?;
    member.assert_marked(&[2, 7])
}

fn a_run_that_comes_to_nothing_removes_nothing(member: &Member) -> Result<()> {
    let (options, path) = (member.together().overwrite(true), &member.path);
    let series = options.create(path)?;
    [1, 2].into_iter().try_for_each(|index| member.write_marked(&series, index))?;
    series.close()?;
    let (rank, size) = member.rank_and_size();
    for first in [None, Some(0), Some(2)] {
        let open = || first.map_or_else(|| options.create(path), |first| options.resume(path, first));
        drop(open()?);
        let series = open()?;
        // The last rank returns early.
        if let Some(closed) = (rank + 1 < size).then(move || series.close()) {
            assert_fails!(closed, Error::Collective { reason } if reason.contains("stays as it was"));
        }
    }
    let series = options.resume(path, 2)?;
    if rank + 1 == size {
        assert_fails!(series.write_iteration(1, 0.0, 1.0), Error::AlreadyExists { .. });
    }
    member.assert_same_failure(series.close(), "stays as it was")?;
    let source = member.open()?;
    assert_fails!(Conversion::new(&source).write_to(options.create(path)?), Error::InvalidUse { .. });
    drop(source);
    member.assert_marked(&[1, 2])?;
    options.resume(path, 2)?.close()?;
    member.assert_marked(&[1])
}

fn ranks_that_close_different_things_fail(member: &Member) -> Result<()> {
    let (rank, size) = member.rank_and_size();
    let series = member.together().create(&member.path)?;
    member.write_marked(&series, 0)?;
    if size == 1 {
        return series.close();
    }
    member.assert_same_failure(
        member.write_marked(&series, if rank == 1 { 2 } else { 1 }),
        "rank 1 closes iteration 2",
    )?;
    assert_fails!(series.write_iteration(2, 0.0, 1.0), Error::Collective { .. });
    member.write_marked(&series, 3)?;
    let ended = if rank == 1 { series.close() } else { member.write_marked(&series, 4) };
    member.assert_same_failure(ended, "rank 1 closes the series")?;
    member.assert_marked(&[0, 3])
}

fn conversion_is_shared(member: &Member) -> Result<()> {
    let source = member.path.with_file_name("source").join(member.path.file_name().expect("a name"));
    let series = member.together().create(&source)?;
    member.write_marked(&series, 5)?;
    series.close()?;
    Conversion::new(&member.options.open(source)?).write_to(member.together().create(&member.path)?)?;
    member.assert_marked(&[5])
}
