#include "core/numerics/scan.h"

#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/per_thread.h"
#include "core/model/spread_source.h"
#include "core/numerics/buffer.h"
#include "core/numerics/errands.h"
#include "core/numerics/views.h"

#include <algorithm>
#include <utility>

namespace ckptview {
namespace {
constexpr std::size_t kNoItem = SIZE_MAX;
} // namespace

Scan::Scan(CheckpointPtr checkpoint, const Options& options)
    : m_checkpoint(std::move(checkpoint))
    , m_verifyChecksums(options.verifyChecksums)
    , m_sparesUnwanted(options.sparesUnwanted)
    , m_watchedRows(options.watchedRows)
    , m_itemOf(m_checkpoint->tensors.size(), kNoItem)
{
    m_results.statistics.resize(m_itemOf.size());
    for (TensorId id{}; id < m_checkpoint->tensorCount(); ++id) {
        const auto& tensor = m_checkpoint->tensors[id];
        if (options.wants && !options.wants(id)) {
            continue;
        }
        if (tensor.tiedTo != kNoTensor && m_itemOf[tensor.tiedTo] != kNoItem) {
            m_itemOf[id] = m_itemOf[tensor.tiedTo];
            m_items[m_itemOf[id]].push_back(id);
            continue;
        }
        m_itemOf[id] = m_items.size();
        m_items.push_back({id});
        m_workload.add(
            tensor.array->absence() != nullptr ? 0 : tensor.array->elements, isSplittable(*tensor.array));
    }
    m_pieces.resize(m_workload.pieceCount());
    if (options.sparesUnwanted) {
        for (const bool isWanted : {false, true}) {
            for (TensorId id{}; id < m_checkpoint->tensorCount(); ++id) {
                if ((m_itemOf[id] != kNoItem) == isWanted) {
                    forEachStorage(m_checkpoint->array(id), [&](const ByteSource* source) {
                        if (isWanted) {
                            m_spared.erase(source);
                        } else {
                            m_spared.insert(source);
                        }
                    });
                }
            }
        }
    }
    if (m_verifyChecksums) {
        m_checkedRanges.resize(m_checkpoint->checksums.size());
        for (std::size_t i = 0; i < m_checkedRanges.size(); ++i) {
            m_checksumOf[m_checkpoint->checksums[i].bytes.get()] = i;
        }
    }
}

void Scan::work(const Piece& piece)
{
    auto& result = m_pieces[piece.index];
    result = {};
    try {
        const auto& stored = m_checkpoint->array(m_items[piece.item].front());
        const bool watchesRows = m_watchedRows.contains(m_items[piece.item].front());
        const auto array =
            watchesRows && storageOrderOf(stored).front() != 0 ? stored : inStorageOrder(stored);
        const TensorReader reader(array);
        const auto checksum =
            reader.isVerbatim() ? m_checksumOf.find(array.strided()->source.get()) : m_checksumOf.end();
        const bool isSummed = checksum != m_checksumOf.end();
        if (watchesRows) {
            result.rows = {stored.elements / stored.shape.front(), piece.first};
        }
        const auto kind = isSummed ? m_checkpoint->checksums[checksum->second].kind : CrcKind::Crc32;
        std::uint32_t crc = 0;
        result.statistics =
            statisticsOf(reader, piece.first, piece.count, [&](std::span<const std::byte> bytes) {
                crc = isSummed ? crcOf(kind, bytes, crc) : 0;
                if (watchesRows) {
                    result.rows.add(reader.valueType(), bytes);
                }
            });
        if (!isSummed) {
            return;
        }
        result.checksum = checksum->second;
        result.range = {array.strided()->offsetBytes + piece.first * reader.valueBytes(),
            piece.count * reader.valueBytes(), crc, kind};
    } catch (const FormatError& error) {
        result.failure = error.what();
    }
}

void Scan::adopt(TensorId id, const Statistics& statistics, const std::string& failure,
    const std::vector<CheckedRange>& ranges)
{
    if (!failure.empty()) {
        m_results.notes[id] = failure;
        return;
    }
    m_results.statistics[id] = statistics;
    if (const auto found = ranges.empty()
            ? m_checksumOf.end()
            : m_checksumOf.find(m_checkpoint->array(id).strided()->source.get());
        found != m_checksumOf.end()) {
        std::ranges::copy(ranges, std::back_inserter(m_checkedRanges[found->second]));
    }
}

void Scan::finish(std::span<const Piece> pieces)
{
    RowPeaks rows;
    Statistics total;
    std::string failure;
    for (const auto& piece : pieces) {
        auto& result = m_pieces[piece.index];
        rows.join(std::exchange(result.rows, {}));
        total.add(result.statistics);
        if (failure.empty()) {
            failure = result.failure;
        }
        if (result.range.sizeBytes > 0) {
            m_checkedRanges[result.checksum].push_back(result.range);
        }
    }
    const auto faintRows = failure.empty() ? rows.faintRows() : 0;
    const std::scoped_lock lock(m_mutex);
    if (faintRows > 0) {
        m_results.faintRows[m_items[pieces.front().item].front()] = faintRows;
    }
    for (const auto id : m_items[pieces.front().item]) {
        if (failure.empty()) {
            m_results.statistics[id] = total;
        } else {
            m_results.notes[id] = failure;
        }
        ++m_results.tensorsDone;
    }
}

/// Joins the sums that the statistics took along the way, and reads only what they did not cover.
bool Scan::checksumHolds(std::size_t index)
{
    const auto& checksum = m_checkpoint->checksums[index];
    if (m_spared.contains(checksum.bytes.get())) {
        return true;
    }
    if (const auto* own = dynamic_cast<const SelfCheckingSource*>(checksum.bytes.get())) {
        return own->holdsItsChecksums();
    }
    std::ranges::sort(m_checkedRanges[index], {}, &CheckedRange::offset);
    std::uint32_t crc = 0;
    std::uint64_t done = 0;
    const auto readUpTo = [&](std::uint64_t end) {
        constexpr std::uint64_t kStepBytes = 256 << 10;
        thread_local auto& buffer = madeForThread<Buffer>();
        while (done < end) {
            throwIfCancelled();
            const std::span bytes(buffer.reserve(kStepBytes), std::min(kStepBytes, end - done));
            checksum.bytes->read(done, bytes);
            crc = crcOf(checksum.kind, bytes, crc);
            done += bytes.size();
        }
    };
    try {
        for (const auto& range : m_checkedRanges[index]) {
            if (range.offset < done || range.kind != checksum.kind) {
                continue;
            }
            readUpTo(range.offset);
            crc = crcJoined(checksum.kind, crc, range.crc, range.sizeBytes);
            done += range.sizeBytes;
        }
        readUpTo(checksum.bytes->size());
    } catch (const FormatError&) {
        return false;
    }
    return crc == checksum.crc;
}

void Scan::runOn(const Host& host)
{
    ScanRequest request{recipeOf(*m_checkpoint), m_verifyChecksums, m_sparesUnwanted, {},
        {m_watchedRows.begin(), m_watchedRows.end()}};
    for (const auto& item : m_items) {
        request.wanted.insert(request.wanted.end(), item.begin(), item.end());
    }
    const auto adoptNews = [&](const ScanNews& news) {
        const std::scoped_lock lock(m_mutex);
        for (const auto& [id, statistics, note, faintRows] : news.tensors) {
            host.require(id < m_itemOf.size() && m_itemOf[id] != kNoItem
                && (faintRows == 0 || m_watchedRows.contains(id)));
            m_results.tensorsDone += m_results.isPending(id) ? 1 : 0;
            if (statistics) {
                m_results.statistics[id] = statistics;
            } else {
                m_results.notes[id] = note;
            }
            if (faintRows > 0) {
                m_results.faintRows[id] = faintRows;
            }
        }
        news.advance.showIn(m_workload.progress());
        return m_urgent.empty() ? "" : toWire(std::exchange(m_urgent, {}));
    };
    const auto last = host.follow(
        kScanErrand, [&](WireReader news) { return adoptNews(fromWire<ScanNews>(news)); }, request);
    adoptNews(last);
    const std::scoped_lock lock(m_mutex);
    host.require(m_results.tensorsDone == request.wanted.size()
        && std::ranges::all_of(
            last.wrongChecksums, [&](std::size_t index) { return index < m_checkedRanges.size(); }));
    m_results.wrongChecksums = last.wrongChecksums;
    m_results.isComplete = true;
}

void Scan::run()
{
    if (const auto* host = hostOf(*m_checkpoint)) {
        runOn(*host);
        return;
    }
    m_workload.run({[this](const Piece& piece) { work(piece); }, [this] { m_checkpoint->verifyUnchanged(); },
        [this](auto pieces) { finish(pieces); }});

    std::vector<char> holds(m_checkedRanges.size());
    const auto groups = std::min<std::size_t>(holds.size(), 256);
    forEach(groups, [&](std::size_t group) {
        for (auto i = group; i < holds.size(); i += groups) {
            holds[i] = checksumHolds(i) ? 1 : 0;
        }
    });
    m_checkpoint->verifyUnchanged();

    const std::scoped_lock lock(m_mutex);
    m_results.wrongChecksums.clear();
    for (std::size_t i = 0; i < holds.size(); ++i) {
        if (holds[i] == 0) {
            m_results.wrongChecksums.push_back(i);
        }
    }
    m_results.isComplete = true;
}

void Scan::prioritise(const std::vector<TensorId>& tensors)
{
    std::vector<std::size_t> items;
    for (const auto id : tensors) {
        if (m_itemOf[id] != kNoItem) {
            items.push_back(m_itemOf[id]);
        }
    }
    m_workload.prioritise(items);
    const std::scoped_lock lock(m_mutex);
    m_urgent = tensors;
}

ScanResultsPtr Scan::results() const
{
    const std::scoped_lock lock(m_mutex);
    return std::make_shared<ScanResults>(m_results);
}

} // namespace ckptview
