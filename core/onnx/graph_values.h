#pragma once

#include "core/formats/onnx/onnx_schema.h"
#include "core/io/error.h"
#include "core/model/value.h"
#include "core/onnx/proto_draft.h"

/// The plain values of a graph file. Each function throws FormatError, naming `what`, for a value
/// of the wrong kind.
namespace ckptview::onnx {

/// Runs `work`, and puts `place` before the message of a FormatError.
template <class Work>
auto within(const std::string& place, const Work& work)
{
    try {
        return work();
    } catch (const FormatError& error) {
        throw FormatError(place + ": " + error.what());
    }
}

[[noreturn]] void refuse(Value value, std::string_view what, std::string_view expected);

/// Missing and null are both "not given".
inline bool isGiven(Value value)
{
    return !value.is(Kind::None);
}

/// These three take a value that is not given for an empty one.
const std::string& textIn(Value value, std::string_view what);
std::vector<Value> listIn(Value value, std::string_view what);
std::vector<Member> membersIn(Value value, std::string_view what);

const std::string& nameIn(Value value, std::string_view what);
std::vector<std::string> namesIn(Value value, std::string_view what);
std::int64_t integerIn(Value value, std::string_view what);
float floatIn(Value value, std::string_view what);
/// A text, or {"hex": ...}.
std::string bytesIn(Value value, std::string_view what);
std::uint32_t dtypeCodeIn(Value value, std::string_view what);

/// A flat list of numbers as ONNX's raw_data. A complex number takes two.
std::string rawDataIn(const std::vector<Value>& numbers, DType dtype);
/// A TypeProto; an empty one if `described` gives no type.
Draft typeIn(Value described);
/// The type of an attribute that has no schema, by the look of its value.
const AttributeType& apparentType(Value value);

} // namespace ckptview::onnx
