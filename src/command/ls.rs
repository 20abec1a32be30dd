//! `openpmd ls`: what a series holds.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use openpmd::{Datatype, Encoding, Iteration, Options, Record, Scalar, Series, Skipped, Unit, ValueRange};
use serde::Serialize;

use crate::command::input::Input;
use crate::command::iterations::{self, Pick};
use crate::command::{FAILURE, terminal};

#[derive(clap::Args)]
pub(crate) struct Ls {
    /// A file, a %T pattern, a folder or a .pmd file
    series: PathBuf,
    /// The iterations whose records to list, such as 100 or 0,100-200; 0- is all [default: the last]
    #[arg(long, short, alias = "iterations", value_name = "N", value_delimiter = ',')]
    iteration: Vec<Pick>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SeriesListing<'a> {
    location: String,
    format: &'a str,
    encoding: Encoding,
    #[serde(rename = "openPMD")]
    version: &'a str,
    extensions: Vec<&'a str>,
    author: Option<&'a str>,
    software: Option<&'a str>,
    software_version: Option<&'a str>,
    date: Option<&'a str>,
    skipped: &'a [Skipped],
    iterations: Vec<IterationListing>,
}

#[derive(Serialize)]
struct IterationListing {
    index: u64,
    /// Only for the iterations that were opened.
    #[serde(flatten)]
    content: Option<Content>,
}

#[derive(Serialize)]
struct Content {
    time: Option<f64>,
    dt: Option<f64>,
    #[serde(rename = "timeUnitSI")]
    time_unit_si: Option<f64>,
    components: Vec<ComponentListing>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ComponentListing {
    path: String,
    datatype: Datatype,
    shape: Vec<usize>,
    unit_dimension: Option<Unit>,
    #[serde(rename = "unitSI")]
    unit_si: Option<f64>,
    constant: Option<Scalar>,
    chunks: usize,
    #[serde(flatten)]
    range: Option<ValueRange>,
}

impl Ls {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let series = Input::open(&self.series, options)?;
        let picked = iterations::resolve(&self.iteration, &series)?;
        // Only what is listed in full is opened, so that a long series is quick.
        let (listed, opened) = match (&*picked, series.indices()) {
            ([], all) => (all, &all[all.len().saturating_sub(1)..]),
            (picked, _) => (picked, picked),
        };

        // What cannot be read is reported, and does not hide the rest.
        let mut status = ExitCode::SUCCESS;
        let mut report = |error: openpmd::Error| {
            terminal::note("error", error);
            status = ExitCode::from(FAILURE);
        };
        let mut list = |index: &u64| {
            let read =
                |_| series.iteration(*index).and_then(|iteration| Content::new(&iteration, &mut report));
            let content = opened.binary_search(index).ok().map(read).transpose();
            IterationListing { index: *index, content: content.map_err(&mut report).ok().flatten() }
        };
        if self.json {
            let progress = terminal::progress(listed.len(), "iterations");
            let iterations = progress.wrap_iter(listed.iter()).map(list).collect();
            drop(progress);
            terminal::json(out, &SeriesListing::new(&series, iterations))?;
        } else {
            print_header(out, &series)?;
            opened.iter().try_for_each(|index| list(index).print(out))?;
        }
        Ok(status)
    }
}

impl<'a> SeriesListing<'a> {
    fn new(series: &'a Series, iterations: Vec<IterationListing>) -> Self {
        Self {
            location: series.location().display().to_string(),
            format: series.format(),
            encoding: series.encoding(),
            version: series.openpmd_version(),
            extensions: series.extensions(),
            author: series.author(),
            software: series.software(),
            software_version: series.software_version(),
            date: series.date(),
            skipped: series.skipped(),
            iterations,
        }
    }
}

fn print_header(out: &mut impl Write, series: &Series) -> io::Result<()> {
    let standard = [series.openpmd_version()].into_iter().chain(series.extensions());
    let software = series.software().into_iter().chain(series.software_version());
    let rows = [
        ("series", series.location().display().to_string()),
        ("format", format!("{}, {}", series.format(), series.encoding())),
        ("openPMD", standard.collect::<Vec<_>>().join(", ")),
        ("software", software.collect::<Vec<_>>().join(" ")),
        ("author", series.author().unwrap_or_default().into()),
        ("date", series.date().unwrap_or_default().into()),
        ("iterations", format!("{} ({})", series.indices().len(), iterations::summarise(series.indices()))),
    ];
    let known = rows.into_iter().filter(|(_, value)| !value.is_empty());
    terminal::table(out, known.map(|(label, value)| [label.into(), value]))
}

impl IterationListing {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Some(content) = &self.content else { return Ok(()) };
        write!(out, "\niteration {}", self.index)?;
        for (label, value) in [("time", content.time), ("dt", content.dt)] {
            if let Some((value, unit)) = value.zip(content.time_unit_si) {
                write!(out, ", {label} {:?} s", value * unit)?;
            }
        }
        writeln!(out)?;
        let header = ["path", "type", "shape", "unit", "chunks", "stored values"].map(String::from);
        terminal::table(out, [header].into_iter().chain(content.components.iter().map(ComponentListing::row)))
    }
}

impl Content {
    fn new(iteration: &Iteration, report: &mut impl FnMut(openpmd::Error)) -> openpmd::Result<Self> {
        let mut components = Vec::new();
        for (path, record) in iteration.records()? {
            components
                .extend(ComponentListing::all(&path, &record).map_err(&mut *report).unwrap_or_default());
        }
        let (time, dt) = (iteration.time().ok(), iteration.dt().ok());
        Ok(Self { time, dt, time_unit_si: iteration.time_unit_si().ok(), components })
    }
}

impl ComponentListing {
    fn all(path: &str, record: &Record) -> openpmd::Result<Vec<Self>> {
        let is_scalar = record.is_scalar()?;
        let listings = record.components()?.into_iter().map(|component| Self {
            path: if is_scalar { path.into() } else { format!("{path}/{}", component.name()) },
            datatype: component.datatype(),
            shape: component.shape().into(),
            unit_dimension: record.unit().ok(),
            unit_si: component.unit_si().ok(),
            constant: component.constant().filter(|_| !component.shape().contains(&0)),
            chunks: component.available_chunks().len(),
            range: component.range(),
        });
        Ok(listings.collect())
    }

    fn row(&self) -> [String; 6] {
        let unit = match (self.unit_si, self.unit_dimension) {
            (Some(1.0), Some(dimension)) => dimension.to_string(),
            (Some(factor), Some(Unit::NONE)) => format!("{factor:?}"),
            (Some(factor), Some(dimension)) => format!("{factor:?} {dimension}"),
            _ => "-".into(),
        };
        let values = match (self.constant, self.range) {
            (Some(value), _) => format!("constant {value}"),
            (_, Some(range)) => format!("{} to {}", range.min(), range.max()),
            _ => "-".into(),
        };
        let shape = format!("{:?}", self.shape);
        [self.path.clone(), self.datatype.to_string(), shape, unit, self.chunks.to_string(), values]
    }
}
