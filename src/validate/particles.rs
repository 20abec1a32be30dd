//! The checks of a species and its patches.

use super::report::Report;
use super::{Severity, rules};
use crate::standard::names;
use crate::{Object, ParticlePatches, ParticleSpecies, RecordComponent, Result};

/// Patches are loaded to be checked, and a constant can claim any number of them.
const MAX_PATCHES: usize = 1 << 24;

pub(super) fn check(report: &mut Report, species: &ParticleSpecies) -> Result<()> {
    report.attributes(species, &rules::SPECIES);
    require(report, species, &rules::SPECIES_RECORDS)?;
    if report.is_ed_pic {
        require(report, species, &rules::ED_PIC_RECORDS)?;
    }
    let mut components = Vec::new();
    for name in species.record_names()? {
        report.attempt(&names::join(species.path(), &name), |report| {
            let record = species.record(&name)?;
            report.attributes(&record, &rules::RECORD);
            report.attributes(&record, &rules::PARTICLE_RECORD);
            if name == rules::WEIGHTING.name {
                report.attributes(&record, &rules::WEIGHTING);
            }
            report.components(&record, &[&rules::COMPONENT]).map(|found| components.extend(found))
        });
    }
    let count = common_length(report, &components);
    let axes = species.child(names::POSITION).and_then(|position| position.child_names()).ok();
    if let (Some(axes), Ok(offset)) = (&axes, species.child(names::POSITION_OFFSET)) {
        let found = offset.child_names()?;
        if found != *axes {
            report.error(
                offset.path(),
                format_args!("its components are {found:?}, but position has {axes:?}"),
            );
        }
    }
    if let Some(patches) = species.patches()? {
        return check_patches(report, &patches, &axes.unwrap_or_default(), count);
    }
    report.add(Severity::Warning, species.path(), "particlePatches is missing, but recommended");
    Ok(())
}

/// Whether `group` has all of these.
fn require(report: &mut Report, group: &Object, names: &[impl AsRef<str>]) -> Result<bool> {
    let (present, before) = (group.child_names()?, report.findings.len());
    for name in names.iter().map(AsRef::as_ref).filter(|name| !present.iter().any(|known| known == name)) {
        report.error(group.path(), format_args!("{name} is missing, but required"));
    }
    Ok(report.findings.len() == before)
}

/// Reports the components whose length is not that of most. Gives that length if no stored one differs.
fn common_length(report: &mut Report, components: &[RecordComponent]) -> Option<usize> {
    let rows = |component: &RecordComponent| component.shape().first().copied().unwrap_or(1);
    let mut usual: Vec<&RecordComponent> = components.iter().collect();
    if usual.iter().any(|component| component.constant().is_none()) {
        usual.retain(|component| component.constant().is_none());
    }
    usual.sort_by_key(|component| rows(component));
    let model = usual.chunk_by(|a, b| rows(a) == rows(b)).max_by_key(|equals| equals.len())?[0];
    for component in components.iter().filter(|component| rows(component) != rows(model)) {
        let message =
            format_args!("it has {} rows, but {} has {}", rows(component), model.path(), rows(model));
        report.error(component.path(), message);
    }
    usual.iter().all(|component| rows(component) == rows(model)).then(|| rows(model))
}

fn check_patches(
    report: &mut Report,
    patches: &ParticlePatches,
    axes: &[String],
    count: Option<usize>,
) -> Result<()> {
    if !require(report, patches, &rules::PATCH_RECORDS)? {
        return Ok(());
    }
    let mut components = Vec::new();
    for name in rules::PATCH_RECORDS {
        let record = patches.record(name)?;
        let is_box = !matches!(name, names::NUM_PARTICLES | names::NUM_PARTICLES_OFFSET);
        if is_box {
            require(report, &record, axes)?;
        }
        components.extend(report.components(&record, if is_box { &[&rules::COMPONENT] } else { &[] })?);
    }
    let (Some(_), Some(count)) = (common_length(report, &components), count) else { return Ok(()) };
    if components.iter().any(|component| crate::Region::whole(component.shape()).volume() > MAX_PATCHES) {
        report.add(
            Severity::Warning,
            patches.path(),
            format_args!("over {MAX_PATCHES} patches are not added up"),
        );
        return Ok(());
    }
    let Some(mut rows) = report.attempt(patches.path(), |_| patches.rows()) else { return Ok(()) };
    rows.retain(|rows| !rows.is_empty());
    rows.sort_unstable_by_key(|rows| rows.start);
    let total: u128 = rows.iter().map(|rows| rows.len() as u128).sum();
    if total != count as u128 {
        report
            .error(patches.path(), format_args!("they hold {total} particles, but the species has {count}"));
    } else if let Some([first, second]) = rows.windows(2).find(|pair| pair[0].end > pair[1].start) {
        report.error(patches.path(), format_args!("the rows {first:?} and {second:?} overlap"));
    } else if let Some(last) = rows.last().filter(|last| last.end > count) {
        report.error(patches.path(), format_args!("the rows {last:?} reach beyond the {count} particles"));
    }
    Ok(())
}
