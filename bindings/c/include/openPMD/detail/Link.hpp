// The way from a C++ object to the library's.
#pragma once

#include "openPMD/detail/Calls.hpp"

#include <cstdio>
#include <exception>
#include <set>
#include <utility>

namespace openPMD::detail {

class Link;
using SharedLink = std::shared_ptr<Link>;

/// A place in a series, shared by all copies of a C++ object. The library's object is looked up when it is
/// needed, since an Iteration has its `meshes` before it is opened.
class Link {
public:
    /// The series.
    Link(Owned<openpmd_object> series, bool readOnly) : isReadOnly(readOnly), m_object(std::move(series)) {}

    /// A child, or with no name the iteration of that number.
    Link(SharedLink parent, std::string name, std::uint64_t index)
        : isReadOnly(parent->isReadOnly), m_parent(std::move(parent)), m_name(std::move(name)),
          m_index(index) {}

    static SharedLink below(SharedLink const &parent, std::string const &name) {
        if (!parent) return nullptr;
        if (name.empty()) throw error::WrongAPIUsage("a name cannot be empty");
        auto child = std::make_shared<Link>(parent, name, parent->m_index);
        parent->m_children.push_back(child);
        return child;
    }

    static SharedLink below(SharedLink const &iterations, std::uint64_t index) {
        return std::make_shared<Link>(iterations, "", index);
    }

    openpmd_object *object() {
        if (!m_object) {
            m_object = m_name.empty()
                           ? take<openpmd_object>(openpmd_iteration, m_parent->object(), m_index)
                           : take<openpmd_object>(openpmd_child, m_parent->object(), whole(m_name));
        }
        return m_object.get();
    }

    std::uint64_t index() const { return m_index; }

    /// Frees what was read of an iteration. References into it stay valid, and read it again if they are
    /// used.
    void unload() {
        if (ask<bool>(openpmd_is_closed, object())) return;
        forget();
        object();
    }

    /// Notes whether an exception has ended the work on this iteration.
    void setInterrupted(bool is) {
        if (is) {
            m_parent->m_interrupted.insert(m_index);
        } else {
            m_parent->m_interrupted.erase(m_index);
        }
    }

    /// On the group of iterations, before any is closed unasked: gives up those that an exception has left.
    /// Returns their numbers, each after a space.
    std::string abandonInterrupted() {
        std::string numbers;
        for (std::uint64_t index : std::exchange(m_interrupted, {})) {
            if (ask<bool>(openpmd_is_closed, object()) || !ask<bool>(openpmd_has_iteration, object(), index))
                continue;
            auto iteration = take<openpmd_object>(openpmd_iteration, object(), index);
            if (ask<bool>(openpmd_is_closed, iteration.get())) continue;
            check(openpmd_abandon(iteration.get()));
            // One that was stored earlier, and only read, is still there.
            if (ask<bool>(openpmd_has_iteration, object(), index)) continue;
            std::fprintf(stderr, "openpmd: iteration %s was left by an exception, and is not stored\n",
                         std::to_string(index).c_str());
            numbers += " " + std::to_string(index);
        }
        return numbers;
    }

    bool const isReadOnly;
    /// For an iteration that is only read.
    bool wasClosed = false;

private:
    void forget() {
        m_object.reset();
        for (auto const &each : m_children) {
            if (auto child = each.lock()) child->forget();
        }
    }

    Owned<openpmd_object> m_object;
    SharedLink m_parent;
    std::string m_name;
    std::uint64_t m_index = 0;
    std::vector<std::weak_ptr<Link>> m_children;
    std::set<std::uint64_t> m_interrupted;
};

/// Tells a destructor whether an exception is what ends its object's life.
class Unwinding {
public:
    Unwinding() = default;
    Unwinding(Unwinding const &) {}
    Unwinding &operator=(Unwinding const &) { return *this; }

    explicit operator bool() const { return std::uncaught_exceptions() > m_atBirth; }

private:
    int m_atBirth = std::uncaught_exceptions();
};

} // namespace openPMD::detail
