#include "core/analysis/compare/gguf_source.h"

#include "core/conventions/gguf.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <utility>

namespace ckptview {

namespace {

/// Rows that are stored as 0, h, 1, h + 1, ... in each head of 2h rows, in their first order.
class PartedHeads final : public ByteSource {
public:
    PartedHeads(SourcePtr stored, std::uint64_t rows, std::uint64_t heads)
        : m_stored(std::move(stored))
        , m_rowBytes(m_stored->size() / rows)
        , m_half(rows / heads / 2)
    {
    }

    std::uint64_t size() const override { return m_stored->size(); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        while (!out.empty()) {
            const auto row = offset / m_rowBytes;
            const auto inHead = row % (2 * m_half);
            const auto storedRow = row - inHead + 2 * (inHead % m_half) + inHead / m_half;
            const auto length = std::min<std::uint64_t>(out.size(), m_rowBytes - offset % m_rowBytes);
            m_stored->read(storedRow * m_rowBytes + offset % m_rowBytes, out.first(length));
            out = out.subspan(length);
            offset += length;
        }
    }

    SourcePtr m_stored;
    std::uint64_t m_rowBytes;
    std::uint64_t m_half;
};

ArrayPtr withHeadsParted(const Array& array, std::int64_t heads)
{
    const auto* view = array.strided();
    if (view == nullptr || array.elements == 0) {
        return nullptr;
    }
    const auto rows = array.shape.empty() ? 1 : array.shape.front();
    auto parted = std::make_shared<Array>(array);
    if (heads <= 0 || rows % (2 * static_cast<std::uint64_t>(heads)) != 0
        || array.elements / rows % infoOf(array.dtype).blockSize != 0) {
        parted->data = AbsentData{Absence::Unsupported,
            "its rows are reordered by head, and the file gives no number of heads that fits them"};
    } else {
        parted->data =
            StridedData{.source = std::make_shared<PartedHeads>(
                            sliceOf(view->source, view->offsetBytes, array.sizeBytes), rows, heads),
                .bigEndian = view->bigEndian};
    }
    return parted;
}

ArrayPtr expertOf(const Array& stack, std::uint64_t expert)
{
    auto array = std::make_shared<Array>(describedArray(stack.dtype, {stack.shape[1], stack.shape[2]}));
    array->data = stack.data;
    if (auto* view = std::get_if<StridedData>(&array->data)) {
        view->offsetBytes += expert * array->sizeBytes;
    }
    return array;
}

/// Gives a GGUF file's tensors the names that its source has for them.
class GgufRenamer {
public:
    GgufRenamer(const Survey& gguf, const ComparedModel& source, std::string prefix, const GgufFamily& family)
        : m_checkpoint(*gguf.checkpoint)
        , m_sourceNames(source.names.begin(), source.names.end())
        , m_prefix(std::move(prefix))
        , m_family(family)
    {
        const auto& model = gguf.model();
        for (std::size_t i = 0; i < model.names.size(); ++i) {
            if (model.names[i] == "rope_freqs.weight") {
                notes.emplace_back(
                    "rope_freqs.weight is left out: the converter computes it from the config.");
            } else {
                add(model.names[i], model.tensors[i]);
            }
        }
        if (m_reorders) {
            notes.emplace_back(
                "The rows of q and k, which the converter reorders, are compared in their first order.");
        }
    }

    ComparedModel result;
    std::vector<std::string> notes;

private:
    void put(std::string name, TensorId id, ArrayPtr view = nullptr)
    {
        result.names.push_back(std::move(name));
        result.tensors.push_back(id);
        result.views.push_back(std::move(view));
    }

    void add(const std::string& name, TensorId id)
    {
        const auto parts = split(name, '.');
        const bool isInBlock = parts.size() == 4 && parts.front() == "blk";
        const auto own = isInBlock ? parts[2] : parts.size() == 2 ? parts[0] : "";
        const auto lead = own == "output" ? ""
            : isInBlock                   ? fmt::format("{}layers.{}.", m_prefix, parts[1])
                                          : m_prefix;
        const auto& array = m_checkpoint.array(id);
        std::optional<std::string> chosen;
        for (const auto& [module, theirs] : kGgufModules) {
            if (module != own) {
                continue;
            }
            const auto candidate = fmt::format("{}{}.{}", lead, theirs, parts.back());
            if (contains(theirs, "#")) {
                if (addExperts(candidate, id, array)) {
                    return;
                }
            } else if (!chosen || m_sourceNames.contains(candidate)) {
                chosen = candidate;
            }
        }
        const bool isReordered = m_family.interleavesHeads && isOneOf(own, {"attn_q", "attn_k"});
        m_reorders = m_reorders || isReordered;
        put(chosen.value_or(name), id, isReordered ? withHeadsParted(array, headsOf(own)) : nullptr);
    }

    bool addExperts(const std::string& pattern, TensorId id, const Array& stack)
    {
        const auto nameOfExpert = [&](std::uint64_t expert) {
            return std::string(pattern).replace(pattern.rfind('#'), 1, std::to_string(expert));
        };
        if (stack.shape.size() != 3 || stack.elements == 0 || stack.shape[0] > m_sourceNames.size()
            || result.names.size() > 2 * m_sourceNames.size() || !m_sourceNames.contains(nameOfExpert(0))) {
            return false;
        }
        for (std::uint64_t expert = 0; expert < stack.shape[0]; ++expert) {
            put(nameOfExpert(expert), id, expertOf(stack, expert));
        }
        return true;
    }

    std::int64_t headsOf(std::string_view module) const
    {
        const auto count = [&](std::string_view key) {
            return m_checkpoint.metadataValue(fmt::format("{}.attention.{}", m_family.name, key));
        };
        const auto heads = module == "attn_k" && !count("head_count_kv").isBlank() ? count("head_count_kv")
                                                                                   : count("head_count");
        return heads.get<std::int64_t>() == nullptr ? 0 : *heads.get<std::int64_t>();
    }

    const Checkpoint& m_checkpoint;
    std::unordered_set<std::string_view> m_sourceNames;
    std::string m_prefix;
    const GgufFamily& m_family;
    bool m_reorders = false;
};

bool hasTensorCalled(const ComparedModel& model, std::string_view name)
{
    return std::ranges::find(model.names, name) != model.names.end();
}

/// Either side may leave out a head that is the embedding. Its embedding then stands in.
void addTiedHead(ComparedModel& model, const std::string& embedding, std::vector<std::string>& notes)
{
    const auto found = std::ranges::find(model.names, embedding);
    if (found != model.names.end()) {
        model.tensors.push_back(model.tensors[static_cast<std::size_t>(found - model.names.begin())]);
        model.names.emplace_back("lm_head.weight");
        notes.emplace_back("One side ties its output layer to its embedding, which is compared with the "
                           "other's output layer.");
    }
}

void undoConversion(const Survey& gguf, const Survey& other, ComparedModel& converted, ComparedModel& source,
    std::vector<std::string>& notes)
{
    const auto architecture = gguf.checkpoint->metadataValue("general.architecture").text();
    const auto* family = std::ranges::find(kGgufFamilies, architecture, &GgufFamily::name);
    const auto isInBlock = [](const std::string& name) { return name.starts_with("blk."); };
    if (std::ranges::none_of(converted.names, isInBlock) || std::ranges::any_of(source.names, isInBlock)) {
        return;
    }
    const auto layer = std::ranges::find_if(source.names,
        [](const std::string& name) { return name.ends_with("layers.0.self_attn.o_proj.weight"); });
    if (family == kGgufFamilies.end() || layer == source.names.end()) {
        notes.push_back(family == kGgufFamilies.end()
                ? fmt::format("It is not known here how a model is converted to GGUF's architecture \"{}\", "
                              "which may change "
                              "the order and the values of its tensors; so they are not paired with those of "
                              "a source.",
                      architecture)
                : "The GGUF file's tensors are not paired with the other's, which are not named as in "
                  "transformers.");
        return;
    }
    const auto prefix = layer->substr(0, layer->rfind("layers.0."));
    GgufRenamer renamer(gguf, source, prefix, *family);
    converted = std::move(renamer.result);
    notes.push_back(fmt::format(
        "Paired GGUF's names with those of transformers, as the converter does for {}.", architecture));
    notes.insert(notes.end(), renamer.notes.begin(), renamer.notes.end());

    if (source.leaveOut([](const std::string& name) { return name.ends_with("rotary_emb.inv_freq"); })) {
        notes.emplace_back("rotary_emb.inv_freq is left out: the converter drops it.");
    }

    const bool sourceHasHead = hasTensorCalled(source, "lm_head.weight");
    const auto isTied = other.checkpoint->config()["tie_word_embeddings"];
    if (sourceHasHead != hasTensorCalled(converted, "lm_head.weight")
        && (sourceHasHead || !isTied || isTied.isTrue())) {
        addTiedHead(sourceHasHead ? converted : source, prefix + "embed_tokens.weight", notes);
    }
}

} // namespace

bool ComparedModel::leaveOut(bool (*isUnwanted)(const std::string&))
{
    ComparedModel kept;
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (!isUnwanted(names[i])) {
            kept.names.push_back(std::move(names[i]));
            kept.tensors.push_back(tensors[i]);
            kept.views.push_back(viewAt(i));
        }
    }
    const bool hadAny = kept.names.size() < names.size();
    *this = std::move(kept);
    return hadAny;
}

std::array<ComparedModel, 2> comparedModels(const Survey& a, const Survey& b, std::vector<std::string>& notes)
{
    std::array models{
        ComparedModel{a.model().names, a.model().tensors}, ComparedModel{b.model().names, b.model().tensors}};
    const auto isConverted = [](const Survey& survey) {
        return survey.checkpoint->format->framework == Framework::Gguf;
    };
    if (isConverted(a) && !isConverted(b)) {
        undoConversion(a, b, models[0], models[1], notes);
    } else if (isConverted(b) && !isConverted(a)) {
        undoConversion(b, a, models[1], models[0], notes);
    }
    return models;
}

} // namespace ckptview
