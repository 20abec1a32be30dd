//! `openpmd plot`: a picture of a field or of phase space.
//!
//! `mesh` and `particles` load what there is to show as a `figure`, which `draw` turns into pixels.

mod canvas;
mod draw;
mod figure;
mod mesh;
mod particles;
mod scale;
mod units;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use openpmd::{Options, Unit};

use crate::command::field::{self, FieldArguments};
use crate::command::input::ComponentAddress;
use crate::command::whole_file::{WholeFile, has_extension};

/// The least and the greatest width or height of a picture.
const SIDES: std::ops::RangeInclusive<u32> = 200..=4096;

#[derive(clap::Args)]
pub(crate) struct Plot {
    #[command(flatten)]
    address: ComponentAddress,
    /// The picture
    #[arg(long, short, value_name = "F.png")]
    output: PathBuf,
    /// Replace an existing picture
    #[arg(long)]
    overwrite: bool,
    /// The width and height in pixels
    #[arg(long, value_name = "WxH", default_value = "1600x900", value_parser = size)]
    size: (u32, u32),
    /// Show the values on a logarithmic scale, which is symmetric if they have both signs
    #[arg(long)]
    log: bool,
    /// The range of values to show, in SI [default: all]
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true, value_parser = field::range)]
    limits: Option<(f64, f64)>,
    /// The heading [default: what is shown]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    field: FieldArguments,
    #[command(flatten)]
    particles: particles::ParticleArguments,
}

fn size(text: &str) -> Result<(u32, u32)> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| SIDES.contains(side));
    let both = text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
    both.with_context(|| {
        format!("expected two numbers from {} to {}, such as 1600x900", SIDES.start(), SIDES.end())
    })
}

impl Plot {
    pub(crate) fn run(&self, options: &Options) -> Result<ExitCode> {
        let (_series, iteration) = self.address.open_iteration(options)?;
        ensure!(
            has_extension(&self.output, "png"),
            "--output needs a name that ends in .png, not {}",
            self.output.display()
        );
        let mut file = WholeFile::create(&self.output, self.overwrite)?;
        let mut figure = if let Some(path) = particles::species_path(&iteration, &self.address.path)? {
            ensure!(
                !self.field.needs_mesh(),
                "--composite, --at and --angle are for meshes; choose particles with --where"
            );
            self.particles.figure(&iteration, path, &self.field)?
        } else {
            ensure!(self.particles.is_empty(), "--where, --bins and --unweighted are for particles");
            mesh::figure(&iteration, &self.address.path, &self.field, self.size)?
        };
        let time = iteration.time()? * iteration.time_unit_si()?;
        let moment = format!("iteration {}, t = {}", iteration.index(), units::amount(time, Unit::TIME));
        figure.notes.insert(0, moment);
        figure.title = self.title.clone().unwrap_or(figure.title);

        let limits = self.limits.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let scale = scale::Scale::for_values(figure.values(), limits, self.log)?;
        file.write(&draw::draw(&figure, &scale, self.size)?.into_png()?)?;
        file.finish()?;
        Ok(ExitCode::SUCCESS)
    }
}
