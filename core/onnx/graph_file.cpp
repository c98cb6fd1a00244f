#include "core/onnx/graph_file.h"

#include "core/io/cancel.h"
#include "core/numerics/tensor_reader.h"
#include "core/onnx/graph_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ckptview::onnx {
namespace {

constexpr std::uint64_t kMostPrintedElements = 16;
/// For a tensor attribute, which has no name by which "from" could find it.
constexpr std::uint64_t kMostPrintedUnlistedElements = 1 << 22;

Datum printedValue(Value value);

Datum::List printedElements(const Array& array)
{
    Datum::List flat;
    for (auto& element : TensorReader(array).readData(0, array.elements)) {
        if (const auto* parts = element.get<Datum::List>()) {
            flat.insert(flat.end(), parts->begin(), parts->end());
        } else {
            flat.push_back(std::move(element));
        }
    }
    return flat;
}

Datum printedTensor(Value entry)
{
    const auto& array = *entry["tensor"].array();
    Datum::Map tensor;
    if (entry["name"]) {
        tensor.emplace_back("name", entry["name"].text());
    }
    if (array.shapeKnown) {
        tensor.emplace_back("dtype", array.dtypeName());
        tensor.emplace_back("shape", array.shape);
    }
    if (const auto strings = entry["values"]) {
        tensor.emplace_back("values", printedValue(strings));
    } else if (entry["from"] && (array.elements > kMostPrintedElements || array.absence() != nullptr)) {
        tensor.emplace_back("from", entry["from"].text());
    } else if (array.elements <= kMostPrintedUnlistedElements) {
        tensor.emplace_back("values", printedElements(array));
    } else {
        throw FormatError(fmt::format("a tensor attribute has {} elements, past the limit of {} for printing",
            array.elements, kMostPrintedUnlistedElements));
    }
    return tensor;
}

/// JSON tools write 2.0 as 2, and infinity is a string; a node without a schema would lose the type.
Datum printedWithFloatType(Value value)
{
    const auto items = value.is(Kind::List) ? value.list() : std::vector{value};
    const bool isAmbiguous = std::ranges::any_of(items, [](Value item) {
        const auto number = item.number().value_or(0);
        return item.is(Kind::Float) && (std::isnan(number) || std::trunc(number) == number);
    });
    return isAmbiguous ? Datum::Map{{"type", apparentType(value).name}, {"value", printedValue(value)}}
                       : printedValue(value);
}

Datum printedAttributes(Value attributes, bool haveSchema)
{
    Datum::Map map;
    for (const auto& [key, value] : attributes.members()) {
        map.emplace_back(key, haveSchema ? printedValue(value) : printedWithFloatType(value));
    }
    return map;
}

Datum printedValue(Value value)
{
    if (value.is(Kind::Bytes)) {
        const auto bytes = value.bytes()->whole();
        return Datum::Map{{"hex", fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(bytes)), ""))}};
    }
    if (value.is(Kind::List)) {
        Datum::List list;
        for (const auto item : value.list()) {
            list.push_back(printedValue(item));
        }
        return list;
    }
    if (!value.is(Kind::Dict)) {
        return value.toDatum();
    }
    if (value["tensor"].array() != nullptr) {
        return printedTensor(value);
    }
    throwIfCancelled();
    Datum::Map map;
    for (const auto& [key, member] : value.members()) {
        const bool isAttributes = member.is(Kind::Dict) && (key == "attributes" || key == "defaults");
        map.emplace_back(key,
            isAttributes
                ? printedAttributes(member, key == "attributes" && isDefaultDomain(value["domain"].text()))
                : printedValue(member));
    }
    return map;
}

} // namespace
} // namespace ckptview::onnx

namespace ckptview {

Datum::Map graphFileOf(const Checkpoint& model)
{
    const auto description = model.values[model.graphId];
    if (!description) {
        throw Error(fmt::format("{}: it is {}, not ONNX, and has no graph", model.path, model.format->title));
    }
    if (!model.damage.empty()) {
        throw Error(
            fmt::format("{}: its graph may not be whole. {}", model.path, model.damage.front().message));
    }
    try {
        auto file = *onnx::printedValue(description).get<Datum::Map>();
        // The first models named no opset, and meant the first.
        if (!description["opset"] && description["ir_version"].integer() < 3) {
            file.insert(file.begin() + 1, {"opset", 1});
        }
        model.verifyUnchanged();
        return file;
    } catch (const FormatError& error) {
        throw error.at(model.path);
    }
}

} // namespace ckptview
