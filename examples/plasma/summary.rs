//! Reads the series back, as an analyst would.

use openpmd::{Iteration, Result, Series};

use crate::output::EPSILON_0;
use crate::physics::Plasma;

pub(crate) fn print(series: &Series, plasma: &Plasma) -> Result<()> {
    println!("{}", series.location().display());
    println!("iteration  time/ns  field energy/(J/m)  kinetic/(J/m)  electrons  patches  level 1 written");
    for iteration in series.iterations() {
        let iteration = iteration?;
        let electrons = iteration.species("electrons")?;
        let patches = electrons.patches()?.map_or(Ok(Vec::new()), |patches| patches.rows())?;
        let level = iteration.component("meshes/rho_lvl1")?.load_chunk_masked(.., f64::NAN)?;
        let written = level.iter().filter(|value| !value.is_nan()).count();
        println!(
            "{:9}  {:7.2}  {:18.3e}  {:13.3e}  {:9}  {:7}  {written:7} of {}",
            iteration.index(),
            iteration.time()? * iteration.time_unit_si()? * 1e9,
            field_energy(&iteration)?,
            kinetic_energy(&iteration)?,
            electrons.particle_count()?,
            patches.len(),
            level.len(),
        );
    }
    println!("{} pushes on rank 0, and {} crossings between tiles", plasma.pushes, plasma.crossings);
    Ok(())
}

fn field_energy(iteration: &Iteration) -> Result<f64> {
    let e = iteration.mesh("E")?;
    let grid = e.grid()?;
    let cell: f64 = grid.spacing.iter().zip(&grid.unit_si).map(|(spacing, unit)| spacing * unit).product();
    let squares =
        e.components()?.into_iter().map(|component| Ok(component.in_si()?.load::<f64>()?.pow2().sum()));
    Ok(EPSILON_0 / 2.0 * cell * squares.sum::<Result<f64>>()?)
}

fn kinetic_energy(iteration: &Iteration) -> Result<f64> {
    let electrons = iteration.species("electrons")?;
    let load = |path| electrons.component(path)?.in_si()?.load::<f64>();
    let squares = load("momentum/x")?.pow2() + load("momentum/y")?.pow2();
    Ok((squares * load("weighting")? / load("mass")?).sum() / 2.0)
}
