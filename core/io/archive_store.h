#pragma once

#include "core/io/store.h"

namespace ckptview {

struct ArchiveMember {
    std::string name;
    /// A link shares these with its target.
    SourcePtr bytes;
    bool isLink = false;
};

/// An archive's members as files and folders below ".".
class ArchiveStore : public Store {
public:
    static std::shared_ptr<const ArchiveStore> of(std::span<const ArchiveMember> members);

    /// The content of each file that was opened since the last call.
    virtual std::vector<const ByteSource*> takeOpened() const = 0;
};

} // namespace ckptview
