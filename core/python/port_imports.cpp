#include "core/python/port_imports.h"

#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/file_system.h"
#include "core/io/output_file.h"
#include "core/io/text.h"
#include "core/python/unified_diff.h"

#include <fmt/format.h>

#include <set>

namespace ckptview {
namespace {

bool isPythonFileName(std::string_view name)
{
    return name.ends_with(".py") || name.ends_with(".pyi") || name.ends_with(".pyw");
}

bool holdsInstalledPackages(const std::string& folder)
{
    return isOneOf(fileNameOf(folder), {"site-packages", "dist-packages"})
        || isFile(joinPath(folder, "pyvenv.cfg")) || isFolder(joinPath(folder, "conda-meta"));
}

class PortPlanner {
public:
    explicit PortPlanner(const PortOptions& options)
        : m_options(&options)
    {
    }

    PortPlan run(const std::string& root)
    {
        if (isFolder(root)) {
            visitFolder(root, "", false);
        } else if (!identityOf(root)) {
            throw Error(root + ": there is no such file or folder");
        } else if (!isExcluded(root, fileNameOf(root))) {
            visitFile(root, fileNameOf(root));
        }
        for (const auto& pattern : m_options->excludes) {
            if (!m_matched.contains(pattern)) {
                m_plan.warnings.push_back(fmt::format("the exclusion \"{}\" matches nothing", pattern));
            }
        }
        return std::move(m_plan);
    }

private:
    bool isExcluded(const std::string& path, const std::string& relative)
    {
        bool excluded = false;
        for (const auto& pattern : m_options->excludes) {
            const auto matches = [](const std::string& glob, const std::string& text) {
                return glob == text || matchesGlob(glob, text);
            };
            auto glob = pattern.substr(0, pattern.find_last_not_of('/') + 1);
            const bool found = contains(glob, "/")
                ? matches(glob.substr(glob.starts_with("./") ? 2 : 0), relative)
                    || (glob.starts_with("**/") && matches(glob.substr(3), relative))
                    || matches(absolutePath(glob), absolutePath(path))
                : matches(glob, fileNameOf(relative));
            if (found) {
                m_matched.insert(pattern);
                excluded = true;
            }
        }
        return excluded;
    }

    // An excluded folder is still walked, so that a pattern for something inside it is seen to match.
    void visitFolder(const std::string& folder, const std::string& relativeFolder, bool folderIsExcluded)
    {
        std::vector<std::string> names;
        try {
            names = listFolder(folder);
        } catch (const Error& error) {
            if (!folderIsExcluded) {
                m_plan.errors.emplace_back(error.what());
            }
        }
        for (const auto& name : names) {
            const auto path = joinPath(folder, name);
            const auto relative = joinPath(relativeFolder, name);
            const bool excluded = isExcluded(path, relative) || folderIsExcluded;
            if (!isFolder(path)) {
                if (!excluded && isPythonFileName(name)) {
                    visitFile(path, relative);
                }
            } else if (!name.starts_with('.') && !isSymbolicLink(path) && !holdsInstalledPackages(path)
                && (!excluded || m_matched.size() < m_options->excludes.size())) {
                visitFolder(path, relative, excluded);
            }
        }
    }

    void visitFile(const std::string& path, const std::string& relative)
    {
        if (isSymbolicLink(path)) {
            m_plan.warnings.push_back(path + ": it is a symbolic link, so it is left as it is");
            return;
        }
        try {
            const auto file = FileSource::open(path);
            const auto source = file->whole();
            ++m_plan.filesRead;
            auto result = rewriteImports(source, m_options->from);
            for (const auto& note : result.notes) {
                m_plan.warnings.push_back(fmt::format("{}:{}: {}", path, note.line, note.message));
            }
            if (auto diff = unifiedDiff(relative, source, result.text); !diff.empty()) {
                m_plan.files.push_back({path, file->identity(), std::move(result.text), std::move(diff)});
            }
        } catch (const FormatError& error) {
            m_plan.warnings.push_back(fmt::format("{}: {}; the file is left as it is", path, error.what()));
        } catch (const Error& error) {
            m_plan.errors.push_back(fmt::format("{}: {}", path, error.what()));
        }
    }

    const PortOptions* m_options;
    std::set<std::string> m_matched;
    PortPlan m_plan;
};

} // namespace

PortPlan planPort(const std::string& root, const PortOptions& options)
{
    return PortPlanner(options).run(root);
}

void writePorted(const PortedFile& file)
{
    if (identityOf(file.path) != file.identity) {
        throw FileChangedError(file.path + ": it changed after it was read, so it is left as it is");
    }
    if (isReadOnly(file.path)) {
        throw Error(ErrorKind::Denied, file.path, "it is read-only, so it is left as it is");
    }
    rewriteFile(file.path, file.text);
}

} // namespace ckptview
