//! What a comparison finds.

use std::fmt;

use crate::{Attribute, Datatype, Region, Scalar};

/// One way in which two series differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The object, such as `/data/100/meshes/E/x`, whatever the files call those groups.
    pub path: String,
    /// How it differs.
    pub kind: DifferenceKind,
}

/// One of the two series in a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first.
    A,
    /// The second.
    B,
}

/// How an object differs. `a` is what the first series has, and `b` what the second has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum DifferenceKind {
    /// The other series lacks the object.
    OnlyIn(Side),
    /// In the other series the object is a group.
    ArrayOnlyIn(Side),
    /// An attribute has another value or type, or is absent.
    Attribute { name: String, a: Option<Attribute>, b: Option<Attribute> },
    /// The element types differ, so the values were not compared.
    Datatype { a: Datatype, b: Datatype },
    /// The shapes differ, so the cells were not compared.
    Shape { a: Vec<usize>, b: Vec<usize> },
    /// So many `cells` are holes in the other series, among them the box `example`.
    WrittenOnlyIn { side: Side, cells: usize, example: Region },
    /// So many `cells` have other values. `a` and `b` are those of the `first` such cell in C order. `largest`
    /// is the greatest absolute difference among them, NaNs aside.
    Values { cells: usize, first: Vec<usize>, a: Scalar, b: Scalar, largest: f64 },
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.path)?;
        match &self.kind {
            DifferenceKind::OnlyIn(side) => write!(f, "only in {side:?}"),
            DifferenceKind::ArrayOnlyIn(side) => write!(f, "an array in {side:?}, a group in the other"),
            DifferenceKind::Attribute { name, a, b } => {
                write!(f, "attribute {name:?}: A {}, B {}", describe(a.as_ref()), describe(b.as_ref()))
            }
            DifferenceKind::Datatype { a, b } => write!(f, "type: A {a}, B {b}"),
            DifferenceKind::Shape { a, b } => write!(f, "shape: A {a:?}, B {b:?}"),
            DifferenceKind::WrittenOnlyIn { side, cells, example } => {
                write!(f, "cells written only in {side:?}: {cells}, such as {example}")
            }
            DifferenceKind::Values { cells, first, a, b, largest } => {
                write!(f, "cells that differ: {cells}, first at {first:?}: A {a}, B {b}")?;
                if *largest > 0.0 { write!(f, "; largest difference {largest:?}") } else { Ok(()) }
            }
        }
    }
}

fn describe(attribute: Option<&Attribute>) -> String {
    attribute.map_or("absent".into(), |attribute| match attribute.datatype() {
        Some(datatype) => format!("{attribute} ({datatype})"),
        None => attribute.to_string(),
    })
}
