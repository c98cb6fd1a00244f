#pragma once

#include "core/io/file_system.h"
#include "core/io/wire.h"

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

/// A function that a host can run for us, with the types that both ends agree on.
template <class Signature>
struct Errand;
template <class Result, class... Arguments>
struct Errand<Result(Arguments...)> {
    std::string_view name;
    /// It is asked again and again by a timer, and so must never be the cause of a login.
    bool isPoll = false;
};

CKPTVIEW_WIRE(FileIdentity, device, inode, sizeBytes, modifiedNanoseconds)

/// A machine that runs this program beside its files, so that results travel and values do not. The functions
/// that read values ask it by themselves. Safe from any thread.
class Host {
public:
    /// Gets what a long errand tells while it runs, and may return a hint for it.
    using OnNews = std::function<std::string(WireReader)>;

    explicit Host(std::string root)
        : m_root(std::move(root))
    {
    }
    Host(const Host&) = delete;
    Host& operator=(const Host&) = delete;
    virtual ~Host() = default;

    /// "ssh://gpu". Every path on the host starts with it.
    const std::string& root() const { return m_root; }

    /// Throws what the errand throws there, Cancelled, or an Error of the kind Unreachable.
    template <class Result, class... Arguments>
    Result ask(Errand<Result(Arguments...)> errand, const std::type_identity_t<Arguments>&... arguments) const
    {
        return follow(errand, {}, arguments...);
    }

    template <class Result, class... Arguments>
    Result follow(Errand<Result(Arguments...)> errand, const OnNews& onNews,
        const std::type_identity_t<Arguments>&... arguments) const
    {
        Result result{};
        call({errand.name, errand.isPoll, toWire(arguments...)}, onNews,
            [&](WireReader answer) { result = fromWire<Result>(answer); });
        return result;
    }

    /// For what only the caller can check of an answer.
    void require(bool holds) const;

protected:
    struct Request {
        std::string_view name;
        bool isPoll = false;
        std::string arguments;
    };

private:
    virtual void call(const Request& request, const OnNews& onNews,
        const std::function<void(WireReader)>& onAnswer) const = 0;

    std::string m_root;
};

} // namespace ckptview
