// The types of components and attributes.
#pragma once

#include "openPMD/Error.hpp"

#include <array>
#include <complex>
#include <limits>
#include <memory>
#include <ostream>
#include <type_traits>
#include <vector>

namespace openPMD {

enum class Datatype : int {
    CHAR,
    SCHAR,
    SHORT,
    INT,
    LONG,
    LONGLONG,
    UCHAR,
    USHORT,
    UINT,
    ULONG,
    ULONGLONG,
    FLOAT,
    DOUBLE,
    LONG_DOUBLE,
    CFLOAT,
    CDOUBLE,
    CLONG_DOUBLE,
    STRING,
    // Lists of each of those, in the same order.
    VEC_CHAR,
    VEC_SCHAR,
    VEC_SHORT,
    VEC_INT,
    VEC_LONG,
    VEC_LONGLONG,
    VEC_UCHAR,
    VEC_USHORT,
    VEC_UINT,
    VEC_ULONG,
    VEC_ULONGLONG,
    VEC_FLOAT,
    VEC_DOUBLE,
    VEC_LONG_DOUBLE,
    VEC_CFLOAT,
    VEC_CDOUBLE,
    VEC_CLONG_DOUBLE,
    VEC_STRING,
    ARR_DBL_7,
    BOOL,
    UNDEFINED
};

namespace detail {

static_assert(sizeof(long) == 8, "openpmd runs on 64-bit Unix");

/// The library's long double is that of x86-64. Elsewhere, the compiler's cannot be stored.
inline constexpr bool HAS_LONG_DOUBLE = std::numeric_limits<long double>::digits == 64;
inline constexpr int LISTS = int(Datatype::VEC_CHAR);

struct TypeFacts {
    char const *name;
    openpmd_type code;
    std::size_t bytes;
};

inline constexpr TypeFacts TYPE_FACTS[LISTS] = {
    {"CHAR", OPENPMD_CHAR, 1},
    {"SCHAR", OPENPMD_INT8, 1},
    {"SHORT", OPENPMD_INT16, 2},
    {"INT", OPENPMD_INT32, 4},
    {"LONG", OPENPMD_INT64, 8},
    {"LONGLONG", OPENPMD_INT64, 8},
    {"UCHAR", OPENPMD_UINT8, 1},
    {"USHORT", OPENPMD_UINT16, 2},
    {"UINT", OPENPMD_UINT32, 4},
    {"ULONG", OPENPMD_UINT64, 8},
    {"ULONGLONG", OPENPMD_UINT64, 8},
    {"FLOAT", OPENPMD_FLOAT32, 4},
    {"DOUBLE", OPENPMD_FLOAT64, 8},
    {"LONG_DOUBLE", HAS_LONG_DOUBLE ? OPENPMD_LONG_DOUBLE : OPENPMD_NO_TYPE, 16},
    {"CFLOAT", OPENPMD_COMPLEX64, 8},
    {"CDOUBLE", OPENPMD_COMPLEX128, 16},
    {"CLONG_DOUBLE", HAS_LONG_DOUBLE ? OPENPMD_COMPLEX_LONG_DOUBLE : OPENPMD_NO_TYPE, 32},
    {"STRING", OPENPMD_STRING, 1},
};

/// The position of T among the others, or their number.
template <typename T, typename... Others> constexpr int positionAmong() {
    int position = 0;
    (void)((std::is_same_v<T, Others> || (++position, false)) || ...);
    return position;
}

template <typename T> constexpr Datatype datatypeOf(T *) {
    constexpr int position =
        positionAmong<T, char, signed char, short, int, long, long long, unsigned char, unsigned short,
                      unsigned, unsigned long, unsigned long long, float, double, long double,
                      std::complex<float>, std::complex<double>, std::complex<long double>, std::string>();
    return position < LISTS          ? Datatype(position)
           : std::is_same_v<T, bool> ? Datatype::BOOL
                                     : Datatype::UNDEFINED;
}

template <typename T> constexpr Datatype datatypeOf(std::vector<T> *) {
    constexpr int element = int(datatypeOf(static_cast<T *>(nullptr)));
    return element < LISTS ? Datatype(LISTS + element) : Datatype::UNDEFINED;
}

constexpr Datatype datatypeOf(std::array<double, 7> *) { return Datatype::ARR_DBL_7; }

/// Those of the elements, for a list.
constexpr TypeFacts factsOf(Datatype type) {
    switch (type) {
    case Datatype::ARR_DBL_7: return {"ARR_DBL_7", OPENPMD_FLOAT64, 8};
    case Datatype::BOOL: return {"BOOL", OPENPMD_BOOL, 1};
    case Datatype::UNDEFINED: return {"UNDEFINED", OPENPMD_NO_TYPE, 0};
    default: return TYPE_FACTS[int(type) % LISTS];
    }
}

/// UNDEFINED for half floats, which load as any other type.
constexpr Datatype fromCode(openpmd_type code, bool isList) {
    for (int position = 0; position < LISTS && code != OPENPMD_NO_TYPE; ++position) {
        if (TYPE_FACTS[position].code == code) return Datatype(isList ? LISTS + position : position);
    }
    return code == OPENPMD_BOOL && !isList ? Datatype::BOOL : Datatype::UNDEFINED;
}

} // namespace detail

template <typename T> constexpr Datatype determineDatatype() {
    using Plain =
        std::remove_cv_t<std::remove_pointer_t<std::remove_all_extents_t<std::remove_reference_t<T>>>>;
    return detail::datatypeOf(static_cast<Plain *>(nullptr));
}

template <typename T> constexpr Datatype determineDatatype(T const *) { return determineDatatype<T>(); }
template <typename T> Datatype determineDatatype(std::shared_ptr<T> const &) {
    return determineDatatype<T>();
}

constexpr bool isVector(Datatype type) { return type >= Datatype::VEC_CHAR && type <= Datatype::VEC_STRING; }

/// Types that are stored alike, such as long and long long, are the same.
constexpr bool isSame(Datatype a, Datatype b) {
    auto code = [](Datatype type) {
        return int(type) < int(Datatype::ARR_DBL_7) ? detail::factsOf(type).code : 0;
    };
    return int(a) == int(b) || (code(a) != 0 && code(a) == code(b) && isVector(a) == isVector(b));
}

constexpr bool operator==(Datatype a, Datatype b) { return isSame(a, b); }
constexpr bool operator!=(Datatype a, Datatype b) { return !isSame(a, b); }

inline std::size_t toBytes(Datatype type) {
    if (type == Datatype::UNDEFINED) throw error::WrongAPIUsage("an undefined type has no size");
    return detail::factsOf(type).bytes;
}

inline std::string datatypeToString(Datatype type) {
    return std::string(isVector(type) ? "VEC_" : "") + detail::factsOf(type).name;
}

inline std::ostream &operator<<(std::ostream &stream, Datatype type) {
    return stream << datatypeToString(type);
}

namespace detail {

template <typename T>
inline constexpr bool IS_NUMBER = !std::is_pointer_v<T> && (determineDatatype<T>() < Datatype::STRING ||
                                                            determineDatatype<T>() == Datatype::BOOL);

template <typename T> constexpr openpmd_type codeOf() {
    static_assert(IS_NUMBER<T>, "openPMD stores bools, integers, floats and complex numbers");
    return factsOf(determineDatatype<T>()).code;
}

/// The type of the elements of a container with data() and size().
template <typename List>
using ElementOf = std::remove_cv_t<
    std::remove_pointer_t<decltype(std::declval<List &>().size(), std::declval<List &>().data())>>;

} // namespace detail
} // namespace openPMD
