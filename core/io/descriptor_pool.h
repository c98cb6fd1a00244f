#pragma once

#include "core/io/descriptor.h"

#include <functional>
#include <memory>

namespace ckptview {

using DescriptorPtr = std::shared_ptr<const Descriptor>;

/// How many files the process may have open.
std::size_t descriptorLimit();

/// Calls `open`, which returns a descriptor or -1 as the system does. Where descriptors have run
/// out, it closes those that only wait to be read again, and tries once more.
int openMakingRoom(const std::function<int()>& open);

/// Keeps a file open while it is among those in recent use, so that a checkpoint may have more
/// shards than the process has descriptors. A read in progress holds its descriptor.
class PooledDescriptor {
public:
    explicit PooledDescriptor(Descriptor descriptor);
    ~PooledDescriptor();
    PooledDescriptor(const PooledDescriptor&) = delete;
    PooledDescriptor& operator=(const PooledDescriptor&) = delete;

    /// Calls `reopen` if the pool has closed it.
    DescriptorPtr get(const std::function<Descriptor()>& reopen) const;
};

} // namespace ckptview
