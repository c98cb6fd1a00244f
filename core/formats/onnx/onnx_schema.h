#pragma once

#include "core/model/dtype.h"

#include <string>

/// The numbers of onnx.proto, shared by the reader and the writer.
namespace ckptview::onnx {

// clang-format off
namespace model {
enum : std::uint8_t { IrVersion = 1, Producer, ProducerVersion, Domain, Version, Doc, Graph, Opset, Metadata = 14,
    TrainingInfo = 20, Function = 25, Configuration };
}
namespace graph {
enum : std::uint8_t { Node = 1, Name, Initializer = 5, Doc = 10, Input, Output, ValueInfo, SparseInitializer = 15 };
}
namespace node {
enum : std::uint8_t { Input = 1, Output, Name, OpType, Attribute, Doc, Domain, Overload };
}
namespace function {
enum : std::uint8_t { Name = 1, Input = 4, Output, AttributeName, Node, Doc, Opset, Domain, Default, ValueInfo,
    Overload };
}
namespace attribute {
enum : std::uint8_t { Name = 1, Type = 20, Reference };
}
namespace tensor {
enum : std::uint8_t { Dims = 1, DataType, Segment, Floats, Int32s, Strings, Int64s, Name, Raw, Doubles, UInt64s,
    External = 13, Location };
}
namespace sparse { enum : std::uint8_t { Values = 1, Indices, Dims }; }
namespace value_info { enum : std::uint8_t { Name = 1, Type, Doc }; }
namespace type { enum : std::uint8_t { Tensor = 1, Sequence = 4, Map, Opaque = 7, SparseTensor, Optional }; }
// clang-format on

constexpr std::uint64_t kStringType = 8;

/// Unknown for strings and for codes that we do not know.
DType dtypeOfCode(std::uint64_t code);
/// "float32", "string", or "onnx_type_37" for a code that we do not know.
std::string nameOfCode(std::uint64_t code);
std::optional<std::uint32_t> codeOfName(std::string_view name);

enum class Element : std::uint8_t { Float, Int, String, Tensor, Graph, SparseTensor, Type };

struct AttributeType {
    /// As a graph file spells it: "float", "ints".
    std::string_view name;
    std::uint32_t code;
    /// The field of an AttributeProto that holds such a value.
    std::uint32_t field;
    Element element;
    bool isList;
};

std::span<const AttributeType> attributeTypes();
const AttributeType* attributeTypeNamed(std::string_view name);

/// The standard operators' domain has two spellings.
inline bool isDefaultDomain(std::string_view domain)
{
    return domain.empty() || domain == "ai.onnx";
}

} // namespace ckptview::onnx
