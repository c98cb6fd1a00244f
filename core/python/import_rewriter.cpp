#include "core/python/import_rewriter.h"

#include "core/io/resources.h"
#include "core/io/text.h"
#include "core/python/python_imports.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace ckptview {
namespace {

/// Holds "torch.nn" for a module under mindtorch, and "-torch.onnx" for one that torch alone has.
bool isInMindTorchList(const std::string& entry)
{
    static const auto kEntries = [] {
        const auto lines = split(resource("mindtorch/modules.txt"), '\n');
        return std::unordered_set<std::string_view>(lines.begin(), lines.end());
    }();
    return kEntries.contains(entry);
}

class ImportRewriter {
public:
    ImportRewriter(std::string_view source, PortSource from)
        : m_source(source)
        , m_isAdapter(from == PortSource::MsAdapter)
    {
    }

    RewrittenImports run()
    {
        for (const auto& statement : findImports(m_source)) {
            if (statement.from) {
                portFrom(statement, *statement.from);
            } else {
                portPlain(statement);
            }
        }
        return {m_leavesFileAlone ? std::string(m_source) : edited(), std::move(m_notes)};
    }

private:
    struct Edit {
        std::size_t offset = 0;
        std::size_t length = 0;
        std::string text;
    };

    bool isPorted(const ImportedName& module) const
    {
        const auto root = module.parts.front().text;
        return m_isAdapter ? root == "msadapter" : isOneOf(root, {"torch", "torchvision", "torchaudio"});
    }

    /// What follows "mindtorch." in the module's new name; nothing for msadapter itself.
    std::string counterpartOf(const ImportedName& module) const
    {
        std::vector<std::string> parts;
        for (std::size_t i = m_isAdapter ? 1 : 0; i < module.parts.size(); ++i) {
            parts.emplace_back(
                parts.empty() && module.parts[i].text == "pytorch" ? "torch" : module.parts[i].text);
        }
        return joined(parts, ".");
    }

    bool hasCounterpart(const ImportedName& module) const
    {
        const auto counterpart = counterpartOf(module);
        return counterpart.empty() || isInMindTorchList(counterpart);
    }

    void replace(const PythonToken& token, std::string text)
    {
        m_edits.push_back({token.offset, token.text.size(), std::move(text)});
    }

    void insert(std::size_t offset, std::string text) { m_edits.push_back({offset, 0, std::move(text)}); }

    void note(const ImportedName& where, const std::string& module, std::string_view outcome)
    {
        m_notes.push_back({pythonLineAt(m_source, where.parts.front().offset),
            fmt::format("MindTorch has no counterpart of {}, {}", module, outcome)});
    }

    void rename(const ImportedName& module)
    {
        const auto& root = module.parts.front();
        replace(root, m_isAdapter ? "mindtorch" : fmt::format("mindtorch.{}", root.text));
        if (m_isAdapter && module.parts.size() > 1 && module.parts[1].text == "pytorch") {
            replace(module.parts[1], "torch");
        }
    }

    void portPlain(const ImportStatement& statement)
    {
        std::vector<std::string_view> adapterNames;
        for (const auto& module : statement.names) {
            if (!isPorted(module)) {
                continue;
            }
            const auto root = module.parts.front().text;
            if (!hasCounterpart(module)) {
                // `import torch.onnx` binds `torch` to the real one, which would undo the other imports.
                m_leavesFileAlone = m_leavesFileAlone || module.alias.empty();
                note(module, module.dotted(),
                    module.alias.empty()
                        ? fmt::format("and this import binds {}, so the whole file is left as it is; "
                                      "remove the import or name it with \"as\"",
                              root)
                        : "so this import is left as it is");
                continue;
            }
            rename(module);
            if (module.alias.empty()) {
                const auto package = m_isAdapter ? "mindtorch" : fmt::format("mindtorch.{}", root);
                insert(module.parts.back().end(),
                    module.parts.size() == 1 ? fmt::format(" as {}", root)
                                             : fmt::format(", {} as {}", package, root));
            }
            if (m_isAdapter && (module.alias.empty() || module.parts.size() == 1)) {
                adapterNames.push_back(module.alias.empty() ? root : module.alias);
            }
        }
        // Code that says `msadapter.pytorch.nn` needs the one attribute whose name has changed.
        adapterNames.erase(std::ranges::unique(adapterNames).begin(), adapterNames.end());
        for (const auto name : adapterNames) {
            insert(statement.end, fmt::format("; {0}.pytorch = {0}.torch", name));
        }
    }

    void portFrom(const ImportStatement& statement, const ImportedName& module)
    {
        if (!isPorted(module)) {
            return;
        }
        if (!hasCounterpart(module)) {
            note(module, module.dotted(), "so this import is left as it is");
            return;
        }
        const auto package = counterpartOf(module);
        std::vector<const ImportedName*> staying;
        const ImportedName* lastMoving = nullptr;
        for (const auto& name : statement.names) {
            const auto text = name.dotted();
            // A star would bind `torch` where msadapter's bound `pytorch`.
            if (package.empty() ? text == "*" : isInMindTorchList(fmt::format("-{}.{}", package, text))) {
                note(name, fmt::format("{}.{}", module.dotted(), text), "so this import is left as it is");
                staying.push_back(&name);
                continue;
            }
            lastMoving = &name;
            if (package.empty() && text == "pytorch") {
                replace(name.parts.front(), name.alias.empty() ? "torch as pytorch" : "torch");
            }
        }
        if (lastMoving != nullptr) {
            rename(module);
            splitOff(statement, module, staying, *lastMoving);
        }
    }

    /// Moves the names that stay with `module` into a statement of their own, on the same line.
    void splitOff(const ImportStatement& statement, const ImportedName& module,
        const std::vector<const ImportedName*>& staying, const ImportedName& lastMoving)
    {
        if (staying.empty()) {
            return;
        }
        std::vector<std::string> names;
        for (const auto* name : staying) {
            names.push_back(name->dotted() + (name->alias.empty() ? "" : fmt::format(" as {}", name->alias)));
            std::ranges::for_each(name->tokens, [this](const auto& token) { erase(token); });
            if (name->commaAfter) {
                erase(*name->commaAfter);
            }
        }
        if (lastMoving.commaAfter && !statement.names.back().commaAfter) {
            erase(*lastMoving.commaAfter);
        }
        insert(statement.end, fmt::format("; from {} import {}", module.dotted(), joined(names, ", ")));
    }

    /// Takes the spaces before the token with it, but no comment or line end.
    void erase(const PythonToken& token)
    {
        const auto start = m_source.find_last_not_of(' ', token.offset - 1) + 1;
        // In `import onnx,nn` the space is all that would part `import` from `nn`.
        const bool partsWords =
            m_source.substr(0, start).ends_with("import") && !m_source.substr(token.end()).starts_with(", ");
        const auto from = partsWords ? token.offset : start;
        m_edits.push_back({from, token.end() - from, ""});
    }

    std::string edited()
    {
        std::ranges::stable_sort(m_edits, {}, &Edit::offset);
        std::string text;
        std::size_t copied = 0;
        for (const auto& edit : m_edits) {
            text.append(m_source.substr(copied, edit.offset - copied)).append(edit.text);
            copied = edit.offset + edit.length;
        }
        return text.append(m_source.substr(copied));
    }

    std::string_view m_source;
    bool m_isAdapter;
    bool m_leavesFileAlone = false;
    std::vector<Edit> m_edits;
    std::vector<ImportNote> m_notes;
};

} // namespace

RewrittenImports rewriteImports(std::string_view source, PortSource from)
{
    // Templates and broken files that have nothing to port are not worth a complaint.
    if (!contains(source, from == PortSource::Torch ? "torch" : "msadapter")) {
        return {std::string(source), {}};
    }
    return ImportRewriter(source, from).run();
}

} // namespace ckptview
