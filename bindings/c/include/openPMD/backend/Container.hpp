// Groups, as maps.
#pragma once

#include "openPMD/backend/Attributable.hpp"

#include <map>

namespace openPMD {

/// The children of an object, by name, or the iterations of a series, by number. References to them stay
/// valid for as long as any copy of the container lives.
template <typename T, typename Key = std::string> class Container : public virtual Attributable {
    using Map = std::map<Key, T>;
    static constexpr bool IS_NUMBERED = std::is_integral_v<Key>;

public:
    using key_type = Key;
    using mapped_type = T;
    using value_type = typename Map::value_type;
    using size_type = std::size_t;
    using iterator = typename Map::iterator;
    using const_iterator = typename Map::const_iterator;
    using reverse_iterator = typename Map::reverse_iterator;
    using const_reverse_iterator = typename Map::const_reverse_iterator;

    explicit Container(detail::SharedLink const &link) : Attributable(link) {}
    Container(Container const &) = default;
    Container &operator=(Container const &) = default;

    /// When writing, a missing child is created. When reading, it throws std::out_of_range.
    T &operator[](Key const &key) { return lookUp(key)->second; }

    T &at(Key const &key) { return existing(key)->second; }
    T const &at(Key const &key) const { return existing(key)->second; }
    iterator find(Key const &key) { return position(key); }
    const_iterator find(Key const &key) const { return position(key); }

    bool contains(Key const &key) const {
        if constexpr (IS_NUMBERED) {
            return detail::ask<bool>(openpmd_has_iteration, nativeHandle(), key);
        } else {
            return detail::ask<bool>(openpmd_has_child, nativeHandle(), detail::whole(key));
        }
    }

    size_type count(Key const &key) const { return contains(key) ? 1 : 0; }
    size_type size() const { return listed().size(); }
    bool empty() const { return listed().empty(); }

    iterator begin() { return listed().begin(); }
    iterator end() { return listedOnce().end(); }
    const_iterator begin() const { return listed().begin(); }
    const_iterator end() const { return listedOnce().end(); }
    const_iterator cbegin() const { return begin(); }
    const_iterator cend() const { return end(); }
    reverse_iterator rbegin() { return listed().rbegin(); }
    reverse_iterator rend() { return listedOnce().rend(); }
    const_reverse_iterator rbegin() const { return listed().crbegin(); }
    const_reverse_iterator rend() const { return listedOnce().crend(); }

    /// Removes a child that has no values yet.
    size_type erase(Key const &key) {
        static_assert(!IS_NUMBERED, "a stored iteration cannot be erased, and an open one has abandon()");
        if (!contains(key)) return 0;
        detail::check(openpmd_remove_child(nativeHandle(), key.c_str()));
        retire(key);
        return 1;
    }

private:
    /// The C++ objects of the children, which only mirror what the library lists.
    struct Children {
        Map current;
        std::vector<typename Map::node_type> retired;
        bool wereListed = false;
    };

    void retire(Key const &key) const { m_children->retired.push_back(m_children->current.extract(key)); }

    iterator lookUp(Key const &key) const {
        Map &children = m_children->current;
        auto found = children.find(key);
        if constexpr (IS_NUMBERED) {
            if (found != children.end() && !link()->isReadOnly) {
                found->second.resume();
                // The number of an iteration that was given up can be used again.
                if (!contains(key)) {
                    retire(key);
                    found = children.end();
                }
            }
        }
        if (found != children.end()) return found;
        auto child = detail::Link::below(link(), key);
        child->object();
        return children.emplace(key, child).first;
    }

    iterator position(Key const &key) const { return contains(key) ? lookUp(key) : listedOnce().end(); }

    iterator existing(Key const &key) const {
        if (contains(key) || link()->isReadOnly) return lookUp(key);
        if constexpr (IS_NUMBERED) {
            throw std::out_of_range("there is no iteration " + std::to_string(key));
        } else {
            throw std::out_of_range("there is no \"" + key + "\"");
        }
    }

    std::vector<Key> keys() const {
        if constexpr (IS_NUMBERED) {
            return detail::elements<Key>(*detail::take<openpmd_value>(openpmd_iterations, nativeHandle()));
        } else {
            return detail::texts(openpmd_children, nativeHandle());
        }
    }

    Map &listed() const {
        Map &children = m_children->current;
        if (m_children->wereListed && link()->isReadOnly) return children;
        std::vector<Key> const present = keys();
        for (Key const &key : present) {
            if (children.count(key) == 0) children.emplace(key, detail::Link::below(link(), key));
        }
        for (auto each = children.begin(); children.size() > present.size() && each != children.end();) {
            Key const key = (each++)->first;
            if (!contains(key)) retire(key);
        }
        m_children->wereListed = true;
        return children;
    }

    /// Loops ask for the end in every round.
    Map &listedOnce() const { return m_children->wereListed ? m_children->current : listed(); }

    std::shared_ptr<Children> m_children = std::make_shared<Children>();
};

} // namespace openPMD
