#include "core/python/loader_torch_files.h"

#include "core/analysis/imports.h"
#include "core/analysis/optimizers.h"
#include "core/formats/compressed_file.h"
#include "core/formats/shard_index.h"
#include "core/formats/zip_formats.h"
#include "core/io/text.h"
#include "core/io/zip_index.h"

namespace ckptview::loader {
namespace {

bool runsCode(const std::vector<Import>& imports)
{
    return std::ranges::any_of(
        imports, [](const Import& each) { return judgeImport(each) == ImportVerdict::RunsCode; });
}

bool isAllowedByWeightsOnly(const Import& import)
{
    return isOneOf(import.module + "." + import.name,
               {"collections.OrderedDict", "collections.Counter", "_codecs.encode", "builtins.set",
                   "builtins.bytearray", "builtins.complex"})
        || (isOneOf(import.module,
                {"torch", "torch._utils", "torch._tensor", "torch.serialization", "torch.storage",
                    "torch.nn.parameter"})
            && judgeImport(import) == ImportVerdict::Data
            && !isOneOf(import.name, {"Generator", "_load_from_bytes"}));
}

/// Why weights_only=True would refuse the file, or "".
std::string refusalByWeightsOnly(const Part& part)
{
    std::vector<std::string> foreign;
    for (const auto& each : part.imports) {
        if (!isAllowedByWeightsOnly(each)) {
            foreign.push_back(pythonString(each.spelling()));
        }
    }
    if (!foreign.empty()) {
        return listed(foreign, 2);
    }
    const auto zip = isZip(*part.file) ? ZipIndex::fromDirectory(part.file) : std::nullopt;
    const auto* pickle = zip ? zip->find(zip->folderHolding("data.pkl").value_or("") + "data.pkl") : nullptr;
    if (pickle == nullptr) {
        return "the format from before PyTorch 1.6";
    }
    return pickle->bytes->head(2) == "\x80\x02" ? "" : "this pickle protocol";
}

} // namespace

bool runsCodeOnLoading(const Checkpoint& checkpoint)
{
    return runsCode(checkpoint.imports);
}

TorchFiles::TorchFiles(PythonScript& script, const Survey& survey)
    : m_script(script)
    , m_survey(survey)
    , m_checkpoint(*survey.checkpoint)
{
}

const TorchFiles::Steps& TorchFiles::stepsInto(Value container)
{
    const auto [found, isNew] = m_steps.try_emplace(container.id());
    auto& steps = found->second;
    if (!isNew) {
        return steps;
    }
    const auto dict = container.is(Kind::Dict) ? container : container.part(DictItems);
    for (std::size_t entry = 0; dict.is(Kind::Dict) && entry < dict.size(); ++entry) {
        if (const auto key = dict.keyAt(entry); key.integer() || key.is(Kind::Text)) {
            steps.try_emplace(key.label(),
                Step{key.integer() ? key.label() : pythonString(key.text()), dict.valueAt(entry)});
        }
    }
    if (container.isSequence() || (container.is(Kind::Object) && !container.part(StandsFor))) {
        for (const auto& [key, member] : container.members()) {
            if (container.isSequence()) {
                steps.try_emplace(key, Step{key, member});
            } else if (!steps.contains(key) && container[key]) {
                steps.try_emplace(key, Step{pythonString(key), member, true});
            }
        }
    }
    return steps;
}

std::optional<TorchFiles::Reached> TorchFiles::descend(Reached from, std::string_view path)
{
    while (!path.empty()) {
        // A key may hold slashes itself, so it can end at any of them.
        const auto& steps = stepsInto(from.value);
        auto end = path.find('/');
        while (end != std::string_view::npos && !steps.contains(path.substr(0, end))) {
            end = path.find('/', end + 1);
        }
        const auto found = steps.find(path.substr(0, end));
        if (found == steps.end()) {
            return std::nullopt;
        }
        const auto& [literal, member, isAttribute] = found->second;
        from = {isAttribute ? fmt::format("getattr({}, {})", from.expression, literal)
                            : fmt::format("{}[{}]", from.expression, literal),
            member};
        path.remove_prefix(std::min(path.size(), found->first.size() + 1));
    }
    return from;
}

std::optional<TorchFiles::Reached> TorchFiles::reach(std::string_view path)
{
    // The key of the part that holds the path. LeRobot's optimizer is two parts with other keys.
    std::string key;
    for (const auto& part : m_checkpoint.parts) {
        const auto own =
            part.key.ends_with("optimizer_state") ? part.key.substr(0, part.key.size() - 6) : part.key;
        for (const auto& each : {part.key, own}) {
            if (part.isInTree && each.size() > key.size() && isWithin(path, each)) {
                key = each;
            }
        }
    }
    const auto top = key.empty() ? m_checkpoint.root() : m_checkpoint.root()[key];
    path.remove_prefix(key.empty() ? 0 : std::min(path.size(), key.size() + 1));
    if (!top || (key.empty() && partsWith(key).empty()) || !descend({"", top}, path)) {
        return std::nullopt;
    }
    if (!m_variables.contains(key)) {
        m_variables[key] = load(key);
    }
    const auto& variable = m_variables[key];
    return variable ? descend({*variable, top}, path) : std::nullopt;
}

std::vector<const Part*> TorchFiles::partsWith(const std::string& key) const
{
    std::vector<const Part*> parts;
    for (const auto& part : m_checkpoint.parts) {
        if (part.key == key && part.file && part.isInTree && !isIndexName(part.name)) {
            parts.push_back(&part);
        }
    }
    return parts;
}

std::optional<std::string> TorchFiles::load(const std::string& key)
{
    auto variable = key.empty() ? "checkpoint" : "saved_" + key;
    std::ranges::replace_if(
        variable, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
    const auto parts = partsWith(key);
    if (!isLoadableAsItIs(m_checkpoint)) {
        return std::nullopt;
    }
    if (parts.empty()) {
        return loadFlatOptimizer(key, variable);
    }
    if (const auto index =
            std::ranges::find_if(parts, [](const Part* part) { return part->name.ends_with(".metadata"); });
        index != parts.end()) {
        return loadDistributed(**index, variable);
    }
    std::vector<std::string> calls;
    for (const auto* part : parts) {
        auto call = loadingCall(*part);
        if (!call) {
            return std::nullopt;
        }
        calls.push_back(std::move(*call));
    }
    for (const auto& call : calls) {
        m_script.line("{} {} {}", variable, &call == &calls.front() ? "=" : "|=", call);
    }
    return variable;
}

std::optional<std::string> TorchFiles::loadingCall(const Part& part)
{
    const auto path = pathLiteral(part.location.path);
    if (part.format == nullptr && part.name.ends_with(".json")) {
        m_script.require("import json");
        m_script.require("from pathlib import Path");
        return fmt::format("json.loads(Path({}).read_text())", path);
    }
    const auto loader = part.format == nullptr ? PythonLoader::None : part.format->loader;
    if (loader == PythonLoader::Safetensors) {
        m_script.require("from safetensors.torch import load_file");
        return fmt::format("load_file({})", path);
    }
    if (isPlainNpz(m_survey)) {
        m_script.require("import numpy as np");
        return fmt::format("{{name: torch.from_numpy(array) for name, array in np.load({}).items()}}", path);
    }
    if (loader != PythonLoader::TorchLoad || isCompressed(*part.file)) {
        return std::nullopt;
    }
    if (runsCode(part.imports)) {
        m_script.line("# torch.load would run code from {};", path);
        m_script.line("# `ckptview-cli check` says which. So that file is not given to it.");
        return std::nullopt;
    }
    const auto refusal = refusalByWeightsOnly(part);
    const bool isRestricted = refusal.empty();
    if (!isRestricted) {
        m_script.line("# weights_only=True refuses {}.", refusal);
        m_script.line("# Without it, a pickle can run code: load only a file that you trust.");
    }
    return fmt::format(
        R"(torch.load({}, map_location="cpu", weights_only={}))", path, isRestricted ? "True" : "False");
}

std::optional<std::string> TorchFiles::loadDistributed(const Part& index, const std::string& variable)
{
    if (runsCode(index.imports)) {
        return std::nullopt;
    }
    m_script.require("import tempfile");
    m_script.require("from torch.distributed.checkpoint.format_utils import dcp_to_torch_save");
    m_script.line("# This joins the shards in one process. It unpickles: load only a folder that you trust.");
    m_script.line(R"(with tempfile.NamedTemporaryFile(dir=".") as joined:)");
    m_script.line("    dcp_to_torch_save({}, joined.name)", pathLiteral(index.location.parent().path));
    // Accelerate's wrapping dict is no part of our paths.
    const auto content = m_checkpoint.values[index.root];
    const bool isWrapped = !index.key.empty() && m_checkpoint.root()[index.key].id() != content.id();
    m_script.line(R"(    {} = torch.load(joined.name, map_location="cpu", weights_only=False){})", variable,
        isWrapped ? "[" + pythonString(content.keyAt(0).text()) + "]" : "");
    return variable;
}

/// LeRobot's: tensors under keys such as "state/0/exp_avg", and the groups in JSON.
std::optional<std::string> TorchFiles::loadFlatOptimizer(const std::string& key, const std::string& variable)
{
    const auto callFor = [&](const std::string& own) {
        const auto parts = partsWith(own);
        return parts.empty() ? std::nullopt : loadingCall(*parts.front());
    };
    const auto state = callFor(key + "_state");
    const auto groups = callFor(key + "_param_groups");
    if (!state || !groups) {
        return std::nullopt;
    }
    m_script.line(R"({} = {{"state": {{}}, "param_groups": {}}})", variable, *groups);
    m_script.line("for key, tensor in {}.items():", *state);
    m_script.line(R"(    _, index, name = key.split("/"))");
    m_script.line(R"(    {}["state"].setdefault(int(index), {{}})[name] = tensor)", variable);
    return variable;
}

} // namespace ckptview::loader
