#pragma once

#include "core/io/byte_cursor.h"

#include <optional>

namespace ckptview {

struct ProtoField {
    std::uint32_t number = 0;
    /// 0 varint, 1 eight bytes, 2 length-delimited, 5 four bytes.
    std::uint32_t wireType = 0;
    /// The number itself, or the payload's length as declared.
    std::uint64_t value = 0;
    /// Where a length-delimited payload starts.
    std::uint64_t offset = 0;

    bool is(std::uint32_t wantedNumber, std::uint32_t wantedType) const
    {
        return number == wantedNumber && wireType == wantedType;
    }
    std::uint64_t end() const { return offset + value; }
};

/// Walks a protobuf message on disk and jumps over payloads, which protozero would need in memory.
/// A payload may pass the end of a truncated source: only reading on throws TruncatedError.
class ProtoWalker {
public:
    /// The message that fills the cursor's source.
    explicit ProtoWalker(ByteCursor& cursor)
        : m_cursor(&cursor)
        , m_next(cursor.offset())
        , m_end(cursor.offset() + cursor.remainingBytes())
    {
    }

    std::optional<ProtoField> next();
    ProtoWalker enter(const ProtoField& field) const;
    std::string text(const ProtoField& field) const;
    /// Appends a repeated varint field, packed or not.
    void appendVarints(const ProtoField& field, std::vector<std::uint64_t>& numbers) const;

private:
    ByteCursor* m_cursor;
    std::uint64_t m_next;
    std::uint64_t m_end;
    bool m_isOutermost = true;
};

} // namespace ckptview
