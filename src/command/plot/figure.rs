//! What a picture shows, in SI and apart from how it looks.

use openpmd::Unit;
use openpmd::ndarray::Array2;

pub(super) struct Figure {
    pub(super) title: String,
    /// Facts for the line under the title, such as where the slice lies.
    pub(super) notes: Vec<String>,
    pub(super) horizontal: Dimension,
    /// What the values are.
    pub(super) quantity: Quantity,
    pub(super) content: Content,
    pub(super) outlines: Vec<Outline>,
}

pub(super) struct Quantity {
    pub(super) name: String,
    pub(super) unit: Unit,
}

/// A coordinate, and how far the picture reaches along it.
pub(super) struct Dimension {
    pub(super) quantity: Quantity,
    pub(super) range: (f64, f64),
}

pub(super) enum Content {
    /// Coordinates and values. NaN is a hole.
    Line(Vec<(f64, f64)>),
    Image {
        vertical: Dimension,
        /// Where several hold a point, the first shows.
        rasters: Vec<Raster>,
        /// Whether the values are sums, of which 0 means that nothing is there.
        is_histogram: bool,
    },
}

/// Finds the cell that shows at a coordinate.
pub(super) type Locator = Box<dyn Fn(f64) -> Option<usize>>;

pub(super) struct Raster {
    /// The horizontal axis is first. NaN is a hole.
    pub(super) values: Array2<f64>,
    pub(super) locators: [Locator; 2],
}

/// A box of a refinement level.
pub(super) struct Outline {
    pub(super) level: usize,
    /// The horizontal range, and in an image the vertical one.
    pub(super) ranges: Vec<(f64, f64)>,
}

impl Figure {
    pub(super) fn values(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        match &self.content {
            Content::Line(points) => Box::new(points.iter().map(|&(_, value)| value)),
            Content::Image { rasters, .. } => {
                Box::new(rasters.iter().flat_map(|raster| raster.values.iter().copied()))
            }
        }
    }
}
