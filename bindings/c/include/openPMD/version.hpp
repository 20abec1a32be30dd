// Versions and features.
#pragma once

#include "openPMD/config.hpp"
#include "openPMD/detail/Calls.hpp"

#include <map>

// The release of openPMD-api whose interface this follows. `make install` reads it for the packages.
#define OPENPMDAPI_VERSION_MAJOR 0
#define OPENPMDAPI_VERSION_MINOR 17
#define OPENPMDAPI_VERSION_PATCH 1
#define OPENPMDAPI_VERSION_LABEL ""

#define OPENPMDAPI_VERSIONIFY(major, minor, patch) (((major) * 1000 + (minor)) * 1000 + (patch))
#define OPENPMDAPI_VERSION_GE(major, minor, patch)                                                           \
    (OPENPMDAPI_VERSIONIFY(major, minor, patch) <=                                                           \
     OPENPMDAPI_VERSIONIFY(OPENPMDAPI_VERSION_MAJOR, OPENPMDAPI_VERSION_MINOR, OPENPMDAPI_VERSION_PATCH))

// Defined here and not by openPMD-api, for code that uses our additions and builds with both.
#define OPENPMD_RUST 1

namespace openPMD {

/// The version of this library, as opposed to that of the interface.
inline std::string getVersion() { return openpmd_version(); }

inline std::vector<std::string> getFileExtensions() { return detail::texts(openpmd_file_extensions); }

inline std::map<std::string, bool> getVariants() {
    return {{"adios1", false},
            {"adios2", true},
            {"hdf5", openPMD_HAVE_HDF5 != 0},
            {"json", true},
            {"mpi", openPMD_HAVE_MPI != 0},
            {"toml", true}};
}

} // namespace openPMD
