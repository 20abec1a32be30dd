//! The names that the standard gives a meaning, and its rules for others.

use crate::{Error, Result};

pub(crate) const VERSION: &str = "openPMD";
pub(crate) const EXTENSION: &str = "openPMDextension";
pub(crate) const BASE_PATH: &str = "basePath";
pub(crate) const MESHES_PATH: &str = "meshesPath";
pub(crate) const PARTICLES_PATH: &str = "particlesPath";
pub(crate) const ITERATION_ENCODING: &str = "iterationEncoding";
pub(crate) const ITERATION_FORMAT: &str = "iterationFormat";

/// Whether the standard, or its `BeamPhysics` extension, gives this attribute to the series as a whole.
pub(crate) fn describes_series(name: &str) -> bool {
    matches!(
        name,
        VERSION
            | EXTENSION
            | BASE_PATH
            | MESHES_PATH
            | PARTICLES_PATH
            | ITERATION_ENCODING
            | ITERATION_FORMAT
    ) || matches!(name, "author" | "date" | "machine" | "comment" | "dataType" | "fileType")
        || name.starts_with("software")
}

/// On the group of all iterations: the iteration that the current step holds.
pub(crate) const SNAPSHOT: &str = "snapshot";

pub(crate) const TIME: &str = "time";
pub(crate) const DT: &str = "dt";
pub(crate) const TIME_UNIT_SI: &str = "timeUnitSI";

pub(crate) const UNIT_DIMENSION: &str = "unitDimension";
pub(crate) const TIME_OFFSET: &str = "timeOffset";
pub(crate) const UNIT_SI: &str = "unitSI";

pub(crate) const GEOMETRY: &str = "geometry";
pub(crate) const GEOMETRY_PARAMETERS: &str = "geometryParameters";
pub(crate) const DATA_ORDER: &str = "dataOrder";
pub(crate) const AXIS_LABELS: &str = "axisLabels";
pub(crate) const GRID_SPACING: &str = "gridSpacing";
pub(crate) const GRID_OFFSET: &str = "gridGlobalOffset";
pub(crate) const GRID_UNIT_SI: &str = "gridUnitSI";
/// On a mesh, in openPMD 2.0: the dimension of each axis.
pub(crate) const GRID_UNIT_DIMENSION: &str = "gridUnitDimension";
/// On a refinement level: for each axis, how many cells make up one of the level below.
pub(crate) const REFINEMENT_RATIO: &str = "refinementRatio";

/// The attributes that stand for the data of a constant component.
pub(crate) const VALUE: &str = "value";
pub(crate) const SHAPE: &str = "shape";

/// An attribute of mesh components, and a particle record.
pub(crate) const POSITION: &str = "position";
pub(crate) const POSITION_OFFSET: &str = "positionOffset";

pub(crate) const MOMENTUM: &str = "momentum";
pub(crate) const ID: &str = "id";

/// On a species, in openPMD 2.0.
pub(crate) const SPECIES_TYPE: &str = "speciesType";

pub(crate) const PARTICLE_PATCHES: &str = "particlePatches";
pub(crate) const NUM_PARTICLES: &str = "numParticles";
pub(crate) const NUM_PARTICLES_OFFSET: &str = "numParticlesOffset";

/// Our addition to the patches: the rank that appended each. openPMD-api refuses further scalar records there.
pub(crate) const WRITER_RANK: &str = "writer/rank";
/// Ours: how many of the last axes of a mesh component belong to its elements, and not to the grid.
pub(crate) const ELEMENT_AXES: &str = "elementAxes";
/// Ours: on a component whose boxes were copied from a file that tells only which space was allocated.
pub(crate) const BOXES_ARE_UPPER_BOUND: &str = "boxesAreUpperBound";

fn require(condition: bool, name: &str, reason: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::IllegalName { name: name.into(), reason }) }
}

/// For records and their components.
pub(crate) fn check_record(name: &str) -> Result<()> {
    let is_legal = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    require(
        is_legal,
        name,
        "openPMD allows only the letters a-z and A-Z, digits and _ in records and components",
    )
}

/// For species and attributes, which the standard leaves free.
pub(crate) fn check_free(name: &str) -> Result<()> {
    require(!matches!(name, "" | "." | ".."), name, "a name cannot be empty, . or ..")?;
    require(
        !name.contains(|c: char| c == '/' || c.is_control()),
        name,
        "a name cannot hold / or control characters",
    )
}

/// The first name of a relative path, and the rest if there is any.
pub(crate) fn split(path: &str) -> (&str, Option<&str>) {
    path.split_once('/').map_or((path, None), |(first, rest)| (first, Some(rest)))
}

/// The path of a child.
pub(crate) fn join(parent: &str, name: &str) -> String {
    [parent.trim_end_matches('/'), "/", name].concat()
}
