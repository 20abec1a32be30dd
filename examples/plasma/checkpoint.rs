//! Saves the plasma and brings it back. The fields follow from the particles, so they are left out.

use openpmd::{Checkpoints, Restart, Result};

use crate::output;
use crate::physics::{DT, Particle, Plasma};
use crate::ranks::Ranks;

pub(crate) fn save(checkpoints: &Checkpoints, plasma: &Plasma) -> Result<()> {
    let checkpoint = checkpoints.begin(plasma.step, plasma.step as f64 * DT, DT)?;
    checkpoint.set_time_unit_si(1.0 / output::PLASMA_FREQUENCY)?;
    output::write_particles(&checkpoint, plasma)?;
    checkpoint.commit(&plasma.crossings, &plasma.pushes)
}

pub(crate) fn restore(restart: &Restart, ranks: &Ranks) -> Result<Plasma> {
    if ranks.is_first() {
        for skipped in restart.skipped() {
            eprintln!("warning: cannot restart from {skipped}");
        }
        eprintln!("restarting from step {}", restart.index());
    }
    let rows = restart.rows("electrons")?;
    let load = |path| rows.load::<f64>(path);
    let (y, x, vy, vx) = (load("position/y")?, load("position/x")?, load("momentum/y")?, load("momentum/x")?);
    let particle = |(row, id)| Particle { id, position: [y[row], x[row]], velocity: [vy[row], vx[row]] };
    let mut particles: Vec<_> = rows.load("id")?.into_iter().enumerate().map(particle).collect();

    // On another number of ranks, each has an even share of the rows, and no work of its own to count.
    let mut pushes = 0;
    if restart.writers() == ranks.count() {
        pushes = restart.rank_state()?;
    } else {
        particles = Particle::exchange(ranks, particles)?;
    }
    let plasma = Plasma::from_particles(ranks, restart.index(), particles)?;
    Ok(Plasma { crossings: restart.state()?, pushes, ..plasma })
}
