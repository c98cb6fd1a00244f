#include "core/onnx/proto_draft.h"

#include "core/io/checked.h"

#include <protozero/pbf_writer.hpp>

namespace ckptview::onnx {

Draft& Draft::addInt(std::uint32_t field, std::int64_t number)
{
    protozero::pbf_writer(m_bytes).add_int64(field, number);
    return *this;
}

Draft& Draft::addFloat(std::uint32_t field, float number)
{
    protozero::pbf_writer(m_bytes).add_float(field, number);
    return *this;
}

Draft& Draft::addBytes(std::uint32_t field, std::string_view content)
{
    addHeader(field, content.size());
    m_bytes += content;
    return *this;
}

Draft& Draft::addText(std::uint32_t field, std::string_view text)
{
    return text.empty() ? *this : addBytes(field, text);
}

Draft& Draft::addMessage(std::uint32_t field, const Draft& message)
{
    addHeader(field, message.sizeBytes());
    for (auto gap : message.m_gaps) {
        gap.position += m_bytes.size();
        m_gaps.push_back(gap);
    }
    m_bytes += message.m_bytes;
    m_gapBytes = checkedSum(m_gapBytes, message.m_gapBytes);
    return *this;
}

Draft& Draft::addGap(std::uint32_t field, std::uint64_t sizeBytes, std::size_t payload)
{
    addHeader(field, sizeBytes);
    m_gaps.push_back({m_bytes.size(), sizeBytes, payload});
    m_gapBytes = checkedSum(m_gapBytes, sizeBytes);
    return *this;
}

void Draft::addHeader(std::uint32_t field, std::uint64_t length)
{
    const auto wireType = static_cast<std::uint32_t>(protozero::pbf_wire_type::length_delimited);
    protozero::add_varint_to_buffer(&m_bytes, field << 3U | wireType);
    protozero::add_varint_to_buffer(&m_bytes, length);
}

} // namespace ckptview::onnx
