//! MPI communicators from other languages.

use std::sync::Arc;

use openpmd::{Communicator, Error, Result};

/// Duplicates the communicator with this Fortran handle, which every language can give. That is collective.
///
/// # Safety
/// The handle is that of a live communicator, or of the null one.
#[cfg(feature = "mpi")]
pub unsafe fn communicator(fortran_handle: i32) -> Result<Arc<dyn Communicator>> {
    use openpmd::MpiCommunicator;
    use openpmd::mpi::raw::FromRaw;
    use openpmd::mpi::topology::SimpleCommunicator;
    use openpmd::mpi::{environment, ffi};

    let refuse = |reason| Err(Error::invalid_use("the communicator", reason));
    if !environment::is_initialized() || environment::is_finalized() {
        return refuse("MPI is not running, or is not the library that openpmd was built with");
    }
    // SAFETY: MPI is running and the handle is live. It is only borrowed, and so never freed.
    unsafe {
        let (raw, mut is_inter) = (ffi::RSMPI_Comm_f2c(fortran_handle), 0);
        if raw == ffi::RSMPI_COMM_NULL {
            return refuse("it is null");
        }
        // Open MPI turns a number that it does not know into a handle that it turns back into -1.
        if fortran_handle == -1 || ffi::RSMPI_Comm_c2f(raw) != fortran_handle {
            return refuse("it is no Fortran handle of a communicator");
        }
        ffi::MPI_Comm_test_inter(raw, &raw mut is_inter);
        if is_inter != 0 {
            return refuse("it is an intercommunicator");
        }
        let borrowed = std::mem::ManuallyDrop::new(match raw {
            _ if raw == ffi::RSMPI_COMM_WORLD => SimpleCommunicator::world(),
            _ if raw == ffi::RSMPI_COMM_SELF => SimpleCommunicator::self_comm(),
            _ => SimpleCommunicator::from_raw(raw),
        });
        Ok(MpiCommunicator::duplicate(&*borrowed))
    }
}

/// Fails, since this build has no MPI.
///
/// # Safety
/// Nothing is required here; with MPI, the handle is that of a live communicator.
#[cfg(not(feature = "mpi"))]
pub unsafe fn communicator(_fortran_handle: i32) -> Result<Arc<dyn Communicator>> {
    Err(Error::unsupported("the communicator", "this build has no MPI; build openpmd with the feature `mpi`"))
}
