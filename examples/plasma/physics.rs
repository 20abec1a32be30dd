//! Two cold electron beams that pass through each other over fixed ions, in a periodic 2D box.
//!
//! Times are in 1/ωp, speeds in the beams' speed, and densities in that of the ions. Axes are (y, x).

use std::f64::consts::TAU;

use openpmd::Result;
use openpmd::ndarray::{Array2, ArrayView2, s};

use crate::ranks::Ranks;

pub(crate) const CELLS: [usize; 2] = [32, 64];
pub(crate) const TILE: usize = 16;
/// The box holds two wavelengths of the fastest growing mode.
pub(crate) const DX: f64 = 0.32;
pub(crate) const DT: f64 = 0.2;
/// The electrons that a particle stands for, as a share of those in a cell.
pub(crate) const WEIGHT: f64 = 1.0 / (2 * LATTICE * LATTICE) as f64;

/// Each beam starts with this many particles along each side of a cell.
const LATTICE: usize = 3;
const GHOSTS: usize = 1;
const SEED: u64 = 2;

#[derive(Clone, Copy)]
pub(crate) struct Particle {
    pub(crate) id: u64,
    pub(crate) position: [f64; 2],
    /// Half a step behind the position.
    pub(crate) velocity: [f64; 2],
}

/// A square of the grid with its particles. The fields lie on the nodes, and have ghost cells all round.
pub(crate) struct Tile {
    pub(crate) corner: [usize; 2],
    pub(crate) particles: Vec<Particle>,
    pub(crate) rho: Array2<f64>,
    pub(crate) e: [Array2<f64>; 2],
}

pub(crate) struct Plasma {
    pub(crate) step: u64,
    /// How often a particle has changed its tile, on any rank.
    pub(crate) crossings: u64,
    /// The work that this rank has done.
    pub(crate) pushes: u64,
    /// Those of this rank.
    pub(crate) tiles: Vec<Tile>,
}

/// A tile's field without its ghost cells.
pub(crate) fn interior(field: &Array2<f64>) -> ArrayView2<'_, f64> {
    field.slice(s![GHOSTS..GHOSTS + TILE, GHOSTS..GHOSTS + TILE])
}

impl Plasma {
    /// The beams at time 0, with a little noise to start the instability.
    pub(crate) fn new(ranks: &Ranks) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(SEED);
        let sites = openpmd::ndarray::indices((CELLS[0] * LATTICE, CELLS[1] * LATTICE, 2));
        let particles = (0..).zip(sites).map(|(id, (y, x, beam))| Particle {
            id,
            position: [y, x].map(|site| (site as f64 + 0.1 + 0.8 * random.f64()) * DX / LATTICE as f64),
            velocity: [0.0, if beam == 0 { 1.0 } else { -1.0 }],
        });
        Self::from_particles(ranks, 0, particles)
    }

    /// The fields follow from the particles. Those of other ranks are passed over.
    pub(crate) fn from_particles(
        ranks: &Ranks,
        step: u64,
        particles: impl IntoIterator<Item = Particle>,
    ) -> Result<Self> {
        let field = || Array2::zeros([TILE + 2 * GHOSTS; 2]);
        let tile = |&corner| Tile { corner, particles: Vec::new(), rho: field(), e: [field(), field()] };
        let corners = tile_corners();
        let tiles = corners[ranks.share(corners.len())].iter().map(tile).collect();
        let mut plasma = Self { step, crossings: 0, pushes: 0, tiles };
        plasma.adopt(particles);
        plasma.solve_fields(ranks)?;
        Ok(plasma)
    }

    pub(crate) fn advance(&mut self, ranks: &Ranks) -> Result<()> {
        self.pushes += self.tiles.iter().map(|tile| tile.particles.len() as u64).sum::<u64>();
        let leavers = Particle::exchange(ranks, self.tiles.iter_mut().flat_map(Tile::push))?;
        self.crossings += leavers.len() as u64;
        self.adopt(leavers);
        self.step += 1;
        self.solve_fields(ranks)
    }

    fn adopt(&mut self, particles: impl IntoIterator<Item = Particle>) {
        for particle in particles {
            let corner = particle.tile_corner();
            if let Some(tile) = self.tiles.iter_mut().find(|tile| tile.corner == corner) {
                tile.particles.push(particle);
            }
        }
    }

    fn solve_fields(&mut self, ranks: &Ranks) -> Result<()> {
        const SIDE: usize = TILE + 2 * GHOSTS;
        self.tiles.iter_mut().for_each(Tile::deposit);
        let charges = ranks.exchange(self.tiles.iter().flat_map(|tile| tile.rho.iter().copied()))?;
        let mut rho = Array2::ones(CELLS);
        for (corner, charges) in tile_corners().into_iter().zip(charges.chunks(SIDE * SIDE)) {
            for (local, charge) in openpmd::ndarray::indices((SIDE, SIDE)).into_iter().zip(charges) {
                rho[node(corner, local, [0, 0])] += charge;
            }
        }
        let phi = potential(&rho);
        for tile in &mut self.tiles {
            let (corner, shape) = (tile.corner, tile.rho.dim());
            tile.rho = Array2::from_shape_fn(shape, |local| rho[node(corner, local, [0, 0])]);
            tile.e = [[1, 0], [0, 1]].map(|[y, x]| {
                Array2::from_shape_fn(shape, |local| {
                    (phi[node(corner, local, [-y, -x])] - phi[node(corner, local, [y, x])]) / (2.0 * DX)
                })
            });
        }
        Ok(())
    }
}

fn tile_corners() -> Vec<[usize; 2]> {
    openpmd::ndarray::indices(CELLS.map(|cells| cells / TILE))
        .into_iter()
        .map(|(y, x)| [y * TILE, x * TILE])
        .collect()
}

impl Particle {
    /// Gives every rank the particles of all, in the order of the ranks.
    pub(crate) fn exchange(ranks: &Ranks, own: impl IntoIterator<Item = Self>) -> Result<Vec<Self>> {
        let pack = |Self { id, position: [y, x], velocity: [vy, vx] }| [id as f64, y, x, vy, vx];
        let unpack =
            |&[id, y, x, vy, vx]: &[f64; 5]| Self { id: id as u64, position: [y, x], velocity: [vy, vx] };
        Ok(ranks.exchange(own.into_iter().flat_map(pack))?.as_chunks().0.iter().map(unpack).collect())
    }

    /// The cell of a grid that is `refinement` times finer. Rounding may put a position on the upper wall.
    fn cell(&self, refinement: usize) -> [usize; 2] {
        let along = |axis: usize| {
            ((self.position[axis] / DX * refinement as f64) as usize).min(CELLS[axis] * refinement - 1)
        };
        [along(0), along(1)]
    }

    fn tile_corner(&self) -> [usize; 2] {
        self.cell(1).map(|cell| cell / TILE * TILE)
    }

    /// The four nodes of its tile between which the particle lies, with their linear weights.
    fn cloud(&self) -> [([usize; 2], f64); 4] {
        let [y, x] = self.cell(1);
        let (up, right) = (self.position[0] / DX - y as f64, self.position[1] / DX - x as f64);
        let (y, x) = (y % TILE + GHOSTS, x % TILE + GHOSTS);
        [
            ([y, x], (1.0 - up) * (1.0 - right)),
            ([y, x + 1], (1.0 - up) * right),
            ([y + 1, x], up * (1.0 - right)),
            ([y + 1, x + 1], up * right),
        ]
    }
}

impl Tile {
    /// One leapfrog step. Returns the particles that left the tile.
    fn push(&mut self) -> Vec<Particle> {
        for particle in &mut self.particles {
            let cloud = particle.cloud();
            for (axis, e) in self.e.iter().enumerate() {
                particle.velocity[axis] -=
                    DT * cloud.iter().map(|&(node, share)| e[node] * share).sum::<f64>();
                let moved = particle.position[axis] + DT * particle.velocity[axis];
                particle.position[axis] = moved.rem_euclid(CELLS[axis] as f64 * DX);
            }
        }
        self.particles.extract_if(.., |particle| particle.tile_corner() != self.corner).collect()
    }

    fn deposit(&mut self) {
        self.rho.fill(0.0);
        for (node, share) in self.particles.iter().flat_map(Particle::cloud) {
            self.rho[node] -= WEIGHT * share;
        }
    }

    /// The charge density at the centres of cells of half the size.
    pub(crate) fn refined_rho(&self) -> Array2<f64> {
        let mut rho = Array2::ones([2 * TILE; 2]);
        for particle in &self.particles {
            rho[particle.cell(2).map(|cell| cell % (2 * TILE))] -= 4.0 * WEIGHT;
        }
        rho
    }
}

/// The node of the periodic grid that lies `shift` away from a node of a tile.
fn node(corner: [usize; 2], (y, x): (usize, usize), shift: [isize; 2]) -> [usize; 2] {
    let along = |axis: usize, local: usize| {
        (corner[axis] + local + CELLS[axis] - GHOSTS).wrapping_add_signed(shift[axis]) % CELLS[axis]
    };
    [along(0, y), along(1, x)]
}

/// Solves Poisson's equation by a Hartley transform, which is real and its own inverse.
fn potential(rho: &Array2<f64>) -> Array2<f64> {
    let [along_y, along_x] = CELLS.map(|n| {
        Array2::from_shape_fn([n, n], |(j, k)| {
            let (sin, cos) = (TAU * (j * k) as f64 / n as f64).sin_cos();
            (sin + cos) / (n as f64).sqrt()
        })
    });
    let k_squared = |mode: usize, n: usize| (2.0 - 2.0 * (TAU * mode as f64 / n as f64).cos()) / (DX * DX);
    let mut modes = along_y.dot(rho).dot(&along_x);
    for ((y, x), mode) in modes.indexed_iter_mut() {
        *mode = if y + x == 0 { 0.0 } else { *mode / (k_squared(y, CELLS[0]) + k_squared(x, CELLS[1])) };
    }
    along_y.dot(&modes).dot(&along_x)
}
