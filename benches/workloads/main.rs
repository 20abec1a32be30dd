//! The workloads that are timed beside openPMD-api; `docs/performance.md` describes them.
//!
//! `workloads WORKLOAD SERIES [OPTIONS_JSON [SCALE]]` builds the input, prints `ready`, waits for standard input
//! to close, runs the workload from opening the series to closing it, and prints the seconds and a checksum.

mod input;
mod reading;
mod subject;
mod writing;

use std::error::Error;
use std::io::{self, Write};
use std::time::Instant;

use openpmd::Options;

use crate::subject::Subject;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [workload, path, rest @ ..] = &arguments[..] else {
        return Err("usage: workloads WORKLOAD SERIES [OPTIONS_JSON [SCALE]]".into());
    };
    let options = Options::new().with_text(rest.first().map_or("", String::as_str))?;
    let subject = Subject { path: path.into(), options };
    let scale: f64 = rest.get(1).map_or(Ok(1.0), |scale| scale.parse())?;
    match workload.as_str() {
        "write-mesh" | "write-sparse" => {
            let boxes = input::Boxes::new(scale, if workload == "write-mesh" { 1 } else { 3 });
            time(|| writing::mesh(&subject, &boxes))
        }
        "write-checkpoint" => {
            let boxes = input::Boxes::new(scale, 1);
            time(|| writing::checkpoint(&subject, &boxes))
        }
        "write-particles" => {
            let tiles = input::tiles(scale);
            time(|| writing::particles(&subject, &tiles))
        }
        "write-many" => {
            let values: Vec<f64> = (0..256).map(input::noise).collect();
            time(|| writing::many(&subject, (500.0 * scale) as u64, &values))
        }
        "read-mesh" => time(|| reading::mesh(&subject)),
        "read-slices" => time(|| reading::slices(&subject)),
        "read-masked" => time(|| reading::masked(&subject)),
        "read-particles" => time(|| reading::particles(&subject)),
        "select-particles" => time(|| reading::select(&subject, "momentum/z > 100")),
        "sift-particles" => time(|| reading::select(&subject, "momentum/x > 0.99")),
        "histogram-1d" => time(|| reading::histogram(&subject, &["momentum/x"])),
        "histogram-2d" => time(|| reading::histogram(&subject, &["position/x", "momentum/x"])),
        "scan-many" => time(|| reading::scan(&subject)),
        "open-last" => time(|| reading::last(&subject)),
        _ => Err(format!("unknown workload {workload}").into()),
    }
}

/// `run` gives the checksum.
fn time(run: impl FnOnce() -> openpmd::Result<f64>) -> Result<(), Box<dyn Error>> {
    println!("ready");
    io::stdout().flush()?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let start = Instant::now();
    let checksum = run()?;
    println!("{}", serde_json::json!({"seconds": start.elapsed().as_secs_f64(), "checksum": checksum}));
    Ok(())
}
