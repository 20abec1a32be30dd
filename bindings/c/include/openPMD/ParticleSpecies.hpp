// Particles, and their patches.
#pragma once

#include "openPMD/backend/BaseRecord.hpp"

namespace openPMD {

class Record : public detail::RecordOf<Record, RecordComponent> {
public:
    explicit Record(detail::SharedLink const &link) : Attributable(link), RecordOf(link) {}
};

class PatchRecordComponent : public RecordComponent {
public:
    explicit PatchRecordComponent(detail::SharedLink const &link)
        : Attributable(link), RecordComponent(link) {}

    PatchRecordComponent &setUnitSI(double factor) { return with(this, "unitSI", factor); }

    /// Sets the value of one patch.
    template <typename T> void store(std::uint64_t patch, T value) {
        detail::check(openpmd_store_value(nativeHandle(), patch, detail::codeOf<T>(), &value));
    }

    /// Adds a patch to a joined component.
    template <typename T> void store(T value) {
        if (!joinedDimension())
            throw error::WrongAPIUsage("only a joined component takes a patch with no index");
        store(0, value);
    }

    template <typename T> std::shared_ptr<T> load() const { return loadChunk<T>(); }
    template <typename T> void load(std::shared_ptr<T> const &values) const {
        loadChunk(values, {0}, getExtent());
    }
};

class PatchRecord : public detail::RecordOf<PatchRecord, PatchRecordComponent> {
public:
    explicit PatchRecord(detail::SharedLink const &link) : Attributable(link), RecordOf(link) {}
};

class ParticlePatches : public Container<PatchRecord> {
public:
    explicit ParticlePatches(detail::SharedLink const &link) : Attributable(link), Container(link) {}

    std::size_t numPatches() const {
        return contains("numParticles") ? at("numParticles").getExtent().front() : 0;
    }
};

/// The values of a component such as "position/x" for some particles. It only points to them.
class Column {
public:
    /// `stride` is the bytes from one value to the next, as in an array of structs.
    template <typename T>
    Column(std::string path, T const *first, std::size_t count, std::int64_t stride = sizeof(T))
        : m_path(std::move(path)), m_column{nullptr, detail::codeOf<T>(), first, count, stride} {}

    template <typename List, typename = detail::ElementOf<List const>>
    Column(std::string path, List const &values) : Column(std::move(path), values.data(), values.size()) {}

    operator openpmd_column() const {
        openpmd_column column = m_column;
        column.path = detail::whole(m_path);
        return column;
    }

private:
    std::string m_path;
    openpmd_column m_column;
};

class ParticleSpecies : public Container<Record> {
public:
    explicit ParticleSpecies(detail::SharedLink const &link)
        : Attributable(link), Container(link), particlePatches(detail::Link::below(link, "particlePatches")) {
    }

    /// Adds particles with no offset and no total, and is done with the arrays when it returns. Every call
    /// has the same columns. openPMD-api lacks this.
    ParticleSpecies &appendRows(std::vector<Column> const &columns) {
        std::vector<openpmd_column> plain(columns.begin(), columns.end());
        detail::check(openpmd_append_rows(nativeHandle(), plain.data(), plain.size()));
        return *this;
    }

    ParticlePatches particlePatches;
};

} // namespace openPMD
