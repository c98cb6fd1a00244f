#include "core/analysis/adapter_merge.h"

#include "core/analysis/base_names.h"
#include "core/conventions/adapters.h"
#include "core/conventions/layer_kinds.h"
#include "core/conventions/quantizers.h"
#include "core/conventions/words.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"
#include "core/weights/decoded_view.h"
#include "core/weights/view_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

constexpr std::string_view kAdapterPartKey = "merged adapter";
const std::string& familyOf(const Survey& survey)
{
    return survey.checkpoint->config()["model_type"].text();
}

Shape withoutTrailingOnes(Shape shape)
{
    while (shape.size() > 2 && shape.back() == 1) {
        shape.pop_back();
    }
    return shape;
}

class Merger {
public:
    Merger(const Survey& base, const Adapter& adapter)
        : m_base(base)
        , m_adapter(adapter)
        , m_config(adapter.checkpoint->config("adapter_config"))
        , m_names(base)
        , m_builder(base.checkpoint)
        , m_head(headOfFamily(familyOf(base)))
        , m_embedding(tokenEmbeddingOf(base))
        , m_tiedWeight(tiesHead(base) ? arrayIn(base.checkpoint, m_embedding) : nullptr)
    {
    }

    /// Throws FormatError with what does not fit.
    CheckpointPtr run(const std::string& path)
    {
        for (const auto& tensor : m_adapter.whole) {
            takeWhole(tensor);
        }
        auto layers = m_adapter.layers;
        std::ranges::stable_partition(layers, [&](const AdapterLayer& layer) {
            const auto& file = *m_adapter.checkpoint;
            return layer.experts == 0 || file.array(layer.up).shape[0] != file.array(layer.down).shape[1];
        });
        for (const auto& layer : layers) {
            throwIfCancelled();
            layer.experts > 0 ? mergeExperts(layer) : merge(layer);
        }
        keepTiedHead();
        requireOneVocabulary();
        const auto& file = *m_base.checkpoint;
        for (const auto& [id, change] : m_changed) {
            m_builder.replace({id}, file.tensors[id].path, file.tensors[id].keyStart, *change.array);
        }
        if (const auto outside = std::ranges::count_if(
                m_changed, [&](const auto& each) { return m_base.nameOf(each.first) == nullptr; });
            outside > 0) {
            warn(fmt::format("The adapter also changes {} of another network than {}.",
                counted(static_cast<std::uint64_t>(outside), "tensor"), m_base.model().path));
        }
        const auto& sibling = file.tensors[m_base.model().tensors.front()];
        for (const auto& [name, change] : m_added) {
            m_builder.replace({}, sibling.path.substr(0, sibling.keyStart) + m_base.model().prefix + name,
                sibling.keyStart, *change.array);
        }
        addFiles();
        m_builder.view().path = path;
        return m_builder.finish();
    }

private:
    struct Change {
        ArrayPtr array;
        /// The adapter's name for it, once factors are merged in.
        std::string mergedAs;
    };

    /// Null if the base has no such tensor. A tied head that is not stored starts as the embedding.
    Change* find(const std::string& name)
    {
        if (const auto id = m_names.find(name); id != kNoTensor) {
            return &m_changed.try_emplace(id, Change{arrayIn(m_base.checkpoint, id)}).first->second;
        }
        if (name == m_head && m_tiedWeight) {
            m_added.try_emplace(name, Change{m_tiedWeight});
        }
        // BERT and its kin tie "X.decoder.bias" to "X.bias" along with the weight.
        if (name == headBias() && name.ends_with(".decoder.bias") && m_tiedWeight) {
            const auto id = m_names.find(std::string(beforeLast(beforeLast(name, '.'), '.')) + ".bias");
            if (id != kNoTensor) {
                m_added.try_emplace(
                    name, m_changed.contains(id) ? m_changed[id] : Change{arrayIn(m_base.checkpoint, id)});
            }
        }
        const auto added = m_added.find(name);
        return added == m_added.end() ? nullptr : &added->second;
    }

    std::string headBias() const { return std::string(beforeLast(m_head, '.')) + ".bias"; }

    bool isSavedModule(const std::string& name) const
    {
        return std::ranges::any_of(m_config["modules_to_save"].list(),
            [&](Value module) { return contains(name, module.text() + "."); });
    }

    void takeWhole(const WholeTensor& tensor)
    {
        const auto array = arrayIn(m_adapter.checkpoint, tensor.id);
        auto* change = find(tensor.name);
        if (change == nullptr && !isSavedModule(tensor.name)) {
            throw FormatError(fmt::format("the base has no {}", tensor.name));
        }
        if (change == nullptr) {
            change = &m_added[tensor.name];
            warn(fmt::format("The adapter adds {}, which the base does not have.", tensor.name));
        } else if (const auto& shape = change->array->shape; shape != array->shape) {
            // Tokens and classes may be added, which changes only the first axis.
            const bool isResizable = isSavedModule(tensor.name) || namesAnEmbedding(tensor.name)
                || contains(tensor.name, "lm_head") || tensor.name == m_head;
            if (!isResizable || shape.empty() || array->shape.empty()
                || !std::ranges::equal(std::span(shape).subspan(1), std::span(array->shape).subspan(1))) {
                throw FormatError(fmt::format("its {} is {}, and the base's is {}", tensor.name,
                    shapeText(array->shape), shapeText(shape)));
            }
            warn(fmt::format("The adapter resizes {} from {} to {}.", tensor.name, shapeText(shape),
                shapeText(array->shape)));
        }
        change->array = array;
        // Only a saved module is a copy. Anything else is loaded into the storage that the two share.
        if (m_tiedWeight && m_names.find(tensor.name) == m_embedding && !isSavedModule(tensor.name)) {
            m_tiedWeight = array;
        }
    }

    /// Whether the base's weight is [in, out].
    bool isTransposed(const AdapterLayer& layer, const Shape& shape) const
    {
        auto plain = m_adapter.checkpoint->array(layer.down).shape;
        plain[0] = m_adapter.checkpoint->array(layer.up).shape[0];
        plain = withoutTrailingOnes(plain);
        const Shape swapped(plain.rbegin(), plain.rend());
        // peft keeps one flag for all layers, which is wrong for some where both kinds are adapted, and
        // for all where it saw them quantized. So the family decides, if it has such layers.
        const auto& family = familyOf(m_base);
        const bool isConv1D = isConv1DWeight(family, "c_attn.weight")
            ? isConv1DWeight(family, layer.name + ".weight")
            : m_config["fan_in_fan_out"].isTrue();
        const bool isDue = plain.size() == 2 && (layer.isEmbedding || isConv1D);
        if (isDue && shape == swapped) {
            return true;
        }
        if (layer.isEmbedding || withoutTrailingOnes(shape) != plain) {
            throw FormatError(fmt::format("it is made for a {}.weight of {}, and the base's is {}",
                layer.name, shapeText(isDue ? swapped : plain), shapeText(shape)));
        }
        return false;
    }

    Change& require(const std::string& name, Change* change) const
    {
        if (change == nullptr) {
            throw FormatError(fmt::format("the base has no {}", name));
        }
        if (!change->mergedAs.empty()) {
            throw FormatError(
                fmt::format("{} and {} would be the same tensor of the base", change->mergedAs, name));
        }
        if (const auto& array = *change->array; !array.shapeKnown || !isFloat(valueTypeOf(array))) {
            throw FormatError(fmt::format("the base's {} has no floating values{}", name,
                array.absence() == nullptr ? "" : ": " + array.absence()->reason));
        }
        change->mergedAs = name;
        return *change;
    }

    /// `sharers` weights take their updates from the tensors `ids`, and count their bytes between them.
    void addTo(Change& change, std::vector<LowRank> updates, std::initializer_list<TensorId> ids,
        std::uint64_t sharers = 1) const
    {
        const auto base = change.array;
        const auto scheme = quantizationOf(*base);
        Encoding encoding{fmt::format("{} + {}", scheme.empty() ? base->dtypeName() : scheme, m_adapter.kind),
            !scheme.empty(), base->encoding ? base->encoding->parts : std::vector{base}};
        for (const auto id : ids) {
            if (id != kNoTensor) {
                encoding.parts.push_back(arrayIn(m_adapter.checkpoint, id));
            }
        }
        auto array = decodedArray(
            base->shape, std::make_shared<MergedMatrix>(base, std::move(updates)), std::move(encoding));
        array.sizeBytes = base->sizeBytes + (array.sizeBytes - base->sizeBytes) / sharers;
        array.declared = base->declared;
        if (base->absence() != nullptr) {
            array.data = base->data;
        }
        change.array = std::make_shared<const Array>(std::move(array));
    }

    void merge(const AdapterLayer& layer)
    {
        auto* found = find(layer.name + ".weight");
        // torch's MultiheadAttention keeps its three projections as one parameter.
        auto& weight =
            require(layer.name + ".weight", found != nullptr ? found : find(layer.name + ".in_proj_weight"));
        const auto update = m_adapter.factorsOf(layer).front();
        addTo(weight, {isTransposed(layer, weight.array->shape) ? update.transposed() : update},
            {layer.down, layer.up, layer.magnitudes});
        if (layer.bias == kNoTensor) {
            return;
        }
        auto& bias = require(layer.name + ".bias", find(layer.name + ".bias"));
        if (bias.array->elements != update.left->rows()) {
            throw FormatError(
                fmt::format("the base's {}.bias is {}", layer.name, shapeText(bias.array->shape)));
        }
        addTo(bias,
            {{constantMatrix(1, 1, 1),
                matrixOf(arrayIn(m_adapter.checkpoint, layer.bias), bias.array->elements), update.scale}},
            {layer.bias});
    }

    /// The base's weights for a parameter of stacked experts: that parameter, or each expert's in turn.
    std::vector<Change*> expertWeights(const AdapterLayer& layer)
    {
        if (auto* stacked = find(layer.name)) {
            return {&require(layer.name, stacked)};
        }
        const auto nameOf = [&](std::uint64_t expert, const std::string& own) {
            return fmt::format("{}.{}.{}.weight", beforeLast(layer.name, '.'), expert, own);
        };
        std::vector<Change*> weights;
        for (const auto& layers : unstackedLayersOf(lastPart(layer.name, '.'))) {
            if (m_names.find(nameOf(0, layers.front())) == kNoTensor) {
                continue;
            }
            if (m_names.find(nameOf(layer.experts, layers.front())) != kNoTensor) {
                throw FormatError(fmt::format(
                    "its {} is for {}, and the base has more", layer.name, counted(layer.experts, "expert")));
            }
            for (std::uint64_t i = 0; i < layer.experts * layers.size(); ++i) {
                const auto name = nameOf(i / layers.size(), layers[i % layers.size()]);
                weights.push_back(&require(name, find(name)));
            }
            return weights;
        }
        throw FormatError(fmt::format("the base has no {}", layer.name));
    }

    /// Which way round peft multiplies an expert's factors depends on the family and on its own version. Only
    /// a parameter that is not square shows it, and it comes first where there is one.
    void mergeExperts(const AdapterLayer& layer)
    {
        const auto weights = expertWeights(layer);
        auto updates = m_adapter.factorsOf(layer);
        const auto shape = weights.front()->array->shape;
        const auto pieces = weights.size() / layer.experts;
        const bool isStacked = weights.front()->mergedAs == layer.name;
        const auto dueFor = [&](std::uint64_t rows, std::uint64_t columns) {
            return isStacked ? Shape{layer.experts, rows, columns}
                             : Shape{rows % pieces == 0 ? rows / pieces : 0, columns};
        };
        const auto out = updates.front().left->rows();
        const auto in = updates.front().right->columns();
        if (out != in) {
            m_areExpertsTransposed = shape == dueFor(in, out);
        } else if (familyOf(m_base) == "gpt_oss") {
            m_areExpertsTransposed = true;
        } else if (!m_areExpertsTransposed) {
            throw FormatError(
                fmt::format("{} is square, and nothing says which way round its update goes", layer.name));
        }
        const bool isTurned = m_areExpertsTransposed.value_or(false);
        for (const auto* weight : weights) {
            if (weight->array->shape != (isTurned ? dueFor(in, out) : dueFor(out, in))) {
                throw FormatError(fmt::format("it is made for a {} of {}, and the base's is {}",
                    weight->mergedAs, shapeText(dueFor(out, in)), shapeText(weight->array->shape)));
            }
        }
        if (isTurned) {
            std::ranges::transform(updates, updates.begin(), &LowRank::transposed);
        }
        for (std::size_t i = 0; i < weights.size(); ++i) {
            addTo(*weights[i],
                isStacked ? updates
                          : std::vector{updates[i / pieces].ofRows(i % pieces * shape[0], shape[0])},
                {layer.down, layer.up}, weights.size());
        }
    }

    /// peft adapts a tied embedding and leaves the head as it was, unless it is told to keep them tied.
    void keepTiedHead()
    {
        const auto stored = m_names.find(m_head);
        const auto& architecture = m_base.checkpoint->config()["architectures"].at(0).text();
        // Few masked models have the usual name, so theirs must be known.
        const bool hasHead = isGenerativeClass(architecture)
            || (architecture.ends_with("ForMaskedLM") && m_head != kUsualHead);
        const bool changesHead = m_added.contains(m_head) || m_changed.contains(stored);
        if (!m_tiedWeight || (!changesHead && !(hasHead && m_changed.contains(m_embedding)))) {
            return;
        }
        auto& change = *find(m_head);
        const auto embedding = m_changed.find(m_embedding);
        if (!changesHead) {
            change.array = m_tiedWeight;
        }
        const bool isPlain = embedding != m_changed.end() && embedding->second.array == m_tiedWeight
            && change.mergedAs.empty() && !isSavedModule(m_head);
        if (isPlain || (m_config["ensure_weight_tying"].isTrue() && embedding != m_changed.end())) {
            change = embedding->second;
            m_added.erase(m_head);
        } else {
            if (m_names.find(headBias()) == kNoTensor) {
                find(headBias());
            }
            warn("The base ties its head to its embedding, and the adapter treats them apart, so here they "
                 "are two weights.");
        }
    }

    /// peft saves only one of the two if only one has factors, and the other's new rows are then lost.
    void requireOneVocabulary()
    {
        const auto& file = *m_base.checkpoint;
        const auto head = m_names.find(m_head);
        if (m_embedding == kNoTensor
            || (head == kNoTensor ? !m_tiedWeight || !m_added.contains(m_head)
                                  : file.array(head).shape != file.array(m_embedding).shape)) {
            return;
        }
        const auto shapeOf = [&](TensorId id) {
            return m_changed.contains(id) ? m_changed[id].array->shape : file.array(id).shape;
        };
        if (const auto shape = head == kNoTensor ? m_added[m_head].array->shape : shapeOf(head);
            shape != shapeOf(m_embedding)) {
            throw FormatError(fmt::format("it resizes only one of {}, then {}, and {}, then {}",
                file.tensors[m_embedding].key(), shapeText(shapeOf(m_embedding)), m_head, shapeText(shape)));
        }
    }

    void warn(std::string sentence) { m_builder.view().warnings.push_back(std::move(sentence)); }

    /// So that the adapter's files are checked, watched for changes and never written over.
    void addFiles()
    {
        const auto& file = *m_adapter.checkpoint;
        auto& view = m_builder.view();
        for (auto part : file.parts) {
            if (part.role == PartRole::Weights
                || (part.role == PartRole::Config && part.key == "adapter_config")) {
                part.name = part.location ? part.location.path : part.name;
                part.key = kAdapterPartKey;
                part.root = kNoValue;
                part.isInTree = false;
                view.addPart(std::move(part));
            }
        }
        std::ranges::copy(file.checksums, std::back_inserter(view.checksums));
        std::ranges::copy(file.imports, std::back_inserter(view.imports));
        for (const auto& [type, message] : file.damage) {
            view.damage.push_back({type, "In the adapter: " + message});
        }
        for (const auto& [type, message] : file.omissions) {
            view.omissions.push_back({type, "In the adapter: " + message});
        }
        if (!m_adapter.assumption.empty()) {
            warn("In the adapter: " + m_adapter.assumption);
        }
        view.decoding.adapter = m_adapter.checkpoint;
        view.decoding.adaptedNetwork = m_base.options.model;
    }

    const Survey& m_base;
    const Adapter& m_adapter;
    Value m_config;
    BaseNames m_names;
    ViewBuilder m_builder;
    std::string m_head;
    TensorId m_embedding;
    /// What a tied head and embedding share; null where they are not tied.
    ArrayPtr m_tiedWeight;
    std::optional<bool> m_areExpertsTransposed;
    std::map<TensorId, Change> m_changed;
    std::map<std::string, Change> m_added;
};

SurveyPtr mergedSurvey(SurveyPtr base, const Adapter& adapter, const std::string& path)
{
    auto options = base->options;
    options.view = View::Decoded;
    if (base->checkpoint != base->decoded || mergedAdapterOf(*base->decoded)) {
        base = surveyOf(storedView(base->decoded), options);
    }
    const auto refusal = [&](const std::string& cause) { return Error(cause).at(adapter.checkpoint->path); };
    if (!adapter.obstacle.empty()) {
        throw refusal("this adapter cannot be merged: " + adapter.obstacle);
    }
    try {
        if (!base->hasModel()) {
            throw FormatError("that holds no model");
        }
        return surveyOf(Merger(*base, adapter).run(path), options);
    } catch (const FormatError& error) {
        throw refusal(fmt::format("this adapter does not fit {}: {}{}", base->checkpoint->path, error.what(),
            adapter.base.empty() ? "" : fmt::format("; it was made for {}", printable(adapter.base))));
    }
}

} // namespace

SurveyPtr withAdapter(const SurveyPtr& base, const CheckpointPtr& adapter)
{
    const auto found = adapterOf(*surveyOf(adapter));
    if (!found) {
        throw Error("this is no adapter: it holds no LoRA's factors").at(adapter->path);
    }
    return mergedSurvey(base, *found, storedView(base->checkpoint)->path);
}

CheckpointPtr mergedAdapterOf(const Checkpoint& checkpoint)
{
    return checkpoint.decoding.adapter;
}

bool isAdapted(const Checkpoint& checkpoint, TensorId id)
{
    // What the adapter holds whole stands in the view without an encoding.
    const auto& array = checkpoint.array(id);
    return array.encoding ? mergedMatrixOf(array) != nullptr
                          : mergedAdapterOf(checkpoint)
            && std::ranges::count(checkpoint.decoding.arrays, &array, &ArrayPtr::get) > 0;
}

bool hasUntiedHead(const Survey& survey)
{
    if (!mergedAdapterOf(*survey.checkpoint) || !tiesHead(survey)) {
        return false;
    }
    const auto head = BaseNames(survey).find(std::string(headOfFamily(familyOf(survey))));
    return head != kNoTensor && isAdapted(*survey.checkpoint, head);
}

std::array<SurveyPtr, 2> sidesToCompare(const SurveyPtr& a, const SurveyPtr& b)
{
    std::array sides{a, b};
    if (a->options.view == View::Stored || b->options.view == View::Stored) {
        return sides;
    }
    const std::array adapters{adapterOf(*a), adapterOf(*b)};
    for (const std::size_t side : {0, 1}) {
        const auto& adapter = adapters.at(side);
        if (adapter && !adapter->holdsBase && !adapters.at(1 - side) && sides.at(1 - side)->hasModel()) {
            sides.at(side) = mergedSurvey(sides.at(1 - side), *adapter, adapter->checkpoint->path);
        }
    }
    return sides;
}

} // namespace ckptview
