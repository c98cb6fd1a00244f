#include "core/formats/tensorflow/bundle_entry.h"

#include "core/formats/proto_walker.h"
#include "core/formats/tensorflow/sorted_table.h"
#include "core/io/limits.h"

#include <algorithm>
#include <array>

namespace ckptview {

namespace {

/// A shape and a slice are both a list of axes, each with a first number and perhaps a second.
BundleEntry::Slice axesIn(ProtoWalker list, std::uint32_t number)
{
    BundleEntry::Slice axes;
    while (const auto axis = list.next()) {
        if (!axis->is(number, 2)) {
            continue;
        }
        limits::require(axes.size() + 1, limits::kRank, "the number of dimensions");
        axes.emplace_back();
        for (auto fields = list.enter(*axis); const auto field = fields.next();) {
            if (field->is(1, 0)) {
                axes.back().first = field->value;
            } else if (field->is(2, 0)) {
                axes.back().second = field->value;
            }
        }
    }
    return axes;
}

/// So that keys sort as their numbers do: n bytes start with n ones and a zero, and hold the number's
/// 7n - 1 bits.
void appendOrdered(std::string& key, std::uint64_t number)
{
    std::size_t length = 1;
    while (length < 10 && number >> (7 * length - 1) != 0) {
        ++length;
    }
    for (std::size_t at = 0; at < length; ++at) {
        const auto shift = 8 * (length - 1 - at);
        const auto ones = std::min<std::size_t>(8, length - std::min(length, 8 * at));
        key += static_cast<char>((shift < 64 ? number >> shift : 0) | (0xff00U >> ones));
    }
}

} // namespace

DType BundleEntry::dtype() const
{
    using enum DType;
    // By TensorFlow's DataType. Its quantized types are plain integers, whose ranges are other tensors.
    constexpr std::array kTypes{Unknown, Float32, Float64, Int32, UInt8, Int16, Int8, Unknown, Complex64,
        Int64, Bool, Int8, UInt8, Int32, BFloat16, Int16, UInt16, UInt16, Complex128, Float16, Unknown,
        Unknown, UInt32, UInt64, Float8E5M2, Float8E4M3, Float8E4M3Fnuz, Unknown, Float8E5M2Fnuz};
    return type < kTypes.size() ? kTypes[type] : Unknown;
}

BundleEntry parseBundleEntry(std::string bytes)
{
    const auto source = memorySource(std::move(bytes));
    ByteCursor cursor(*source);
    BundleEntry entry;
    for (ProtoWalker fields(cursor); const auto field = fields.next();) {
        if (field->is(1, 0)) {
            entry.type = field->value;
        } else if (field->is(2, 2)) {
            for (const auto& axis : axesIn(fields.enter(*field), 2)) {
                entry.shape.push_back(axis.first);
            }
        } else if (field->is(3, 0)) {
            entry.file = field->value;
        } else if (field->is(4, 0)) {
            entry.offset = field->value;
        } else if (field->is(5, 0)) {
            entry.sizeBytes = field->value;
        } else if (field->is(6, 5)) {
            entry.crc = unmaskedCrc(static_cast<std::uint32_t>(field->value));
        } else if (field->is(7, 2)) {
            entry.slices.push_back(axesIn(fields.enter(*field), 1));
        }
    }
    return entry;
}

std::string keyOfSlice(std::string_view name, const BundleEntry::Slice& slice)
{
    std::string key(1, '\0');
    for (const char c : name) {
        key += c;
        if (c == '\0' || c == '\xff') {
            key += static_cast<char>(~c);
        }
    }
    key += {'\0', '\1', slice.empty() ? '\0' : '\1'};
    if (!slice.empty()) {
        key += static_cast<char>(slice.size());
    }
    for (const auto& [start, length] : slice) {
        appendOrdered(key, start);
        if (length) {
            appendOrdered(key, *length);
        } else {
            key += '\x7f';
        }
    }
    return key;
}

} // namespace ckptview
