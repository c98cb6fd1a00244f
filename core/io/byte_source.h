#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ckptview {

struct ByteRange {
    std::uint64_t offset = 0;
    std::uint64_t sizeBytes = 0;
};

/// Bytes that can be read at any position, from any number of threads.
class ByteSource {
public:
    ByteSource() = default;
    ByteSource(const ByteSource&) = delete;
    ByteSource& operator=(const ByteSource&) = delete;
    virtual ~ByteSource() = default;

    virtual std::uint64_t size() const = 0;
    /// Fills `out` whole, or throws.
    void read(std::uint64_t offset, std::span<std::byte> out) const;
    std::string readString(std::uint64_t offset, std::uint64_t length) const;
    /// The first `length` bytes, or all if there are fewer.
    std::string head(std::uint64_t length) const;
    /// Everything, within the limit on headers.
    std::string whole() const;
    /// A hint that these will be read soon, so that a slow store can fetch them all at once.
    virtual void prefetch(std::span<const ByteRange> /*ranges*/) const { }
    /// Two sources with one key hold the same bytes, by a hash that their store gave. Mostly there is none:
    /// "".
    virtual std::string contentKey() const { return {}; }

private:
    /// The range is known to be inside the source, and not empty.
    virtual void readInside(std::uint64_t offset, std::span<std::byte> out) const = 0;
};

using SourcePtr = std::shared_ptr<const ByteSource>;

SourcePtr memorySource(std::string bytes);
SourcePtr zeroSource(std::uint64_t sizeBytes);
/// Throws TruncatedError if the range passes the end of `parent`.
SourcePtr sliceOf(SourcePtr parent, std::uint64_t offset, std::uint64_t length);
SourcePtr joinedSource(std::vector<SourcePtr> parts);

} // namespace ckptview
