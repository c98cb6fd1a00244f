#pragma once

#include "core/io/compression.h"

namespace ckptview {

/// Feeds a compression library from a source, through all the frames that lie end to end.
class Decompressor : public Decoder {
public:
    static std::unique_ptr<Decompressor> start(Compression compression, SourcePtr compressed);

    /// Hands out everything before a fault, and then throws FormatError.
    std::size_t produce(std::span<std::byte> out) final;
    /// False after the last byte of a stream that is cut.
    bool isFinished() const { return m_isFinished; }
    std::uint64_t consumedBytes() const { return m_fedBytes - m_pending.size(); }

protected:
    /// What one call of the library did.
    struct Step {
        std::size_t taken = 0;
        std::size_t given = 0;
        bool endsFrame = false;
        std::string fault;
    };

private:
    virtual void startFrame() = 0;
    virtual Step step(std::span<std::byte> in, std::span<std::byte> out) = 0;
    bool findNextFrame();

    Compression m_compression = Compression::Deflate;
    SourcePtr m_compressed;
    std::vector<std::byte> m_input;
    std::span<std::byte> m_pending;
    std::uint64_t m_fedBytes = 0;
    bool m_isFinished = false;
    std::string m_fault;
};

/// zstd and lz4 share these frames, which hold what a tool adds: a magic, a u32 size and the bytes.
bool isSkippableFrame(std::string_view head);

} // namespace ckptview
