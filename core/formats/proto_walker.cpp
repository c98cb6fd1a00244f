#include "core/formats/proto_walker.h"

#include "core/io/checked.h"
#include "core/io/limits.h"

#include <fmt/format.h>

namespace ckptview {

std::optional<ProtoField> ProtoWalker::next()
{
    if (m_next == m_end) {
        return std::nullopt;
    }
    m_cursor->seek(m_next);
    const auto key = m_cursor->readVarint();
    ProtoField field{static_cast<std::uint32_t>(key >> 3), static_cast<std::uint32_t>(key & 7)};
    if (field.number == 0 || key >> 32 != 0) {
        throw FormatError(m_next, "a protobuf field has no valid number");
    }
    switch (field.wireType) {
    case 0:
    case 2: field.value = m_cursor->readVarint(); break;
    case 1: field.value = m_cursor->read<std::uint64_t>(); break;
    case 5: field.value = m_cursor->read<std::uint32_t>(); break;
    default:
        throw FormatError(
            m_next, fmt::format("a protobuf field has wire type {}, expected 0, 1, 2 or 5", field.wireType));
    }
    field.offset = m_cursor->offset();
    const auto end = field.wireType == 2 ? checkedSum(field.offset, field.value) : field.offset;
    if (end > m_end && !m_isOutermost) {
        throw FormatError(m_next, "a protobuf field is longer than the message that holds it");
    }
    m_next = end;
    return field;
}

ProtoWalker ProtoWalker::enter(const ProtoField& field) const
{
    if (field.wireType != 2) {
        throw FormatError(
            field.offset, fmt::format("protobuf field {} is a number, expected a message", field.number));
    }
    auto inner = *this;
    inner.m_next = field.offset;
    inner.m_end = field.end();
    inner.m_isOutermost = false;
    return inner;
}

std::string ProtoWalker::text(const ProtoField& field) const
{
    m_cursor->seek(enter(field).m_next);
    return m_cursor->readString(field.value);
}

void ProtoWalker::appendVarints(const ProtoField& field, std::vector<std::uint64_t>& numbers) const
{
    if (field.wireType != 2) {
        numbers.push_back(field.value);
        return;
    }
    for (m_cursor->seek(field.offset); m_cursor->offset() < field.end();) {
        limits::require(numbers.size(), limits::kObjects, "the length of a list");
        numbers.push_back(m_cursor->readVarint());
    }
}

} // namespace ckptview
