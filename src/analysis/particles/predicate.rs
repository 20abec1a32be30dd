//! A filter bound to the columns of a species: which rows pass, and which are sure to fail without being read.

use std::collections::HashMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

use openpmd_core::engine::Buffer;

use super::filter::{Condition, IdSet, Subject};
use super::mask::{self, Mask};
use super::quantity::Quantity;
use super::runs::{Runs, Zone};
use super::{Filter, Skipping, patches};
use crate::standard::names;
use crate::{Datatype, Number, ParticleSpecies, Result, with_element};

pub(super) struct Predicate {
    /// Each column once, however often the filter names it.
    pub(super) quantities: Vec<Quantity>,
    root: Node,
}

enum Node {
    /// The number of a quantity, and what its values must pass.
    Leaf(usize, Test),
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
}

/// Bounds are included.
enum Test {
    Reals(f64, f64),
    Integers(i128, i128),
    Ids(Arc<IdSet>),
}

impl Predicate {
    pub(super) fn new(species: &ParticleSpecies, filter: &Filter, is_si: bool) -> Result<Self> {
        let (mut quantities, mut numbers) = (Vec::<Quantity>::new(), HashMap::new());
        let root = Node::new(&filter.0, &mut |subject| {
            let number = *numbers.entry(subject.clone()).or_insert(quantities.len());
            if number == quantities.len() {
                quantities.push(match subject {
                    Subject::Column(name) => Quantity::named(species, name, is_si)?,
                    Subject::Axis(axis) => Quantity::absolute(species, axis)?,
                });
                quantities[number].check_real()?;
            }
            Ok((number, quantities[number].datatype))
        })?;
        Ok(Self { quantities, root })
    }

    /// The rows that are sure to fail, among the `rows` of the species.
    pub(super) fn ruled_out(
        &self,
        species: &ParticleSpecies,
        rows: usize,
        skipping: Skipping,
    ) -> Result<Runs> {
        let zones = |quantity: &Quantity| {
            Ok(match skipping {
                Skipping::Never => Vec::new(),
                Skipping::Safe => quantity.zones(skipping),
                Skipping::Trusting => {
                    [quantity.zones(skipping), patches::zones(species, quantity, rows)?].concat()
                }
            })
        };
        Ok(self.root.ruled_out(&self.quantities.iter().map(zones).collect::<Result<Vec<_>>>()?, rows))
    }

    pub(super) fn mask(&self, rows: &Range<usize>) -> Result<Mask> {
        let mut values: Vec<_> = self.quantities.iter().map(|_| None).collect();
        self.bits(&self.root, rows, &mut values).map(Mask::Bits)
    }

    /// `values` keeps the columns that have been read for these rows.
    fn bits(&self, node: &Node, rows: &Range<usize>, values: &mut [Option<Buffer>]) -> Result<Vec<u64>> {
        type Combine = fn(u64, u64) -> u64;
        let (mut words, parts, combine): (_, &[Node], Combine) = match node {
            Node::Leaf(number, test) => {
                let quantity = &self.quantities[*number];
                let bytes = values[*number].take().map_or_else(|| quantity.read(rows), Ok)?;
                return Ok(test.bits(quantity.datatype, values[*number].insert(bytes)));
            }
            Node::All(parts) => (mask::uniform(rows.len(), true), parts, |a, b| a & b),
            Node::Any(parts) => (mask::uniform(rows.len(), false), parts, |a, b| a | b),
            Node::Not(part) => (mask::uniform(rows.len(), true), std::slice::from_ref(part), |a, b| a & !b),
        };
        for part in parts {
            if matches!(node, Node::All(_)) && words.iter().all(|&word| word == 0) {
                break;
            }
            let others = self.bits(part, rows, values)?;
            words.iter_mut().zip(others).for_each(|(word, other)| *word = combine(*word, other));
        }
        Ok(words)
    }
}

impl Node {
    fn new(
        condition: &Condition,
        find: &mut impl FnMut(&Subject) -> Result<(usize, Datatype)>,
    ) -> Result<Self> {
        let mut each =
            |parts: &[Condition]| parts.iter().map(|part| Self::new(part, find)).collect::<Result<_>>();
        Ok(match condition {
            Condition::All(parts) => Self::All(each(parts)?),
            Condition::Any(parts) => Self::Any(each(parts)?),
            Condition::Not(part) => Self::Not(Self::new(part, find)?.into()),
            Condition::Ids(ids) => {
                Self::Leaf(find(&Subject::Column(names::ID.into()))?.0, Test::Ids(ids.clone()))
            }
            Condition::Range(subject, low, high) => {
                let (number, datatype) = find(subject)?;
                Self::Leaf(number, Test::range(datatype, *low, *high))
            }
        })
    }

    fn ruled_out(&self, zones: &[Vec<Zone>], rows: usize) -> Runs {
        match self {
            Self::Leaf(number, test) => zones[*number]
                .iter()
                .filter(|zone| test.rules_out(zone))
                .map(|zone| zone.rows.clone())
                .collect(),
            Self::All(parts) => Runs::union(parts.iter().map(|part| part.ruled_out(zones, rows))),
            Self::Any(parts) => {
                let possible = parts.iter().map(|part| part.ruled_out(zones, rows).complement(rows));
                Runs::union(possible).complement(rows)
            }
            // A range says nothing of NaNs, which would pass.
            Self::Not(_) => Runs::default(),
        }
    }
}

impl Test {
    const NOTHING: Self = Self::Integers(1, 0);

    fn range(datatype: Datatype, low: Bound<Number>, high: Bound<Number>) -> Self {
        let is_nan = |bound| matches!(bound, Bound::Included(Number::Real(value)) | Bound::Excluded(Number::Real(value)) if value.is_nan());
        if is_nan(low) || is_nan(high) {
            return Self::NOTHING;
        }
        if !datatype.is_float() {
            let low = match low {
                Bound::Included(value) => round(value, f64::ceil),
                Bound::Excluded(value) => round(value, f64::floor).saturating_add(1),
                Bound::Unbounded => i128::MIN,
            };
            let high = match high {
                Bound::Included(value) => round(value, f64::floor),
                Bound::Excluded(value) => round(value, f64::ceil).saturating_sub(1),
                Bound::Unbounded => i128::MAX,
            };
            return Self::Integers(low, high);
        }
        // As in NumPy, 0.1 equals the single-precision value that prints as 0.1.
        let real = |value: Number| match value.parts().0 {
            value if datatype == Datatype::F32 && (value as f32).is_normal() => f64::from(value as f32),
            value => value,
        };
        let close = |bound: Bound<Number>, limit: f64, inwards: fn(f64) -> f64| match bound.map(real) {
            Bound::Included(value) => Some(value),
            Bound::Excluded(value) => (value != -limit).then(|| inwards(value)),
            Bound::Unbounded => Some(limit),
        };
        let bounds =
            close(low, f64::NEG_INFINITY, f64::next_up).zip(close(high, f64::INFINITY, f64::next_down));
        bounds.map_or(Self::NOTHING, |(low, high)| Self::Reals(low, high))
    }

    /// Whether no value in the zone can pass. A bound that is NaN rules nothing out.
    fn rules_out(&self, &Zone { min, max, .. }: &Zone) -> bool {
        let (least, greatest) = (round(min, f64::floor), round(max, f64::ceil));
        match self {
            _ if min.parts().0.is_nan() || max.parts().0.is_nan() => false,
            Self::Reals(low, high) => max.parts().0 < *low || min.parts().0 > *high,
            Self::Integers(low, high) => greatest < *low || least > *high,
            Self::Ids(ids) => !ids.meets(least, greatest),
        }
    }

    #[allow(
        clippy::needless_bitwise_bool,
        reason = "without branches, the comparisons use vector instructions"
    )]
    fn bits(&self, datatype: Datatype, bytes: &[u8]) -> Vec<u64> {
        with_element!(datatype, T => match self {
            &Self::Reals(low, high) => {
                mask::passing::<T, _>(bytes, |number| (low <= number.parts().0) & (number.parts().0 <= high))
            }
            &Self::Integers(low, high) => mask::passing::<T, _>(bytes, |number| {
                matches!(number, Number::Integer(value) if (low <= value) & (value <= high))
            }),
            Self::Ids(ids) => mask::passing::<T, _>(bytes, |number| ids.contains(number)),
        })
    }
}

/// Integers stay exact, and what lies beyond `i128` saturates.
fn round(number: Number, direction: fn(f64) -> f64) -> i128 {
    match number {
        Number::Integer(value) => value,
        _ => direction(number.parts().0) as i128,
    }
}
