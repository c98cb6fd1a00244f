#pragma once

#include "core/io/byte_source.h"

#include <functional>
#include <string>
#include <vector>

namespace ckptview {

/// The bytes under each key of a folder of files, or of an OCDBT store. `find` gives null where there is no
/// such key, and throws FormatError where there is or may be one, but its bytes are lost.
struct StoredKeys {
    std::function<SourcePtr(const std::string& key)> find;
    /// A hint that these will be read soon.
    std::function<void(const std::vector<std::string>& keys)> expect = [](const std::vector<std::string>&) {
    };
};

} // namespace ckptview
