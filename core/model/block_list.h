#pragma once

#include <bit>
#include <cstddef>
#include <vector>

namespace ckptview {

/// Grows without moving its elements. A deque does too, but in blocks so small that millions of elements
/// are slow to reach, and their memory never goes back to the system. Here each block is twice the last.
template <class T>
class BlockList {
public:
    static constexpr std::size_t kFirstBlockSize = 64;

    BlockList() = default;
    BlockList(BlockList&&) noexcept = default;
    BlockList& operator=(BlockList&&) noexcept = default;
    ~BlockList() = default;

    /// Returns its position.
    std::size_t add(T element)
    {
        if (m_size == startOf(m_blocks.size())) {
            std::vector<T> block;
            block.reserve(kFirstBlockSize << m_blocks.size());
            m_blocks.push_back(std::move(block));
        }
        m_blocks.back().push_back(std::move(element));
        return m_size++;
    }

    /// How many more would lie side by side, before a new block starts.
    std::size_t roomInBlock() const { return startOf(m_blocks.size()) - m_size; }

    void shrinkTo(std::size_t size)
    {
        m_blocks.resize(size == 0 ? 0 : blockOf(size - 1) + 1);
        if (size > 0) {
            m_blocks.back().resize(size - startOf(m_blocks.size() - 1));
        }
        m_size = size;
    }

    std::size_t size() const { return m_size; }
    T& operator[](std::size_t index) { return m_blocks[blockOf(index)][index - startOf(blockOf(index))]; }
    const T& operator[](std::size_t index) const
    {
        return m_blocks[blockOf(index)][index - startOf(blockOf(index))];
    }

private:
    static std::size_t startOf(std::size_t block) { return (kFirstBlockSize << block) - kFirstBlockSize; }
    static std::size_t blockOf(std::size_t index)
    {
        return static_cast<std::size_t>(std::bit_width(index / kFirstBlockSize + 1)) - 1;
    }

    std::vector<std::vector<T>> m_blocks;
    std::size_t m_size = 0;
};

} // namespace ckptview
