//! The options that make a field of a mesh component, which `dump` and `plot` share.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use openpmd::{Field, Hierarchy, Iteration, Prolongation, Region};

use crate::command::coverage::warn_if_vague;
use crate::command::region::Slices;

#[derive(clap::Args)]
#[command(next_help_heading = "Levels and coordinates")]
pub(crate) struct FieldArguments {
    /// Join the refinement levels up to this one, or up to the `finest`, on its grid
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    composite: Option<LevelChoice>,
    /// Interpolate coarser cells [default: they are repeated]
    #[arg(long, requires = "composite")]
    interpolate: bool,
    /// A box of a level in its own indices, such as 1=48:80,16:40, where the file has none; may be repeated
    #[arg(long = "box", value_name = "LEVEL=REGION", requires = "composite", value_parser = level_box)]
    boxes: Vec<(usize, Slices)>,
    /// Slice at coordinates in SI, such as y=0
    #[arg(long, value_name = "AXIS=X", value_delimiter = ',', value_parser = position)]
    pub(crate) at: Vec<(String, f64)>,
    /// Keep what lies in ranges in SI, such as z=-5e-6:0,x=0:
    #[arg(long, value_name = "AXIS=LOW:HIGH", value_delimiter = ',', value_parser = axis_range)]
    pub(crate) within: Vec<(String, (f64, f64))>,
    /// Sum the modes of a thetaMode field at this angle from the x axis
    #[arg(long, value_name = "RADIANS", allow_hyphen_values = true, value_parser = number)]
    pub(crate) angle: Option<f64>,
    /// The order of the axes, such as x,z; in a plot, the horizontal one is first
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = name)]
    pub(crate) axes: Vec<String>,
}

#[derive(Clone, Copy)]
enum LevelChoice {
    Number(usize),
    Finest,
}

fn level(text: &str) -> Result<LevelChoice> {
    match text.trim() {
        "finest" => Ok(LevelChoice::Finest),
        number => number.parse().map(LevelChoice::Number).context("expected a number from 0 on, or `finest`"),
    }
}

fn name(text: &str) -> Result<String> {
    Some(text.trim()).filter(|name| !name.is_empty()).map(String::from).context("expected a name")
}

fn number(text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.with_context(|| format!("{:?} is no number in SI, such as -2.5e-6", text.trim()))
}

/// `LOW:HIGH`. A bound that is left out is infinite.
pub(crate) fn range(text: &str) -> Result<(f64, f64)> {
    let bound = |text: &str, absent| if text.trim().is_empty() { Ok(absent) } else { number(text) };
    let (low, high) = text.split_once(':').context("expected LOW:HIGH, such as -2.5e-6:0")?;
    let range = (bound(low, f64::NEG_INFINITY)?, bound(high, f64::INFINITY)?);
    Some(range).filter(|(low, high)| low <= high).context("the range ends before it starts")
}

fn position(text: &str) -> Result<(String, f64)> {
    let (axis, value) = text.split_once('=').context("expected AXIS=X, such as y=2.5e-6")?;
    Ok((name(axis)?, number(value)?))
}

fn axis_range(text: &str) -> Result<(String, (f64, f64))> {
    let (axis, value) = text.split_once('=').context("expected AXIS=LOW:HIGH, such as z=-2.5e-6:0")?;
    Ok((name(axis)?, range(value)?))
}

fn level_box(text: &str) -> Result<(usize, Slices)> {
    let parts = text.split_once('=').and_then(|(level, region)| Some((level.trim().parse().ok()?, region)));
    let (level, region) = parts.context("expected LEVEL=REGION, such as 1=48:80,16:40")?;
    Ok((level, region.parse().map_err(|reason: String| anyhow!(reason))?))
}

/// A whole field, and for a composite its hierarchy and level.
pub(crate) struct Uncut {
    pub(crate) field: Field,
    pub(crate) composite: Option<(Hierarchy, usize)>,
}

impl FieldArguments {
    /// Whether any option is given that only a mesh allows.
    pub(crate) fn needs_mesh(&self) -> bool {
        self.composite.is_some() || self.angle.is_some() || !self.at.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.needs_mesh() && self.within.is_empty() && self.axes.is_empty()
    }

    pub(crate) fn open(&self, iteration: &Iteration, path: &str, asks_for_holes: bool) -> Result<Uncut> {
        let Some(choice) = self.composite else {
            let field = iteration.field(path)?;
            let name = field.path().strip_prefix(field.mesh().path()).and_then(|rest| rest.strip_prefix('/'));
            let component =
                name.map_or_else(|| field.mesh().scalar(), |name| field.mesh().component(name))?;
            warn_if_vague(iteration, path, &component, asks_for_holes);
            return Ok(Uncut { field, composite: None });
        };
        let mut hierarchy = iteration.hierarchy(path)?;
        let mut boxes: BTreeMap<usize, Vec<Region>> = BTreeMap::new();
        for (level, slices) in &self.boxes {
            let (region, _) = slices.resolve("--box", &hierarchy.level(*level)?.shape())?;
            boxes.entry(*level).or_default().push(region);
        }
        for (level, boxes) in boxes {
            hierarchy = hierarchy.with_boxes(level, boxes)?;
        }
        let level = if let LevelChoice::Number(level) = choice { level } else { hierarchy.finest() };
        let prolongation = if self.interpolate { Prolongation::Linear } else { Prolongation::Repeat };
        Ok(Uncut { field: hierarchy.composite(level, prolongation)?, composite: Some((hierarchy, level)) })
    }

    /// Applies `--within`.
    pub(crate) fn crop(&self, field: Field) -> Result<Field> {
        Ok(self
            .within
            .iter()
            .try_fold(field, |field, (axis, (low, high))| field.within(axis, *low, *high))?)
    }

    /// Applies all options.
    pub(crate) fn select(&self, iteration: &Iteration, path: &str, asks_for_holes: bool) -> Result<Field> {
        let mut field = self.crop(self.open(iteration, path, asks_for_holes)?.field)?;
        if let Some(angle) = self.angle {
            field = field.at_angle(angle)?;
        }
        field = self.at.iter().try_fold(field, |field, (axis, coordinate)| field.at(axis, *coordinate))?;
        Ok(if self.axes.is_empty() { field } else { field.ordered(&self.axes)? })
    }
}
