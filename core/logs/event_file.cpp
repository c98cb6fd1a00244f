#include "core/io/byte_cursor.h"
#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/logs/crc32c.h"
#include "core/logs/log_parser.h"
#include "core/model/small_float.h"

#include <fmt/format.h>
#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <map>
#include <optional>

// A record is: length (8 bytes), its CRC (4), an Event, its CRC (4). The fields that matter:
//   Event     2 step, 5 Summary
//   Summary   1 Value (repeated)
//   Value     1 tag, 2 simple_value, 8 Tensor, 9 Metadata
//   Metadata  1 { 1 plugin_name }
//   Tensor    1 dtype, 2 { 2 { 1 size } }, 4 raw bytes, or 5 floats, 6 doubles, 7 and 10 integers, 13 halves

namespace ckptview {
namespace {

using protozero::pbf_reader;

constexpr std::size_t kRecordHeaderBytes = 12;
constexpr std::size_t kRecordCrcBytes = 4;

constexpr std::uint32_t varintField(std::uint32_t number)
{
    return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

constexpr std::uint32_t bytesField(std::uint32_t number)
{
    return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

constexpr std::uint32_t floatField(std::uint32_t number)
{
    return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}

std::string_view bytesOf(pbf_reader& message)
{
    const auto view = message.get_view();
    return {view.data(), view.size()};
}

pbf_reader messageIn(std::string_view bytes)
{
    return {bytes.data(), bytes.size()};
}

std::string_view bytesAt(std::string_view bytes, std::uint32_t number)
{
    auto message = messageIn(bytes);
    return message.next(number, protozero::pbf_wire_type::length_delimited) ? bytesOf(message) : "";
}

bool holdsOneElement(pbf_reader shape)
{
    while (shape.next(2, protozero::pbf_wire_type::length_delimited)) {
        auto axis = shape.get_message();
        if (!axis.next(1, protozero::pbf_wire_type::varint) || axis.get_int64() != 1) {
            return false;
        }
    }
    return true;
}

template <class T>
std::optional<double> onlyNumber(std::string_view bytes)
{
    return bytes.size() == sizeof(T) ? std::optional(static_cast<double>(loadAt<T>(bytes, 0))) : std::nullopt;
}

/// By TensorFlow's numbers for its dtypes.
std::optional<double> numberOfType(std::int32_t dtype, std::string_view bytes)
{
    switch (dtype) {
    case 1: return onlyNumber<float>(bytes);
    case 2: return onlyNumber<double>(bytes);
    case 3: return onlyNumber<std::int32_t>(bytes);
    case 9: return onlyNumber<std::int64_t>(bytes);
    case 14:
    case 19:
        if (bytes.size() == 2) {
            return decodeSmallFloat(
                dtype == 14 ? DType::BFloat16 : DType::Float16, loadAt<std::uint16_t>(bytes, 0));
        }
        return std::nullopt;
    default: return std::nullopt;
    }
}

std::optional<double> scalarOfTensor(pbf_reader tensor)
{
    std::int32_t dtype = 0;
    std::string bytes;
    while (tensor.next()) {
        switch (tensor.tag_and_type()) {
        case varintField(1): dtype = tensor.get_int32(); break;
        case bytesField(2):
            if (!holdsOneElement(tensor.get_message())) {
                return std::nullopt;
            }
            break;
        case bytesField(4):
        case bytesField(5):
        case bytesField(6): bytes = bytesOf(tensor); break;
        case bytesField(7):
        case bytesField(10):
        case bytesField(13): {
            const std::size_t width = tensor.tag() == 7 ? 4 : tensor.tag() == 10 ? 8 : 2;
            if (const auto numbers = tensor.get_packed_int64(); !numbers.empty()) {
                bytes.clear();
                appendLittleEndian(bytes, numbers.front());
                bytes.resize(width);
            }
            break;
        }
        default: tensor.skip();
        }
    }
    return numberOfType(dtype, bytes);
}

class EventFileParser final : public LogParser {
public:
    void feed(std::string_view bytes) override
    {
        m_pending += bytes;
        std::string_view rest = m_pending;
        while (const auto taken = takeRecord(rest)) {
            rest.remove_prefix(taken);
            m_offset += taken;
        }
        if (rest.size() < m_pending.size()) {
            // A new string, so that an idle reader does not hold a piece's worth of memory.
            std::string(rest).swap(m_pending);
        }
    }

    Log log() const override
    {
        Log log{m_curves};
        auto problems = m_problems;
        std::uint64_t replaced = 0;
        for (auto& curve : log.curves) {
            replaced += keepLatest(curve);
        }
        if (replaced > 0) {
            problems.note(
                0, fmt::format("{} gave way to a later one at the same step", counted(replaced, "value")));
        }
        if (m_damageStart && m_records == 0) {
            problems.fault(0, "it is no TensorBoard event file: it holds no record with a right checksum");
        } else if (m_damageStart) {
            problems.fault(0, fmt::format("it is damaged from byte {} to its end", *m_damageStart));
        } else if (!m_pending.empty() || m_bytesToSkip > 0) {
            problems.note(0, "its last record is cut short, and was skipped");
        }
        problems.appendTo(log);
        return log;
    }

private:
    struct Tag {
        /// TensorFlow 1 names the plugin only beside a tag's first value.
        bool isScalar = true;
        std::optional<std::size_t> curve;
    };

    /// The bytes used; none if more are needed.
    std::size_t takeRecord(std::string_view bytes)
    {
        if (m_bytesToSkip > 0) {
            const auto skipped = std::min<std::uint64_t>(m_bytesToSkip, bytes.size());
            m_bytesToSkip -= skipped;
            return skipped;
        }
        if (bytes.size() < kRecordHeaderBytes) {
            return 0;
        }
        if (maskedCrc32c(bytes.substr(0, 8)) != loadAt<std::uint32_t>(bytes, 8)) {
            // The next record is found by trying each byte.
            m_damageStart = m_damageStart.value_or(m_offset);
            return 1;
        }
        if (m_damageStart) {
            m_problems.fault(
                0, fmt::format("bytes {} to {} are damaged, and were skipped", *m_damageStart, m_offset - 1));
            m_damageStart.reset();
        }
        const auto length = loadAt<std::uint64_t>(bytes, 0);
        if (length > limits::kHeaderBytes) {
            m_problems.fault(0,
                fmt::format(
                    "the record at byte {} was skipped for its size, {}", m_offset, humanBytes(length)));
            m_bytesToSkip = std::min<std::uint64_t>(length, INT64_MAX) + kRecordCrcBytes;
            return kRecordHeaderBytes;
        }
        if (bytes.size() < kRecordHeaderBytes + length + kRecordCrcBytes) {
            return 0;
        }
        ++m_records;
        const auto event = bytes.substr(kRecordHeaderBytes, length);
        if (maskedCrc32c(event) != loadAt<std::uint32_t>(bytes, kRecordHeaderBytes + length)) {
            skipRecord("fails its checksum");
        } else {
            try {
                takeEvent(event);
            } catch (const protozero::exception&) {
                skipRecord("is no event");
            }
        }
        return kRecordHeaderBytes + length + kRecordCrcBytes;
    }

    void skipRecord(std::string_view cause)
    {
        m_problems.fault(
            0, fmt::format("record {}, at byte {}, {} and was skipped", m_records, m_offset, cause));
    }

    void takeEvent(std::string_view bytes)
    {
        std::int64_t step = 0;
        pbf_reader summary;
        for (auto event = messageIn(bytes); event.next();) {
            switch (event.tag_and_type()) {
            case varintField(2): step = event.get_int64(); break;
            case bytesField(5): summary = event.get_message(); break;
            default: event.skip();
            }
        }
        while (summary.next(1, protozero::pbf_wire_type::length_delimited)) {
            takeValue(summary.get_message(), static_cast<double>(step));
        }
    }

    void takeValue(pbf_reader value, double step)
    {
        std::string_view name;
        std::string_view plugin;
        std::optional<double> number;
        std::optional<pbf_reader> tensor;
        while (value.next()) {
            switch (value.tag_and_type()) {
            case bytesField(1): name = bytesOf(value); break;
            case floatField(2): number = value.get_float(); break;
            case bytesField(8): tensor = value.get_message(); break;
            case bytesField(9): plugin = bytesAt(bytesAt(bytesOf(value), 1), 1); break;
            default: value.skip();
            }
        }
        auto* tag = number || tensor ? tagNamed(name) : nullptr;
        if (tag == nullptr) {
            return;
        }
        if (!plugin.empty()) {
            tag->isScalar = plugin == "scalars";
        }
        if (!number && tag->isScalar) {
            number = scalarOfTensor(*tensor);
            if (!number && !plugin.empty()) {
                m_problems.fault(0,
                    fmt::format("in record {}, the scalar {} is no single number of a known type", m_records,
                        quotedCell(name)));
            }
        }
        if (!number) {
            return;
        }
        if (!tag->curve) {
            tag->curve = m_curves.size();
            m_curves.push_back({validUtf8(name)});
        }
        m_curves[*tag->curve].steps.push_back(step);
        m_curves[*tag->curve].values.push_back(*number);
    }

    Tag* tagNamed(std::string_view name)
    {
        if (const auto found = m_tags.find(name); found != m_tags.end()) {
            return &found->second;
        }
        if (m_tags.size() == kMostCurves) {
            skipRecord(fmt::format("has a tag beyond the first {}", withCommas(kMostCurves)));
            return nullptr;
        }
        return &m_tags[std::string(name)];
    }

    /// The start of a record, which lies at m_offset in the file.
    std::string m_pending;
    std::uint64_t m_offset = 0;
    std::uint64_t m_records = 0;
    std::uint64_t m_bytesToSkip = 0;
    std::optional<std::uint64_t> m_damageStart;
    std::map<std::string, Tag, std::less<>> m_tags;
    std::vector<Curve> m_curves;
    ProblemList m_problems;
};

} // namespace

std::unique_ptr<LogParser> eventFileParser(Expectation /*expectation*/)
{
    return std::make_unique<EventFileParser>();
}

} // namespace ckptview
