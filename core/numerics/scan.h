#pragma once

#include "core/model/checkpoint.h"
#include "core/numerics/row_peaks.h"
#include "core/numerics/statistics.h"
#include "core/numerics/workload.h"

#include <map>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {

/// The CRC of some bytes of a source.
struct CheckedRange {
    std::uint64_t offset = 0;
    std::uint64_t sizeBytes = 0;
    std::uint32_t crc = 0;
    CrcKind kind = CrcKind::Crc32;
};

struct ScanResults {
    /// By tensor. Nothing where it is not read yet, or has a note instead.
    std::vector<std::optional<Statistics>> statistics;
    /// Why a tensor's values could not be read.
    std::map<TensorId, std::string> notes;
    /// For the tensors of `watchedRows` that have any, how many rows are zero or vanish beside the others.
    std::map<TensorId, std::uint64_t> faintRows;
    /// Positions in Checkpoint::checksums.
    std::vector<std::size_t> wrongChecksums;
    std::size_t tensorsDone = 0;
    bool isComplete = false;

    bool isPending(TensorId id) const { return !statistics[id] && !notes.contains(id); }
};

using ScanResultsPtr = std::shared_ptr<const ScanResults>;

/// One pass over a checkpoint's values on all cores, in bounded memory; on its host, if it has one.
class Scan {
public:
    struct Options {
        bool verifyChecksums = false;
        /// All if there is none.
        std::function<bool(TensorId)> wants;
        /// Leaves out the checksums of bytes that only unwanted tensors show.
        bool sparesUnwanted = false;
        std::unordered_set<TensorId> watchedRows;
    };

    Scan(CheckpointPtr checkpoint, const Options& options);

    /// Before run(): takes what another pass found of a tensor that is not wanted here, with the sums of
    /// its source's bytes, which then need no reading.
    void adopt(TensorId id, const Statistics& statistics, const std::string& failure,
        const std::vector<CheckedRange>& ranges);

    /// Throws Cancelled or FileChangedError. After a cancel, calling it again does what is left.
    void run();
    /// The rest may be called from any thread, while it runs.
    void prioritise(const std::vector<TensorId>& tensors);
    ScanResultsPtr results() const;
    const Progress& progress() const { return m_workload.progress(); }

private:
    struct PieceResult {
        RowPeaks rows;
        Statistics statistics;
        std::string failure;
        std::size_t checksum = 0;
        CheckedRange range;
    };

    void runOn(const Host& host);
    void work(const Piece& piece);
    void finish(std::span<const Piece> pieces);
    bool checksumHolds(std::size_t index);

    CheckpointPtr m_checkpoint;
    bool m_verifyChecksums;
    bool m_sparesUnwanted;
    std::unordered_set<TensorId> m_watchedRows;
    Workload m_workload;
    /// Each item is a tensor and those that are tied to it.
    std::vector<std::vector<TensorId>> m_items;
    std::vector<std::size_t> m_itemOf;
    std::vector<PieceResult> m_pieces;
    std::unordered_map<const ByteSource*, std::size_t> m_checksumOf;
    std::vector<std::vector<CheckedRange>> m_checkedRanges;
    std::unordered_set<const ByteSource*> m_spared;
    mutable std::mutex m_mutex;
    ScanResults m_results;
    /// Not yet passed on to the host.
    std::vector<TensorId> m_urgent;
};

} // namespace ckptview
