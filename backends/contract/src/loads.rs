//! Plain, masked and converting loads.

use openpmd::ndarray::{Array2, array};
use openpmd::{Complex, Datatype, Error, Iteration, Region, Result, Rows, Unit};

use crate::Case;
use crate::format::{line, plane};

/// `E/x` is 3 by 3, with values in its upper right 2 by 2 cells.
fn sample(case: &Case) -> Result<Iteration> {
    case.round_trip(|iteration| {
        let mesh = iteration.mesh("E", &plane(), Unit::NONE)?;
        let x = mesh.component::<f64>("x", [3, 3])?;
        x.store_chunk([0, 1], &array![[0.0, 2.0], [-3.0, 400.0]])?;
        x.set_unit_si(0.5)?;
        mesh.component::<f64>("unwritten", [3, 3])?;
        mesh.constant("constant", 300i32, [3, 3])?.set_unit_si(0.125)?;
        iteration.mesh("odd", &line(), Unit::NONE)?.scalar::<f64>([3])?.store(&[0.5, f64::NAN, 1e300])?;
        iteration.species("ions")?.append(Rows::new().column("id", &[u64::MAX]))
    })
}

pub fn holes_are_never_invented(case: &Case) -> Result<()> {
    let iteration = sample(case)?;
    let x = iteration.component("meshes/E/x")?;
    assert_fails!(x.load::<f64>(), error @ Error::Unwritten { cells: 5, .. } if error.to_string().contains("masked"));
    assert_fails!(
        x.load_chunk_into([0..1, 0..2], &mut array![[9.0, 9.0]]),
        Error::Unwritten { cells: 1, .. }
    );
    assert_eq!(x.load_chunk::<f64>([0..2, 1..3])?, array![[0.0, 2.0], [-3.0, 400.0]].into_dyn());
    assert_eq!(x.load_chunk::<f64>([2..2, 0..3])?.shape(), [0, 3]);
    for fill in [f64::NAN, 0.0, -0.0, 7.0] {
        let expected = array![[fill, 0.0, 2.0], [fill, -3.0, 400.0], [fill, fill, fill]];
        assert_eq!(x.load_chunk_masked(.., fill)?.mapv(f64::to_bits), expected.mapv(f64::to_bits).into_dyn());
    }
    assert_eq!(
        x.validity_mask([0..3, 0..2])?,
        array![[false, true], [false, true], [false, false]].into_dyn()
    );
    assert_eq!(x.holes(..)?.iter().map(Region::volume).sum::<usize>(), 5);
    let mut target = array![[8.0, 8.0], [9.0, 9.0]];
    x.load_written_into([1..3, 0..2], &mut target)?;
    assert_eq!(target, array![[8.0, -3.0], [9.0, 9.0]]);

    let unwritten = iteration.component("meshes/E/unwritten")?;
    assert_eq!((unwritten.shape(), unwritten.available_chunks()), (&[3, 3][..], vec![]));
    assert_fails!(unwritten.load::<f64>(), Error::Unwritten { cells: 9, .. });
    // A NaN that was stored is no hole.
    assert_eq!(iteration.component("meshes/odd")?.holes(..)?, []);
    Ok(())
}

pub fn conversion_is_on_request(case: &Case) -> Result<()> {
    let iteration = sample(case)?;
    let (x, constant) = (iteration.component("meshes/E/x")?, iteration.component("meshes/E/constant")?);
    assert_fails!(
        x.load_chunk_masked(.., 0f32),
        Error::WrongType { expected: Datatype::F64, found: Datatype::F32, .. }
    );
    assert_fails!(constant.load::<f64>(), Error::WrongType { .. });
    let (x, constant) = (x.converted(), constant.converted());
    assert_eq!(x.load_chunk_masked([1..2, 0..3], 9i16)?, array![[9, -3, 400]].into_dyn());
    assert_eq!(x.load_chunk::<Complex<f32>>([0..1, 2..3])?[[0, 0]], Complex::new(2.0, 0.0));
    assert_eq!(constant.load::<f32>()?, Array2::from_elem((3, 3), 300.0).into_dyn());
    assert_fails!(x.load_chunk::<u32>([1..2, 1..2]), Error::Unrepresentable { .. });
    assert_fails!(x.load_chunk::<i8>([1..2, 2..3]), Error::Unrepresentable { .. });
    assert_fails!(constant.load::<u8>(), Error::Unrepresentable { .. });
    let odd = iteration.component("meshes/odd")?.converted();
    for cell in 0..3 {
        assert_fails!(odd.load_chunk::<i64>(cell..cell + 1), Error::Unrepresentable { .. });
    }
    assert_fails!(odd.load::<f32>(), Error::Unrepresentable { .. });
    assert_fails!(
        iteration.component("particles/ions/id")?.converted().load::<i64>(),
        Error::Unrepresentable { .. }
    );
    Ok(())
}

pub fn si_scales_values_but_not_fills(case: &Case) -> Result<()> {
    let iteration = sample(case)?;
    let x = iteration.component("meshes/E/x")?.in_si()?;
    assert_eq!(x.load_chunk_masked([1..2, 0..3], 9f64)?, array![[9.0, -1.5, 200.0]].into_dyn());
    assert_eq!(x.converted().in_si()?.load_chunk::<f32>([1..2, 2..3])?[[0, 0]], 200.0);
    assert_eq!(iteration.component("meshes/E/constant")?.in_si()?.load::<f64>()?[[2, 2]], 37.5);
    Ok(())
}

pub fn bad_requests_are_refused(case: &Case) -> Result<()> {
    let iteration = sample(case)?;
    for path in ["meshes/E/x", "meshes/E/constant"] {
        let component = iteration.component(path)?.converted();
        assert_fails!(component.load_chunk::<f64>([0..1, 1..4]), Error::OutOfBounds { .. });
        assert_fails!(
            component.validity_mask(Region::new(&[usize::MAX, 0], &[2, 1])),
            Error::OutOfBounds { .. }
        );
        assert_fails!(component.load_chunk::<f64>(0..1), Error::WrongRank { expected: 2, found: 1, .. });
        assert_fails!(
            component.load_chunk_into([0..1, 1..3], &mut array![[0.0], [0.0]]),
            Error::WrongShape { .. }
        );
    }
    assert_fails!(iteration.mesh("E")?.scalar(), Error::InvalidUse { .. });
    Ok(())
}

pub fn unknown_names_list_the_known(case: &Case) -> Result<()> {
    let iteration = sample(case)?;
    assert_fails!(case.open()?.iteration(8), Error::UnknownName { known, .. } if known == ["7"]);
    assert_fails!(iteration.mesh("e"), Error::UnknownName { known, .. } if known == ["E", "odd"]);
    assert_fails!(iteration.species("ion"), Error::UnknownName { known, .. } if known == ["ions"]);
    assert_fails!(iteration.component("particles/ions/ID"), Error::UnknownName { known, .. } if known == ["id"]);
    assert_fails!(iteration.component("meshes/E/y"), error if error.to_string().contains("constant, unwritten, x"));
    assert_fails!(iteration.attribute("Time"), Error::UnknownName { known, .. } if known.contains(&"time".into()));
    Ok(())
}
