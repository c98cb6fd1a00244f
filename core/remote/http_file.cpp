#include "core/remote/http_file.h"

#include "core/io/curl_library.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/block_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

namespace ckptview {

namespace {

/// Which bytes of the file an answer holds.
struct Portion {
    std::uint64_t offset = 0;
    std::uint64_t fileBytes = 0;
};

Portion portionOf(const HttpReply& reply)
{
    if (reply.isTooLarge) {
        throwUnreachable(
            fmt::format("the server ignores range requests, and the file is over {} MiB; download it first",
                kLargestBodyBytes >> 20));
    }
    // "bytes 0-99/1234". Some servers send it with status 200.
    const auto range = reply.header("content-range");
    if (range.empty() && reply.status == 200) {
        return {0, reply.body.size()};
    }
    const auto span = lastPart(beforeLast(range, '/'), ' ');
    const auto first = parseUnsigned(beforeLast(span, '-'));
    const auto last = parseUnsigned(lastPart(span, '-'));
    const auto total = parseUnsigned(lastPart(range, '/'));
    if (!first || !last || !total || *first > *last || *last >= *total || *total > std::uint64_t{1} << 62) {
        throwUnreachable("the server's answer does not say which bytes of the file it holds");
    }
    if (reply.body.size() != *last - *first + 1) {
        throwUnreachable(fmt::format("the server sent {} where it promised {}",
            counted(reply.body.size(), "byte"), withCommas(*last - *first + 1)));
    }
    return {*first, *total};
}

std::string versionTagOf(const HttpReply& reply)
{
    const auto tag = reply.header("etag");
    return tag.empty() ? reply.header("last-modified") : tag.substr(tag.starts_with("W/") ? 2 : 0);
}

/// One version of a file, without a cache.
class HttpRanges {
public:
    HttpRanges(
        HttpTarget target, const HttpReply& first, std::uint64_t sizeBytes, std::function<void()> onChange)
        : m_target(std::move(target))
        , m_onChange(std::move(onChange))
        , m_tag(versionTagOf(first))
        , m_size(sizeBytes)
    {
        noteShortcut(first);
    }

    const HttpTarget& target() const { return m_target; }

    std::string fetch(ByteRange range) const
    {
        try {
            std::string bytes;
            // A server may give less than was asked for, or more.
            while (bytes.size() < range.sizeBytes) {
                const ByteRange rest{range.offset + bytes.size(), range.sizeBytes - bytes.size()};
                auto reply = ask(rest);
                const auto skipped = rest.offset - checkedOffsetOf(reply);
                if (skipped >= reply.body.size()) {
                    throwUnreachable("the server sent other bytes than were asked for");
                }
                if (bytes.empty() && skipped == 0 && reply.body.size() == rest.sizeBytes) {
                    return std::move(reply.body);
                }
                bytes.append(reply.body, skipped, rest.sizeBytes);
            }
            return bytes;
        } catch (const FileChangedError&) {
            throw;
        } catch (const Error& error) {
            throw error.at(m_target.path);
        }
    }

private:
    HttpReply ask(ByteRange range) const
    {
        std::unique_lock lock(m_mutex);
        const auto shortcut = m_shortcut;
        lock.unlock();
        // Once its signature has expired, the first address gives a new one.
        if (auto reply = shortcut.empty() ? HttpReply() : httpGet({.url = shortcut, .range = range});
            reply.isSuccess()) {
            return reply;
        }
        auto reply = m_target.get(range);
        noteShortcut(reply);
        return reply;
    }

    /// A file that never changes can be fetched from where it was redirected to, if that needs no
    /// credentials.
    void noteShortcut(const HttpReply& reply) const
    {
        const std::scoped_lock lock(m_mutex);
        m_shortcut = m_target.version && reply.isSuccess() && reply.leftOrigin ? reply.url : "";
    }

    std::uint64_t checkedOffsetOf(const HttpReply& reply) const
    {
        const bool isGone = reply.status == 404 || reply.status == 410;
        if (!reply.isSuccess() && !isGone && reply.status != 416) {
            throwRefusal(reply, m_target.advice);
        }
        const auto portion = reply.isSuccess() ? portionOf(reply) : Portion();
        if (portion.fileBytes != m_size || (!m_target.version && versionTagOf(reply) != m_tag)) {
            m_onChange();
            throw FileChangedError(
                fmt::format("{} was {} on the server while it was being read; open it again", m_target.path,
                    isGone ? "removed" : "changed"));
        }
        return portion.offset;
    }

    HttpTarget m_target;
    std::function<void()> m_onChange;
    std::string m_tag;
    std::uint64_t m_size;
    mutable std::mutex m_mutex;
    mutable std::string m_shortcut;
};

class HttpFile final : public StoredFile {
public:
    HttpFile(const std::shared_ptr<const HttpRanges>& ranges, const FileIdentity& identity, std::string head)
        : m_ranges(ranges)
        , m_identity(identity)
        , m_bytes(cachedSource([ranges](ByteRange range) { return ranges->fetch(range); }, identity.sizeBytes,
              std::move(head)))
    {
    }

    std::uint64_t size() const override { return m_identity.sizeBytes; }
    const std::string& path() const override { return m_ranges->target().path; }
    const FileIdentity& identity() const override { return m_identity; }
    std::string contentKey() const override { return m_ranges->target().hash; }
    void prefetch(std::span<const ByteRange> ranges) const override { m_bytes->prefetch(ranges); }
    void verifyUnchanged() const override
    {
        if (!m_ranges->target().version && size() > 0) {
            m_ranges->fetch({0, 1});
        }
    }
    /// Each answer was checked as it came.
    void verifyReads() const override { }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_bytes->read(offset, out);
    }

    std::shared_ptr<const HttpRanges> m_ranges;
    FileIdentity m_identity;
    SourcePtr m_bytes;
};

} // namespace

FilePtr openHttpFile(HttpTarget target, std::uint64_t headBytes, std::function<void()> onChange)
{
    auto reply = target.get({0, headBytes});
    // An empty file has no first byte to give.
    const bool isEmpty =
        reply.status == 416 || (reply.isSuccess() && reply.header("content-range").ends_with("/0"));
    if (!reply.isSuccess() && !isEmpty) {
        throwRefusal(reply, target.advice);
    }
    const auto portion = isEmpty ? Portion() : portionOf(reply);
    if (portion.offset != 0) {
        throwUnreachable("the server sent other bytes than were asked for");
    }
    if (!reply.headers.contains("content-range") && reply.body.size() == headBytes
        && target.get({0, 1}).body.size() != headBytes) {
        throwUnreachable("the server answers a range request without saying how long the file is");
    }
    if (reply.header("content-type").starts_with("text/html")
        && lowered(trimmed(reply.body.substr(0, 64))).starts_with('<') && !target.path.ends_with(".html")
        && !target.version) {
        throw Error(
            "the server sent a web page, not a file; a folder cannot be listed over plain HTTP, so name a "
            "file or a shard index");
    }
    if (target.version && target.version->sizeBytes != portion.fileBytes) {
        throwUnreachable(fmt::format("the server lists {}, but has {}",
            counted(target.version->sizeBytes, "byte"), withCommas(portion.fileBytes)));
    }
    // Without a tag, nothing that was kept of an earlier visit may count as being of this version.
    static const auto visit = std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
    const auto tag = versionTagOf(reply);
    const auto identity = target.version.value_or(remoteVersion(target.path, portion.fileBytes,
        curlLibrary().parseDate(reply.header("last-modified").c_str(), nullptr), tag.empty() ? visit : tag));
    const auto ranges =
        std::make_shared<const HttpRanges>(std::move(target), reply, portion.fileBytes, std::move(onChange));
    return std::make_shared<HttpFile>(ranges, identity, isEmpty ? "" : std::move(reply.body));
}

FileIdentity remoteVersion(
    std::string_view path, std::uint64_t sizeBytes, std::int64_t seconds, std::string_view tag)
{
    constexpr std::int64_t kBillion = 1'000'000'000;
    const std::hash<std::string_view> hash;
    return {UINT64_MAX, hash(path), sizeBytes,
        std::clamp<std::int64_t>(seconds, 0, 9 * kBillion) * kBillion
            + static_cast<std::int64_t>(hash(tag) % kBillion)};
}

} // namespace ckptview
