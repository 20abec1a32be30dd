// The string helpers of openPMD-api that codes have come to use.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace openPMD::auxiliary {

inline std::string replace_all(std::string text, std::string const &old, std::string const &replacement) {
    if (old.empty()) return text;
    for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + replacement.size())) {
        text.replace(at, old.size(), replacement);
    }
    return text;
}

/// The non-empty parts between any of the characters of `delimiters`.
inline std::vector<std::string> split(std::string const &text, std::string const &delimiters) {
    std::vector<std::string> parts;
    for (auto start = text.find_first_not_of(delimiters); start != std::string::npos;) {
        auto end = std::min(text.find_first_of(delimiters, start), text.size());
        parts.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(delimiters, end);
    }
    return parts;
}

} // namespace openPMD::auxiliary
