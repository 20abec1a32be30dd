//! The grid of a mesh, and its attributes.

use std::fmt;

use super::names::{
    AXIS_LABELS, DATA_ORDER, GEOMETRY, GEOMETRY_PARAMETERS, GRID_OFFSET, GRID_SPACING, GRID_UNIT_SI,
};
use crate::{Attributes, Error, Object, Result};

/// The coordinate system of a mesh.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// Straight, perpendicular axes.
    Cartesian,
    /// Azimuthal modes over `r` and `z`. The arrays have one axis more than the grid: the first counts modes.
    ThetaMode,
    /// Cylindrical coordinates.
    Cylindrical,
    /// Spherical coordinates.
    Spherical,
    /// Any other, by the attribute's whole text, which should be `other` or start with `other:`.
    Other(String),
}

impl Geometry {
    /// The value of the `geometry` attribute.
    pub fn name(&self) -> &str {
        match self {
            Self::Cartesian => "cartesian",
            Self::ThetaMode => "thetaMode",
            Self::Cylindrical => "cylindrical",
            Self::Spherical => "spherical",
            Self::Other(name) => name,
        }
    }

    fn from_name(name: &str) -> Self {
        let known = [Self::Cartesian, Self::ThetaMode, Self::Cylindrical, Self::Spherical];
        known.into_iter().find(|geometry| geometry.name() == name).unwrap_or_else(|| Self::Other(name.into()))
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The order in which a writer lists the axes of a mesh. Files always store the slowest axis first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum DataOrder {
    /// Slowest axis first, as stored.
    #[default]
    C,
    /// Fastest axis first: the stored shape is the reverse of the writer's.
    F,
}

impl DataOrder {
    pub(crate) fn of(mesh: &Object) -> Self {
        let stored = mesh.attributes().get(DATA_ORDER).and_then(|order| order.text());
        if stored == Some("F") { Self::F } else { Self::C }
    }

    /// Turns a list in the writer's order into the stored one, and back.
    pub(crate) fn arrange<T>(self, list: &mut [T]) {
        if self == Self::F {
            list.reverse();
        }
    }
}

/// Where the cells of a mesh lie. Each list has one entry for each axis of the arrays that you store or load,
/// in the same order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Grid {
    /// The coordinate system.
    pub geometry: Geometry,
    /// What else the geometry needs, such as `m=2;imag=+`.
    pub parameters: Option<String>,
    /// The names of the axes.
    pub axis_labels: Vec<String>,
    /// The size of a cell.
    pub spacing: Vec<f64>,
    /// The position of the first cell's corner.
    pub offset: Vec<f64>,
    /// The factors from `spacing` and `offset` to SI. Only openPMD 2.0 lets them differ.
    pub unit_si: Vec<f64>,
    order: DataOrder,
}

impl Grid {
    /// A grid of unit cells, in metres, that starts at the origin.
    pub fn new(geometry: Geometry, axis_labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let axis_labels: Vec<String> = axis_labels.into_iter().map(Into::into).collect();
        let each = |value: f64| vec![value; axis_labels.len()];
        let (spacing, offset, unit_si) = (each(1.0), each(0.0), each(1.0));
        Self { geometry, parameters: None, axis_labels, spacing, offset, unit_si, order: DataOrder::C }
    }

    /// A [`Geometry::Cartesian`] grid.
    pub fn cartesian(axis_labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Geometry::Cartesian, axis_labels)
    }

    /// A [`Geometry::ThetaMode`] grid for `modes` modes, counting mode 0. Its arrays have `2 * modes - 1`
    /// entries along their first axis.
    pub fn theta_mode(modes: usize, axis_labels: [&str; 2]) -> Self {
        Self::new(Geometry::ThetaMode, axis_labels).parameters(format!("m={modes};imag=+"))
    }

    /// Sets the size of a cell.
    pub fn spacing(self, spacing: impl Into<Vec<f64>>) -> Self {
        Self { spacing: spacing.into(), ..self }
    }

    /// Sets the position of the first cell's corner.
    pub fn offset(self, offset: impl Into<Vec<f64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Sets the factor from spacing and offset to SI.
    pub fn unit_si(self, factor: f64) -> Self {
        Self { unit_si: vec![factor; self.axis_labels.len()], ..self }
    }

    /// Sets the `geometryParameters`.
    pub fn parameters(self, parameters: impl Into<String>) -> Self {
        Self { parameters: Some(parameters.into()), ..self }
    }

    /// With [`DataOrder::F`] the first axis is stored fastest, so that column-major arrays are written as they
    /// lie in memory, and the mesh says so. You give shapes, offsets and arrays in the order of the labels
    /// either way, at any strides.
    pub fn data_order(self, order: DataOrder) -> Self {
        Self { order, ..self }
    }

    /// The number of axes of the mesh's arrays.
    pub fn rank(&self) -> usize {
        self.axis_labels.len() + usize::from(self.geometry == Geometry::ThetaMode)
    }

    pub(crate) fn order(&self) -> DataOrder {
        self.order
    }

    /// The grid of a stored mesh, slowest axis first.
    pub(crate) fn read(mesh: &Object) -> Result<Self> {
        let mut grid = Self::new(Geometry::from_name(mesh.text(GEOMETRY)?), mesh.texts(AXIS_LABELS)?);
        grid.parameters = mesh.text(GEOMETRY_PARAMETERS).ok().map(String::from);
        (grid.spacing, grid.offset) = (mesh.numbers(GRID_SPACING)?, mesh.numbers(GRID_OFFSET)?);
        if mesh.attributes().contains_key(GRID_UNIT_SI) {
            let factors = mesh.numbers(GRID_UNIT_SI)?;
            grid.unit_si =
                if let [factor] = factors[..] { vec![factor; grid.axis_labels.len()] } else { factors };
        }
        grid.check_lengths(mesh.path())?;
        let order = DataOrder::of(mesh);
        order.arrange(&mut grid.axis_labels);
        for list in [&mut grid.spacing, &mut grid.offset, &mut grid.unit_si] {
            order.arrange(list);
        }
        Ok(grid)
    }

    /// The attributes of the mesh at `path`.
    pub(crate) fn attributes(&self, path: &str) -> Result<Attributes> {
        self.check_lengths(path)?;
        self.axis_labels.iter().try_for_each(|label| super::names::check_free(label))?;
        let invalid = |name, reason| Err(Error::invalid_attribute(path, name, reason));
        let Some(&unit_si) = self.unit_si.first() else { return invalid(AXIS_LABELS, "cannot be empty") };
        if self.unit_si.iter().any(|&other| other != unit_si) {
            return invalid(GRID_UNIT_SI, "is one factor for all axes in openPMD 1");
        }
        if self.geometry == Geometry::ThetaMode && self.order == DataOrder::F {
            return invalid(
                DATA_ORDER,
                "must be C in thetaMode, since viewers take the first stored axis for the modes",
            );
        }
        if self.geometry == Geometry::ThetaMode && self.parameters.is_none() {
            return invalid(GEOMETRY_PARAMETERS, "is required in thetaMode");
        }
        let mut attributes = Attributes::from([
            (GEOMETRY.into(), self.geometry.name().into()),
            (DATA_ORDER.into(), if self.order == DataOrder::C { "C" } else { "F" }.into()),
            (AXIS_LABELS.into(), self.axis_labels.clone().into()),
            (GRID_SPACING.into(), self.spacing.as_slice().into()),
            (GRID_OFFSET.into(), self.offset.as_slice().into()),
            (GRID_UNIT_SI.into(), unit_si.into()),
        ]);
        attributes.extend(self.parameters.as_deref().map(|text| (GEOMETRY_PARAMETERS.into(), text.into())));
        Ok(attributes)
    }

    fn check_lengths(&self, path: &str) -> Result<()> {
        let axes = self.axis_labels.len();
        let lists =
            [(GRID_SPACING, &self.spacing), (GRID_OFFSET, &self.offset), (GRID_UNIT_SI, &self.unit_si)];
        lists.into_iter().find(|(_, list)| list.len() != axes).map_or(Ok(()), |(name, list)| {
            Err(Error::invalid_attribute(
                path,
                name,
                format_args!("has {} entries for {axes} axes", list.len()),
            ))
        })
    }

    /// Whether a mesh's attribute of this name must stay as its grid set it, because stores depend on it.
    pub(crate) fn fixes(name: &str) -> bool {
        matches!(name, GEOMETRY | DATA_ORDER | AXIS_LABELS)
    }
}
