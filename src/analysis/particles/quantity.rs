//! A column as a query sees it: one stored component, or a sum of scaled ones.

use std::ops::Range;

use openpmd_core::engine::Buffer;

use super::Skipping;
use super::runs::{Zone, meeting, shared};
use super::source::Source;
use crate::standard::names;
use crate::{Complex, Datatype, Element, Error, Number, ParticleSpecies, Result, Scalar, with_element};

pub(super) struct Quantity {
    pub(super) name: String,
    pub(super) datatype: Datatype,
    /// The axis, if this is an absolute position in metres.
    pub(super) axis: Option<String>,
    main: Term,
    offset: Option<Term>,
}

struct Term {
    source: Source,
    factor: f64,
}

impl Term {
    fn new(species: &ParticleSpecies, path: &str, is_si: bool) -> Result<Self> {
        let component = species.component(path)?;
        let factor = if is_si { component.unit_si()? } else { 1.0 };
        Ok(Self { source: Source::new(component)?, factor })
    }

    /// Calls `combine` with each cell of `out` and the scaled value of its row.
    fn read_into<V>(
        &self,
        rows: &Range<usize>,
        out: &mut [V],
        combine: impl Fn(&mut V, Number),
    ) -> Result<()> {
        let (bytes, factor) = (self.source.read(rows)?, self.factor);
        with_element!(self.source.component.datatype(), T => {
            for (cell, number) in out.iter_mut().zip(numbers::<T>(&bytes)) {
                combine(cell, number.times(factor));
            }
        });
        Ok(())
    }

    fn zones(&self, skipping: Skipping) -> Vec<Zone> {
        let scaled = |Zone { rows, min, max }| {
            let (min, max) = (min.times(self.factor), max.times(self.factor));
            if self.factor < 0.0 { Zone { rows, min: max, max: min } } else { Zone { rows, min, max } }
        };
        self.source.zones(skipping).into_iter().map(scaled).collect()
    }
}

/// The packed values in `bytes`.
pub(super) fn numbers<T: Element>(bytes: &[u8]) -> impl Iterator<Item = Number> {
    bytes.chunks_exact(size_of::<T>()).map(|bytes| T::from_bytes(bytes).to_number())
}

impl Quantity {
    pub(super) fn named(species: &ParticleSpecies, name: &str, is_si: bool) -> Result<Self> {
        let is_axis = |axis| -> Result<bool> {
            Ok(species.find(axis)?.is_none()
                && species.descend(&names::join(names::POSITION, axis))?.is_some())
        };
        let quantity = match names::split(name) {
            (names::PARTICLE_PATCHES, _) => {
                return Err(Error::invalid_use(name, "it has a value for each patch, not for each particle"));
            }
            (names::POSITION, Some(axis)) if is_si => Self::absolute(species, axis)?,
            (axis, None) if !matches!(axis, "" | ".") && is_axis(axis)? => Self::absolute(species, axis)?,
            _ => {
                let main = Term::new(species, name, is_si)?;
                let datatype = match main.source.component.datatype() {
                    Datatype::F16 | Datatype::F32 if is_si => Datatype::F64,
                    stored if main.factor == 1.0 => stored,
                    stored if stored.is_complex() => Datatype::ComplexF64,
                    _ => Datatype::F64,
                };
                Self { name: String::new(), datatype, axis: None, main, offset: None }
            }
        };
        Ok(Self { name: name.into(), ..quantity })
    }

    /// `position` plus `positionOffset`, in metres.
    pub(super) fn absolute(species: &ParticleSpecies, axis: &str) -> Result<Self> {
        let main = Term::new(species, &names::join(names::POSITION, axis), true)?;
        let path = names::join(names::POSITION_OFFSET, axis);
        let offset = species.descend(&path)?.map(|_| Term::new(species, &path, true)).transpose()?;
        let is_zero = |term: &Term| {
            term.source.component.constant().is_some_and(|value| value.to_number().parts() == (0.0, 0.0))
        };
        let offset = offset.filter(|term| !is_zero(term));
        let sum = Self { name: axis.into(), datatype: Datatype::F64, axis: Some(axis.into()), main, offset };
        sum.check_real()?;
        Ok(sum)
    }

    pub(super) fn check_real(&self) -> Result<()> {
        match self.sources().find(|source| source.component.datatype().is_complex()) {
            Some(source) => Err(Error::invalid_use(source.component.path(), "complex numbers have no order")),
            None => Ok(()),
        }
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.main].into_iter().chain(&self.offset).map(|term| &term.source)
    }

    fn is_as_stored(&self) -> bool {
        self.offset.is_none()
            && self.main.factor == 1.0
            && self.datatype == self.main.source.component.datatype()
    }

    /// The value of all rows, if nothing but constants goes into it.
    pub(super) fn constant(&self) -> Result<Option<Scalar>> {
        let is_constant = self.sources().all(|source| source.length().is_none());
        is_constant.then(|| Ok(Scalar::from_bytes(self.datatype, &self.read(&(0..1))?))).transpose()
    }

    /// The component whose stored values this is, if it is just that.
    pub(super) fn as_stored(&self) -> Option<&Source> {
        self.is_as_stored().then_some(&self.main.source)
    }

    /// The values of some rows, packed in the quantity's type.
    pub(super) fn read(&self, rows: &Range<usize>) -> Result<Buffer> {
        if self.is_as_stored() {
            return self.main.source.read(rows);
        }
        if !self.datatype.is_complex() {
            return self.read_f64(rows);
        }
        let mut bytes = Buffer::new(rows.len().saturating_mul(size_of::<Complex<f64>>()))?;
        self.main.read_into(rows, bytemuck::cast_slice_mut(&mut bytes), |cell: &mut [f64; 2], number| {
            *cell = number.parts().into();
        })?;
        Ok(bytes)
    }

    /// The values of some rows of a real quantity, as packed `f64`.
    pub(super) fn read_f64(&self, rows: &Range<usize>) -> Result<Buffer> {
        if self.is_as_stored() && self.datatype == Datatype::F64 {
            return self.main.source.read(rows);
        }
        let mut bytes = Buffer::new(rows.len().saturating_mul(size_of::<f64>()))?;
        let sums: &mut [f64] = bytemuck::cast_slice_mut(&mut bytes);
        self.main.read_into(rows, sums, |sum, number| *sum = number.parts().0)?;
        if let Some(offset) = &self.offset {
            offset.read_into(rows, sums, |sum, number| *sum += number.parts().0)?;
        }
        Ok(bytes)
    }

    /// The least and the greatest value, if both are finite and the stored ranges tell them exactly.
    pub(super) fn exact_span(&self) -> Option<(f64, f64)> {
        let is_plain = self.main.source.blocks().iter().all(|block| block.decoder.is_none());
        let has_one_offset = self.offset.as_ref().is_none_or(|offset| offset.source.length().is_none());
        let rows = self.main.source.length().filter(|_| is_plain && has_one_offset)?;
        let (mut covered, mut span) = (0, (f64::INFINITY, f64::NEG_INFINITY));
        for zone in self.zones(Skipping::Safe) {
            let (min, max) = (zone.min.parts().0, zone.max.parts().0);
            if zone.rows.start != covered || !min.is_finite() || !max.is_finite() {
                return None;
            }
            (covered, span) = (zone.rows.end, (span.0.min(min), span.1.max(max)));
        }
        (covered == rows).then_some(span)
    }

    /// What is known of the values without reading them. Bounds go through the same arithmetic as values, and
    /// rounding keeps their order, so they need no margin.
    pub(super) fn zones(&self, skipping: Skipping) -> Vec<Zone> {
        if self.is_as_stored() {
            return self.main.source.zones(skipping);
        }
        let zones = self.main.zones(skipping);
        let Some(offsets) = self.offset.as_ref().map(|offset| offset.zones(skipping)) else { return zones };
        let add = |a: Number, b: Number| Number::Real(a.parts().0 + b.parts().0);
        let mut sums = Vec::with_capacity(zones.len());
        for zone in &zones {
            sums.extend(meeting(&offsets, &zone.rows, |offset| &offset.rows).iter().map(|offset| Zone {
                rows: shared(&zone.rows, &offset.rows),
                min: add(zone.min, offset.min),
                max: add(zone.max, offset.max),
            }));
        }
        sums
    }
}
