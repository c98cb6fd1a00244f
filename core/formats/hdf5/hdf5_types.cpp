#include "core/formats/hdf5/hdf5_types.h"

#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace ckptview::hdf5 {
namespace {

enum TypeClass : std::uint8_t {
    IntegerClass = 0,
    FloatClass = 1,
    TextClass = 3,
    BitsClass = 4,
    CompoundClass = 6,
    EnumClass = 8,
    SequenceClass = 9,
    ComplexClass = 11,
};

constexpr auto kTypeClassNames =
    std::to_array<std::string_view>({"odd-sized integer", "odd-sized float", "time", "text", "bit field",
        "opaque", "compound", "reference", "enum", "variable-length", "array", "complex"});

struct FloatLayout {
    DType dtype;
    std::uint64_t exponentBits;
    std::uint64_t mantissaBits;
};

constexpr auto kFloatLayouts = std::to_array<FloatLayout>({{DType::Float64, 11, 52}, {DType::Float32, 8, 23},
    {DType::Float16, 5, 10}, {DType::BFloat16, 8, 7}, {DType::Float8E5M2, 5, 2}});

struct TypeHead {
    std::uint64_t typeClass = 0;
    std::uint64_t version = 0;
    std::uint64_t flags = 0;
    std::uint64_t sizeBytes = 0;

    explicit TypeHead(Fields& message)
        : typeClass(message.byte())
        , version(typeClass >> 4)
        , flags(message.number(3))
        , sizeBytes(message.number(4))
    {
        typeClass &= 15;
    }
};

DType floatTypeOf(const TypeHead& head, Fields& message)
{
    const auto exponentAt = message.byte();
    const auto exponentBits = message.byte();
    const auto mantissaAt = message.byte();
    const auto mantissaBits = message.byte();
    const auto bias = message.number(4);
    // The leading bit is implied, the order is not the VAX's, and the sign comes first.
    const bool isIeee = (head.flags & 0x70) == 0x20 && (head.flags >> 8 & 0xff) == 8 * head.sizeBytes - 1
        && mantissaAt == 0 && exponentAt == mantissaBits;
    for (const auto& layout : kFloatLayouts) {
        if (isIeee && layout.exponentBits == exponentBits && layout.mantissaBits == mantissaBits
            && bias + 1 == 1ULL << (exponentBits - 1) && elementBytes(layout.dtype) == head.sizeBytes) {
            return layout.dtype;
        }
    }
    return DType::Unknown;
}

/// An integer or a float; Unknown for any other class.
Type numberType(const TypeHead& head, Fields& message)
{
    Type type{.sizeBytes = head.sizeBytes, .bigEndian = (head.flags & 1) != 0 && head.sizeBytes > 1};
    if (head.typeClass != IntegerClass && head.typeClass != BitsClass && head.typeClass != FloatClass) {
        return type;
    }
    const auto firstBit = message.number(2);
    const auto bits = message.number(2);
    const auto dtype = head.typeClass == FloatClass
        ? floatTypeOf(head, message)
        : dtypeNamed(fmt::format("{}int{}", (head.flags & 8) != 0 ? "" : "u", bits)).value_or(DType::Unknown);
    type.dtype = firstBit == 0 && bits == 8 * head.sizeBytes ? dtype : DType::Unknown;
    return type;
}

Type complexOf(Type part, std::uint64_t sizeBytes)
{
    part.dtype = sizeBytes != 2 * part.sizeBytes ? DType::Unknown
        : part.dtype == DType::Float32           ? DType::Complex64
        : part.dtype == DType::Float64           ? DType::Complex128
                                                 : DType::Unknown;
    return part;
}

/// h5py writes a complex number as a record of two floats.
Type pairType(const TypeHead& head, Fields& message)
{
    std::vector<Type> parts;
    while ((head.flags & 0xffff) == 2 && parts.size() < 2) {
        const auto name = message.name(head.version < 3 ? 8 : 1);
        const auto offset =
            message.number(head.version < 3 ? 4 : ceilDivide(std::bit_width(head.sizeBytes | 1), 8));
        message.skip(head.version == 1 ? 28 : 0);
        const auto part = numberType(TypeHead(message), message);
        if (!isFloat(part.dtype) || offset != parts.size() * part.sizeBytes
            || !(parts.empty() ? isOneOf(name, {"r", "re", "real"}) : isOneOf(name, {"i", "im", "imag"}))) {
            break;
        }
        parts.push_back(part);
    }
    return parts.size() == 2 && parts[0].dtype == parts[1].dtype && parts[0].bigEndian == parts[1].bigEndian
        ? complexOf(parts[0], head.sizeBytes)
        : Type();
}

/// And a bool as an enum of FALSE and TRUE. Any other enum is its integer.
Type enumType(const TypeHead& head, Fields& message)
{
    auto type = numberType(TypeHead(message), message);
    const std::size_t alignment = head.version < 3 ? 8 : 1;
    if (type.dtype != DType::Unknown && type.sizeBytes == 1 && (head.flags & 0xffff) == 2
        && message.name(alignment) == "FALSE" && message.name(alignment) == "TRUE"
        && message.number(2) == 0x100) {
        type.dtype = DType::Bool;
    }
    return type;
}

} // namespace

Type readType(Fields& message)
{
    const TypeHead head(message);
    if (head.sizeBytes == 0 || head.typeClass >= kTypeClassNames.size()) {
        throw FormatError("its HDF5 type is of no known class, or of no size");
    }
    Type type;
    switch (head.typeClass) {
    case TextClass: type.kind = Type::Kind::FixedText; break;
    case SequenceClass: type.kind = (head.flags & 15) == 1 ? Type::Kind::HeapText : Type::Kind::Other; break;
    case CompoundClass: type = pairType(head, message); break;
    case EnumClass: type = enumType(head, message); break;
    case ComplexClass:
        type = head.flags == 1 ? complexOf(numberType(TypeHead(message), message), head.sizeBytes) : Type();
        break;
    default: type = numberType(head, message);
    }
    type.sizeBytes = head.sizeBytes;
    type.name = type.isText() ? "text" : kTypeClassNames.at(head.typeClass);
    if (type.dtype != DType::Unknown && elementBytes(type.dtype) == type.sizeBytes) {
        type.kind = Type::Kind::Number;
    } else {
        type.dtype = DType::Unknown;
    }
    return type;
}

Space readSpace(Fields& message)
{
    const auto version = message.byte();
    const auto rank = message.byte();
    const bool hasLargest = (message.byte() & 1) != 0;
    if (version != 1 && version != 2) {
        throw FormatError(fmt::format("its shape has the unknown version {}", version));
    }
    limits::require(rank, limits::kRank, "the number of dimensions");
    if (message.number(version == 1 ? 5 : 1) == 2 && version == 2) {
        return {{0}, {0}}; // The null space, which has not even one element.
    }
    Space space{Shape(rank)};
    std::ranges::generate(space.shape, [&] { return message.length(); });
    space.largest = space.shape;
    for (std::size_t axis = 0; hasLargest && axis < rank; ++axis) {
        space.largest[axis] = message.length();
        if (space.largest[axis] < space.shape[axis]) {
            throw FormatError("its shape is larger than its own limit");
        }
    }
    return space;
}

std::vector<std::string> readTexts(const File& file, const Type& type, std::uint64_t count, Fields stored)
{
    std::vector<std::string> texts;
    while (texts.size() < count) {
        auto element = stored.part(type.sizeBytes);
        auto text = element.whole();
        if (type.kind == Type::Kind::HeapText) {
            const auto length = element.number(4);
            const auto address = element.address();
            text = length == 0 ? std::string() : file.globalObject(address, element.number(4));
        }
        texts.push_back(validUtf8(std::string_view(text).substr(0, text.find('\0'))));
    }
    return texts;
}

} // namespace ckptview::hdf5
