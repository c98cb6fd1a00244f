#include "core/python/loader_torch_files.h"

#include "core/analysis/imports.h"
#include "core/formats/registry.h"
#include "core/formats/safetensors_reader.h"
#include "core/io/text.h"
#include "core/io/zip_index.h"

namespace ckptview::loader {
namespace {

std::string stemOfFile(const StoredFile& file)
{
    const auto name = fileNameOf(file.path());
    return name.substr(0, name.find('.'));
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
std::string refusalByWeightsOnly(const Checkpoint& checkpoint)
{
    std::vector<std::string> foreign;
    for (const auto& each : checkpoint.imports) {
        if (!isAllowedByWeightsOnly(each)) {
            foreign.push_back(pythonString(each.module + "." + each.name));
        }
    }
    if (!foreign.empty()) {
        return listed(foreign, 2);
    }
    const auto zip =
        checkpoint.format->name == "pytorch" ? ZipIndex::fromDirectory(checkpoint.files().front()) : std::nullopt;
    const auto* pickle = zip ? zip->find(zip->folderHolding("data.pkl").value_or("") + "data.pkl") : nullptr;
    if (pickle == nullptr) {
        return "the format from before PyTorch 1.6";
    }
    return pickle->bytes->head(2) == "\x80\x02" ? "" : "this pickle protocol";
}

/// The step from a container to its member `key`: a subscript, or an attribute.
std::optional<std::string> stepInto(const std::string& expression, Value container, const std::string& key)
{
    if (container.isSequence()) {
        return fmt::format("{}[{}]", expression, key);
    }
    const auto dict = container.is(Kind::Dict) ? container : container.part(DictItems);
    for (std::size_t entry = 0; dict.is(Kind::Dict) && entry < dict.size(); ++entry) {
        if (const auto saved = dict.keyAt(entry);
            saved.label() == key && (saved.integer() || saved.is(Kind::Text))) {
            return fmt::format("{}[{}]", expression, saved.integer() ? key : pythonString(key));
        }
    }
    if (container.is(Kind::Object) && !container.part(StandsFor) && container[key]) {
        return fmt::format("getattr({}, {})", expression, pythonString(key));
    }
    return std::nullopt;
}

/// A key may hold slashes itself, so each step looks for the member that the path starts with.
std::optional<TorchFiles::Reached> descend(TorchFiles::Reached from, std::string_view path)
{
    while (!path.empty()) {
        const auto members = from.value.members();
        const auto member = std::ranges::find_if(members,
            [&](const Member& each) { return path == each.key || path.starts_with(each.key + "/"); });
        auto step =
            member == members.end() ? std::nullopt : stepInto(from.expression, from.value, member->key);
        if (!step) {
            return std::nullopt;
        }
        from = {std::move(*step), member->value};
        path.remove_prefix(std::min(path.size(), member->key.size() + 1));
    }
    return from;
}

bool isJoinedFolder(const Checkpoint& checkpoint)
{
    return isFolder(checkpoint.path) && checkpoint.format->loader != PythonLoader::TorchDistributed
        && checkpoint.files().size() > 1 && checkpoint.root().valueAt(0).meaning().array() == nullptr;
}

} // namespace

bool runsCodeOnLoading(const Checkpoint& checkpoint)
{
    return std::ranges::any_of(
        checkpoint.imports, [](const Import& each) { return judgeImport(each) == ImportVerdict::RunsCode; });
}

TorchFiles::TorchFiles(PythonScript& script, const Survey& survey)
    : m_script(script)
    , m_survey(survey)
    , m_checkpoint(*survey.checkpoint)
    , m_isJoined(isJoinedFolder(m_checkpoint))
{
}

std::optional<TorchFiles::Reached> TorchFiles::reach(std::string_view path)
{
    const std::string key(m_isJoined ? path.substr(0, path.find('/')) : "");
    const auto top = m_isJoined ? m_checkpoint.root()[key] : m_checkpoint.root();
    path.remove_prefix(m_isJoined ? std::min(path.size(), key.size() + 1) : 0);
    if (!top || !descend({"", top}, path)) {
        return std::nullopt;
    }
    if (!m_variables.contains(key)) {
        m_variables[key] = load(key);
    }
    const auto& variable = m_variables[key];
    return variable ? descend({*variable, top}, path) : std::nullopt;
}

std::vector<const StoredFile*> TorchFiles::filesOf(const std::string& key) const
{
    std::vector<const StoredFile*> named;
    std::vector<const StoredFile*> weights;
    for (const auto& file : m_checkpoint.files()) {
        const auto stem = stemOfFile(*file);
        const bool isJson = file->path().ends_with(".json");
        if (m_isJoined && stem == key && !file->path().ends_with(".index.json")) {
            named.push_back(file.get());
        } else if (!isJson && (!m_isJoined || (!m_checkpoint.root()[stem] && stem != "optimizer_state"))) {
            weights.push_back(file.get());
        }
    }
    return named.empty() && (key.empty() || key == "model") ? weights : named;
}

std::optional<std::string> TorchFiles::load(const std::string& key)
{
    if (m_checkpoint.format->loader == PythonLoader::TorchDistributed) {
        return loadDistributed();
    }
    const auto files = filesOf(key);
    if (files.empty() || !isLoadableAsItIs(m_checkpoint)) {
        return key == "optimizer" && files.empty() ? loadFlatOptimizer() : std::nullopt;
    }
    std::vector<std::string> calls;
    for (const auto* file : files) {
        auto call = loadingCall(*file);
        if (!call) {
            return std::nullopt;
        }
        calls.push_back(std::move(*call));
    }
    auto variable = key.empty() ? "checkpoint" : "saved_" + key;
    std::ranges::replace_if(
        variable, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
    for (const auto& call : calls) {
        m_script.line("{} {} {}", variable, &call == &calls.front() ? "=" : "|=", call);
    }
    return variable;
}

std::optional<std::string> TorchFiles::loadingCall(const StoredFile& file)
{
    const auto path = pathLiteral(file.path());
    if (m_isJoined && file.path().ends_with(".json")) {
        m_script.require("import json");
        m_script.require("from pathlib import Path");
        return fmt::format("json.loads(Path({}).read_text())", path);
    }
    if (isSafetensors(file)) {
        m_script.require("from safetensors.torch import load_file");
        return fmt::format("load_file({})", path);
    }
    if (isPlainNpz(m_survey)) {
        m_script.require("import numpy as np");
        return fmt::format("{{name: torch.from_numpy(array) for name, array in np.load({}).items()}}", path);
    }

    // The imports of a folder's files are pooled, and each file must be judged by its own.
    const auto own = m_checkpoint.files().size() == 1 ? m_survey.checkpoint : openCheckpoint(file.path());
    if (own->format->loader != PythonLoader::TorchLoad || !isLoadableAsItIs(*own)) {
        return std::nullopt;
    }
    if (runsCodeOnLoading(*own)) {
        m_script.line("# torch.load would run code from {};", path);
        m_script.line("# `ckptview-cli check` says which. So that file is not given to it.");
        return std::nullopt;
    }
    const auto refusal = refusalByWeightsOnly(*own);
    const bool isRestricted = refusal.empty();
    if (!isRestricted) {
        m_script.line("# weights_only=True refuses {}.", refusal);
        m_script.line("# Without it, a pickle can run code: load only a file that you trust.");
    }
    return fmt::format(
        R"(torch.load({}, map_location="cpu", weights_only={}))", path, isRestricted ? "True" : "False");
}

std::optional<std::string> TorchFiles::loadDistributed()
{
    const auto files = m_checkpoint.files();
    const auto index =
        std::ranges::find_if(files, [](const auto& file) { return file->path().ends_with(".metadata"); });
    if (index == files.end() || !isLoadableAsItIs(m_checkpoint) || runsCodeOnLoading(m_checkpoint)) {
        return std::nullopt;
    }
    m_script.require("import tempfile");
    m_script.require("from torch.distributed.checkpoint.format_utils import dcp_to_torch_save");
    m_script.line("# This joins the shards in one process. It unpickles: load only a folder that you trust.");
    m_script.line(R"(with tempfile.NamedTemporaryFile(dir=".") as joined:)");
    m_script.line("    dcp_to_torch_save({}, joined.name)", pathLiteral(folderOf((*index)->path())));
    m_script.line(R"(    checkpoint = torch.load(joined.name, map_location="cpu", weights_only=False))");
    return "checkpoint";
}

/// LeRobot's: tensors under keys such as "state/0/exp_avg", and the groups in JSON.
std::optional<std::string> TorchFiles::loadFlatOptimizer()
{
    const auto callFor = [&](const std::string& stem) {
        const auto files = filesOf(stem);
        return files.empty() ? std::nullopt : loadingCall(*files.front());
    };
    const auto state = callFor("optimizer_state");
    const auto groups = callFor("optimizer_param_groups");
    if (!state || !groups) {
        return std::nullopt;
    }
    m_script.line(R"(saved_optimizer = {{"state": {{}}, "param_groups": {}}})", *groups);
    m_script.line("for key, tensor in {}.items():", *state);
    m_script.line(R"(    _, index, name = key.split("/"))");
    m_script.line(R"(    saved_optimizer["state"].setdefault(int(index), {{}})[name] = tensor)");
    return "saved_optimizer";
}

} // namespace ckptview::loader
