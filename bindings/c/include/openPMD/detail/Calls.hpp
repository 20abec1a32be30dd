// Calling the C interface: statuses become exceptions, and results get owners.
#pragma once

#include "openPMD/Error.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace openPMD::detail {

inline void check(openpmd_status status) {
    switch (status) {
    case OPENPMD_OK: return;
    case OPENPMD_ERROR_NOT_FOUND: throw std::out_of_range(openpmd_error_message());
    case OPENPMD_ERROR_ARGUMENT:
    case OPENPMD_ERROR_EXISTS:
    case OPENPMD_ERROR_TYPE:
    case OPENPMD_ERROR_USAGE: throw error::WrongAPIUsage(openpmd_error_message(), status);
    case OPENPMD_ERROR_DAMAGED:
    case OPENPMD_ERROR_NO_SERIES:
    case OPENPMD_ERROR_UNWRITTEN: throw error::ReadError(openpmd_error_message(), status);
    case OPENPMD_ERROR_UNSUPPORTED:
        throw error::OperationUnsupportedInBackend(openpmd_error_message(), status);
    case OPENPMD_ERROR_OPTION: throw error::BackendConfigSchema(openpmd_error_message(), status);
    case OPENPMD_ERROR_INTERNAL: throw error::Internal(openpmd_error_message(), status);
    default: throw Error(openpmd_error_message(), status);
    }
}

/// C would cut a string short at a zero byte.
inline char const *whole(std::string const &text) {
    if (text.find('\0') != std::string::npos) {
        throw error::WrongAPIUsage("the string that begins with \"" + std::string(text.c_str()) +
                                   "\" holds a zero byte");
    }
    return text.c_str();
}

struct Free {
    void operator()(openpmd_object *object) const { openpmd_release(object); }
    void operator()(openpmd_value *value) const { openpmd_free_value(value); }
    void operator()(openpmd_chunks *chunks) const { openpmd_free_chunks(chunks); }
};

template <typename T> using Owned = std::unique_ptr<T, Free>;

/// Calls a function whose last parameter takes its result.
template <typename Result, typename Function, typename... Arguments>
Result ask(Function function, Arguments... arguments) {
    Result result{};
    check(function(arguments..., &result));
    return result;
}

template <typename T, typename Function, typename... Arguments>
Owned<T> take(Function function, Arguments... arguments) {
    return Owned<T>(ask<T *>(function, arguments...));
}

/// Copies elements that are stored as `Stored`.
template <typename T, typename Stored = T> std::vector<T> elements(openpmd_value const &value) {
    auto const *first = static_cast<Stored const *>(value.data);
    return std::vector<T>(first, first + value.count);
}

template <typename Function, typename... Arguments>
std::vector<std::string> texts(Function function, Arguments... arguments) {
    return elements<std::string, char const *>(*take<openpmd_value>(function, arguments...));
}

} // namespace openPMD::detail
