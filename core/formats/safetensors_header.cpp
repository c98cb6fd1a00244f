#include "core/formats/safetensors_header.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/limits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <unordered_map>

namespace ckptview {
namespace {

constexpr std::string_view kMetadataKey = "__metadata__";

/// Takes JSON of the simplest kind: ASCII without escapes, and lists of whole numbers. Each step returns
/// false at anything else, valid or not.
class PlainJson {
public:
    /// The zero that ends a string ends every loop here.
    explicit PlainJson(const std::string& json)
        : m_at(json.c_str())
        , m_end(m_at + json.size())
    {
    }

    bool take(char symbol)
    {
        skipSpace();
        const bool isNext = *m_at == symbol;
        m_at += isNext ? 1 : 0;
        return isNext;
    }

    bool takeEnd()
    {
        skipSpace();
        return m_at == m_end;
    }

    bool takeText(std::string_view& text)
    {
        if (!take('"')) {
            return false;
        }
        const auto* end = m_at;
        while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\') {
            ++end;
        }
        text = {m_at, end};
        m_at = end;
        return *m_at == '"' && take('"');
    }

    bool takeCounts(std::span<const std::uint64_t>& counts)
    {
        if (!take('[')) {
            return false;
        }
        std::size_t size = 0;
        for (; !take(']'); ++size) {
            if (size == m_counts.size() || (size > 0 && !take(',')) || !takeCount(m_counts.at(size))) {
                return false;
            }
        }
        counts = std::span(m_counts).first(size);
        return true;
    }

    /// Up to the first closing brace outside a string, unchecked.
    std::string_view takeFlatObject()
    {
        if (!take('{')) {
            return {};
        }
        const auto* start = m_at - 1;
        for (bool inString = false; *m_at != 0 && (inString || *m_at != '}'); ++m_at) {
            inString = inString != (*m_at == '"');
            m_at += *m_at == '\\' && m_at[1] != 0 ? 1 : 0;
        }
        return take('}') ? std::string_view(start, m_at) : std::string_view();
    }

private:
    void skipSpace()
    {
        while (*m_at <= ' ' && (*m_at == ' ' || *m_at == '\n' || *m_at == '\r' || *m_at == '\t')) {
            ++m_at;
        }
    }

    bool takeCount(std::uint64_t& count)
    {
        skipSpace();
        const auto* start = m_at;
        std::uint64_t number = 0;
        for (; *m_at >= '0' && *m_at <= '9'; ++m_at) {
            number = 10 * number + static_cast<unsigned>(*m_at - '0');
        }
        count = number;
        return m_at - start == 1 || (m_at > start && m_at - start <= 18 && *start != '0');
    }

    const char* m_at;
    const char* m_end;
    std::array<std::uint64_t, limits::kRank> m_counts{};
};

/// {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, in any order.
bool takePlainEntry(PlainJson& json, SafetensorsHeader::Entry& entry)
{
    unsigned found = 0;
    for (const char before : {'{', ',', ','}) {
        std::string_view key;
        std::span<const std::uint64_t> counts;
        if (!json.take(before) || !json.takeText(key) || !json.take(':')) {
            return false;
        }
        if (key == "dtype" && json.takeText(entry.typeName)) {
            found |= 1;
        } else if (key == "shape" && json.takeCounts(counts)) {
            entry.shape.assign(counts.begin(), counts.end());
            found |= 2;
        } else if (key == "data_offsets" && json.takeCounts(counts) && counts.size() == 2) {
            entry.begin = counts[0];
            entry.end = counts[1];
            found |= 4;
        } else {
            return false;
        }
    }
    return found == 7 && entry.begin <= entry.end && json.take('}');
}

/// By their hashes, in an open table, which is several times faster than a set.
bool mayRepeatAName(const std::vector<SafetensorsHeader::Entry>& entries)
{
    std::vector<std::size_t> hashes(std::bit_ceil(2 * entries.size()));
    for (const auto& entry : entries) {
        const auto hash = std::max<std::size_t>(std::hash<std::string_view>()(entry.name), 1);
        auto place = hash;
        for (; hashes[place &= hashes.size() - 1] != 0; ++place) {
            if (hashes[place] == hash) {
                return true;
            }
        }
        hashes[place] = hash;
    }
    return false;
}

} // namespace

SafetensorsHeader::SafetensorsHeader(std::string json)
    : m_json(std::move(json))
{
    // What the libraries write is read in a fifth of the time. All faults are left to the real parser.
    if (!readPlain()) {
        entries.clear();
        metadata = {};
        readAnyJson();
    }
}

bool SafetensorsHeader::readPlain()
{
    constexpr std::size_t kUsualEntryBytes = 80;
    entries.reserve(m_json.size() / kUsualEntryBytes);
    PlainJson json(m_json);
    for (char before = '{'; json.take(before); before = ',') {
        throwIfCancelled();
        std::string_view name;
        if (!json.takeText(name) || !json.take(':')) {
            return false;
        }
        if (name == kMetadataKey) {
            try {
                metadata = m_document.emplace(std::string(json.takeFlatObject())).root();
            } catch (const FormatError&) {
                return false;
            }
        } else if (!takePlainEntry(json, entries.emplace_back(Entry{name}))) {
            return false;
        }
    }
    return !entries.empty() && json.take('}') && json.takeEnd() && !mayRepeatAName(entries);
}

void SafetensorsHeader::readAnyJson()
{
    const auto root = m_document.emplace(std::move(m_json)).root();
    if (!root.is(Kind::Dict)) {
        throw FormatError("the safetensors header is not a JSON object");
    }
    std::unordered_map<std::string_view, std::size_t> lastEntry(root.size());
    for (std::size_t i = 0; i < root.size(); ++i) {
        lastEntry[root.keyAt(i).text()] = i;
    }
    for (std::size_t i = 0; i < root.size(); ++i) {
        const auto& name = root.keyAt(i).text();
        const auto fields = root.valueAt(i);
        if (name == kMetadataKey) {
            metadata = fields;
        }
        if (name == kMetadataKey || lastEntry[name] != i) {
            continue;
        }
        auto& entry = entries.emplace_back(Entry{name, fields["dtype"].text()});
        try {
            const auto offsets = fields["data_offsets"].asShape("data_offsets");
            if (offsets.size() != 2 || offsets[0] > offsets[1]) {
                throw FormatError("its data_offsets are not a beginning and an end");
            }
            entry.begin = offsets[0];
            entry.end = offsets[1];
            entry.shape = fields["shape"].asShape("a dimension");
        } catch (const FormatError& error) {
            entry.fault = error.what();
        }
    }
}

} // namespace ckptview
