//! Checking a series against openPMD 1.1.0 and its ED-PIC extension.

mod meshes;
mod particles;
mod report;
mod rules;
mod schema;

use std::fmt;

use self::report::Report;
use crate::standard::names;
use crate::{Encoding, Iteration, Object, Result, Series};

/// Holds a series, in any format, against the standard. It loads no values but those of particle patches.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.bp5");
/// # openpmd::Series::create(&path)?.close()?;
/// use openpmd::{Series, Severity, Validation};
///
/// let series = Series::open(path)?;
/// assert!(Validation::new(&series).findings().all(|finding| finding.severity != Severity::Error));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Validation<'a> {
    series: &'a Series,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something that the standard recommends is missing, or could not be checked.
    Warning,
    /// The standard is broken, or an object cannot be read.
    Error,
}

/// One way in which a series departs from the standard.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The iteration that it was found in, if any.
    pub iteration: Option<u64>,
    /// The object at fault, such as `/data/100/meshes/E/x`.
    pub object: String,
    /// What is wrong with it.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.severity == Severity::Error { "error: " } else { "warning: " })?;
        if let Some(index) = self.iteration {
            write!(f, "iteration {index}: ")?;
        }
        write!(f, "{}: {}", self.object, self.message)
    }
}

impl<'a> Validation<'a> {
    /// Checks nothing yet.
    pub fn new(series: &'a Series) -> Self {
        Self { series }
    }

    /// The findings of the whole series, one iteration at a time.
    pub fn findings(self) -> impl Iterator<Item = Finding> + use<'a> {
        let in_iterations = self.series.indices().iter().flat_map(move |&index| self.in_iteration(index));
        self.outside_iterations().into_iter().chain(in_iterations)
    }

    /// The findings in the attributes of the series, and what opening it had to skip.
    pub fn outside_iterations(self) -> Vec<Finding> {
        let mut report = Report::new(self.series, None);
        check_root(&mut report, self.series);
        for skipped in self.series.skipped() {
            // In a folder, what is skipped may be no part of the series.
            let is_own_file = skipped.path == self.series.location();
            let severity = if is_own_file { Severity::Error } else { Severity::Warning };
            report.add(severity, "/", format_args!("skipped {skipped}"));
        }
        report.findings
    }

    /// The findings in one iteration, and those that only its file has in the attributes of the series.
    pub fn in_iteration(self, index: u64) -> Vec<Finding> {
        let mut report = Report::new(self.series, Some(index));
        report.attempt("/", |report| {
            let iteration = self.series.iteration(index)?;
            if iteration.file_root().attributes() != self.series.attributes() {
                let mut known = Report::new(self.series, Some(index));
                check_root(&mut known, self.series);
                check_root(report, iteration.file_root());
                report.findings.retain(|finding| !known.findings.contains(finding));
            }
            check_iteration(report, &iteration)
        });
        report.findings
    }

    /// The rules for attributes as a JSON Schema, which applies them to a series in a JSON file.
    #[doc(hidden)] // Users have it as `schemas/standard.schema.json`.
    pub fn json_schema() -> String {
        format!("{:#}\n", schema::of_standard())
    }
}

fn check_root(report: &mut Report, root: &Object) {
    report.attributes(root, &rules::SERIES);
    let text = |name| root.text(name).ok();
    if text(names::VERSION).is_some_and(|version| !version.starts_with("1.")) {
        report.add(Severity::Warning, "/", "it is not openPMD 1, but is held to the rules of 1.1.0");
    }
    if root.number::<u64>(names::EXTENSION).is_ok_and(|bits| bits & !rules::ED_PIC != 0) {
        report.add(
            Severity::Warning,
            "/",
            "it declares an extension other than ED-PIC, which is not checked",
        );
    }
    match (text(names::ITERATION_ENCODING).and_then(Encoding::from_name), text(names::ITERATION_FORMAT)) {
        (Some(Encoding::GroupBased), Some(format))
            if text(names::BASE_PATH).is_some_and(|base| base != format) =>
        {
            report.error("/", "in a group-based series, iterationFormat must equal basePath");
        }
        (Some(Encoding::VariableBased), _) => {
            report.add(
                Severity::Warning,
                "/",
                "variableBased is an encoding of openPMD-api that 1.1.0 lacks",
            );
        }
        _ => {}
    }
}

fn check_iteration(report: &mut Report, iteration: &Iteration) -> Result<()> {
    report.attributes(iteration, &rules::ITERATION);
    let (meshes, particles) = (iteration.meshes_group()?, iteration.particles_group()?);
    for (name, group) in [(names::MESHES_PATH, &meshes), (names::PARTICLES_PATH, &particles)] {
        if let (Ok(path), None, true) = (iteration.file_root().text(name), group, report.keeps_empty_groups) {
            report.error(iteration.path(), format_args!("{name} is {path:?}, but there is no such group"));
        }
    }
    if let Some(group) = meshes {
        let names = iteration.mesh_names()?;
        if !names.is_empty() {
            report.attributes(&group, &rules::MESHES);
        }
        for name in names {
            let check = |report: &mut Report| meshes::check(report, &iteration.mesh(&name)?);
            report.attempt(&names::join(group.path(), &name), check);
        }
    }
    if let Some(group) = particles {
        for name in iteration.species_names()? {
            let check = |report: &mut Report| particles::check(report, &iteration.species(&name)?);
            report.attempt(&names::join(group.path(), &name), check);
        }
    }
    Ok(())
}
