// Datasets, stores and loads.
#pragma once

#include "openPMD/Dataset.hpp"
#include "openPMD/Span.hpp"
#include "openPMD/auxiliary/UniquePtr.hpp"
#include "openPMD/backend/Attributable.hpp"

namespace openPMD {

/// A store reads its buffer at the next flush, or when the iteration is closed, and not before. A load is
/// done when it returns.
class RecordComponent : public virtual Attributable {
    template <typename T> using Given = typename std::common_type<T>::type;

public:
    static constexpr char const *SCALAR = "\vScalar";

    explicit RecordComponent(detail::SharedLink const &link) : Attributable(link) {}

    double unitSI() const { return getAttribute("unitSI").get<double>(); }
    RecordComponent &setUnitSI(double factor) { return with(this, "unitSI", factor); }

    RecordComponent &resetDataset(Dataset const &dataset) {
        openpmd_type type = detail::factsOf(dataset.dtype).code;
        if (dataset.dtype != Datatype::UNDEFINED && detail::fromCode(type, false) != dataset.dtype) {
            throw error::WrongAPIUsage("a component cannot hold " + datatypeToString(dataset.dtype));
        }
        detail::check(openpmd_declare(nativeHandle(), type, dataset.extent.size(), dataset.extent.data(),
                                      detail::whole(dataset.options)));
        return *this;
    }

    template <typename T> RecordComponent &makeConstant(T value) {
        detail::check(openpmd_make_constant(nativeHandle(), detail::codeOf<T>(), &value));
        return *this;
    }

    RecordComponent &makeEmpty(Datatype type, std::uint8_t rank) {
        return resetDataset({type, Extent(rank, 0)});
    }
    template <typename T> RecordComponent &makeEmpty(std::uint8_t rank) {
        return makeEmpty(determineDatatype<T>(), rank);
    }

    Datatype getDatatype() const { return detail::fromCode(describe().datatype, false); }
    std::uint8_t getDimensionality() const { return std::uint8_t(getExtent().size()); }
    bool constant() const { return describe().is_constant; }
    std::optional<std::size_t> joinedDimension() const { return Dataset(getExtent()).joinedDimension(); }

    /// {1} while there is no dataset, as in openPMD-api.
    Extent getExtent() const {
        openpmd_dataset dataset = describe();
        return dataset.datatype == OPENPMD_NO_TYPE ? Extent{1}
                                                   : Extent(dataset.shape, dataset.shape + dataset.rank);
    }

    bool empty() const {
        Extent shape = getExtent();
        return std::count(shape.begin(), shape.end(), 0u) > 0;
    }

    ChunkTable availableChunks() const {
        auto chunks = detail::take<openpmd_chunks>(openpmd_available_chunks, nativeHandle());
        ChunkTable table(chunks->count);
        for (std::size_t i = 0; i < table.size(); ++i) {
            openpmd_chunk const &chunk = chunks->items[i];
            table[i].offset.assign(chunk.offset, chunk.offset + chunks->rank);
            table[i].extent.assign(chunk.extent, chunk.extent + chunks->rank);
            table[i].sourceID = chunk.writer < 0 ? 0 : unsigned(chunk.writer);
        }
        return table;
    }

    /// The caller keeps the array alive until the flush. A joined component takes the offset {}.
    template <typename T> void storeChunkRaw(T const *data, Offset const &offset, Extent const &extent) {
        openpmd_block block = blockToStore(detail::codeOf<T>(), offset, extent);
        detail::check(openpmd_store_deferred(nativeHandle(), &block, data, nullptr, nullptr));
    }

    template <typename T>
    void storeChunk(std::shared_ptr<T> data, Offset const &offset, Extent const &extent) {
        storeShared(detail::codeOf<std::remove_extent_t<T>>(), std::move(data), offset, extent);
    }

    template <typename T>
    void storeChunk(std::shared_ptr<T[]> data, Offset const &offset, Extent const &extent) {
        storeShared(detail::codeOf<T>(), std::move(data), offset, extent);
    }

    template <typename T, typename Deleter>
    void storeChunk(std::unique_ptr<T, Deleter> data, Offset const &offset, Extent const &extent) {
        storeChunk(std::shared_ptr<T>(std::move(data)), offset, extent);
    }

    /// The caller keeps the container alive until the flush. By default it is all stored, from the first cell
    /// on.
    template <typename List, typename = detail::ElementOf<List>>
    void storeChunk(List &list, Offset offset = {0u}, Extent extent = {ALL}) {
        if (offset == Offset{0u}) offset.resize(getDimensionality());
        if (extent == Extent{ALL}) extent = {list.size()};
        std::uint64_t room = list.size();
        for (std::uint64_t side : extent) room = side == 0 ? UINT64_MAX : room / side;
        if (room == 0) throw error::WrongAPIUsage("the container has fewer values than the box has cells");
        storeChunkRaw(list.data(), offset, extent);
    }

    /// Gives memory to fill before the flush.
    template <typename T> DynamicMemoryView<T> storeChunk(Offset const &offset, Extent const &extent) {
        auto [memory, count] = allocate<T>(blockToStore(detail::codeOf<T>(), offset, extent));
        storeShared(detail::codeOf<T>(), memory, offset, extent);
        return {memory, count};
    }

    /// The function is for backends that have no memory to give, so it is never called.
    template <typename T, typename CreateBuffer>
    DynamicMemoryView<T> storeChunk(Offset const &offset, Extent const &extent, CreateBuffer &&) {
        return storeChunk<T>(offset, extent);
    }

    /// By default, all cells from the offset on. Unwritten ones are NaN, and throw for a type that lacks it.
    template <typename T> std::shared_ptr<T> loadChunk(Offset offset = {0u}, Extent extent = {ALL}) const {
        return loadMasked<T>(std::move(offset), std::move(extent), nullptr);
    }

    /// Unwritten cells get `fill`. openPMD-api lacks this.
    template <typename T> std::shared_ptr<T> loadChunk(Offset offset, Extent extent, Given<T> fill) const {
        return loadMasked<T>(std::move(offset), std::move(extent), &fill);
    }

    /// Unwritten cells stay as they are in the array.
    template <typename T> void loadChunkRaw(T *data, Offset offset, Extent extent) const {
        openpmd_block block = blockToLoad(detail::codeOf<T>(), offset, extent);
        detail::check(openpmd_load_written(nativeHandle(), &block, data));
    }

    /// Unwritten cells get `fill`. openPMD-api lacks this.
    template <typename T> void loadChunkRaw(T *data, Offset offset, Extent extent, Given<T> fill) const {
        openpmd_block block = blockToLoad(detail::codeOf<T>(), offset, extent);
        detail::check(openpmd_load_masked(nativeHandle(), &block, data, &fill));
    }

    template <typename T> void loadChunk(std::shared_ptr<T> const &data, Offset offset, Extent extent) const {
        loadChunkRaw(data.get(), std::move(offset), std::move(extent));
    }

    template <typename T>
    void loadChunk(std::shared_ptr<T[]> const &data, Offset offset, Extent extent) const {
        loadChunkRaw(data.get(), std::move(offset), std::move(extent));
    }

private:
    /// As the only side of an extent, it stands for all that there is.
    static constexpr std::uint64_t ALL = -1u;

    openpmd_dataset describe() const {
        return detail::ask<openpmd_dataset>(openpmd_describe, nativeHandle());
    }

    static openpmd_block blockOf(openpmd_type type, Offset const &offset, Extent const &extent) {
        if (offset.size() != extent.size()) {
            throw error::WrongAPIUsage("the offset has " + std::to_string(offset.size()) +
                                       " axes, and the extent " + std::to_string(extent.size()));
        }
        return {type, OPENPMD_ROW_MAJOR, extent.size(), offset.data(), extent.data(), nullptr};
    }

    openpmd_block blockToStore(openpmd_type type, Offset const &offset, Extent const &extent) const {
        if (!offset.empty() || !joinedDimension()) return blockOf(type, offset, extent);
        return {type, OPENPMD_ROW_MAJOR, extent.size(), nullptr, extent.data(), nullptr};
    }

    /// Spells the default arguments out.
    openpmd_block blockToLoad(openpmd_type type, Offset &offset, Extent &extent) const {
        if (extent.size() == 1 && extent[0] == ALL) {
            extent = getExtent();
            for (std::size_t axis = 0; axis < std::min(offset.size(), extent.size()); ++axis) {
                extent[axis] -= std::min(offset[axis], extent[axis]);
            }
        }
        if (offset.size() == 1 && offset[0] == 0) offset.resize(extent.size());
        return blockOf(type, offset, extent);
    }

    template <typename T>
    static std::pair<std::shared_ptr<T>, std::size_t> allocate(openpmd_block const &block) {
        std::shared_ptr<openpmd_value> memory = detail::take<openpmd_value>(openpmd_allocate, &block);
        return {std::shared_ptr<T>(memory,
                                   static_cast<typename std::shared_ptr<T>::element_type *>(memory->data)),
                memory->count};
    }

    template <typename T>
    std::shared_ptr<T> loadMasked(Offset offset, Extent extent, void const *fill) const {
        openpmd_block block = blockToLoad(detail::codeOf<std::remove_extent_t<T>>(), offset, extent);
        std::shared_ptr<T> values = allocate<T>(block).first;
        detail::check(openpmd_load_masked(nativeHandle(), &block, values.get(), fill));
        return values;
    }

    void storeShared(openpmd_type type, std::shared_ptr<void const> data, Offset const &offset,
                     Extent const &extent) {
        using Share = std::shared_ptr<void const>;
        openpmd_block block = blockToStore(type, offset, extent);
        openpmd_object *component = nativeHandle();
        auto *share = new Share(std::move(data));
        auto release = [](void *context) { delete static_cast<Share *>(context); };
        detail::check(openpmd_store_deferred(component, &block, share->get(), release, share));
    }
};

} // namespace openPMD
