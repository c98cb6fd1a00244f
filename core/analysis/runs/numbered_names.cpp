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
    const auto isDigitAt = [&](std::size_t at) { return at < name.size() && name[at] >= '0' && name[at] <= '9'; };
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

} // namespace

std::optional<std::uint64_t> stepInJaxName(std::string_view name)
{
    return hasWord(name, {"epoch", "seed", "fold", "run"}) ? std::nullopt : parseUnsigned(lastPart(name, '_'));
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
    const bool hasZero = std::ranges::any_of(points, [&](const RunPoint& point) { return epochOf(point) == 0U; });
    for (auto& point : points) {
        if (const auto epoch = epochOf(point)) {
            point.atEpoch = static_cast<double>(*epoch - (hasZero ? 0 : 1));
            point.countsEpochsFromZero = true;
        }
    }
}

} // namespace ckptview
