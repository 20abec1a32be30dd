//! The checks of a mesh.

use super::report::{Report, length};
use super::rules;
use crate::standard::names;
use crate::{Attribute, Mesh, Object, Result};

pub(super) fn check(report: &mut Report, mesh: &Mesh) -> Result<()> {
    report.attributes(mesh, &rules::RECORD);
    report.attributes(mesh, &rules::MESH);
    let components = report.components(mesh, &[&rules::COMPONENT, &rules::MESH_COMPONENT])?;
    let Ok(axes) = mesh.texts(names::AXIS_LABELS).map(<[_]>::len) else { return Ok(()) };
    for name in [names::GRID_SPACING, names::GRID_OFFSET] {
        check_length(report, mesh, name, &[axes]);
    }
    // The modes are an axis without a label. Writers differ on whether it has a position.
    let rank = axes + usize::from(mesh.text(names::GEOMETRY).is_ok_and(|name| name == rules::THETA_MODE));
    for component in components {
        check_length(report, &component, names::POSITION, &[axes, rank]);
        let shape = component.shape();
        let element_axes = component.attributes().get(names::ELEMENT_AXES).and_then(Attribute::number);
        let rank = rank.saturating_add(element_axes.unwrap_or(0.0) as usize);
        if shape.len() != rank {
            let message =
                format_args!("its shape is {shape:?}, but axisLabels and geometry call for {rank} axes");
            report.error(component.path(), message);
        }
    }
    Ok(())
}

fn check_length(report: &mut Report, object: &Object, name: &str, allowed: &[usize]) {
    if let Some(found) = object.attributes().get(name).map(length).filter(|found| !allowed.contains(found)) {
        let message = format_args!("attribute {name} has {found} values, but axisLabels has {}", allowed[0]);
        report.error(object.path(), message);
    }
}
