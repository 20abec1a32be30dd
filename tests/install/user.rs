//! A user's program around the README's example, which `check.sh` puts in place of the marked line.

use openpmd::ndarray::{Array2, s};
use openpmd::{Grid, Rows, Series, Unit};

fn main() -> openpmd::Result<()> {
    let (time, dt, nz, nx) = (1e-13, 1e-15, 16, 16);
    let grid = Grid::cartesian(["z", "x"]).spacing([1e-6, 2e-6]);
    let (corner, patch) = ([4, 4], Array2::from_elem((12, 12), 3.0));
    let (x, id) = ([0.1, 0.2], [7u64, 8]);

    // EXAMPLE

    assert_eq!(boxes[0].region.extent(), [8, 8]);
    assert!(field[[3, 3]].is_nan() && field[[4, 4]] == 3.0);
    Ok(())
}
