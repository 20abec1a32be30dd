// An array that is handed over to a store.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace openPMD {

/// A std::unique_ptr whose deleter can be any function.
template <typename T>
class UniquePtrWithLambda : public std::unique_ptr<T, std::function<void(std::remove_extent_t<T> *)>> {
    using Element = std::remove_extent_t<T>;
    using Deleter = std::function<void(Element *)>;

public:
    explicit UniquePtrWithLambda(Element *data = nullptr, Deleter deleter = std::default_delete<T>())
        : std::unique_ptr<T, Deleter>(data, std::move(deleter)) {}

    UniquePtrWithLambda(std::unique_ptr<T> data) : UniquePtrWithLambda(data.release()) {}
};

} // namespace openPMD
