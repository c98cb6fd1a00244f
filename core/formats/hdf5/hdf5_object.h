#pragma once

#include "core/formats/hdf5/hdf5_types.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ckptview::hdf5 {

enum class Message : std::uint16_t {
    Space = 1,
    LinkInfo = 2,
    Type = 3,
    OldFill = 4,
    Fill = 5,
    Link = 6,
    ExternalFiles = 7,
    Layout = 8,
    Filters = 11,
    Attribute = 12,
    Continuation = 16,
    SymbolTable = 17,
    AttributeInfo = 21,
};

struct Link {
    std::string name;
    /// kNoAddress for a link that is only a path.
    std::uint64_t address = kNoAddress;
    /// For such a link, what it is: "a soft link to /a/b".
    std::string description;
};

/// A group, a dataset or a named type, as the messages of its header.
class Object {
public:
    Object(const File& file, std::uint64_t address);

    bool has(Message type) const;
    std::optional<Fields> find(Message type) const;
    /// Throws FormatError if there is none.
    Fields get(Message type) const;

    /// A group's members; in an old group, in the order in which they were made. Those before a fault are
    /// kept in `links`.
    void readLinks(std::vector<Link>& links) const;
    /// One that is neither numbers nor text is a note of its type and shape.
    Datum::Map attributes() const;

private:
    struct Entry {
        Message type;
        bool isShared;
        Fields body;
    };

    void takeMessages(Fields block, std::size_t headBytes, std::vector<ByteRange>& continuations);
    void readOldLinks(Fields table, std::vector<Link>& links) const;

    const File& m_file;
    std::vector<Entry> m_entries;
};

} // namespace ckptview::hdf5
