#include "core/formats/onnx/onnx_reader.h"

#include "core/formats/onnx/onnx_constants.h"
#include "core/formats/onnx/onnx_graph.h"
#include "core/io/error.h"

#include <fmt/format.h>

#include <unordered_set>

namespace ckptview::onnx {
namespace {

constexpr int kMostFieldsBeforeGraph = 1000;
constexpr std::uint64_t kLargestPlausibleIrVersion = 100;

bool fitsModel(const ProtoField& field)
{
    if (field.number == model::IrVersion) {
        return field.wireType == 0 && field.value > 0 && field.value <= kLargestPlausibleIrVersion;
    }
    return field.number <= model::Configuration
        && field.wireType == (field.number == model::Version ? 0U : 2U);
}

void describeModel(const Message& message, Value description, Checkpoint& checkpoint)
{
    for (const auto& [key, number] :
        {std::pair{"producer_name", model::Producer}, {"producer_version", model::ProducerVersion},
            {"domain", model::Domain}, {"doc_string", model::Doc}}) {
        if (auto text = message.text(number); !text.empty()) {
            setMetadata(checkpoint, key, std::move(text));
        }
    }
    if (const auto version = message.integer(model::Version).value_or(0); version != 0) {
        setMetadata(checkpoint, "model_version", version);
    }
    for (const auto* key : {"ir_version", "opset", "opsets"}) {
        if (const auto value = description[key]) {
            setMetadata(checkpoint, key, value.toDatum());
        }
    }
    for (auto& [key, value] : description["metadata"].members()) {
        setMetadata(checkpoint, std::move(key), value.text());
    }
    if (message.last(model::TrainingInfo)) {
        addWarning(checkpoint, "The model's training information is not read.");
    }
}

/// Initializers follow the nodes in a file, so the nodes still name those that a cut took away.
void listLostTensors(Values& values, Value description, std::vector<ListedTensor>& tensors)
{
    std::unordered_set<std::string> known{""};
    for (const auto& listed : tensors) {
        known.insert(listed.name);
    }
    for (const auto each : description["nodes"].list()) {
        for (const auto input : each["inputs"].list()) {
            if (known.insert(input.text()).second) {
                tensors.push_back({input.text(),
                    values.addTensor(shapelessArray(Absence::Truncated,
                        "the file ends before it is defined, as a weight or as an input of the graph"))});
            }
        }
        for (const auto output : each["outputs"].list()) {
            known.insert(output.text());
        }
    }
}

/// The main graph's tensors choose first, so that they keep their names.
ValueId rootOfTensors(Values& values, std::vector<ListedTensor>& tensors)
{
    std::unordered_map<std::string, unsigned> repeats;
    for (const bool nested : {false, true}) {
        for (auto& listed : tensors) {
            if (listed.isNested != nested) {
                continue;
            }
            const auto name = listed.name.empty() ? "(unnamed)" : listed.name;
            for (listed.name = name; !repeats.try_emplace(listed.name, 1).second;) {
                listed.name = fmt::format("{}#{}", name, ++repeats[name]);
            }
        }
    }
    const auto root = values.addDict();
    for (const auto& listed : tensors) {
        values.put(root, listed.name, listed.tensor);
        if (listed.entry != kNoValue) {
            values.put(listed.entry, "from", values.addText(listed.name));
        }
    }
    return root;
}

void noteDamage(const ProtoFile& file, const Message& message, Checkpoint& checkpoint)
{
    if (file.endsEarly()) {
        const auto& last = message.fields().back();
        noteTruncation(checkpoint, file.isCut(last) ? last.end() - file.bytes()->size() : 0, true);
    } else if (!file.fault().empty()) {
        checkpoint.damage.push_back({Damage::Type::Unreadable,
            fmt::format("The file is damaged, and part of the model is not shown: {}.", file.fault())});
    } else if (message.integer(model::IrVersion) >= 3 && !message.last(model::Opset)) {
        addWarning(checkpoint, "The model names no operator set; the end of the file may be missing.");
    }
}

} // namespace
} // namespace ckptview::onnx

namespace ckptview {

bool isOnnx(const ByteSource& bytes)
{
    ByteCursor cursor(bytes);
    ProtoWalker walker(cursor);
    bool hasVersion = false;
    bool hasGraph = false;
    try {
        for (int count = 0; count < onnx::kMostFieldsBeforeGraph && !(hasVersion && hasGraph); ++count) {
            const auto field = walker.next();
            if (!field || !onnx::fitsModel(*field)) {
                return false;
            }
            hasVersion = hasVersion || field->number == onnx::model::IrVersion;
            hasGraph = hasGraph || field->number == onnx::model::Graph;
        }
    } catch (const FormatError&) {
        return false;
    }
    return hasVersion && hasGraph;
}

Parsed readOnnx(const Input& input, Checkpoint& checkpoint)
{
    return readOnnxWith(input.bytes, checkpoint,
        [&](const std::string& location) { return openNeighbour(checkpoint, input, location).bytes; });
}

Parsed readOnnxWith(const SourcePtr& bytes, Checkpoint& checkpoint, const onnx::ExternalOpener& openExternal)
{
    auto& values = checkpoint.values;
    onnx::ProtoFile file(bytes);
    const onnx::Message message(file);
    const auto body = message.last(onnx::model::Graph);
    if (!body) {
        throw FormatError("the ONNX model has no graph");
    }

    onnx::GraphReader reader(file, values, openExternal);
    const auto description = values[reader.readModel(message)];
    auto& tensors = reader.tensors();
    onnx::declareBuffers(values, tensors, reader.nodes());
    if (file.isCut(*body) && description["inputs"].size() == 0) {
        onnx::listLostTensors(values, description, tensors);
    }
    onnx::describeModel(message, description, checkpoint);
    onnx::noteDamage(file, message, checkpoint);
    if (checkpoint.graphId == kNoValue) {
        checkpoint.graphId = description.id();
    }
    return {onnx::rootOfTensors(values, tensors)};
}

} // namespace ckptview
