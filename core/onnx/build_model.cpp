#include "core/onnx/build_model.h"

#include "core/analysis/findings.h"
#include "core/convert/value_stream.h"
#include "core/formats/json.h"
#include "core/formats/onnx/onnx_reader.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/output_file.h"
#include "core/io/text.h"
#include "core/numerics/buffer.h"
#include "core/numerics/pool.h"
#include "core/numerics/scan.h"
#include "core/onnx/model_encoder.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <cstring>
#include <map>
#include <set>
#include <unordered_map>

namespace ckptview::onnx {
namespace {

/// Notes in `taken` the tensors that are asked for.
WeightFinder finderOfWeights(const SurveyPtr& weights, std::set<TensorId>& taken)
{
    // Indexed once, since a graph asks for every tensor. A path wins over a name.
    std::unordered_map<std::string_view, TensorId> ids;
    if (weights) {
        const auto& tensors = weights->checkpoint->tensors;
        for (TensorId id{}; id < tensors.size(); ++id) {
            ids.emplace(tensors[id].path, id);
        }
        const auto& model = weights->model();
        for (std::size_t i = 0; i < model.tensors.size(); ++i) {
            ids.emplace(model.names[i], model.tensors[i]);
        }
        for (const auto id : model.prefix.empty() ? std::vector<TensorId>() : model.tensors) {
            ids.emplace(tensors[id].key(), id);
        }
    }
    return [weights, &taken, ids = std::move(ids)](const std::string& name) -> const Array& {
        if (!weights) {
            throw FormatError(
                fmt::format("it comes from \"{}\", but no weights are given", name), Remedy::GiveWeights);
        }
        const auto found = ids.find(name);
        if (found == ids.end()) {
            throw FormatError(fmt::format("{} has no tensor \"{}\"", weights->checkpoint->path, name));
        }
        taken.insert(found->second);
        return weights->checkpoint->array(found->second);
    };
}

/// ONNX has no checksums, so damage that the weights' own still show would be hidden for good.
void checkWeights(const Survey& weights, const std::set<TensorId>& taken)
{
    if (weights.checkpoint->checksums.empty()) {
        return;
    }
    Scan scan(weights.checkpoint, {true, [&](TensorId id) { return taken.contains(id); }});
    scan.run();
    for (const auto& finding : findingsOf(weights, scan.results().get())) {
        if (finding.code == FindingCode::ChecksumMismatch
            && (finding.tensor == kNoTensor || taken.contains(finding.tensor))) {
            throw Error(weights.checkpoint->path + ": " + finding.seen);
        }
    }
}

/// `sink` gets offsets in bytes.
void streamPayload(const Payload& payload, const ChunkSink& sink)
{
    // Sub-byte values stay packed, so they are copied as bytes.
    const bool isPacked = elementBytes(payload.dtype) == 0;
    const auto source = isPacked
        ? stridedArray(DType::UInt8, {payload.sizeBytes()}, std::get<StridedData>(payload.source.data))
        : payload.source;
    const auto dtype = isPacked ? DType::UInt8 : payload.dtype;
    const auto tooLarge = streamValues(
        source, dtype, 0, source.elements, [&](std::uint64_t first, std::span<const std::byte> bytes) {
            sink(first * elementBytes(dtype), bytes);
        });
    if (tooLarge) {
        throw FormatError(fmt::format("{} cannot hold its value {}", nameOf(dtype), Datum(*tooLarge).text()));
    }
}

/// Writes the message around its gaps, and returns where each payload starts in its file.
std::vector<std::uint64_t> writeAroundGaps(
    const Draft& message, const std::vector<Payload>& payloads, const OutputFile& file)
{
    std::vector<std::uint64_t> offsets(payloads.size());
    std::ranges::transform(
        payloads, offsets.begin(), [](const Payload& payload) { return payload.externalOffset.value_or(0); });
    const std::string_view bytes = message.bytes();
    std::size_t done = 0;
    std::uint64_t gapBytes = 0;
    for (const auto& gap : message.gaps()) {
        file.writeAt(done + gapBytes, bytes.substr(done, gap.position - done));
        done = gap.position;
        offsets[gap.payload] = done + gapBytes;
        gapBytes += gap.sizeBytes;
    }
    file.writeAt(done + gapBytes, bytes.substr(done));
    return offsets;
}

/// Our reader must find each payload where it was put, with its dtype, its shape and its bytes.
void verifyModel(const SourcePtr& model, const SourcePtr& data, const EncodedModel& encoded,
    const std::vector<Payload>& payloads, const std::vector<std::uint64_t>& offsets)
{
    Checkpoint written;
    readOnnxWith(model, written, [&](const std::string&) { return data; });
    if (!written.damage.empty() || written.values[written.graphId]["nodes"].size() != encoded.nodes) {
        throw Error("the graph that was written does not read back");
    }
    std::map<std::pair<bool, std::uint64_t>, const Array*> located;
    for (ValueId id{}; id < written.values.size(); ++id) {
        const auto* array = written.values[id].array();
        const auto* view = array != nullptr && array->elements > 0 ? array->strided() : nullptr;
        if (view != nullptr && (view->source == model || view->source == data)) {
            located[{view->source == data, view->offsetBytes}] = array;
        }
    }
    forEach(payloads.size(), [&](std::size_t index) {
        const auto& payload = payloads[index];
        const bool isExternal = payload.externalOffset.has_value();
        const auto found = located.find({isExternal, offsets[index]});
        Buffer buffer;
        streamPayload(payload, [&](std::uint64_t offset, std::span<const std::byte> bytes) {
            const std::span back(buffer.reserve(bytes.size()), bytes.size());
            (isExternal ? data : model)->read(offsets[index] + offset, back);
            if (found == located.end() || found->second->dtype != payload.dtype
                || found->second->shape != payload.source.shape
                || std::memcmp(back.data(), bytes.data(), bytes.size()) != 0) {
                throw Error(
                    fmt::format("the tensor \"{}\" does not read back as it was written", payload.name));
            }
        });
    });
}

void requireWritable(const std::string& path, const OnnxBuildOptions& options)
{
    const auto isOutput = [&](const auto& file) { return isSameFile(path, file->path()); };
    if (isSameFile(path, options.graphPath)
        || (options.weights && std::ranges::any_of(options.weights->checkpoint->files(), isOutput))) {
        throw Error(path + " is an input; choose another output");
    }
    if (!options.overwrite && (identityOf(path) || isSymbolicLink(path))) {
        throw Error(path + " exists", Remedy::Overwrite);
    }
}

OnnxBuildResult writeModel(const EncodedModel& encoded, const TensorEncoder& tensors,
    const OnnxBuildOptions& options, const std::string& dataPath)
{
    OutputFile model(options.outputPath);
    model.reserve(encoded.message.sizeBytes());
    std::optional<OutputFile> data;
    if (tensors.externalBytes() > 0) {
        requireWritable(dataPath, options);
        data.emplace(dataPath).reserve(tensors.externalBytes());
    }

    const auto& payloads = tensors.payloads();
    const auto offsets = writeAroundGaps(encoded.message, payloads, model);
    forEach(payloads.size(), [&](std::size_t index) {
        const auto& file = payloads[index].externalOffset && data ? *data : model;
        try {
            streamPayload(payloads[index], [&](std::uint64_t offset, std::span<const std::byte> bytes) {
                file.writeAt(offsets[index] + offset, bytes);
            });
        } catch (const FormatError& error) {
            throw Error(fmt::format("{}: tensor \"{}\": {}",
                options.weights ? options.weights->checkpoint->path : options.graphPath, payloads[index].name,
                error.what()));
        }
    });
    try {
        verifyModel(model.readBack(), data ? data->readBack() : nullptr, encoded, payloads, offsets);
    } catch (const Error& error) {
        throw error.at(options.outputPath);
    }
    if (options.weights) {
        options.weights->checkpoint->verifyUnchanged();
    }

    // Both are on disk before either is named, so that a full disk cannot part them.
    model.sync();
    throwIfCancelled();
    if (data) {
        data->commit();
    }
    model.commit();
    return {encoded.nodes, payloads.size(), encoded.message.sizeBytes() + tensors.externalBytes(),
        data ? dataPath : "", encoded.warnings};
}

} // namespace
} // namespace ckptview::onnx

namespace ckptview {

OnnxBuildResult buildOnnxModel(const OnnxBuildOptions& options)
{
    onnx::requireWritable(options.outputPath, options);
    const auto dataPath = options.outputPath + ".data";
    std::set<TensorId> taken;
    const auto findWeight = onnx::finderOfWeights(options.weights, taken);
    onnx::TensorEncoder tensors(findWeight, "");
    onnx::EncodedModel encoded;
    try {
        const JsonDocument document(locationOf(options.graphPath).open()->whole());
        encoded = onnx::encodeModel(document.root(), tensors);
        if (encoded.message.sizeBytes() >= options.externalFromBytes) {
            tensors = onnx::TensorEncoder(findWeight, fileNameOf(dataPath));
            encoded = onnx::encodeModel(document.root(), tensors);
        }
    } catch (const Error& error) {
        throw error.at(options.graphPath);
    }
    if (options.weights) {
        onnx::checkWeights(*options.weights, taken);
    }
    return onnx::writeModel(encoded, tensors, options, dataPath);
}

} // namespace ckptview
