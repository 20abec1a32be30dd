//! The figure of a species: a histogram over one or two columns.

use anyhow::{Context, Result, ensure};
use openpmd::{Bins, Filter, Histogram, Iteration, ParticleQuery, ParticleSpecies, Unit};

use super::figure::{Content, Dimension, Figure, Locator, Quantity, Raster};
use crate::command::field::FieldArguments;

const WEIGHTING: &str = "weighting";

#[derive(clap::Args)]
#[command(next_help_heading = "Particles")]
pub(super) struct ParticleArguments {
    /// Count only these particles, as `openpmd select --si` chooses them
    #[arg(long = "where", value_name = "EXPRESSION", allow_hyphen_values = true)]
    filters: Vec<Filter>,
    /// The number of bins along each axis [default: from 16 to 400, by the number of particles]
    #[arg(long, value_name = "N[,M]", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..=4096))]
    bins: Vec<u16>,
    /// Count macroparticles, not their weighting
    #[arg(long)]
    unweighted: bool,
}

/// What follows the group of the species in a path, if it leads there.
pub(super) fn species_path<'a>(iteration: &Iteration, path: &'a str) -> Result<Option<&'a str>> {
    let stored_as = iteration.particles_group()?;
    let is_group =
        |name: &str| name == "particles" || stored_as.as_ref().is_some_and(|group| group.name() == name);
    Ok(path.trim_matches('/').split_once('/').filter(|(group, _)| is_group(group)).map(|(_, rest)| rest))
}

impl ParticleArguments {
    pub(super) fn is_empty(&self) -> bool {
        self.filters.is_empty() && self.bins.is_empty() && !self.unweighted
    }

    /// `path` is a species, or one of its columns.
    pub(super) fn figure(
        &self,
        iteration: &Iteration,
        path: &str,
        arguments: &FieldArguments,
    ) -> Result<Figure> {
        let (name, column) = path.split_once('/').map_or((path, None), |(name, column)| (name, Some(column)));
        let species = iteration.species(name)?;
        let columns = columns(&species, column, &arguments.axes)?;
        ensure!(self.bins.len() <= columns.len(), "--bins has more numbers than the plot has axes");

        let ranges = arguments.within.iter().map(|(column, (low, high))| Filter::range(column, *low..=*high));
        let query = self
            .filters
            .iter()
            .cloned()
            .chain(ranges)
            .fold(ParticleQuery::new().in_si(), ParticleQuery::filter);
        let count = query.count(&species)?;
        ensure!(count > 0, "{}: there are no such particles to plot", species.path());
        let bins: Vec<Bins> = (columns.iter().enumerate())
            .map(|(axis, column)| {
                let chosen = self.bins.get(axis).or(self.bins.first()).map(|&bins| bins.into());
                let bins = Bins::new(column, chosen.unwrap_or(count.isqrt().clamp(16, 400)));
                let is_closed = |&&(ref other, (low, high)): &&(String, (f64, f64))| {
                    other == column && (high - low).is_finite()
                };
                match arguments.within.iter().find(is_closed) {
                    Some(&(_, (low, high))) => bins.range(low..=high),
                    None => bins,
                }
            })
            .collect();
        let is_weighted = !self.unweighted && species.record_names()?.iter().any(|name| name == WEIGHTING);
        let Histogram { edges, sums, .. } =
            query.histogram(&species, &bins, is_weighted.then_some(WEIGHTING))?;

        let dimension = |axis: usize| -> Result<Dimension> {
            let quantity = Quantity { name: columns[axis].clone(), unit: unit(&species, &columns[axis])? };
            Ok(Dimension { quantity, range: (edges[axis][0], edges[axis][edges[axis].len() - 1]) })
        };
        let content = if let [columns, rows] = &edges[..] {
            let locators = [columns.clone(), rows.clone()].map(|edges| -> Locator {
                Box::new(move |place| {
                    edges
                        .partition_point(|&edge| edge <= place)
                        .checked_sub(1)
                        .filter(|&bin| bin + 1 < edges.len())
                })
            });
            let rasters = vec![Raster { values: sums.into_dimensionality()?, locators }];
            Content::Image { vertical: dimension(1)?, rasters, is_histogram: true }
        } else {
            Content::Line(
                edges[0].windows(2).zip(sums).flat_map(|(bin, sum)| [(bin[0], sum), (bin[1], sum)]).collect(),
            )
        };
        let (counted, unit) = if is_weighted {
            ("particles", species.record(WEIGHTING)?.unit()?)
        } else {
            ("macroparticles", Unit::NONE)
        };
        Ok(Figure {
            title: name.into(),
            notes: vec![format!("{count} macroparticle{}", if count == 1 { "" } else { "s" })],
            horizontal: dimension(0)?,
            quantity: Quantity { name: format!("{counted} per bin"), unit },
            content,
            outlines: Vec::new(),
        })
    }
}

/// The column in the path, or those of `--axes`, or else the position and momentum along the last axis.
fn columns(species: &ParticleSpecies, in_path: Option<&str>, axes: &[String]) -> Result<Vec<String>> {
    let columns: Vec<String> = axes.iter().cloned().chain(in_path.map(String::from)).collect();
    ensure!(columns.len() <= 2, "a plot has one or two axes, not {}", columns.len());
    if !columns.is_empty() {
        return Ok(columns);
    }
    let last = species.record("position")?.child_names()?.pop().context("name the columns with --axes")?;
    Ok(vec![last.clone(), format!("momentum/{last}")])
}

fn unit(species: &ParticleSpecies, column: &str) -> Result<Unit> {
    let record = column.split('/').next().unwrap_or_default();
    // Any other name is that of an axis.
    Ok(if species.record_names()?.iter().any(|name| name == record) {
        species.record(record)?.unit()?
    } else {
        Unit::LENGTH
    })
}
