//! The figure of a field: a line or a plane, with no more cells than the picture can show.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use openpmd::ndarray::ArrayD;
use openpmd::{Complex, Field, Geometry, GridAxis, Hierarchy, Iteration};

use super::figure::{Content, Dimension, Figure, Locator, Outline, Quantity, Raster};
use super::units;
use crate::command::field::{FieldArguments, Uncut};

/// A line has many more points than pixels, so that quick oscillations fill their envelope.
const MAX_POINTS: usize = 1 << 16;

const RADIUS: &str = "r";

pub(super) fn figure(
    iteration: &Iteration,
    path: &str,
    arguments: &FieldArguments,
    size: (u32, u32),
) -> Result<Figure> {
    let Uncut { field, composite } = arguments.open(iteration, path, false)?;
    ensure!(!field.shape().contains(&0), "{} has no cells", field.path());
    let name = path.trim_matches('/').trim_start_matches("meshes/");
    let has_modes = field.mesh().grid()?.geometry == Geometry::ThetaMode && !is_sliced(arguments, "mode");
    let angle = arguments.angle.or(has_modes.then_some(0.0));
    let cropped = arguments.crop(field.in_si())?;
    let View { shown, slices } =
        View::choose(&angle.map_or(Ok(cropped.clone()), |angle| cropped.at_angle(angle))?, arguments)?;
    let plane = |angle: Option<f64>| -> Result<Field> {
        let summed = angle.map_or(Ok(cropped.clone()), |angle| cropped.at_angle(angle))?;
        let sliced = slices.iter().try_fold(summed, |field, (axis, place)| field.at(&axis.label, *place))?;
        Ok(sliced.ordered(shown.iter().map(|axis| &axis.label))?)
    };

    let mut notes: Vec<String> =
        angle.iter().map(|angle| format!("θ = {}°", units::rounded(angle.to_degrees()))).collect();
    notes.extend(
        slices.iter().map(|(axis, place)| format!("{} = {}", axis.label, units::amount(*place, axis.unit))),
    );
    let limits = if shown.len() == 1 { vec![MAX_POINTS] } else { vec![size.0 as usize, size.1 as usize] };
    let steps: Vec<usize> =
        shown.iter().zip(limits).map(|(axis, limit)| axis.cells.div_ceil(limit)).collect();
    if steps.iter().any(|&step| step > 1) {
        notes.push(format!(
            "one cell in {}",
            steps.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ")
        ));
    }

    // An image of modes that reaches the axis goes on beyond it, into the opposite half plane.
    let radius = shown.iter().position(|axis| axis.label == RADIUS && axis.offset.abs() < axis.spacing);
    let mirrored = radius.filter(|_| angle.is_some() && shown.len() == 2);
    let mut dimensions = shown.iter().enumerate().map(|(number, axis)| {
        let (low, high) = (axis.edge(0), axis.edge(axis.cells));
        let quantity = Quantity { name: axis.label.clone(), unit: axis.unit };
        Dimension { quantity, range: (if mirrored == Some(number) { -high } else { low }, high) }
    });
    let (horizontal, vertical) = (dimensions.next().expect("a view has an axis"), dimensions.next());
    let near = plane(angle)?.strided(&steps)?;
    let content = if let Some(vertical) = vertical {
        let mut rasters = vec![raster(&near, None)?];
        if mirrored.is_some() {
            rasters.push(raster(&plane(angle.map(|angle| angle + PI))?.strided(&steps)?, mirrored)?);
        }
        Content::Image { vertical, rasters, is_histogram: false }
    } else {
        Content::Line(near.axes()[0].coordinates().zip(values(&near)?).collect())
    };

    let name = if near.datatype()?.is_complex() { format!("|{name}|") } else { name.into() };
    let (title, outlines) = match &composite {
        Some((hierarchy, level @ 1..)) => (
            format!("{name}, composite of levels 0 to {level}"),
            outlines(hierarchy, *level, &View { shown, slices }, mirrored)?,
        ),
        _ => (name.clone(), Vec::new()),
    };
    Ok(Figure {
        title,
        notes,
        horizontal,
        quantity: Quantity { name, unit: near.mesh().unit()? },
        content,
        outlines,
    })
}

fn is_sliced(arguments: &FieldArguments, label: &str) -> bool {
    arguments.at.iter().any(|(other, _)| other == label)
}

/// Which axes a picture shows, and where it cuts the others.
struct View {
    /// One or two, the horizontal one first.
    shown: Vec<GridAxis>,
    /// Each with the coordinate of the values that are shown.
    slices: Vec<(GridAxis, f64)>,
}

impl View {
    fn choose(field: &Field, arguments: &FieldArguments) -> Result<Self> {
        let (mut rest, mut slices) = (field.clone(), Vec::new());
        let mut slice = |rest: &mut Field, label: &str, wanted: Option<f64>| -> Result<()> {
            let axis = rest.axis(label)?.clone();
            let wanted = wanted.unwrap_or(axis.edge(0).midpoint(axis.edge(axis.cells)));
            *rest = rest.at(label, wanted)?;
            slices.extend(axis.nearest(wanted).map(|cell| (axis.clone(), axis.coordinate(cell))));
            Ok(())
        };
        for (label, coordinate) in &arguments.at {
            slice(&mut rest, label, Some(*coordinate))?;
        }
        let mut labels = arguments.axes.clone();
        if labels.is_empty() {
            // Beams and lasers travel along z, which by custom points to the right.
            let mut axes: Vec<&GridAxis> = rest.axes().iter().collect();
            axes.sort_by_key(|axis| {
                (axis.cells == 1, axis.unit != openpmd::Unit::LENGTH, axis.label != "z", &axis.label)
            });
            let wide = axes.iter().filter(|axis| axis.cells > 1).count();
            labels = axes.iter().take(wide.clamp(1, 2)).map(|axis| axis.label.clone()).collect();
        }
        ensure!(matches!(labels.len(), 1 | 2), "a plot has one or two axes, not {}", labels.len());
        for axis in rest.axes().to_vec().iter().filter(|axis| !labels.contains(&axis.label)) {
            slice(&mut rest, &axis.label, None)?;
        }
        Ok(Self { shown: rest.ordered(labels)?.axes().to_vec(), slices })
    }
}

/// Real values, or the magnitudes of complex ones. Holes are NaN.
fn values(field: &Field) -> Result<ArrayD<f64>> {
    Ok(if field.datatype()?.is_complex() {
        field.load_masked(Complex::new(f64::NAN, 0.0))?.mapv(|value| value.re.hypot(value.im))
    } else {
        field.load_masked(f64::NAN)?
    })
}

/// `mirrored` is the axis whose coordinates are negated.
fn raster(field: &Field, mirrored: Option<usize>) -> Result<Raster> {
    let locators = [0, 1].map(|number| -> Locator {
        let (axis, sign) = (field.axes()[number].clone(), if mirrored == Some(number) { -1.0 } else { 1.0 });
        Box::new(move |coordinate| axis.nearest(sign * coordinate))
    });
    Ok(Raster { values: values(field)?.into_dimensionality()?, locators })
}

/// The boxes of levels 1 to `finest` that the view cuts.
fn outlines(
    hierarchy: &Hierarchy,
    finest: usize,
    view: &View,
    mirrored: Option<usize>,
) -> Result<Vec<Outline>> {
    let mut outlines = Vec::new();
    for level in &hierarchy.levels()[1..=finest] {
        for region in level.boxes()? {
            let range = |label: &str| {
                let (axis, cells) =
                    level.axes().iter().zip(region.ranges()).find(|(axis, _)| axis.label == label)?;
                Some((axis.edge(cells.start), axis.edge(cells.end)))
            };
            // A value on the lower face belongs to the box, however the two were rounded.
            let is_cut = |(axis, place): &(GridAxis, f64)| {
                range(&axis.label)
                    .is_some_and(|(low, high)| (low..high).contains(&(place + axis.spacing * 1e-3)))
            };
            if view.slices.iter().all(is_cut) {
                let mut ranges: Vec<_> = view.shown.iter().filter_map(|axis| range(&axis.label)).collect();
                outlines.push(Outline { level: level.number(), ranges: ranges.clone() });
                if let Some(radius) = mirrored {
                    ranges[radius] = (-ranges[radius].1, -ranges[radius].0);
                    outlines.push(Outline { level: level.number(), ranges });
                }
            }
        }
    }
    Ok(outlines)
}
