#pragma once

#include "core/formats/reader.h"
#include "core/io/zip_index.h"

namespace ckptview {

/// A format with its reader: either of bytes, or of a zip that is already listed.
struct FormatRow {
    Format format;
    bool (*recognizes)(const ByteSource&) = nullptr;
    Parsed (*read)(const Input&, Checkpoint&) = nullptr;
    bool (*recognizesZip)(const ZipIndex&) = nullptr;
    Parsed (*readZip)(const Input&, const ZipIndex&, Checkpoint&) = nullptr;
};

/// In order of testing.
std::span<const FormatRow> formatTable();

/// `name` is one of the table's.
const Format& formatNamed(std::string_view name);

/// Every format's extensions, once each.
std::vector<std::string> formatExtensions();

} // namespace ckptview
