#pragma once

#include "core/numerics/pool.h"

#include <deque>
#include <mutex>
#include <span>
#include <vector>

namespace ckptview {

/// A run of one item's elements.
struct Piece {
    std::size_t item = 0;
    /// Its position among all pieces; an item's pieces are adjacent and in order.
    std::size_t index = 0;
    std::uint64_t first = 0;
    std::uint64_t count = 0;
};

/// Spreads tensors over the pool, splitting the large and batching the small. The split depends on
/// the sizes alone, so results do not depend on the number of threads.
class Workload {
public:
    static constexpr std::uint64_t kPieceElements = 4 << 20;

    /// Adds the next item.
    void add(std::uint64_t elements, bool maySplit = true);
    std::size_t pieceCount() const { return m_pieces.size(); }
    const Progress& progress() const { return m_progress; }
    /// For when a host does the work.
    Progress& progress() { return m_progress; }

    struct Steps {
        std::function<void(const Piece&)> work;
        /// Throws if what was just read cannot be trusted.
        std::function<void()> verify;
        /// Gets all pieces of an item once they are done and verified. Calls never overlap.
        std::function<void(std::span<const Piece>)> finish;
    };
    /// After a cancel, calling it again does what is left.
    void run(const Steps& steps);
    /// From any thread: takes these items next.
    void prioritise(std::span<const std::size_t> items);

private:
    struct Task {
        std::size_t firstPiece = 0;
        std::size_t pieces = 0;
        std::uint64_t elements = 0;
        bool isClaimed = false;
        bool isDone = false;
    };
    struct Item {
        std::size_t firstPiece = 0;
        std::size_t pieces = 0;
        std::size_t firstTask = 0;
        std::size_t piecesLeft = 0;
    };

    Task& claim();

    std::vector<Piece> m_pieces;
    std::vector<Task> m_tasks;
    std::vector<Item> m_items;
    std::deque<std::size_t> m_urgent;
    std::size_t m_nextTask = 0;
    std::mutex m_mutex;
    Progress m_progress;
};

} // namespace ckptview
