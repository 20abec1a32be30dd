//! What the standard asks of the attributes of each kind of object. The validator and the schema both follow this.

use self::Need::{Optional, Recommended, Required, Unless, When};
use self::Type::{F64, Float, Text, U32, U64};
use crate::Datatype;
use crate::standard::names;

/// The bit of `openPMDextension`.
pub(super) const ED_PIC: u64 = 1;

/// The rules for one kind of object.
pub(super) struct Rules {
    pub(super) name: &'static str,
    pub(super) base: &'static [Rule],
    pub(super) ed_pic: &'static [Rule],
}

pub(super) struct Rule {
    pub(super) name: &'static str,
    pub(super) need: Need,
    pub(super) element: Type,
    pub(super) count: Count,
    pub(super) content: Content,
}

#[derive(Clone, Copy)]
pub(super) enum Need {
    Required,
    Recommended,
    Optional,
    /// Required if the other attribute is, or lists, one of these.
    When(&'static str, &'static [&'static str]),
    /// Required if the other attribute is there, and is not `none`.
    Unless(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Any,
    Text,
    /// Of any width.
    Float,
    F64,
    U32,
    U64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Count {
    One,
    List,
    Exactly(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    Any,
    /// A regular expression, and what it means in words.
    Matching(&'static str, &'static str),
    /// Each number is this.
    Equal(f64),
}

impl Type {
    /// The numeric types that pass, each with its name in a JSON file.
    pub(super) fn datatypes(self) -> &'static [(Datatype, &'static str)] {
        match self {
            Self::Any | Text => &[],
            Float => {
                &[(Datatype::F32, "FLOAT"), (Datatype::F64, "DOUBLE"), (Datatype::LongDouble, "LONG_DOUBLE")]
            }
            F64 => &[(Datatype::F64, "DOUBLE")],
            U32 => &[(Datatype::U32, "UINT")],
            U64 => &[(Datatype::U64, "ULONG"), (Datatype::U64, "ULONGLONG")],
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Any => "any type",
            Text => "text",
            Float => "a float",
            F64 | U32 | U64 => self.datatypes()[0].0.name(),
        }
    }
}

const fn one(name: &'static str, need: Need, element: Type) -> Rule {
    Rule { name, need, element, count: Count::One, content: Content::Any }
}

const fn list(name: &'static str, need: Need, element: Type) -> Rule {
    Rule { count: Count::List, ..one(name, need, element) }
}

const fn matching(name: &'static str, need: Need, expression: &'static str, meaning: &'static str) -> Rule {
    Rule { content: Content::Matching(expression, meaning), ..one(name, need, Text) }
}

/// For a value whose type and presence another rule checks.
const fn equal(name: &'static str, value: f64) -> Rule {
    Rule { content: Content::Equal(value), ..list(name, Optional, Type::Any) }
}

pub(super) const SERIES: Rules = Rules {
    name: "series",
    base: &[
        matching(names::VERSION, Required, r"^[0-9]+\.[0-9]+\.[0-9]+$", "a version such as 1.1.0"),
        one(names::EXTENSION, Required, U32),
        matching(names::BASE_PATH, Required, "^/data/%T/$", "/data/%T/"),
        matching(
            names::ITERATION_ENCODING,
            Required,
            "^(fileBased|groupBased|variableBased)$",
            "fileBased or groupBased",
        ),
        one(names::ITERATION_FORMAT, Required, Text),
        matching(names::MESHES_PATH, Optional, "^[^/].*/$", "a relative path that ends in /"),
        matching(names::PARTICLES_PATH, Optional, "^[^/].*/$", "a relative path that ends in /"),
        one("author", Recommended, Text),
        one("software", Recommended, Text),
        one("softwareVersion", Recommended, Text),
        matching(
            "date",
            Recommended,
            "^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2} [+-][0-9]{4}$",
            "a date such as 2015-12-02 17:48:42 +0100",
        ),
        one("softwareDependencies", Optional, Text),
        one("machine", Optional, Text),
        one("comment", Optional, Text),
    ],
    ed_pic: &[],
};

pub(super) const ITERATION: Rules = Rules {
    name: "iteration",
    base: &[
        one(names::TIME, Required, Float),
        one(names::DT, Required, Float),
        one(names::TIME_UNIT_SI, Required, F64),
    ],
    ed_pic: &[],
};

/// The group of the meshes, if it has any.
pub(super) const MESHES: Rules = Rules {
    name: "meshes",
    base: &[],
    ed_pic: &[
        one("fieldSolver", Required, Text),
        one("fieldSolverParameters", When("fieldSolver", &["other", "GPSTD"]), Text),
        list("fieldBoundary", Required, Text),
        list("fieldBoundaryParameters", When("fieldBoundary", &["other"]), Text),
        list("particleBoundary", Required, Text),
        list("particleBoundaryParameters", When("particleBoundary", &["other"]), Text),
        one("currentSmoothing", Required, Text),
        one("currentSmoothingParameters", Unless("currentSmoothing"), Text),
        one("chargeCorrection", Required, Text),
        one("chargeCorrectionParameters", Unless("chargeCorrection"), Text),
    ],
};

/// Meshes and particle records.
pub(super) const RECORD: Rules = Rules {
    name: "record",
    base: &[
        Rule { count: Count::Exactly(7), ..list(names::UNIT_DIMENSION, Required, F64) },
        one(names::TIME_OFFSET, Required, Float),
    ],
    ed_pic: &[],
};

pub(super) const THETA_MODE: &str = "thetaMode";

pub(super) const MESH: Rules = Rules {
    name: "mesh",
    base: &[
        matching(
            names::GEOMETRY,
            Required,
            "^(cartesian|thetaMode|cylindrical|spherical|other(:.*)?)$",
            "cartesian, thetaMode, cylindrical, spherical or other",
        ),
        one(names::GEOMETRY_PARAMETERS, When(names::GEOMETRY, &[THETA_MODE]), Text),
        matching(names::DATA_ORDER, Required, "^[CF]$", "C or F"),
        list(names::AXIS_LABELS, Required, Text),
        list(names::GRID_SPACING, Required, Float),
        list(names::GRID_OFFSET, Required, Float),
        one(names::GRID_UNIT_SI, Required, F64),
    ],
    ed_pic: &[
        one("fieldSmoothing", Required, Text),
        one("fieldSmoothingParameters", Unless("fieldSmoothing"), Text),
    ],
};

pub(super) const COMPONENT: Rules =
    Rules { name: "component", base: &[one(names::UNIT_SI, Required, F64)], ed_pic: &[] };

pub(super) const MESH_COMPONENT: Rules =
    Rules { name: "meshComponent", base: &[list(names::POSITION, Required, Float)], ed_pic: &[] };

/// A component that is no dataset.
pub(super) const CONSTANT: Rules = Rules {
    name: "constant",
    base: &[one(names::VALUE, Required, Type::Any), list(names::SHAPE, Required, U64)],
    ed_pic: &[],
};

pub(super) const SPECIES: Rules = Rules {
    name: "species",
    base: &[],
    ed_pic: &[
        one("particleShape", Required, Float),
        one("currentDeposition", Required, Text),
        one("particlePush", Required, Text),
        one("particleInterpolation", Required, Text),
        one("particleSmoothing", Required, Text),
        one("particleSmoothingParameters", Unless("particleSmoothing"), Text),
    ],
};

pub(super) const PARTICLE_RECORD: Rules = Rules {
    name: "particleRecord",
    base: &[],
    ed_pic: &[one("weightingPower", Required, F64), one("macroWeighted", Required, U32)],
};

/// The particle record of this name.
pub(super) const WEIGHTING: Rules = Rules {
    name: "weighting",
    base: &[],
    ed_pic: &[
        equal(names::UNIT_SI, 1.0),
        equal("weightingPower", 1.0),
        equal("macroWeighted", 1.0),
        equal(names::UNIT_DIMENSION, 0.0),
    ],
};

/// The records that every species has, those that ED-PIC adds, and those of its patches.
pub(super) const SPECIES_RECORDS: [&str; 2] = [names::POSITION, names::POSITION_OFFSET];
pub(super) const ED_PIC_RECORDS: [&str; 4] = ["momentum", "charge", "mass", WEIGHTING.name];
pub(super) const PATCH_RECORDS: [&str; 4] =
    [names::NUM_PARTICLES, names::NUM_PARTICLES_OFFSET, "offset", "extent"];
