#include "core/formats/mindspore_reader.h"

#include "core/formats/proto_walker.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <unordered_map>
#include <utility>

// The file is one protobuf message, and then perhaps a trailer:
//   Checkpoint {1 repeated Value}          Value {1 tag, 2 Tensor or 3 Map}
//   Tensor {1 dims, 2 type, 3 content}     Map {1 repeated Tensor: keys, values, statuses}
// A large tensor or map goes on in the next Values, which have the same tag.

namespace ckptview {
namespace {

constexpr std::string_view kCrcLabel = "crc_num";
constexpr std::uint64_t kCrcTrailerBytes = 17;

struct MsTensor {
    Shape dims;
    std::string type;
    std::vector<ProtoField> slices;
};

struct MsEntry {
    std::optional<std::string> tag;
    bool isMap = false;
    std::vector<MsTensor> tensors;
};

std::optional<DType> dtypeOfMsType(std::string_view type)
{
    auto name = lowered(type);
    if (name.starts_with("float8e")) {
        name.insert(6, "_");
    }
    const auto dtype = dtypeNamed(name);
    return dtype && infoOf(*dtype).kind <= DTypeKind::Complex && elementBytes(*dtype) > 0 ? dtype
                                                                                          : std::nullopt;
}

/// Fills `tensor` as it goes, so that the caller keeps what came before a cut.
void readMsTensor(ProtoWalker message, MsTensor& tensor)
{
    while (const auto field = message.next()) {
        if (field->number == 1) {
            message.appendVarints(*field, tensor.dims);
            limits::require(tensor.dims.size(), limits::kRank, "the number of dimensions");
        } else if (field->number == 2) {
            limits::require(field->value, 64, "the length of a type's name");
            tensor.type = message.text(*field);
        } else if (field->is(3, 2)) {
            tensor.slices = {*field};
        }
    }
}

void readMsEntry(ProtoWalker message, MsEntry& entry)
{
    while (const auto field = message.next()) {
        if (field->number == 1) {
            entry.tag = message.text(*field);
        } else if (field->number == 2) {
            entry.isMap = false;
            entry.tensors.assign(1, {});
            readMsTensor(message.enter(*field), entry.tensors.front());
        } else if (field->number == 3) {
            entry.isMap = true;
            auto map = message.enter(*field);
            while (const auto part = map.next()) {
                limits::require(entry.tensors.size() + 1, 16, "the number of tensors in a map");
                readMsTensor(map.enter(*part), entry.tensors.emplace_back());
            }
        }
    }
}

class MindSporeParser {
public:
    MindSporeParser(SourcePtr body, bool hasTrailer, Checkpoint& checkpoint)
        : m_body(std::move(body))
        , m_hasTrailer(hasTrailer)
        , m_checkpoint(&checkpoint)
        , m_root(checkpoint.values.addDict())
    {
    }

    ValueId parse()
    {
        ByteCursor cursor(*m_body);
        ProtoWalker message(cursor);
        std::uint64_t next = 0;
        while (next < m_body->size() && !isCutTrailer(next)) {
            MsEntry entry;
            try {
                const auto field = message.next();
                if (!field || !field->is(1, 2)) {
                    throw FormatError(next, "something other than a tensor's record starts");
                }
                next = field->end();
                readMsEntry(message.enter(*field), entry);
                if (!entry.tag || entry.tensors.empty()) {
                    throw FormatError(field->offset, "a record lacks its name or its tensor");
                }
            } catch (const FormatError& error) {
                if (!m_pending.tag) {
                    throw;
                }
                stopAt(error, entry);
                break;
            }
            accept(std::move(entry));
        }
        m_missingBytes = std::max(m_missingBytes, next - std::min(next, m_body->size()));
        if (m_pending.isMap && (m_missingBytes > 0 || m_isDamaged)) {
            // A map does not state its full size, so more of it may have followed.
            m_pending.tensors.clear();
        }
        flush(!m_hasTrailer && !m_isDamaged);
        if (m_missingBytes > 0 && !m_isDamaged) {
            if (m_hasTrailer) {
                noteDamage("the last record is longer than the file");
            } else {
                noteTruncation(*m_checkpoint, m_missingBytes, true);
            }
        }
        return m_root;
    }

private:
    bool isCutTrailer(std::uint64_t offset)
    {
        const auto rest = m_body->size() - offset;
        if (rest >= kCrcTrailerBytes
            || !kCrcLabel.starts_with(m_body->readString(offset, rest).substr(0, kCrcLabel.size()))) {
            return false;
        }
        m_missingBytes = kCrcTrailerBytes - rest;
        return true;
    }

    void noteDamage(std::string_view cause)
    {
        m_isDamaged = true;
        m_checkpoint->damage.push_back({Damage::Type::Unreadable,
            fmt::format("The file is damaged, and any tensors after this place are lost: {}.", cause)});
    }

    void stopAt(const FormatError& error, const MsEntry& entry)
    {
        const bool isCut = dynamic_cast<const TruncatedError*>(&error) != nullptr && !m_hasTrailer;
        if (isCut) {
            m_missingBytes = 1;
        } else {
            noteDamage(error.what());
        }
        if (entry.tag && entry.tag != m_pending.tag) {
            flush(false);
            put(*entry.tag,
                m_checkpoint->values.addTensor(isCut
                        ? shapelessArray(Absence::Truncated, "the file ends inside its description")
                        : shapelessArray(Absence::Unreadable, error.what())));
        }
    }

    void accept(MsEntry entry)
    {
        if (entry.tag != m_pending.tag || entry.isMap != m_pending.isMap
            || entry.tensors.size() != m_pending.tensors.size()) {
            flush(false);
            m_pending = std::move(entry);
            return;
        }
        limits::require(++m_sliceCount, limits::kTensors, "the number of slices");
        for (std::size_t i = 0; i < entry.tensors.size(); ++i) {
            auto& whole = m_pending.tensors[i];
            const auto& part = entry.tensors[i];
            whole.slices.insert(whole.slices.end(), part.slices.begin(), part.slices.end());
            if (entry.isMap && !whole.dims.empty() && !part.dims.empty()) {
                whole.dims[0] += part.dims[0];
            }
        }
    }

    /// `mayBeCut`: the file ends in or after this entry, so bytes that it lacks were cut off.
    void flush(bool mayBeCut)
    {
        const auto entry = std::exchange(m_pending, {});
        if (!entry.tag) {
            return;
        }
        auto& values = m_checkpoint->values;
        std::vector<ValueId> parts;
        parts.reserve(entry.tensors.size());
        for (const auto& tensor : entry.tensors) {
            parts.push_back(valueOf(tensor, entry.isMap, mayBeCut));
        }
        if (parts.empty()) {
            put(*entry.tag,
                values.addTensor(shapelessArray(Absence::Unreadable, "the end of this map may be lost")));
        } else {
            put(*entry.tag, entry.isMap ? values.addContainer(Kind::List, parts) : parts.front());
        }
    }

    void put(const std::string& tag, ValueId value)
    {
        auto& values = m_checkpoint->values;
        const auto [place, isNew] = m_positions.try_emplace(tag, values.items(m_root).size() + 1);
        if (isNew) {
            values.put(m_root, tag, value);
        } else {
            addWarning(
                *m_checkpoint, fmt::format("{} is saved twice; as in MindSpore, the last counts.", tag));
            values.items(m_root)[place->second] = value;
        }
    }

    ValueId valueOf(const MsTensor& tensor, bool inMap, bool mayBeCut)
    {
        std::uint64_t claimedBytes = 0;
        std::vector<SourcePtr> parts;
        for (const auto& slice : tensor.slices) {
            claimedBytes += slice.value;
            parts.push_back(
                sliceOf(m_body, slice.offset, std::min(slice.value, m_body->size() - slice.offset)));
        }
        const auto content = joinedSource(std::move(parts));
        auto& values = m_checkpoint->values;
        if (tensor.type == "str") {
            return content->size() < claimedBytes ? values.addNone()
                                                  : values.addText(utf32Text(content->whole()));
        }
        // Older writers give a scalar the dims [0].
        const bool isOldScalar = !inMap && tensor.dims == Shape{0} && claimedBytes > 0;
        Array array;
        try {
            array = arrayOf(tensor, isOldScalar ? Shape() : tensor.dims, content, claimedBytes, mayBeCut);
        } catch (const FormatError& error) {
            array = shapelessArray(Absence::Unreadable, error.what());
        }
        return values.addTensor(std::move(array));
    }

    Array arrayOf(const MsTensor& tensor, Shape shape, const SourcePtr& content, std::uint64_t claimedBytes,
        bool mayBeCut)
    {
        const auto ifShort = mayBeCut ? Absence::Truncated : Absence::Unreadable;
        const auto dtype = dtypeOfMsType(tensor.type);
        if (!dtype) {
            // Int4 comes here too: its dims count pairs of values, along an axis that the file does not name.
            auto array = content->size() < claimedBytes
                ? absentArray(DType::Unknown, std::move(shape), ifShort, "the file ends inside this tensor")
                : absentArray(DType::Unknown, std::move(shape), Absence::Unsupported,
                      fmt::format("{} values are not decoded", tensor.type));
            array.foreignDType = tensor.type;
            array.sizeBytes = content->size();
            return array;
        }
        const auto neededBytes = storedBytes(*dtype, elementCount(shape));
        if (claimedBytes > neededBytes || (content->size() < neededBytes && !mayBeCut)) {
            return absentArray(*dtype, std::move(shape), Absence::Unreadable,
                fmt::format("its shape needs {}, but the file holds {}", counted(neededBytes, "byte"),
                    withCommas(claimedBytes > neededBytes ? claimedBytes : content->size())));
        }
        m_missingBytes = std::max(m_missingBytes, neededBytes - content->size());
        // Pointing into the body itself lets a scan verify the CRC from the bytes that it reads anyway.
        const bool isOnePiece = tensor.slices.size() == 1 && content->size() == neededBytes;
        return stridedArray(*dtype, std::move(shape),
            isOnePiece ? StridedData{m_body, tensor.slices.front().offset} : StridedData{content}, ifShort);
    }

    SourcePtr m_body;
    bool m_hasTrailer;
    Checkpoint* m_checkpoint;
    ValueId m_root;
    MsEntry m_pending;
    std::unordered_map<std::string, std::size_t> m_positions;
    std::uint64_t m_sliceCount = 0;
    std::uint64_t m_missingBytes = 0;
    bool m_isDamaged = false;
};

/// ParallelStrategyMap {1 stage, 2 or 3 repeated Item {1 name, 2 message}}. An ONNX model also opens
/// with a number, but has plain text in fields 2 and 3.
bool isMsStrategy(const ByteSource& bytes)
{
    try {
        ByteCursor cursor(bytes);
        ProtoWalker message(cursor);
        const auto stage = message.next();
        const auto item = message.next();
        if (!stage || !stage->is(1, 0) || !item || !(item->is(2, 2) || item->is(3, 2))) {
            return false;
        }
        auto fields = message.enter(*item);
        const auto name = fields.next();
        const auto layout = fields.next();
        return name && name->is(1, 2) && layout && layout->is(2, 2) && !fields.next();
    } catch (const FormatError&) {
        return false;
    }
}

} // namespace

bool isMindSpore(const ByteSource& bytes)
{
    MsEntry entry;
    try {
        ByteCursor cursor(bytes);
        ProtoWalker message(cursor);
        const auto first = message.next();
        if (!first || !first->is(1, 2) || cursor.read<char>() != '\n' || cursor.readVarint() > 4096) {
            return false;
        }
        readMsEntry(message.enter(*first), entry);
    } catch (const TruncatedError&) {
        return entry.tag && !entry.tensors.empty();
    } catch (const FormatError&) {
        return false;
    }
    return entry.tag && !entry.tensors.empty()
        && (dtypeOfMsType(entry.tensors.front().type)
            || isOneOf(entry.tensors.front().type, {"str", "Int4", "HiFloat8"}));
}

Parsed readMindSpore(const Input& input, Checkpoint& checkpoint)
{
    // Trailer:  "crc_num" | the CRC-32 of all before it, as 10 big-endian bytes
    auto body = input.bytes;
    const auto bodyBytes = body->size() - std::min(body->size(), kCrcTrailerBytes);
    const bool hasTrailer = bodyBytes > 0 && body->readString(bodyBytes, kCrcLabel.size()) == kCrcLabel;
    if (hasTrailer) {
        ByteCursor cursor(*input.bytes, body->size() - 4);
        cursor.setBigEndian(true);
        body = sliceOf(input.bytes, 0, bodyBytes);
        checkpoint.checksums.push_back({body, cursor.read<std::uint32_t>(), ""});
    }
    return {MindSporeParser(body, hasTrailer, checkpoint).parse()};
}

std::optional<std::string> mindSporeRefusal(const ByteSource& bytes)
{
    constexpr std::array kCiphers{"AES-GCM", "AES-CBC", "SM4-CBC"};
    if (const auto head = bytes.head(4); head.size() == 4) {
        if (const auto cipher = loadAt<std::uint32_t>(head, 0) - 0x7f3a5ed8U; cipher < kCiphers.size()) {
            return fmt::format(
                "this is a MindSpore checkpoint encrypted with {}; load it there with its dec_key "
                "and save it without enc_key",
                kCiphers[cipher]);
        }
    }
    if (isMsStrategy(bytes)) {
        return "this is a MindSpore parallel strategy file, which says how weights are split but holds none";
    }
    return std::nullopt;
}

} // namespace ckptview
