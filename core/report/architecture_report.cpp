#include "core/report/architecture_report.h"

#include "core/io/text.h"

#include <fmt/format.h>

#include <string>
#include <utility>

namespace ckptview {

namespace {

/// The class spells the family as people write it: "GPT2" in GPT2LMHeadModel, for "gpt2".
std::string familyTitle(const Architecture& architecture)
{
    auto letters = lowered(architecture.family);
    std::erase_if(letters, [](char c) { return c == '_' || c == '-'; });
    return lowered(architecture.className).starts_with(letters)
        ? architecture.className.substr(0, letters.size())
        : architecture.family;
}

} // namespace

std::vector<Fact> architectureFacts(const Architecture& architecture)
{
    const auto& of = architecture;
    std::vector<Fact> facts{{"Family", familyTitle(of), of.className}};
    const auto add = [&](const char* label, Architecture::Figure figure, std::string detail) {
        if (figure) {
            facts.push_back({label, withCommas(*figure), std::move(detail)});
        }
    };
    add("Layers", of.layers,
        of.decoderLayers      ? fmt::format("and {} to decode", withCommas(*of.decoderLayers))
            : of.isOfTextPart ? "of the text model"
                              : "");
    add("Hidden", of.hidden, of.feedForward ? "MLP " + withCommas(*of.feedForward) : "");
    add("Heads", of.heads,
        of.kvHeads && of.kvHeads != of.heads ? withCommas(*of.kvHeads) + " for keys, values" : "");
    add("Experts", of.experts, of.chosenExperts ? withCommas(*of.chosenExperts) + " a token" : "");
    if (of.activeParameters) {
        facts.push_back({"Active", humanCount(*of.activeParameters), "parameters a token"});
    }
    add("Vocabulary", of.vocabulary,
        of.isHeadTied == true && of.kvCacheBytesPerToken ? "tied to the output" : "");
    add("Context", of.context, "tokens");
    add("Image size", of.imageSize, of.patchSize ? "in patches of " + withCommas(*of.patchSize) : "");
    add("Classes", of.classes, "");
    if (const auto bytes = of.kvCacheBytesPerToken) {
        facts.push_back({"KV cache a token", humanBytes(*bytes),
            of.context ? humanBytes(*bytes * *of.context) + " at full context" : "at 2 bytes a value"});
    }
    return facts;
}

Table architectureTable(const Survey& survey)
{
    std::vector<Datum::List> rows;
    if (const auto of = architectureOf(survey)) {
        rows.push_back({of->family, of->layers, of->hidden, of->heads, of->kvHeads, of->vocabulary,
            of->context, of->experts, of->activeParameters, of->kvCacheBytesPerToken});
    }
    return tableOf("architecture", "Architecture",
        {{"family", "Family"}, {"layers", "Layers", Unit::Count}, {"hidden", "Hidden", Unit::Count},
            {"heads", "Heads", Unit::Count}, {"kv_heads", "KV heads", Unit::Count},
            {"vocabulary", "Vocabulary", Unit::Count}, {"context", "Context", Unit::Count},
            {"experts", "Experts", Unit::Count}, {"active_parameters", "Active parameters", Unit::Count},
            {"kv_cache_bytes_per_token", "KV cache a token", Unit::Bytes}},
        std::move(rows));
}

} // namespace ckptview
