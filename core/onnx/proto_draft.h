#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview::onnx {

/// A protobuf message with gaps where tensors' values will be streamed in.
class Draft {
public:
    struct Gap {
        /// Where it stands in bytes().
        std::size_t position;
        std::uint64_t sizeBytes;
        /// The caller's number for what fills it.
        std::size_t payload;
    };

    Draft& addInt(std::uint32_t field, std::int64_t number);
    Draft& addFloat(std::uint32_t field, float number);
    Draft& addBytes(std::uint32_t field, std::string_view content);
    /// Leaves out an empty text.
    Draft& addText(std::uint32_t field, std::string_view text);
    Draft& addMessage(std::uint32_t field, const Draft& message);
    Draft& addGap(std::uint32_t field, std::uint64_t sizeBytes, std::size_t payload);

    /// Without the gaps.
    const std::string& bytes() const { return m_bytes; }
    const std::vector<Gap>& gaps() const { return m_gaps; }
    std::uint64_t sizeBytes() const { return m_bytes.size() + m_gapBytes; }

private:
    void addHeader(std::uint32_t field, std::uint64_t length);

    std::string m_bytes;
    std::vector<Gap> m_gaps;
    std::uint64_t m_gapBytes = 0;
};

} // namespace ckptview::onnx
