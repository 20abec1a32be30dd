//! Every element type, in every place that can hold one.

use openpmd::{
    Attribute, Complex, Datatype, Element, Error, Iteration, IterationWriter, LongDouble, Number, Result,
    Rows, Scalar, Unit, with_element,
};

use crate::Case;
use crate::format::{line, values};

/// Stores the values as a mesh, a column and attributes, and the first as a constant.
fn store<T: Element>(iteration: &IterationWriter, values: &[T]) -> Result<[Result<()>; 6]> {
    let name = T::DATATYPE.name();
    let mesh = iteration.mesh(name, &line(), Unit::NONE)?;
    Ok([
        mesh.component::<T>("stored", [values.len()]).and_then(|component| component.store(values)),
        mesh.constant("constant", values[0], [2]).map(drop),
        mesh.component::<T>("empty", [0]).map(drop),
        iteration.species(name)?.append(Rows::new().column("column", values)),
        iteration.set_attribute(&format!("one_{name}"), values[0]),
        iteration.set_attribute(&format!("many_{name}"), values),
    ])
}

/// Attributes compare type and bits, so a NaN equals itself and -0 differs from 0.
fn assert_stored<T: Element>(iteration: &Iteration, name: &str, stored: &[T]) -> Result<()> {
    let expected = Attribute::from(stored);
    let load = |path: String| {
        assert_eq!(iteration.component(&path)?.datatype(), T::DATATYPE, "{path}");
        values::<T>(iteration, &path).map(Attribute::from)
    };
    assert_eq!(load(format!("meshes/{name}/stored"))?, expected);
    assert_eq!(load(format!("meshes/{name}/constant"))?, [stored[0]; 2].into());
    assert_eq!(load(format!("meshes/{name}/empty"))?, stored[..0].into());
    assert_eq!(load(format!("particles/{name}/column"))?, expected);
    assert_eq!(iteration.attribute(&format!("one_{name}"))?.scalar(), Some(stored[0].into()));
    assert_eq!(iteration.attribute(&format!("many_{name}"))?, &expected);
    Ok(())
}

fn samples<T: Element>() -> Vec<T> {
    let integers = [100, 1, 0, -100, i128::from(i64::MIN), i128::from(u64::MAX)].map(Number::Integer);
    let numbers = [Number::Complex(1.5, -0.1), Number::Real(0.1)].into_iter().chain(integers);
    numbers.filter_map(|number| Scalar::from_number(T::DATATYPE, number)?.to()).collect()
}

pub fn every_type_is_carried_or_refused(case: &Case) -> Result<()> {
    let is_refused = |datatype| case.format.refused_types.contains(datatype);
    let iteration = case.round_trip(|iteration| {
        for datatype in Datatype::ALL {
            for result in with_element!(datatype, T => store(iteration, &samples::<T>()))? {
                if is_refused(datatype) {
                    assert_fails!(result, Error::Unsupported { .. } | Error::InvalidAttribute { .. });
                } else {
                    result?;
                }
            }
        }
        Ok(())
    })?;
    for datatype in Datatype::ALL {
        if is_refused(datatype) {
            assert_fails!(iteration.mesh(datatype.name()), Error::UnknownName { .. });
        } else if *datatype == Datatype::Char && case.format.merges_char {
            assert_stored(&iteration, datatype.name(), &samples::<i8>())?;
        } else {
            with_element!(datatype, T => assert_stored(&iteration, datatype.name(), &samples::<T>()))?;
        }
    }
    Ok(())
}

pub fn extreme_values_keep_their_bits(case: &Case) -> Result<()> {
    fn check<T: Element>(case: &Case, values: &[T]) -> Result<()> {
        if case.format.refused_types.contains(&T::DATATYPE) {
            return Ok(());
        }
        let case = case.with_threads(1);
        let iteration = case.round_trip(|iteration| store(iteration, values)?.into_iter().collect())?;
        assert_stored(&iteration, T::DATATYPE.name(), values)
    }
    check(case, &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 5e-324, f64::MAX, 0.1 + 0.2])?;
    check(case, &[-0.0, f32::NAN, 1e-45, f32::MIN])?;
    check(case, &[u64::MAX, (1 << 53) + 1])?;
    check(case, &[Complex::new(f64::NAN, -0.0), Complex::new(1.0, f64::INFINITY)])?;
    // A third, to all 64 bits of the mantissa, and a number beyond the range of f64.
    let long_double =
        |bits: u128| Scalar::from_bytes(Datatype::LongDouble, &bits.to_le_bytes()).to::<LongDouble>();
    check(
        case,
        &[0x3ffd_aaaa_aaaa_aaaa_aaab, 0x7000_8000_0000_0000_0001]
            .map(|bits| long_double(bits).expect("its type")),
    )
}
