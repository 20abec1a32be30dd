//! Converting packed values to another element type.

use crate::{Datatype, Element, Scalar, with_element};

/// Converts and scales packed values. On failure it gives the first value that does not fit.
pub(super) type Converter = fn(from: &[u8], to: &mut [u8], scale: f64) -> Result<(), Scalar>;

/// None if the stored bytes are the result already.
pub(super) fn converter(from: Datatype, to: Datatype, scale: f64) -> Option<Converter> {
    // A file may hold any byte for a bool, and Rust allows two.
    let needed = scale != 1.0 || !from.is_stored_like(to) || to == Datatype::Bool;
    needed.then(|| with_element!(from, F => with_element!(to, T => convert::<F, T> as Converter)))
}

fn convert<F: Element, T: Element>(from: &[u8], to: &mut [u8], scale: f64) -> Result<(), Scalar> {
    let one = |bytes: &[u8]| {
        let number = F::from_bytes(bytes).to_number();
        T::from_number(if scale == 1.0 { number } else { number.times(scale) })
    };
    // No early exit, so that the loop can use vector instructions.
    let mut all_fit = true;
    for (from, to) in from.chunks_exact(size_of::<F>()).zip(to.chunks_exact_mut(size_of::<T>())) {
        let value = one(from);
        all_fit &= value.is_some();
        to.copy_from_slice(bytemuck::bytes_of(&value.unwrap_or_else(T::zeroed)));
    }
    let misfit = || from.chunks_exact(size_of::<F>()).find(|bytes| one(bytes).is_none());
    (!all_fit).then(misfit).flatten().map_or(Ok(()), |bytes| Err(F::from_bytes(bytes).into()))
}
