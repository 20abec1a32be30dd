// Exceptions.
#pragma once

#include <openpmd.h>

#include <stdexcept>
#include <string>

namespace openPMD {

/// Any failure of the library. openPMD-api throws std::runtime_error for many, so this is one.
class Error : public std::runtime_error {
public:
    explicit Error(std::string const &message, openpmd_status code = OPENPMD_ERROR_USAGE)
        : std::runtime_error(message), status(code) {}

    openpmd_status status;
};

namespace error {

struct BackendConfigSchema : Error {
    using Error::Error;
};
struct Internal : Error {
    using Error::Error;
};
struct NoSuchAttribute : Error {
    using Error::Error;
};
struct OperationUnsupportedInBackend : Error {
    using Error::Error;
};
/// A series is missing or damaged, or cells were never written.
struct ReadError : Error {
    using Error::Error;
};
struct WrongAPIUsage : Error {
    using Error::Error;
};

} // namespace error

using no_such_attribute_error = error::NoSuchAttribute;
using no_such_file_error = error::ReadError;
using unsupported_data_error = error::OperationUnsupportedInBackend;

} // namespace openPMD
