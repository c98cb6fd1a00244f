#pragma once

namespace ckptview {

/// Stands around a wait for a server. If this is a thread of the pool, a spare one does other work meanwhile,
/// so that a server that stalls holds up only what needs it.
class PoolWait {
public:
    PoolWait();
    PoolWait(const PoolWait&) = delete;
    PoolWait& operator=(const PoolWait&) = delete;
    ~PoolWait();
};

} // namespace ckptview
