//! `staging-driver SCENARIO`: two writers, and readers that are in trouble. Each rank prints what it has seen.

use std::error::Error;

use openpmd::mpi::traits::{Communicator, CommunicatorCollectives};
use openpmd::mpi::{self, Threading};
use openpmd::{Arrival, MpiCommunicator, Role, Rows, Staging, WhenFull};

fn main() -> Result<(), Box<dyn Error>> {
    let scenario = std::env::args().nth(1).ok_or("no scenario")?;
    let threading = if scenario == "funneled" { Threading::Funneled } else { Threading::Multiple };
    let (universe, _) = mpi::initialize_with_threading(threading).ok_or("MPI is in use already")?;
    match run(&universe.world(), &scenario) {
        Ok(seen) => println!("{seen}"),
        Err(error) => println!("{error}"),
    }
    Ok(())
}

fn run(world: &impl Communicator, scenario: &str) -> openpmd::Result<String> {
    let is_late = scenario == "late";
    let staging = Staging::new(2).when_full(if is_late { WhenFull::Drop } else { WhenFull::Wait });
    match staging.connect(MpiCommunicator::duplicate(world))? {
        Role::Writer(series) => {
            for index in 0..4 {
                let iteration = series.write_iteration(index, 0.0, 1.0)?;
                iteration.species("ions")?.append(Rows::new().column("id", &vec![index; 100_000]))?;
                iteration.close()?;
            }
            if is_late {
                world.barrier();
            }
            Ok(format!("dropped {:?}", series.close()?))
        }
        Role::Reader(_) if scenario == "leave" => Ok("left".into()),
        Role::Reader(stream) => {
            world.barrier();
            let describe = |arrival| match arrival? {
                Arrival::Iteration(iteration) => {
                    Ok(iteration.component("particles/ions/id")?.load::<u64>()?.sum().to_string())
                }
                other => Ok(format!("{other:?}")),
            };
            Ok(stream.map(describe).collect::<openpmd::Result<Vec<_>>>()?.join(" "))
        }
    }
}
