#include "core/remote/exchange.h"

#include "core/io/cancel.h"
#include "core/io/curl_library.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/fetchers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// The multi handle holds the open sockets, and lets us wait in short steps.
class Connection {
public:
    Connection() = default;
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection()
    {
        curl.remove(multi, easy);
        curl.easyCleanup(easy);
        curl.multiCleanup(multi);
    }

    const CurlLibrary& curl = curlLibrary();
    CURLM* multi = curl.multiInit();
    CURL* easy = curl.easyInit();
};

struct IdleConnections {
    std::mutex mutex;
    std::vector<std::unique_ptr<Connection>> all;
};

IdleConnections& idleConnections()
{
    // Never destroyed: the TLS library may have shut down by then.
    static auto* const idle = new IdleConnections;
    return *idle;
}

std::unique_ptr<Connection> takeConnection()
{
    auto& idle = idleConnections();
    const std::scoped_lock lock(idle.mutex);
    if (idle.all.empty()) {
        return std::make_unique<Connection>();
    }
    auto connection = std::move(idle.all.back());
    idle.all.pop_back();
    return connection;
}

struct Receiver {
    HttpReply* reply;
    std::chrono::steady_clock::time_point lastHeard = std::chrono::steady_clock::now();
    std::exception_ptr failure;
    /// Without a length or chunks, a cut body looks like a whole one.
    bool isHttp1 = false;

    bool takeHeader(std::string_view line)
    {
        constexpr std::size_t kMostHeaders = 1000;
        if (line.starts_with("HTTP/")) {
            reply->headers.clear();
            isHttp1 = line.starts_with("HTTP/1");
        } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
            auto& value = reply->headers[lowered(line.substr(0, colon))];
            value = trimmed(line.substr(colon + 1));
        }
        return reply->headers.size() < kMostHeaders;
    }

    bool takeBody(std::string_view bytes)
    {
        auto& body = reply->body;
        const auto declared = body.empty() ? parseUnsigned(reply->header("content-length")).value_or(0) : 0;
        reply->isTooLarge = std::max<std::uint64_t>(declared, body.size() + bytes.size()) > kLargestBodyBytes;
        if (!reply->isTooLarge) {
            body.reserve(std::max<std::size_t>(declared, body.capacity()));
            body += bytes;
        }
        return !reply->isTooLarge;
    }

    template <bool (Receiver::*Take)(std::string_view)>
    static std::size_t call(const char* data, std::size_t /*one*/, std::size_t count, void* self)
    {
        auto& receiver = *static_cast<Receiver*>(self);
        receiver.lastHeard = std::chrono::steady_clock::now();
        try {
            return (receiver.*Take)({data, count}) ? count : 0;
        } catch (...) {
            receiver.failure = std::current_exception();
            return 0;
        }
    }
};

/// In our words or libcurl's fixed ones: its detailed messages can quote an address.
std::pair<Exchange::Fault, std::string> faultOf(
    CURLcode code, const Connection& connection, const std::string& host)
{
    using Fault = Exchange::Fault;
    long number = 0;
    connection.curl.getInfo(connection.easy, CURLINFO_OS_ERRNO, &number);
    switch (code) {
    case CURLE_OUT_OF_MEMORY: throw std::bad_alloc();
    case CURLE_PEER_FAILED_VERIFICATION:
        return {Fault::Lasting,
            fmt::format(
                "the certificate of {} cannot be verified; SSL_CERT_FILE names the authorities to trust",
                host)};
    case CURLE_COULDNT_RESOLVE_HOST:
        return {Fault::Passing, fmt::format("the host {} cannot be found", host)};
    case CURLE_COULDNT_CONNECT:
        return {Fault::Passing,
            fmt::format("cannot connect to {}{}", host,
                number == 0 ? "" : ": " + std::generic_category().message(static_cast<int>(number)))};
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return {
            Fault::Passing, fmt::format("the connection to {} was lost before the answer was whole", host)};
    default:
        return {code == CURLE_SSL_CONNECT_ERROR || code == CURLE_OPERATION_TIMEDOUT ? Fault::Passing
                                                                                    : Fault::Lasting,
            fmt::format("the request to {} failed: {}", host, connection.curl.errorText(code))};
    }
}

} // namespace

std::chrono::duration<double> stallLimit()
{
    const double chosen = std::strtod(firstVariable({"CKPTVIEW_TIMEOUT"}).c_str(), nullptr);
    // Longer would overflow the clock's ticks.
    constexpr double kLongestSeconds = 1e7;
    return std::chrono::duration<double>(chosen > 0 ? std::min(chosen, kLongestSeconds) : 15);
}

Exchange exchangeOnce(const HttpRequest& request)
{
    const auto& curl = curlLibrary();
    noteCurlStarted();
    Exchange result;
    Receiver receiver{&result.reply};
    std::unique_ptr<curl_slist, decltype(curl.listFree)> headers(
        curl.listAppend(nullptr, "Accept-Encoding: identity"), curl.listFree);
    auto connection = takeConnection();
    if (!headers || connection->easy == nullptr || connection->multi == nullptr) {
        throw std::bad_alloc();
    }
    for (const auto& line : request.credentials) {
        if (line.find_first_of("\r\n") != std::string::npos) {
            throwUnreachable("the token or key holds a line break");
        }
        curl.listAppend(headers.get(), line.c_str());
    }
    const auto set = [&](CURLoption option, auto value) { curl.setOption(connection->easy, option, value); };
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_USERAGENT, "ckptview/" CKPTVIEW_VERSION);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_HEADERFUNCTION, &Receiver::call<&Receiver::takeHeader>);
    set(CURLOPT_WRITEFUNCTION, &Receiver::call<&Receiver::takeBody>);
    set(CURLOPT_HEADERDATA, &receiver);
    set(CURLOPT_WRITEDATA, &receiver);
#if LIBCURL_VERSION_NUM >= 0x075700
    // Otherwise a cancel would wait for the name server.
    set(CURLOPT_QUICK_EXIT, 1L);
#endif
    if (const auto& [offset, sizeBytes] = request.range; sizeBytes > 0) {
        set(CURLOPT_RANGE, fmt::format("{}-{}", offset, offset + sizeBytes - 1).c_str());
    }
    if (!request.login.empty()) {
        set(CURLOPT_USERPWD, request.login.c_str());
    }
    if (const auto bundle = firstVariable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}); !bundle.empty()) {
        set(CURLOPT_CAINFO, bundle.c_str());
    }

    const auto host = Address(request.url).host;
    const auto limit = stallLimit();
    curl.add(connection->multi, connection->easy);
    for (int running = 1;; curl.poll(connection->multi, nullptr, 0, 50, nullptr)) {
        throwIfCancelled();
        if (curl.perform(connection->multi, &running) != CURLM_OK || running == 0) {
            break;
        }
        if (std::chrono::steady_clock::now() - receiver.lastHeard > limit) {
            return {.fault = Exchange::Fault::Stall,
                .cause = fmt::format("timed out: {} sent nothing for {:g} s", host, limit.count())};
        }
    }
    if (receiver.failure) {
        std::rethrow_exception(receiver.failure);
    }
    int left = 0;
    const auto* message = curl.nextMessage(connection->multi, &left);
    const auto code = message != nullptr ? message->data.result : CURLE_FAILED_INIT;
    auto& reply = result.reply;
    const char* redirect = nullptr;
    curl.getInfo(connection->easy, CURLINFO_RESPONSE_CODE, &reply.status);
    curl.getInfo(connection->easy, CURLINFO_REDIRECT_URL, &redirect);
    result.redirect = redirect != nullptr ? redirect : "";
    reply.url = request.url;
    if (code != CURLE_OK && !reply.isTooLarge) {
        std::tie(result.fault, result.cause) = faultOf(code, *connection, host);
    } else if (reply.status == 200 && receiver.isHttp1 && !reply.headers.contains("content-length")
        && !reply.headers.contains("transfer-encoding") && !reply.headers.contains("content-range")
        && request.range.sizeBytes > 0) {
        result.fault = Exchange::Fault::Lasting;
        result.cause =
            host + " ignores range requests and does not say how long the file is; download it first";
    }
    curl.remove(connection->multi, connection->easy);
    curl.easyReset(connection->easy);
    const std::scoped_lock lock(idleConnections().mutex);
    idleConnections().all.push_back(std::move(connection));
    return result;
}

} // namespace ckptview
