//! The kinds of object in a series, and the attributes that openPMD-api gives each.

use openpmd::{Attribute, Attributes, Unit};

/// The name of the one component of a scalar record.
pub const SCALAR: &str = "\u{b}Scalar";

pub(crate) const MESHES: &str = "meshes";
pub(crate) const PARTICLES: &str = "particles";
pub(crate) const PATCHES: &str = "particlePatches";
pub(crate) const UNIT_DIMENSION: &str = "unitDimension";

/// What a [`Handle`](crate::Handle) stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The root.
    Series,
    /// The group of all iterations.
    Iterations,
    /// Its children are `meshes` and `particles`, whatever the file calls them.
    Iteration,
    /// The group of an iteration's meshes.
    Meshes,
    /// The group of an iteration's species.
    Particles,
    /// A record on a grid.
    Mesh,
    /// A component of a mesh.
    MeshComponent,
    /// It has the child `particlePatches`, which is not among its keys.
    Species,
    /// A record of a species.
    Record,
    /// A component of a particle record.
    Component,
    /// The patches of a species.
    Patches,
    /// A record of the patches.
    PatchRecord,
    /// A component of a patch record.
    PatchComponent,
}

impl Kind {
    /// Whether this has components, or else is scalar and so is its own.
    pub(crate) fn is_record(self) -> bool {
        matches!(self, Self::Mesh | Self::Record | Self::PatchRecord)
    }

    /// Whether this can have a dataset.
    pub(crate) fn takes_values(self) -> bool {
        self.is_record() || matches!(self, Self::MeshComponent | Self::Component | Self::PatchComponent)
    }

    pub(crate) fn of_child(self, name: &str) -> Option<Self> {
        Some(match (self, name) {
            (Self::Iteration, MESHES) => Self::Meshes,
            (Self::Iteration, PARTICLES) => Self::Particles,
            (Self::Meshes, _) => Self::Mesh,
            (Self::Mesh, _) => Self::MeshComponent,
            (Self::Particles, _) => Self::Species,
            (Self::Species, PATCHES) => Self::Patches,
            (Self::Species, _) => Self::Record,
            (Self::Record, _) => Self::Component,
            (Self::Patches, _) => Self::PatchRecord,
            (Self::PatchRecord, _) => Self::PatchComponent,
            _ => return None,
        })
    }

    /// The names of the attributes that have defaults. A scalar record has those of a component too.
    fn defaulted(self, is_scalar: bool) -> impl Iterator<Item = &'static str> {
        let own = |kind| -> &'static [&'static str] {
            match kind {
                Self::Iteration => &["dt", "time", "timeUnitSI"],
                Self::Mesh => &[
                    "axisLabels",
                    "dataOrder",
                    "geometry",
                    "gridGlobalOffset",
                    "gridSpacing",
                    "gridUnitSI",
                    "timeOffset",
                    UNIT_DIMENSION,
                ],
                Self::MeshComponent => &["position", "unitSI"],
                Self::Record => &["timeOffset", UNIT_DIMENSION],
                Self::PatchRecord => &[UNIT_DIMENSION],
                Self::Component | Self::PatchComponent => &["unitSI"],
                _ => &[],
            }
        };
        let component = self.of_child(SCALAR).filter(|_| is_scalar && self.is_record());
        own(self).iter().chain(component.map_or(&[][..], own)).copied()
    }

    /// The default attributes of the object called `object`.
    pub(crate) fn defaults(self, object: &str, is_scalar: bool) -> Attributes {
        self.defaulted(is_scalar).map(|name| (name.into(), self.default_value(object, name))).collect()
    }

    pub(crate) fn default(self, object: &str, is_scalar: bool, name: &str) -> Option<Attribute> {
        self.defaulted(is_scalar).any(|known| known == name).then(|| self.default_value(object, name))
    }

    fn default_value(self, object: &str, name: &str) -> Attribute {
        match name {
            "time" => 0.0.into(),
            "timeOffset" => 0f32.into(),
            "axisLabels" => ["x"].into(),
            "dataOrder" => "C".into(),
            "geometry" => "cartesian".into(),
            "gridGlobalOffset" | "position" => [0.0].into(),
            "gridSpacing" => [1.0].into(),
            UNIT_DIMENSION if self == Self::Record && matches!(object, "position" | "positionOffset") => {
                Unit::LENGTH.0.into()
            }
            UNIT_DIMENSION => Unit::NONE.0.into(),
            _ => 1.0.into(),
        }
    }
}
