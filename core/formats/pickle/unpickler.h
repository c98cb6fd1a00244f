#pragma once

#include "core/io/byte_cursor.h"
#include "core/model/checkpoint.h"

namespace ckptview {

/// What a container adds to plain pickle. The default adds nothing.
class PickleHooks {
public:
    PickleHooks() = default;
    PickleHooks(const PickleHooks&) = delete;
    PickleHooks& operator=(const PickleHooks&) = delete;
    virtual ~PickleHooks() = default;

    virtual ValueId loadPersistent(Value id) { return id.id(); }
    /// The value that calling `global` stands for; kNoValue leaves the call an inert object.
    virtual ValueId call(const std::string& /*global*/, Value /*arguments*/) { return kNoValue; }
    /// What an object becomes once it has its state; kNoValue leaves it. This may move the cursor.
    virtual ValueId build(Value /*object*/) { return kNoValue; }
};

/// Interprets one pickle (protocols 0 to 5) as data: nothing is imported or called. Adds its values
/// and imports to `checkpoint`, and leaves `cursor`, which reads `source`, just after it.
ValueId unpickle(const SourcePtr& source, ByteCursor& cursor, Checkpoint& checkpoint, PickleHooks& hooks);

/// Records that Python would call `global`, which a pickle of `checkpoint` has named.
void noteCalled(Checkpoint& checkpoint, std::string_view global);

} // namespace ckptview
