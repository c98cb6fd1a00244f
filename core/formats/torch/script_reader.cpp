#include "core/formats/torch/script_reader.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>
#include <set>

namespace ckptview {
namespace {

constexpr std::string_view kScriptNamespace = "__torch__";

/// What a class's code says of its attributes.
struct ScriptClass {
    using Names = std::set<std::string, std::less<>>;
    bool isModule = false;
    Names parameters;
    /// Early releases did not list them: every other tensor was a buffer.
    std::optional<Names> buffers;

    Declared roleOf(std::string_view name) const
    {
        if (parameters.contains(name)) {
            return Declared::Parameter;
        }
        return !buffers || buffers->contains(name) ? Declared::Buffer : Declared::Nothing;
    }
};

/// The classes of an archive, read from its code a file at a time.
class ScriptClasses {
public:
    ScriptClasses(const TorchArchive& archive, Checkpoint& checkpoint)
        : m_archive(archive)
        , m_checkpoint(checkpoint)
    {
    }

    /// Null for a class whose code is not there.
    const ScriptClass* find(const std::string& className)
    {
        if (const std::string module(beforeLast(className, '.')); m_modulesRead.insert(module).second) {
            auto file = module;
            std::ranges::replace(file, '.', '/');
            try {
                const auto code = m_archive.require("code/" + file + ".py")->whole();
                m_checkpoint.values.chargeText(code.size());
                parse(module, code);
            } catch (const FormatError&) {
                addWarning(m_checkpoint,
                    "Some of the TorchScript code is lost, so parameters are told from buffers by name.");
            }
        }
        const auto found = m_classes.find(className);
        return found == m_classes.end() ? nullptr : &found->second;
    }

private:
    // class Linear(Module):
    //   __parameters__ = ["weight", "bias", ]
    void parse(const std::string& module, std::string_view code)
    {
        ScriptClass* current = nullptr;
        while (!code.empty()) {
            const auto line = code.substr(0, code.find('\n'));
            code.remove_prefix(std::min(code.size(), line.size() + 1));
            if (line.starts_with("class ")) {
                const auto name = fmt::format("{}.{}", module, line.substr(6, line.find_first_of("(:") - 6));
                m_checkpoint.values.chargeText(sizeof(ScriptClass) + name.size());
                current = &m_classes[name];
                current->isModule = contains(line, "(Module)");
            } else if (current != nullptr && line.starts_with("  __parameters__ =")) {
                current->parameters = quotedNames(line);
            } else if (current != nullptr && line.starts_with("  __buffers__ =")) {
                current->buffers = quotedNames(line);
            }
        }
    }

    ScriptClass::Names quotedNames(std::string_view line)
    {
        m_checkpoint.values.chargeText(16 * line.size());
        ScriptClass::Names names;
        const auto parts = split(line, '"');
        for (std::size_t i = 1; i < parts.size(); i += 2) {
            names.emplace(parts[i]);
        }
        return names;
    }

    const TorchArchive& m_archive;
    Checkpoint& m_checkpoint;
    std::set<std::string> m_modulesRead;
    std::map<std::string, ScriptClass> m_classes;
};

/// Gathers a tree of modules into one dict, as state_dict() would.
class ScriptFlattener {
public:
    ScriptFlattener(const TorchArchive& archive, Checkpoint& checkpoint)
        : m_classes(archive, checkpoint)
        , m_values(checkpoint.values)
        , m_dict(m_values.addDict())
        , m_mostSteps(100'000 + 8 * m_values.addedCount())
    {
    }

    ValueId dict() const { return m_dict; }
    bool foundParameters() const { return m_foundParameters; }

    void addObject(Value object, const std::string& name, std::uint64_t depth)
    {
        limits::require(depth, limits::kNesting, "the nesting of modules");
        m_values.chargeText(name.size());
        const auto state = object.part(State);
        const bool isNative = object.className().starts_with("__torch__.torch.classes.");
        const auto* type = isNative ? nullptr : m_classes.find(object.className());
        if (!state.is(Kind::Dict) || (type != nullptr && !type->isModule)) {
            addPacked(object, name, isNative);
            return;
        }
        limits::require(m_steps += state.size(), m_mostSteps, "the number of paths through shared modules");
        const auto prefix = name.empty() ? name : name + ".";
        const auto attributes = state.members();
        for (const auto role : {Declared::Parameter, Declared::Buffer}) {
            for (const auto& [key, value] : attributes) {
                if (value.array() == nullptr
                    || (type != nullptr ? type->roleOf(key) : Declared::Buffer) != role) {
                    continue;
                }
                m_values.array(value.id()).declared = type != nullptr ? role : Declared::Nothing;
                m_values.put(m_dict, prefix + key, value.id());
                m_foundParameters = m_foundParameters || role == Declared::Parameter;
            }
        }
        for (const auto& [key, value] : attributes) {
            if (value.className().starts_with(kScriptNamespace)) {
                addObject(value, prefix + key, depth + 1);
            }
        }
    }

private:
    /// Quantized layers pack their weights into a state of their own making.
    void addPacked(Value object, const std::string& name, bool isNative)
    {
        const auto state = object.part(State);
        if (isNative || !state.is(Kind::Tuple)) {
            if (state) {
                m_values.put(m_dict, name.empty() ? "state" : name, state.id());
            }
            return;
        }
        // A convolution's ten settings come first.
        const bool isConvolution = contains(object.className(), ".quantized.")
            && lastPart(object.className(), '.').starts_with("Conv");
        limits::require(m_steps += state.size(), m_mostSteps, "the number of paths through shared modules");
        for (std::size_t i = 0; i < state.size(); ++i) {
            if (state.at(i).array() != nullptr || !state.at(i).items().empty()) {
                const auto key = isConvolution && i == 10 ? "weight"
                    : isConvolution && i == 11            ? "bias"
                                                          : std::to_string(i);
                m_values.put(m_dict, name.empty() ? key : fmt::format("{}.{}", name, key), state.at(i).id());
            }
        }
    }

    ScriptClasses m_classes;
    Values& m_values;
    ValueId m_dict;
    std::uint64_t m_steps = 0;
    std::uint64_t m_mostSteps;
    bool m_foundParameters = false;
};

} // namespace

bool isTorchScript(const ZipIndex& zip)
{
    const auto code = torchArchiveOf(zip).folder + "code/";
    return isTorchZip(zip) && std::ranges::any_of(zip.entries(), [&](const ZipEntry& entry) {
        return entry.name.starts_with(code);
    });
}

Parsed readTorchScript(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint)
{
    const auto archive = torchArchiveOf(zip);
    auto& values = checkpoint.values;
    const auto module = values[archive.unpickle(input, checkpoint, "data.pkl", "data/")];
    if (!module.is(Kind::Object)) {
        throw FormatError("the TorchScript archive's data.pkl holds no module");
    }
    ScriptFlattener flattener(archive, checkpoint);
    flattener.addObject(module, {}, 0);
    try {
        const auto constants =
            values[archive.unpickle(input, checkpoint, "constants.pkl", "constants/")].list();
        for (std::size_t i = 0; i < constants.size(); ++i) {
            if (constants[i].array() != nullptr && flattener.foundParameters()) {
                values.array(constants[i].id()).declared = Declared::Buffer;
            }
            values.put(flattener.dict(), fmt::format("CONSTANTS.c{}", i), constants[i].id());
        }
    } catch (const FormatError&) {
        checkpoint.damage.push_back({Damage::Type::Unreadable,
            "constants.pkl is lost or damaged, so any constants of the code are left out."});
    }
    values.items(module.id())[StandsFor] = flattener.dict();
    // These classes come from the archive's own code; Python imports none of them.
    std::erase_if(checkpoint.imports,
        [](const Import& each) { return each.module.substr(0, each.module.find('.')) == kScriptNamespace; });
    return {module.id()};
}

} // namespace ckptview
