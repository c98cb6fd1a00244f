#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace ckptview {

/// Uninitialised memory that only grows. Page-aligned, since the kernel copies into that fastest.
class Buffer {
public:
    template <class T = std::byte>
    T* reserve(std::size_t count)
    {
        if (count * sizeof(T) > m_sizeBytes || !m_bytes) {
            m_bytes.reset(::operator new(count * sizeof(T), kAlignment));
            m_sizeBytes = count * sizeof(T);
        }
        return static_cast<T*>(m_bytes.get());
    }

private:
    static constexpr std::align_val_t kAlignment{4096};
    struct Release {
        void operator()(void* bytes) const { ::operator delete(bytes, kAlignment); }
    };

    std::unique_ptr<void, Release> m_bytes;
    std::size_t m_sizeBytes = 0;
};

} // namespace ckptview
