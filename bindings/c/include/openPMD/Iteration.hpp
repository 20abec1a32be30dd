// One step of a simulation.
#pragma once

#include "openPMD/Mesh.hpp"
#include "openPMD/ParticleSpecies.hpp"

namespace openPMD {

class Iteration : public Attributable {
public:
    using IterationIndex_t = std::uint64_t;

    explicit Iteration(detail::SharedLink const &link)
        : Attributable(link), meshes(detail::Link::below(link, "meshes")),
          particles(detail::Link::below(link, "particles")) {}

    Iteration(Iteration const &) = default;
    Iteration &operator=(Iteration const &) = default;

    /// If an exception ends the life of a copy, the iteration is taken to be half written. It is then given
    /// up when the series ends, unless it is looked up again or closed.
    ~Iteration() {
        if (m_unwinding && !m_link->isReadOnly) m_link->setInterrupted(true);
    }

    template <typename T> T time() const { return getAttribute("time").get<T>(); }
    template <typename T> Iteration &setTime(T time) { return withTime("time", time); }
    template <typename T> T dt() const { return getAttribute("dt").get<T>(); }
    template <typename T> Iteration &setDt(T dt) { return withTime("dt", dt); }
    double timeUnitSI() const { return getAttribute("timeUnitSI").get<double>(); }
    Iteration &setTimeUnitSI(double factor) { return withTime("timeUnitSI", factor); }

    Iteration &open() {
        detail::check(openpmd_open_iteration(nativeHandle()));
        m_link->wasClosed = false;
        return *this;
    }

    /// Stores a new iteration, which becomes visible, whole. Of one that is read, it frees the memory.
    Iteration &close(bool flush = true) {
        if (!flush && !m_link->isReadOnly) {
            throw error::OperationUnsupportedInBackend(
                "closing cannot wait for a later flush; call close() then", OPENPMD_ERROR_UNSUPPORTED);
        }
        detail::check(openpmd_close(nativeHandle()));
        if (m_link->isReadOnly) m_link->unload();
        m_link->wasClosed = m_link->isReadOnly;
        return *this;
    }

    bool closed() const { return m_link->wasClosed || detail::ask<bool>(openpmd_is_closed, nativeHandle()); }

    /// Gives up an open iteration: nothing of it is stored, and its buffers are not read. openPMD-api lacks
    /// this.
    void abandon() { detail::check(openpmd_abandon(nativeHandle())); }

    Container<Mesh> meshes;
    Container<ParticleSpecies> particles;

private:
    friend class Container<Iteration, IterationIndex_t>;
    friend class Snapshots;

    void resume() { m_link->setInterrupted(false); }

    template <typename T> Iteration &withTime(char const *name, T value) {
        static_assert(std::is_floating_point_v<T>, "a time is a floating-point number");
        return with(this, name, value);
    }

    detail::Unwinding m_unwinding;
};

class IndexedIteration : public Iteration {
public:
    IndexedIteration(Iteration const &iteration, std::uint64_t index)
        : Iteration(iteration), iterationIndex(index) {}

    std::uint64_t const iterationIndex;
};

} // namespace openPMD
