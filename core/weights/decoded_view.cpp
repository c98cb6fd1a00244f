#include "core/weights/decoded_view.h"

#include "core/conventions/quantizers.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/weights/layer.h"
#include "core/weights/view_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace ckptview {

namespace {

/// The first that recognises a layer has it.
const auto kSchemes = std::to_array<Scheme>(
    {bitsAndBytes4BitScheme(), bitsAndBytesInt8Scheme(), awqScheme(), gptqScheme(), compressedTensorsScheme(),
        gptOssScheme(), torchAoScheme(), mlxScheme(), kerasScheme(), scaledScheme()});

/// The config's `quant_method`, if it is one that we do not decode, whatever its tensors look like.
std::string foreignMethodOf(Value settings)
{
    const auto& method = settings["quant_method"].text();
    return isDecodedMethod(lowered(method)) ? "" : method;
}

bool isWideFloat(const Array& array)
{
    return isFloat(array.dtype) && elementBytes(array.dtype) >= 2;
}

bool isPartOfLayer(const Tensor& tensor)
{
    const auto name = lastPart(tensor.key(), '.');
    return name != "weight" && name != "bias" && name.size() < tensor.key().size() && isQuantizerPart(name);
}

/// Integers or float8 in the shape of a layer's weight.
bool looksLikeCodes(const Array& array)
{
    return array.shape.size() >= 2
        && (isFloat8(array.dtype)
            || (isInteger(array.dtype) && array.dtype != DType::Bool && array.dtype != DType::Int64));
}

/// Gives a quantized Conv1D the shape that it has in the plain model. `data` may be absent.
void transposeBack(Shape& shape, TensorData& data)
{
    if (auto* decoded = std::get_if<DecodedData>(&data)) {
        const auto stored = decoded->decoder->untransposed();
        decoded->decoder = stored
            ? stored
            : transposedMatrix(matrixOf(std::make_shared<Array>(decodedArray(shape, decoded->decoder, {}))));
    }
    std::swap(shape[0], shape[1]);
}

class Dequantizer {
public:
    explicit Dequantizer(const CheckpointPtr& checkpoint)
        : m_stored(checkpoint)
        , m_checkpoint(*checkpoint)
    {
    }

    CheckpointPtr run()
    {
        bool hasStrayPart = false;

        for (TensorId id{}; id < m_checkpoint.tensorCount(); ++id) {
            const auto& tensor = m_checkpoint.tensors[id];

            // Every scheme has a part that passes this, so a plain model costs next to nothing.
            if (!m_stored.isTaken[id] && (!isWideFloat(*tensor.array) || tensor.path.ends_with("absmax"))) {
                recognise(id);
            }
            hasStrayPart = hasStrayPart || isPartOfLayer(tensor);
        }
        if (!m_builder && !m_stored.hasSettings && !hasStrayPart) {
            return m_stored.checkpoint;
        }
        for (TensorId id{}; id < m_checkpoint.tensorCount(); ++id) {
            if (!m_stored.isTaken[id]) {
                placeLeftover(id);
            }
        }
        if (m_undecoded.empty() && !m_builder) {
            if (!m_stored.hasSettings) {
                return m_stored.checkpoint;
            }
            builder().view().omissions.push_back({Omission::Type::Unjoined,
                "The config says that the weights are packed or scaled, but no tensor is in a form that we "
                "know for that; they are taken as plain."});
        }
        reportUndecoded();
        return builder().finish();
    }

private:
    ViewBuilder& builder() { return m_builder ? *m_builder : m_builder.emplace(m_stored.checkpoint); }

    void recognise(TensorId id)
    {
        throwIfCancelled();
        Layer layer(m_stored, id);
        const auto* scheme =
            std::ranges::find_if(kSchemes, [&](const Scheme& each) { return each.recognises(layer); });
        if (scheme == kSchemes.end()) {
            return;
        }
        if (const auto namesake = m_stored.find(layer.path);
            namesake != kNoTensor && std::ranges::count(layer.parts, namesake) == 0) {
            m_undecoded["a weight is stored both packed and plain"].insert(layer.path);
            return;
        }
        add(layer, scheme->decode);
    }

    void add(Layer& layer, MatrixPtr (*decode)(Layer&))
    {
        Encoding encoding{.isQuantized = true};
        std::uint64_t sizeBytes = 0;
        for (const auto id : layer.parts) {
            encoding.parts.push_back(arrayIn(m_stored.checkpoint, id));
            sizeBytes += m_checkpoint.array(id).sizeBytes;
        }
        auto data = dataOf(layer, decode);
        Array array;
        try {
            if (layer.shape && layer.shape->size() == 2 && layer.isAlwaysLinear
                && isConv1DWeight(m_checkpoint.config()["model_type"].text(), layer.path)) {
                transposeBack(*layer.shape, data);
            }
            array = layer.shape ? describedArray(DType::Float32, *layer.shape)
                                : shapelessArray(Absence::Unreadable, {});
            array.data = std::move(data);
        } catch (const FormatError& error) {
            array = shapelessArray(Absence::Unreadable, error.what());
        }
        if (layer.settings["transform_config"].size() > 0) {
            m_undecoded["the config rotates them as the model runs (transform_config), which is not undone"];
        }
        encoding.scheme = layer.scheme;
        array.sizeBytes = sizeBytes;
        if (const auto& codes = *layer.tensor.array; codes.variable) {
            array.variable = codes.variable;
            array.declared = codes.declared;
        }
        array.encoding = std::make_shared<const Encoding>(std::move(encoding));
        if (array.absence() == nullptr && !layer.assumption.empty()
            && m_assumptions.insert(layer.assumption).second) {
            builder().view().warnings.emplace_back(layer.assumption);
        }
        for (const auto id : layer.parts) {
            m_stored.isTaken[id] = true;
        }
        if (array.absence() == nullptr) {
            m_codeTypes.insert(m_checkpoint.array(layer.parts.front()).dtype);
        }
        builder().view().decoding.isPartial = builder().view().decoding.isPartial || !array.shapeKnown;
        builder().replace(layer.parts, layer.path, layer.keyStart, std::move(array), true);
    }

    TensorData dataOf(Layer& layer, MatrixPtr (*decode)(Layer&))
    {
        TensorData data;
        try {
            if (const auto method = foreignMethodOf(layer.settings); !method.empty()) {
                layer.scheme = method;
                throw NotDecoded(methodClause(method));
            }
            data = DecodedData{decode(layer)};
        } catch (const NotDecoded& error) {
            data = AbsentData{Absence::Unsupported, error.what()};
        } catch (const FormatError& error) {
            const bool isElsewhere = error.kind() == ErrorKind::Missing && m_checkpoint.parts.size() == 1
                && contains(m_checkpoint.parts.front().name, "-of-");
            data = isElsewhere
                ? AbsentData{Absence::Unsupported, fmt::format("{} from this shard", error.what())}
                : AbsentData{Absence::Unreadable, error.what()};
        }
        for (const auto id : layer.parts) {
            if (const auto* absence = m_checkpoint.array(id).absence()) {
                return AbsentData{absence->why,
                    fmt::format(
                        "{} (its {})", absence->reason, lastPart(m_checkpoint.tensors[id].key(), '.'))};
            }
        }
        if (const auto* absence = std::get_if<AbsentData>(&data);
            absence != nullptr && absence->why == Absence::Unsupported) {
            m_undecoded[absence->reason].insert(layer.path);
        }
        return data;
    }

    static std::string methodClause(const std::string& method)
    {
        return fmt::format("the quantization method \"{}\" is not decoded", printable(method));
    }

    /// A tensor of a quantized model that no scheme has taken.
    void placeLeftover(TensorId id)
    {
        Layer layer(m_stored, id);
        const auto& array = *layer.tensor.array;
        const auto method = foreignMethodOf(layer.settings);
        const auto* weight = layer.peek("weight");
        const bool isQuantizedModel = layer.settings || !m_codeTypes.empty();
        if (!method.empty()) {
            m_undecoded[methodClause(method)];
        }
        const bool lacksScales = layer.name == "weight" ? layer.settings || m_codeTypes.contains(array.dtype)
                                                        : layer.settings && isFloat8(array.dtype)
                && !isQuantizerPart(layer.name) && !contains(layer.name, "scale");
        if (lacksScales && looksLikeCodes(array)) {
            layer.path = layer.tensor.path;
            layer.take({layer.name});
            layer.scheme = nameOf(array.dtype);
            add(layer, [](Layer& codes) -> MatrixPtr {
                if (isFloat8(codes.tensor.array->dtype) || codes.tensor.array->dtype == DType::Int8) {
                    codes.shape = codes.tensor.array->shape;
                }
                throw FormatError(ErrorKind::Missing, "its scales are missing");
            });
        } else if (!method.empty()) {
            return;
        } else if (isQuantizedModel && isActivationScale(layer.name)) {
            builder().setAside(id);
        } else if (isPartOfLayer(layer.tensor) && weight != nullptr && isWideFloat(*weight)) {
            // The weight is whole without it: a namesake, or a model that was calibrated and not compressed.
            if (layer.settings) {
                builder().setAside(id);
            }
        } else if (isPartOfLayer(layer.tensor)
            || (layer.settings && looksLikeCodes(array) && array.shape.size() == 2)) {
            m_undecoded["some tensors are packed in a layout that is not decoded"].insert(layer.tensor.path);
        }
    }

    void reportUndecoded()
    {
        constexpr std::size_t kMostReasons = 8;
        for (std::size_t reasons = 0; const auto& [reason, paths] : m_undecoded) {
            if (++reasons > kMostReasons) {
                break;
            }
            builder().view().decoding.isPartial = true;
            builder().view().omissions.push_back({Omission::Type::Unjoined,
                fmt::format("Not all weights are decoded: {}{}. The counts and values are not those of the "
                            "whole model.",
                    reason,
                    paths.empty() ? "" : fmt::format(" ({})", listed({paths.begin(), paths.end()}, 1)))});
        }
    }

    StoredTensors m_stored;
    const Checkpoint& m_checkpoint;
    std::optional<ViewBuilder> m_builder;
    std::set<DType> m_codeTypes;
    std::set<std::string_view> m_assumptions;
    /// The paths, by reason.
    std::map<std::string, std::set<std::string>> m_undecoded;
};

} // namespace

CheckpointPtr decodedView(const CheckpointPtr& checkpoint)
{
    // A graph dequantizes by nodes of its own, and GGUF by its dtypes.
    const auto framework = checkpoint->format->framework;
    if (checkpoint->decoding.stored || framework == Framework::Onnx || framework == Framework::Gguf) {
        return checkpoint;
    }
    return Dequantizer(checkpoint).run();
}

std::string_view quantizationOf(const Array& array)
{
    if (array.encoding) {
        return array.encoding->isQuantized ? std::string_view(array.encoding->scheme) : "";
    }
    const auto& info = infoOf(array.dtype);
    return info.blockSize > 1 || info.kind == DTypeKind::Quantized ? info.name : "";
}

} // namespace ckptview
