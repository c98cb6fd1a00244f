#include "core/numerics/statistics.h"

#include "core/io/per_thread.h"
#include "core/numerics/buffer.h"
#include "core/numerics/decode.h"
#include "core/numerics/kernels.h"

#include <algorithm>
#include <cmath>

namespace ckptview {
namespace {

/// Widened values of this many stay in the first-level cache.
constexpr std::size_t kWidenedStep = 4096;

/// As far as the sums about 0 tell.
Statistics ofSums(const kernels::Sums& sums, std::size_t count)
{
    Statistics result{
        .finite = count, .zeros = sums.zeros, .min = sums.min, .max = sums.max, .mean = sums.min};
    if (sums.min != sums.max) {
        result.mean = sums.sum / static_cast<long double>(count);
        result.squaredDeviations = sums.squares - sums.sum * result.mean;
    }
    return result;
}

/// That subtraction cancels where the mean is far larger than the spread.
bool hasCancelled(const Statistics& result, const kernels::Sums& sums)
{
    return sums.min != sums.max && result.squaredDeviations < sums.squares / 1024;
}

template <class T>
Statistics ofFinite(std::span<const T> values, const kernels::Sums& sums)
{
    const auto count = static_cast<long double>(values.size());
    auto result = ofSums(sums, values.size());
    if (sums.min == sums.max) {
        return result;
    }

    if (const double largest = std::max(-sums.min, sums.max); largest > 1e140 || largest < 1e-130) {
        long double sum = 0;
        for (const auto value : values) {
            sum += value;
        }
        result.mean = sum / count;
        result.squaredDeviations = 0;
        for (const auto value : values) {
            result.squaredDeviations += (value - result.mean) * (value - result.mean);
        }
    } else if (hasCancelled(result, sums)) {
        const auto center = static_cast<double>(result.mean);
        const auto centered = kernels::sum(values, center);
        result.mean = center + centered.sum / count;
        result.squaredDeviations = std::max(0.0L, centered.squares - centered.sum * (centered.sum / count));
    }
    return result;
}

template <class T>
Statistics ofReals(std::span<const T> values)
{
    if (values.empty()) {
        return {};
    }
    if (const auto sums = kernels::sum(values, 0); std::isfinite(sums.squares)) {
        return ofFinite(values, sums);
    }

    std::vector<T> finite(values.size());
    std::size_t kept = 0;
    std::uint64_t nan = 0;
    for (const auto value : values) {
        finite[kept] = value;
        kept += std::isfinite(value) ? 1 : 0;
        nan += std::isnan(value) ? 1 : 0;
    }
    const auto rest = std::span<const T>(finite).first(kept);
    auto result = kept == 0 ? Statistics() : ofFinite(rest, kernels::sum(rest, 0));
    result.nan = nan;
    result.inf = values.size() - kept - nan;
    return result;
}

template <class T, class Widen>
Statistics ofWidened(DType dtype, const std::byte* values, std::size_t count, Widen widen)
{
    alignas(64) std::array<T, kWidenedStep> widened;
    const auto bytes = elementBytes(dtype);
    Statistics result;
    for (std::size_t at = 0; at < count; at += kWidenedStep) {
        const auto length = std::min(kWidenedStep, count - at);
        widen(dtype, values + at * bytes, length, widened.data());
        result.add(ofReals<T>({widened.data(), length}));
    }
    return result;
}

} // namespace

void Statistics::add(const Statistics& other)
{
    if (finite == 0) {
        mean = other.mean;
        squaredDeviations = other.squaredDeviations;
    } else if (other.finite > 0) {
        // Chan's formula for joining two groups.
        const auto share =
            static_cast<long double>(other.finite) / static_cast<long double>(finite + other.finite);
        const auto gap = other.mean - mean;
        mean += gap * share;
        squaredDeviations += other.squaredDeviations + gap * gap * share * static_cast<long double>(finite);
    }
    finite += other.finite;
    zeros += other.zeros;
    nan += other.nan;
    inf += other.inf;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
}

double Statistics::deviation() const
{
    return static_cast<double>(std::sqrt(squaredDeviations / static_cast<long double>(finite)));
}

long double Statistics::sumOfSquares() const
{
    return squaredDeviations + mean * mean * static_cast<long double>(finite);
}

double Statistics::l2() const
{
    return static_cast<double>(std::sqrt(sumOfSquares()));
}

Statistics statisticsOf(DType dtype, const std::byte* values, std::size_t count)
{
    if (dtype == DType::Float32) {
        return ofReals<float>({reinterpret_cast<const float*>(values), count});
    }
    if (dtype == DType::Float64) {
        return ofReals<double>({reinterpret_cast<const double*>(values), count});
    }
    if (dtype == DType::BFloat16 && count > 0) {
        const auto sums = kernels::sumBFloat16(values, count);
        if (const auto result = ofSums(sums, count);
            std::isfinite(sums.squares) && !hasCancelled(result, sums)) {
            return result;
        }
    }
    return fitsFloat(dtype) ? ofWidened<float>(dtype, values, count, toFloats)
                            : ofWidened<double>(dtype, values, count, toDoubles);
}

Statistics statisticsOf(const TensorReader& reader, std::uint64_t first, std::uint64_t count,
    const std::function<void(std::span<const std::byte>)>& onBytes)
{
    thread_local auto& buffer = madeForThread<Buffer>();
    const auto step = std::min(reader.chunkElements(), count);
    auto* chunk = buffer.reserve(step * reader.valueBytes());
    Statistics result;
    for (std::uint64_t done = 0; done < count; done += step) {
        const auto length = std::min(step, count - done);
        reader.read(first + done, length, chunk);
        result.add(statisticsOf(reader.valueType(), chunk, length));
        if (onBytes) {
            onBytes({chunk, length * reader.valueBytes()});
        }
    }
    return result;
}

} // namespace ckptview
