//! Each mistake of a writer gets a typed error, and loses nothing.

use openpmd::ndarray::array;
use openpmd::{DataOrder, Error, Grid, JOINED, Result, Rows, Unit};

use crate::Case;
use crate::format::{assert_marked, line, mark, plane, values};

pub fn bad_stores_change_nothing(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let mesh = iteration.mesh("E", &plane(), Unit::NONE)?;
        let (x, bad) = (mesh.component::<i32>("x", [2, 2])?, array![[9, 9]]);
        x.store_chunk([0, 0], &array![[1, 2]])?;
        assert_fails!(x.store_chunk([0, 1], &bad), Error::OutOfBounds { .. });
        assert_fails!(x.store_chunk([0, usize::MAX], &bad), Error::OutOfBounds { .. });
        assert_fails!(x.store_chunks([([0, 0], &bad), ([2, 0], &bad)]), Error::OutOfBounds { .. });
        assert_fails!(x.store_chunk([0], &bad), Error::WrongRank { .. });
        assert_fails!(x.store(&[9; 4]), Error::WrongRank { .. });
        assert_fails!(x.store(&bad), Error::WrongShape { .. });
        assert_fails!(x.append(&bad), Error::InvalidUse { .. });
        assert_fails!(mesh.constant("y", 0, [1, 2])?.store(&bad), Error::InvalidUse { .. });
        x.store_chunk([1, 1], &array![[4]])
    })?;
    assert_eq!(
        iteration.component("meshes/E/x")?.load_chunk_masked(.., 0)?,
        array![[1, 2], [0, 4]].into_dyn()
    );
    Ok(())
}

pub fn bad_rows_change_nothing(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        let ions = iteration.species("ions")?;
        let (id, x) = (|ids| Rows::new().column::<u64>("id", ids), "position/x");
        // A first append that is refused does not fix the columns either.
        assert_fails!(ions.append(id(&[9][..]).column("other", &[9.0, 9.0])), Error::UnequalColumns { .. });
        assert_fails!(
            ions.append(id(&[9]).column("other", &[9.0]).column("a b", &[9.0])),
            Error::IllegalName { .. }
        );
        assert_fails!(ions.append(id(&[9]).column("id", &[9u64])), Error::IllegalName { .. });
        assert_fails!(
            ions.component::<f64>("particlePatches/offset/x", [1, JOINED]),
            Error::InvalidUse { .. }
        );
        ions.append(id(&[1]).column(x, &[1.0]))?;
        assert_fails!(ions.append(id(&[9, 9]).column(x, &[9.0])), Error::UnequalColumns { .. });
        assert_fails!(ions.append(id(&[9])), Error::ChangedColumns { .. });
        assert_fails!(ions.append(id(&[9]).column("id", &[9u64])), Error::ChangedColumns { .. });
        assert_fails!(
            ions.append(id(&[9]).column(x, &[9.0]).column("more", &[9.0])),
            Error::ChangedColumns { .. }
        );
        assert_fails!(ions.append(id(&[9]).column(x, &[9f32])), Error::WrongType { .. });
        ions.append(id(&[2]).column(x, &[2.0]))
    })?;
    let ions = iteration.species("ions")?;
    assert_eq!(ions.record_names()?, ["id", "position", "positionOffset"]);
    assert_eq!(values::<u64>(&iteration, "particles/ions/id")?, [1, 2]);
    assert_eq!(values::<f64>(&iteration, "particles/ions/position/x")?, [1.0, 2.0]);
    assert_eq!(ions.patches()?.expect("patches").rows()?, [0..1, 1..2]);
    Ok(())
}

pub fn misaligned_records_can_be_mended(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        iteration.species("fine")?.append(Rows::new().column("position/x", &[1.0]))?;
        let ions = iteration.species("ions")?;
        ions.append(Rows::new().column("id", &[1u64, 2]))?;
        let weighting = ions.column::<f64>("weighting")?;
        assert_fails!(iteration.close(), Error::Misaligned { .. });
        iteration.species("fine")?.append(Rows::new().column("position/x", &[2.0]))?;
        weighting.append(&[0.1, 0.2])
    })?;
    assert_eq!(values::<f64>(&iteration, "particles/ions/weighting")?, [0.1, 0.2]);
    assert_eq!(iteration.species("fine")?.patches()?.expect("patches").rows()?, [0..1, 1..2]);

    // Equal totals in different blocks would not line up once several ranks write.
    let series = case.append()?;
    let iteration = series.write_iteration(8, 0.0, 1.0)?;
    let ions = iteration.species("ions")?;
    ions.column::<u64>("id")?.append(&[1, 2])?;
    [0.1, 0.2].into_iter().try_for_each(|value| ions.column::<f64>("weighting")?.append(&[value]))?;
    assert_fails!(iteration.close(), Error::Misaligned { .. });
    Ok(())
}

pub fn bad_declarations_change_nothing(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        mark(iteration, 1)?;
        let mesh = iteration.mesh("mark", &line(), Unit::NONE)?;
        for name in ["", "a/b", "a b", "é", ".."] {
            assert_fails!(iteration.mesh(name, &line(), Unit::NONE), Error::IllegalName { .. });
            assert_fails!(mesh.component::<f64>(name, [1]), Error::IllegalName { .. });
        }
        for name in ["", "a/b", ".", "a\nb"] {
            assert_fails!(iteration.species(name), Error::IllegalName { .. });
            assert_fails!(iteration.set_attribute(name, 1), Error::IllegalName { .. });
        }
        assert_fails!(mesh.scalar::<f64>([2]), Error::WrongType { .. });
        assert_fails!(mesh.scalar::<u64>([3]), Error::AlreadyExists { .. });
        assert_fails!(mesh.scalar::<u64>([2, 2]), Error::WrongRank { .. });
        assert_fails!(mesh.component::<u64>("x", [2]), Error::InvalidUse { .. });
        assert_fails!(iteration.mesh("mark", &line(), Unit::MASS), Error::AlreadyExists { .. });
        assert_fails!(
            iteration.mesh("huge", &plane(), Unit::NONE)?.scalar::<f64>([1 << 40, 1 << 40]),
            Error::InvalidUse { .. }
        );
        for grid in [plane().spacing([1.0]), Grid::theta_mode(1, ["r", "z"]).data_order(DataOrder::F)] {
            assert_fails!(iteration.mesh("bad", &grid, Unit::NONE), Error::InvalidAttribute { .. });
        }
        Ok(())
    })?;
    assert_eq!((iteration.mesh_names()?, iteration.species_names()?), (vec!["mark".into()], vec![]));
    assert_marked(&iteration, 1)
}

pub fn layout_attributes_are_protected(case: &Case) -> Result<()> {
    let iteration = case.round_trip(|iteration| {
        mark(iteration, 1)?;
        let mesh = iteration.mesh("mark", &line(), Unit::NONE)?;
        let spoilers = [
            mesh.set_attribute("shape", [5u64]),
            mesh.set_attribute("dataOrder", "F"),
            mesh.set_attribute("unitDimension", [1.0]),
            mesh.set_attribute("position", [0.0, 0.0]),
            mesh.set_attribute("unitSI", [1.0, 2.0]),
            mesh.set_attribute("comment", "cut\0short"),
            iteration.set_attribute("time", "noon"),
            iteration.set_attribute("dt", Vec::<f64>::new()),
        ];
        for result in spoilers {
            assert_fails!(result, Error::InvalidAttribute { .. });
        }
        Ok(())
    })?;
    assert_eq!((iteration.mesh("mark")?.grid()?, iteration.time()?), (line(), 0.5));
    assert_fails!(case.append()?.set_attribute("basePath", "/other/%T/"), Error::InvalidAttribute { .. });
    assert_marked(&iteration, 1)
}

pub fn closed_handles_refuse(case: &Case) -> Result<()> {
    let iteration = case.create()?.write_iteration(0, 0.0, 1.0)?;
    mark(&iteration, 1)?;
    let kept = iteration.mesh("mark", &line(), Unit::NONE)?.scalar::<u64>([2])?;
    iteration.close()?;
    assert_fails!(kept.store(&[9, 9]), Error::Closed { .. });
    assert_fails!(kept.set_unit_si(2.0), Error::Closed { .. });
    assert_fails!(iteration.species("late"), Error::Closed { .. });
    assert_fails!(iteration.close(), Error::Closed { .. });
    drop((kept, iteration));
    assert_marked(&case.open()?.iteration(0)?, 1)
}

/// A format whose steps share names may refuse the change, but at the call, while the iteration can be saved.
pub fn a_change_of_type_loses_nothing(case: &Case) -> Result<()> {
    case.round_trip(|iteration| {
        let mesh = iteration.mesh("E", &line(), Unit::NONE)?;
        mesh.component::<f64>("x", [1])?.store(&[1.0])?;
        mesh.constant("y", 1i32, [1])?;
        mesh.constant("z", 1i32, [1])?;
        iteration.set_attribute("note", 1)
    })?;
    let series = case.append()?;
    let iteration = series.write_iteration(8, 0.0, 1.0)?;
    mark(&iteration, 8)?;
    let mesh = iteration.mesh("E", &line(), Unit::NONE)?;
    let stored = mesh.component::<f32>("x", [1]).and_then(|x| x.store(&[0.5]));
    let (fraction, whole) = (mesh.constant("y", 0.5f32, [1]), mesh.constant("z", 2f32, [1]));
    let note = iteration.set_attribute("note", "text");
    let accepted = [stored.is_ok(), fraction.is_ok(), whole.is_ok(), note.is_ok()];
    assert!(case.encoding == openpmd::Encoding::VariableBased || accepted == [true; 4]);
    iteration.close()?;
    series.close()?;

    let series = case.open()?;
    assert_eq!(values::<f64>(&series.iteration(7)?, "meshes/E/x")?, [1.0]);
    let iteration = series.iteration(8)?;
    for ((name, value), accepted) in [("x", 0.5), ("y", 0.5), ("z", 2.0)].into_iter().zip(accepted) {
        let found = values::<f32>(&iteration, &format!("meshes/E/{name}"));
        assert_eq!(found.ok(), accepted.then(|| vec![value]), "{name}");
    }
    assert_eq!(iteration.text("note").ok(), accepted[3].then_some("text"));
    assert_marked(&iteration, 8)
}
