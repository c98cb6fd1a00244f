#pragma once

#include "core/io/error.h"
#include "core/model/array.h"

namespace ckptview {

/// What a fault in reading a tensor makes of it.
inline Absence absenceAfter(const FormatError& error)
{
    return error.kind() == ErrorKind::Truncated ? Absence::Truncated : Absence::Unreadable;
}

} // namespace ckptview
