//! Running as one of several ranks, when `mpirun` or `srun` has started the command.

use anyhow::Result;
use openpmd::Options;

/// Where Open MPI, MPICH and Slurm tell a process how many there are.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

fn is_one_of_several() -> bool {
    let mut sizes = SIZE_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
    sizes.next().is_some_and(|size| size > 1)
}

/// Calls `work` with options for all ranks, and with whether this rank is the one that talks to the user.
/// Starting MPI takes a fifth of a second, so a lone process does without.
pub(crate) fn together(options: &Options, work: impl FnOnce(&Options, bool) -> Result<()>) -> Result<()> {
    if is_one_of_several() { over_mpi(options, work) } else { work(options, true) }
}

#[cfg(feature = "mpi")]
fn over_mpi(options: &Options, work: impl FnOnce(&Options, bool) -> Result<()>) -> Result<()> {
    use anyhow::Context;
    use openpmd::{MpiCommunicator, mpi};

    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI is running already")?;
    let communicator = MpiCommunicator::duplicate(&universe.world());
    let is_first = communicator.rank() == 0;
    match work(&options.clone().communicator(communicator), is_first) {
        // Rank 0 reports what all have heard, and its status becomes the job's.
        Err(error)
            if !is_first && matches!(error.downcast_ref(), Some(openpmd::Error::Collective { .. })) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

#[cfg(not(feature = "mpi"))]
fn over_mpi(_: &Options, _: impl FnOnce(&Options, bool) -> Result<()>) -> Result<()> {
    anyhow::bail!(
        "this build cannot run on several ranks; repeat `cargo install` or `cargo build` with `--features mpi`"
    )
}
