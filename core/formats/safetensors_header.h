#pragma once

#include "core/formats/json.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// What a safetensors header says, before any of it is checked against the data.
class SafetensorsHeader {
public:
    struct Entry {
        std::string_view name;
        std::string_view typeName;
        Shape shape;
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        /// Why it does not describe a tensor.
        RareText fault;
        /// For the reader to fill.
        ValueId tensor = kNoValue;
    };

    /// Throws FormatError unless `json` is a JSON object.
    explicit SafetensorsHeader(std::string json);
    SafetensorsHeader(const SafetensorsHeader&) = delete;
    SafetensorsHeader& operator=(const SafetensorsHeader&) = delete;
    ~SafetensorsHeader() = default;

    /// In the header's order. Of repeated names the last one counts, as in the reference reader.
    std::vector<Entry> entries;
    Value metadata;

private:
    bool readPlain();
    void readAnyJson();

    std::string m_json;
    std::optional<JsonDocument> m_document;
};

} // namespace ckptview
