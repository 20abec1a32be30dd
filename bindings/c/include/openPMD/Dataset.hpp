// Shapes, and boxes in them.
#pragma once

#include "openPMD/Datatype.hpp"

#include <cstdint>
#include <optional>
#include <utility>

namespace openPMD {

using Extent = std::vector<std::uint64_t>;
using Offset = std::vector<std::uint64_t>;

class Dataset {
public:
    enum : std::uint64_t { JOINED_DIMENSION = OPENPMD_JOINED };

    Dataset(Datatype type, Extent shape, std::string text = "{}")
        : extent(std::move(shape)), dtype(type), rank(std::uint8_t(extent.size())), options(std::move(text)) {
    }

    /// For growing a component, which keeps its type.
    Dataset(Extent shape) : Dataset(Datatype::UNDEFINED, std::move(shape)) {}

    Dataset &extend(Extent larger) {
        bool grows = larger.size() == extent.size();
        for (std::size_t axis = 0; grows && axis < extent.size(); ++axis)
            grows = larger[axis] >= extent[axis];
        if (!grows) throw error::WrongAPIUsage("a dataset can only grow, and keeps its number of axes");
        extent = std::move(larger);
        return *this;
    }

    std::optional<std::size_t> joinedDimension() const {
        for (std::size_t axis = 0; axis < extent.size(); ++axis) {
            if (extent[axis] == JOINED_DIMENSION) return axis;
        }
        return std::nullopt;
    }

    Extent extent;
    Datatype dtype;
    std::uint8_t rank;
    std::string options;
};

struct ChunkInfo {
    Offset offset;
    Extent extent;

    bool operator==(ChunkInfo const &other) const { return offset == other.offset && extent == other.extent; }
};

struct WrittenChunkInfo : ChunkInfo {
    /// The rank that wrote it, or 0 if that is not known.
    unsigned sourceID = 0;

    bool operator==(WrittenChunkInfo const &other) const {
        return sourceID == other.sourceID && ChunkInfo::operator==(other);
    }
};

using ChunkTable = std::vector<WrittenChunkInfo>;

} // namespace openPMD
