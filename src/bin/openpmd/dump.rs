//! `openpmd dump`: the values of a component, as text or as a `.npy` file.

mod npy;
mod region;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openpmd::{Complex, Datatype, Element, Number, Options, RecordComponent, Region, Scalar, with_element};

use self::region::Slices;
use crate::input::ComponentAddress;
use crate::terminal;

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
}

fn number(text: &str) -> Result<Number, &'static str> {
    (text.parse().map(Number::Integer).ok())
        .or_else(|| text.parse().map(Number::Real).ok())
        .or_else(|| text.parse().map(|Complex { re, im }| Number::Complex(re, im)).ok())
        .ok_or("expected a number such as 0, -1.5, nan or 1+2j")
}

fn datatypes() -> impl TypedValueParser<Value = Datatype> {
    PossibleValuesParser::new(Datatype::ALL.iter().map(|datatype| datatype.name())).try_map(|name| {
        Datatype::ALL.iter().copied().find(|datatype| datatype.name() == name).ok_or("unknown type")
    })
}

impl Dump {
    pub(crate) fn run(&self, options: &Options, out: &mut impl Write) -> Result<ExitCode> {
        let (_series, stored) = self.address.open(options)?;
        let (region, shape) = match &self.region {
            Some(slices) => slices.resolve(stored.shape())?,
            None => (Region::whole(stored.shape()), stored.shape().into()),
        };
        let datatype = self.datatype.unwrap_or(match stored.datatype() {
            Datatype::ComplexF32 if self.si => Datatype::ComplexF64,
            narrow if self.si && narrow.size() <= size_of::<f64>() => Datatype::F64,
            other => other,
        });
        let fill = self.fill_value(&stored, &region, datatype)?;
        let component = if self.si { stored.in_si()? } else { stored.converted() };
        let source = Source { component, region, fill };

        if let Some(path) = &self.output {
            let mut npy = npy::create(path, self.overwrite, datatype, shape)?;
            with_element!(datatype, T => source.read::<T>(true, |values| npy.write(bytemuck::cast_slice(values)))?);
            npy.finish()?;
        } else {
            writeln!(out, "# {} {datatype} {shape:?}", terminal::printable(stored.path()))?;
            // On a terminal the values themselves show the progress.
            let (mut text, with_progress) = (Text { out, shape, printed: 0 }, !io::stdout().is_terminal());
            with_element!(datatype, T => source.read::<T>(with_progress, |values| {
                Ok(values.iter().try_for_each(|&value| text.print(value.into()))?)
            })?);
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Without `--fill`, makes sure that none is needed, before anything is printed.
    fn fill_value(
        &self,
        component: &RecordComponent,
        region: &Region,
        datatype: Datatype,
    ) -> Result<Option<Scalar>> {
        if let Some(fill) = self.fill {
            return Scalar::from_number(datatype, fill).map(Some).with_context(|| {
                format!("the fill value does not fit in {datatype}; pass --fill 0, or another --type such as float64")
            });
        }
        let holes = component.holes(region)?;
        if let Some(first) = holes.first().filter(|_| component.fill_value().is_none()) {
            let cells = holes.iter().map(|hole| hole.volume() as u128).sum::<u128>();
            bail!(
                "{}: {cells} of the requested cells were never written, such as {first}; choose their value \
                 with --fill 0 or --fill nan, or a --region among those that `openpmd chunks` lists",
                component.path()
            );
        }
        Ok(None)
    }
}

struct Source {
    component: RecordComponent,
    region: Region,
    fill: Option<Scalar>,
}

impl Source {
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
                self.verify_cut_chunks(&slab)?;
            }
            let values = match fill {
                Some(fill) => self.component.load_chunk_masked(&slab, fill)?,
                None => self.component.load_chunk(&slab)?,
            };
            consume(values.as_slice().context("a new array is in C order")?)?;
            if let Some(progress) = &progress {
                progress.inc(slab.volume() as u64);
            }
        }
        Ok(())
    }

    /// Verifies the chunks that begin in `slab` and reach beyond it, as one load of the whole region would.
    fn verify_cut_chunks(&self, slab: &Region) -> openpmd::Result<()> {
        let holds = |outer: &Region, inner: &Region| outer.intersection(inner).as_ref() == Some(inner);
        self.component.verify_chunks(|chunk| {
            let begins_here =
                slab.ranges().zip(chunk.region.offset()).all(|(range, start)| range.contains(start));
            begins_here && !holds(slab, &chunk.region) && holds(&self.region, &chunk.region)
        })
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
