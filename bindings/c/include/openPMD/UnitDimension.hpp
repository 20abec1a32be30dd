// The base quantities of SI.
#pragma once

#include <cstdint>

namespace openPMD {

/// Length, mass, time, current, temperature, amount and luminous intensity.
enum class UnitDimension : std::uint8_t { L, M, T, I, theta, N, J };

} // namespace openPMD
