#pragma once

#include <span>
#include <string_view>

namespace ckptview {

/// A file of resources/ that the build compiled in.
struct Resource {
    std::string_view name;
    std::string_view bytes;
};

/// Sorted by name.
std::span<const Resource> resources();

inline std::string_view resource(std::string_view name)
{
    for (const auto& each : resources()) {
        if (each.name == name) {
            return each.bytes;
        }
    }
    return {};
}

} // namespace ckptview
