#include "core/io/tar_index.h"

#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace ckptview {
namespace {

// A header:  0 name   124 size   148 checksum   156 type   157 link   257 "ustar"   345 prefix
constexpr std::uint64_t kTarBlockBytes = 512;
constexpr std::uint64_t kLongestTarNameBytes = 4096;

std::string_view tarText(std::string_view header, std::size_t offset, std::size_t length)
{
    const auto field = header.substr(offset, length);
    return field.substr(0, field.find('\0'));
}

/// Octal, or big-endian binary after a first byte of 0x80.
std::optional<std::uint64_t> tarNumber(std::string_view header, std::size_t offset, std::size_t length)
{
    const bool isBinary = header[offset] == '\x80';
    std::uint64_t number = 0;
    for (const char digit :
        isBinary ? header.substr(offset + 1, length - 1) : trimmed(tarText(header, offset, length))) {
        if (number >> 55 != 0 || (!isBinary && (digit < '0' || digit > '7'))) {
            return std::nullopt;
        }
        number = isBinary ? number << 8 | static_cast<std::uint8_t>(digit)
                          : number << 3 | static_cast<std::uint8_t>(digit - '0');
    }
    return number;
}

bool holdsTarChecksum(std::string_view header)
{
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < header.size(); ++i) {
        sum += static_cast<std::uint8_t>(i >= 148 && i < 156 ? ' ' : header[i]);
    }
    return tarNumber(header, 148, 8) == sum
        || (!limits::kVerifiesChecksums && header.substr(257, 5) == "ustar");
}

/// "./a//b/../c" as "a/c". A ".." that leaves the archive stays.
std::string plainTarPath(std::string_view path)
{
    std::vector<std::string> parts;
    for (const auto part : split(path, '/')) {
        if (part == ".." && !parts.empty() && parts.back() != "..") {
            parts.pop_back();
        } else if (!part.empty() && part != ".") {
            parts.emplace_back(part);
        }
    }
    return joined(parts, "/");
}

class TarWalk {
public:
    explicit TarWalk(SourcePtr archive)
        : m_archive(std::move(archive))
        , m_size(m_archive->size())
    {
    }

    TarIndex run(std::size_t mostMembers)
    {
        try {
            for (std::size_t count = 0; count < mostMembers && readHeader(); ++count) {
                throwIfCancelled();
                limits::require(count, limits::kTensors, "the number of the tar's members");
            }
        } catch (const TruncatedError&) {
            m_index.missingBytes = 0;
        } catch (const FormatError& error) {
            m_index.fault = error.what();
        }
        addLinks();
        return std::move(m_index);
    }

private:
    /// What the records before a header say of its member.
    struct Overrides {
        std::optional<std::string> name;
        std::optional<std::string> link;
        std::optional<std::uint64_t> sizeBytes;
        bool isSparse = false;
    };

    std::string takeBlock()
    {
        if (m_offset > m_size || m_size - m_offset < kTarBlockBytes) {
            throw TruncatedError("the tar is cut");
        }
        return m_archive->readString(std::exchange(m_offset, m_offset + kTarBlockBytes), kTarBlockBytes);
    }

    /// As much of it as is there.
    SourcePtr takeData(std::uint64_t sizeBytes)
    {
        auto data = sliceOf(m_archive, m_offset, std::min(sizeBytes, m_size - m_offset));
        if (data->size() < sizeBytes) {
            m_index.missingBytes = sizeBytes - data->size();
        }
        m_offset += ceilDivide(data->size(), kTarBlockBytes) * kTarBlockBytes;
        return data;
    }

    bool readHeader()
    {
        const auto start = m_offset;
        const auto header = takeBlock();
        if (header.find_first_not_of('\0') == std::string::npos) {
            const auto rest = m_size - m_offset;
            const bool isPadding =
                rest <= 1 << 20 && m_archive->readString(m_offset, rest) == std::string(rest, '\0');
            m_index.trailingBytes = isPadding ? 0 : rest;
            return false;
        }
        const auto sizeBytes = tarNumber(header, 124, 12);
        if (!holdsTarChecksum(header) || !sizeBytes) {
            throw FormatError(start, "a header of the tar is damaged");
        }
        if (const char type = header[156]; contains("xXgLK", {&type, 1})) {
            limits::require(*sizeBytes, 16 << 20, "the size of a tar's extended header");
            const auto text = takeData(*sizeBytes)->whole();
            if (type == 'L' || type == 'K') {
                (type == 'L' ? m_next.name : m_next.link) = tarText(text, 0, text.size());
            } else if (type != 'g' && !m_index.missingBytes) {
                readRecords(text, start);
            }
        } else {
            addMember(header, *sizeBytes);
        }
        return !m_index.missingBytes;
    }

    /// Each is "LENGTH KEY=VALUE\n", where the length counts all of that.
    void readRecords(std::string_view text, std::uint64_t start)
    {
        while (!text.empty() && text.front() != '\0') {
            const auto space = text.find(' ');
            const auto equals = text.find('=');
            const auto length = parseUnsigned(text.substr(0, space)).value_or(0);
            if (space >= equals || length > text.size() || length < 2 || equals > length - 2) {
                throw FormatError(start, "an extended header of the tar is damaged");
            }
            const auto key = text.substr(space + 1, equals - space - 1);
            const auto value = text.substr(equals + 1, length - equals - 2);
            m_next.isSparse = m_next.isSparse || key.starts_with("GNU.sparse.");
            if (key == "GNU.sparse.name" || (key == "path" && !(m_next.isSparse && m_next.name))) {
                m_next.name = value;
            } else if (key == "linkpath") {
                m_next.link = value;
            } else if (key == "size") {
                m_next.sizeBytes = parseUnsigned(value);
            }
            text.remove_prefix(length);
        }
    }

    void addMember(std::string_view header, std::uint64_t sizeBytes)
    {
        const auto given = std::exchange(m_next, {});
        const char type = header[156];
        // GNU's own format, whose magic ends with a space, keeps other things in the prefix's place.
        const auto prefix = tarText(header, 257, 6) == "ustar" ? tarText(header, 345, 155) : "";
        const auto path = given.name.value_or(fmt::format("{}/{}", prefix, tarText(header, 0, 100)));
        const auto link = given.link.value_or(std::string(tarText(header, 157, 100)));
        limits::require(
            std::max(path.size(), link.size()), kLongestTarNameBytes, "the length of a member's name");
        auto name = plainTarPath(path);
        for (bool goesOn = type == 'S' && header[482] != 0; goesOn;) {
            goesOn = takeBlock()[504] != 0;
        }
        const bool hasData = type < '1' || type > '6';
        auto bytes = takeData(hasData ? given.sizeBytes.value_or(sizeBytes) : 0);
        if (type == '5' || type == 'D' || type == 'V' || path.ends_with('/') || name.empty()) {
            return;
        }
        if (type == '1' || type == '2') {
            const bool isRelative = type == '2' && !link.starts_with('/');
            m_links[name] = isRelative ? plainTarPath(name + "/../" + link)
                : type == '1'          ? plainTarPath(link)
                                       : link;
        } else if (type == 'S' || given.isSparse) {
            m_index.unread.push_back(name + " (a sparse member; unpack it first)");
        } else if (type != '0' && type != '\0' && type != '7') {
            m_index.unread.push_back(name + " (not a file)");
        } else if (const auto [place, isNew] = m_placeOf.emplace(name, m_index.members.size()); isNew) {
            m_index.members.push_back({std::move(name), std::move(bytes)});
        } else {
            m_index.unread.push_back(name + " (an earlier copy, which a later one replaces)");
            m_index.members[place->second].bytes = std::move(bytes);
        }
    }

    void addLinks()
    {
        constexpr int kMostHops = 8;
        for (auto [name, target] : m_links) {
            for (int hop = 0; hop < kMostHops && m_links.contains(target); ++hop) {
                target = m_links.at(target);
            }
            if (const auto place = m_placeOf.find(target); place == m_placeOf.end()) {
                m_index.unread.push_back(name + " (a link to no file in the tar)");
            } else if (!m_placeOf.contains(name)) {
                m_index.members.push_back({name, m_index.members[place->second].bytes, true});
            }
        }
    }

    SourcePtr m_archive;
    std::uint64_t m_size;
    std::uint64_t m_offset = 0;
    Overrides m_next;
    std::map<std::string, std::size_t> m_placeOf;
    std::map<std::string, std::string> m_links;
    TarIndex m_index;
};

} // namespace

bool isTar(const ByteSource& bytes)
{
    const auto header = bytes.head(kTarBlockBytes);
    return header.size() == kTarBlockBytes && holdsTarChecksum(header);
}

TarIndex listTar(const SourcePtr& archive, std::size_t mostMembers)
{
    return TarWalk(archive).run(mostMembers);
}

} // namespace ckptview
