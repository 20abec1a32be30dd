//! How closing an iteration, opening it and its metadata grow with the number of writers, which are threads.
//!
//! `cargo bench --bench scale -- [EXTENSION] [MOST_WRITERS]`. Values are few, so that the times are those of the metadata.

use std::error::Error;
use std::path::Path;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use openpmd::ndarray::Array2;
use openpmd::{Grid, Options, Result, Rows, Series, ThreadCommunicator, Unit};

const REPEATS: u64 = 5;
const SIDE: usize = 4;
const AXES: [&str; 3] = ["x", "y", "z"];

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let extension = arguments.next().unwrap_or("bp5".into());
    let most: usize = arguments.next().map_or(Ok(4096), |most| most.parse())?;
    println!(
        "| Writers | Blocks | Close, ms | µs per writer | Open, ms | µs per writer | Metadata, bytes per block |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    for writers in (6..usize::BITS).map(|power| 1 << power).take_while(|&writers| writers <= most) {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(format!("run_%T.{extension}"));
        let close = write(&path, writers)?;
        let opens = (0..REPEATS).map(|index| open(&path, index)).collect::<Result<Vec<_>>>()?;
        let (open, blocks, value_bytes) = opens.into_iter().min().ok_or("no repeats")?;
        let metadata =
            (size_of_files(folder.path())? / REPEATS).saturating_sub(value_bytes) as f64 / blocks as f64;
        let times = [close, open]
            .map(|time| time.as_secs_f64())
            .map(|time| format!("{:.2} | {:.1}", time * 1e3, time * 1e6 / writers as f64));
        println!("| {writers} | {blocks} | {} | {metadata:.0} |", times.join(" | "));
    }
    Ok(())
}

/// The best time from when all ranks have stored their values until all have closed the iteration.
fn write(path: &Path, writers: usize) -> Result<Duration> {
    let (barrier, cells, x) = (Barrier::new(writers), Array2::from_elem((SIDE, SIDE), 1.0), [0.5; SIDE]);
    let times = ThreadCommunicator::run(writers, |communicator| {
        let rank = communicator.rank();
        let (series, mut times) = (Options::new().communicator(communicator).create(path)?, Vec::new());
        for index in 0..REPEATS {
            let iteration = series.write_iteration(index, 0.0, 1.0)?;
            let field = iteration.mesh("E", &Grid::cartesian(["y", "x"]), Unit::ELECTRIC_FIELD)?;
            for axis in AXES {
                field
                    .component(axis, [writers / 8 * SIDE, 8 * SIDE])?
                    .store_chunk([rank / 8 * SIDE, rank % 8 * SIDE], &cells)?;
            }
            let rows = Rows::new().column("position/x", &x).column("position/y", &x).column("weighting", &x);
            iteration.species("electrons")?.append(rows)?;
            barrier.wait();
            let start = Instant::now();
            iteration.close()?;
            times.push((start, Instant::now()));
            barrier.wait();
        }
        series.close().map(|()| times)
    });
    let times = times.into_iter().collect::<Result<Vec<_>>>()?;
    let whole = |repeat: usize| {
        let all = || times.iter().map(|times| times[repeat]);
        Some(all().map(|time| time.1).max()? - all().map(|time| time.0).min()?)
    };
    Ok((0..REPEATS as usize).filter_map(whole).min().unwrap_or_default())
}

/// The time to open the series and get all block tables of an iteration, their blocks, and the bytes of the values.
fn open(path: &Path, index: u64) -> Result<(Duration, usize, u64)> {
    let (start, mut blocks, mut bytes) = (Instant::now(), 0, 0);
    for (_, record) in Series::open(path)?.iteration(index)?.records()? {
        for component in record.components()?.iter().filter(|component| component.constant().is_none()) {
            let chunks = component.available_chunks();
            blocks += chunks.len();
            bytes +=
                chunks.iter().map(|chunk| chunk.region.volume() * component.datatype().size()).sum::<usize>();
        }
    }
    Ok((start.elapsed(), blocks, bytes as u64))
}

fn size_of_files(path: &Path) -> std::io::Result<u64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.len());
    }
    path.read_dir()?.map(|entry| size_of_files(&entry?.path())).sum()
}
