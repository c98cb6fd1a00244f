#include "core/remote/http.h"

#include "core/io/cancel.h"
#include "core/io/curl_library.h"
#include "core/io/error.h"
#include "core/io/file_system.h"
#include "core/io/text.h"
#include "core/numerics/pool_wait.h"
#include "core/remote/address.h"
#include "core/remote/exchange.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <utility>

namespace ckptview {

namespace {

using WaitTime = std::chrono::duration<double>;

void pauseFor(WaitTime time)
{
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, currentStopToken(),
        std::chrono::duration_cast<std::chrono::milliseconds>(time), [] { return false; });
    throwIfCancelled();
}

/// It is a number of seconds, or a date.
WaitTime retryAfter(const HttpReply& reply)
{
    const auto text = reply.header("retry-after");
    const auto seconds = parseUnsigned(text);
    return WaitTime(seconds
            ? static_cast<double>(*seconds)
            : std::difftime(curlLibrary().parseDate(text.c_str(), nullptr), std::time(nullptr)));
}

std::string answerOf(const HttpReply& reply)
{
    const auto code = reply.errorCode();
    return fmt::format(
        "{} answered {}{}", Address(reply.url).host, reply.status, code.empty() ? "" : " " + code);
}

Exchange followRedirects(const HttpRequest& request)
{
    constexpr int kMostRedirects = 10;
    const auto home = Address(request.url).origin();
    auto step = request;
    for (int hops = 0; hops <= kMostRedirects; ++hops) {
        const Address from(step.url);
        if (!hasScheme(step.url) || !isOneOf(from.scheme, {"http", "https"})) {
            throwUnreachable(hops == 0
                    ? "the endpoint must start with http:// or https://"
                    : "the server redirects to something that is not HTTP, which is not followed");
        }
        auto result = exchangeOnce(step);
        if (result.fault != Exchange::Fault::None || result.redirect.empty()) {
            result.reply.leftOrigin = from.origin() != home;
            return result;
        }
        const Address to(result.redirect);
        if (from.scheme == "https" && to.scheme == "http") {
            throwUnreachable(from.host + " redirects from HTTPS to plain HTTP, which is not followed");
        }
        step.url = std::move(result.redirect);
        if (to.origin() != home) {
            step.credentials.clear();
            step.login.clear();
        }
    }
    throwUnreachable("the server redirects without end");
}

} // namespace

std::string HttpReply::header(const std::string& name) const
{
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
}

std::string HttpReply::errorCode() const
{
    // The rest of an error's text can quote the key and the signature.
    const auto code = headers.contains("x-error-code") ? header("x-error-code") : xmlText(body, "Code");
    const auto isLetter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    return code.size() < 40 && std::ranges::all_of(code, isLetter) ? code : "";
}

HttpReply httpGet(const HttpRequest& request)
{
    constexpr int kMostTries = 5;
    constexpr int kMostStalls = 2;
    constexpr WaitTime kLongestWait{300};
    const PoolWait waiting;
    auto backOff = std::min(stallLimit() / 60, WaitTime(0.25));
    for (int tries = 1, stalls = 0;; ++tries, backOff *= 2) {
        auto [reply, redirect, fault, cause] = followRedirects(request);
        if (fault == Exchange::Fault::Lasting) {
            throwUnreachable(cause);
        }
        if (fault == Exchange::Fault::None) {
            if (reply.status != 408 && reply.status != 429 && reply.status < 500) {
                return std::move(reply);
            }
            cause = answerOf(reply) + (reply.status == 429 ? ": too many requests" : "");
        }
        const auto asked = retryAfter(reply);
        if (asked > kLongestWait) {
            throwUnreachable(fmt::format("{}, and asks us to wait {:.0f} s", cause, asked.count()));
        }
        stalls += fault == Exchange::Fault::Stall ? 1 : 0;
        if (tries == kMostTries || stalls == kMostStalls) {
            throwUnreachable(fmt::format("{} (tried {} times)", cause, tries));
        }
        pauseFor(std::max(backOff, asked));
    }
}

void throwUnreachable(const std::string& cause)
{
    throw Error(ErrorKind::Unreachable, {}, cause);
}

void throwRefusal(const HttpReply& reply, std::string_view advice)
{
    if (reply.status == 404 || reply.status == 410) {
        throw Error(ErrorKind::Missing, {}, fmt::format("no such file or folder ({})", answerOf(reply)));
    }
    if (reply.status < 500 && containsFolded(reply.body, "expired")) {
        throwUnreachable(
            fmt::format("access is denied: the signature or token has expired ({})", answerOf(reply)));
    }
    if (reply.status == 401 || reply.status == 403) {
        throw DeniedByServer(
            fmt::format("access is denied ({}){}{}", answerOf(reply), advice.empty() ? "" : "; ", advice));
    }
    throwUnreachable(answerOf(reply));
}

std::vector<std::string_view> xmlElements(std::string_view xml, const std::string& tag)
{
    const auto opening = "<" + tag + ">";
    const auto closing = "</" + tag + ">";
    std::vector<std::string_view> found;
    for (auto at = xml.find(opening); at != std::string_view::npos; at = xml.find(opening, at)) {
        const auto start = at + opening.size();
        at = xml.find(closing, start);
        if (at != std::string_view::npos) {
            found.push_back(xml.substr(start, at - start));
        }
    }
    return found;
}

std::string xmlText(std::string_view xml, const std::string& tag)
{
    const std::map<std::string_view, char32_t> named{
        {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
    const auto found = xmlElements(xml, tag);
    std::string text;
    for (auto rest = found.empty() ? std::string_view() : found.front(); !rest.empty();
        rest.remove_prefix(1)) {
        const auto end = rest.front() == '&' ? rest.substr(0, 12).find(';') : std::string_view::npos;
        const auto name = end == std::string_view::npos ? std::string_view() : rest.substr(1, end - 1);
        std::uint32_t code = named.contains(name) ? named.at(name) : 0;
        if (name.starts_with('#')) {
            const bool isHex = name.starts_with("#x");
            std::from_chars(name.data() + (isHex ? 2 : 1), name.data() + name.size(), code, isHex ? 16 : 10);
        }
        if (code == 0 || code > 0x10FFFF) {
            text += rest.front();
        } else {
            appendUtf8(text, code);
            rest.remove_prefix(end);
        }
    }
    return text;
}

} // namespace ckptview
