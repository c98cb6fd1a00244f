#pragma once

#include "core/io/byte_source.h"
#include "core/io/error.h"

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// A GET.
struct HttpRequest {
    std::string url;
    /// Lines such as "Authorization: ...". They go to the origin of `url`, and to no other.
    std::vector<std::string> credentials;
    /// "user:password", likewise.
    std::string login;
    /// Size 0 asks for everything.
    ByteRange range;
};

struct HttpReply {
    long status = 0;
    /// By name, in lower case.
    std::map<std::string, std::string> headers;
    std::string body;
    /// The body passes kLargestBodyBytes, and was not taken.
    bool isTooLarge = false;
    /// Where redirects led. It may hold a signature, so it is never shown.
    std::string url;
    /// They led to another host, which was given no credentials.
    bool leftOrigin = false;

    std::string header(const std::string& name) const;
    bool isSuccess() const { return status == 200 || status == 206; }
    /// The service's own word for a failure, such as "NoSuchKey", or "".
    std::string errorCode() const;
};

/// A 401 or 403.
class DeniedByServer : public Error {
public:
    explicit DeniedByServer(const std::string& cause)
        : Error(ErrorKind::Unreachable, {}, cause)
    {
    }
};

constexpr std::uint64_t kLargestBodyBytes = 64 << 20;

/// Follows redirects, and tries again after a lost connection, a stall, a 429 or a 5xx. Returns any other
/// answer; else throws Cancelled, or an Unreachable error with the cause alone.
HttpReply httpGet(const HttpRequest& request);

/// Throws for an answer that is no success: Missing for a 404, else Unreachable. `advice` follows a denial.
[[noreturn]] void throwRefusal(const HttpReply& reply, std::string_view advice = {});
[[noreturn]] void throwUnreachable(const std::string& cause);

/// What each <tag> of an XML text holds, still escaped.
std::vector<std::string_view> xmlElements(std::string_view xml, const std::string& tag);
/// The first one's text, or "".
std::string xmlText(std::string_view xml, const std::string& tag);

} // namespace ckptview
