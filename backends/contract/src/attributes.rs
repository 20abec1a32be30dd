//! Standard and free attributes.

use openpmd::{Attribute, Error, Object, ObjectWriter, Result, Rows, Unit};

use crate::Case;
use crate::format::{assert_marked, line, mark};

pub fn defaults_make_a_valid_series(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| mark(iteration, 1))?;
    let series = case.open()?;
    assert_eq!((series.openpmd_version(), series.encoding()), ("1.1.0", case.encoding));
    assert_eq!(series.attribute("openPMDextension")?, &Attribute::from(0u32));
    assert_eq!((series.text("basePath")?, series.text("meshesPath")?), ("/data/%T/", "meshes/"));
    assert_eq!((series.software(), series.author()), (Some("openpmd"), None));
    assert_eq!(series.date().map(str::len), Some("2000-01-01 00:00:00 +0000".len()));
    assert_eq!(series.skipped(), []);
    assert_eq!((iteration.time()?, iteration.dt()?, iteration.number("timeUnitSI")?), (0.5, 0.25, 1.0));
    assert!(iteration.particles_group()?.is_some());
    let mesh = iteration.mesh("mark")?;
    assert_eq!((mesh.grid()?, mesh.unit()?, mesh.text("dataOrder")?), (line(), Unit::NONE, "C"));
    assert_eq!((mesh.number("timeOffset")?, mesh.number("unitSI")?), (0.0, 1.0));
    assert_eq!(mesh.scalar()?.position()?, [0.0]);
    Ok(())
}

pub fn every_object_takes_attributes(case: &Case) -> Result<()> {
    let series = case.create()?;
    series.set_author("A. Uthor")?;
    series.set_software("code", "2.0")?;
    series.set_extensions(1)?;
    let iteration = series.write_iteration(3, 1.0, 1.0)?;
    iteration.set_time_unit_si(1e-15)?;
    let mesh = iteration.mesh("E", &line(), Unit::ELECTRIC_FIELD)?;
    mesh.set_time_offset(-0.5)?;
    let (stored, constant) = (mesh.component::<f32>("x", [1])?, mesh.constant("y", 2.0, [1])?);
    stored.store(&[1.0])?;
    let species = iteration.species("ions")?;
    species.append(Rows::new().column("velocity/x", &[1.0]))?;
    let record = species.record("velocity")?;
    record.set_unit(Unit::VELOCITY)?;
    record.set_weighting(true, 0.5)?;
    let groups = [iteration.meshes_group()?, iteration.particles_group()?];
    let writers: [&ObjectWriter; 8] =
        [&iteration, &groups[0], &groups[1], &mesh, &stored, &constant, &species, &record];
    for (number, writer) in (0i32..).zip(writers) {
        writer.set_attribute("tag", -1)?;
        writer.set_attribute("tag", number)?;
    }
    iteration.close()?;
    series.close()?;

    let series = case.open()?;
    assert_eq!((series.author(), series.software_version()), (Some("A. Uthor"), Some("2.0")));
    assert_eq!(series.extensions(), ["ED-PIC"]);
    let iteration = series.iteration(3)?;
    let (mesh, species) = (iteration.mesh("E")?, iteration.species("ions")?);
    let record = species.record("velocity")?;
    let groups = [iteration.meshes_group()?.expect("meshes"), iteration.particles_group()?.expect("species")];
    let (stored, constant) = (mesh.component("x")?, mesh.component("y")?);
    let objects: [&Object; 8] =
        [&iteration, &groups[0], &groups[1], &mesh, &stored, &constant, &species, &record];
    for (number, object) in (0i32..).zip(objects) {
        assert_eq!(object.attribute("tag")?, &Attribute::from(number), "{object:?}");
    }
    assert_eq!((iteration.time_unit_si()?, mesh.time_offset()?), (1e-15, -0.5));
    assert_eq!((mesh.unit()?, record.unit()?), (Unit::ELECTRIC_FIELD, Unit::VELOCITY));
    assert_eq!((record.number("macroWeighted")?, record.number("weightingPower")?), (1u32, 0.5));
    Ok(())
}

pub fn text_stays_as_it_is(case: &Case) -> Result<()> {
    let long = "long ".repeat(5000);
    let texts = ["", " padded ", "Größe 粒子 🎇", "two\r\nlines\t\"quoted\" \\", "NaN", "1", &long];
    let name = |number: usize| format!("größe [{number}].x");
    let iteration = case.round_trip(|iteration| {
        for (number, text) in texts.iter().enumerate() {
            iteration.set_attribute(&name(number), *text)?;
        }
        iteration.set_attribute("list", texts)?;
        iteration.species("He³ ions+")?.append(Rows::new().column("id", &[4u64]))
    })?;
    for (number, text) in texts.iter().enumerate() {
        assert_eq!(iteration.text(&name(number))?, *text);
    }
    assert_eq!(iteration.texts("list")?, texts);
    assert_eq!(iteration.species("He³ ions+")?.particle_count()?, 1);
    assert_fails!(iteration.number::<f64>("list"), Error::InvalidAttribute { .. });
    Ok(())
}

pub fn empty_lists_are_kept_or_refused(case: &Case) -> Result<()> {
    let mut lists = vec![("texts", Attribute::Texts(Vec::new())), ("numbers", Vec::<f32>::new().into())];
    let iteration = case.round_trip(|iteration| {
        lists.retain(|(name, list)| iteration.set_attribute(name, list.clone()).is_ok());
        mark(iteration, 1)
    })?;
    for (name, list) in lists {
        assert_eq!(iteration.attribute(name)?, &list);
    }
    assert_marked(&iteration, 1)
}

pub fn attributes_belong_to_their_iteration(case: &Case) -> Result<()> {
    let lists = [Some(vec![1.0, 2.0]), None, Some(vec![3.0]), Some(vec![3.0]), Some(vec![4.0; 9])];
    let series = case.create()?;
    for (index, list) in (0..).zip(&lists) {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        list.iter().try_for_each(|list| iteration.set_attribute("list", list.as_slice()))?;
        iteration.close()?;
    }
    series.close()?;
    for (iteration, list) in case.open()?.iterations().rev().zip(lists.iter().rev()) {
        assert_eq!(&iteration?.numbers::<f64>("list").ok(), list);
    }
    Ok(())
}

pub fn groups_can_be_renamed(case: &Case) -> Result<()> {
    let series = case.create()?;
    series.set_attribute("openPMD", "1.0.0")?;
    series.set_meshes_path("fields")?;
    // Meshes would be taken for species, and the reverse.
    assert_fails!(series.set_particles_path("fields"), Error::InvalidAttribute { .. });
    assert_fails!(series.set_particles_path("fields/beams"), Error::InvalidAttribute { .. });
    series.set_particles_path("matter/beams/")?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    assert_fails!(series.set_meshes_path("other"), Error::InvalidAttribute { .. });
    mark(&iteration, 5)?;
    iteration.species("ions")?.append(Rows::new().column("id", &[1u64]))?;
    iteration.close()?;
    series.close()?;

    let series = case.open()?;
    assert_eq!(series.openpmd_version(), "1.0.0");
    let iteration = series.iteration(0)?;
    assert_eq!(iteration.child_names()?, ["fields", "matter"]);
    assert_eq!(iteration.species_names()?, ["ions"]);
    assert_marked(&iteration, 5)
}

/// A change to the series' attributes is stored or reported, never dropped in silence.
pub fn late_changes_are_reported(case: &Case) -> Result<()> {
    let series = case.create()?;
    for (index, author) in [(0, "first"), (1, "second, and longer")] {
        series.set_author(author)?;
        series.write_iteration(index, 0.0, 1.0)?.close()?;
    }
    series.set_author("late")?;
    let expected = if series.close().is_ok() { "late" } else { "second, and longer" };
    assert_eq!(case.open()?.author(), Some(expected));

    let series = case.append()?;
    series.set_author("appended")?;
    let expected = if series.close().is_ok() { "appended" } else { expected };
    let series = case.open()?;
    assert_eq!((series.author(), series.indices()), (Some(expected), &[0, 1][..]));
    Ok(())
}
