#include "core/numerics/series.h"

#include "core/io/error.h"
#include "core/io/per_thread.h"
#include "core/numerics/buffer.h"
#include "core/numerics/views.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <utility>

namespace ckptview {

namespace {

struct LinkPiece {
    Statistics statistics;
    std::optional<Difference> change;
    CheckedRange range;
    bool isVerbatim = false;
    std::string failure;
};

std::vector<LinkPiece> readSeriesPiece(const Series& series, const Piece& piece)
{
    const auto order = storageOrderOf(*series.front().array);
    const bool isOneOrder = std::ranges::all_of(
        series, [&](const SeriesLink& link) { return storageOrderOf(*link.array) == order; });
    std::vector<LinkPiece> results(series.size());
    std::deque<Array> arrays;
    std::vector<std::unique_ptr<TensorReader>> readers(series.size());
    std::uint64_t step = 1;
    for (std::size_t i = 0; i < series.size(); ++i) {
        try {
            const auto& array =
                arrays.emplace_back(isOneOrder ? inStorageOrder(*series[i].array) : *series[i].array);
            readers[i] = std::make_unique<TensorReader>(array);
            step = std::max(step, std::min(readers[i]->chunkElements(), piece.count));
            results[i].isVerbatim = readers[i]->isVerbatim();
            results[i].range = {(results[i].isVerbatim ? array.strided()->offsetBytes : 0)
                    + piece.first * readers[i]->valueBytes(),
                piece.count * readers[i]->valueBytes(), 0, series[i].crcKind};
        } catch (const FormatError& error) {
            results[i].failure = error.what();
        }
    }

    thread_local auto& buffers = madeForThread<std::array<Buffer, 2>>();
    for (std::uint64_t done = 0; done < piece.count; done += step) {
        const auto length = std::min(step, piece.count - done);
        const std::byte* earlier = nullptr;
        for (std::size_t i = 0; i < series.size(); ++i) {
            auto& result = results[i];
            const auto* before = std::exchange(earlier, nullptr);
            if (!result.failure.empty()) {
                continue;
            }
            const auto& reader = *readers[i];
            auto* chunk = buffers.at(i % 2).reserve(length * reader.valueBytes());
            try {
                reader.read(piece.first + done, length, chunk);
            } catch (const FormatError& error) {
                result.failure = error.what();
                continue;
            }
            earlier = chunk;
            if (series[i].isContext) {
                continue;
            }
            result.statistics.add(statisticsOf(reader.valueType(), chunk, length));
            result.range.crc =
                crcOf(result.range.kind, {chunk, length * reader.valueBytes()}, result.range.crc);
            if (before != nullptr) {
                auto change = result.change.value_or(Difference());
                change.add(
                    differenceOf(readers[i - 1]->valueType(), before, reader.valueType(), chunk, length));
                result.change = change;
            }
        }
    }
    return results;
}

} // namespace

void readSeries(std::vector<Series>& series, const std::function<void()>& verify)
{
    Workload workload;
    for (const auto& each : series) {
        workload.add(each.front().array->elements,
            std::ranges::all_of(each, [](const SeriesLink& link) { return isSplittable(*link.array); }));
    }
    std::vector<std::vector<LinkPiece>> results(workload.pieceCount());
    const auto join = [&](std::span<const Piece> pieces) {
        auto& links = series[pieces.front().item];
        for (const auto& piece : pieces) {
            const auto parts = std::move(results[piece.index]);
            for (std::size_t i = 0; i < links.size(); ++i) {
                auto& link = links[i];
                link.statistics.add(parts[i].statistics);
                link.ranges.push_back(parts[i].range);
                link.isVerbatim = parts[i].isVerbatim;
                link.failure = link.failure.empty() ? parts[i].failure : link.failure;
                if (const auto& part = parts[i].change) {
                    auto change = link.change.value_or(Difference());
                    change.add(*part);
                    link.change = change;
                }
            }
        }
        for (std::size_t i = 1; i < links.size(); ++i) {
            if (!links[i].failure.empty() || !links[i - 1].failure.empty()) {
                links[i].change.reset();
            }
        }
    };
    workload.run(
        {[&](const Piece& piece) { results[piece.index] = readSeriesPiece(series[piece.item], piece); },
            verify, join});
}

} // namespace ckptview
