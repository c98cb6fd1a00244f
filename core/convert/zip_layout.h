#pragma once

#include "core/convert/layout.h"

namespace ckptview {

/// Lays out a zip of stored entries, each starting on a multiple of 64 bytes so that it can be
/// mapped. libzip cannot do this job: it writes one entry after another, on one thread.
class ZipLayout {
public:
    void addEntry(const std::string& name, std::string_view bytes);
    /// An entry of `lead` and then the values of the tensor at position `index`.
    void addEntry(
        const std::string& name, std::string_view lead, std::size_t index, const OutputTensor& tensor);
    Layout finish() &&;

private:
    Layout::CrcFields addHeaders(const std::string& name, std::string_view lead, std::uint64_t sizeBytes);

    Layout m_layout;
    std::string m_directory;
    std::uint64_t m_entries = 0;
};

} // namespace ckptview
