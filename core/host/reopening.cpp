#include "core/host/reopening.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/findings.h"
#include "core/host/recent.h"
#include "core/host/served_disk.h"
#include "core/io/error.h"
#include "core/layouts/opening.h"
#include "core/remote/locations.h"
#include "core/weights/decoded_view.h"

#include <map>
#include <set>
#include <utility>

namespace ckptview {

namespace {

Recent<const Checkpoint> recentCheckpoints(12);
Recent<const DiffPlan> recentPlans(2);
Recent<const StoredFile> recentFiles(32);

void requireSameReading(bool isSame, const std::string& path)
{
    if (!isSame) {
        throw Error(ErrorKind::Unreachable, path,
            "the host's ckptview-cli " CKPTVIEW_VERSION
            " reads it otherwise than this one; use the same version on both",
            Remedy::SetRemoteCommand);
    }
}

/// Each node of a cluster numbers a shared disk in its own way, and a new login may get another.
bool isSameOnAnyNode(FileIdentity a, const FileIdentity& b)
{
    a.device = b.device;
    return a == b;
}

[[noreturn]] void throwReplaced(const std::string& path)
{
    throw FileChangedError(
        path + (versionAt(path) ? " was overwritten while it was open" : " was removed while it was open"));
}

CheckpointPtr storedFrom(const CheckpointRecipe::Files& files)
{
    return recentCheckpoints.get(toWire(files), [&] {
        auto checkpoint = versionAt(files.path) ? openCheckpoint(files.path) : nullptr;
        if (!checkpoint || versionsOf(*checkpoint) != files.versions) {
            throwReplaced(files.path);
        }
        return checkpoint;
    });
}

void requireOfRequest(bool holds)
{
    if (!holds) {
        throwGarbled();
    }
}

} // namespace

CheckpointPtr checkpointFrom(const CheckpointRecipe& recipe)
{
    return recentCheckpoints.get(toWire(recipe), [&] {
        auto checkpoint = storedFrom(recipe.base);
        if (recipe.adapter) {
            checkpoint = withAdapter(
                surveyOf(checkpoint, {.model = recipe.adaptedNetwork}), storedFrom(*recipe.adapter))
                             ->checkpoint;
        } else if (recipe.isDecoded) {
            checkpoint = decodedView(checkpoint);
        }
        requireSameReading(recipeOf(*checkpoint).index == recipe.index, recipe.base.path);
        return checkpoint;
    });
}

std::shared_ptr<Comparison> comparisonFrom(const PlanRecipe& recipe)
{
    const auto surveyFrom = [](const PlanRecipe::Side& side) {
        return surveyOf(checkpointFrom(side.checkpoint), {.model = side.model, .view = side.view});
    };
    DiffOptions options{recipe.all, recipe.atol, recipe.rtol};
    for (const auto& rule : recipe.renamings) {
        options.renamings.emplace_back(rule);
    }
    auto comparison = std::make_shared<Comparison>(
        surveyFrom(recipe.sides[0]), surveyFrom(recipe.sides[1]), std::move(options));
    const auto plan = comparison->results()->plan;
    requireSameReading(recipeOf(*plan).pairs == recipe.pairs, recipe.sides[0].checkpoint.base.path);
    recentPlans.keep(toWire(recipe), plan);
    return comparison;
}

TensorSides sidesFrom(const SidesRecipe& recipe)
{
    if (recipe.plan) {
        return sidesOf(recentPlans.get(toWire(*recipe.plan),
                           [&] { return comparisonFrom(*recipe.plan)->results()->plan; }),
            recipe.position);
    }
    const auto checkpoint = checkpointFrom(recipe.checkpoint);
    requireOfRequest(recipe.position < checkpoint->tensors.size());
    return {{checkpoint, tensorIdAt(recipe.position)}};
}

TensorSides matchingSidesFrom(const SidesRecipe& recipe)
{
    auto sides = sidesFrom(recipe);
    requireOfRequest(sides.front().array().shape == sides.back().array().shape);
    return sides;
}

Slice sliceFrom(const WindowRequest& request)
{
    const auto& [recipe, shape, choice, window] = request;
    auto sides = matchingSidesFrom(recipe);
    requireOfRequest(
        choice.position.size() == shape.size() && sides.front().array().elements == elementCount(shape));
    std::set<std::size_t> axes(choice.rowAxes.begin(), choice.rowAxes.end());
    axes.insert(choice.columnAxes.begin(), choice.columnAxes.end());
    requireOfRequest(axes.size() == choice.rowAxes.size() + choice.columnAxes.size()
        && (axes.empty() || *axes.rbegin() < shape.size()));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        requireOfRequest(axes.contains(axis) || choice.position[axis] < shape[axis]);
    }
    Slice slice(std::move(sides), shape, choice);
    requireOfRequest(window.row <= slice.rows() && window.rows <= slice.rows() - window.row
        && window.column <= slice.columns() && window.columns <= slice.columns() - window.column);
    return slice;
}

FilePtr fileFrom(const std::string& path, const FileIdentity& version)
{
    return recentFiles.get(toWire(path, version), [&] {
        auto file = versionAt(path) ? locationOf(path).open() : nullptr;
        if (!file || !isSameOnAnyNode(file->identity(), version)) {
            throwReplaced(path);
        }
        return file;
    });
}

void verifyVersions(const std::map<std::string, FileIdentity>& versions)
{
    for (const auto& [path, version] : versions) {
        if (const auto now = versionAt(path); !now || !isSameOnAnyNode(*now, version)) {
            throwReplaced(path);
        }
    }
}

Rehearsal rehearseOpening(const std::string& path)
{
    return rehearse(locationOf(path).store, [&](const StorePtr& store) {
        const auto checkpoint = openCheckpoint({store, path});
        recentCheckpoints.keep(toWire(CheckpointRecipe::Files{path, versionsOf(*checkpoint)}), checkpoint);
        const auto survey = surveyOf(checkpoint);
        for (const auto& optimizer : survey->training.optimizers) {
            survey->stepsOf(optimizer);
        }
        adapterOf(*survey);
    });
}

} // namespace ckptview
