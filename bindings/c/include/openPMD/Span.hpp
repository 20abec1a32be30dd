// Memory that the library lends for a store.
#pragma once

#include "openPMD/Error.hpp"

#include <memory>
#include <utility>

namespace openPMD {

template <typename T> class Span {
public:
    Span(T *first, std::size_t count) : m_first(first), m_count(count) {}

    T *data() const { return m_first; }
    std::size_t size() const { return m_count; }
    T &operator[](std::size_t index) const { return m_first[index]; }
    T *begin() const { return m_first; }
    T *end() const { return m_first + m_count; }

private:
    T *m_first;
    std::size_t m_count;
};

/// Zeroed memory that stays in one place until the next flush, or the close of its iteration, stores it.
template <typename T> class DynamicMemoryView {
public:
    DynamicMemoryView(std::weak_ptr<T> memory, std::size_t count)
        : m_memory(std::move(memory)), m_count(count) {}

    Span<T> currentBuffer() const {
        if (auto memory = m_memory.lock()) return {memory.get(), m_count};
        throw error::WrongAPIUsage("the span was stored by a flush, and takes no more values");
    }

private:
    std::weak_ptr<T> m_memory;
    std::size_t m_count;
};

} // namespace openPMD
