// Going through the iterations of a series in order.
#pragma once

#include "openPMD/Iteration.hpp"

namespace openPMD {

/// The iterations of a series. If they are written linearly, looking one up closes the one before.
class Snapshots : public Container<Iteration, std::uint64_t> {
public:
    Snapshots(Container const &iterations, bool isLinear)
        : Attributable(iterations), Container(iterations), m_isLinear(isLinear) {}

    Iteration &operator[](std::uint64_t index) {
        if (m_isLinear && !link()->isReadOnly) {
            if (contains(index)) at(index).resume();
            link()->abandonInterrupted();
            detail::take<openpmd_object>(openpmd_write_iteration, nativeHandle(), index);
        }
        return Container::operator[](index);
    }

private:
    bool m_isLinear;
};

using WriteIterations = Snapshots;

/// A range that closes each iteration as it goes on to the next.
class ReadIterations {
    using Iterations = Container<Iteration, std::uint64_t>;

public:
    class iterator {
    public:
        explicit iterator(Iterations::iterator position) : m_position(position) {}

        IndexedIteration operator*() const { return {m_position->second.open(), m_position->first}; }
        bool operator==(iterator const &other) const { return m_position == other.m_position; }
        bool operator!=(iterator const &other) const { return m_position != other.m_position; }

        iterator &operator++() {
            (m_position++)->second.close();
            return *this;
        }

    private:
        Iterations::iterator m_position;
    };

    explicit ReadIterations(Iterations const &iterations) : m_iterations(iterations) {}

    iterator begin() { return iterator(m_iterations.begin()); }
    iterator end() { return iterator(m_iterations.end()); }

private:
    Iterations m_iterations;
};

} // namespace openPMD
