#include "core/analysis/runs/run_settings.h"

#include "core/analysis/compare/settings_diff.h"
#include "core/analysis/runs/errands.h"
#include "core/conventions/terms.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/layouts/part_names.h"
#include "core/logs/settings_file.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <utility>

namespace ckptview {

namespace {

Datum::Map chosenSettingsOf(const std::string& path, const RunOptions& options)
{
    const auto survey = surveyOf(openCheckpoint(path), options.forSurvey());
    auto settings = settingsOf(*survey->checkpoint);
    const bool isScheduled = !survey->training.schedulers.empty()
        || std::ranges::any_of(
            settings, [](const auto& each) { return each.first.ends_with("/initial_lr"); });
    std::erase_if(settings, [&](const auto& each) {
        const bool isFixedRate =
            !isScheduled && contains(each.first, "param_groups/") && each.first.ends_with("/lr");
        return !isFixedRate && settingKindOf(each.first) == SettingKind::Progress;
    });
    for (const auto& optimizer : survey->training.optimizers) {
        settings.emplace_back(childPath(optimizer.path, "kind"), textOrBlank(optimizer.kind));
    }
    return settings;
}

SettingsFound settingsInFiles(const std::vector<std::string>& paths)
{
    Datum::Map settings;
    std::vector<LogProblem> problems;
    std::map<std::string, Datum> known;
    for (const auto& path : paths) {
        try {
            auto file = readSettingsFile(path, *locationOf(path).open());
            for (auto& [key, value] : file.values) {
                if (isTerm(Term::NotASetting, lastPart(key, '/'))) {
                    continue;
                }
                // The run's own folder comes first, and "eval/config.yaml" must not speak for it.
                if (const auto [first, isNew] = known.emplace(childPath(stemOf(path), key), value); isNew) {
                    settings.emplace_back(first->first, std::move(value));
                } else if (first->second != value) {
                    settings.emplace_back(
                        fmt::format("{}/{}/{}", fileNameOf(folderOf(path)), fileNameOf(path), key),
                        std::move(value));
                }
            }
            std::ranges::move(file.problems, std::back_inserter(problems));
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw Error(error.kind(), path, error.cause());
            }
            problems.push_back({LogProblem::Level::Fault, path, 0, error.what()});
        }
    }
    return {std::move(settings), std::move(problems)};
}

/// Those that can be resumed from, if there are any; a final file of weights alone has no settings.
std::pair<const RunPoint*, const RunPoint*> endsOf(const Run& run)
{
    std::pair<const RunPoint*, const RunPoint*> ends;
    for (const auto& point : run.points) {
        if (point.isUsable()
            && (ends.first == nullptr || point.contents.size() > ends.first->contents.size())) {
            ends.first = &point;
        }
        if (point.isUsable() && point.contents == ends.first->contents) {
            ends.second = &point;
        }
    }
    return ends;
}

} // namespace

void readRunSettings(Run& run, const RunOptions& options, const Run* earlier)
{
    const auto [first, last] = endsOf(run);
    const auto versionOf = [](const std::pair<const RunPoint*, const RunPoint*>& ends) {
        return ends.first == nullptr ? "" : ends.first->fingerprint + ends.second->fingerprint;
    };
    if (earlier != nullptr && earlier->isIndexed && earlier->layout.settings == run.layout.settings
        && versionOf(endsOf(*earlier)) == versionOf({first, last})) {
        run.settings = earlier->settings;
        run.settingsProblems = earlier->settingsProblems;
        return;
    }
    std::tie(run.settings, run.settingsProblems) = settingsAt(run.layout.settings,
        first == nullptr ? std::vector<std::string>() : std::vector{first->path, last->path}, options);
}

SettingsFound settingsAt(
    const std::vector<std::string>& files, const std::vector<std::string>& ends, const RunOptions& options)
{
    auto paths = files;
    paths.insert(paths.end(), ends.begin(), ends.end());
    if (const auto* host = hostAt(paths)) {
        return host->ask(kSettingsErrand, files, ends, options);
    }
    auto found = settingsInFiles(files);
    if (ends.empty()) {
        return found;
    }
    try {
        const auto atEnd =
            ends.front() == ends.back() ? Datum::Map() : chosenSettingsOf(ends.back(), options);
        const std::map<std::string, Datum> reached(atEnd.begin(), atEnd.end());
        for (auto& [key, value] : chosenSettingsOf(ends.front(), options)) {
            // A config that was changed on a resume still says how the run began.
            if (const auto later = reached.find(key); later == reached.end() || later->second == value
                || settingKindOf(key) == SettingKind::Chosen) {
                found.first.emplace_back(key, std::move(value));
            }
        }
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw;
        }
        found.second.push_back({LogProblem::Level::Fault, ends.front(), 0,
            fmt::format("its settings cannot be read: {}", error.what())});
    }
    return found;
}

} // namespace ckptview
