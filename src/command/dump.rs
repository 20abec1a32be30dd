//! `openpmd dump`: the values of a component, as text or as a `.npy` file.

mod npy;
mod source;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openpmd::{Complex, Datatype, Element, Number, Options, Region, Scalar, with_element};

use self::source::Source;
use crate::command::field::FieldArguments;
use crate::command::input::ComponentAddress;
use crate::command::region::Slices;
use crate::command::terminal;

/// The most bytes of values that are in memory at a time.
const MAX_SLAB_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub(crate) struct Dump {
    #[command(flatten)]
    address: ComponentAddress,
    /// The cells, one index or START:END for each axis as in Python, such as 0:8,:,-1 [default: all]
    #[arg(long, allow_hyphen_values = true)]
    region: Option<Slices>,
    /// The value for cells that were never written, such as 0 or nan [default: such cells are an error]
    #[arg(long, value_name = "V", allow_hyphen_values = true, value_parser = number)]
    fill: Option<Number>,
    /// Multiply by unitSI, giving float64 or complex128 unless the stored type is wider
    #[arg(long)]
    si: bool,
    /// Convert to this type; a value that does not fit is an error
    #[arg(long = "type", value_name = "TYPE", value_parser = datatypes())]
    datatype: Option<Datatype>,
    /// Save the values in this file, and print nothing
    #[arg(long, short, value_name = "F.npy")]
    output: Option<PathBuf>,
    /// Replace an existing output file
    #[arg(long, requires = "output")]
    overwrite: bool,
    #[command(flatten)]
    field: FieldArguments,
    /// Take every n-th cell, so that at most N are left along each axis
    #[arg(long, value_name = "N")]
    preview: Option<usize>,
}

fn number(text: &str) -> Result<Number, &'static str> {
    (text.parse().map(Number::Integer).ok())
        .or_else(|| text.parse().map(Number::Real).ok())
        .or_else(|| text.parse().map(|Complex { re, im }| Number::Complex(re, im)).ok())
        .ok_or("expected a number such as 0, -1.5, nan or 1+2j")
}

fn datatypes() -> impl TypedValueParser<Value = Datatype> {
    PossibleValuesParser::new(Datatype::ALL.iter().map(|datatype| datatype.name()))
        .try_map(|name| Datatype::from_name(&name).ok_or("unknown type"))
}

impl Dump {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let (_series, iteration) = self.address.open_iteration(options)?;
        let stored = if self.field.is_empty() && self.preview.is_none() {
            Source::Component(self.address.component(&iteration, self.fill.is_some())?)
        } else {
            let field = self.field.select(&iteration, &self.address.path, self.fill.is_some())?;
            Source::Field(self.preview.map_or(Ok(field.clone()), |cells| field.preview(cells))?)
        };
        let (region, shape) = match &self.region {
            Some(slices) => slices.resolve("--region", &stored.shape())?,
            None => (Region::whole(&stored.shape()), stored.shape()),
        };
        let datatype = self.datatype.unwrap_or(match stored.datatype()? {
            Datatype::ComplexF32 if self.si => Datatype::ComplexF64,
            narrow if self.si && narrow.size() <= size_of::<f64>() => Datatype::F64,
            other => other,
        });
        let fill = self.fill_value(&stored, &region, datatype)?;
        let request = Request { source: stored.converting(self.si)?, region, fill };

        if let Some(path) = &self.output {
            let mut npy = npy::create(path, self.overwrite, datatype, shape)?;
            with_element!(datatype, T => request.read::<T>(true, |values| npy.write(bytemuck::cast_slice(values)))?);
            npy.finish()?;
        } else {
            writeln!(out, "# {} {datatype} {shape:?}", terminal::printable(stored.path()))?;
            // On a terminal the values themselves show the progress.
            let (mut text, with_progress) = (Text { out, shape, printed: 0 }, !io::stdout().is_terminal());
            with_element!(datatype, T => request.read::<T>(with_progress, |values| {
                Ok(values.iter().try_for_each(|&value| text.print(value.into()))?)
            })?);
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Without `--fill`, makes sure that none is needed, before anything is printed.
    fn fill_value(&self, source: &Source, region: &Region, datatype: Datatype) -> Result<Option<Scalar>> {
        if let Some(fill) = self.fill {
            return Scalar::from_number(datatype, fill).map(Some).with_context(|| {
                format!("the fill value does not fit in {datatype}; pass --fill 0, or another --type such as float64")
            });
        }
        let holes = source.holes(region)?;
        if let Some(first) = holes.first() {
            let cells = holes.iter().map(|hole| hole.volume() as u128).sum::<u128>();
            bail!(
                "{}: {cells} of the requested cells were never written, such as {first}; choose their value \
                 with --fill 0 or --fill nan, or a --region among those that `openpmd chunks` lists",
                source.path()
            );
        }
        Ok(None)
    }
}

struct Request {
    source: Source,
    region: Region,
    fill: Option<Scalar>,
}

impl Request {
    /// Hands the values to `consume` in C order, a slab at a time.
    fn read<T: Element>(
        &self,
        with_progress: bool,
        mut consume: impl FnMut(&[T]) -> Result<()>,
    ) -> Result<()> {
        let fill = self.fill.and_then(|fill| fill.to::<T>());
        let max_cells = MAX_SLAB_BYTES / size_of::<T>();
        let is_long = self.region.volume() > max_cells;
        let progress = (with_progress && is_long).then(|| terminal::progress(self.region.volume(), "cells"));
        for slab in self.region.slabs(max_cells) {
            if is_long {
                self.source.verify_cut_chunks(&self.region, &slab)?;
            }
            let values = self.source.load(&slab, fill)?;
            consume(values.as_slice().context("a new array is in C order")?)?;
            if let Some(progress) = &progress {
                progress.inc(slab.volume() as u64);
            }
        }
        Ok(())
    }
}

/// Prints a line for each row, and an empty one between planes. A list gets a line for each value.
struct Text<W> {
    out: W,
    shape: Vec<usize>,
    printed: usize,
}

impl<W: Write> Text<W> {
    fn print(&mut self, value: Scalar) -> io::Result<()> {
        let (rows, columns) =
            if let [.., rows, columns] = *self.shape { (rows, columns) } else { (usize::MAX, 1) };
        if self.printed > 0 && self.printed.is_multiple_of(rows.saturating_mul(columns)) {
            writeln!(self.out)?;
        }
        self.printed += 1;
        write!(self.out, "{value}{}", if self.printed.is_multiple_of(columns) { '\n' } else { ' ' })
    }
}
