#pragma once

#include "core/io/wire.h"
#include "core/numerics/pool.h"

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace ckptview {

/// An errand as the host sees it while it runs.
class Visit {
public:
    Visit() = default;
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    virtual ~Visit() = default;

    virtual void tell(std::string news) = 0;
    /// The latest since the last call, or "".
    virtual std::string takeHint() = 0;
};

struct Service {
    Priority priority = Priority::Inspector;
    /// From the arguments to the answer.
    std::function<std::string(WireReader, Visit&)> run;
};

/// All that a host does, by the errand's name. None of it writes a file or reaches another machine.
const std::map<std::string_view, Service>& services();

} // namespace ckptview
