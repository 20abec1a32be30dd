//! Joined rows and their patches.

use openpmd::ndarray::{array, s};
use openpmd::{Datatype, JOINED, Result, Rows, Unit};

use crate::Case;
use crate::format::values;

pub fn rows_keep_their_order(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let electrons = iteration.species("electrons")?;
        electrons.constant("charge", -1.5)?;
        electrons.append(Rows::new().column("position/x", &[0.3, 0.1]).column("id", &[30u64, 10]))?;
        iteration.species("ions")?.append(Rows::new().column("id", &[1u8]))?;
        electrons.append(Rows::new().column::<f64>("position/x", &[]).column::<u64>("id", &[]))?;
        let structs = array![[0.4, 9.0], [0.2, 9.0]];
        electrons
            .append(Rows::new().column("id", &[20u64, 40]).column("position/x", structs.slice(s![..;-1, 0])))
    })?;
    let electrons = iteration.species("electrons")?;
    assert_eq!(electrons.record_names()?, ["charge", "id", "position", "positionOffset"]);
    assert_eq!((electrons.particle_count()?, electrons.record("charge")?.unit()?), (4, Unit::CHARGE));
    assert_eq!(values::<u64>(&iteration, "particles/electrons/id")?, [30, 10, 20, 40]);
    assert_eq!(values::<f64>(&iteration, "particles/electrons/position/x")?, [0.3, 0.1, 0.2, 0.4]);
    assert_eq!(values::<f64>(&iteration, "particles/electrons/positionOffset/x")?, [0.0; 4]);
    assert_eq!(values::<f64>(&iteration, "particles/electrons/charge")?, [-1.5; 4]);
    assert_eq!(electrons.patches()?.expect("patches").rows()?, [0..2, 2..4]);
    Ok(())
}

pub fn no_particles_is_ordinary(case: &Case) -> Result<()> {
    let counts = [0, 3, 0, 1];
    let series = case.create()?;
    for (index, count) in (0..).zip(counts) {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        iteration.species("bare")?;
        let beam = iteration.species("beam")?;
        beam.constant("mass", 2.0)?;
        beam.append(Rows::new().column("position/x", &vec![1f32; count]).column("id", &vec![index; count]))?;
        iteration.close()?;
    }
    series.close()?;
    for (index, count) in (0..).zip(counts) {
        let iteration = case.open()?.iteration(index)?;
        let beam = iteration.species("beam")?;
        assert_eq!((beam.particle_count()?, iteration.species("bare")?.particle_count()?), (count, 0));
        assert_eq!(beam.component("position/x")?.datatype(), Datatype::F32);
        assert_eq!(values::<u64>(&iteration, "particles/beam/id")?, vec![index; count]);
        assert_eq!(values::<f64>(&iteration, "particles/beam/mass")?, vec![2.0; count]);
        let patches = beam.patches()?.map(|patches| patches.rows()).transpose()?.unwrap_or_default();
        assert_eq!(patches.into_iter().flatten().count(), count);
    }
    Ok(())
}

pub fn columns_join_singly(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let ions = iteration.species("ions")?;
        let (id, spin) = (ions.column::<u64>("id")?, ions.component::<i8>("spin", [JOINED, 2])?);
        id.append(&[1, 2])?;
        id.append(&[3])?;
        spin.append(&array![[1, -1], [2, -2]])?;
        spin.append(&array![[3, -3]])?;
        ions.component::<f32>("weighting", [3])?.store_chunks([([1], &[2.0, 3.0][..]), ([0], &[1.0])])
    })?;
    assert_eq!(values::<u64>(&iteration, "particles/ions/id")?, [1, 2, 3]);
    assert_eq!(values::<i8>(&iteration, "particles/ions/spin")?, [1, -1, 2, -2, 3, -3]);
    assert_eq!(values::<f32>(&iteration, "particles/ions/weighting")?, [1.0, 2.0, 3.0]);
    Ok(())
}

/// The box is half-open and holds `position + positionOffset`, whose units and types may differ.
pub fn patches_bound_their_particles(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let ions = iteration.species("ions")?;
        for block in 1..=20 {
            let phases = (0..block).map(|row| f64::from(block * 31 + row * 17).sin());
            let x: Vec<f64> = phases.clone().map(|phase| phase * 1e-3).collect();
            let y: Vec<f32> = phases.map(|phase| phase as f32 + 100.0).collect();
            let cells: Vec<i32> = (0..block).map(|row| 1000 * block - 7000 + row % 2).collect();
            let rows = Rows::new().column("position/x", &x).column("position/y", &y).column("position/z", &x);
            ions.append(rows.column("positionOffset/y", &cells))?;
        }
        ions.column::<f32>("position/y")?.set_unit_si(0.25)?;
        ions.column::<i32>("positionOffset/y")?.set_unit_si(4.0)?;
        ions.constant("positionOffset/z", -0.3).map(drop)
    })?;
    let ions = iteration.species("ions")?;
    let rows = ions.patches()?.expect("patches").rows()?;
    assert!(rows.iter().map(ExactSizeIterator::len).eq(1..=20) && rows.iter().cloned().flatten().eq(0..210));
    for (axis, widest) in [("x", 2.1e-3), ("y", 4.6), ("z", 2.1e-3)] {
        let load = |record| ions.component(&format!("{record}/{axis}"))?.in_si()?.load::<f64>();
        let positions = load("position")? + load("positionOffset")?;
        let (starts, extents) = (load("particlePatches/offset")?, load("particlePatches/extent")?);
        for (patch, rows) in rows.iter().enumerate() {
            let interval = starts[patch]..starts[patch] + extents[patch];
            assert!(rows.clone().all(|row| interval.contains(&positions[row])), "{axis}, patch {patch}");
            assert!(extents[patch] < widest, "{axis}, patch {patch} is {} wide", extents[patch]);
        }
    }
    Ok(())
}

pub fn own_patches_are_kept(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let ions = iteration.species("ions")?;
        ions.append(Rows::new().column("position/x", &[1.0, 2.0, 3.0]))?;
        ions.component::<u64>("particlePatches/numParticles", [2])?.store(&[1, 2])?;
        ions.component::<u64>("particlePatches/numParticlesOffset", [2])?.store(&[0, 1])?;
        ions.component::<f64>("particlePatches/offset/x", [2])?.store(&[0.0, 2.0])?;
        ions.component::<f64>("particlePatches/extent/x", [2])?.store(&[2.0, 2.0])
    })?;
    assert_eq!(iteration.species("ions")?.patches()?.expect("patches").rows()?, [0..1, 1..3]);
    assert_eq!(values::<f64>(&iteration, "particles/ions/particlePatches/offset/x")?, [0.0, 2.0]);
    Ok(())
}
