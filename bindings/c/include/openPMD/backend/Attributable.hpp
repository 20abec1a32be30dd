// What all objects of a series have in common.
#pragma once

#include "openPMD/backend/Attribute.hpp"
#include "openPMD/detail/Link.hpp"

namespace openPMD {

/// A handle: its copies are the same object.
class Attributable {
public:
    explicit Attributable(detail::SharedLink link) : m_link(std::move(link)) {}
    // No moves, since a record has this base by two ways.
    Attributable(Attributable const &) = default;
    Attributable &operator=(Attributable const &) = default;

    /// Takes a number, a string, a contiguous container of either, or an Attribute. Tells whether it replaces
    /// one.
    template <typename T> bool setAttribute(std::string const &name, T value) {
        bool existed = containsAttribute(name);
        detail::check(write(name.c_str(), value));
        return existed;
    }

    Attribute getAttribute(std::string const &name) const {
        openpmd_value *value = nullptr;
        openpmd_status status = openpmd_attribute(nativeHandle(), detail::whole(name), &value);
        if (status == OPENPMD_ERROR_NOT_FOUND) throw error::NoSuchAttribute(openpmd_error_message(), status);
        detail::check(status);
        return {detail::Owned<openpmd_value>(value), name};
    }

    bool containsAttribute(std::string const &name) const {
        return detail::ask<bool>(openpmd_has_attribute, nativeHandle(), detail::whole(name));
    }

    bool deleteAttribute(std::string const &name) {
        return detail::ask<bool>(openpmd_remove_attribute, nativeHandle(), detail::whole(name));
    }

    std::vector<std::string> attributes() const { return detail::texts(openpmd_attributes, nativeHandle()); }
    std::size_t numAttributes() const { return attributes().size(); }

    std::string comment() const { return text("comment"); }
    Attributable &setComment(std::string const &comment) { return with(this, "comment", comment); }

    /// Stores all buffers that the series was given, and lets go of them.
    void seriesFlush(std::string const &options = "{}") {
        detail::check(openpmd_flush(nativeHandle(), detail::whole(options)));
    }

    /// The same object in the C interface. It is valid while this one lives, until its iteration is closed.
    openpmd_object *nativeHandle() const { return link()->object(); }

protected:
    detail::SharedLink const &link() const {
        if (!m_link) throw error::WrongAPIUsage("the series was never opened");
        return m_link;
    }

    std::string text(char const *name) const { return getAttribute(name).get<std::string>(); }

    /// For setters that can be chained.
    template <typename Self, typename T> static Self &with(Self *self, char const *name, T const &value) {
        detail::check(static_cast<Attributable *>(self)->write(name, value));
        return *self;
    }

    detail::SharedLink m_link;

private:
    template <typename T> openpmd_status write(char const *name, T const &value) {
        if constexpr (detail::IS_NUMBER<T>) {
            return openpmd_set_number(nativeHandle(), name, detail::codeOf<T>(), &value);
        } else if constexpr (std::is_convertible_v<T, char const *>) {
            return openpmd_set_text(nativeHandle(), name, value);
        } else if constexpr (std::is_same_v<detail::ElementOf<T>, std::string>) {
            std::vector<char const *> texts;
            for (std::string const &each : value) texts.push_back(detail::whole(each));
            return openpmd_set_list(nativeHandle(), name, OPENPMD_STRING, texts.data(), texts.size());
        } else {
            static_assert(!std::is_convertible_v<T, std::string_view>, "give text as a std::string");
            constexpr openpmd_type type = detail::codeOf<detail::ElementOf<T>>();
            return openpmd_set_list(nativeHandle(), name, type, value.data(), value.size());
        }
    }

    openpmd_status write(char const *name, std::string const &text) {
        return write(name, detail::whole(text));
    }

    openpmd_status write(char const *name, Attribute const &attribute) {
        openpmd_value const &value = *attribute.m_value;
        if (value.is_list)
            return openpmd_set_list(nativeHandle(), name, value.datatype, value.data, value.count);
        if (value.datatype == OPENPMD_STRING) return write(name, attribute.get<std::string>());
        return openpmd_set_number(nativeHandle(), name, value.datatype, value.data);
    }
};

} // namespace openPMD
