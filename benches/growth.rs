//! Shows whether cost per block and per iteration stays flat, and how much memory the library takes.
//!
//! `cargo bench --bench growth [-- EXTENSION]`

#[path = "workloads/memory.rs"]
mod memory;

use std::path::Path;
use std::time::Instant;

use openpmd::ndarray::{Array3, ShapeBuilder, s};
use openpmd::{Encoding, Grid, Options, Series, Unit};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let extension =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or("bp5".into());
    println!("| Work | Write | Read | Extra memory writing, MiB | Reading |\n|---|--:|--:|--:|--:|");
    let run =
        |name: String, stem: &str, case: &dyn Fn(&Path) -> Result<[Cost; 2]>, units: usize| -> Result<()> {
            let folder = tempfile::tempdir()?;
            let [write, read] = case(&folder.path().join(stem).with_extension(&extension))?;
            let each = |cost: &Cost| cost.seconds * 1e6 / units as f64;
            println!(
                "| {name} | {:.1} µs | {:.1} µs | {} | {} |",
                each(&write),
                each(&read),
                write.mebibytes,
                read.mebibytes
            );
            Ok(())
        };
    for count in [10_000, 100_000, 1_000_000] {
        run(format!("each of {count} boxes of 8³"), "s", &|path| small_boxes(path, count), count)?;
    }
    for (stem, encoding) in [("s_%T", Encoding::FileBased), ("s", Encoding::GroupBased)] {
        for count in [1_000, 10_000] {
            run(
                format!("each of {count} iterations, {encoding}"),
                stem,
                &|path| iterations(path, encoding, count),
                count,
            )?;
        }
    }
    for (name, is_fortran, ghosts) in
        [("packed", false, 0), ("ghost-cropped", false, 2), ("Fortran-order", true, 0)]
    {
        run(
            format!("each MiB of one {name} 512³ box"),
            "s",
            &|path| one_box(path, is_fortran, ghosts),
            1024,
        )?;
    }
    Ok(())
}

struct Cost {
    seconds: f64,
    /// The peak beyond what was resident before, and beyond the result.
    mebibytes: usize,
}

/// `work` gives the bytes of its result.
fn measure(work: impl FnOnce() -> openpmd::Result<usize>) -> Result<Cost> {
    let status = |key: &str| -> Result<usize> {
        let text = std::fs::read_to_string("/proc/self/status")?;
        let line = text.lines().find_map(|line| line.strip_prefix(key)).ok_or("no such line")?;
        Ok(line.trim_end_matches("kB").trim().parse::<usize>()? << 10)
    };
    memory::warm_up(5 << 30);
    // This resets the peak.
    std::fs::write("/proc/self/clear_refs", "5")?;
    let (before, start) = (status("VmRSS:")?, Instant::now());
    let result = work()?;
    let seconds = start.elapsed().as_secs_f64();
    Ok(Cost { seconds, mebibytes: status("VmHWM:")?.saturating_sub(before + result) >> 20 })
}

fn write_and_read(
    path: &Path,
    shape: [usize; 3],
    store: impl FnOnce(&openpmd::ComponentWriter<f64>) -> openpmd::Result<()>,
) -> Result<[Cost; 2]> {
    let write = measure(|| {
        let series = Series::create(path)?;
        let iteration = series.write_iteration(0, 0.0, 1.0)?;
        store(&iteration.mesh("rho", &Grid::cartesian(["z", "y", "x"]), Unit::NONE)?.scalar(shape)?)?;
        iteration.close()?;
        series.close().map(|()| 0)
    })?;
    let read =
        measure(|| Ok(8 * Series::open(path)?.iteration(0)?.component("meshes/rho")?.load::<f64>()?.len()))?;
    Ok([write, read])
}

fn small_boxes(path: &Path, count: usize) -> Result<[Cost; 2]> {
    let (values, counts) = (Array3::from_elem([8; 3], 1.5), [count / 2500, 50, 50]);
    write_and_read(path, counts.map(|count| 8 * count), |rho| {
        openpmd::ndarray::indices(counts)
            .into_iter()
            .try_for_each(|(z, y, x)| rho.store_chunk([8 * z, 8 * y, 8 * x], &values))
    })
}

fn one_box(path: &Path, is_fortran: bool, ghosts: usize) -> Result<[Cost; 2]> {
    let (values, inner) =
        (Array3::from_elem([512 + 2 * ghosts; 3].set_f(is_fortran), 1.5), ghosts..512 + ghosts);
    write_and_read(path, [512; 3], |rho| rho.store(values.slice(s![inner.clone(), inner.clone(), inner])))
}

fn iterations(path: &Path, encoding: Encoding, count: usize) -> Result<[Cost; 2]> {
    let write = measure(|| {
        let series = Options::new().encoding(encoding).create(path)?;
        for index in 0..count as u64 {
            let iteration = series.write_iteration(index, 0.0, 1.0)?;
            iteration.mesh("rho", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([256])?.store(&[1.5; 256])?;
            iteration.close()?;
        }
        series.close().map(|()| 0)
    })?;
    let load = |iteration: openpmd::Result<openpmd::Iteration>| {
        iteration?.component("meshes/rho")?.load::<f64>().map(drop)
    };
    Ok([write, measure(|| Series::open(path)?.iterations().try_for_each(load).map(|()| 0))?])
}
