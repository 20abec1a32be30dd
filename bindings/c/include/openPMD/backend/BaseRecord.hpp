// What meshes, particle records and patch records have in common.
#pragma once

#include "openPMD/RecordComponent.hpp"
#include "openPMD/UnitDimension.hpp"
#include "openPMD/backend/Container.hpp"

namespace openPMD {

/// A container of components. A scalar record has the one called SCALAR, and can be used in its place.
template <typename Component> class BaseRecord : public Container<Component>, public Component {
public:
    explicit BaseRecord(detail::SharedLink const &link)
        : Attributable(link), Container<Component>(link), Component(link) {}

    using Container<Component>::empty;

    bool scalar() const { return this->contains(RecordComponent::SCALAR); }

    std::array<double, 7> unitDimension() const {
        return this->getAttribute("unitDimension").template get<std::array<double, 7>>();
    }
};

namespace detail {

/// The setters that give back the kind of record that they were called on.
template <typename Self, typename Component> class RecordOf : public BaseRecord<Component> {
public:
    explicit RecordOf(SharedLink const &link) : Attributable(link), BaseRecord<Component>(link) {}

    /// Sets these powers, and keeps the others.
    Self &setUnitDimension(std::map<UnitDimension, double> const &powers) {
        for (auto [base, power] : powers)
            check(openpmd_set_unit_power(this->nativeHandle(), std::size_t(base), power));
        return static_cast<Self &>(*this);
    }

    // A template, so that a braced list is always a map.
    template <std::size_t N> Self &setUnitDimension(std::array<double, N> const &powers) {
        static_assert(N == 7, "a unit has 7 powers");
        return this->with(static_cast<Self *>(this), "unitDimension", powers);
    }

    template <typename T> T timeOffset() const { return this->getAttribute("timeOffset").template get<T>(); }

    template <typename T> Self &setTimeOffset(T offset) {
        static_assert(std::is_floating_point_v<T>, "a time is a floating-point number");
        return this->with(static_cast<Self *>(this), "timeOffset", offset);
    }
};

} // namespace detail
} // namespace openPMD
