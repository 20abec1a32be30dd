// Option strings.
#pragma once

#include "openPMD/detail/Calls.hpp"

namespace openPMD::json {

/// Lays one string of JSON or TOML over another, and gives JSON. Tables are merged, and null removes a key.
inline std::string merge(std::string const &defaults, std::string const &overrides) {
    return detail::texts(openpmd_merge_options, detail::whole(defaults), detail::whole(overrides)).front();
}

} // namespace openPMD::json
