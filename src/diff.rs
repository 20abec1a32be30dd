//! Comparing the logical content of two series.

mod cells;
mod difference;
mod outline;
mod tolerance;

use std::collections::BTreeSet;

pub use self::difference::{Difference, DifferenceKind, Side};
use self::outline::{Entry, Outline};
use self::tolerance::Tolerance;
use crate::{Attribute, RecordComponent, Result, Series};

/// Compares two series in bounded memory: their iterations, objects, attributes and their types, datatypes,
/// shapes, holes and values. NaN equals NaN. Values that fail their checksum are an error.
///
/// What only describes storage is ignored: the format, the encoding, the date and software, the names of the
/// groups for iterations, meshes and particles, chunk boundaries, and whether values are stored or constant.
///
/// ```
/// # use openpmd::*;
/// # let folder = tempfile::tempdir()?;
/// # let (old, new) = (folder.path().join("old_%T.bp5"), folder.path().join("new.bp5"));
/// # Series::create(&old)?.write_iteration(100, 0.0, 1.0)?.close()?;
/// # Series::create(&new)?.write_iteration(100, 0.0, 1.0)?.close()?;
/// let (old, new) = (Series::open(old)?, Series::open(new)?);
/// assert_eq!(Comparison::new(&old, &new).relative_tolerance(1e-12).differences()?, []);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Comparison<'a> {
    a: &'a Series,
    b: &'a Series,
    tolerance: Tolerance,
}

impl<'a> Comparison<'a> {
    /// Prepares an exact comparison.
    pub fn new(a: &'a Series, b: &'a Series) -> Self {
        Self { a, b, tolerance: Tolerance::default() }
    }

    /// Lets finite floats in components differ by this much, as stored, on top of the relative tolerance.
    /// It does not apply to attributes, whose scale is another.
    pub fn absolute_tolerance(mut self, tolerance: f64) -> Self {
        self.tolerance.absolute = tolerance;
        self
    }

    /// Lets finite floats in components and attributes differ by this fraction of the larger magnitude.
    /// Integers and long doubles are always compared exactly.
    pub fn relative_tolerance(mut self, tolerance: f64) -> Self {
        self.tolerance.relative = tolerance;
        self
    }

    /// All differences: those [outside the iterations](Self::outside_iterations), then those
    /// [in each](Self::in_iteration).
    pub fn differences(&self) -> Result<Vec<Difference>> {
        let mut differences = self.outside_iterations()?;
        for index in self.indices() {
            differences.append(&mut self.in_iteration(index)?);
        }
        Ok(differences)
    }

    /// The iterations that either series has, ascending.
    pub fn indices(&self) -> Vec<u64> {
        let all: BTreeSet<u64> = self.a.indices().iter().chain(self.b.indices()).copied().collect();
        all.into_iter().collect()
    }

    /// The differences in the series' own attributes, and in objects that belong to no iteration.
    pub fn outside_iterations(&self) -> Result<Vec<Difference>> {
        let (mut a, mut b) = (Outline::of_series(self.a)?, Outline::of_series(self.b)?);
        // A variable-based series has no such group to compare with.
        if let (Some(group_a), Some(group_b)) = (self.a.iterations_group()?, self.b.iterations_group()?) {
            a.add_iterations_group(&group_a);
            b.add_iterations_group(&group_b);
        }
        self.outlines("", &a, &b)
    }

    /// The differences in one iteration, which at least one of the series has.
    pub fn in_iteration(&self, index: u64) -> Result<Vec<Difference>> {
        let path = format!("/data/{index}");
        let has = |series: &Series| series.indices().binary_search(&index).is_ok();
        if has(self.a) != has(self.b) {
            let side = if has(self.a) { Side::A } else { Side::B };
            return Ok(vec![Difference { path, kind: DifferenceKind::OnlyIn(side) }]);
        }
        let outline = |series: &Series| Outline::of_iteration(&series.iteration(index)?);
        self.outlines(&path, &outline(self.a)?, &outline(self.b)?)
    }

    fn outlines(&self, base: &str, a: &Outline, b: &Outline) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        let mut lone: Option<&[String]> = None;
        for names in a.entries.keys().chain(b.entries.keys()).collect::<BTreeSet<_>>() {
            // What lies below an object that one side lacks needs no mention of its own.
            if lone.is_some_and(|lone| names.starts_with(lone)) {
                continue;
            }
            let kinds = match (a.entries.get(names), b.entries.get(names)) {
                (Some(a), Some(b)) => self.entries(a, b)?,
                (in_a, _) => {
                    lone = Some(names);
                    vec![DifferenceKind::OnlyIn(if in_a.is_some() { Side::A } else { Side::B })]
                }
            };
            let path = names.iter().fold(base.to_owned(), |path, name| path + "/" + name);
            let path = if path.is_empty() { "/".into() } else { path };
            differences.extend(kinds.into_iter().map(|kind| Difference { path: path.clone(), kind }));
        }
        Ok(differences)
    }

    fn entries(&self, a: &Entry, b: &Entry) -> Result<Vec<DifferenceKind>> {
        let mut kinds = Vec::new();
        for name in a.attributes.keys().chain(b.attributes.keys()).collect::<BTreeSet<_>>() {
            let (a, b) = (a.attributes.get(name), b.attributes.get(name));
            if !a.zip(b).is_some_and(|(a, b)| self.attributes_agree(a, b)) {
                kinds.push(DifferenceKind::Attribute {
                    name: name.to_string(),
                    a: a.cloned(),
                    b: b.cloned(),
                });
            }
        }
        match (&a.array, &b.array) {
            (Some(a), Some(b)) => {
                let (a, b) = (RecordComponent::try_from(a.clone())?, RecordComponent::try_from(b.clone())?);
                kinds.append(&mut cells::compare(&a, &b, self.tolerance)?);
            }
            (Some(_), None) => kinds.push(DifferenceKind::ArrayOnlyIn(Side::A)),
            (None, Some(_)) => kinds.push(DifferenceKind::ArrayOnlyIn(Side::B)),
            (None, None) => {}
        }
        Ok(kinds)
    }

    fn attributes_agree(&self, a: &Attribute, b: &Attribute) -> bool {
        let (Some(values_a), Some(values_b)) = (a.scalars(), b.scalars()) else {
            return a.texts() == b.texts();
        };
        let tolerance = Tolerance { absolute: 0.0, ..self.tolerance };
        a.datatype().zip(b.datatype()).is_some_and(|(a, b)| a.is_stored_like(b))
            && values_a.len() == values_b.len()
            && values_a.zip(values_b).all(|(a, b)| tolerance.accepts(a, b))
    }
}
