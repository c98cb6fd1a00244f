#include "core/io/decoded_source.h"

#include "core/io/cancel.h"
#include "core/io/descriptor_pool.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/process.h"
#include "core/io/recent_buffers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>

namespace ckptview {
namespace {

constexpr std::uint64_t kLargestInMemoryBytes = 1 << 20;
constexpr std::uint64_t kDecodeStepBytes = 256 << 10;

struct Spool {
    std::mutex mutex;
    std::unique_ptr<Decoder> decoder;
    std::uint64_t filledBytes = 0;
    std::vector<std::byte> memory;
    std::optional<Descriptor> file;
};

RecentBuffers<Spool>& recentSpools()
{
    static auto* const spools = new RecentBuffers<Spool>(
        std::clamp<std::size_t>(descriptorLimit() / 4, 2, 8 + 2 * std::size_t{usableCores()}));
    return *spools;
}

class DecodedSource final : public ByteSource {
public:
    DecodedSource(std::uint64_t sizeBytes, std::function<std::unique_ptr<Decoder>()> start)
        : m_size(sizeBytes)
        , m_start(std::move(start))
    {
    }
    ~DecodedSource() override { recentSpools().release(this); }
    std::uint64_t size() const override { return m_size; }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const auto spool = recentSpools().acquire(this);
        const std::scoped_lock lock(spool->mutex);
        try {
            fill(*spool, offset + out.size());
        } catch (...) {
            spool->decoder.reset();
            spool->filledBytes = 0;
            spool->memory.clear();
            throw;
        }
        if (!spool->file) {
            std::memcpy(out.data(), spool->memory.data() + offset, out.size());
        } else if (!spool->file->readAt(offset, out)) {
            throw Error("cannot read " + spool->file->name());
        }
    }

    void fill(Spool& spool, std::uint64_t end) const
    {
        if (spool.filledBytes >= end) {
            return;
        }
        if (!spool.decoder) {
            spool.decoder = m_start();
        }
        if (m_size > kLargestInMemoryBytes && !spool.file) {
            spool.file.emplace(Descriptor::scratch());
        }
        std::vector<std::byte> step(std::clamp<std::uint64_t>(end - spool.filledBytes, 64, kDecodeStepBytes));
        while (spool.filledBytes < end) {
            throwIfCancelled();
            const auto bytes = std::span(step).first(spool.decoder->produce(step));
            if (bytes.empty()) {
                throw FormatError(
                    fmt::format("encoded data ends after {} of its {} bytes", spool.filledBytes, m_size));
            }
            if (spool.file) {
                spool.file->writeAt(spool.filledBytes, bytes);
            } else {
                spool.memory.insert(spool.memory.end(), bytes.begin(), bytes.end());
            }
            spool.filledBytes += bytes.size();
        }
    }

    std::uint64_t m_size;
    std::function<std::unique_ptr<Decoder>()> m_start;
};

} // namespace

SourcePtr decodedSource(std::uint64_t sizeBytes, std::function<std::unique_ptr<Decoder>()> start)
{
    limits::require(sizeBytes, limits::kInflatedBytes, "the inflated size in bytes");
    return std::make_shared<DecodedSource>(sizeBytes, std::move(start));
}

} // namespace ckptview
