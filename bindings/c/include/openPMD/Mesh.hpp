// Records on a grid.
#pragma once

#include "openPMD/backend/BaseRecord.hpp"

namespace openPMD {

class MeshRecordComponent : public RecordComponent {
public:
    explicit MeshRecordComponent(detail::SharedLink const &link)
        : Attributable(link), RecordComponent(link) {}

    template <typename T> std::vector<T> position() const {
        return getAttribute("position").get<std::vector<T>>();
    }

    template <typename T> MeshRecordComponent &setPosition(std::vector<T> const &position) {
        static_assert(std::is_floating_point_v<T>, "a position is made of floating-point numbers");
        return with(this, "position", position);
    }

    template <typename T> MeshRecordComponent &makeConstant(T value) {
        RecordComponent::makeConstant(value);
        return *this;
    }
};

class Mesh : public detail::RecordOf<Mesh, MeshRecordComponent> {
public:
    enum class Geometry { cartesian, thetaMode, cylindrical, spherical, other };
    enum class DataOrder : char { C = 'C', F = 'F' };

    explicit Mesh(detail::SharedLink const &link) : Attributable(link), RecordOf(link) {}

    Geometry geometry() const { return geometryCalled(geometryString()); }
    std::string geometryString() const { return text("geometry"); }
    Mesh &setGeometry(Geometry geometry) { return with(this, "geometry", GEOMETRIES[int(geometry)]); }

    /// A name that the standard lacks gets the prefix "other:".
    Mesh &setGeometry(std::string const &name) {
        bool isStandard =
            geometryCalled(name) != Geometry::other || name == "other" || name.rfind("other:", 0) == 0;
        return with(this, "geometry", isStandard ? name : "other:" + name);
    }

    std::string geometryParameters() const { return text("geometryParameters"); }
    Mesh &setGeometryParameters(std::string const &parameters) {
        return with(this, "geometryParameters", parameters);
    }

    DataOrder dataOrder() const { return text("dataOrder") == "F" ? DataOrder::F : DataOrder::C; }
    Mesh &setDataOrder(DataOrder order) { return with(this, "dataOrder", std::string(1, char(order))); }

    std::vector<std::string> axisLabels() const {
        return getAttribute("axisLabels").get<std::vector<std::string>>();
    }
    Mesh &setAxisLabels(std::vector<std::string> const &labels) { return with(this, "axisLabels", labels); }

    template <typename T> std::vector<T> gridSpacing() const {
        return getAttribute("gridSpacing").get<std::vector<T>>();
    }

    template <typename T> Mesh &setGridSpacing(std::vector<T> const &spacing) {
        static_assert(std::is_floating_point_v<T>, "a spacing is made of floating-point numbers");
        return with(this, "gridSpacing", spacing);
    }

    std::vector<double> gridGlobalOffset() const {
        return getAttribute("gridGlobalOffset").get<std::vector<double>>();
    }
    Mesh &setGridGlobalOffset(std::vector<double> const &offset) {
        return with(this, "gridGlobalOffset", offset);
    }

    double gridUnitSI() const { return getAttribute("gridUnitSI").get<double>(); }
    Mesh &setGridUnitSI(double factor) { return with(this, "gridUnitSI", factor); }

    friend std::ostream &operator<<(std::ostream &stream, Geometry geometry) {
        return stream << GEOMETRIES[int(geometry)];
    }
    friend std::ostream &operator<<(std::ostream &stream, DataOrder order) { return stream << char(order); }

private:
    static constexpr char const *GEOMETRIES[] = {"cartesian", "thetaMode", "cylindrical", "spherical",
                                                 "other"};

    static Geometry geometryCalled(std::string const &name) {
        return Geometry(std::find(GEOMETRIES, GEOMETRIES + int(Geometry::other), name) - GEOMETRIES);
    }
};

} // namespace openPMD
