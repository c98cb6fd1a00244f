#include "core/numerics/distribution.h"

#include "core/numerics/difference.h"
#include "core/numerics/views.h"
#include "core/numerics/workload.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ckptview {
namespace {

void forEachPiece(std::uint64_t elements, const std::function<void(const Piece&)>& work)
{
    Workload workload;
    workload.add(elements);
    workload.run({work});
}

/// Each piece counts its finite values into a table of its own; the sum of the tables is returned.
template <class Count>
std::vector<std::uint64_t> countValues(const Array& array, std::size_t tableSize, Count count)
{
    const auto ordered = inStorageOrder(array);
    const TensorReader reader(ordered);
    std::vector<std::uint64_t> total(tableSize);
    std::mutex mutex;
    forEachPiece(array.elements, [&](const Piece& piece) {
        constexpr std::uint64_t kStep = 32768;
        std::vector<std::uint32_t> table(tableSize);
        for (std::uint64_t done = 0; done < piece.count; done += kStep) {
            for (const double value :
                reader.readDoubles(piece.first + done, std::min(kStep, piece.count - done))) {
                if (std::isfinite(value)) {
                    count(value, table.data());
                }
            }
        }
        const std::scoped_lock lock(mutex);
        std::ranges::transform(total, table, total.begin(), std::plus());
    });
    return total;
}

constexpr std::uint64_t kSignBit = 1ULL << 63;
constexpr std::size_t kDigitValues = 1 << 16;

/// Integers that sort as the numbers do.
std::uint64_t orderedKey(double value)
{
    const auto bits = std::bit_cast<std::uint64_t>(value);
    return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

/// The number whose key starts with the `known` bits of `prefix`, and whose mantissa ends in zeros.
double valueOfKey(std::uint64_t prefix, int known)
{
    const bool positive = (prefix >> (known - 1)) != 0;
    return std::bit_cast<double>(positive ? (prefix << (64 - known)) & ~kSignBit : ~prefix << (64 - known));
}

/// Finds exact quantiles in bounded memory: each pass settles 16 more bits of every quantile's key.
std::vector<double> selectQuantiles(
    const Array& array, std::vector<std::uint64_t> counts, std::uint64_t finite)
{
    const auto dtype = valueTypeOf(array);
    const int bitsNeeded = isComplex(dtype) || elementBytes(dtype) == 8 ? 64
        : elementBytes(dtype) == 4                                      ? 48
                                                                        : 32;
    std::array<std::uint64_t, kQuantileLevels.size()> ranks{};
    std::array<std::uint64_t, kQuantileLevels.size()> prefixes{};
    std::ranges::transform(kQuantileLevels, ranks.begin(),
        [&](double level) { return static_cast<std::uint64_t>(level * static_cast<double>(finite - 1)); });
    for (int known = 16;; known += 16) {
        for (std::size_t level = 0; level < ranks.size(); ++level) {
            const auto* table = counts.data() + (known == 16 ? 0 : level * kDigitValues);
            std::size_t digit = 0;
            while (digit + 1 < kDigitValues && ranks[level] >= table[digit]) {
                ranks[level] -= table[digit++];
            }
            prefixes[level] = prefixes[level] << 16 | digit;
        }
        if (known == bitsNeeded) {
            break;
        }
        std::vector<std::uint8_t> isWanted(kDigitValues);
        for (const auto prefix : prefixes) {
            isWanted[prefix & 0xffff] = 1;
        }
        counts =
            countValues(array, ranks.size() * kDigitValues, [&, known](double value, std::uint32_t* table) {
                const auto key = orderedKey(value);
                if (isWanted[(key >> (64 - known)) & 0xffff] == 0) {
                    return;
                }
                for (std::size_t level = 0; level < prefixes.size(); ++level) {
                    if (key >> (64 - known) == prefixes[level]) {
                        ++table[level * kDigitValues + ((key >> (48 - known)) & 0xffff)];
                    }
                }
            });
    }
    std::vector<double> quantiles(prefixes.size());
    std::ranges::transform(
        prefixes, quantiles.begin(), [&](std::uint64_t prefix) { return valueOfKey(prefix, bitsNeeded); });
    return quantiles;
}

} // namespace

double Histogram::edge(std::size_t index) const
{
    return std::lerp(low, high, static_cast<double>(index) / static_cast<double>(counts.size()));
}

Statistics statisticsOf(const Array& array)
{
    const auto ordered = inStorageOrder(array);
    const TensorReader reader(ordered);
    std::vector<Statistics> pieces(array.elements / Workload::kPieceElements + 1);
    forEachPiece(array.elements,
        [&](const Piece& piece) { pieces[piece.index] = statisticsOf(reader, piece.first, piece.count); });
    Statistics total;
    for (const auto& piece : pieces) {
        total.add(piece);
    }
    return total;
}

Histogram binsFor(const Statistics& statistics, bool wholeNumbers)
{
    constexpr double kMostBins = 96;
    if (statistics.finite == 0) {
        return {};
    }
    const double span = statistics.max - statistics.min;
    if (span == 0 || (wholeNumbers && span < 256)) {
        const double half =
            span == 0 && !wholeNumbers && statistics.min != 0 ? std::abs(statistics.min) / 1024 : 0.5;
        return {statistics.min - half, statistics.max + half,
            std::vector<std::uint64_t>(static_cast<std::size_t>(span) + 1)};
    }
    const auto bins = std::clamp(2 * std::sqrt(static_cast<double>(statistics.finite)), 8.0, kMostBins);
    return {statistics.min, statistics.max, std::vector<std::uint64_t>(static_cast<std::size_t>(bins))};
}

Histogram histogramOf(const Array& array, Histogram bins)
{
    if (bins.counts.empty()) {
        return bins;
    }
    // Halved, because the range of float64 values can be wider than the largest of them.
    const double last = static_cast<double>(bins.counts.size() - 1);
    const double halfLow = bins.low / 2;
    const double halfSpan = bins.high / 2 - halfLow;
    bins.counts = countValues(array, bins.counts.size(), [=](double value, std::uint32_t* table) {
        const double place = (value / 2 - halfLow) / halfSpan * (last + 1);
        ++table[static_cast<int>(place > 0 ? std::min(place, last) : 0)];
    });
    return bins;
}

Distribution distributionOf(const Array& array)
{
    Distribution result{statisticsOf(array)};
    if (result.statistics.finite == 0) {
        return result;
    }
    result.byValue = histogramOf(array, binsFor(result.statistics, isInteger(array.dtype)));
    // A key's first 16 bits hold the sign and the exponent, except of a subnormal, which is counted apart.
    constexpr int kLeastExponent = -1074;
    constexpr std::size_t kSubnormalExponents = 52;
    auto counts =
        countValues(array, kDigitValues + kSubnormalExponents, [](double value, std::uint32_t* table) {
            ++table[orderedKey(value) >> 48];
            if (std::fpclassify(value) == FP_SUBNORMAL) {
                ++table[kDigitValues + (std::ilogb(value) - kLeastExponent)];
            }
        });
    for (std::size_t digit = 0; digit < counts.size(); ++digit) {
        if (counts[digit] > 0 && digit >= kDigitValues) {
            result.byExponent[kLeastExponent + static_cast<int>(digit - kDigitValues)] = counts[digit];
        } else if (counts[digit] > 0 && std::isnormal(valueOfKey(digit, 16))) {
            result.byExponent[std::ilogb(valueOfKey(digit, 16))] += counts[digit];
        }
    }
    result.quantiles = selectQuantiles(array, std::move(counts), result.statistics.finite);
    return result;
}

std::vector<Change> largestChanges(const Array& a, const Array& b, std::size_t most)
{
    const TensorReader readerA(a);
    const TensorReader readerB(b);
    // Negated size, then position: the natural order of pairs is then the wanted one.
    using Ranked = std::vector<std::pair<double, std::uint64_t>>;
    const auto keepBest = [&](Ranked& ranked) {
        std::ranges::sort(ranked);
        ranked.resize(std::min(ranked.size(), most));
    };
    Ranked best;
    std::mutex mutex;
    forEachPiece(a.elements, [&](const Piece& piece) {
        const auto step = std::max(readerA.chunkElements(), readerB.chunkElements());
        Ranked found;
        double threshold = 0;
        for (auto at = piece.first; at < piece.first + piece.count; at += step) {
            const auto gaps =
                gapsBetween(readerA, readerB, at, std::min(step, piece.first + piece.count - at));
            for (std::size_t i = 0; i < gaps.size(); ++i) {
                const double size = std::isnan(gaps[i]) ? HUGE_VAL : std::abs(gaps[i]);
                if (size <= threshold) {
                    continue;
                }
                found.emplace_back(-size, at + i);
                if (found.size() > 4 * most) {
                    keepBest(found);
                    threshold = found.empty() ? HUGE_VAL : -found.back().first;
                }
            }
        }
        const std::scoped_lock lock(mutex);
        best.insert(best.end(), found.begin(), found.end());
        keepBest(best);
    });

    std::vector<Change> changes;
    const auto strides = rowMajorStrides(a.shape);
    for (const auto& [size, position] : best) {
        Change change{{}, readerA.readData(position, 1).front(), readerB.readData(position, 1).front(),
            gapsBetween(readerA, readerB, position, 1).front()};
        for (std::size_t axis = 0; axis < strides.size(); ++axis) {
            change.index.push_back(position / strides[axis] % a.shape[axis]);
        }
        changes.push_back(std::move(change));
    }
    return changes;
}

} // namespace ckptview
