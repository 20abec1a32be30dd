//! Mesh and particle output under `mpirun`: the `workloads`, with each rank writing its share.
//!
//! `parallel mesh|particles SERIES` prints the seconds from creating the series to closing it.

#[path = "../workloads/input.rs"]
mod input;
#[path = "../workloads/memory.rs"]
mod memory;
#[path = "../workloads/subject.rs"]
mod subject;
#[path = "../workloads/writing.rs"]
#[allow(dead_code, reason = "the series of small iterations is not timed here")]
mod writing;

use std::error::Error;
use std::time::Instant;

use openpmd::mpi::traits::{Communicator, CommunicatorCollectives};
use openpmd::{MpiCommunicator, Options, mpi};

use crate::subject::Subject;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, workload, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: parallel mesh|particles SERIES".into());
    };
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).ok_or("MPI is running already")?;
    let world = universe.world();
    let subject = Subject {
        path: path.into(),
        options: Options::new().communicator(MpiCommunicator::duplicate(&world)),
    };
    let (rank, size) = (world.rank() as usize, world.size() as usize);
    let share = |count: usize| rank * count / size..(rank + 1) * count / size;
    let time = |write: &dyn Fn() -> openpmd::Result<f64>| {
        world.barrier();
        memory::warm_up((2560 << 20) / size);
        world.barrier();
        let start = Instant::now();
        write()?;
        world.barrier();
        Ok::<_, openpmd::Error>(start.elapsed().as_secs_f64())
    };
    let seconds = if workload == "mesh" {
        let mut boxes = input::Boxes::new(1.0, 1);
        let mine = share(boxes.corners.len());
        boxes.corners = boxes.corners[mine.clone()].into();
        boxes.values =
            boxes.values.into_iter().map(|mut values| values.drain(mine.clone()).collect()).collect();
        time(&|| writing::mesh(&subject, &boxes))?
    } else {
        let tiles = input::tiles(1.0);
        time(&|| writing::particles(&subject, &tiles[share(tiles.len())]))?
    };
    if rank == 0 {
        println!("{seconds:.4}");
    }
    Ok(())
}
