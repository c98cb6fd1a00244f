#include "core/analysis/runs/numbered_names.h"

#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>

namespace ckptview {

namespace {

/// 3 for "epoch3.h5" and "resnet50_03-0.52.h5": the one whole number that is no part of a word.
std::optional<std::uint64_t> epochInKerasName(std::string_view file)
{
    const auto name = lowered(beforeLast(lastPart(file, '/'), '.'));
    if (const auto epoch = numberAfterWord(name, "epoch")) {
        return epoch;
    }
    if (hasWord(name, {"step", "iter", "iteration", "batch", "fold", "seed", "run", "trial"})) {
        return std::nullopt;
    }
    const auto isDigitAt = [&](std::size_t at) {
        return at < name.size() && name[at] >= '0' && name[at] <= '9';
    };
    std::vector<std::string_view> numbers;
    for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
        end = start;
        while (isDigitAt(end) || (end > start && isDigitAt(end + 1) && name[end] == '.')) {
            ++end;
        }
        const auto number = std::string_view(name).substr(start, end - start);
        if (parseUnsigned(number) && (start == 0 || name[start - 1] < 'a' || name[start - 1] > 'z')) {
            numbers.push_back(number);
        }
    }
    return numbers.size() == 1 ? parseUnsigned(numbers.front()) : std::nullopt;
}

std::optional<double> serialOfPoint(const RunPoint& point)
{
    if (!point.isNumbered || !point.epoch.isBlank()) {
        return std::nullopt;
    }
    if (!point.file.ends_with(".index")) {
        return isKerasName(point.file) ? point.atEpoch : std::nullopt;
    }
    const auto name = lastPart(point.file, '/');
    const auto start = name.find_first_of("0123456789");
    const auto number = std::ranges::count(withoutNumbers(name), '#') == 1
        ? parseUnsigned(name.substr(start, name.find_last_of("0123456789") + 1 - start))
        : std::nullopt;
    return number ? std::optional(static_cast<double>(*number)) : std::nullopt;
}

} // namespace

bool orderByRisingNames(std::vector<RunPoint>& points)
{
    std::map<double, const RunPoint*> bySerial;
    for (const auto& point : points) {
        const auto serial = serialOfPoint(point);
        if (serial ? !bySerial.emplace(*serial, &point).second : point.isNumbered && point.isUsable()) {
            return false;
        }
    }
    double highest = -HUGE_VAL;
    bool goesBack = false;
    for (const auto& [serial, point] : bySerial) {
        goesBack = goesBack || point->step.number().value_or(highest) < highest;
        highest = point->step.number().value_or(highest);
    }
    if (goesBack) {
        std::ranges::stable_sort(
            points, {}, [](const RunPoint& point) { return serialOfPoint(point).value_or(HUGE_VAL); });
        std::ranges::for_each(points, [](RunPoint& point) { point.atStep.reset(); });
    }
    return goesBack;
}

std::optional<std::uint64_t> stepInJaxName(std::string_view name)
{
    return hasWord(name, {"epoch", "seed", "fold", "run"}) ? std::nullopt
                                                           : parseUnsigned(lastPart(name, '_'));
}

bool isKerasName(std::string_view name)
{
    return isOneOf(lastPart(name, '.'), {"keras", "h5", "hdf5"});
}

void placeKerasEpochs(std::vector<RunPoint>& points)
{
    const auto epochOf = [](const RunPoint& point) {
        return isKerasName(point.file) && point.epoch.isBlank() ? epochInKerasName(point.file) : std::nullopt;
    };
    // A callback of one's own may count from 0.
    const bool hasZero =
        std::ranges::any_of(points, [&](const RunPoint& point) { return epochOf(point) == 0U; });
    for (auto& point : points) {
        if (const auto epoch = epochOf(point)) {
            point.atEpoch = static_cast<double>(*epoch - (hasZero ? 0 : 1));
            point.countsEpochsFromZero = true;
        }
    }
}

} // namespace ckptview
