#pragma once

#include "core/formats/jax/stored_keys.h"
#include "core/model/array.h"

#include <cstdint>
#include <string>
#include <vector>

namespace ckptview {

/// Reads the descriptions of zarr arrays, of version 2 or 3, and looks for their chunks without reading any.
struct ZarrReader {
    StoredKeys keys;
    /// The writer stored even chunks that hold only the fill value, so one that is not there is lost.
    bool storesEveryChunk = false;

    /// Keys that an array needs and lacks.
    std::vector<std::string> missingKeys;
    /// The arrays in which chunks that are not there stand for the fill value.
    std::vector<std::string> filledArrays;
    std::uint64_t chunksSought = 0;

    /// The keys under which an array may be described.
    static std::vector<std::string> descriptionKeys(const std::string& name);
    /// Any fault makes it absent.
    Array read(const std::string& name);
};

} // namespace ckptview
