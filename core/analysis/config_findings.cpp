#include "core/analysis/config_findings.h"

#include "core/analysis/architecture.h"
#include "core/conventions/layer_kinds.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

/// Numbered blocks under one prefix: for each number, the names below it.
using BlockStack = std::map<std::uint64_t, std::set<std::string_view>>;

/// Whether some name in `kinds` is `module` or lies below it.
bool holdsModule(const std::set<std::string_view>& kinds, std::string_view module)
{
    const auto below = std::string(module) + ".";
    const auto found = kinds.lower_bound(below);
    return kinds.contains(module) || (found != kinds.end() && found->starts_with(below));
}

/// Whether `block`, which lacks `kind`, has a module there that `other` has not: a dense layer for experts.
bool hasStandIn(
    const std::set<std::string_view>& block, const std::set<std::string_view>& other, std::string_view kind)
{
    auto parent = beforeLast(kind, '.');
    while (!parent.empty() && !holdsModule(block, parent)) {
        parent = beforeLast(parent, '.');
    }
    const auto prefix = parent.empty() ? "" : std::string(parent) + ".";
    for (auto own = block.lower_bound(prefix); own != block.end() && own->starts_with(prefix); ++own) {
        const auto branch = own->substr(0, own->find('.', prefix.size()));
        // A first block's table of positions is an addition, and replaces nothing.
        if (!holdsModule(other, branch) && !hasWord(branch.substr(prefix.size()), {"relative", "rel"})) {
            return true;
        }
    }
    return false;
}

class ConfigCheck {
public:
    ConfigCheck(const Survey& survey, Architecture architecture)
        : m_survey(survey)
        , m_config(survey.checkpoint->config())
        , m_architecture(std::move(architecture))
    {
        const auto& model = survey.model();
        for (std::size_t index = 0; index < model.tensors.size(); ++index) {
            const std::string_view name = model.names[index];
            if (survey.facts[model.tensors[index]].role != Role::Parameter) {
                continue;
            }
            m_parameters.push_back(model.tensors[index]);
            for (const auto part : split(beforeLast(name, '.'), '.')) {
                if (const auto number = parseUnsigned(part)) {
                    const auto at = static_cast<std::size_t>(part.data() - name.data());
                    m_stacks[name.substr(0, at)][*number].insert(name.substr(at + part.size() + 1));
                    break;
                }
            }
        }
    }

    std::vector<Finding> take()
    {
        checkEmbedding();
        checkHead();
        // Stages of a convolutional model differ by design, and ALBERT's layers share one block.
        if (!hasKey({"depths", "num_hidden_groups", "block_sizes"})) {
            checkDepth();
        }
        return std::move(m_findings);
    }

private:
    bool hasKey(std::initializer_list<std::string_view> keys) const
    {
        return std::ranges::any_of(
            keys, [this](std::string_view key) { return !m_config[key].is(Kind::None); });
    }
    const Shape& shapeOf(TensorId id) const { return m_survey.checkpoint->array(id).shape; }
    void contradict(TensorId id, const std::string& predicate)
    {
        m_findings.push_back(findingAbout(m_survey, FindingCode::ConfigMismatch, id, predicate));
    }

    /// Of several tables, such as an encoder's and a decoder's, one that fits is enough.
    void checkAxis(const std::vector<TensorId>& tables, std::size_t axis, Architecture::Figure expected,
        const char* noun, const char* what)
    {
        if (expected && !tables.empty()
            && std::ranges::none_of(tables, [&](TensorId id) { return shapeOf(id)[axis] == *expected; })) {
            contradict(tables.front(),
                fmt::format("has {}, but config.json gives a {} of {}",
                    counted(shapeOf(tables.front())[axis], noun), what, withCommas(*expected)));
        }
    }

    void checkEmbedding()
    {
        std::vector<TensorId> tables;
        std::vector<TensorId> heads;
        for (const auto id : m_parameters) {
            const auto& name = *m_survey.nameOf(id);
            if (shapeOf(id).size() == 2 && namesTokenTable(name)) {
                tables.push_back(id);
            } else if (shapeOf(id).size() == 2 && name == kUsualHead) {
                heads.push_back(id);
            }
        }
        // A larger model adds rows of its own to its language model's table.
        if (!m_architecture.isOfTextPart && !hasKey({"num_codebooks"})) {
            checkAxis(tables, 0, m_architecture.vocabulary, "row", "vocabulary");
            if (m_findings.empty() && !hasKey({"decoder_vocab_size", "num_pred_heads"})) {
                checkAxis(heads, 0, m_architecture.vocabulary, "row", "vocabulary");
            }
        }
        const auto hidden = m_architecture.hidden;
        std::erase_if(tables, [this](TensorId id) { return !isFloat(m_survey.checkpoint->array(id).dtype); });
        if (!tables.empty()
            && !hasKey({"embedding_size", "word_embed_proj_dim", "input_embedding_size", "d_embed"})) {
            checkAxis(tables, 1, hidden, "column", "width");
        } else if (hidden && !m_stacks.empty() && std::ranges::none_of(m_parameters, [&](TensorId id) {
                       return std::ranges::count(shapeOf(id), *hidden) > 0;
                   })) {
            m_findings.push_back({FindingCode::ConfigMismatch,
                fmt::format(
                    "No weight has an axis of {}, the width that config.json gives.", withCommas(*hidden))});
        }
    }

    void checkHead()
    {
        const auto& name = m_architecture.className;
        const bool isDue = m_architecture.isHeadTied == false && m_architecture.vocabulary
            && (isGenerativeClass(name) || name.ends_with("ForMaskedLM"));
        const auto isHead = [this](TensorId id) {
            const auto& tensor = *m_survey.nameOf(id);
            return shapeOf(id).size() >= 2 && !namesTokenTable(tensor)
                && ((tensor.ends_with(".kernel") ? shapeOf(id).back() : shapeOf(id)[0])
                        == m_architecture.vocabulary
                    || contains(tensor, "lm_head") || tensor.starts_with("embed_out."));
        };
        if (isDue && std::ranges::none_of(m_parameters, isHead)) {
            m_findings.push_back({FindingCode::ConfigMismatch,
                fmt::format(
                    "config.json names {} with an untied head, but the weights have no output head.", name)});
        }
    }

    void checkDepth()
    {
        const auto layers = m_architecture.layers;
        const auto decoderLayers = m_architecture.decoderLayers;
        if (!decoderLayers) {
            checkStacks("", layers);
        } else {
            checkStacks("encoder", layers);
            checkStacks("decoder", decoderLayers);
        }
    }

    /// A model has other numbered modules too, so one stack of the right depth is enough.
    void checkStacks(std::string_view side, Architecture::Figure layers)
    {
        // Layers that predict further tokens are saved after the others.
        const auto spare =
            static_cast<std::uint64_t>(m_config["num_nextn_predict_layers"].integer().value_or(0));
        const std::pair<const std::string_view, BlockStack>* deepest = nullptr;
        bool fits = false;
        for (const auto& stack : m_stacks) {
            if (!layers || (!side.empty() && !hasWord(stack.first, {side}))) {
                continue;
            }
            if (stack.second.size() == *layers || stack.second.size() == *layers + spare) {
                fits = true;
                checkBlocks(stack.first, stack.second);
            }
            deepest = deepest == nullptr || stack.second.size() > deepest->second.size() ? &stack : deepest;
        }
        if (layers && deepest != nullptr && !fits) {
            m_findings.push_back({FindingCode::ConfigMismatch,
                fmt::format("{} has {}, but config.json gives {}.",
                    deepest->first.empty() ? "The model" : beforeLast(deepest->first, '.'),
                    counted(deepest->second.size(), "block"), counted(*layers, "layer"))});
            checkBlocks(deepest->first, deepest->second);
        }
    }

    void checkBlocks(std::string_view prefix, const BlockStack& stack)
    {
        struct Holders {
            std::size_t count = 0;
            const std::set<std::string_view>* example = nullptr;
        };
        std::map<std::string_view, Holders> kinds;
        for (const auto& [number, block] : stack) {
            for (const auto kind : block) {
                auto& holders = kinds[kind];
                holders = {holders.count + 1, &block};
            }
        }
        for (const auto& [kind, holders] : kinds) {
            if (holders.count == stack.size() || holders.count < 2 || 2 * holders.count <= stack.size()) {
                continue;
            }
            std::vector<std::uint64_t> lacking;
            for (const auto& [number, block] : stack) {
                if (!block.contains(kind) && !hasStandIn(block, *holders.example, kind)) {
                    lacking.push_back(number);
                }
            }
            if (lacking.size() == 1 && !isOmittedByDesign(m_architecture.family, lacking.front(), kind)) {
                m_findings.push_back({FindingCode::MissingTensor,
                    fmt::format("{}{}.{} is absent, though {} other blocks have it.", prefix, lacking.front(),
                        kind, withCommas(holders.count))});
            }
        }
    }

    const Survey& m_survey;
    Value m_config;
    Architecture m_architecture;
    std::vector<TensorId> m_parameters;
    std::map<std::string_view, BlockStack> m_stacks;
    std::vector<Finding> m_findings;
};

} // namespace

std::vector<Finding> configFindings(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto& model = survey.model();
    auto architecture = checkpoint.config() ? architectureOf(survey) : std::nullopt;
    // An adapter, a rank, packed weights or a damaged file are not what the config describes.
    const auto isPartial = [&] {
        return !checkpoint.damage.empty() || !survey.whyCountsMislead.empty()
            || survey.checkpoint != survey.decoded || survey.decoded->decoding.isPartial
            || checkpoint.config("adapter_config") || std::ranges::any_of(model.tensors, [&](TensorId id) {
                   return !checkpoint.array(id).shapeKnown || checkpoint.array(id).shape == Shape{0};
               });
    };
    if (!architecture || !survey.hasModel() || countsItsOwnWay(architecture->family) || isPartial()) {
        return {};
    }
    return ConfigCheck(survey, std::move(*architecture)).take();
}

} // namespace ckptview
