#include "core/formats/reader.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptview {

Input Input::nested(SourcePtr inner, Location innerLocation) const
{
    limits::require(depth + 1, limits::kArchiveNesting, "the nesting of archives");
    return {std::move(inner), std::move(innerLocation), depth + 1};
}

Input openPart(Part& part, unsigned depth)
{
    if (!part.file) {
        part.file = part.location.open();
        part.version = part.file->identity();
    }
    return {part.file, part.location, depth, &part};
}

Input openOwnPart(Part& part)
{
    try {
        return openPart(part);
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw error.at(part.name);
        }
        throw FormatError(error.kind(), fmt::format("{}: {}", part.name, error.what()));
    }
}

Input openNeighbour(Checkpoint& checkpoint, const Input& input, std::string_view name)
{
    if (!input.location) {
        throw FormatError(fmt::format("{} cannot be reached from inside an archive; unpack it first", name));
    }
    auto neighbour =
        input.nested(nullptr, {input.location.store, pathInside(input.location.parent().path, name)});
    try {
        if (input.part == nullptr) {
            neighbour.bytes = neighbour.location.open();
            return neighbour;
        }
        auto partName =
            childPath(beforeLast(input.part->name, '/'), name.substr(name.starts_with("./") ? 2 : 0));
        if (const auto known = checkpoint.partNamed.find(partName); known != checkpoint.partNamed.end()) {
            return openPart(*known->second, neighbour.depth);
        }
        Part part{std::move(partName), input.part->role, {}, input.part->key, neighbour.location};
        openPart(part);
        return openPart(checkpoint.addPart(std::move(part)), neighbour.depth);
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw error.at(std::string(name));
        }
        throw FormatError(error.kind(),
            error.kind() == ErrorKind::Missing ? fmt::format("the file {} is missing", name)
                                               : fmt::format("{}: {}", name, error.what()));
    }
}

void expectNeighbours(const Input& input, const std::vector<std::string>& names)
{
    if (!hasScheme(input.location.path)) {
        return;
    }
    std::vector<std::string> paths;
    for (const auto& name : names) {
        try {
            paths.push_back(pathInside(input.location.parent().path, name));
        } catch (const FormatError&) {
            // Ignored: opening it reports the name.
        }
    }
    input.location.store->openAhead(paths);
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

void noteMissingFiles(Checkpoint& checkpoint, const std::vector<std::string>& names)
{
    if (!names.empty()) {
        checkpoint.damage.push_back({Damage::Type::Incomplete,
            fmt::format("The checkpoint is incomplete: it lacks {}, which the index names.", listed(names))});
    }
}

void noteUnreadBytes(Checkpoint& checkpoint, std::uint64_t sizeBytes, std::string_view what)
{
    if (sizeBytes > 0) {
        checkpoint.omissions.push_back({Omission::Type::UnreadBytes,
            fmt::format("The {} after {} {} not read.", counted(sizeBytes, "byte"), what,
                sizeBytes == 1 ? "was" : "were")});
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
