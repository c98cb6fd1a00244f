#include "core/host/services.h"

#include "core/analysis/runs/errands.h"
#include "core/host/recent.h"
#include "core/host/reopening.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/remote/locations.h"

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// Runs `work`, and a few times a second sends what `news` gives.
void withNews(Visit& visit, const std::function<std::string()>& news, const std::function<void()>& work)
{
    const std::jthread teller([&](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any pause;
        while (!pause.wait_for(
            lock, stop, std::chrono::milliseconds(200), [&] { return stop.stop_requested(); })) {
            try {
                visit.tell(news());
            } catch (const std::exception&) {
                // Ignored: the answer holds all that was not told, or the other end misses it.
            }
        }
    });
    work();
}

/// Runs a Scan or a Comparison, which is kept for the same request if it is cancelled.
template <class Work>
void runResumably(Recent<Work>& paused, const std::string& key, const std::shared_ptr<Work>& work,
    Visit& visit, const std::function<std::string()>& news)
{
    try {
        withNews(visit, news, [&] { work->run(); });
    } catch (const Cancelled&) {
        paused.keep(key, work);
        throw;
    }
}

ScanNews serveScan(Visit& visit, const ScanRequest& request)
{
    static Recent<Scan> paused(4);
    const auto checkpoint = checkpointFrom(request.checkpoint);
    std::vector<bool> isUntold(checkpoint->tensors.size());
    for (const auto id : request.wanted) {
        isUntold.at(id) = true;
    }
    const auto key = toWire(request);
    auto scan = paused.take(key);
    if (!scan) {
        scan = std::make_shared<Scan>(checkpoint,
            Scan::Options{request.verifyChecksums, [&](TensorId id) -> bool { return isUntold[id]; },
                request.sparesUnwanted, {request.watchedRows.begin(), request.watchedRows.end()}});
    }
    const auto gather = [&] {
        const auto results = scan->results();
        ScanNews news{Advance::of(scan->progress()), {}, results->wrongChecksums};
        for (const auto id : request.wanted) {
            if (isUntold[id] && !results->isPending(id)) {
                isUntold[id] = false;
                news.tensors.push_back(
                    {id, results->statistics[id], results->notes.contains(id) ? results->notes.at(id) : "",
                        results->faintRows.contains(id) ? results->faintRows.at(id) : 0});
            }
        }
        return news;
    };
    runResumably(paused, key, scan, visit, [&] {
        if (const auto hint = visit.takeHint(); !hint.empty()) {
            auto urgent = fromWire<std::vector<TensorId>>({hint, {}});
            std::erase_if(urgent, [&](TensorId id) { return id >= isUntold.size(); });
            scan->prioritise(urgent);
        }
        return toWire(gather());
    });
    return gather();
}

DiffNews serveComparison(Visit& visit, const PlanRecipe& recipe)
{
    static Recent<Comparison> paused(4);
    const auto key = toWire(recipe);
    auto comparison = paused.take(key);
    comparison = comparison ? comparison : comparisonFrom(recipe);
    std::vector<std::optional<std::uint64_t>> told(comparison->results()->rows.size());
    const auto gather = [&] {
        const auto diff = comparison->results();
        DiffNews news{Advance::of(comparison->progress())};
        for (std::size_t row = 0; row < told.size(); ++row) {
            // Hints come last, and change rows that were told.
            if (diff->rows[row].status == Status::Pending || (told[row] && !diff->isComplete)) {
                continue;
            }
            if (const auto digest = digestOf(toWire(diff->rows[row]));
                std::exchange(told[row], digest) != digest) {
                news.rows.emplace_back(row, diff->rows[row]);
            }
        }
        return news;
    };
    runResumably(paused, key, comparison, visit, [&] { return toWire(gather()); });
    return gather();
}

std::string serveRead(const std::string& path, const FileIdentity& version, ByteRange range)
{
    if (range.sizeBytes > kLargestRemoteReadBytes) {
        throwGarbled();
    }
    const auto file = fileFrom(path, version);
    auto bytes = file->readString(range.offset, range.sizeBytes);
    file->verifyUnchanged();
    return bytes;
}

class ServiceTable {
public:
    /// `work` takes the errand's arguments, with the Visit before them or a Progress after them if it wants.
    template <class Result, class... Arguments, class Work>
    void add(Errand<Result(Arguments...)> errand, Work work, Priority priority = Priority::Inspector)
    {
        byName[errand.name] = {
            priority, [work](WireReader in, Visit& visit) {
                const auto answer = [&](const Arguments&... arguments) -> Result {
                    if constexpr (std::invocable<Work, Visit&, const Arguments&...>) {
                        return work(visit, arguments...);
                    } else if constexpr (std::invocable<Work, const Arguments&..., Progress&>) {
                        Progress progress;
                        Result result;
                        withNews(
                            visit, [&] { return toWire(Advance::of(progress)); },
                            [&] { result = work(arguments..., progress); });
                        return result;
                    } else {
                        return work(arguments...);
                    }
                };
                return toWire(std::apply(answer, fromWire<std::tuple<Arguments...>>(in)));
            }};
    }

    std::map<std::string_view, Service> byName;
};

void addStoreServices(ServiceTable& table)
{
    table.add(kStatErrand, [](const std::string& path) { return locationOf(path).stat(); });
    table.add(kListErrand, [](const std::string& path) { return locationOf(path).list(); });
    table.add(kOpenErrand, [](const std::string& path) {
        const auto file = locationOf(path).open();
        FileImage image{file->identity(), {{0, file->head(16 << 10)}}};
        file->verifyUnchanged();
        return image;
    });
    table.add(kReadErrand, serveRead);
    table.add(kVerifyErrand, [](const std::map<std::string, FileIdentity>& versions) {
        verifyVersions(versions);
        return true;
    });
    table.add(kRehearseErrand, rehearseOpening);
}

void addRunServices(ServiceTable& table)
{
    table.add(kFindRunsErrand, findRuns);
    table.add(kFindRunErrand, findRun);
    table.add(kLayoutAroundErrand, [](const std::vector<std::string>& files) {
        return files.empty() ? RunLayout() : layoutAround(files);
    });
    table.add(kKindOfPathErrand, kindOfPath);
    table.add(kAreOfSeveralRunsErrand, areOfSeveralRuns);
    table.add(kBrowseFolderErrand, browseFolder);
    table.add(kEverythingUnderErrand, everythingUnder);
    table.add(kLogsErrand, logNewsOf);
    table.add(kPulseErrand, pulseAt);
    table.add(kSettingsErrand, settingsAt);
    table.add(kQuantilesErrand, quantilesAt);
    table.add(kLookAtPointsErrand, lookAtPoints, Priority::Scan);
    table.add(kMeasureErrand, measureSome, Priority::Run);
    table.add(kCompareStepsErrand, compareSteps, Priority::Run);
}

void addValueServices(ServiceTable& table)
{
    table.add(kScanErrand, serveScan, Priority::Scan);
    table.add(kCompareErrand, serveComparison, Priority::Scan);
    table.add(
        kAdamSumsErrand,
        [](const CheckpointRecipe& recipe, const std::vector<AdamTerms>& terms, Progress& progress) {
            return adamSumsOf(*checkpointFrom(recipe), terms, progress);
        },
        Priority::Scan);
    table.add(kAdapterUpdatesErrand, [](const CheckpointRecipe& recipe) {
        const auto adapter = adapterOf(
            *surveyOf(checkpointFrom(recipe), {.view = recipe.isDecoded ? View::Decoded : View::Stored}));
        return adapter ? updatesOf(*adapter) : std::vector<AdapterUpdate>();
    });
    table.add(kMagnitudesErrand, [](const CheckpointRecipe& recipe, const std::vector<TensorId>& tensors) {
        return sampleMagnitudes(*checkpointFrom(recipe), tensors);
    });
    table.add(
        kDistributionsErrand, [](const SidesRecipe& recipe) { return distributionsOf(sidesFrom(recipe)); });
    table.add(kChannelNormsErrand,
        [](const SidesRecipe& recipe) { return channelNormsOf(matchingSidesFrom(recipe)); });
    table.add(kLargestChangesErrand, [](const SidesRecipe& recipe, std::size_t most) {
        return largestChanges(matchingSidesFrom(recipe), most);
    });
    table.add(kReadWindowErrand,
        [](const WindowRequest& request) { return sliceFrom(request).read(request.window); });
    table.add(kReduceWindowErrand, [](const WindowRequest& request, std::size_t rows, std::size_t columns) {
        return sliceFrom(request).reduce(request.window, rows, columns);
    });
}

} // namespace

const std::map<std::string_view, Service>& services()
{
    static const auto all = [] {
        ServiceTable table;
        addStoreServices(table);
        addRunServices(table);
        addValueServices(table);
        return std::move(table.byName);
    }();
    return all;
}

} // namespace ckptview
