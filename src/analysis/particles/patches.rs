//! Particle patches as bounds on absolute positions.
//!
//! Nothing ties a patch to its particles, so patches count only for [`Skipping::Trusting`](super::Skipping). Those
//! that this library derives say no more than the ranges that they come from, which count by default.

use super::quantity::Quantity;
use super::runs::{Zone, sort_disjoint};
use crate::standard::names;
use crate::{Error, Number, ParticlePatches, ParticleSpecies, RecordComponent, Result};

/// How many patches are held against their first particle.
const SPOT_CHECKS: usize = 8;

/// The patches' intervals along the axis of `position`; none if they do not fit the particles.
pub(super) fn zones(species: &ParticleSpecies, position: &Quantity, rows: usize) -> Result<Vec<Zone>> {
    let (Some(patches), Some(axis)) = (species.patches()?, &position.axis) else { return Ok(Vec::new()) };
    let ignore = |reason: &dyn std::fmt::Display| {
        tracing::warn!("{} are not used along {axis}: {reason}", patches.path());
        Ok(Vec::new())
    };
    let mut zones = match intervals(species, &patches, axis) {
        Ok(zones) => zones,
        Err(error @ (Error::Io { .. } | Error::Damaged { .. })) => return Err(error),
        Err(error) => return ignore(&error),
    };
    zones.retain(|zone| !zone.rows.is_empty());
    if !sort_disjoint(&mut zones, |zone| zone.rows.clone()) || zones.iter().any(|zone| zone.rows.end > rows) {
        return ignore(&"their rows overlap, or reach beyond the species");
    }
    // Read apart from the scan, whose pieces add up to the checksums of the blocks.
    let position = Quantity::absolute(species, axis)?;
    for zone in zones.iter().step_by(zones.len().div_ceil(SPOT_CHECKS).max(1)) {
        let first: f64 =
            bytemuck::cast_slice(&position.read_f64(&(zone.rows.start..zone.rows.start + 1))?)[0];
        if first < zone.min.parts().0 || first > zone.max.parts().0 {
            return ignore(&"a particle lies outside its patch");
        }
    }
    Ok(zones)
}

fn intervals(species: &ParticleSpecies, patches: &ParticlePatches, axis: &str) -> Result<Vec<Zone>> {
    let in_metres = |record| -> Result<Vec<f64>> {
        let component = patches.record(record)?.component(axis)?;
        let unit = unit_of(species, &component, axis)?;
        Ok(component.converted().load::<f64>()?.iter().map(|value| value * unit).collect())
    };
    let (offsets, extents) = (in_metres("offset")?, in_metres("extent")?);
    let zone = |(rows, (start, extent)): (_, (f64, f64))| {
        // Writers round boxes and positions separately, often to single precision.
        let margin = 4.0 * f64::from(f32::EPSILON) * (start.abs() + extent.abs());
        Zone { rows, min: Number::Real(start - margin), max: Number::Real(start + extent + margin) }
    };
    Ok(patches.rows()?.into_iter().zip(offsets.into_iter().zip(extents)).map(zone).collect())
}

/// PIConGPU counts its patches in cells, as it does `positionOffset`, but leaves their `unitSI` at 1.
fn unit_of(species: &ParticleSpecies, corner: &RecordComponent, axis: &str) -> Result<f64> {
    let unit = corner.unit_si()?;
    match species.component(&names::join(names::POSITION_OFFSET, axis)) {
        Ok(cells) if unit == 1.0 && !corner.datatype().is_float() && !cells.datatype().is_float() => {
            cells.unit_si()
        }
        _ => Ok(unit),
    }
}
