//! A beam of electrons in a uniform field, of which each rank has its own.

use openpmd::{Grid, Result, Rows, SeriesWriter, Unit};

const PARTICLES: usize = 300_000;
const CELLS: usize = 1200;
const STEPS: u64 = 50;
const STEPS_PER_OUTPUT: u64 = 10;
const DT: f64 = 1e-12;
const FIELD: f64 = -1e5;
const CHARGE: f64 = -1.602_176_634e-19;
const MASS: f64 = 9.109_383_7e-31;

pub(crate) fn run(series: &SeriesWriter, rank: usize, ranks: usize) -> Result<()> {
    let own = |count: usize| count * rank / ranks..count * (rank + 1) / ranks;
    let ids: Vec<u64> = own(PARTICLES).map(|id| id as u64).collect();
    let mut z: Vec<f64> = ids.iter().map(|&id| 1e-9 * id as f64).collect();
    let mut momenta = vec![0.0; ids.len()];
    let (field, grid) = (vec![FIELD; own(CELLS).len()], Grid::cartesian(["z"]).spacing([1e-6]));
    for step in 1..=STEPS {
        for (z, momentum) in z.iter_mut().zip(&mut momenta) {
            *momentum += CHARGE * FIELD * DT;
            *z += *momentum / MASS * DT;
        }
        if step.is_multiple_of(STEPS_PER_OUTPUT) {
            let iteration = series.write_iteration(step, step as f64 * DT, DT)?;
            let ez = iteration.mesh("E", &grid, Unit::ELECTRIC_FIELD)?.component("z", [CELLS])?;
            ez.store_chunk([own(CELLS).start], &field)?;
            let rows = Rows::new().column("id", &ids).column("position/z", &z).column("momentum/z", &momenta);
            iteration.species("electrons")?.append(rows)?;
            iteration.close()?;
        }
    }
    Ok(())
}
