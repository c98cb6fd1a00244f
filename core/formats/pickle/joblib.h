#pragma once

#include "core/formats/reader.h"
#include "core/io/byte_cursor.h"

#include <functional>

namespace ckptview {

/// joblib pickles a wrapper in each array's place. Given an object that was just built, this returns the
/// array that it stands for, or kNoValue if it is no wrapper. The values may follow at `cursor`, raw or as a
/// pickle of their own, which `readPickle` takes from there.
ValueId readJoblibArray(Value wrapper, const Input& input, ByteCursor& cursor, Checkpoint& checkpoint,
    const std::function<ValueId()>& readPickle);

/// Plain pickle would take the raw values for opcodes. This adds what it would import from them.
void addImportsOfPlainLoad(const SourcePtr& bytes, Checkpoint& checkpoint);

/// What joblib compressed to before 0.10: "ZF", the size in hexadecimal, and a zlib stream.
bool isJoblibZFile(const ByteSource& bytes);
SourcePtr streamOfJoblibZFile(const SourcePtr& bytes);

} // namespace ckptview
