//! A simulation and its analysis in one MPI job, with no file between them.
//!
//! `mpirun -n 5 in_situ 3` lets three ranks accelerate a beam, and the other two measure it.

mod analysis;
mod simulation;

use std::error::Error;

use openpmd::mpi::traits::Communicator as _;
use openpmd::mpi::{self, Threading};
use openpmd::{MpiCommunicator, Role, Staging};

fn main() -> Result<(), Box<dyn Error>> {
    let writers: usize = std::env::args().nth(1).ok_or("usage: in_situ WRITERS")?.parse()?;
    // A thread of each writer serves the readers while the simulation goes on.
    let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).ok_or("MPI is in use already")?;
    let world = universe.world();
    let is_reader = world.rank() as usize >= writers;
    let peers = world.split_by_color(mpi::topology::Color::with_value(is_reader.into())).ok_or("no group")?;

    match Staging::new(writers).connect(MpiCommunicator::duplicate(&world))? {
        Role::Writer(series) => {
            simulation::run(&series, peers.rank() as usize, writers)?;
            series.close()?;
        }
        Role::Reader(stream) => analysis::run(stream, &peers)?,
    }
    Ok(())
}
