#include "core/numerics/row_peaks.h"

#include "core/numerics/statistics.h"

#include <algorithm>
#include <cmath>

namespace ckptview {

void RowPeaks::raise(std::uint64_t row, double peak)
{
    m_peaks.resize(row - m_firstRow + 1);
    m_peaks.back() = std::max(m_peaks.back(), peak);
}

void RowPeaks::add(DType dtype, std::span<const std::byte> values)
{
    const auto valueBytes = elementBytes(dtype);
    while (!values.empty()) {
        const auto count =
            std::min<std::uint64_t>(values.size() / valueBytes, m_rowLength - m_next % m_rowLength);
        const auto statistics = statisticsOf(dtype, values.data(), count);
        raise(m_next / m_rowLength, statistics.finite == count ? statistics.max : HUGE_VAL);
        m_next += count;
        values = values.subspan(count * valueBytes);
    }
}

void RowPeaks::join(const RowPeaks& next)
{
    for (std::size_t i = 0; i < next.m_peaks.size(); ++i) {
        raise(next.m_firstRow + i, next.m_peaks[i]);
    }
}

std::uint64_t RowPeaks::faintRows() const
{
    // Of squared gradients, so the gradients themselves are a thousandth.
    constexpr double kFaint = 1e-6;
    // For when most rows are faint. It is strict, since a fused projection's rows differ a thousandfold.
    constexpr double kFaintBesideStrong = 1e-10;
    auto peaks = m_peaks;
    std::erase(peaks, 0);
    if (peaks.empty()) {
        return 0;
    }
    std::ranges::sort(peaks);
    const double limit =
        std::max(kFaint * peaks[peaks.size() / 2], kFaintBesideStrong * peaks[peaks.size() * 3 / 4]);
    const auto faint = std::ranges::count_if(m_peaks, [&](double peak) { return peak <= limit; });
    return std::isfinite(limit) ? static_cast<std::uint64_t>(faint) : 0;
}

} // namespace ckptview
