#include "core/io/host.h"

#include "core/io/error.h"

namespace ckptview {

void Host::require(bool holds) const
{
    if (!holds) {
        throw Error(ErrorKind::Unreachable, m_root, "its answer does not fit the question");
    }
}

} // namespace ckptview
