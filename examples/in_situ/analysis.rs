//! The mean momentum and field of each iteration. Positions and ids are not asked for, so they never travel.

use openpmd::mpi::collective::SystemOperation;
use openpmd::mpi::traits::{Communicator, CommunicatorCollectives};
use openpmd::{Arrival, Result, Stream};

pub(crate) fn run(stream: Stream, readers: &impl Communicator) -> Result<()> {
    let (part, parts) = (readers.rank() as usize, readers.size() as usize);
    for arrival in stream {
        let Arrival::Iteration(iteration) = arrival? else { continue };
        let (electrons, ez) = (iteration.species("electrons")?, iteration.component("meshes/E/z")?);
        let momenta =
            electrons.component("momentum/z")?.load_chunk::<f64>(electrons.split_rows(part, parts)?)?;
        let boxes = ez.split_chunks(part, parts)?;
        let field =
            boxes.iter().map(|region| Ok(ez.load_chunk::<f64>(region)?.sum())).sum::<Result<f64>>()?;

        let (own, mut sums) = ([momenta.len() as f64, momenta.sum(), field], [0.0; 3]);
        readers.all_reduce_into(&own, &mut sums, SystemOperation::sum());
        if part == 0 {
            let [count, momentum, field] = sums;
            let (index, momentum, field) =
                (iteration.index(), momentum / count, field / ez.shape()[0] as f64);
            println!(
                "iteration {index}: {count} electrons, mean momentum {momentum:.4e} kg m/s, mean field {field:.1e} V/m"
            );
        }
    }
    Ok(())
}
