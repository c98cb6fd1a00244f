#include "core/formats/reader.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptview {

Input Input::nested(SourcePtr inner, std::string innerPath) const
{
    limits::require(depth + 1, limits::kArchiveNesting, "the nesting of archives");
    return {std::move(inner), std::move(innerPath), depth + 1};
}

SourcePtr openPart(Checkpoint& checkpoint, const std::string& path)
{
    for (const auto& file : checkpoint.files) {
        if (file->path() == path) {
            return file;
        }
    }
    return checkpoint.files.emplace_back(FileSource::open(path));
}

SourcePtr openNeighbour(Checkpoint& checkpoint, const Input& input, std::string_view name)
{
    if (input.path.empty()) {
        throw FormatError(fmt::format("{} cannot be reached from inside an archive; unpack it first", name));
    }
    const auto path = pathInside(folderOf(input.path), name);
    if (!identityOf(path)) {
        throw FormatError(fmt::format("the file {} is missing", name));
    }
    try {
        return openPart(checkpoint, path);
    } catch (const Error& error) {
        throw FormatError(fmt::format("{}: {}", name, error.what()));
    }
}

void noteTruncation(
    Checkpoint& checkpoint, std::uint64_t missingBytes, bool isLowerBound, const std::string& partName)
{
    checkpoint.damage.push_back({Damage::Type::Truncated,
        missingBytes == 0 ? "The file is truncated: it ends before its closing records."
                          : fmt::format("The file is truncated: it ends {}{} early.",
                                isLowerBound ? "at least " : "", counted(missingBytes, "byte"))});
    if (!partName.empty()) {
        checkpoint.damage.back().message.insert(0, partName + ": ");
    }
}

void addWarning(Checkpoint& checkpoint, std::string warning)
{
    constexpr std::size_t kMostWarnings = 100;
    auto& warnings = checkpoint.warnings;
    if (warnings.size() >= kMostWarnings) {
        warning = "Further warnings are left out.";
    }
    if (std::ranges::find(warnings, warning) == warnings.end()) {
        warnings.push_back(std::move(warning));
    }
}

void setMetadata(Checkpoint& checkpoint, std::string key, Datum value)
{
    // Duplicates are dropped once, when the checkpoint is finished.
    checkpoint.metadata.emplace_back(std::move(key), std::move(value));
}

} // namespace ckptview
