#include "core/numerics/channel_norms.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/numerics/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ckptview {

ChannelNorms channelNormsOf(const Array& array, const Array* subtracted)
{
    const auto& shape = array.shape;
    if (shape.size() < 2 || array.elements == 0 || std::max(shape[0], shape[1]) > kMostChannels) {
        throw Error(fmt::format(
            "Norms by row and column need two axes or more, of at most {} each.", withCommas(kMostChannels)));
    }
    // Wide, so that the squares of float64 values neither overflow nor vanish.
    std::array squares{std::vector<long double>(shape[0]), std::vector<long double>(shape[1])};
    const auto kernel = array.elements / shape[0] / shape[1];
    const TensorReader reader(array);
    const TensorReader other(subtracted != nullptr ? *subtracted : array);
    const auto step = std::max(reader.chunkElements(), other.chunkElements());
    std::uint64_t row = 0;
    std::uint64_t column = 0;
    std::uint64_t inKernel = 0;
    for (std::uint64_t first = 0; first < array.elements; first += step) {
        throwIfCancelled();
        const auto count = std::min(step, array.elements - first);
        for (const long double value : subtracted != nullptr ? gapsBetween(other, reader, first, count)
                                                             : reader.readDoubles(first, count)) {
            squares[0][row] += value * value;
            squares[1][column] += value * value;
            if (++inKernel == kernel) {
                inKernel = 0;
                column = column + 1 == shape[1] ? 0 : column + 1;
                row += column == 0 ? 1 : 0;
            }
        }
    }
    ChannelNorms norms;
    for (const std::size_t axis : {0, 1}) {
        for (const auto sum : squares.at(axis)) {
            norms.byAxis.at(axis).push_back(std::isfinite(sum) ? static_cast<double>(std::sqrt(sum)) : NAN);
        }
    }
    return norms;
}

ChannelSummary summaryOf(const std::vector<double>& norms)
{
    constexpr double kFaintNorm = 1e-3;
    auto finite = norms;
    ChannelSummary summary{
        .nonFinite = std::erase_if(finite, [](double norm) { return !std::isfinite(norm); })};
    if (finite.empty()) {
        return summary;
    }
    std::ranges::sort(finite);
    summary.median = finite[(finite.size() - 1) / 2] / 2 + finite[finite.size() / 2] / 2;
    summary.largestAt = static_cast<std::size_t>(std::ranges::find(norms, finite.back()) - norms.begin());
    for (const double norm : finite) {
        summary.zeros += norm == 0 ? 1 : 0;
        summary.faint += norm > 0 && norm < kFaintNorm * summary.median ? 1 : 0;
    }
    return summary;
}

} // namespace ckptview
