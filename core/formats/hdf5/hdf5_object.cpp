#include "core/formats/hdf5/hdf5_object.h"

#include "core/formats/hdf5/hdf5_btrees.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <utility>

namespace ckptview::hdf5 {
namespace {

constexpr std::size_t kOldMessageHeadBytes = 8;
constexpr std::uint64_t kMostAttributeNumbers = 4096;

/// Where the header lies that holds a message for others too, as a named type's does.
std::uint64_t sharedAddress(const File& file, Fields pointer)
{
    const auto version = pointer.byte();
    if (pointer.byte() == 1 && version == 3) {
        throw UnreadFeature("HDF5's table of shared messages");
    }
    pointer.skip(version == 1 ? 6 + file.lengthBytes() : 0);
    return pointer.address();
}

Link linkOf(Fields message)
{
    message.skip(1);
    const auto flags = message.byte();
    const auto kind = (flags & 8) != 0 ? message.byte() : 0;
    message.skip(((flags & 4) != 0 ? 8 : 0) + ((flags & 16) != 0 ? 1 : 0));
    Link link{validUtf8(message.bytes(message.number(std::size_t{1} << (flags & 3))))};
    if (kind == 0) {
        link.address = message.address();
        return link;
    }
    auto target = message.part(message.number(2));
    if (kind == 1) {
        link.description = "a soft link to " + printable(target.whole());
    } else if (kind == 64) {
        target.skip(1);
        link.description = "an external link into " + printable(target.name(1));
    } else {
        link.description = "a link of a program's own kind";
    }
    return link;
}

std::pair<std::string, Datum> attributeOf(const File& file, Fields message)
{
    const auto version = message.byte();
    const auto flags = message.byte() * (version == 1 ? 0 : 1);
    const std::array sizes{message.number(2), message.number(2), message.number(2)};
    message.skip(version == 3 ? 1 : 0);
    const auto take = [&](std::uint64_t size) {
        return message.part(version == 1 ? ceilDivide(size, 8) * 8 : size);
    };
    auto name = validUtf8(take(sizes[0]).name(1));
    auto typeFields = take(sizes[1]);
    auto spaceFields = take(sizes[2]);
    if ((flags & 1) != 0) {
        typeFields = Object(file, sharedAddress(file, typeFields)).get(Message::Type);
    }
    if ((flags & 2) != 0) {
        spaceFields = Object(file, sharedAddress(file, spaceFields)).get(Message::Space);
    }
    const auto type = readType(typeFields);
    const auto shape = readSpace(spaceFields).shape;
    const auto count = elementCount(shape);
    const auto stored = message.part(checkedProduct(count, type.sizeBytes));
    Datum::List items;
    if (type.isText()) {
        std::ranges::move(readTexts(file, type, count, stored), std::back_inserter(items));
    } else if (type.kind == Type::Kind::Number && count <= kMostAttributeNumbers) {
        const auto array = stridedArray(
            type.dtype, shape, {.source = memorySource(stored.whole()), .bigEndian = type.bigEndian});
        items = TensorReader(array).readData(0, count);
    } else {
        return {std::move(name),
            fmt::format("<{} {}>", type.kind == Type::Kind::Number ? nameOf(type.dtype) : type.name,
                shapeText(shape))};
    }
    return {std::move(name), shape.empty() ? std::move(items.front()) : Datum(std::move(items))};
}

/// Gives the messages that an info message has moved out of the header, into a heap.
void forEachDense(const File& file, Fields info, std::size_t counterBytes, std::size_t idOffset,
    const std::function<void(Fields)>& take)
{
    info.skip(1);
    info.skip((info.byte() & 1) != 0 ? counterBytes : 0);
    if (const auto address = info.address(); address != kNoAddress) {
        FractalHeap heap(file, address);
        walkNewTree(file, info.address(), [&](Fields& record) {
            record.skip(idOffset);
            take(heap.object(record));
        });
    }
}

} // namespace

Object::Object(const File& file, std::uint64_t address)
    : m_file(file)
{
    auto start = file.read(address, 6);
    const bool isOld = start.whole().front() == 1;
    std::size_t headBytes = kOldMessageHeadBytes;
    std::vector<ByteRange> blocks;
    if (isOld) {
        blocks.push_back({address + 16, file.read(address + 8, 4).number(4)});
    } else if (start.bytes(5) == "OHDR\x02") {
        const auto flags = start.byte();
        const std::size_t sizeAt = 6 + ((flags & 32) != 0 ? 16 : 0) + ((flags & 16) != 0 ? 4 : 0);
        const auto width = std::size_t{1} << (flags & 3);
        auto first = file.readSummed(
            address, checkedSum(sizeAt + width, file.read(address + sizeAt, width).number(width)), "OHDR");
        first.seek(sizeAt + width);
        headBytes = (flags & 4) != 0 ? 6 : 4;
        takeMessages(std::move(first), headBytes, blocks);
    } else {
        throw FormatError(file.offsetOf(address), "no HDF5 object begins");
    }
    std::set<std::uint64_t> seen;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
        const auto [at, sizeBytes] = blocks[i];
        if (!seen.insert(at).second || sizeBytes < (isOld ? 0 : 8)) {
            throw FormatError(file.offsetOf(address), "an object's header continues in itself");
        }
        takeMessages(
            isOld ? file.read(at, sizeBytes) : file.readSummed(at, sizeBytes - 4, "OCHK"), headBytes, blocks);
    }
}

void Object::takeMessages(Fields block, std::size_t headBytes, std::vector<ByteRange>& continuations)
{
    while (block.remainingBytes() >= headBytes) {
        auto head = block.part(headBytes);
        const auto type = static_cast<Message>(head.number(headBytes == kOldMessageHeadBytes ? 2 : 1));
        auto body = block.part(head.number(2));
        if (type == Message::Continuation) {
            continuations.push_back({body.address(), body.length()});
        } else if (type != Message{}) {
            limits::require(m_entries.size(), UINT16_MAX, "the number of an object's messages");
            m_entries.push_back({type, (head.byte() & 2) != 0, std::move(body)});
        }
    }
}

bool Object::has(Message type) const
{
    return std::ranges::find(m_entries, type, &Entry::type) != m_entries.end();
}

std::optional<Fields> Object::find(Message type) const
{
    const auto own = std::ranges::find(m_entries, type, &Entry::type);
    if (own == m_entries.end()) {
        return std::nullopt;
    }
    if (!own->isShared) {
        return own->body;
    }
    const Object holder(m_file, sharedAddress(m_file, own->body));
    const auto shared = std::ranges::find(holder.m_entries, type, &Entry::type);
    if (shared == holder.m_entries.end() || shared->isShared) {
        throw FormatError("a message that it shares is not there");
    }
    return shared->body;
}

Fields Object::get(Message type) const
{
    auto found = find(type);
    if (!found) {
        throw FormatError("its header lacks its type, shape or layout");
    }
    return std::move(*found);
}

void Object::readOldLinks(Fields table, std::vector<Link>& links) const
{
    const auto tree = table.address();
    auto heap =
        m_file.readSigned(table.address(), 8 + 2 * m_file.lengthBytes() + m_file.addressBytes(), "HEAP");
    heap.skip(4);
    const auto heapBytes = heap.length();
    heap.length();
    auto names = m_file.read(heap.address(), heapBytes);
    const auto nameAt = [&](std::uint64_t offset) {
        names.seek(offset);
        return validUtf8(names.name(1));
    };
    // Each name is put after the one before, so its place tells when the member was made.
    std::map<std::uint64_t, Link> byPlace;
    const auto keep = [&] {
        for (auto& [place, link] : byPlace) {
            links.push_back(std::move(link));
        }
    };
    const auto entryBytes = m_file.lengthBytes() + m_file.addressBytes() + 24;
    std::uint64_t nameBytes = 0;
    std::optional<FormatError> fault;
    const auto takeNode = [&](std::uint64_t address) {
        auto head = m_file.readSigned(address, 8, "SNOD");
        head.skip(2);
        for (auto entries = m_file.read(address + 8, head.number(2) * entryBytes);
            entries.remainingBytes() > 0;) {
            auto entry = entries.part(entryBytes);
            const auto place = entry.length();
            Link link{nameAt(place), entry.address()};
            if ((entry.number(8) & UINT32_MAX) == 2) {
                link = {link.name, kNoAddress,
                    "a soft link to " + printable(nameAt(entry.number(4)).substr(0, 200))};
            }
            nameBytes += link.name.size();
            if (nameBytes > 3 * heapBytes || !byPlace.emplace(place, std::move(link)).second) {
                throw FormatError(m_file.offsetOf(address), "a group's members share their names");
            }
        }
    };
    try {
        walkOldTree(m_file, tree, m_file.lengthBytes(), [&](Fields&, std::uint64_t address) {
            try {
                takeNode(address);
            } catch (const TruncatedError& error) {
                fault = error; // The nodes lie in any order, so the next may have survived.
            }
        });
    } catch (const FormatError&) {
        keep();
        throw;
    }
    keep();
    if (fault) {
        throw TruncatedError(fault->what());
    }
}

void Object::readLinks(std::vector<Link>& links) const
{
    for (const auto& entry : m_entries) {
        if (entry.type == Message::SymbolTable) {
            readOldLinks(entry.body, links);
        } else if (entry.type == Message::Link) {
            links.push_back(linkOf(entry.body));
        } else if (entry.type == Message::LinkInfo) {
            std::uint64_t totalBytes = 0;
            forEachDense(m_file, entry.body, 8, 4, [&](Fields message) {
                limits::require(totalBytes += message.remainingBytes(), m_file.source()->size(),
                    "the size of a group's links");
                links.push_back(linkOf(std::move(message)));
            });
        }
    }
}

Datum::Map Object::attributes() const
{
    Datum::Map found;
    std::uint64_t totalBytes = 0;
    const auto take = [&](Fields message) {
        limits::require(totalBytes += message.remainingBytes(), m_file.source()->size(),
            "the size of an object's attributes");
        found.push_back(attributeOf(m_file, std::move(message)));
    };
    for (const auto& entry : m_entries) {
        if (entry.type == Message::Attribute && entry.isShared) {
            throw UnreadFeature("HDF5's table of shared messages");
        }
        if (entry.type == Message::Attribute) {
            take(entry.body);
        } else if (entry.type == Message::AttributeInfo) {
            forEachDense(m_file, entry.body, 2, 0, take);
        }
    }
    std::ranges::stable_sort(found, naturalLess, &Datum::Map::value_type::first);
    return found;
}

} // namespace ckptview::hdf5
