#include "core/onnx/graph_values.h"

#include "core/io/text.h"
#include "core/model/small_float.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <set>

namespace ckptview::onnx {
namespace {

double numberIn(Value value, std::string_view what)
{
    if (const auto number = value.number()) {
        return *number;
    }
    if (!value.is(Kind::BigInt) && !isOneOf(value.text(), {"nan", "inf", "-inf"})) {
        refuse(value, what, "a number");
    }
    return std::stod(value.text());
}

std::uint64_t floatPattern(Value value, DType dtype, std::string_view what)
{
    const auto number = numberIn(value, what);
    const auto inRange = fmt::format("a number that {} can hold", nameOf(dtype));
    if (!canRoundTo(dtype)) {
        // The types without a sign or with 4 bits have so few values that only an exact one is taken.
        for (std::uint32_t bits = 0; bits < 1U << infoOf(dtype).blockBits; ++bits) {
            const double candidate = decodeSmallFloat(dtype, bits);
            if (std::isnan(number) ? std::isnan(candidate)
                                   : candidate == number && std::signbit(candidate) == std::signbit(number)) {
                return bits;
            }
        }
        refuse(value, what, inRange + " exactly");
    }
    const auto rounded = roundTo(dtype, number);
    if (std::isinf(rounded) != std::isinf(number) || std::isnan(rounded) != std::isnan(number)) {
        refuse(value, what, inRange);
    }
    return dtype == DType::Float64 ? std::bit_cast<std::uint64_t>(number)
        : dtype == DType::Float32  ? std::bit_cast<std::uint32_t>(static_cast<float>(rounded))
                                   : encodeSmallFloat(dtype, number);
}

std::uint64_t integerPattern(Value value, DType dtype, std::string_view what)
{
    if (const auto large = parseUnsigned(value.text());
        large && value.is(Kind::BigInt) && dtype == DType::UInt64) {
        return *large;
    }
    const auto number = integerIn(value, what);
    const auto bits = dtype == DType::Bool ? 1 : infoOf(dtype).blockBits;
    const bool isSigned = infoOf(dtype).kind == DTypeKind::Signed;
    const auto beyond = number >> std::min(isSigned ? bits - 1 : bits, 63U);
    if (beyond != 0 && (!isSigned || beyond != -1)) {
        refuse(value, what, fmt::format("a number that {} can hold", nameOf(dtype)));
    }
    return static_cast<std::uint64_t>(number);
}

Draft tensorTypeIn(Value described)
{
    Draft result;
    if (isGiven(described["dtype"])) {
        result.addInt(1, dtypeCodeIn(described["dtype"], "\"dtype\""));
    }
    if (isGiven(described["shape"])) {
        Draft shape;
        for (const auto size : listIn(described["shape"], "\"shape\"")) {
            Draft dim;
            if (size.is(Kind::Text)) {
                dim.addBytes(2, size.text());
            } else if (isGiven(size)) {
                dim.addInt(1, integerIn(size, "a dimension"));
            }
            shape.addMessage(1, dim);
        }
        result.addMessage(2, shape);
    }
    return result;
}

std::string_view apparentElement(Value value)
{
    switch (value.kind()) {
    case Kind::Bool:
    case Kind::Int: return "int";
    case Kind::Float: return "float";
    case Kind::Text:
    case Kind::Bytes: return "string";
    case Kind::Dict:
        return value["nodes"]                                     ? "graph"
            : value["hex"]                                        ? "string"
            : value["values"] || value["from"] || value["tensor"] ? "tensor"
                                                                  : "type_proto";
    default: refuse(value, "its value", "a number, a string, a tensor, a graph or a list of those");
    }
}

} // namespace

void refuse(Value value, std::string_view what, std::string_view expected)
{
    constexpr std::size_t kLongestQuote = 80;
    const auto label = value.label().substr(0, kLongestQuote);
    throw FormatError(fmt::format("{} is {}, expected {}", what,
        !value                     ? "missing"
            : !isGiven(value)      ? "null"
            : value.is(Kind::Text) ? '"' + label + '"'
                                   : label,
        expected));
}

const std::string& textIn(Value value, std::string_view what)
{
    if (isGiven(value) && !value.is(Kind::Text)) {
        refuse(value, what, "a string");
    }
    return value.text();
}

std::vector<Value> listIn(Value value, std::string_view what)
{
    if (isGiven(value) && !value.is(Kind::List)) {
        refuse(value, what, "a list");
    }
    return value.list();
}

std::vector<Member> membersIn(Value value, std::string_view what)
{
    if (isGiven(value) && !value.is(Kind::Dict)) {
        refuse(value, what, "keys with values");
    }
    auto members = value.members();
    std::set<std::string_view> keys;
    for (const auto& member : members) {
        if (!keys.insert(member.key).second) {
            throw FormatError(fmt::format("{} has the key \"{}\" twice", what, member.key));
        }
    }
    return members;
}

const std::string& nameIn(Value value, std::string_view what)
{
    if (!value.is(Kind::Text) || value.text().empty()) {
        refuse(value, what, "a name");
    }
    return value.text();
}

std::vector<std::string> namesIn(Value value, std::string_view what)
{
    std::vector<std::string> names;
    for (const auto name : listIn(value, what)) {
        names.push_back(textIn(name, fmt::format("a name in {}", what)));
    }
    return names;
}

std::int64_t integerIn(Value value, std::string_view what)
{
    if (const auto whole = value.integer()) {
        return *whole;
    }
    if (value.is(Kind::Bool)) {
        return value.isTrue() ? 1 : 0;
    }
    // Past 2^53 a float may be a rounded integer.
    const auto number = value.number();
    if (!number || std::trunc(*number) != *number || std::abs(*number) >= 0x1p53) {
        refuse(value, what, "a whole number of at most 64 bits");
    }
    return static_cast<std::int64_t>(*number);
}

float floatIn(Value value, std::string_view what)
{
    return std::bit_cast<float>(static_cast<std::uint32_t>(floatPattern(value, DType::Float32, what)));
}

std::string bytesIn(Value value, std::string_view what)
{
    if (value.is(Kind::Text)) {
        return value.text();
    }
    if (!value["hex"].is(Kind::Text)) {
        refuse(value, what, "a string");
    }
    const auto& digits = value["hex"].text();
    std::string bytes;
    for (std::size_t at = 0; at < digits.size(); at += 2) {
        std::uint8_t byte = 0;
        const auto* first = digits.data() + at;
        if (at + 2 > digits.size() || std::from_chars(first, first + 2, byte, 16).ptr != first + 2) {
            refuse(value["hex"], "\"hex\"", "pairs of hexadecimal digits");
        }
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

std::uint32_t dtypeCodeIn(Value value, std::string_view what)
{
    const auto code = codeOfName(value.text());
    if (!code) {
        refuse(value, what, "a type that ONNX has, such as \"float32\", \"int64\" or \"bool\"");
    }
    return *code;
}

std::string rawDataIn(const std::vector<Value>& numbers, DType dtype)
{
    dtype = componentOf(dtype);
    if (infoOf(dtype).kind == DTypeKind::Opaque) {
        throw FormatError(fmt::format("{} values cannot be written out", nameOf(dtype)));
    }
    const auto bits = infoOf(dtype).blockBits;
    std::string raw(storedBytes(dtype, numbers.size()), '\0');
    std::uint64_t bitOffset = 0;
    for (const auto number : numbers) {
        auto pattern = (isFloat(dtype) ? floatPattern : integerPattern)(number, dtype, "a value");
        auto* place = raw.data() + bitOffset / 8;
        if (bits < 8) {
            pattern = static_cast<std::uint8_t>(*place) | (pattern & ((1U << bits) - 1)) << (bitOffset % 8);
        }
        std::memcpy(place, &pattern, std::max(bits / 8, 1U));
        bitOffset += bits;
    }
    return raw;
}

Draft typeIn(Value described)
{
    Draft result;
    if (const auto element = described["sequence"]) {
        result.addMessage(type::Sequence, Draft().addMessage(1, typeIn(element)));
    } else if (const auto content = described["optional"]) {
        result.addMessage(type::Optional, Draft().addMessage(1, typeIn(content)));
    } else if (const auto mapped = described["map"]) {
        result.addMessage(type::Map,
            Draft().addInt(1, dtypeCodeIn(described["key"], "\"key\"")).addMessage(2, typeIn(mapped)));
    } else if (const auto opaque = described["opaque"]) {
        result.addMessage(type::Opaque,
            Draft()
                .addText(1, textIn(opaque["domain"], "\"domain\""))
                .addText(2, textIn(opaque["name"], "\"name\"")));
    } else if (isGiven(described["dtype"]) || isGiven(described["shape"])) {
        result.addMessage(
            described["sparse"].isTrue() ? type::SparseTensor : type::Tensor, tensorTypeIn(described));
    }
    return result;
}

const AttributeType& apparentType(Value value)
{
    if (!value.is(Kind::List)) {
        return *attributeTypeNamed(apparentElement(value));
    }
    std::string_view element = "int";
    for (const auto item : value.list()) {
        element = element == "int" ? apparentElement(item) : element;
    }
    return *attributeTypeNamed(fmt::format("{}s", element));
}

} // namespace ckptview::onnx
