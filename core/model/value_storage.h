#pragma once

#include "core/model/ids.h"

#include <array>
#include <memory>
#include <span>
#include <vector>

namespace ckptview {

/// Grows without moving its elements. A deque does too, but in blocks so small that millions of
/// elements are slow to reach and to free.
template <class T>
class BlockList {
public:
    BlockList() = default;
    BlockList(BlockList&&) noexcept = default;
    BlockList& operator=(BlockList&&) noexcept = default;
    ~BlockList() = default;

    /// Returns its position.
    std::size_t add(T element)
    {
        if (m_size == m_blocks.size() * kBlockSize) {
            std::vector<T> block;
            block.reserve(kBlockSize);
            m_blocks.push_back(std::move(block));
        }
        m_blocks.back().push_back(std::move(element));
        return m_size++;
    }

    std::size_t size() const { return m_size; }
    T& operator[](std::size_t index) { return m_blocks[index / kBlockSize][index % kBlockSize]; }
    const T& operator[](std::size_t index) const { return m_blocks[index / kBlockSize][index % kBlockSize]; }

private:
    static constexpr std::size_t kBlockSize = 512;

    std::vector<std::vector<T>> m_blocks;
    std::size_t m_size = 0;
};

/// A container's items. Nearly all of a pickle's containers have a few, which need no allocation.
class ItemList {
public:
    std::span<ValueId> view() { return m_many ? std::span(*m_many) : std::span(m_few).first(m_fewCount); }
    std::span<const ValueId> view() const
    {
        return m_many ? std::span<const ValueId>(*m_many) : std::span(m_few).first(m_fewCount);
    }

    /// `items` may not be its own.
    void append(std::span<const ValueId> items)
    {
        if (!m_many && m_fewCount + items.size() <= m_few.size()) {
            for (const auto id : items) {
                m_few.at(m_fewCount++) = id;
            }
            return;
        }
        if (!m_many) {
            m_many = std::make_unique<std::vector<ValueId>>(m_few.begin(), m_few.begin() + m_fewCount);
        }
        m_many->insert(m_many->end(), items.begin(), items.end());
    }

private:
    std::array<ValueId, 7> m_few{};
    std::uint32_t m_fewCount = 0;
    std::unique_ptr<std::vector<ValueId>> m_many;
};

} // namespace ckptview
