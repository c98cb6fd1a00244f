#pragma once

#include "core/remote/http.h"

#include <cstdint>
#include <string>

namespace ckptview {

/// One request and its answer, or why there is none.
struct Exchange {
    enum class Fault : std::uint8_t { None, Passing, Stall, Lasting };

    HttpReply reply;
    /// The whole address that a redirect names.
    std::string redirect;
    Fault fault = Fault::None;
    std::string cause;
};

/// Sends `request` as it is, over a connection that is kept for the next. Throws Cancelled within 50 ms.
Exchange exchangeOnce(const HttpRequest& request);

/// How long a server may be silent.
std::chrono::duration<double> stallLimit();

} // namespace ckptview
