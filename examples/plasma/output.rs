//! Writes the plasma as openPMD. Values keep the simulation's units, and `unitSI` says what they are.

use openpmd::{Grid, IterationWriter, Result, Rows, SeriesWriter, Unit};

use crate::physics::{CELLS, DT, DX, Particle, Plasma, TILE, WEIGHT, interior};

pub(crate) const EPSILON_0: f64 = 8.854_187_818_8e-12;
const CHARGE: f64 = 1.602_176_634e-19;
const MASS: f64 = 9.109_383_713_9e-31;

pub(crate) const PLASMA_FREQUENCY: f64 = 1e10;
const SPEED: f64 = 1e7;
const LENGTH: f64 = SPEED / PLASMA_FREQUENCY;
const DENSITY: f64 = PLASMA_FREQUENCY * PLASMA_FREQUENCY * EPSILON_0 * MASS / (CHARGE * CHARGE);

pub(crate) fn write(series: &SeriesWriter, plasma: &Plasma) -> Result<()> {
    let iteration = series.write_iteration(plasma.step, plasma.step as f64 * DT, DT)?;
    iteration.set_time_unit_si(1.0 / PLASMA_FREQUENCY)?;
    iteration.set_attribute("tileCrossings", plasma.crossings)?;
    write_fields(&iteration, plasma)?;
    write_refined_level(&iteration, plasma)?;
    write_particles(&iteration, plasma)?;
    iteration.close()
}

fn grid(spacing: f64) -> Grid {
    Grid::cartesian(["y", "x"]).spacing([spacing; 2]).unit_si(LENGTH)
}

fn write_fields(iteration: &IterationWriter, plasma: &Plasma) -> Result<()> {
    let rho = iteration.mesh("rho", &grid(DX), Unit::CHARGE_DENSITY)?.scalar(CELLS)?;
    rho.set_unit_si(CHARGE * DENSITY)?;
    rho.store_chunks(plasma.tiles.iter().map(|tile| (tile.corner, interior(&tile.rho))))?;

    let e = iteration.mesh("E", &grid(DX), Unit::ELECTRIC_FIELD)?;
    for (axis, name) in ["y", "x"].into_iter().enumerate() {
        let component = e.component(name, CELLS)?;
        component.set_unit_si(MASS * SPEED * PLASMA_FREQUENCY / CHARGE)?;
        component.store_chunks(plasma.tiles.iter().map(|tile| (tile.corner, interior(&tile.e[axis]))))?;
    }
    Ok(())
}

/// The level is as large as the whole box, and has values in its middle half only.
fn write_refined_level(iteration: &IterationWriter, plasma: &Plasma) -> Result<()> {
    let rho =
        iteration.mesh("rho_lvl1", &grid(DX / 2.0), Unit::CHARGE_DENSITY)?.scalar(CELLS.map(|n| 2 * n))?;
    rho.set_unit_si(CHARGE * DENSITY)?;
    rho.set_position([0.5, 0.5])?;
    for tile in plasma.tiles.iter().filter(|tile| (TILE..CELLS[1] - TILE).contains(&tile.corner[1])) {
        rho.store_chunk(tile.corner.map(|cell| 2 * cell), &tile.refined_rho())?;
    }
    Ok(())
}

pub(crate) fn write_particles(iteration: &IterationWriter, plasma: &Plasma) -> Result<()> {
    let electrons = iteration.species("electrons")?;
    electrons.constant("charge", -CHARGE)?;
    electrons.constant("mass", MASS)?;
    // The box is one metre deep.
    electrons.constant("weighting", WEIGHT * DENSITY * (DX * LENGTH).powi(2))?;
    for axis in ["y", "x"] {
        electrons.column::<f64>(&format!("position/{axis}"))?.set_unit_si(LENGTH)?;
        electrons.column::<f64>(&format!("momentum/{axis}"))?.set_unit_si(MASS * SPEED)?;
    }
    electrons.record("momentum")?.set_time_offset(-DT / 2.0)?;

    // Each tile adds its rows, with no offset and no total, and becomes a particle patch.
    for tile in &plasma.tiles {
        let column = |get: fn(&Particle) -> f64| tile.particles.iter().map(get).collect::<Vec<_>>();
        electrons.append(
            Rows::new()
                .column("id", &tile.particles.iter().map(|particle| particle.id).collect::<Vec<_>>())
                .column("position/y", &column(|particle| particle.position[0]))
                .column("position/x", &column(|particle| particle.position[1]))
                .column("momentum/y", &column(|particle| particle.velocity[0]))
                .column("momentum/x", &column(|particle| particle.velocity[1])),
        )?;
    }
    Ok(())
}
