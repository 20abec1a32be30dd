// The value of an attribute.
#pragma once

#include "openPMD/Datatype.hpp"
#include "openPMD/detail/Calls.hpp"

#include <algorithm>
#include <optional>

namespace openPMD {

class Attribute {
public:
    Attribute(detail::Owned<openpmd_value> value, std::string name)
        : dtype(detail::fromCode(value->datatype, value->is_list)), m_value(std::move(value)),
          m_name(std::move(name)) {
        if (m_name == "unitDimension" && dtype == Datatype::VEC_DOUBLE) dtype = Datatype::ARR_DBL_7;
    }

    /// The value as a number, a std::string, or a std::vector or std::array of those. A single value and a
    /// list of one are alike. Floats round, and any other loss throws.
    template <typename T> T get() const {
        T result{};
        read(result);
        return result;
    }

    template <typename T> std::optional<T> getOptional() const {
        try {
            return get<T>();
        } catch (error::WrongAPIUsage const &) {
            return std::nullopt;
        }
    }

    Datatype dtype;

private:
    friend class Attributable;

    template <typename T> void read(T &single) const { single = exactly<T>(1).front(); }

    template <typename T, std::size_t N> void read(std::array<T, N> &array) const {
        std::copy_n(exactly<T>(N).begin(), N, array.begin());
    }

    template <typename T> void read(std::vector<T> &list) const {
        using Stored =
            std::conditional_t<std::is_same_v<T, long double> && !detail::HAS_LONG_DOUBLE, double, T>;
        openpmd_value *converted = nullptr;
        if (openpmd_convert_value(m_value.get(), detail::codeOf<Stored>(), &converted) != OPENPMD_OK) {
            refuse(openpmd_error_message());
        }
        list = detail::elements<T, Stored>(*detail::Owned<openpmd_value>(converted));
    }

    void read(std::vector<std::string> &list) const {
        if (m_value->datatype != OPENPMD_STRING) refuse("it holds numbers, not text");
        list = detail::elements<std::string, char const *>(*m_value);
    }

    template <typename T> std::vector<T> exactly(std::size_t count) const {
        if (m_value->count != count) {
            refuse("it holds " + std::to_string(m_value->count) + " values, not " + std::to_string(count));
        }
        return get<std::vector<T>>();
    }

    [[noreturn]] void refuse(std::string const &reason) const {
        throw error::WrongAPIUsage("attribute \"" + m_name + "\": " + reason, OPENPMD_ERROR_TYPE);
    }

    std::shared_ptr<openpmd_value const> m_value;
    std::string m_name;
};

} // namespace openPMD
