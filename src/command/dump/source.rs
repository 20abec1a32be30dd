//! What `dump` reads: a component as it is stored, or a field.

use openpmd::ndarray::ArrayD;
use openpmd::{Datatype, Element, Field, RecordComponent, Region, Result, with_element};

pub(super) enum Source {
    Component(RecordComponent),
    Field(Field),
}

impl Source {
    /// A source whose loads convert, and perhaps scale to SI.
    pub(super) fn converting(&self, si: bool) -> Result<Self> {
        Ok(match self {
            Self::Component(component) => {
                Self::Component(if si { component.in_si()? } else { component.converted() })
            }
            Self::Field(field) => Self::Field(if si { field.in_si() } else { field.clone() }),
        })
    }

    pub(super) fn path(&self) -> &str {
        match self {
            Self::Component(component) => component.path(),
            Self::Field(field) => field.path(),
        }
    }

    pub(super) fn shape(&self) -> Vec<usize> {
        match self {
            Self::Component(component) => component.shape().into(),
            Self::Field(field) => field.shape(),
        }
    }

    pub(super) fn datatype(&self) -> Result<Datatype> {
        match self {
            Self::Component(component) => Ok(component.datatype()),
            Self::Field(field) => field.datatype(),
        }
    }

    /// The boxes of a region that a load cannot fill by itself.
    pub(super) fn holes(&self, region: &Region) -> Result<Vec<Region>> {
        match self {
            Self::Component(component) if component.fill_value().is_none() => component.holes(region),
            Self::Field(field) if with_element!(field.datatype()?, T => field.fill_value::<T>()?.is_none()) =>
            {
                let within = |hole: &Region| hole.intersection(region);
                Ok(field.holes()?.iter().filter_map(within).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    pub(super) fn load<T: Element>(&self, slab: &Region, fill: Option<T>) -> Result<ArrayD<T>> {
        match (self, fill) {
            (Self::Component(component), Some(fill)) => component.load_chunk_masked(slab, fill),
            (Self::Component(component), None) => component.load_chunk(slab),
            (Self::Field(field), Some(fill)) => field.part(slab)?.load_masked(fill),
            (Self::Field(field), None) => field.part(slab)?.load(),
        }
    }

    /// Called for each slab of a region, this verifies the chunks that only a load of the whole region would.
    pub(super) fn verify_cut_chunks(&self, region: &Region, slab: &Region) -> Result<()> {
        let holds = |outer: &Region, inner: &Region| outer.intersection(inner).as_ref() == Some(inner);
        match self {
            Self::Component(component) => component.verify_chunks(|chunk| {
                let begins_here =
                    slab.ranges().zip(chunk.region.offset()).all(|(range, start)| range.contains(start));
                begins_here && !holds(slab, &chunk.region) && holds(region, &chunk.region)
            }),
            Self::Field(field) if slab.offset() == region.offset() => field.part(region)?.verify_chunks(),
            Self::Field(_) => Ok(()),
        }
    }
}
