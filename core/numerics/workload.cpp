#include "core/numerics/workload.h"

#include "core/io/checked.h"

#include <algorithm>

namespace ckptview {

void Workload::add(std::uint64_t elements, bool maySplit)
{
    constexpr std::size_t kMostPiecesInTask = 256;
    const auto step = maySplit ? kPieceElements : std::max<std::uint64_t>(elements, 1);
    const auto pieces = std::max<std::uint64_t>(ceilDivide(elements, step), 1);
    Item item{m_pieces.size(), pieces, 0, pieces};
    for (std::uint64_t i = 0; i < pieces; ++i) {
        const auto count = std::min(step, elements - i * step);
        if (m_tasks.empty() || m_tasks.back().pieces == kMostPiecesInTask
            || m_tasks.back().elements + count > kPieceElements) {
            m_tasks.push_back({m_pieces.size()});
        }
        if (i == 0) {
            item.firstTask = m_tasks.size() - 1;
        }
        ++m_tasks.back().pieces;
        m_tasks.back().elements += count;
        m_pieces.push_back({m_items.size(), m_pieces.size(), i * step, count});
    }
    m_items.push_back(item);
    m_progress.total += elements + pieces;
}

void Workload::prioritise(std::span<const std::size_t> items)
{
    const std::scoped_lock lock(m_mutex);
    m_urgent.clear();
    for (const auto item : items) {
        for (std::size_t i = 0; i < m_items[item].pieces; ++i) {
            m_urgent.push_back(m_items[item].firstTask + i);
        }
    }
}

Workload::Task& Workload::claim()
{
    const std::scoped_lock lock(m_mutex);
    while (!m_urgent.empty() && m_tasks[m_urgent.front()].isClaimed) {
        m_urgent.pop_front();
    }
    while (m_tasks[m_nextTask].isClaimed) {
        ++m_nextTask;
    }
    auto& task = m_tasks[m_urgent.empty() ? m_nextTask : m_urgent.front()];
    task.isClaimed = true;
    return task;
}

void Workload::run(const Steps& steps)
{
    std::size_t tasksLeft = 0;
    {
        const std::scoped_lock lock(m_mutex);
        m_nextTask = 0;
        for (auto& task : m_tasks) {
            task.isClaimed = task.isDone;
            tasksLeft += task.isDone ? 0 : 1;
        }
    }
    forEach(tasksLeft, [&](std::size_t) {
        auto& task = claim();
        const auto pieces = std::span(m_pieces).subspan(task.firstPiece, task.pieces);
        std::ranges::for_each(pieces, steps.work);
        if (steps.verify) {
            steps.verify();
        }
        const std::scoped_lock lock(m_mutex);
        task.isDone = true;
        for (const auto& piece : pieces) {
            if (auto& item = m_items[piece.item]; --item.piecesLeft == 0 && steps.finish) {
                steps.finish(std::span(m_pieces).subspan(item.firstPiece, item.pieces));
            }
        }
        m_progress.done += task.elements + task.pieces;
    });
}

} // namespace ckptview
