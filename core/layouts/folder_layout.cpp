#include "core/layouts/folder_layout.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/layouts/part_names.h"

#include <algorithm>
#include <array>
#include <utility>

namespace ckptview {

namespace {

constexpr std::array kLayouts{leRobotLayout, pipelineLayout, distributedLayout, accelerateLayout,
    transformersLayout, deepSpeedLayout, shardedSafetensorsLayout, rankFilesLayout, orbaxLayout,
    savedModelLayout, portedModelLayout, onnxVariantsLayout, loneFileLayout};

} // namespace

bool FolderLayout::hasWeights() const
{
    return std::ranges::find(parts, PartRole::Weights, &PlannedPart::role) != parts.end();
}

bool FolderLayout::claims(std::string_view path) const
{
    return std::ranges::any_of(parts, [&](const PlannedPart& part) {
        return part.file.starts_with(path)
            && (part.file.size() == path.size() || part.file[path.size()] == '/');
    });
}

void FolderLayout::ignore(std::string file, std::string note)
{
    parts.push_back({std::move(file), PartRole::Ignored, {}, std::move(note)});
}

std::optional<FolderLayout> layoutOf(const Listing& folder)
{
    for (const auto layoutOfKind : kLayouts) {
        if (auto layout = layoutOfKind(folder)) {
            std::ranges::stable_partition(
                layout->parts, [](const PlannedPart& part) { return part.role == PartRole::Weights; });
            if (!layout->hasWeights() && layout->missing.empty()) {
                layout->missing.emplace_back("its weights are missing");
            }
            return layout;
        }
    }
    return std::nullopt;
}

void addSideFiles(
    FolderLayout& layout, const Listing& folder, const std::string& inner, const std::string& keyPrefix)
{
    const auto* holder = folder.folder(inner);
    if (holder == nullptr) {
        return;
    }
    for (const auto& entry : holder->entries()) {
        if (const auto role = sideFileRole(entry.name); role && !entry.isFolder()) {
            layout.parts.push_back(
                {childPath(inner, entry.name), *role, childPath(keyPrefix, stemOf(entry.name)), {},
                    role == PartRole::Config || entry.name.starts_with("policy_")});
        }
    }
}

void addCompanions(FolderLayout& layout, const Listing& folder)
{
    const bool isOfTraining = std::ranges::any_of(layout.parts, [](const PlannedPart& part) {
        return part.role == PartRole::Optimizer || part.role == PartRole::State;
    });
    for (const auto& entry : folder.entries()) {
        const auto stem = stemOf(entry.name);
        // A number makes it a step of a run, and an export is the same model again.
        if (!isOfTraining || contains(withoutNumbers(stem), "#")
            || isOneOf(lastPart(entry.name, '.'), {"onnx", "gguf", "pt2", "zip"}) || weightsNameOf(entry.name)
            || isPortedWeightsName(entry.name) || !looksLikeCheckpoint(folder, entry)
            || layout.claims(entry.name)) {
            continue;
        }
        const auto role = hasTerm(Term::OptimizerWord, stem) ? PartRole::Optimizer
            : hasWord(stem, {"state", "states", "scheduler", "dataloader", "loader", "rng", "stats"})
            ? PartRole::State
            : PartRole::Weights;
        if (role != PartRole::Weights || layout.hasWeights()) {
            layout.parts.push_back({entry.name, role, stem, {}, true});
        }
    }
}

} // namespace ckptview
