//! The data that the workloads write, value for value the same as in the reference driver.

use openpmd::ndarray::Array3;

const BOX: usize = 64;

/// `SplitMix64` of the index, mapped to [0, 1).
pub(crate) fn noise(index: u64) -> f64 {
    let mut bits = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

/// Six field components, in boxes.
pub(crate) struct Boxes {
    pub(crate) shape: [usize; 3],
    pub(crate) corners: Vec<[usize; 3]>,
    /// For each component, the values at each corner.
    pub(crate) values: Vec<Vec<Array3<f64>>>,
}

impl Boxes {
    pub(crate) fn new(scale: f64, keep_every: usize) -> Self {
        let counts = [(4.0 * scale).round().max(1.0) as usize, 4, 4];
        let indices = openpmd::ndarray::indices(counts).into_iter().step_by(keep_every);
        let corners: Vec<[usize; 3]> = indices.map(|(z, y, x)| [z * BOX, y * BOX, x * BOX]).collect();
        let values = (0..6)
            .map(|component| corners.iter().map(|&corner| field(corner, component)).collect())
            .collect();
        Self { shape: counts.map(|count| count * BOX), corners, values }
    }
}

fn field(corner: [usize; 3], component: u8) -> Array3<f64> {
    Array3::from_shape_fn([BOX; 3], |(z, y, x)| {
        let (z, y, x) = (corner[0] + z, corner[1] + y, corner[2] + x);
        let wave = (0.11 * z as f64 + f64::from(component)).sin()
            * (0.05 * y as f64).cos()
            * (0.03 * x as f64).cos();
        wave + 1e-6 * noise(((z << 32) + (y << 16) + x) as u64)
    })
}

pub(crate) struct Tile {
    /// Position, momentum and weighting.
    pub(crate) columns: [Vec<f64>; 7],
    pub(crate) ids: Vec<u64>,
}

/// Tiles of 4,096 to 28,671 particles. Every 50th holds the beam, with `momentum/z` above 100.
pub(crate) fn tiles(scale: f64) -> Vec<Tile> {
    let mut total = 0;
    let tile = |number: u64| {
        let ids: Vec<u64> = (total..total + 4096 + (24576.0 * noise(number)) as u64).collect();
        total += ids.len() as u64;
        let shift = |column| match column {
            0..3 => number as f64,
            5 if number.is_multiple_of(50) => 100.0,
            _ => 0.0,
        };
        let column =
            |column: usize| ids.iter().map(|id| noise(id * 8 + column as u64) + shift(column)).collect();
        Tile { columns: std::array::from_fn(column), ids }
    };
    (0..(768.0 * scale).max(1.0) as u64).map(tile).collect()
}
