#include "core/analysis/adapter.h"

#include "core/analysis/errands.h"
#include "core/analysis/pattern.h"
#include "core/conventions/adapters.h"
#include "core/conventions/terms.h"
#include "core/formats/json.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/numerics/pool.h"
#include "core/numerics/tensor_reader.h"
#include "core/numerics/views.h"
#include "core/weights/view_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

constexpr std::uint64_t kHighestRank = 4096;
constexpr std::uint64_t kMostExperts = 1 << 14;
constexpr std::uint64_t kMostFactorElements = 1 << 28;

/// The options that one network of an adapter was made with.
struct LoraSettings {
    Datum::Map options;
    /// By option, what stands in its place for some layers.
    std::map<std::string_view, std::vector<std::pair<Pattern, Datum>>> patterns;

    const Datum& operator[](std::string_view key) const { return memberOf(options, key); }

    std::optional<double> numberFor(std::string_view key, std::string_view layer) const
    {
        const auto& exceptions = patterns.at(key);
        const auto found =
            std::ranges::find_if(exceptions, [&](const auto& each) { return each.first.isFoundIn(layer); });
        return (found != exceptions.end() ? found->second : (*this)[key]).number();
    }
};

class AdapterReader {
public:
    explicit AdapterReader(const Survey& survey)
        : m_model(survey.model())
        , m_adapter{survey.checkpoint}
        , m_file(*survey.checkpoint)
    {
    }

    std::optional<Adapter> read()
    {
        const auto config = m_file.config("adapter_config");
        const auto& type = config["peft_type"].text();
        sortTensors();
        if (!type.empty() && type != "LORA" && m_method.empty() && isBesideFullWeights()) {
            return std::nullopt;
        }
        if (const auto kind = !type.empty() && type != "LORA" ? adapterKindOf(type) : std::string(m_method);
            !kind.empty()) {
            m_adapter.kind = kind;
            m_adapter.obstacle = fmt::format("adapters of the kind {} are not computed", kind);
            m_adapter.holdsBase = !config && m_hasOwnWeights;
            m_adapter.layers.clear();
        } else if (m_adapter.layers.empty()) {
            return std::nullopt;
        } else {
            readSettings(config);
            std::ranges::for_each(m_adapter.layers, [&](AdapterLayer& layer) { complete(layer); });
            summarise(config);
        }
        m_adapter.base = config["base_model_name_or_path"].text();
        for (const auto& key : entriesOf(Term::BaseModelKey)) {
            if (const auto* name = m_file.metadataValue(key.name).get<std::string>();
                name != nullptr && m_adapter.base.empty()) {
                m_adapter.base = *name;
            }
        }
        return std::move(m_adapter);
    }

private:
    /// A merged model is often saved into its adapter's folder.
    bool isBesideFullWeights() const
    {
        return !m_file.parts.empty() && !contains(m_file.parts.front().name, "adapter");
    }

    void object(std::string clause)
    {
        if (m_adapter.obstacle.empty()) {
            m_adapter.obstacle = std::move(clause);
        }
    }

    /// Whether peft's `target_parameters` names this one.
    bool isTargeted(const std::string& parameter) const
    {
        return std::ranges::any_of(m_file.config("adapter_config")["target_parameters"].list(),
            [&](Value target) { return ("." + parameter).ends_with("." + target.text()); });
    }

    /// peft wraps a module once for each of its stacked parameters, and saves only how deep each wrapper is.
    void nameParameter(AdapterKey& key)
    {
        auto depth = key.depth;
        for (const auto parameter : kStackedParameters) {
            if (auto name = fmt::format("{}.{}", key.layer, parameter);
                key.layer.ends_with("experts") && isTargeted(name) && depth-- == 0) {
                key.layer = std::move(name);
                m_layers[key.layer].experts = 1;
                return;
            }
        }
    }

    void place(AdapterKey key, TensorId id)
    {
        using enum AdapterPart;
        nameParameter(key);
        auto& layer = m_layers[key.layer];
        auto& slot = key.part == Down || key.part == EmbeddingDown ? layer.down
            : key.part == Up || key.part == EmbeddingUp            ? layer.up
            : key.part == Bias                                     ? layer.bias
            : key.part == Magnitudes                               ? layer.magnitudes
                                                                   : layer.alphaTensor;
        if (std::exchange(slot, id) != kNoTensor) {
            m_clash = fmt::format("it holds several adapters for {}", key.layer);
        }
        layer.name = key.layer;
        layer.isEmbedding = layer.isEmbedding || key.part == EmbeddingDown;
        m_adapterNames.insert(key.adapterName);
        m_scalesByOne = m_scalesByOne || key.scalesByOne;
        m_isKohya = m_isKohya || key.isKohya;
    }

    void sortTensors()
    {
        for (std::size_t i = 0; i < m_model.names.size(); ++i) {
            const auto name = m_model.prefix + m_model.names[i];
            const auto key = adapterKeyOf(name);
            if (key && key->part == AdapterPart::Foreign) {
                m_method = key->method;
            } else if (key) {
                place(*key, m_model.tensors[i]);
            } else if (auto plain = plainNameOf(name); !plain.empty()) {
                m_hasOwnWeights = m_hasOwnWeights || plain.ends_with(".weight");
                m_adapter.whole.push_back({std::move(plain), m_model.tensors[i]});
            }
        }
        for (auto& [name, layer] : m_layers) {
            if (layer.down != kNoTensor || layer.up != kNoTensor || layer.alphaTensor == kNoTensor) {
                m_adapter.layers.push_back(std::move(layer));
            } else {
                m_adapter.whole.push_back({name + ".alpha", layer.alphaTensor});
            }
        }
        std::ranges::sort(m_adapter.layers, naturalLess, &AdapterLayer::name);
    }

    void readSettings(Value config)
    {
        if (const auto options = config.toDatum();
            config.is(Kind::Dict) && options.get<Datum::Map>() != nullptr) {
            m_settings[""].options = *options.get<Datum::Map>();
        }
        try {
            // Diffusers keeps the configs in the metadata, with a network's name before each key.
            if (const auto* text = m_file.metadataValue("lora_adapter_metadata").get<std::string>()) {
                const JsonDocument document(*text);
                for (const auto& [key, value] : document.root().members()) {
                    m_settings[std::string(beforeLast(key, '.'))].options.emplace_back(
                        lastPart(key, '.'), value.toDatum());
                }
            }
            for (auto& [network, settings] : m_settings) {
                object(uncomputedOptionOf(settings.options));
                for (const auto& [option, name] :
                    {std::pair("lora_alpha", "alpha_pattern"), std::pair("r", "rank_pattern")}) {
                    auto& exceptions = settings.patterns[option];
                    const auto* patterns = settings[name].get<Datum::Map>();
                    for (const auto& [key, value] : patterns != nullptr ? *patterns : Datum::Map()) {
                        exceptions.emplace_back(Pattern(fmt::format(R"(^(.*\.)?({})$)", key)), value);
                    }
                }
            }
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw;
            }
            object(fmt::format("its settings cannot be read: {}", error.what()));
            m_settings.clear();
        }

        m_adapterNames.erase("");
        object(m_adapterNames.size() > 1 ? fmt::format("it holds several adapters ({})",
                                               listed({m_adapterNames.begin(), m_adapterNames.end()}))
                                         : m_clash);
    }

    void divideAmongExperts(AdapterLayer& layer, double rank)
    {
        const auto each = rank >= 1 && rank <= kHighestRank ? static_cast<std::uint64_t>(rank) : 0;
        if (each == 0 || layer.rank % each != 0 || layer.rank / each > kMostExperts
            || layer.magnitudes != kNoTensor) {
            object(fmt::format("the factors of {} are not those of experts of rank {}", layer.name, rank));
            return;
        }
        layer.experts = std::exchange(layer.rank, each) / each;
    }

    void applySettings(AdapterLayer& layer)
    {
        const auto network = layer.name.substr(0, layer.name.find('.'));
        const auto found = m_settings.find(m_settings.contains(network) ? network : "");
        if (found != m_settings.end()) {
            const auto& settings = found->second;
            const auto name = isTargeted(layer.weightName())
                ? layer.weightName()
                : layer.name.substr(
                      std::min(layer.name.size(), found->first.empty() ? 0 : network.size() + 1));
            layer.alpha = settings.numberFor("lora_alpha", name);
            if (layer.experts > 0) {
                divideAmongExperts(layer, settings.numberFor("r", name).value_or(0));
            }
            layer.isStabilized = settings["use_rslora"] == Datum(true);
            if (settings["use_dora"] == Datum(true) && layer.magnitudes == kNoTensor) {
                object(fmt::format("{} lacks the magnitudes of a DoRA", layer.name));
            }
        } else if (m_scalesByOne && layer.alphaTensor == kNoTensor) {
            layer.alpha = static_cast<double>(layer.rank);
            m_adapter.assumption =
                "Where it saves no alpha, that is taken to be the rank, as its loaders do.";
        }
        if (!layer.alpha && layer.alphaTensor == kNoTensor) {
            object("its alpha is not known: peft keeps that in adapter_config.json, beside "
                   "adapter_model.safetensors");
        }
    }

    void complete(AdapterLayer& layer)
    {
        throwIfCancelled();
        if (layer.down == kNoTensor || layer.up == kNoTensor) {
            object(fmt::format("{} lacks one of its two factors", layer.name));
            return;
        }
        const auto& down = m_file.array(layer.down);
        const auto& up = m_file.array(layer.up);
        if (down.shape.size() < 2 || up.shape.size() < 2 || down.elements == 0 || up.elements == 0
            || up.shape[1] != down.shape[0] || up.elements != up.shape[0] * up.shape[1]) {
            object(fmt::format("the factors of {}, {} and {}, do not multiply", layer.name,
                shapeText(up.shape), shapeText(down.shape)));
            return;
        }
        layer.rank = down.shape[0];
        applySettings(layer);
        if (layer.rank > kHighestRank || std::max(down.elements, up.elements) > kMostFactorElements) {
            object(fmt::format("the factors of {} are too large", layer.name));
        }
        for (const auto id : {layer.down, layer.up, layer.bias, layer.magnitudes}) {
            if (id == kNoTensor) {
                continue;
            }
            const auto& [path, keyStart, tiedTo, array] = m_file.tensors[id];
            if (!isFloat(valueTypeOf(*array))
                || (id != layer.down && id != layer.up && array->elements != up.shape[0])) {
                object(fmt::format("{} does not go with its layer, being {} {}", path, array->dtypeName(),
                    shapeText(array->shape)));
            }
        }
    }

    void summarise(Value config)
    {
        auto& adapter = m_adapter;
        const auto& layers = adapter.layers;
        adapter.isLora = true;
        adapter.kind =
            std::ranges::any_of(layers, [](const AdapterLayer& each) { return each.magnitudes != kNoTensor; })
            ? "DoRA"
            : std::ranges::any_of(layers, &AdapterLayer::isStabilized) ? "rsLoRA"
                                                                       : "LoRA";
        std::set<std::string> targets;
        std::map<std::uint64_t, std::size_t> ranks;
        std::set<std::string_view> weights;
        for (const auto& tensor : adapter.whole) {
            weights.insert(beforeLast(tensor.name, '.'));
        }
        adapter.holdsBase = !config;
        for (const auto& layer : layers) {
            targets.insert(shortLayerName(layer.name, m_isKohya));
            ++ranks[layer.rank];
            adapter.holdsBase = adapter.holdsBase && weights.contains(layer.name);
        }
        adapter.targets.assign(targets.begin(), targets.end());
        const auto commonest =
            std::ranges::max_element(ranks, {}, [](const auto& each) { return each.second; })->first;
        const auto& usual = *std::ranges::find(layers, commonest, &AdapterLayer::rank);
        if (const auto rank = config["r"].integer(); rank > 0) {
            adapter.rank = static_cast<std::uint64_t>(*rank);
        } else if (commonest > 0) {
            adapter.rank = commonest;
        }
        adapter.alpha = usual.alphaTensor != kNoTensor
            ? readScalar(m_file.array(usual.alphaTensor)).value_or(Datum()).number()
            : config["lora_alpha"].number() ? config["lora_alpha"].number()
                                            : usual.alpha;
    }

    const Network& m_model;
    Adapter m_adapter;
    const Checkpoint& m_file;
    std::map<std::string, AdapterLayer> m_layers;
    /// By network, such as "unet"; peft's are under "".
    std::map<std::string, LoraSettings> m_settings;
    std::set<std::string> m_adapterNames;
    /// The kind of adapter that a tensor which is no LoRA's belongs to.
    std::string_view m_method;
    std::string m_clash;
    bool m_scalesByOne = false;
    bool m_isKohya = false;
    bool m_hasOwnWeights = false;
};

} // namespace

double Adapter::alphaOf(const AdapterLayer& layer) const
{
    const auto value = layer.alphaTensor == kNoTensor
        ? layer.alpha
        : readScalar(checkpoint->array(layer.alphaTensor)).value_or(Datum()).number();
    if (!value || !std::isfinite(*value)) {
        throw FormatError(fmt::format("the alpha of {} is not a number", layer.name));
    }
    return *value;
}

std::vector<LowRank> Adapter::factorsOf(const AdapterLayer& layer) const
{
    const auto depth = layer.rank;
    const double scale = alphaOf(layer)
        / (layer.isStabilized ? std::sqrt(static_cast<double>(depth)) : static_cast<double>(depth));
    const auto down = arrayIn(checkpoint, layer.down);
    const auto up = arrayIn(checkpoint, layer.up);
    const auto in = down->elements / down->shape[0];
    const auto out = up->shape[0];
    if (layer.experts == 0) {
        return {{matrixOf(up, depth), matrixOf(down, in), scale,
            layer.magnitudes == kNoTensor ? nullptr : matrixOf(arrayIn(checkpoint, layer.magnitudes), out)}};
    }
    // A is [experts, r, in], and B is [out, r, experts].
    const auto downs = reshaped(*down, {layer.experts, depth, in});
    const auto ups = reshaped(*up, {out, depth, layer.experts});
    std::vector<LowRank> factors;
    factors.reserve(layer.experts);
    for (std::uint64_t expert = 0; expert < layer.experts; ++expert) {
        factors.push_back(
            {matrixOf(std::make_shared<const Array>(subArray(ups, {0, 0, expert}, {out, depth, 1})), depth),
                matrixOf(std::make_shared<const Array>(subArray(downs, {expert, 0, 0}, {1, depth, in})), in),
                scale});
    }
    return factors;
}

std::optional<Adapter> adapterOf(const Survey& survey)
{
    if (!survey.trace.empty()
        || (!survey.checkpoint->config("adapter_config")
            && std::ranges::none_of(survey.model().names, mayBeOfAdapter))) {
        return std::nullopt;
    }
    return AdapterReader(survey).read();
}

std::vector<AdapterUpdate> updatesOf(const Adapter& adapter)
{
    const auto& file = *adapter.checkpoint;
    std::vector<AdapterUpdate> updates(adapter.obstacle.empty() ? adapter.layers.size() : 0);
    if (const auto* host = updates.empty() ? nullptr : hostOf(file)) {
        // They are of other layers where the user has chosen another network, and the factors are then
        // fetched.
        auto there = host->ask(kAdapterUpdatesErrand, recipeOf(file));
        if (std::ranges::equal(there, adapter.layers, {}, &AdapterUpdate::tensor, &AdapterLayer::up)) {
            return there;
        }
    }
    forEach(updates.size(), [&](std::size_t index) {
        const auto& layer = adapter.layers[index];
        auto& update = updates[index] = {layer.weightName(), layer.up, layer.rank,
            file.array(layer.up).shape[0] * (file.array(layer.down).elements / layer.rank)};
        try {
            update.alpha = adapter.alphaOf(layer);
            double norm = 0;
            for (const auto& factors : adapter.factorsOf(layer)) {
                norm = std::hypot(norm, normOf(factors));
            }
            update.norm = norm;
            update.rms = norm / std::sqrt(static_cast<double>(update.elements));
        } catch (const FormatError& error) {
            update.note = error.what();
        }
    });
    file.verifyUnchanged();
    return updates;
}

} // namespace ckptview
